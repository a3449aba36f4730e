"""Packs windows into rows of a fixed shape: the arrays that a model and its loss read.

Windows lie one after another in rows, and the rows one after another in a flat run of `seq`
subwords. Only attention needs the rows, and `Inputs.segments` gives them by its shapes.
"""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from debias_jax.models.windows import Window

# Blocks of equally wide rows, as (rows, width).
Blocks = tuple[tuple[int, int], ...]

# The windows of one batch, as (the window's index, where it starts in the flat run of subwords).
Placement = list[tuple[int, int]]


class Rows(NamedTuple):
    """Where the windows lie in a flat run of subwords, which is all that a layer needs of them.

    Attributes:
        positions: Restart at 0 in each window.
        segments: One array for each block of equally wide rows. Windows count from 1, and 0 is
            padding.
    """

    positions: Int[ArrayLike, " seq"]
    segments: tuple[Int[ArrayLike, "rows width"], ...]


class Inputs(NamedTuple):
    """What prediction needs. Nothing here depends on a label.

    Attributes:
        positions, segments: Its `Rows`.
        placeholders: The weight of each placeholder embedding. All zero for a real subword.
        first_subwords: Where each word starts in `seq`.
        word_segments: Each word's window, or 0 for padding.
        hints: The weight of each hint embedding, which is added to the subword's own. Mostly zero.
    """

    ids: Int[ArrayLike, " seq"]
    positions: Int[ArrayLike, " seq"]
    segments: tuple[Int[ArrayLike, "rows width"], ...]
    placeholders: Float[ArrayLike, "seq features"]
    first_subwords: Int[ArrayLike, " words"]
    word_segments: Int[ArrayLike, " words"]
    hints: Float[ArrayLike, "seq hints"] | None = None

    @property
    def rows(self) -> Rows:
        """Where its windows lie."""
        return Rows(self.positions, self.segments)


class Labelled(NamedTuple):
    """An entity, by its words in a window. It may begin before the window, or end after it.

    Attributes:
        kind: Its type's place among the model's sorted types.
    """

    first: int
    stop: int
    kind: int


class Targets(NamedTuple):
    """What the loss needs: one tree, in which every array has a row for each word.

    A field is None where a run has no use for it. Zeros must be harmless, since they pad. A new
    field needs no other code to follow its words through windows, augmentation and packing.

    Attributes:
        gold: What the head's own `targets` gave.
        units: The word's row in the bias table.
        mask: False for padding, and for a word that another window counts.
        soft_labels: A teacher's probabilities of the tags. Zeros leave the word to `gold`.
        unlabelled: For each type, how well an entity of it would agree with a gold of no entity:
            0 if the word's record is labelled for that type, and up to 1 if not.
        intents: Each word's copy of its utterance's intent.
        intent_weights: A window's weight in the intents' loss, spread over the words that it owns.
            Zero where there is no intent.
    """

    gold: Int[ArrayLike, "words columns"] | None = None
    units: Int[ArrayLike, " words"] | None = None
    mask: Bool[ArrayLike, " words"] | None = None
    soft_labels: Float[ArrayLike, "words tags"] | None = None
    unlabelled: Float[ArrayLike, "words types"] | None = None
    intents: Int[ArrayLike, " words"] | None = None
    intent_weights: Float[ArrayLike, " words"] | None = None

    def sliced(self, words: slice) -> "Targets":
        """Returns views of those words' rows."""
        return Targets(*[None if rows is None else np.asarray(rows)[words] for rows in self])

    @staticmethod
    def concatenated(parts: Sequence["Targets"]) -> "Targets":
        """Returns new arrays of all the parts' words. The parts have the same fields."""
        fields: Iterable[Any] = zip(*parts, strict=True)
        return Targets(*[None if rows[0] is None else np.concatenate(rows) for rows in fields])

    def padded(self, words: int) -> "Targets":
        """Adds rows of zeros, up to that many."""

        def pad(rows: np.ndarray) -> np.ndarray:
            zeros = np.zeros((words, *rows.shape[1:]), rows.dtype)
            zeros[: len(rows)] = rows
            return zeros

        return Targets(*[None if rows is None else pad(np.asarray(rows)) for rows in self])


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


def rows_of(
    lengths: Sequence[int] | Mapping[int, int], placement: Placement, blocks: Blocks
) -> Rows:
    """Lays windows of these lengths out. They are numbered in the order of `placement`."""
    positions, segments = np.zeros((2, capacity(blocks)), np.int32)
    for segment, (index, start) in enumerate(placement, 1):
        span = slice(start, start + lengths[index])
        positions[span], segments[span] = np.arange(lengths[index]), segment
    parts, start = [], 0
    for rows, width in blocks:
        parts.append(segments[start : start + rows * width].reshape(rows, width))
        start += rows * width
    return Rows(positions, tuple(parts))


def fill(
    windows: Sequence[Window], placement: Placement, blocks: Blocks, features: int, hints: int = 0
) -> Inputs:
    """Builds one batch. Its words follow one another in the order of `placement`."""
    size = capacity(blocks)
    ids, first_subwords, word_segments = np.zeros((3, size), np.int32)
    placeholders = np.zeros((size, features), np.float32)
    hinted = np.zeros((size, hints), np.float32)
    word = 0
    for segment, (index, start) in enumerate(placement, 1):
        window = windows[index]
        ids[start : start + len(window.ids)] = window.ids
        for place, weights in window.placeholders:
            placeholders[start + place] = weights
        words = slice(word, word + len(window.words))
        first_subwords[words] = [start + first for first in window.first_subwords]
        word_segments[words] = segment
        if window.hints is not None:
            hinted[first_subwords[words]] = window.hints
        word = words.stop
    rows = rows_of({index: len(windows[index].ids) for index, _ in placement}, placement, blocks)
    words_at = first_subwords, word_segments
    return Inputs(ids, *rows, placeholders, *words_at, hinted if hints else None)
