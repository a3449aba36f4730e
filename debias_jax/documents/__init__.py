"""What a whole document says about its names: abbreviations, and agreement between places."""

import bisect
import collections
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import NamedTuple

import regex

from debias_jax.corpus.record import Entity, Record, overlap, words_touched
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents.abbreviations import Definition, definitions
from debias_jax.documents.passage import Name, Passage, Place, View, open_views, places_of
from debias_jax.lexicon.normalise import caseless
from debias_jax.personal.request import STAND_IN

# The thresholds were chosen on dev data.
_SURE = 0.9
# A name's support is its mean score over its places, counting 0 where it was not found.
_ENOUGH_SUPPORT = 0.4
# Without this floor, one slip in a book would tag a common word a thousand times.
_LEAST_SUPPORT = 0.04
# Bounds the search that starts at each word.
_MOST_WORDS = 12
_FEW_LETTERS, _FEW_NAMES = 3, 20
_MARKS = re.compile(r"\W+")
# After "phlorizin (P)", the P of "P < 0.05" is still a statistic.
_COMPARED = regex.compile(r"\s{0,3}(?:[<=>≤≥]|(?:less|greater) than)")


def consistent(
    records: Sequence[Record],
    *,
    splitter: Splitter | None = None,
    overlaps: bool = False,
    vouches: Callable[[Entity], bool] = lambda _: False,
) -> list[Record]:
    """Returns the tagged records of one document, with entities that agree with each other.

    Args:
        splitter: The model's, for records without words of their own.
        overlaps: Whether the model's entities may nest. Records whose entities do imply it.
        vouches: Says whether a tagged short form stays, though its long form is no entity.
    """
    if not any(record.entities for record in records):
        return list(records)
    defined = [definitions(record.text) for record in records]
    if not any(defined) and not _may_repeat(records):
        return list(records)
    splitter = splitter or Splitter()
    overlaps = overlaps or any(overlap(record.entities) for record in records)
    passages = [
        Passage(number, record, record.tagged_words or splitter.words(record), overlaps)
        for number, record in enumerate(records)
    ]
    # Names come first, so that a long form missed at its definition is found from elsewhere.
    _agree_on_names(passages)
    _follow_long_forms(passages, defined, vouches)
    return [r.with_entities(p.entities.values()) for r, p in zip(records, passages, strict=True)]


def documents(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Yields each run of records that name one document. A record that names none stands alone."""
    for name, run in itertools.groupby(records, lambda record: record.document):
        if name:
            yield list(run)
        else:
            yield from ([record] for record in run)


def _may_repeat(records: Sequence[Record]) -> bool:
    """Rules out without splitting that a name stands twice, as it seldom does in a sentence."""
    if len(records) > 1 or len(records[0].entities) > _FEW_NAMES:
        return True
    texts = records[0].text, *(entity.text for entity in records[0].entities)
    text, *names = (_MARKS.sub("", one.casefold()) for one in texts)
    return any(text.count(name) > 1 for name in names)


def _agree_on_names(passages: Sequence[Passage]) -> None:
    """Lets a name's places vote: it is found at the others if well supported, or else dropped."""
    spellings: dict[Name, set[Name]] = collections.defaultdict(set)
    for passage in passages:
        for entity in passage.entities.values():
            place = passage.place(entity.start, entity.end)
            usable = sum(map(str.isalnum, entity.text)) > 1 and not passage.is_personal(entity)
            if usable and place and len(place.words) <= _MOST_WORDS:
                spellings[caseless(place.name)].add(place.name)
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


class _Meaning(NamedTuple):
    """What one definition says.

    Attributes:
        at: Its passage and offset.
        entity: The one that ends the long form.
        whole: Whether that covers all of the long form.
    """

    at: tuple[int, int]
    entity: Entity | None
    whole: bool


def _follow_long_forms(
    passages: Sequence[Passage],
    defined: Sequence[list[Definition]],
    vouches: Callable[[Entity], bool],
) -> None:
    """Gives each short form its long form's type, by the last definition before it or the first."""
    meanings: dict[Name, list[_Meaning]] = collections.defaultdict(list)
    for passage, found in zip(passages, defined, strict=True):
        for name, meaning in _meanings(passage, found):
            meanings[name].append(meaning)
    # A form that is defined itself is no other's plural.
    forms = {_other_number(name): name for name in meanings} | {name: name for name in meanings}
    spelt: dict[Name, list[Place]] = collections.defaultdict(list)
    for places in places_of(forms, passages if forms else ()).values():
        for place in places:
            spelt[place.name].append(place)
    # "PGE(2)" has the last word on the "PGE" inside it.
    for form in sorted(forms, key=len):
        views, own = open_views(spelt[form]), meanings[forms[form]]
        tagged = next((entity for view in views for entity in view.same), None)
        if not tagged or any(meaning.whole for meaning in own) or not vouches(tagged):
            _apply(own, views)


def _meanings(passage: Passage, defined: list[Definition]) -> Iterator[tuple[Name, _Meaning]]:
    for found in defined:
        short, words = passage.text[slice(*found.short)], words_touched(passage.spans, *found.long)
        entities = passage.on(words)
        masked = STAND_IN in short + passage.text[slice(*found.long)]
        if not words or masked or any(map(passage.is_personal, entities)):
            continue
        start, end = found.long[0], passage.spans[words[-1]][1]
        ending = [entity for entity in entities if found.long[1] <= entity.end <= end]
        # In "von Hippel-Lindau (VHL) disease", the entity does not show what VHL is by itself.
        if ending or all(entity.end < end for entity in entities):
            entity = min(ending, key=lambda entity: abs(entity.start - start), default=None)
            place, whole = passage.place(*found.short), bool(entity and entity.start <= start)
            at = passage.number, min(found.short[0], start)
            yield place.name if place else (short,), _Meaning(at, entity, whole)


def _other_number(name: Name) -> Name:
    """Returns the plural of a singular, and the singular of a plural."""
    last = name[-1]
    if len(last) < 2 or not last[:-1].isupper():
        return name
    return (*name[:-1], last[:-1] if last.endswith("s") and len(last) > 2 else last + "s")


def _apply(meanings: Sequence[_Meaning], views: Sequence[View]) -> None:
    tagged = any(view.same or view.inner for view in views)
    for view in views:
        passage, (start, end) = view.place.passage, view.place.span
        if end - start == 1 and _COMPARED.match(passage.text, end):
            continue
        before = bisect.bisect_right(meanings, (passage.number, start), key=lambda one: one.at)
        _, entity, whole = meanings[max(before - 1, 0)]
        # "Dose-limiting toxicity (DLT)" only ends in an entity, so the model must agree somewhere.
        if entity and (whole or tagged):
            view.tag(entity.type, entity.score)
        else:
            view.clear()
