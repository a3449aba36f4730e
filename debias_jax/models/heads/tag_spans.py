"""Chooses entities by their own probability, summed over every way to tag the other words.

Viterbi's one best path keeps a name even if the model is torn between its types or its ends. Such
guesses are mostly wrong, and they multiply when O is lowered.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from debias_jax.encoding.tags import Scheme

# No tag's weight may reach 0, or a word might be left with none that the rules allow.
_LOWEST_LOGIT = -60.0


class Found(NamedTuple):
    """An entity, by its first and last word. `kind` numbers its type."""

    probability: float
    first: int
    last: int
    kind: int


def likely_spans(
    logits: Float[np.ndarray, "words tags"],
    moves: Sequence[Float[np.ndarray, "tags tags"]],
    scheme: Scheme,
    threshold: float,
) -> list[Found]:
    """Returns the entities above the threshold, in order. Of two that overlap, the likelier stays.

    Args:
        moves: For each word, the weight of its tag (column) after the previous word's (row).
    """
    kept, taken = [], np.zeros(len(logits), bool)
    for span in sorted(_candidates(logits, moves, scheme, threshold), reverse=True):
        if not taken[span.first : span.last + 1].any():
            taken[span.first : span.last + 1] = True
            kept.append(span)
    return sorted(kept, key=lambda span: span.first)


def _candidates(
    logits: Float[np.ndarray, "words tags"],
    moves: Sequence[Float[np.ndarray, "tags tags"]],
    scheme: Scheme,
    threshold: float,
) -> Iterator[Found]:
    """Runs the forward-backward algorithm, then follows each likely start to its likely ends."""
    relative = np.maximum(logits - logits.max(-1, keepdims=True), _LOWEST_LOGIT)
    weights = np.exp(relative, dtype=np.float64)
    before, after = np.ones((2, *weights.shape))
    for word, weight in enumerate(weights):
        reaching = before[word - 1] @ moves[word] if word else scheme.may_start
        # Scaled so, the weights of all paths sum to 1.
        weight /= reaching @ weight
        before[word] = reaching * weight
    for word in range(len(weights) - 1, 0, -1):
        after[word - 1] = moves[word] @ (weights[word] * after[word])

    marginals = before * after
    for kind in range(len(scheme.types)):
        own = np.flatnonzero(scheme.kinds == kind)
        for first in np.flatnonzero(marginals[:, own].sum(-1) > threshold).tolist():
            fresh = moves[first][:, own] * ~scheme.continues[:, own]
            opening = before[first - 1] @ fresh if first else scheme.may_start[own]
            inside, within = opening * weights[first, own], np.ix_(own, own)
            last, so_far = first, inside @ after[first, own]
            while so_far > threshold:
                longer = 0.0
                if last + 1 < len(weights):
                    onward = moves[last + 1][within] * scheme.continues[within]
                    inside = inside @ onward * weights[last + 1, own]
                    longer = inside @ after[last + 1, own]
                if so_far - longer > threshold:
                    yield Found(float(so_far - longer), first, last, kind)
                last, so_far = last + 1, longer
