"""Tags the names and patterns of a dictionary, with no model."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from debias_jax.corpus.articles import passages_apart
from debias_jax.corpus.record import Entity, Record
from debias_jax.documents.abbreviations import definitions
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import LONG_LIST
from debias_jax.lexicon.matcher import Sighting
from debias_jax.personal.request import STAND_IN

_BRACKET = re.compile(r" ?\( ?(?=[A-Z])")


@dataclasses.dataclass(frozen=True)
class Ruler:
    """Adds a dictionary's hits to records, the longest first, where no entity stands yet.

    Attributes:
        dictionary: Returns the dictionary, which may change between records.
        skip_types: The types whose names are left to a model, in any letter case.
    """

    dictionary: Callable[[], Dictionary]
    skip_types: Collection[str] = ()

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yields each record with the entities that it had, and those of the list."""
        skipped = {type.casefold(): type for type in self.skip_types}
        for record in records:
            dictionary, text = self.dictionary(), passages_apart(record)
            types = {type for type in dictionary.types if type.casefold() not in skipped}
            found = [
                Sighting(start, end, skipped.get(type.casefold(), type), 1.0)
                for start, end, type, _ in dictionary.pattern_hits(text)
                if STAND_IN not in text[start:end]
            ]
            if types:
                names = _supported(dictionary._sightings(text), text)
                found += [one for one in names if one.type in types]
            yield record.with_entities(_added(record, found)) if found else record

    def vouches(self, short: Entity) -> bool:
        """Says whether a short list means this acronym, whatever a text says that it stands for.

        A list with "WHO" alone means it in "World Health Organization (WHO)". One that also has a
        long form for it means that form, and two letters may stand for anything.
        """
        dictionary, skipped = self.dictionary(), set(map(str.casefold, self.skip_types))
        if len(short.text) < 3 or len(dictionary) >= LONG_LIST or short.type.casefold() in skipped:
            return False
        initial = short.text[0].lower()
        names = (name for name, _, _ in dictionary.names() if name[0].lower() == initial)
        return short.text in dictionary and not any(
            definitions(f"{name} ({short.text})") for name in names
        )


def _added(record: Record, found: list[Sighting]) -> list[Entity]:
    text, entities = record.text, list(record.entities)
    taken = bytearray(len(text))
    for entity in entities:
        taken[entity.start : entity.end] = b"\1" * (entity.end - entity.start)
    if record.words is not None:
        starts, ends = ({word[side] for word in record.words} for side in (0, 1))
        found = [one for one in found if one.start in starts and one.end in ends]
    found.sort(key=lambda one: (one.start - one.end, -one.weight))
    for start, end, type, weight, _ in found:
        if taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            entities.append(Entity(start, end, type, text[start:end], weight))
    return entities


def _supported(found: Sequence[Sighting], text: str) -> Sequence[Sighting]:
    """Keeps a chancy name only if it stands in brackets after a listed name somewhere."""
    if not any(one.chancy for one in found):
        return found
    brackets = (_BRACKET.match(text, one.end) for one in found if not one.chancy)
    inside = {bracket.end() for bracket in brackets if bracket}
    defined = {text[one.start : one.end] for one in found if one.start in inside}
    return [one for one in found if not one.chancy or text[one.start : one.end] in defined]
