"""Finds the words that may stand for a word: by their spelling, and as the list's own synonyms."""

import re

import numpy as np
from jaxtyping import Float
from rapidfuzz.distance import OSA, Prefix

from debias_jax.linking.index import Numbers, Postings
from debias_jax.linking.table import NameTable

_BITS = 18
# Shorter words are alike only if they are equal, and longer ones are no words.
_SHORTEST, _LONGEST = 4, 60
_KEPT = 12
_LEAST_SHARE, _LEAST_TRUST = 0.5, 0.1
_SAME_WORD, _SHORTEST_SLIP = 0.95, 6
# What may be left of two forms of a word after their common start, as of "obes" and "obesit".
_SUFFIX = re.compile(
    "|a|abilit|abl|ac|al|ance|ar|at|c|e|ed|en|er|es|et|i|ia|ial|ian|ic|is|it|iz|l|ll|ly|ment|o|on"
    "|or|osis|ot|ous|s|sis|t|tic|u|ular|um|us|y|z"
)
# These bound what is read for one word: words of a trigram, names of a word, and of a concept.
_MOST_SPELLINGS, _MOST_USES, _MOST_SIBLINGS = 1500, 200, 24


class SimilarWords:
    """Works a word's likes out when it is asked, so that a large list costs little to open."""

    def __init__(self, table: NameTable, live: Numbers, uses: Postings) -> None:
        self._table, self._index, self._uses = table, table.index, uses
        self._siblings = Postings(table.concepts[live], live, len(table.sizes))
        self._by_code = np.argsort(self._index.codes)
        self._codes = self._index.codes[self._by_code]
        self._known = len(self._index.words)
        self._spellings = Postings(*_trigrams(self._index.words), 1 << _BITS)

    def learn_words(self) -> None:
        """Indexes the words of added names."""
        for number, word in enumerate(self._index.words[self._known :], self._known):
            self._spellings.add(_trigrams([word])[0], number)
        self._known = len(self._index.words)

    def of(self, word: str) -> tuple[Numbers, Float[np.ndarray, "numbers 2"]]:
        """Returns the word and its likes, best first, with how alike each is, and as a synonym."""
        number = self._index.numbers.get(word, 0)
        spelt, synonyms = self._spelt_like(word), self._synonyms(number) | {number: 1}
        found = {
            n: (max(spelt.get(n, 0), synonyms.get(n, 0)), synonyms.get(n, 0))
            for n in spelt | synonyms
            if n
        }
        likes = sorted(found, key=found.__getitem__, reverse=True)
        alike = np.array([found[like] for like in likes], np.float32)
        return np.array(likes, np.int64), alike.reshape(-1, 2)

    def _spelt_like(self, word: str) -> dict[int, float]:
        if not _is_spelt(word):
            return {}
        _, sharing = self._spellings.of(_trigrams([word])[0], _MOST_SPELLINGS)
        numbers, shared = np.unique(sharing, return_counts=True)
        best = np.argsort(-shared, kind="stable")[: 2 * _KEPT]
        unlisted, found = word not in self._index.numbers, []
        for number, count in zip(numbers[best].tolist(), shared[best].tolist(), strict=True):
            other = self._index.words[number]
            common, size = Prefix.similarity(word, other), len(word) + len(other)
            common *= common >= _SHORTEST
            derived = (
                common and _SUFFIX.fullmatch(word, common) and _SUFFIX.fullmatch(other, common)
            )
            slip = unlisted and size > _SHORTEST_SLIP * 2 and OSA.distance(word, other) == 1
            share = min(2 * max(count, common) / size, 1)
            if derived or slip or share >= _LEAST_SHARE:
                found.append((max(_SAME_WORD * bool(derived or slip), share), number))
        return {number: alike for alike, number in sorted(found)[-_KEPT:]}

    def _synonyms(self, number: int) -> dict[int, float]:
        """A synonym replaces the word in names of the same concept, and seldom in another's."""
        index, concepts = self._index, self._table.concepts
        if not _is_spelt(index.words[number], 3):
            return {}
        _, rows = self._uses.of(np.array([number]), _MOST_USES)
        gaps = index.hashes[rows] - index.codes[number]
        places, siblings = self._siblings.of(concepts[rows], _MOST_SIBLINGS)
        fillers = index.hashes[siblings] - gaps[places]
        at = np.minimum(self._codes.searchsorted(fillers), len(self._codes) - 1)
        hit = (self._codes[at] == fillers) & (self._by_code[at] != number)
        if not hit.any():
            return {}
        pairs = np.unique(self._by_code[at[hit]] << 32 | concepts[siblings[hit]])
        others, same = np.unique(pairs >> 32, return_counts=True)
        best = np.argsort(-same, kind="stable")[:_KEPT]
        others, same = others[best], same[best]
        gaps, firsts = np.unique(gaps, return_index=True)
        swapped = index.find(gaps + index.codes[others, None])
        apart = ((swapped >= 0) & (concepts[swapped] != concepts[rows[firsts]])).sum(1)
        trusts = zip(others.tolist(), (same / (same + apart + 1.5)).tolist(), strict=True)
        return {o: t for o, t in trusts if t >= _LEAST_TRUST and _is_spelt(index.words[o], 3)}


def _is_spelt(word: str, shortest: int = _SHORTEST) -> bool:
    """Whether it is a word, and no number or symbol."""
    return shortest <= len(word) <= _LONGEST and word.isalpha()


def _trigrams(words: list[str]) -> tuple[Numbers, Numbers]:
    """Returns the words' hashed trigrams, and the place of the word that has each."""
    words = [word if _is_spelt(word) else "" for word in words]
    codes = np.frombuffer(" ".join(["", *words, ""]).encode("utf-32-le"), np.uint32)
    mixed = (codes[:-2] * np.uint32(65_599) + codes[1:-1]) * np.uint32(65_599) + codes[2:]
    grams = (mixed * np.uint32(2_654_435_761) >> np.uint32(32 - _BITS)).astype(np.int32)
    owners = np.arange(len(words)).repeat([len(word) + 1 for word in words])[:-1]
    inside = codes[1:-1] != ord(" ")
    return grams[inside], owners[inside]
