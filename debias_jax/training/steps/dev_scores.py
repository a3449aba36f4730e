"""Scores the dev split, and sets how readily a model leaves O."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from debias_jax.config.manifest import SPAN_THRESHOLD
from debias_jax.corpus.record import Record
from debias_jax.inference.loaded import LoadedModel
from debias_jax.inference.tagger import chunks
from debias_jax.models.network import HEAD_BIAS, Weights
from debias_jax.scoring.counts import score_overall

# None is negative: raising O can add a little dev F1, but only by giving up unseen names.
TUNED_SHIFTS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
# A higher one would give them up too. An unsure model, as a small corpus makes, needs a low one.
TUNED_THRESHOLDS = (SPAN_THRESHOLD, 0.3, 0.2, 0.1)


class Tuning(NamedTuple):
    """One way to decode. Only `--decoding=spans` has a use for the threshold."""

    shift: float = 0.0
    threshold: float = SPAN_THRESHOLD


def tunings(decoding: str, *, tune_shift: bool) -> list[Tuning]:
    """Returns the ways to choose from, the mildest first."""
    thresholds = TUNED_THRESHOLDS if decoding == "spans" else (SPAN_THRESHOLD,)
    shifts = TUNED_SHIFTS if tune_shift else (0.0,)
    return [Tuning(shift, threshold) for shift in shifts for threshold in thresholds]


def counts_under(
    ways: Sequence[Tuning],
    model: LoadedModel,
    records: Sequence[Record],
    stopped: Callable[[], object],
) -> Int[np.ndarray, "ways 3"]:
    """Returns the fields of `Counts` under each way."""
    # Likelier spans are chosen first, so the lowest threshold's entities hold every other's.
    lowest = min(way.threshold for way in ways)
    lenient = dataclasses.replace(model.manifest, span_threshold=lowest)
    model, shifts = dataclasses.replace(model, manifest=lenient), list({way.shift for way in ways})
    totals = np.zeros((len(ways), 3), np.int64)
    for gold in chunks(records):
        if stopped():
            break
        tagged = dict(zip(shifts, model.tagged_under(shifts, gold), strict=True))
        for total, (shift, threshold) in zip(totals, ways, strict=True):
            kept = [_above(threshold, r) if threshold > lowest else r for r in tagged[shift]]
            total += dataclasses.astuple(score_overall(gold, kept))
    return totals


def _above(threshold: float, record: Record) -> Record:
    return record.with_entities(e for e in record.entities if (e.score or 0) > threshold)


def with_shift(weights: Weights, tags: Sequence[str], shift: float) -> Weights:
    """Takes the shift off the head's bias for O, so that every export has it too."""
    if not shift:
        return weights
    lowered = np.array([shift * (tag == "O") for tag in tags], np.float32)
    return weights | {HEAD_BIAS: weights[HEAD_BIAS] - lowered}
