"""BIO tags for a record's words."""

from collections.abc import Iterable, Sequence

from debias_jax.corpus.overlaps import longest
from debias_jax.corpus.record import Entity, Span


def covered_words(words: Sequence[Span], entities: Iterable[Entity]) -> list[tuple[Entity, range]]:
    """Pairs entities, given in order, with the words that they touch, each word at most once.

    Of entities that overlap only the longest is paired, and a shared word goes to the first entity.
    """
    covered, index = [], 0
    for entity in longest(tuple(entities)):
        while index < len(words) and words[index][1] <= entity.start:
            index += 1
        first = index
        while index < len(words) and words[index][0] < entity.end:
            index += 1
        covered.append((entity, range(first, index)))
    return covered


def bio_tags(words: Sequence[Span], entities: Iterable[Entity]) -> list[str]:
    """Returns IOB2 tags of the longest spans. One that ends inside a word takes the whole word."""
    tags = ["O"] * len(words)
    for entity, indices in covered_words(words, entities):
        for index in indices:
            tags[index] = f"{'B' if index == indices.start else 'I'}-{entity.type}"
    return tags
