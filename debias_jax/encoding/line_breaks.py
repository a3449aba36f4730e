"""What line breaks mean for a model: no entity crosses one that ends a sentence.

The items of a list are sentences of their own, yet each other's best context. So the model reads
them together, as if commas parted them.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from debias_jax.corpus.record import Span

_ITEM_WORDS = 7


class Lines(NamedTuple):
    """How a text's sentences lie on its lines, by the numbers of their words.

    Attributes:
        breaks: The words that start both a sentence and a line.
        items: The breaks that part two items of a list.
    """

    breaks: list[int]
    items: list[int]


def lines_of(text: str, words: Sequence[Span], sentences: Sequence[range]) -> Lines:
    """Finds the breaks between the sentences."""
    lines = Lines([], [])
    for before, after in itertools.pairwise(sentences):
        end, start = words[before[-1]][1], words[after[0]][0]
        if count := len(f"{text[end:start]}.".splitlines()) - 1:
            lines.breaks.append(after.start)
            short = max(len(before), len(after)) <= _ITEM_WORDS
            if count == 1 and short and text[end - 1].isalnum():
                lines.items.append(after.start)
    return lines
