"""Turns a dictionary's hits in one sentence into numbers that the model reads beside each word."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from debias_jax.dictionary.dictionary import Dictionary
from debias_jax.dictionary.hit import longest

# The columns that all types share come first. Each type's block repeats the first TYPE_HINTS of
# them. A trained model depends on their order and meaning; docs/dictionaries.md explains each.
SHARED_HINTS = 11
TYPE_HINTS = 4
FIRST, LATER, LAST, PART, OVERLAP, DOUBTFUL, CASED, ACRONYM, LOOSE, CROWDED, FINAL = range(11)

# A hit below this weight takes no words from another.
_TRUSTED = 0.3


def hint_count(types: Sequence[str]) -> int:
    """Returns how many hints a word has."""
    return SHARED_HINTS + TYPE_HINTS * len(types)


def hints(
    dictionary: Dictionary, words: Sequence[str], types: Sequence[str]
) -> Float[np.ndarray, "words hints"]:
    """Returns each word's hints, from 0 to 1. A word that no listed name holds gets zeros.

    A listed type that is not among `types` sets only the shared columns.
    """
    hits, parts = dictionary._match(words)
    table = np.zeros((len(words), hint_count(types)), np.float32)
    blocks = {type: SHARED_HINTS + TYPE_HINTS * place for place, type in enumerate(types)}
    for word, names, final, noise in parts:
        total = sum(names.values())
        strength = (1 - noise) * min(1.0, 0.25 + math.log(total) / 6)
        if strength > table[word, PART]:
            table[word, PART], table[word, FINAL] = strength, strength * final
            for type, count in names.items():
                if type in blocks:
                    table[word, blocks[type] + PART] = strength * count / total
    if not hits:
        return table

    chosen = longest(hit for hit in hits if hit.weight >= _TRUSTED)
    covered = {word for hit in hits for word in range(hit.first, hit.stop)}
    for hit in chosen:
        first, stop, weight = hit.first, hit.stop, hit.weight
        for block in (0, *(blocks[type] for type in hit.types if type in blocks)):
            table[first, block + FIRST] = table[stop - 1, block + LAST] = weight
            table[first + 1 : stop, block + LATER] = weight
        if hit.cased:
            table[first:stop, ACRONYM if hit.acronym else CASED] = weight
        if not hit.exact:
            table[first:stop, LOOSE] = weight
        table[first:stop, CROWDED] = weight * (len(covered) - (stop - first)) / len(words)
    for hit in hits:
        if hit.weight < _TRUSTED:
            for word in range(hit.first, hit.stop):
                table[word, DOUBTFUL] = not (table[word, FIRST] or table[word, LATER])
        elif hit not in chosen:
            for word in range(hit.first, hit.stop):
                table[word, OVERLAP] = max(table[word, OVERLAP], hit.weight)
    return table
