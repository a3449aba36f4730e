"""Scores the dev split, and sets how readily a model leaves O."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

from debias_jax.corpus.record import Record
from debias_jax.inference.loaded import LoadedModel
from debias_jax.inference.tagger import chunks
from debias_jax.models.network import HEAD_BIAS, Weights
from debias_jax.scoring.counts import score_overall

# None is negative: raising O can add a little dev F1, but only by giving up unseen names.
TUNED_SHIFTS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)


def counts_under(
    shifts: Sequence[float],
    model: LoadedModel,
    records: Sequence[Record],
    stopped: Callable[[], object],
) -> Int[np.ndarray, "shifts 3"]:
    """Returns the fields of `Counts` under each shift of O."""
    totals = np.zeros((len(shifts), 3), np.int64)
    for gold in chunks(records):
        if stopped():
            break
        for total, predicted in zip(totals, model.tagged_under(shifts, gold), strict=True):
            total += dataclasses.astuple(score_overall(gold, predicted))
    return totals


def with_shift(weights: Weights, tags: Sequence[str], shift: float) -> Weights:
    """Takes the shift off the head's bias for O, so that every export has it too."""
    if not shift:
        return weights
    lowered = np.array([shift * (tag == "O") for tag in tags], np.float32)
    return weights | {HEAD_BIAS: weights[HEAD_BIAS] - lowered}
