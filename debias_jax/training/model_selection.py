"""Model selection: scores the dev split, and chooses the weights and their decoding by it."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from debias_jax.config.manifest import SPAN_THRESHOLD
from debias_jax.config.train import ScheduleOptions
from debias_jax.corpus.record import Record, intent_of
from debias_jax.evaluation.scores import Counts, intent_scores, score_overall
from debias_jax.pipeline.components import chunks
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.training import distributed

logger = logging.getLogger(__name__)

# With fewer, the standard error of F1 is over 5 points, far more than late epochs differ by.
_FEWEST_ANSWERS = 50
# A small corpus has so many epochs that scoring each would take longer than the training.
_MOST_SCORES = 20
# A run looks undertrained if its dev F1 gained this much in its last third.
_LATE_GAIN = 0.02
# None is negative: raising O can add a little dev F1, but only by giving up unseen names.
TUNED_SHIFTS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
# A higher one would give them up too. An unsure model, as a small corpus makes, needs a low one.
TUNED_THRESHOLDS = (SPAN_THRESHOLD, 0.3, 0.2, 0.1)
# The doubts from which a subword may pass an early exit, the loosest first.
EXIT_THRESHOLDS = (0.01, 0.003, 0.001)


@dataclasses.dataclass(frozen=True)
class ModelSelection:
    """How a run uses its dev split.

    Attributes:
        every: The steps from one score to the next.
        answers: The split's entities, and its intents if they are learnt.
        last: Keeps the last weights, whatever they score.
    """

    every: int
    answers: int
    last: bool

    @classmethod
    def of(
        cls,
        schedule: ScheduleOptions,
        steps_per_epoch: int,
        dev: Sequence[Record],
        *,
        intents: bool,
    ) -> "ModelSelection":
        """Early stopping needs the score of every epoch."""
        answers = sum(len(r.entities) + (intents and intent_of(r) is not None) for r in dev)
        if schedule.patience:
            return cls(steps_per_epoch, answers, last=False)
        epochs = -(-schedule.total_steps(steps_per_epoch) // (steps_per_epoch * _MOST_SCORES))
        return cls(epochs * steps_per_epoch, answers, last=answers < _FEWEST_ANSWERS)

    def advise(self, dev_f1: Mapping[int, float]) -> None:
        """Warns of what a finished run's scores, by step, give reason to doubt."""
        steps = max(dev_f1, default=0)
        earlier = [f1 for step, f1 in dev_f1.items() if 3 * step <= 2 * steps]
        if 0 < self.answers < _FEWEST_ANSWERS:
            logger.warning(
                "The dev split is too small to choose by: it has %d labels, and needs %d. %s "
                "Label more, or give a larger --dev.",
                *(self.answers, _FEWEST_ANSWERS),
                "The last weights are kept, and their F1 is only a rough guide."
                if self.last
                else "The best epoch may have won by chance.",
            )
        elif earlier and (gain := dev_f1[steps] - max(earlier)) >= _LATE_GAIN:
            logger.warning(
                "The run looks undertrained: its dev F1 was still improving, by %.1f near the end. "
                "Try a longer one, with --max_steps=%d.",
                *(100 * gain, 2 * steps),
            )
        elif self.answers and steps and not any(dev_f1.values()):
            logger.warning(
                "The run looks undertrained: its dev F1 stayed at 0. Try more --epochs, or "
                "another --learning_rate."
            )


@dataclasses.dataclass(frozen=True)
class Best:
    """The best weights so far. They may be of a later step than the state that is resumed.

    Attributes:
        since: The step at which the dev score first got this high.
        span_threshold, consistent: The decoding that gave that F1.
        dev_intent_accuracy: If it is known, it counts as much as the F1.
        intent_margin, exit_threshold: The manifest's fields, as these weights have them.
    """

    dev_f1: float = -1.0
    step: int = 0
    since: int = 0
    span_threshold: float = SPAN_THRESHOLD
    consistent: bool = False
    dev_intent_accuracy: float | None = None
    intent_margin: float | None = None
    exit_threshold: float | None = None

    def after(self, step: int, dev_f1: float, **others: Any) -> "Best":
        """Takes a new score into account. A tie goes to the weights that have trained longer."""
        new = Best(dev_f1, step, step, **others)
        if step <= self.step or new.score < self.score:
            return self
        return new if new.score > self.score else dataclasses.replace(new, since=self.since)

    @property
    def score(self) -> float:
        """What the weights are chosen by."""
        return self.dev_f1 + (self.dev_intent_accuracy or 0)

    def notes(self) -> dict[str, Any]:
        """Returns what is saved beside the weights."""
        return {key: value for key, value in dataclasses.asdict(self).items() if value is not None}


class Tuning(NamedTuple):
    """One way to decode. Only `--decoding=spans` has a use for the threshold."""

    shift: float = 0.0
    threshold: float = SPAN_THRESHOLD
    consistent: bool = False


def tunings(decoding: str, *, tune_shift: bool) -> list[Tuning]:
    """Returns the shifts and thresholds to choose from, the mildest first."""
    thresholds = TUNED_THRESHOLDS if decoding == "spans" else (SPAN_THRESHOLD,)
    shifts = TUNED_SHIFTS if tune_shift else (0.0,)
    return [Tuning(shift, threshold) for shift in shifts for threshold in thresholds]


class DevScores:
    """A process's share of the documents, tagged once. Its scores add up all the shares."""

    def __init__(
        self,
        model: LoadedModel,
        records: Sequence[Record],
        ways: Sequence[Tuning],
        stopped: Callable[[], object],
    ) -> None:
        # Likelier spans are chosen first, so the lowest threshold's entities hold every other's.
        self._lowest = min(way.threshold for way in ways)
        lenient = dataclasses.replace(model.manifest, span_threshold=self._lowest, consistent=False)
        self._model = dataclasses.replace(model, manifest=lenient)
        self._tagged: dict[float, list[Record]] = {way.shift: [] for way in ways}
        self._gold: list[Record] = []
        self.margins: list[float] = []
        for gold in chunks(records):
            if stopped():
                break
            self._gold += gold
            under = self._model.tagged_under(list(self._tagged), gold, self.margins)
            for kept, tagged in zip(self._tagged.values(), under, strict=True):
                kept += tagged

    def best_of(self, ways: Sequence[Tuning]) -> tuple[Tuning, Counts]:
        """Of ways with the same F1, the first wins."""
        own = [dataclasses.astuple(score_overall(self._gold, self.under(way))) for way in ways]
        totals = (Counts(*row) for row in np.sum(distributed.gather(lambda: own), 0).tolist())
        return max(zip(ways, totals, strict=True), key=lambda pair: pair[1].f1)

    def intent_accuracy(self) -> float | None:
        """A dev split without intents has none."""
        scores = intent_scores(self._gold, next(iter(self._tagged.values())))
        counts = distributed.gather(lambda: (scores["correct"], scores["support"]))
        correct, support = np.sum(counts, 0).tolist()
        return correct / support if support else None

    def intent_margin(self) -> float | None:
        """Returns the median utterance's."""
        margins = np.concatenate(distributed.gather(lambda: self.margins))
        return round(float(np.median(margins)), 4) if len(margins) else None

    def under(self, way: Tuning) -> list[Record]:
        """Returns the records as that way tags them."""
        records = self._tagged[way.shift]
        if way.threshold > self._lowest:
            records = [
                record.with_entities(e for e in record.entities if (e.score or 0) > way.threshold)
                for record in records
            ]
        return list(self._model.consistency(records)) if way.consistent else records
