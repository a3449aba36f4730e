"""Lets the places of each name in a document vote on it. The thresholds were chosen on dev data."""

import collections
import statistics
from collections.abc import Iterable, Sequence, Set

from debias_jax.corpus.record import Entity
from debias_jax.documents.passage import (
    Name,
    Passage,
    Place,
    folded,
    open_views,
    places_of,
)

_SURE = 0.9
# A name's support is its mean score over its places, counting 0 where it was not found.
_ENOUGH_SUPPORT = 0.4
# Without this floor, one slip in a book would tag a common word a thousand times.
_LEAST_SUPPORT = 0.04
# Bounds the search that starts at each word.
_MOST_WORDS = 12
_FEW_LETTERS = 3


def agree_on_names(passages: Sequence[Passage]) -> None:
    """Finds each well-supported name at its other places, and drops a doubtful one."""
    spellings: dict[Name, set[Name]] = collections.defaultdict(set)
    for passage in passages:
        for entity in passage.entities:
            place = passage.place(entity.start, entity.end)
            usable = sum(map(str.isalnum, entity.text)) > 1 and not passage.is_personal(entity)
            if usable and place and len(place.words) <= _MOST_WORDS:
                spellings[folded(place.name)].add(place.name)
    found = places_of(spellings, passages)
    # A longer name settles its places before the names inside it are counted.
    for name in sorted(spellings, key=len, reverse=True):
        if len(found[name]) > 1:
            _vote(list(_spelt_alike(found[name], spellings[name])))


def _spelt_alike(places: Iterable[Place], spellings: Set[Name]) -> Iterable[Place]:
    """A name may gain capitals, as in a headline. But "Bush" is not "bush", nor "all" "ALL"."""
    if len("".join(next(iter(spellings)))) <= _FEW_LETTERS:
        return (place for place in places if place.name in spellings)
    if any(word.islower() for spelling in spellings for word in spelling):
        return places
    return (p for p in places if p.name in spellings or "".join(p.name).isupper())


def _vote(places: Sequence[Place]) -> None:
    views = open_views(places)
    scores: dict[str, list[float]] = collections.defaultdict(list)
    for view in views:
        for entity in view.same:
            scores[entity.type].append(_score(entity))
    if not scores:
        return
    type = max(scores, key=lambda type: sum(scores[type]))
    support = statistics.fmean(max(map(_score, view.same), default=0) for view in views)
    sure = max(scores[type]) >= _SURE
    if support >= (_LEAST_SUPPORT if sure else _ENOUGH_SUPPORT):
        score = round(statistics.fmean(scores[type]), 6)
        for view in views:
            if all(_score(entity) < _SURE for entity in view.same):
                view.tag(type, score)
        for place in places if sure else ():
            _cut_back(place, type, score)
    elif not sure and any(not view.same and not view.inner for view in views):
        for view in views:
            view.place.passage.remove(e for e in view.same if _score(e) < _SURE)


def _cut_back(place: Place, type: str, score: float) -> None:
    """A doubtful entity that runs on from a sure name, as "heroin addicts" does, is that name."""
    view, (start, end) = place.look(), place.span
    if place.passage.overlaps or view.barriers or not view.outer or view.outer[0].start < start:
        return
    more = place.passage.text[end : view.outer[0].end]
    # Capitals suggest another name, as in "New York Times".
    if _score(view.outer[0]) < _SURE and more == more.lower():
        view.tag(type, score)


def _score(entity: Entity) -> float:
    return 1.0 if entity.score is None else entity.score
