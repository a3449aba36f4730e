"""Turns what a dictionary knows of a sentence into hints: numbers that a model reads by each word.

A word gets 14 hints that all types share, and the first four again for each type that the model was
trained with. Among the hits that weigh at least 0.3, the longest are *chosen* from left to right.

    FIRST, LATER, LAST  A chosen hit's weight, on its first word, its later ones and its last. An
                        acronym gets half.
    PART                Grows with the number of names that hold the word, in a hit or not.
    FINAL               That, times the share of those names that the word ends, up to a comma.
    ROOT, ENDING        How far the word's first six letters, or its last four, are typical of
                        names' last words: "akinesia" is like "dyskinesia".
    OVERLAP             The weight of a hit that lost to a chosen one.
    DOUBTFUL            1 where the only hits weigh under 0.3.
    CASED, ACRONYM,     A chosen hit's weight, if it has the name's capitals, is an acronym, or is
    LOOSE               not spelt as listed.
    CROWDED             A chosen hit's weight, times the share of the words that other hits cover.
    ABBREVIATES         On an acronym that opens a bracket, the LAST or FINAL of the word before.

PART, FINAL, ROOT and ENDING are 0 for common words, and are multiplied by 1 - `Vocabulary.noise`.
A trained model depends on the order and the meaning of all these.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from debias_jax.lexicon.english import COMMON_WORDS
from debias_jax.lexicon.normalise import cut, is_acronym, stem_of, stems_of

if TYPE_CHECKING:
    from debias_jax.lexicon.dictionary import Dictionary
    from debias_jax.lexicon.matcher import WordHit

SHARED_HINTS = 14
TYPE_HINTS = 4
FIRST, LATER, LAST, PART, FINAL, ROOT, ENDING = range(7)
OVERLAP, DOUBTFUL, CASED, ACRONYM, LOOSE, CROWDED, ABBREVIATES = range(7, SHARED_HINTS)

# A hit below this weight takes no words from another.
TRUSTED = 0.3
# Acronyms are the least precise hits, so they get less of what the model learns from the others.
_ACRONYM_SHARE = 0.5
# With this many names that are made of common words alone, the noise is one half.
_HALF_NOISE = 20
# With so many acronyms of each length, a list holds some by chance, whatever a text means by them.
_CROWDS = {2: 30, 3: 300}
# Nobody has read a list of so many names, and it holds scraps such as "1" and "INCLUDED".
LONG_LIST = 1000
# A word that up to four names hold has a lower PART.
_RARE = 0.5
_LONG_WORD = 7
_ROOT_LETTERS = 6
_ENDING_LETTERS = 4
_COMMON = frozenset(map(stem_of, [*COMMON_WORDS.split(), *"abcdefghijklmnopqrstuvwxyz"]))

Table = Float[np.ndarray, "words hints"]


def hint_count(types: Sequence[str]) -> int:
    """Returns how many hints a word has."""
    return SHARED_HINTS + TYPE_HINTS * len(types)


def kinds_of(listed: Iterable[str], types: Sequence[str]) -> dict[str, int]:
    """Returns the place among `types` of each listed type that is there, in any letter case."""
    folded = {type.casefold(): kind for kind, type in enumerate(types)}
    return {
        type: types.index(type) if type in types else folded[type.casefold()]
        for type in listed
        if type.casefold() in folded
    }


def hints(
    dictionary: Dictionary,
    words: Sequence[str],
    types: Sequence[str],
    ignored: Set[str] = frozenset(),
    hidden: Set[tuple[int, int]] = frozenset(),
) -> Table:
    """Returns each word's hints, from 0 to 1. A word like none in the listed names gets zeros.

    A listed type that is not among `types`, in any letter case, sets only the shared columns. One
    that is `ignored` sets none. The `hidden` names, each given by its first word and its stop, look
    as if the list lacked them.
    """
    table = np.zeros((len(words), hint_count(types)), np.float32)
    kinds = kinds_of(dictionary.types, types)
    blocks = {type: SHARED_HINTS + TYPE_HINTS * kind for type, kind in kinds.items()}
    hits = [hit for hit in dictionary.hits(words) if not ignored >= set(hit.types)]
    parts = dictionary._parts(words)
    if hidden:
        hits, parts = _without(hidden, hits, parts)
    if hits:
        _mark_hits(table, hits, blocks)
    for word, part in enumerate(parts):
        best = None
        for type in part:
            if type not in ignored:
                best = part[type] if best is None else Likeness(*map(max, best, part[type]))
                if type in blocks:
                    table[word, blocks[type] + PART] = part[type].part
        if best:
            table[word, PART : ENDING + 1] = best
    for word in range(2, len(words)):
        if words[word - 1] == "(" and is_acronym(cut(words[word]).parts[1::2]):
            table[word, ABBREVIATES] = max(table[word - 2, LAST], table[word - 2, FINAL])
    return table


def longest(hits: Iterable[WordHit]) -> list[WordHit]:
    """Returns hits that do not overlap: from left to right, the longest wherever several start."""
    taken: list[WordHit] = []
    for hit in sorted(hits, key=lambda hit: (hit.first, -hit.stop, -hit.weight)):
        if not taken or hit.first >= taken[-1].stop:
            taken.append(hit)
    return taken


def is_common(stem: str) -> bool:
    """Says whether a stem is a very common word, a number or one Latin letter."""
    return stem in _COMMON or stem.isdecimal()


class Likeness(NamedTuple):
    """How much a word is like those of the listed names: its hints of the same names."""

    part: float
    final: float
    root: float
    ending: float


# How like each type's names a word is. A type that it is not like at all is left out.
Part = dict[str, Likeness]


class Vocabulary:
    """How one type's names are written, and what their stems say of a word, in a hit or not.

    Args:
        sizes, stored: Go on from an earlier one's `sizes`, and from what its `tallies` had under a
            name and a text.
    """

    def __init__(
        self,
        sizes: Sequence[int] = (0,) * (4 + _LONG_WORD),
        stored: Callable[[str, str], int] | None = None,
    ) -> None:
        self.tallies = {
            name: Tally(functools.partial(stored, name) if stored else None)
            for name in ("uses", "use_endings", "finals", "final_endings", "final_roots")
        }
        uses, use_endings, *finals = self.tallies.values()
        self._uses, self._finals = _Counts(uses, use_endings), _Counts(*finals)
        self._size, self._ordinary, self._in_capitals, *capitals = sizes
        self._capitals_by_length = dict(zip(range(_LONG_WORD + 1), capitals, strict=True))

    @property
    def sizes(self) -> list[int]:
        """All the counts that are not in `tallies`."""
        return [self._size, self._ordinary, self._in_capitals, *self._capitals_by_length.values()]

    @property
    def noise(self) -> float:
        """From 0 to 1, how full of ordinary words the names are."""
        return self._ordinary / (self._ordinary + _HALF_NOISE)

    @property
    def is_long(self) -> bool:
        return self._size >= LONG_LIST

    @property
    def is_in_capitals(self) -> bool:
        """Whether even long words are, so that "GOUT" need be no acronym."""
        return self._in_capitals == self._size and self._capitals_by_length[_LONG_WORD] > 0

    def is_crowded(self, name: str) -> bool:
        """A list that is largely acronyms, as one of airports is, is meant as it stands."""
        crowd = name.isupper() and name.isalpha() and _CROWDS.get(len(name))
        return bool(crowd and crowd <= self._capitals_by_length[len(name)] < self._size / 10)

    def count(self, name: str, stems: Sequence[str], change: int) -> None:
        """Counts a name in, if `change` is 1, or out, if it is -1."""
        self._size += change
        self._uses.count(stems, change)
        clause = stems_of(name.partition(",")[0]) if "," in name else stems
        self._finals.count((clause or stems)[-1:], change)
        if _COMMON.issuperset(stems) and _is_ordinary(name):
            self._ordinary += change
        if name.isupper():
            self._in_capitals += change
            if name.replace(" ", "").isalpha():
                self._capitals_by_length[min(len(name), _LONG_WORD)] += change

    def likeness(self, stems: Sequence[str]) -> Likeness:
        """Compares a word's stems with the names', and takes the highest of each hint."""
        rows = list(map(self._likeness, stems))
        return rows[0] if len(rows) == 1 else Likeness(*map(max, *rows))

    def _likeness(self, stem: str) -> Likeness:
        # A noisy list holds any word, so it says little.
        trust, uses, finals = 1 - self.noise, self._uses, self._finals
        part = final = root = ending = 0.0
        if names := uses.stems[stem]:
            part = min(1.0, 0.25 + math.log(names) / 6)
            final = part * finals.stems[stem] / names
        if len(stem) >= _ROOT_LETTERS:
            start, end = stem[:_ROOT_LETTERS], stem[-_ENDING_LETTERS:]
            # The added counts keep one or two words from looking like a rule.
            root = finals.roots[start] / (finals.roots[start] + 2)
            ending = finals.endings[end] / (uses.endings[end] + 3)
        return Likeness(trust * part, trust * final, trust * root, trust * ending)


class Tally(dict[str, int]):
    """Numbers by text. One that was never set is that of `stored`, or else 0."""

    def __init__(self, stored: Callable[[str], int] | None = None) -> None:
        self._stored = stored

    def __missing__(self, text: str) -> int:
        return self._stored(text) if self._stored else 0


class _Counts:
    """How often each stem occurs, and how many distinct stems have each root and each ending."""

    def __init__(self, stems: Tally, endings: Tally, roots: Tally | None = None) -> None:
        self.stems, self.endings, self.roots = stems, endings, Tally() if roots is None else roots
        self._counts_roots = roots is not None

    def count(self, stems: Sequence[str], change: int) -> None:
        counts = self.stems
        for stem in stems:
            before = counts[stem]
            counts[stem] = before + change
            if not (before and before + change) and len(stem) >= _ROOT_LETTERS:
                self.endings[stem[-_ENDING_LETTERS:]] += change
                if self._counts_roots:
                    self.roots[stem[:_ROOT_LETTERS]] += change


def _is_ordinary(name: str) -> bool:
    """Initials, numbered names and acronyms such as "ALL" do not make a list noisy."""
    runs = cut(name).parts[1::2]
    return max(map(len, runs)) > 1 and "".join(runs).isalpha() and not is_acronym(runs)


def _without(
    hidden: Set[tuple[int, int]], hits: Sequence[WordHit], parts: Sequence[Part]
) -> tuple[list[WordHit], list[Part]]:
    """Returns the hits and parts of a list that lacks these names.

    The hits inside a name go too, or the model would learn to add any adjective to a hit. A word
    that few names hold would give the name away, so it keeps only its ending.
    """
    kept = [hit for hit in hits if not any(a <= hit.first and hit.stop <= b for a, b in hidden)]
    bare = _words_of(hits) - _words_of(kept)
    return kept, [
        {
            type: Likeness(0, 0, 0, like.ending) if word in bare and like.part < _RARE else like
            for type, like in part.items()
        }
        for word, part in enumerate(parts)
    ]


def _words_of(hits: Iterable[WordHit]) -> set[int]:
    return {word for hit in hits for word in range(hit.first, hit.stop)}


def _mark_hits(table: Table, hits: Sequence[WordHit], blocks: Mapping[str, int]) -> None:
    chosen = set(longest(hit for hit in hits if hit.weight >= TRUSTED))
    taken, covered = _words_of(chosen), _words_of(hits)
    for word in covered - taken:
        table[word, DOUBTFUL] = 1
    for hit in hits:
        first, stop, weight = hit.first, hit.stop, hit.weight
        if hit in chosen:
            value = weight * _ACRONYM_SHARE if hit.acronym else weight
            for block in (0, *(blocks[type] for type in hit.types if type in blocks)):
                table[first, block + FIRST] = table[stop - 1, block + LAST] = value
                table[first + 1 : stop, block + LATER] = value
            table[first:stop, CASED] = weight * (hit.cased and not hit.acronym)
            table[first:stop, ACRONYM] = weight * hit.acronym
            table[first:stop, LOOSE] = weight * (not hit.exact)
            table[first:stop, CROWDED] = weight * (len(covered) - (stop - first)) / len(table)
        elif weight >= TRUSTED:
            for word in range(first, stop):
                table[word, OVERLAP] = max(table[word, OVERLAP], weight)
                table[word, DOUBTFUL] = 0
