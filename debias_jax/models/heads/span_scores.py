"""The span head's logits, from each word's outputs. Training and the decoder share this.

For each type, a word has one score in each of six roles. The logit of the words `i` to `j` is

    first[i] + last[j] + before[i - 1] + after[j + 1] + only[i] (if i = j)
    + the sum of log sigmoid(inside[k]) for k from i to j + query[i] · key[j],

and that of no entity is 0. Since the network gives one row a word, as for tags, windows and exports
need nothing of their own, and a span may cross the seam of two windows.
"""

from types import ModuleType
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

ROLES = 6
FIRST, LAST, BEFORE, AFTER, ONLY, INSIDE = range(ROLES)
# The size of the query and of the key, which tell which start goes with which end.
PAIRING = 16


def output_count(types: int) -> int:
    """Returns the outputs of a word: the query and the key, then the roles of each type."""
    return 2 * PAIRING + ROLES * types


def column(kind: int, role: int) -> int:
    """Returns the output that scores a role for the type at place `kind`."""
    return 2 * PAIRING + ROLES * kind + role


def ends(words: int, widest: int) -> Int[np.ndarray, "words widths"]:
    """Returns the last word of each candidate: a row for each first word, from one word wide up."""
    return np.arange(words)[:, None] + np.arange(widest)


def span_logits(
    xp: ModuleType,
    outputs: Float[ArrayLike, "words outputs"],
    groups: Int[ArrayLike, " words"],
    widest: int,
) -> tuple[Float[Any, "words widths classes"], Bool[Any, "words widths"]]:
    """Returns each candidate's logits, with no entity first, and whether it lies in one group.

    Args:
        xp: `numpy` or `jax.numpy`.
        groups: Tell each word's sentence, or packed window, from its neighbours'.
    """
    outputs, groups = xp.asarray(outputs), xp.asarray(groups)
    words = len(outputs)
    query, key = outputs[:, :PAIRING], outputs[:, PAIRING : 2 * PAIRING]
    roles = outputs[:, 2 * PAIRING :].reshape(words, -1, ROLES)
    joined = (groups[1:] == groups[:-1])[:, None]
    opening = roles[..., FIRST] + xp.pad(roles[:-1, :, BEFORE] * joined, ((1, 0), (0, 0)))
    closing = roles[..., LAST] + xp.pad(roles[1:, :, AFTER] * joined, ((0, 1), (0, 0)))
    last = ends(words, widest)
    within, last = last < words, np.minimum(last, words - 1)
    logits = (
        opening[:, None]
        + closing[last]
        + roles[:, None, :, ONLY] * (np.arange(widest) == 0)[:, None]
        - xp.cumsum(xp.logaddexp(0, -roles[..., INSIDE])[last], axis=1)
        + (query[:, None] * key[last]).sum(-1, keepdims=True) * PAIRING**-0.5
    )
    return xp.pad(logits, ((0, 0), (0, 0), (1, 0))), within & (groups[last] == groups[:, None])
