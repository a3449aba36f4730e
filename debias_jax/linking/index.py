"""Holds names as rows of numbered words, and finds those that have the same words as a text."""

import array
import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Int, UInt64

from debias_jax.lexicon.flat import Columns
from debias_jax.lexicon.normalise import stems_of
from debias_jax.linking.names import words_of, words_of_stem

# A longer name is found only by all of its words.
MOST_WORDS = 12
ROWS_AT_ONCE = 100_000

Numbers = Int[np.ndarray, " numbers"]
# Some rows, the numbers of their words in turn, and how many each has.
_Block = tuple[Numbers, Numbers, Numbers]


def sorted_pairs(highs: Numbers, lows: Numbers) -> Numbers:
    """Packs each pair into 64 bits. It works in place, since there may be tens of millions."""
    pairs = highs.astype(np.int64)
    pairs <<= 32
    pairs |= lows
    pairs.sort()
    return pairs


class Postings:
    """The values of each key, both of which are numbers from 0."""

    def __init__(self, keys: Numbers, values: Numbers, size: int) -> None:
        pairs = sorted_pairs(keys, values)
        self._values, self._starts = (
            pairs.astype(np.int32),
            pairs.searchsorted(np.arange(size + 1) << 32),
        )
        self._added = collections.defaultdict[int, list[int]](list)

    def add(self, keys: Numbers, value: int) -> None:
        """Gives each of the keys one more value."""
        for key in keys.tolist():
            self._added[key].append(value)

    def of(self, keys: Numbers, most: int) -> tuple[Numbers, Numbers]:
        """Returns each value's place in `keys`, and the values: a key's lowest, and those added."""
        starts = self._starts[keys]
        sizes = np.minimum(self._starts[keys + 1] - starts, most)
        places = np.arange(len(keys)).repeat(sizes)
        values = self._values[np.arange(len(places)) + (starts - sizes.cumsum() + sizes)[places]]
        if self._added:
            more = [self._added.get(key, ()) for key in keys.tolist()]
            places = np.append(places, np.arange(len(keys)).repeat([*map(len, more)]))
            values = np.append(values, np.fromiter(itertools.chain(*more), np.int32))
        return places, values


class NameIndex:
    """A name's row is its place among the names. Its hash is the sum of its words' random codes.

    So the order of words plays no part, and a word is dropped or replaced by arithmetic.

    Args:
        name, size: Gives each row's name, and how many there are.
        columns: Holds the first names' stems, which saves reading those names.
        room: How many names may be added, and how many words.

    Attributes:
        words, numbers: Each word by its number, and back. Number 0 pads a row.
        rows: The numbers of each name's words. A name with too many has none.
    """

    def __init__(
        self, name: Callable[[int], str], size: int, columns: Columns | None, room: int
    ) -> None:
        numbers = collections.defaultdict[str, int](itertools.count(1).__next__, {"": 0})
        blocks = list(_stored_blocks(columns, numbers)) if columns else []
        unread = np.ones(size, bool)
        for rows, _, _ in blocks:
            unread[rows] = False
        rows = unread.nonzero()[0]
        blocks.append((rows, *_numbered((words_of(name(row)) for row in rows.tolist()), numbers)))
        numbers.default_factory = None
        self.words, self.numbers = list(numbers), numbers
        self.codes = np.random.default_rng(0).integers(0, 2**64, len(numbers) + room, np.uint64)
        self.rows = np.zeros((size + room, MOST_WORDS), np.int32)
        self.hashes = np.zeros(len(self.rows), np.uint64)
        for rows, words, sizes in blocks:
            starts, fits = sizes.cumsum() - sizes, (sizes <= MOST_WORDS).repeat(sizes)
            places = np.arange(len(words)) - starts.repeat(sizes)
            self.rows[rows.repeat(sizes)[fits], places[fits]] = words[fits]
            self.hashes[rows] = np.add.reduceat(self.codes[words], starts)
        self._order = np.argsort(self.hashes[:size]).astype(np.int32)
        self._sorted = self.hashes[self._order]
        self._added = collections.defaultdict[int, list[int]](list)

    def add(self, row: int, name: str) -> bool:
        """Indexes one more name. Returns False if there is no room for it."""
        words = words_of(name)
        new = [word for word in dict.fromkeys(words) if word not in self.numbers]
        if row >= len(self.rows) or len(self.words) + len(new) > len(self.codes):
            return False
        self.numbers.update(zip(new, itertools.count(len(self.words))))
        self.words += new
        numbers = [self.numbers[word] for word in words]
        if len(numbers) <= MOST_WORDS:
            self.rows[row, : len(numbers)] = numbers
        self.hashes[row] = self.codes[numbers].sum()
        self._added[int(self.hashes[row])].append(row)
        return True

    def equal(self, text: str) -> list[int]:
        """Returns the rows of the names that have the text's words, in order."""
        rows = self._having(words_of(text))
        if text.isascii():
            return rows
        # Stored stems lack what only NFKC makes a letter or digit, as the 2 of "CO₂".
        return sorted({*rows, *self._having(itertools.chain(*map(words_of_stem, stems_of(text))))})

    def _having(self, words: Iterable[str]) -> list[int]:
        numbers = [self.numbers.get(word, 0) for word in words]
        if not (numbers and all(numbers)):
            return []
        wanted = self.codes[numbers].sum()
        first, stop = self._sorted.searchsorted(wanted), self._sorted.searchsorted(wanted, "right")
        return sorted(self._order[first:stop].tolist()) + self._added.get(int(wanted), [])

    def find(self, hashes: UInt64[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape"]:
        """Returns a row for each hash, or -1. Added names do not count."""
        places = np.minimum(self._sorted.searchsorted(hashes), len(self._sorted) - 1)
        return np.where(self._sorted[places] == hashes, self._order[places], -1)


def _numbered(
    names: Iterable[Sequence[str]], numbers: Mapping[str, int]
) -> tuple[Numbers, Numbers]:
    flat, sizes = array.array("i"), array.array("i")
    for words in names:
        flat.extend(map(numbers.__getitem__, words))
        sizes.append(len(words))
    return np.asarray(flat), np.asarray(sizes)


def _stored_blocks(columns: Columns, numbers: Mapping[str, int]) -> Iterator[_Block]:
    """Turns stems into words. It leaves out the names that have none."""
    words, sizes = _numbered(map(words_of_stem.__wrapped__, columns.stems), numbers)
    by_stem = Postings(np.arange(len(sizes)).repeat(sizes), words, len(sizes))
    end = 0
    for first in range(0, len(columns.names), ROWS_AT_ONCE):
        counts = columns.stem_counts[first : first + ROWS_AT_ONCE]
        start, end = end, end + int(counts.sum())
        places, words = by_stem.of(columns.stem_numbers[start:end], len(numbers))
        sizes = np.bincount(np.arange(len(counts)).repeat(counts)[places])
        yield first + sizes.nonzero()[0], words, sizes[sizes > 0]
