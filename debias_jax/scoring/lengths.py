"""Entity lengths, in words."""

import bisect
from collections.abc import Sequence

from debias_jax.corpus.record import Entity, Record, Span
from debias_jax.corpus.splitter import Splitter

LENGTHS = ("1", "2", "3", "4", "5", "6", "7", "8+")


def length_of(record: Record, entity: Entity) -> str:
    """Returns the entity's group in `LENGTHS`, by the words of `record` that it touches.

    Raw text is cut at spaces and punctuation whatever the model, so that models compare.
    """
    if record.words is None:
        count = len(Splitter().words(Record(entity.text)))
    else:
        count = len(touched_words(record.words, entity))
    return LENGTHS[min(max(count, 1), len(LENGTHS)) - 1]


def touched_words(words: Sequence[Span], entity: Entity) -> range:
    """Returns the indices of the words that share a character with the entity."""
    first = bisect.bisect_right(words, entity.start, key=lambda word: word[1])
    return range(first, bisect.bisect_left(words, entity.end, key=lambda word: word[0]))
