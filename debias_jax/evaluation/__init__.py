"""Scores predictions against the gold, as the sections of what `evaluate --json` prints."""

import collections
import dataclasses
import functools
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from debias_jax.corpus.record import Entity, Record, intent_of, intents_in
from debias_jax.evaluation import significance
from debias_jax.evaluation.scores import (
    LENGTHS,
    Counts,
    SpanIndex,
    counted,
    identity,
    inner_spans,
    intent_scores,
    judged,
    length_of,
    score_by,
    score_overall,
    score_surfaces,
    share,
    span_of,
)
from debias_jax.lexicon.mentions import Mentions, Partitioner

Report = dict[str, Any]

# The kinds of a tagger's errors.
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


@dataclasses.dataclass(frozen=True)
class Outcome:
    """One system's predictions beside the gold, record for record and over the same texts.

    Attributes:
        predicted: Loses the entities of the types that their gold is not labelled for.
        training: What the system was trained on, if that is known.
        dictionary: The names that the system was given, if any.
    """

    gold: Sequence[Record]
    predicted: Sequence[Record]
    training: Mentions | None = None
    dictionary: Container[str] | None = None

    def __post_init__(self) -> None:
        pairs = zip(self.gold, self.predicted, strict=True)
        object.__setattr__(self, "predicted", [counted(*pair) for pair in pairs])

    def scores(self) -> Report:
        """Returns the sections that need no resampling."""
        gold, predicted = self.gold, self.predicted
        types = score_by(gold, predicted, lambda record, entity: entity.type)
        lengths = score_by(gold, predicted, length_of)
        report: Report = {
            "overall": score_overall(gold, predicted).to_json(),
            "surface": score_surfaces(gold, predicted).to_json(),
            "types": {name: counts.to_json() for name, counts in types.items()},
            "lengths": {name: lengths.get(name, Counts()).to_json() for name in LENGTHS},
        }
        for path, (correct, support) in zip(self._paths, self._sums(), strict=True):
            if path[0] == "partitions":
                counts = {"recall": share(correct, support), "support": support, "correct": correct}
                _put(report, path[:-1], counts)
        if self.has_intents:
            report["intents"] = intent_scores(gold, predicted)
        kinds = collections.Counter(mistake.kind for mistake in self.mistakes)
        return report | {"errors": {kind: kinds[kind] for kind in KINDS}}

    def intervals(self, *, resamples: int, seed: int) -> Report:
        """Returns the `intervals` section."""
        unit, tally = self._by_unit()
        section = {
            "confidence": significance.CONFIDENCE,
            "resamples": resamples,
            "seed": seed,
            "unit": unit,
        }
        found = significance.intervals(tally, resamples=resamples, seed=seed)
        for path, interval in zip(self._paths, found, strict=True):
            if interval:
                _put(section, path, interval)
        return section

    def comparison(self, baseline: "Outcome", *, resamples: int, seed: int) -> Report:
        """Returns the `baseline` section. With no resamples it holds the differences alone."""
        # Intents come last, and only one of the two may have them.
        paths = min(self._paths, baseline._paths, key=len)
        shared = slice(len(paths))
        cells: list[dict[str, Any]] = [
            {"score": share(*theirs), "difference": share(*ours) - share(*theirs)}
            for ours, theirs in zip(self._sums()[shared], baseline._sums()[shared], strict=True)
        ]
        if resamples:
            tallies = self._by_unit()[1][:, shared], baseline._by_unit()[1][:, shared]
            found = significance.difference_intervals(*tallies, resamples=resamples, seed=seed)
            p_values = significance.p_values(*tallies, resamples=resamples, seed=seed)
            for cell, interval, p_value in zip(cells, found, p_values, strict=True):
                if interval:
                    cell |= {"interval": interval, "p_value": p_value}
        section: Report = {}
        for path, cell in zip(paths, cells, strict=True):
            _put(section, path, cell)
        return section

    @functools.cached_property
    def partitioner(self) -> Partitioner:
        return Partitioner(self.training, self.gold, self.dictionary)

    @functools.cached_property
    def partitions(self) -> tuple[str, ...]:
        """The partitions that can be told. Inner needs a gold mention inside another."""
        nested = any(inner_spans(record.entities) for record in self.gold)
        return self.partitioner.names + ("inner",) * nested

    @functools.cached_property
    def has_intents(self) -> bool:
        """Whether both sides have intents to compare."""
        sides = self.predicted, self.gold
        # A field is read as a label only where it will be scored.
        given = all(any(record.intent is not None for record in side) for side in sides)
        return given and all(map(intents_in, sides))

    def partitions_in(self, truth: Record) -> dict[tuple[int, int, str], tuple[str, ...]]:
        """Returns the partitions that hold each mention of a gold record, by its `identity`."""
        inner = inner_spans(truth.entities)
        return {
            identity(entity): self.partitioner.of(entity) + ("inner",) * (span_of(entity) in inner)
            for entity in truth.entities
        }

    @functools.cached_property
    def mistakes(self) -> list[Mistake]:
        return find_mistakes(self.gold, self.predicted)

    @functools.cached_property
    def _tally(self) -> significance.Tally:
        """Each record's numerator and denominator for each score in `_paths`."""
        tally = np.zeros((len(self.gold), len(self._paths), 2), np.int64)
        rows = {path[1]: row for row, path in enumerate(self._paths)}
        for cells, truth, guess in zip(tally, self.gold, self.predicted, strict=True):
            correct, support, guesses = 0, len(truth.entities), len(guess.entities)
            partitions = self.partitions_in(truth)
            for entity, found in judged(truth, guess):
                correct += found
                for name in partitions[identity(entity)]:
                    cells[rows[name]] += found, 1
            cells[:3] = (correct, guesses), (correct, support), (2 * correct, support + guesses)
            if self.has_intents and (intent := intent_of(truth)) is not None:
                cells[-1] = intent == intent_of(guess), 1
        return tally

    @functools.cached_property
    def _paths(self) -> list[tuple[str, ...]]:
        """Where the scores that get an interval stand in a report."""
        overall: list[tuple[str, ...]] = [("overall", s) for s in ("precision", "recall", "f1")]
        partitions = [("partitions", name, "recall") for name in self.partitions]
        return overall + partitions + [("intents", "accuracy")] * self.has_intents

    def _sums(self) -> list[list[int]]:
        return self._tally.sum(axis=0).tolist()

    def _by_unit(self) -> tuple[str, significance.Tally]:
        unit, numbers = significance.units_of(self.gold)
        tally = np.zeros((max(numbers) + 1, *self._tally.shape[1:]), np.int64)
        np.add.at(tally, numbers, self._tally)
        return unit, tally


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


def _put(section: Report, path: tuple[str, ...], value: Any) -> None:
    for key in path[:-1]:
        section = section.setdefault(key, {})
    section[path[-1]] = value
