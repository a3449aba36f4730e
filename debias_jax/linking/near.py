"""Finds the names near a mention that has no equal, and works out their features."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from rapidfuzz import fuzz, process

from debias_jax.lexicon.english import is_ordinary
from debias_jax.linking.index import ROWS_AT_ONCE, Numbers, Postings, sorted_pairs
from debias_jax.linking.names import words_of
from debias_jax.linking.similar import SimilarWords
from debias_jax.linking.table import NameTable

# Longer texts are no names.
LONGEST_MENTION = 20
_SHORTLIST = 40
# A word leads to its shortest names, up to this many, so that a search's cost is bounded.
_MOST_ROWS = 2500
# Words are weighed as if there were so many more concepts, or a short list would have no rare one.
_UNLISTED = 200
# A list of more concepts is no likelier to have a mention's.
_COMPLETE = 10_000
_CACHED = 1 << 13

Values = Float[np.ndarray, " rows"]
# By their names in `weights.py`. A number holds for every row.
Features = dict[str, Values | float]


class Context(NamedTuple):
    """What a document's mentions show: their sure concepts, their words, and each one's count."""

    concepts: frozenset[int]
    words: frozenset[int]
    counts: Mapping[str, int]


class Shortlist(NamedTuple):
    """The names near a mention, with their words, and the weight of each that the mention lacks."""

    rows: Numbers
    concepts: Numbers
    words: Int[np.ndarray, "rows places"]
    surplus: Float[np.ndarray, "rows places"]

    def features(self, text: str, context: Context) -> Features:
        """Returns the features that depend on the document."""
        around = np.fromiter(context.words, np.int32)
        return {
            "surplus": (self.surplus * (self.words[..., None] != around).all(2)).sum(1),
            "concept_in_document": np.array(
                [c in context.concepts for c in self.concepts.tolist()]
            ),
            "repeats": math.log(context.counts.get(text, 1)),
        }


class _Word(NamedTuple):
    """A mention's word, with its likes, and the rows that it leads to with a weight for each."""

    number: int
    weight: float
    likes: Numbers
    alike: Float[np.ndarray, "likes 2"]
    rows: Numbers
    weights: Values


class _Uses:
    """Knows which concepts use a word, in their names and in training.

    Attributes:
        spread: How many concepts use each word.
    """

    def __init__(
        self, words: Numbers, concepts: Numbers, trained: Bool[np.ndarray, " numbers"], size: int
    ) -> None:
        pairs = sorted_pairs(words, concepts)
        firsts = np.append(True, pairs[:-1] != pairs[1:])[: len(pairs)].nonzero()[0]
        # The last pair stands for those that are not there.
        self._pairs = np.append(pairs[firsts], size << 32)
        self._shares = np.zeros((len(self._pairs), 2), np.float32)
        self._shares[:-1, 0] = np.diff(firsts, append=len(pairs))
        del pairs, firsts
        places = self._pairs.searchsorted(sorted_pairs(words[trained], concepts[trained]))
        np.add.at(self._shares[:, 1], places, 1)
        self.spread = np.diff(self._pairs.searchsorted(np.arange(size + 1) << 32))
        for column, own in enumerate((words, words[trained])):
            self._shares[:-1, column] /= (np.bincount(own, minlength=size) + 1).repeat(self.spread)

    def shares(self, words: Numbers, concepts: Numbers) -> Float[np.ndarray, "words concepts 2"]:
        """Returns a concept's share of a word's names and one more: all, and those of training."""
        pairs = words[:, None] << 32 | concepts
        places = self._pairs.searchsorted(pairs)
        return self._shares[np.where(self._pairs[places] == pairs, places, -1)]


