"""A record's words and entities, indexed so that a change costs only the words that it touches."""

import bisect
import collections
from collections.abc import Sequence
from typing import NamedTuple

from debias_jax.corpus.record import Entity, Record, Span
from debias_jax.personal.request import STAND_IN

Name = tuple[str, ...]


class Passage:
    """One record of a document, while its entities are revised.

    Attributes:
        words: The words' texts.
    """

    def __init__(self, record: Record, spans: Sequence[Span]) -> None:
        self.record = record
        self.words = [record.text[start:end] for start, end in spans]
        self._starts, self._ends = [start for start, _ in spans], [end for _, end in spans]
        self._entities: dict[int, Entity] = {}
        self._on_word: dict[int, dict[int, Entity]] = collections.defaultdict(dict)
        for entity in record.entities:
            self.add(entity)

    @property
    def entities(self) -> list[Entity]:
        return list(self._entities.values())

    def place(self, start: int, end: int) -> "Place":
        """Returns the words that these characters touch."""
        first = bisect.bisect_right(self._ends, start)
        return Place(self, first, max(first, bisect.bisect_left(self._starts, end)))

    def span(self, first: int, stop: int) -> Span:
        return self._starts[first], self._ends[stop - 1]

    def on(self, first: int, stop: int) -> list[Entity]:
        """Returns the entities that touch these words."""
        found: dict[int, Entity] = {}
        for word in range(first, stop):
            found |= self._on_word.get(word, {})
        return list(found.values())

    def add(self, entity: Entity) -> None:
        self._entities[id(entity)] = entity
        for word in self._words_of(entity):
            self._on_word[word][id(entity)] = entity

    def remove(self, entity: Entity) -> None:
        del self._entities[id(entity)]
        for word in self._words_of(entity):
            del self._on_word[word][id(entity)]

    def _words_of(self, entity: Entity) -> range:
        return range(*self.place(entity.start, entity.end)[1:])


class Place(NamedTuple):
    """A run of a passage's words."""

    passage: Passage
    first: int
    stop: int

    @property
    def name(self) -> Name:
        return tuple(self.passage.words[self.first : self.stop])

    @property
    def span(self) -> Span:
        return self.passage.span(self.first, self.stop)

    @property
    def entities(self) -> list[Entity]:
        """The entities that touch the place."""
        return self.passage.on(self.first, self.stop)

    def tag(self, type: str, score: float | None) -> None:
        """Adds an entity here."""
        start, end = self.span
        self.passage.add(Entity(start, end, type, self.passage.record.text[start:end], score))


def is_personal(entity: Entity) -> bool:
    """Whether a personal database had a say in the entity, before or after restoring."""
    return bool(entity.candidates) or STAND_IN in entity.text
