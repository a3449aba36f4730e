"""Gives each abbreviation that a document defines the type of its long form."""

import bisect
import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from debias_jax.corpus.record import Entity
from debias_jax.documents.abbreviations import definitions
from debias_jax.documents.passage import (
    Name,
    Passage,
    Place,
    open_views,
    places_of,
)
from debias_jax.personal.request import STAND_IN

# After "phlorizin (P)", the P of "P < 0.05" is still a statistic.
_COMPARED = regex.compile(r"\s{0,3}(?:[<=>≤≥]|(?:less|greater) than)")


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


def follow_long_forms(passages: Sequence[Passage]) -> None:
    """Tags or clears each place of a short form, by the last definition before it or the first."""
    meanings: dict[Name, list[_Meaning]] = collections.defaultdict(list)
    for passage in passages:
        for name, meaning in _meanings(passage):
            meanings[name].append(meaning)
    # A form that is defined itself is no other's plural.
    forms = {_other_number(name): name for name in meanings} | {name: name for name in meanings}
    spelt: dict[Name, list[Place]] = collections.defaultdict(list)
    for places in places_of(forms, passages if forms else ()).values():
        for place in places:
            spelt[place.name].append(place)
    # "PGE(2)" has the last word on the "PGE" inside it.
    for form in sorted(forms, key=len):
        _apply(meanings[forms[form]], spelt[form])


def _meanings(passage: Passage) -> Iterator[tuple[Name, _Meaning]]:
    for found in definitions(passage.text):
        short, words = passage.text[slice(*found.short)], passage.touched(*found.long)
        entities = passage.on(words)
        masked = STAND_IN in short + passage.text[slice(*found.long)]
        if not words or masked or any(map(passage.is_personal, entities)):
            continue
        start, end = found.long[0], passage.ends[words[-1]]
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


def _apply(meanings: Sequence[_Meaning], places: Sequence[Place]) -> None:
    views = open_views(places)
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
