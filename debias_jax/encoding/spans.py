"""Chooses entities by their own probability, summed over every way to tag the other words.

Viterbi's one best path keeps a name even if the model is torn between its types or its ends. Such
guesses are mostly wrong, and they multiply when O is lowered.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

# No tag's weight may reach 0, or a word might be left with none that the rules allow.
_LOWEST_LOGIT = -60.0


class Found(NamedTuple):
    """An entity, by its first and last word. `kind` numbers its type."""

    probability: float
    first: int
    last: int
    kind: int


class Scheme(NamedTuple):
    """What a model's tags mean.

    Attributes:
        may_start: The tags that a text may begin with.
        continues: Whether a column's tag, after a row's, lengthens the row's entity.
        kinds: The tags of each entity type.
    """

    may_start: Bool[np.ndarray, " tags"]
    continues: Bool[np.ndarray, "tags tags"]
    kinds: Bool[np.ndarray, "types tags"]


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

    for first, kind in np.argwhere((before * after) @ scheme.kinds.T > threshold).tolist():
        fresh = moves[first] * ~scheme.continues
        opening = before[first - 1] @ fresh if first else scheme.may_start
        inside = opening * weights[first] * scheme.kinds[kind]
        last, so_far = first, inside @ after[first]
        while so_far > threshold:
            longer = 0.0
            if last + 1 < len(weights):
                inside = inside @ (moves[last + 1] * scheme.continues) * weights[last + 1]
                longer = inside @ after[last + 1]
            if so_far - longer > threshold:
                yield Found(float(so_far - longer), first, last, kind)
            last, so_far = last + 1, longer
