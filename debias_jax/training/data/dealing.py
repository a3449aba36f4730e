"""Deals an epoch's windows into steps of equal size, so that one tight shape fits them all."""

import numpy as np
from jaxtyping import Int

_ROUNDS = 24
# Each round tries every swap among this many windows of two steps.
_CANDIDATES = 32


def deal(
    lengths: Int[np.ndarray, " windows"], steps: int, rng: np.random.Generator
) -> list[list[int]]:
    """Returns each step's windows: as many in each, give or take one, and about as many subwords.

    Chance decides among windows of equal length, and the order of the steps. The steps' mixes of
    lengths depend on `lengths` alone, so a shape that fits one epoch fits the next.
    """
    order = np.lexsort((rng.random(len(lengths)), -lengths))
    hands = _balanced(lengths[order], steps)
    return [order[hand[hand < len(order)]].tolist() for hand in rng.permutation(hands)]


def _balanced(descending: Int[np.ndarray, " windows"], steps: int) -> Int[np.ndarray, "steps hand"]:
    """Returns ranks in `descending`. A rank past its end is an empty place."""
    size = -(-len(descending) // steps)
    lengths = np.pad(descending, (0, steps * size - len(descending)))
    # Dealing in order of length spreads the long windows, which need the wide rows.
    hands = np.arange(steps * size).reshape(size, steps).T.copy()
    hands[:, 1::2] = hands[::-1, 1::2].copy()
    rng = np.random.default_rng(0)
    pairs = np.arange(steps // 2)
    for _ in range(_ROUNDS if steps > 1 else 0):
        totals = lengths[hands].sum(1)
        ranked = totals.argsort(kind="stable")
        light, heavy = rng.permutation(ranked[: len(pairs)]), ranked[-len(pairs) :]
        places = rng.permutation(size)[:_CANDIDATES]
        given = lengths[hands[heavy][:, places]][:, :, None]
        taken = lengths[hands[light][:, places]][:, None, :]
        gap = (totals[heavy] - totals[light])[:, None, None]
        left = np.where((given > 0) & (taken > 0), abs(gap - 2 * (given - taken)), gap)
        left = left.reshape(len(pairs), -1)
        best = left.argmin(1)
        helps = left[pairs, best] < gap.ravel()
        giver = heavy[helps], places[best[helps] // len(places)]
        taker = light[helps], places[best[helps] % len(places)]
        hands[giver], hands[taker] = hands[taker], hands[giver]
    return hands
