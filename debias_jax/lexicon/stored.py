"""A dictionary's file, which is JSON Lines in ASCII, and a long list that is read in place from it.

Version 1 is a header, then `[name, type, id, *aliases]` for each entry. Version 2 adds
`{"pattern", "type", "id"}` for a pattern. Version 3, for long lists, goes on with an index: each of
`flat.ARRAYS` in Base64, `flat.LISTS`, a summary, and the CRC-32C of all the lines before. The
entries alone say what it holds, so an index that does not fit them or this release is passed over.
"""

import binascii
import bisect
import collections
import dataclasses
import functools
import io
import json
import logging
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

import google_crc32c
import numpy as np

from debias_jax.corpus.source import Source
from debias_jax.errors import InputError
from debias_jax.lexicon import flat
from debias_jax.lexicon.entry import Entry, Pattern
from debias_jax.lexicon.features import Vocabulary

logger = logging.getLogger(__name__)

OPENING = '{"format": "debias-jax dictionary"'
_INDEXED = 3
_BLOCK = 1 << 22
# One call of the parser for many lines is several times faster than one for each.
_BATCH = 1000
_FAULTS = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


@dataclasses.dataclass(frozen=True, slots=True)
class _Placed(Entry):
    """An entry that is made anew each time that it is read, and so is known by its place."""

    row: int = 0


def header(version: int, entries: int) -> bytes:
    """Returns a file's first line."""
    return f'{OPENING}, "version": {version}, "entries": {entries}}}\n'.encode()


def plain_lines(entries: Sequence[Entry]) -> Iterator[bytes]:
    """Yields the lines of a file without an index."""
    yield header(2 if any(isinstance(entry, Pattern) for entry in entries) else 1, len(entries))
    yield from map(_line, entries)


def indexed(entries: Iterable[Entry], unfindable: Callable[[], None] = lambda: None) -> bytes:
    """Returns a file with an index. It calls `unfindable` after an entry that no text spells."""
    indexer, body = flat.Indexer(), io.BytesIO()
    for entry in entries:
        body.write(_line(entry))
        if not indexer.add(entry):
            unfindable()
    summary = indexer.summary()
    lines = [header(_INDEXED, sum(summary["types"].values())), body.getvalue()]
    for numbers in indexer.arrays():
        lines += b'"', binascii.b2a_base64(numbers.data, newline=False), b'"\n'
    lines += (json.dumps(value).encode() + b"\n" for value in (*indexer.lists(), summary))
    return b"".join([*lines, b"%d\n" % functools.reduce(google_crc32c.extend, lines, 0)])


