"""Entity-level counts. A prediction is correct when its start, end and type equal a gold one's."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from debias_jax.corpus.record import Entity, Record


@dataclasses.dataclass(frozen=True)
class Counts:
    """Gold, predicted and correct mentions. A score with nothing to divide by is 0."""

    support: int = 0
    predicted: int = 0
    correct: int = 0

    @property
    def precision(self) -> float:
        return share(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return share(self.correct, self.support)

    @property
    def f1(self) -> float:
        return share(2 * self.correct, self.support + self.predicted)

    def to_json(self) -> dict[str, Any]:
        """Returns the scores and the counts, as `evaluate --json` prints them."""
        scores = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return scores | dataclasses.asdict(self)


def share(part: int, whole: int) -> float:
    """Returns `part / whole`, or 0 if there is no whole."""
    return part / whole if whole else 0.0


def identity(entity: Entity) -> tuple[int, int, str]:
    """Returns what must agree for two entities of one text to be the same."""
    return entity.start, entity.end, entity.type


def judged(record: Record, other: Record) -> Iterator[tuple[Entity, bool]]:
    """Yields each entity of `record`, and whether `other` holds it too."""
    others = set(map(identity, other.entities))
    for entity in record.entities:
        yield entity, identity(entity) in others


def score_by(
    gold: Sequence[Record], predicted: Sequence[Record], group: Callable[[Record, Entity], str]
) -> dict[str, Counts]:
    """Counts each group of mentions apart. Records at the same place must hold the same text."""
    support, guesses, correct = (collections.Counter[str]() for _ in range(3))
    for truth, guess in zip(gold, predicted, strict=True):
        guesses.update(group(truth, entity) for entity in guess.entities)
        for entity, found in judged(truth, guess):
            name = group(truth, entity)
            support[name] += 1
            correct[name] += found
    names = sorted({*support, *guesses})
    return {name: Counts(support[name], guesses[name], correct[name]) for name in names}


def score_overall(gold: Sequence[Record], predicted: Sequence[Record]) -> Counts:
    """Counts all mentions together, which gives micro-averaged scores."""
    return score_by(gold, predicted, lambda record, entity: "").get("", Counts())


def score_surfaces(gold: Sequence[Record], predicted: Sequence[Record]) -> Counts:
    """Counts distinct pairs of exact text and type, as WNUT 2017 does (Derczynski et al.).

    A form is correct only if it was predicted at a place where it is gold.
    """
    support, guesses, correct = (set[tuple[str, str]]() for _ in range(3))
    for truth, guess in zip(gold, predicted, strict=True):
        support.update((entity.text, entity.type) for entity in truth.entities)
        for entity, right in judged(guess, truth):
            guesses.add((entity.text, entity.type))
            if right:
                correct.add((entity.text, entity.type))
    return Counts(len(support), len(guesses), len(correct))
