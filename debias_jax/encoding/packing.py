"""Packs windows into rows of a fixed shape."""

import bisect
from collections.abc import Sequence

import numpy as np

from debias_jax.encoding.batch import Inputs
from debias_jax.encoding.windows import Window

# Blocks of equally wide rows, as (rows, width).
Blocks = tuple[tuple[int, int], ...]

# The windows of one batch, as (the window's index, where it starts in the flat run of subwords).
Placement = list[tuple[int, int]]


def capacity(blocks: Blocks) -> int:
    """Returns the number of subwords in a batch."""
    return sum(rows * width for rows, width in blocks)


def pack(lengths: Sequence[int], blocks: Blocks, batches: int = 1) -> list[Placement]:
    """Places every window, longest first, in the fullest row that has room for it.

    Opens `batches` batches at a time, as often as it takes. Every window must fit the widest row.
    """
    widths = [width for rows, width in blocks for _ in range(rows)]
    placements: list[Placement] = []
    gaps: list[tuple[int, int, int]] = []  # (size, batch, start), smallest first
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        length = lengths[index]
        if not gaps or gaps[-1][0] < length:
            for _ in range(batches):
                start = 0
                for width in widths:
                    bisect.insort(gaps, (width, len(placements), start))
                    start += width
                placements.append([])
        size, batch, start = gaps.pop(bisect.bisect_left(gaps, (length, 0, 0)))
        placements[batch].append((index, start))
        if size > length:
            bisect.insort(gaps, (size - length, batch, start + length))
    return placements


def fill(
    windows: Sequence[Window], placement: Placement, blocks: Blocks, features: int, hints: int = 0
) -> Inputs:
    """Builds one batch. Its words follow one another in the order of `placement`."""
    size = capacity(blocks)
    ids, positions, segments, first_subwords, word_segments = np.zeros((5, size), np.int32)
    placeholders = np.zeros((size, features), np.float32)
    hinted = np.zeros((size, hints), np.float32)
    word = 0
    for segment, (index, start) in enumerate(placement, 1):
        window = windows[index]
        span = slice(start, start + len(window.ids))
        ids[span] = window.ids
        positions[span] = np.arange(len(window.ids))
        segments[span] = segment
        for place, weights in window.placeholders:
            placeholders[start + place] = weights
        words = slice(word, word + len(window.words))
        first_subwords[words] = [start + first for first in window.first_subwords]
        word_segments[words] = segment
        if window.hints is not None:
            hinted[first_subwords[words]] = window.hints
        word = words.stop
    rows_of, start = [], 0
    for rows, width in blocks:
        rows_of.append(segments[start : start + rows * width].reshape(rows, width))
        start += rows * width
    words_at = first_subwords, word_segments
    return Inputs(
        ids, positions, tuple(rows_of), placeholders, *words_at, hinted if hints else None
    )