class Stored:
    """A file's bytes, of which an entry or an array is decoded only when it is needed.

    Attributes:
        removed: The rows that no longer count. Nothing else changes.
        has_index: Whether anything but `copies` may be used.
        types, concepts: How many entries each type has, and how many first ids there are.
        patterns: By row.
    """

    def __init__(self, data: bytes, name: str) -> None:
        # Git may change a text file's line ends, and an editor may drop the last.
        data = data.replace(b"\r\n", b"\n") if b"\r\n" in data[:100] else data
        self.data, self.name = data if data.endswith(b"\n") else data + b"\n", name
        self.removed: set[int] = set()
        self._decoding = _Decoding(name)
        self._arrays: dict[str, flat.Numbers] = {}
        last, ends, crc = self.data.rfind(b"\n", 0, -1) + 1, [], 0
        for start in range(0, last, _BLOCK):
            block = self.data[start : min(start + _BLOCK, last)]
            ends.append(np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + start + 1)
            crc = google_crc32c.extend(crc, block)
        self._ends = np.concatenate([*ends, [len(self.data)]]).data
        with self._decoding:
            first = json.loads(self.data[: self._ends[0]])
            if first["version"] not in (1, 2, _INDEXED):
                raise InputError(
                    "its format version is not 1, 2 or 3. Upgrade debias-jax to read it.", name
                )
            self._count, rest = first["entries"], self._ends[first["entries"] :]
            # Only an index, which starts with a string, may follow the entries.
            if self._count < 0 or self.data[rest[0] : rest[0] + 1] not in (b"", b'"'):
                raise ValueError
            whole = len(rest) > 2 and self.data[last:] == b"%d\n" % crc
            summary = json.loads(self.data[rest[-3] : last]) if whole else {"index": None}
            self.has_index = summary["index"] == flat.INDEX_VERSION
            if self.has_index:
                self._open_index(summary)
        if first["version"] == _INDEXED and not self.has_index:
            logger.warning(
                "%s: its index is out of date, so it opens slowly. Load and save it again.", name
            )

    @classmethod
    def of(cls, source: Source) -> "Stored | None":
        """Reads a file if `save` wrote it."""
        if source.start.startswith(OPENING.encode()):
            # `read` would hold the bytes twice.
            with source._reading():
                shutil.copyfileobj(source.binary(), data := io.BytesIO(), _BLOCK)
            return cls(data.getvalue(), source.name)
        if source.head.startswith(OPENING):
            return cls("".join(source.chunks()).encode(), source.name)
        return None

    def _open_index(self, summary: dict[str, Any]) -> None:
        self.types = collections.Counter({type: int(n) for type, n in summary["types"].items()})
        self.concepts = int(summary["concepts"])
        self._sizes = {type: list(map(int, sizes)) for type, sizes in summary["sizes"].items()}
        self.patterns = {row: Pattern.of(**self._values(row)[0]) for row in summary["patterns"]}
        for row, pattern in self.patterns.items():
            self.patterns[row] = dataclasses.replace(pattern, where=f"{self.name}:{row + 2}")
        keys = self._array("name_keys")
        self.name_count = len(keys)
        # One byte for each value of a key's lowest bits rules out nine keys in ten.
        maybe = np.zeros(1 << (8 * len(keys)).bit_length(), np.uint8)
        maybe[keys & (len(maybe) - 1)] = 1
        self.maybe = maybe.data

    def __len__(self) -> int:
        return self._count - len(self.removed)

    def plain_lines(self) -> Iterator[bytes | memoryview]:
        """Yields the file as it would be without an index, with nothing removed."""
        yield header(2 if self.patterns else 1, self._count)
        yield memoryview(self.data)[self._ends[0] : self._ends[self._count]]

    def entries(self, removed: Set[int] = frozenset()) -> Iterator[Entry]:
        """Yields the entries in order, but for these rows."""
        for first in range(0, self._count, _BATCH):
            with self._decoding:
                values = enumerate(self._values(first, _BATCH), first)
                batch = [self._entry(value, row) for row, value in values if row not in removed]
            yield from batch

    def copies(self) -> Iterator[Entry]:
        """Yields entries that belong to no file."""
        for one in self.entries():
            yield Entry(one.name, one.type, one.aliases, one.id) if type(one) is _Placed else one

    def at(self, rows: Iterable[int]) -> list[Entry]:
        """Returns the entries of these rows, each once, unless they were removed."""
        with self._decoding:
            present = (row for row in dict.fromkeys(rows) if row not in self.removed)
            return [self._entry(self._values(row)[0], row) for row in present]

    def row_of(self, entry: Entry) -> int | None:
        """Returns the row of an entry that came from here."""
        if isinstance(entry, Pattern):
            return next((row for row, own in self.patterns.items() if own is entry), None)
        return entry.row if isinstance(entry, _Placed) else None

    def has_key(self, key: int) -> bool:
        """Says whether a name may have this `key_of_stems`."""
        return bool(self._numbers(key))

    def with_key(self, key: int) -> list[Entry]:
        """Returns the entries that may have a name of this `key_of_stems`."""
        return self.at(map(self._row, self._numbers(key)))

    def names_with_key(self, key: int) -> list[tuple[str, str]]:
        """Returns the names that may have this `key_of_stems`, each with its type."""
        return [self.named(n) for n in self._numbers(key) if self._row(n) not in self.removed]

    def named(self, number: int) -> tuple[str, str]:
        """Returns the name or alias of this number, and its type."""
        with self._decoding:
            name, type, _, *aliases = self._values(row := self._row(number))[0]
            name = (name, *aliases)[number - self._array("firsts").data[row]]
            if not isinstance(name, str) or type not in self.types:
                raise ValueError
            return name, type

    def with_id(self, id: str) -> list[Entry]:
        """Returns the entries that may have this id, in order."""
        return self.at(self._look_up("id_keys", "id_rows", flat.id_key(id)))

    def count(self, tally: str, text: str) -> int:
        """Returns a number that was stored under this `count_key`, or 0."""
        return sum(self._look_up("count_keys", "counts", flat.count_key(tally, text)))

    def vocabularies(self) -> dict[str, Vocabulary]:
        """Returns each type's, which go on counting from the stored numbers."""

        def counts(type: str) -> Callable[[str, str], int]:
            return lambda tally, text: self.count(f"{tally} {type}", text)

        with self._decoding:
            return {type: Vocabulary(sizes, counts(type)) for type, sizes in self._sizes.items()}

    def columns(self) -> flat.Columns:
        """Returns all the names, also of rows that were removed."""
        with self._decoding:
            ids, stems = (json.loads(bytes(self._part(name))) for name in flat.LISTS)
            firsts, sizes, words, *by_row = map(
                self._decoded, ("firsts", "sizes", "words", "concepts", "types")
            )
            if not len(sizes) == firsts[-1] - firsts[0] == self.name_count or sizes.sum() != len(
                words
            ):
                raise ValueError
            concepts, types = (numbers.repeat(np.diff(firsts)) for numbers in by_row)
            for numbers, texts in (concepts, ids), (types, self.types), (words, stems):
                if numbers.min(initial=0) < 0 or numbers.max(initial=-1) >= len(texts):
                    raise ValueError
        return flat.Columns(
            _Names(self), ids, concepts, list(self.types), types, stems, words, sizes
        )

    def _numbers(self, key: int) -> list[int]:
        return self._look_up("name_keys", "names", key & flat.LOW_BITS)

    def _row(self, number: int) -> int:
        return bisect.bisect_right(self._array("firsts").data, number) - 1

    def _look_up(self, table: str, values: str, key: int) -> list[int]:
        # For one key, this is several times faster than NumPy's search.
        keys = self._array(table).data
        first = bisect.bisect_left(keys, key)
        if first == len(keys) or keys[first] != key:
            return []
        return self._array(values).data[first : bisect.bisect_right(keys, key, first)].tolist()

    def _array(self, name: str) -> flat.Numbers:
        if name not in self._arrays:
            self._arrays[name] = self._decoded(name)
        return self._arrays[name]

    def _decoded(self, name: str) -> flat.Numbers:
        with self._decoding:
            return np.frombuffer(binascii.a2b_base64(self._part(name)), flat.ARRAYS[name])

    def _part(self, name: str) -> memoryview:
        line = self._count + [*flat.ARRAYS, *flat.LISTS].index(name)
        return memoryview(self.data)[self._ends[line] : self._ends[line + 1]]

    def _values(self, first: int, most: int = 1) -> list[Any]:
        stop = min(first + most, self._count)
        lines = self.data[self._ends[first] : self._ends[stop] - 1]
        values = json.loads("[" + lines.decode().replace("\n", ",") + "]")
        if not 0 <= first < stop or len(values) != stop - first:
            raise ValueError
        return values

    def _entry(self, value: Any, row: int) -> Entry:
        if isinstance(value, dict) and self.has_index:
            return self.patterns[row]
        if isinstance(value, dict):
            return Pattern.of(**value, where=f"{self.name}:{row + 2}")
        name, type, id, *aliases = value
        "".join([name, *aliases])  # Fails unless all are text.
        return _Placed(name, sys.intern(type), tuple(aliases), id, row=row)


@dataclasses.dataclass
class _Decoding:
    """Blames the file for whatever goes wrong with its values. It is entered for every look-up."""

    name: str

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if isinstance(error, _FAULTS) and not isinstance(error, InputError):
            raise InputError(
                "the stored dictionary is damaged. Store it again from its lists.", self.name
            ) from None


class _Names(Sequence[str]):
    """A file's names and aliases by their numbers."""

    def __init__(self, file: Stored) -> None:
        self._file = file

    def __len__(self) -> int:
        return self._file.name_count

    def __getitem__(self, number: Any) -> Any:
        return self._file.named(range(len(self))[number])[0]


def _line(entry: Entry) -> bytes:
    if isinstance(entry, Pattern):
        value: object = {"pattern": entry.name, "type": entry.type, "id": entry.id}
    else:
        value = [entry.name, entry.type, entry.id, *entry.aliases]
    return json.dumps(value).encode() + b"\n"
