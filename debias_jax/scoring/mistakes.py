"""Sorts a tagger's errors into four kinds."""

import dataclasses
from collections.abc import Iterator, Sequence

from debias_jax.corpus.record import Entity, Record
from debias_jax.scoring.counts import identity, judged
from debias_jax.scoring.nesting import SpanIndex, span_of

KINDS = ("missed", "spurious", "wrong_type", "wrong_boundary")


@dataclasses.dataclass(frozen=True)
class Mistake:
    """A gold mention that was not found, or a prediction that touches no such mention.

    Attributes:
        kind: One of `KINDS`. A span that is wrong in both ways has a wrong boundary.
        record: The gold record.
        gold: None for a spurious prediction.
        predicted: The wrong predictions that overlap the gold mention, or the spurious one.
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


def _in_record(truth: Record, guess: Record) -> Iterator[Mistake]:
    """Each entity is explained once: as correct, else by its own span, else by an overlap."""
    unfound = [entity for entity, found in judged(truth, guess) if not found]
    wrong = [entity for entity, right in judged(guess, truth) if not right]
    shared = set(map(span_of, unfound)) & set(map(span_of, wrong))
    mistyped = SpanIndex(entity for entity in wrong if span_of(entity) in shared)
    misplaced = [entity for entity in wrong if span_of(entity) not in shared]
    near, blamed = SpanIndex(misplaced), set[tuple[int, int, str]]()
    for entity in unfound:
        if span_of(entity) in shared:
            yield Mistake("wrong_type", truth, entity, mistyped.at(entity))
        else:
            guesses = near.touching(entity)
            blamed.update(map(identity, guesses))
            yield Mistake("wrong_boundary" if guesses else "missed", truth, entity, guesses)
    for entity in misplaced:
        if identity(entity) not in blamed:
            yield Mistake("spurious", truth, None, (entity,))
