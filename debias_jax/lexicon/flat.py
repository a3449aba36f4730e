"""The index of a long list as flat arrays, which are used as they lie in its file.

Entries are numbered by their rows, and names (aliases too) in the same order. The first three pairs
are tables, sorted by their keys. The rest spare a linker from reading the names.

    name_keys, names       The low 32 bits of a name's `key_of_stems`, and its number
    id_keys, id_rows       The `id_key` of each of an entry's ids, and its row
    count_keys, counts     The `count_key` of each stem's reach and of each `Vocabulary`'s tallies
    firsts                 The number of each row's first name, and at last the number of names
    types, concepts        Each row's place among the types, and in the list `ids`
    sizes, words           How many stems each name has, and their places in the list `stems`
"""

import array
import collections
import hashlib
import itertools
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from debias_jax.lexicon.entry import Entry, Pattern, ids_of
from debias_jax.lexicon.features import Vocabulary
from debias_jax.lexicon.normalise import hash_of, stems_of

# Raise this when stems, hashes, tallies or arrays change. An index of another version is not used.
INDEX_VERSION = 1
ARRAYS = dict.fromkeys(("name_keys", "names", "id_keys", "id_rows"), "<u4")
ARRAYS |= {"count_keys": "<u8", "counts": "<i4", "firsts": "<i4", "types": "<i4"}
ARRAYS |= {"concepts": "<i4", "sizes": "<i4", "words": "<i4"}
LISTS = ("ids", "stems")
LOW_BITS = 0xFFFFFFFF
REACH = "reach"

Numbers = Int[np.ndarray, " numbers"]


class Columns(NamedTuple):
    """A long list's names and aliases in order, with their concepts, types and stems by number.

    Attributes:
        names: Each is decoded when it is asked for.
        ids: Each concept's ids with bars between them, or "" for the names without any.
        stem_numbers, stem_counts: The stems of all names in turn, and how many each name has.
    """

    names: Sequence[str]
    ids: list[str]
    concepts: Int[np.ndarray, " names"]
    types: list[str]
    type_numbers: Int[np.ndarray, " names"]
    stems: list[str]
    stem_numbers: Numbers
    stem_counts: Int[np.ndarray, " names"]


def id_key(id: str) -> int:
    """Hashes an id."""
    return zlib.crc32(id.encode(errors="surrogatepass"))


def count_key(tally: str, text: str) -> int:
    """Hashes what a tally counts."""
    letters = f"{tally}\0{text}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(letters, digest_size=8).digest())


class Indexer:
    """Takes entries one at a time and keeps none, so that it needs little memory."""

    def __init__(self) -> None:
        self._vocabularies = collections.defaultdict[str, Vocabulary](Vocabulary)
        self._stems, self._ids, self._types = (
            collections.defaultdict[str, int](itertools.count().__next__) for _ in range(3)
        )
        self._columns = {name: array.array("I") for name in ARRAYS}
        self._columns["firsts"].append(0)
        self._patterns: list[int] = []

    def add(self, entry: Entry) -> bool:
        """Indexes the entry, and says whether it can ever be found."""
        columns, ids = self._columns, ids_of(entry)
        row, words, sizes = len(columns["types"]), columns["words"], columns["sizes"]
        for id in ids:
            columns["id_keys"].append(id_key(id))
            columns["id_rows"].append(row)
        columns["types"].append(self._types[entry.type])
        columns["concepts"].append(self._ids["|".join(ids)])
        before, pattern = len(words), isinstance(entry, Pattern)
        if pattern:
            self._patterns.append(row)
        for name in () if pattern else entry.names:
            if stems := stems_of(name):
                self._vocabularies[entry.type].count(name, stems, 1)
                words.extend(map(self._stems.__getitem__, stems))
            sizes.append(len(stems))
        columns["firsts"].append(len(sizes))
        return pattern or len(words) > before

    def summary(self) -> dict[str, Any]:
        """Returns the few numbers that a list needs as soon as it is opened."""
        return {
            "index": INDEX_VERSION,
            "types": dict(
                zip(self._types, np.bincount(self._columns["types"]).tolist(), strict=True)
            ),
            "concepts": len({ids.partition("|")[0] for ids in self._ids if ids}),
            "sizes": {type: names.sizes for type, names in self._vocabularies.items()},
            "patterns": self._patterns,
        }

    def lists(self) -> list[list[str]]:
        """Returns the `LISTS`."""
        return [list(self._ids), list(self._stems)]

    def arrays(self) -> list[Numbers]:
        """Returns the `ARRAYS`."""
        made = {name: np.asarray(column) for name, column in self._columns.items()}
        words, sizes = made["words"], made["sizes"]
        keys, reach = np.zeros(len(sizes), np.uint32), np.zeros(len(self._stems), np.uint32)
        hashes = _numbers(map(hash_of, self._stems)).astype(np.uint32)
        np.add.at(keys, np.arange(len(sizes)).repeat(sizes), hashes[words])
        np.maximum.at(reach, words, sizes.repeat(sizes))
        tallies = {REACH: dict(zip(self._stems, reach.tolist(), strict=True))} | {
            f"{name} {type}": tally
            for type, vocabulary in self._vocabularies.items()
            for name, tally in vocabulary.tallies.items()
        }
        made["name_keys"], made["names"] = keys, np.arange(len(keys))
        made["count_keys"] = _numbers(count_key(n, text) for n in tallies for text in tallies[n])
        made["counts"] = _numbers(count for tally in tallies.values() for count in tally.values())
        for key, value in (
            ("name_keys", "names"),
            ("id_keys", "id_rows"),
            ("count_keys", "counts"),
        ):
            order = np.argsort(made[key], kind="stable")
            made[key], made[value] = made[key][order], made[value][order]
        return [made[name].astype(dtype) for name, dtype in ARRAYS.items()]


def _numbers(numbers: Iterable[int]) -> Numbers:
    return np.fromiter(numbers, np.uint64)
