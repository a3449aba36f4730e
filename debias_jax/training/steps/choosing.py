"""When the dev split is scored, whether it chooses the weights, and what its scores suggest."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence

from debias_jax.config.schedule import ScheduleOptions
from debias_jax.corpus.intents import intent_of
from debias_jax.corpus.record import Record

logger = logging.getLogger(__name__)

# With fewer, the standard error of F1 is over 5 points, far more than late epochs differ by.
_FEWEST_ANSWERS = 50
# A small corpus has so many epochs that scoring each would take longer than the training.
_MOST_SCORES = 20
# A run looks undertrained if its dev F1 gained this much in its last third.
_LATE_GAIN = 0.02


@dataclasses.dataclass(frozen=True)
class Choosing:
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
    ) -> "Choosing":
        """Early stopping needs the score of every epoch."""
        answers = sum(len(r.entities) + (intents and intent_of(r) is not None) for r in dev)
        if schedule.defaults_of == 2 or schedule.patience:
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
