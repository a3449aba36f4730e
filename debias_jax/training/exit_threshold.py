"""Chooses a trained model's threshold for its early exits, on the dev split."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

import numpy as np

from debias_jax.corpus.record import Record, intent_of
from debias_jax.evaluation.scores import identity, score_by, share
from debias_jax.lexicon.normalise import surface
from debias_jax.models.network import Weights
from debias_jax.pipeline.jax_backend import JaxBackend
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.training import distributed
from debias_jax.training.model_selection import EXIT_THRESHOLDS, Best, DevScores, Tuning
from debias_jax.training.setup import Setup

logger = logging.getLogger(__name__)

# Any threshold moves a few doubtful names each way. More mistakes count as a cost only beyond so
# many standard errors of the sign test, and beyond this share of the right answers.
_STANDARD_ERRORS, _SHARE = 2.0, 0.005


class Mistakes(NamedTuple):
    """What a process's share of the dev split gets wrong, for each score that must not fall."""

    entities: Set[object]
    unseen_names: Set[object]
    intents: Set[object]

    @classmethod
    def of(cls, gold: Sequence[Record], tagged: Sequence[Record], seen: Set[str]) -> "Mistakes":
        """`seen` has the surfaces of the training split's names."""
        entities, unseen, intents = set(), set(), set()
        for at, (truth, guess) in enumerate(zip(gold, tagged, strict=True)):
            counts = score_by([truth], [guess], lambda _, entity: str(identity(entity)))
            wrong = {(at, name) for name, count in counts.items() if not count.correct}
            entities |= wrong
            new = (entity for entity in truth.entities if surface(entity.text) not in seen)
            unseen |= wrong & {(at, str(identity(entity))) for entity in new}
            if intent_of(truth) not in (None, intent_of(guess)):
                intents.add(at)
        return cls(entities, unseen, intents)

    def exceed(self, others: "Mistakes", most: "Mistakes") -> bool:
        """Whether any kind clearly outnumbers the others'. `most` are those of tagging nothing."""
        own = [(len(a - b), len(b - a), len(c)) for a, b, c in zip(self, others, most, strict=True)]
        return any(
            worse - better > max(_STANDARD_ERRORS * math.sqrt(worse + better), _SHARE * answers)
            for worse, better, answers in np.sum(distributed.gather(lambda: own), 0).tolist()
        )


def with_exit_threshold(
    best: Best, weights: Weights, setup: Setup, dev: Sequence[Record], stopped: Callable[[], int]
) -> Best | None:
    """Takes the loosest threshold that costs nothing against every layer, or None if stopped.

    Args:
        weights: The best ones, with any shift of O built in.
        dev: This process's share.
    """
    way = Tuning(0.0, best.span_threshold, best.consistent)

    def tagged(threshold: float) -> tuple[DevScores, JaxBackend]:
        manifest = dataclasses.replace(setup.manifest, exit_threshold=threshold)
        backend = JaxBackend.of(manifest, weights)
        model = LoadedModel(manifest, setup.subwords, backend, setup.dictionary)
        return distributed.each(lambda: DevScores(model, dev, [way], stopped)), backend

    whole, _ = tagged(0.0)
    chosen, scores, work = 0.0, whole, 1.0
    most = Mistakes.of(dev, [Record(record.text) for record in dev], setup.seen)
    for threshold in EXIT_THRESHOLDS:
        own, backend = tagged(threshold)
        if max(distributed.gather(stopped)):
            return None
        mine, theirs = (Mistakes.of(dev, one.under(way), setup.seen) for one in (own, whole))
        if not mine.exceed(theirs, most):
            chosen, scores = threshold, own
            work = share(*np.sum(distributed.gather(backend.work.tolist), 0).tolist())
            break
    f1, whole_f1 = (one.best_of([way])[1].f1 for one in (scores, whole))
    if chosen:
        logger.info(
            "Early exits leave %.0f%% of the encoder's work, at a threshold of %g. Dev F1 is %.2f "
            "with them, and %.2f with --noearly_exit.",
            *(100 * work, chosen, 100 * f1, 100 * whole_f1),
        )
    else:
        logger.info("Early exits cost accuracy on dev, so this run tags with every layer.")
    best = dataclasses.replace(best, dev_f1=f1, exit_threshold=chosen)
    if not setup.manifest.intents:
        return best
    accuracy, margin = scores.intent_accuracy(), scores.intent_margin()
    return dataclasses.replace(best, dev_intent_accuracy=accuracy, intent_margin=margin)
