"""Learns which words stand for each other, such as "renal" and "kidney", from the names alone."""

import collections
import itertools
import math
import zlib
from collections.abc import Iterator, Sequence

from debias_jax.linking.keys import key_of

# A larger list is sampled by concept, since the useful pairs are the frequent ones.
_MOST_NAMES = 150_000
_MOST_WORDS = 8
# How many of a word's synonyms are tried, by the number of words replaced at once.
_TRIED = {1: 8, 2: 3}


class Synonyms:
    """Two words are synonyms if names of several concepts differ in them alone."""

    def __init__(self, names: Sequence[str], ids: Sequence[tuple[str, ...]]) -> None:
        one_in = len(names) // _MOST_NAMES + 1
        concepts = collections.defaultdict(set)
        for name, (id, *_) in zip(names, ids, strict=True):
            if zlib.crc32(id.encode(errors="surrogatepass")) % one_in == 0:
                concepts[id].add(key_of(name))
        pairs = collections.Counter(pair for keys in concepts.values() for pair in _pairs(keys))
        self._of: dict[str, list[tuple[str, float]]] = {}
        for (word, other), count in sorted(pairs.items(), key=lambda item: (-item[1], item[0])):
            if count > 1:
                self._of.setdefault(word, []).append((other, count / (count + 2)))

    def variants(self, key: str) -> Iterator[tuple[str, float]]:
        """Yields the key with one or two words replaced, and a trust in that from 0 to 1."""
        words = key.split()
        if len(words) > _MOST_WORDS:
            return
        for size, tried in _TRIED.items():
            for places in itertools.combinations(range(len(words)), size):
                kept = [word for place, word in enumerate(words) if place not in places]
                choices = (self._of.get(words[place], [])[:tried] for place in places)
                for chosen in itertools.product(*choices):
                    others, trusts = zip(*chosen, strict=True)
                    yield " ".join(sorted([*kept, *others])), math.prod(trusts)


def _pairs(keys: set[str]) -> set[tuple[str, str]]:
    """Returns the pairs of words in which two of one concept's keys differ."""
    fillers = collections.defaultdict(list)
    for words in map(frozenset, map(str.split, keys)):
        if 1 < len(words) <= _MOST_WORDS:
            for word in words:
                if len(word) > 2 and word.isalpha():
                    fillers[words - {word}].append(word)
    # A gap that takes many words is filled by brands or the like, not by synonyms.
    few = (words for words in fillers.values() if len(words) <= _MOST_WORDS)
    return {pair for words in few for pair in itertools.permutations(words, 2)}
