"""Records that a teacher labelled, with its probabilities for each of its own words."""

import base64
import bisect
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from debias_jax.corpus.intents import intent_of
from debias_jax.corpus.record import Entity, Record, Span

_STORED = "<f2"


@dataclasses.dataclass(frozen=True, eq=False)
class Beliefs:
    """Probabilities of O, then of B and I for each of `types`. They lie on characters, not on
    subwords, so the teacher and the student need share no tokenizer."""

    types: Sequence[str]
    words: Int[np.ndarray, "words 2"]
    chances: Float[np.ndarray, "words tags"]

    def retyped(self, types: Sequence[str], renamed: Mapping[str, str]) -> "Beliefs":
        """Adds each type's probabilities to those of its new name, or to O if `types` lacks it."""
        moves = np.zeros((self.chances.shape[1], 1 + 2 * len(types)), np.float32)
        for old, name in enumerate(renamed.get(name, name) for name in self.types):
            if name in types:
                new = types.index(name)
                moves[[1 + 2 * old, 2 + 2 * old], [1 + 2 * new, 2 + 2 * new]] = 1
        moves[:, 0] = 1 - moves.sum(-1)
        return Beliefs(types, self.words, (self.chances @ moves).astype(_STORED))

    def on(self, words: Sequence[Span]) -> Float[np.ndarray, "words tags"]:
        """Returns a row for each of another splitter's words: zeros if no one word holds it."""
        rows = np.zeros((len(words), self.chances.shape[1]), _STORED)
        starts, ends = self.words.T.tolist()
        for row, (start, end) in zip(rows, words, strict=True):
            at = bisect.bisect_right(starts, start) - 1
            if at >= 0 and end <= ends[at]:
                row[:] = self.chances[at]
                if start > starts[at]:
                    # Only the first part of the teacher's word can open an entity.
                    row[2::2] += row[1::2]
                    row[1::2] = 0
        return rows


@dataclasses.dataclass(frozen=True, slots=True)
class Lesson(Record):
    """A model-labelled record. Whatever rewrites its text makes a plain `Record` of it."""

    beliefs: Beliefs | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, record: Record, beliefs: Beliefs | None = None) -> "Lesson":
        """Keeps only what training reads."""
        entities = tuple(Entity(e.start, e.end, e.type) for e in record.entities)
        extra = {} if (intent := intent_of(record)) is None else {"intent": intent}
        place: dict[str, Any] = {"document": record.document, "origin": record.origin}
        return cls(record.text, entities, record.words, extra=extra, beliefs=beliefs, **place)

    def to_row(self) -> dict[str, Any]:
        """Returns all that is learnt from it, as JSON."""
        entities = [(e.start, e.end, e.type) for e in self.entities]
        row = {"text": self.text, "words": self.words, "entities": entities, "intent": self.intent}
        if not self.beliefs:
            return row
        chances = base64.b64encode(self.beliefs.chances.astype(_STORED).tobytes()).decode()
        return row | {"beliefs": [self.beliefs.types, self.beliefs.words.tolist(), chances]}

    @classmethod
    def from_row(cls, row: Mapping[str, Any], origin: str = "") -> "Lesson":
        """The inverse of `to_row`."""
        entities = tuple(Entity(*entity) for entity in row["entities"])
        record = Record(row["text"], entities, row["words"], origin=origin)
        beliefs = None
        if "beliefs" in row:
            types, words, stored = row["beliefs"]
            chances = np.frombuffer(base64.b64decode(stored), _STORED)
            spans = np.array(words, np.int32).reshape(-1, 2)
            beliefs = Beliefs(types, spans, chances.reshape(-1, 1 + 2 * len(types)))
        return cls.of(record.with_intent(row["intent"]), beliefs)


def has_beliefs(record: Record) -> bool:
    """Returns whether a teacher gave the record probabilities."""
    return isinstance(record, Lesson) and record.beliefs is not None