class NearNames:
    """Searches by weighted words. What it learns from the list stays as it is when names change."""

    def __init__(self, table: NameTable) -> None:
        self._table, self._index = table, table.index
        words, size = table.index.rows, len(table.index.codes)
        held = (words > 0) & (table.types >= 0)[:, None]
        owners, flat = np.arange(len(words), dtype=np.int32).repeat(held.sum(1)), words[held]
        self._rows = Postings(flat, owners, size)
        self._similar = SimilarWords(table, held[:, 0].nonzero()[0], self._rows)
        trained = table.counts[owners] > 0
        self._uses, self._trained = (
            _Uses(flat, table.concepts[owners], trained, size),
            trained.any(),
        )
        spread = self._uses.spread
        concepts = int(np.count_nonzero(table.sizes)) + _UNLISTED
        self._size = math.log1p(min(concepts - _UNLISTED, _COMPLETE))
        self._weights = (np.log1p(concepts / (spread + 1)) / np.log1p(concepts)).astype(np.float32)
        self._weights[0] = 0
        # A name's figure is a hash of its numbers, or 0.
        self._numerals = np.zeros(size, np.int32)
        self._numerals[: len(table.index.words)] = [*map(str.isdigit, table.index.words)]
        self._numerals *= table.index.codes.astype(np.int32) >> 8
        blocks = np.array_split(words, len(words) // ROWS_AT_ONCE + 1)
        self._norms, self._figures = (
            np.concatenate([values[block].sum(1, values.dtype) for block in blocks])
            for values in (self._weights, self._numerals)
        )
        self._scores, self._slots = np.zeros(len(words), np.float32), np.zeros(size, np.int32)
        self._word = functools.lru_cache(_CACHED)(self._look_up)

    def add(self, row: int) -> None:
        """Indexes a name that the table has gained."""
        words = self._index.rows[row][self._index.rows[row] > 0]
        for word in words.tolist():
            if self._index.words[word].isdigit():
                self._numerals[word] = self._index.codes[word].astype(np.int32) >> 8
        self._rows.add(words, row)
        self._similar.learn_words()
        self._norms[row] = self._weights[words].sum()
        self._figures[row] = self._numerals[words].sum()
        self._word.cache_clear()

    def _look_up(self, word: str) -> _Word:
        likes, alike = self._similar.of(word)
        places, rows = self._rows.of(likes, 8 * _MOST_ROWS)
        # Of two likes in one name, the first and better one stays.
        rows, firsts = np.unique(rows, return_index=True)
        weights = alike[places[firsts], 0] / np.sqrt(self._norms[rows])
        if len(rows) > _MOST_ROWS:
            best = np.argsort(-weights, kind="stable")[:_MOST_ROWS]
            rows, weights = rows[best], weights[best]
        number = self._index.numbers.get(word, 0)
        weight = float(self._weights[number]) if number else 1.0
        return _Word(number, weight, likes, alike, rows, weights * weight)

    def search(self, text: str, allowed: Bool[np.ndarray, " types"]) -> Numbers:
        """Returns the rows of the nearest names of these types, best first."""
        table, spelt = self._table, words_of(text)
        if len(spelt) > LONGEST_MENTION:
            return np.zeros(0, np.int32)
        words = [self._word(word) for word in dict.fromkeys(spelt)]
        for word in words:
            self._scores[word.rows] += word.weights
        parts = []
        for word in words:
            parts.append(self._scores[word.rows])
            # So a row that several words lead to counts once.
            self._scores[word.rows] = 0
        rows, scores = np.concatenate([word.rows for word in words]), np.concatenate(parts)
        # Most of the names near a numbered one have other numbers, and would be turned down.
        own = self._numerals[[self._index.numbers.get(word, 0) for word in spelt]].sum()
        figures = self._figures[rows]
        scores *= allowed[table.types[rows]] & ((figures == 0) | (figures == own))
        if len(rows) > 4 * _SHORTLIST:
            best = np.argpartition(-scores, 4 * _SHORTLIST)[: 4 * _SHORTLIST]
            rows, scores = rows[best], scores[best]
        rows, scores = rows[scores > 0], scores[scores > 0]
        concepts = table.concepts[rows]
        scores *= 1 + 0.05 * np.log1p(table.seen[concepts])
        order = np.lexsort((rows, -table.counts[rows], -scores))
        # A concept's names that have the same words count once.
        names = (self._index.hashes[rows] + concepts.astype(np.uint64))[order]
        return rows[order[np.sort(np.unique(names, return_index=True)[1])[:_SHORTLIST]]]

    def compared(self, text: str, rows: Numbers) -> tuple[Shortlist, Features]:
        """Compares some names with a mention, whatever document it is in."""
        table, spelt, size = self._table, list(dict.fromkeys(words_of(text))), len(rows)
        words, concepts = [self._word(word) for word in spelt], table.concepts[rows]
        likes = np.concatenate([word.likes for word in words])
        owners = np.arange(len(words)).repeat([len(word.likes) for word in words])
        likeness = np.concatenate([word.alike for word in words])

        # After the names comes each one's preferred name.
        both = np.append(rows, np.minimum(table.preferred[concepts], rows))
        names = self._index.rows[both]
        names = names[:, : names.any(0).sum()]
        # Each like has a slot, which says how alike it is to each word. Other words have slot 0.
        self._slots[likes] = np.arange(1, len(likes) + 1)
        alike = np.zeros((len(likes) + 1, len(words), 2), np.float32)
        alike[self._slots[likes], owners] = likeness
        slots, self._slots[likes] = self._slots[names], 0
        found, used = alike[..., 0][slots[:size].T].max(0), alike.max(1)[slots]
        weights = self._weights[names]
        precision = (weights[:, None] @ used)[:, 0] / (self._norms[both, None] + 1e-6)
        shares = np.array([word.weight for word in words])
        overlap = found @ (shares / shares.sum()) * precision[:size, 0]

        uses = self._uses.shares(likes, concepts)
        listed, trained = (uses * likeness[:, :1, None]).max(0).T
        by_word = (owners[:, None] == np.arange(len(words))) * likeness[:, :1]
        spellings = [table.name(row).lower() for row in rows.tolist()]
        names, lengths = names[:size], (names[:size] > 0).sum(1)
        surplus = weights[:size] * (1 - used[:size, :, 0])
        return Shortlist(rows, concepts, names, surplus), {
            "overlap": overlap,
            "synonyms": precision[:size, 1],
            "preferred_overlap": precision[size:, 0],
            "spelling": process.cdist([text.lower()], spellings, scorer=fuzz.ratio)[0] / 100,
            "name_length": np.log(lengths),
            "lacks_mark": (1 - found) @ np.array([len(w) == 1 or w.isdigit() for w in spelt]),
            # The head of "pain in the chest" comes first, and that of "chest pain" last.
            "lacks_head": 1 - found[:, 0 if " of " in text or " in " in text else -1],
            "covered": ((uses[..., :1] > 0) * by_word[:, None]).max(0).min(1),
            "trained_word": trained,
            "best_overlap": overlap.max(),
            "listed_word": listed.max(),
            "narrower": math.log1p(np.count_nonzero((found.min(1) == 1) & (lengths > len(words)))),
            "mention_length": math.log(len(words)),
            "ordinary": sum(map(is_ordinary, text.lower().split())) / len(text.split()),
            "list_size": self._size,
            "has_training": float(self._trained),
            "offset": 1,
        }
