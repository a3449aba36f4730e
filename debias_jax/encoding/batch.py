"""The arrays that a model reads.

Windows lie one after another in rows, and the rows one after another in a flat run of `seq`
subwords. Only attention needs the rows, and `Inputs.segments` gives them by its shapes.
"""

from typing import NamedTuple

from jaxtyping import ArrayLike, Bool, Float, Int


class Inputs(NamedTuple):
    """What prediction needs. Nothing here depends on a label.

    Attributes:
        positions: Restart at 0 in each window.
        segments: One array for each block of equally wide rows. Windows count from 1, and 0 is
            padding.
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


class Labelled(NamedTuple):
    """An entity, by its words in a window. It may begin before the window, or end after it.

    Attributes:
        kind: Its type's place among the model's sorted types.
    """

    first: int
    stop: int
    kind: int


class IntentTargets(NamedTuple):
    """Each word's copy of its utterance's intent.

    Attributes:
        weights: A window's weight in the loss, spread over the words that it owns. Zero where
            there is no intent.
    """

    gold: Int[ArrayLike, " words"]
    weights: Float[ArrayLike, " words"]


class Targets(NamedTuple):
    """What the loss needs, for each word.

    Attributes:
        gold: What the head's own `targets` gave.
        units: The word's row in the bias table.
        mask: False for padding, and for a word that another window counts.
        chances: A teacher's probabilities of the tags. A row of zeros leaves the word to `gold`.
    """

    gold: Int[ArrayLike, "words columns"]
    units: Int[ArrayLike, " words"]
    mask: Bool[ArrayLike, " words"]
    intents: IntentTargets | None = None
    chances: Float[ArrayLike, "words tags"] | None = None
