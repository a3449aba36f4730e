"""What the words of one type's names say about a word, whether or not it is part of a hit."""

import collections
import math
from collections.abc import Sequence
from typing import NamedTuple

from debias_jax.dictionary.pieces import COMMON, is_acronym, pieces_of, stems_of

# With this many names that are made of common words alone, the noise is one half.
_HALF_NOISE = 20
_ROOT_LETTERS = 6
_ENDING_LETTERS = 4


class Likeness(NamedTuple):
    """How much a word is like those of the listed names, in four ways, each from 0 to 1.

    Attributes:
        part: Grows with the number of names that hold the word.
        final: That, times the share of them that it ends, or ends up to the first comma.
        root: Words that start as it does end names: "neutropenic" is like "neutropenia".
        ending: Words that end as it does end names: "akinesia" is like "dyskinesia".
    """

    part: float
    final: float
    root: float
    ending: float


class Vocabulary:
    """Counts of the stems in the names of one type."""

    def __init__(self) -> None:
        self._uses = _Counts(roots=False)
        self._finals = _Counts(roots=True)
        self._ordinary = 0

    @property
    def noise(self) -> float:
        """From 0 to 1, how full of ordinary words the names are."""
        return self._ordinary / (self._ordinary + _HALF_NOISE)

    def count(self, name: str, stems: Sequence[str], change: int) -> None:
        """Counts a name in, if `change` is 1, or out, if it is -1."""
        self._uses.count(stems, change)
        clause = stems_of(name.partition(",")[0]) if "," in name else stems
        self._finals.count((clause or stems)[-1:], change)
        if COMMON.issuperset(stems) and _is_ordinary(name):
            self._ordinary += change

    def likeness(self, stem: str) -> Likeness:
        """Compares a word with the names' words. A noisy list holds any word, so it says little."""
        trust, uses, finals = 1 - self.noise, self._uses, self._finals
        part = final = root = ending = 0.0
        if names := uses.stems.get(stem):
            part = min(1.0, 0.25 + math.log(names) / 6)
            final = part * finals.stems.get(stem, 0) / names
        if len(stem) >= _ROOT_LETTERS:
            start, end = stem[:_ROOT_LETTERS], stem[-_ENDING_LETTERS:]
            # The added counts keep one or two words from looking like a rule.
            root = finals.roots[start] / (finals.roots[start] + 2)
            ending = finals.endings[end] / (uses.endings[end] + 3)
        return Likeness(trust * part, trust * final, trust * root, trust * ending)


class _Counts:
    """How often each stem occurs, and how many distinct stems have each root and each ending."""

    def __init__(self, *, roots: bool) -> None:
        self._counts_roots = roots
        self.stems: dict[str, int] = {}
        self.roots: collections.Counter[str] = collections.Counter()
        self.endings: collections.Counter[str] = collections.Counter()

    def count(self, stems: Sequence[str], change: int) -> None:
        counts = self.stems
        for stem in stems:
            before = counts.get(stem, 0)
            counts[stem] = before + change
            if not (before and before + change) and len(stem) >= _ROOT_LETTERS:
                self.endings[stem[-_ENDING_LETTERS:]] += change
                if self._counts_roots:
                    self.roots[stem[:_ROOT_LETTERS]] += change


def _is_ordinary(name: str) -> bool:
    """Initials and acronyms such as "ALL" do not make a list noisy."""
    runs = [piece.text for piece in pieces_of(name)]
    return max(map(len, runs)) > 1 and not is_acronym(runs)
