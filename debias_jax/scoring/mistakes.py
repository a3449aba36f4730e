"""Sorts a tagger's errors into four kinds."""

import bisect
import dataclasses
from collections.abc import Iterator, Sequence

from debias_jax.corpus.record import Entity, Record

KINDS = ("missed", "spurious", "wrong_type", "wrong_boundary")


@dataclasses.dataclass(frozen=True)
class Mistake:
    """A gold mention that was not found, or a prediction that touches no gold mention.

    Attributes:
        kind: One of `KINDS`. A span that is wrong in both ways has a wrong boundary.
        record: The gold record.
        gold: None for a spurious prediction.
        predicted: The predictions that overlap the gold mention, or the spurious one.
    """

    kind: str
    record: Record
    gold: Entity | None
    predicted: tuple[Entity, ...]

    @property
    def subject(self) -> Entity:
        """The gold mention if there is one, else the prediction."""
        return self.gold or self.predicted[0]


def find_mistakes(gold: Sequence[Record], predicted: Sequence[Record]) -> list[Mistake]:
    """Returns every error, in the order of the text."""
    return [
        mistake
        for truth, guess in zip(gold, predicted, strict=True)
        for mistake in sorted(_in_record(truth, guess), key=lambda found: found.subject.start)
    ]


def overlapping(entities: tuple[Entity, ...], span: Entity) -> tuple[Entity, ...]:
    """Returns those of a record's entities that share a character with `span`."""
    first = bisect.bisect_right(entities, span.start, key=lambda entity: entity.end)
    return entities[first : bisect.bisect_left(entities, span.end, key=lambda entity: entity.start)]


def _in_record(truth: Record, guess: Record) -> Iterator[Mistake]:
    for entity in truth.entities:
        guesses = overlapping(guess.entities, entity)
        if not guesses:
            yield Mistake("missed", truth, entity, guesses)
        elif (guesses[0].start, guesses[0].end) != (entity.start, entity.end):
            yield Mistake("wrong_boundary", truth, entity, guesses)
        elif guesses[0].type != entity.type:
            yield Mistake("wrong_type", truth, entity, guesses)
    for entity in guess.entities:
        if not overlapping(truth.entities, entity):
            yield Mistake("spurious", truth, None, (entity,))
