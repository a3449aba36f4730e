"""A list of known names, which the model reads beside the words.

A long list stays in its stored form, and later changes lie on top of that.
"""

import collections
import hashlib
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from debias_jax.config.model import DictionaryOptions
from debias_jax.config.settings import split_items
from debias_jax.corpus.files import expand, output_file
from debias_jax.corpus.source import Source
from debias_jax.errors import InputError
from debias_jax.lexicon import stored
from debias_jax.lexicon.concept_tables import Reading
from debias_jax.lexicon.contacts import Row
from debias_jax.lexicon.entry import (
    Entry,
    Lexicon,
    Name,
    PathLike,
    Pattern,
    ids_of,
    warn_unfindable,
)
from debias_jax.lexicon.features import Part
from debias_jax.lexicon.flat import Columns
from debias_jax.lexicon.matcher import Index, Sighting, WordHit
from debias_jax.lexicon.read import read_lists
from debias_jax.lexicon.stored import Stored
from debias_jax.lexicon.vocabularies import read_terms

logger = logging.getLogger(__name__)

# A longer text is no name, and each of its words would slow the search of every sentence.
LONGEST_NAME = 10_000
# From so many names on, a list is saved with a flat index. From the second number on, `load` makes
# one at once, which takes longer but far less memory.
INDEXED_NAMES, FLAT_NAMES = 20_000, 250_000
# So many changes are remembered, for a linker to follow.
_CHANGES = 1 << 14


class PatternHit(NamedTuple):
    """The characters from `start` up to `end` match a pattern of this type and these ids."""

    start: int
    end: int
    type: str
    ids: tuple[str, ...]


class Dictionary(Lexicon):
    """Known names with their types and ids. A name's hits in a text are hints to the model.

    Changes take effect on the next look-up, and every method is safe beside other threads.

        diseases = Dictionary.load("medic.csv")
        diseases.add("long covid", "Disease", aliases=["PASC"], id="D000094024")
    """

    _longest_name = LONGEST_NAME

    def __init__(self) -> None:
        super().__init__()
        self._index = Index()
        self._patterns: dict[int, Pattern] = {}
        self._changes = collections.deque[tuple[Entry, bool]](maxlen=_CHANGES)
        self._version = 0
        self._stored: Stored | None = None

    @classmethod
    def load(
        cls,
        paths: PathLike | Sequence[PathLike],
        *,
        type: str | None = None,
        type_map: Mapping[str, str] | None = None,
        columns: str | Sequence[str] = (),
        language: str = DictionaryOptions.dictionary_language,
        encoding: str = "utf-8-sig",
    ) -> "Dictionary":
        """Reads a vocabulary, a table, vCard, JSON, one name a line, or what `save` wrote.

        Args:
            paths: A file, a folder, a glob or several of them.
            type: The type of the names for which a file gives none.
            type_map: Renames types, such as `{"Disease": "DISO"}`.
            columns: A table's columns, such as `"name=Symbol,aliases=Synonyms,id=GeneID"`.
            language: That of the names to take from UMLS.
        """
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = expand([os.fspath(path) for path in given])
        dictionary, type_map = cls(), type_map or {}
        reading = Reading((type or "").strip(), split_items(columns), language, len(files) == 1)

        def read(source: Source) -> Iterable[Row] | None:
            if (file := Stored.of(source)) is None:
                return read_terms(source, reading)
            if (
                file.has_index
                and source.path == files[0]
                and file.types.keys().isdisjoint(type_map)
            ):
                dictionary._rest_on(file)
                return None
            return (Row(source.name, entry) for entry in file.copies())

        dictionary._fill(read_lists(files, type_map, encoding, "dictionary", read), files)
        logger.info("The dictionary has %s.", dictionary._summary())
        return dictionary

    def save(self, path: PathLike) -> None:
        """Writes one file that `load` reads, whole or not at all. A `.gz` suffix compresses it.

        A long list is saved with its index, and then opens at once.
        """
        if (file := self._unchanged()) is not None:
            lines: Iterable[bytes] = [file.data]
        elif _has_names(entries := self._snapshot(), INDEXED_NAMES):
            lines = [stored.indexed(entries)]
        else:
            lines = stored.plain_lines(entries)
        with output_file(os.fspath(path)) as stream:
            stream.flush()
            stream.buffer.writelines(lines)

    def digest(self) -> str:
        """Returns the SHA-256 of what `save` writes for the entries, without any index."""
        # A stopped run knows its dictionary by the digest, which must stay as it is.
        digest, file = hashlib.sha256(), self._unchanged()
        for line in stored.plain_lines(self._snapshot()) if file is None else file.plain_lines():
            digest.update(line)
        return digest.hexdigest()

    def add(
        self, name: str, type: str, *, aliases: Iterable[str] = (), id: str | int | None = None
    ) -> None:
        """Adds an entry. Entries may share a name, and `|` puts alternative ids after the id."""
        self._insert(Entry.checked(name, type, aliases, id))

    def add_pattern(self, pattern: str, type: str, *, id: str | int | None = None) -> None:
        """Adds a regular expression, whose matches are entities. `remove` takes it as a name."""
        self._insert(Pattern.of(pattern, type, id))

    @property
    def version(self) -> int:
        """A number that grows with every change."""
        return self._version

    def names(self) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        """Yields each name and each alias with its type and ids, in the order they were added."""
        with self._lock:
            entries = self._in_order()
        return (name for entry in entries for name in _names(entry))

    def hits(self, words: Sequence[str]) -> list[WordHit]:
        """Returns every hit in one sentence's words, from left to right. Hits may overlap."""
        if isinstance(words, str):
            raise InputError("hits() takes a sentence's words. Split the text first.")
        with self._lock:
            return self._index.hits(words)

    def pattern_hits(self, text: str) -> list[PatternHit]:
        """Returns the patterns' matches from left to right, the longest first. They may overlap."""
        with self._lock:
            patterns = list(self._patterns.values())
        hits = [PatternHit(*span, p.type, ids_of(p)) for p in patterns for span in p.spans(text)]
        return sorted(hits, key=lambda hit: (hit.start, -hit.end))

    def __contains__(self, name: object) -> bool:
        """Says whether the whole of this text would be a hit, of whatever weight."""
        with self._lock:
            return isinstance(name, str) and self._index.holds(name)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            file = self._stored
            below = None if file is None else (file.data, file.name, sorted(file.removed))
            return type(self), (), (below, self._inserted())

    def __setstate__(self, state: tuple[Any, list[Entry]]) -> None:
        below, entries = state
        if below:
            self._rest_on(file := Stored(*below[:2]))
            self._drop(file.at(below[2]))
        for entry in entries:
            self._insert(entry)

    def _fill(self, listed: Iterator[tuple[str, Entry]], files: Sequence[str]) -> None:
        """Takes the entries of `load`, with their places."""
        listed, ahead = itertools.tee(listed)
        long = _has_names((entry for _, entry in ahead), FLAT_NAMES)
        del ahead
        if not long or self._stored is not None:
            for where, entry in listed:
                self._insert(entry, where)
            return
        place, patterns = "", []

        def checked() -> Iterator[Entry]:
            nonlocal place
            for place, entry in listed:
                self._check(entry, place)
                if isinstance(entry, Pattern):
                    patterns.append(entry)
                yield entry

        file = Stored(stored.indexed(checked(), lambda: warn_unfindable(place)), files[0])
        # These remember the lines that they came from.
        file.patterns = dict(zip(file.patterns, patterns, strict=True))
        self._rest_on(file)

    def _rest_on(self, file: Stored) -> None:
        self._stored, self._index, self._version = file, Index(file), len(file)
        self._type_counts = file.types.copy()
        self._patterns = {id(pattern): pattern for pattern in file.patterns.values()}

    def _unchanged(self) -> Stored | None:
        """Returns the stored form, if that is all that the dictionary holds."""
        with self._lock:
            file = self._stored
            return None if file is None or file.removed or self._entries else file

    def _summary(self) -> str:
        entries, file = self._inserted(), self._stored
        names = sum(len(entry.names) for entry in entries if not isinstance(entry, Pattern))
        concepts = {id for entry in entries for id in ids_of(entry)[:1]}
        counts = {"name": names, "pattern": len(self._patterns), "concept": len(concepts)}
        if file is not None:
            counts["name"] += file.name_count
            counts["concept"] = file.concepts + sum(
                all(ids_of(entry)[:1] != (id,) for entry in file.with_id(id)) for id in concepts
            )
        counts["type"] = len(types := sorted(self.types))
        *parts, last = (
            f"{count:,} {what}{'s' * (count != 1)}"
            for what, count in counts.items()
            if count or what != "pattern"
        )
        shown = ", ".join(types[:20] + ["..."] * (len(types) > 20))
        return f"{', '.join(parts)} and {last}{shown and ': '}{shown}"

    def _sightings(self, text: str) -> list[Sighting]:
        with self._lock:
            return self._index.sightings(text)

    def _parts(self, words: Sequence[str]) -> list[Part]:
        with self._lock:
            return self._index.parts(words)

    def _columns(self) -> tuple[int, Columns | None, Iterator[Name]]:
        """Returns the version, any long list in columns, and the names that follow those."""
        with self._lock:
            version, file = self._version, self._stored
            whole = file if file is not None and not file.removed else None
            entries = self._in_order() if whole is None else self._inserted()
        names = (name for entry in entries for name in _names(entry))
        return version, None if whole is None else whole.columns(), names

    def _in_order(self) -> Iterator[Entry]:
        """Returns the entries of this moment, which may be read after the lock is released."""
        file = self._stored
        below = () if file is None else file.entries(frozenset(file.removed))
        return itertools.chain(below, self._inserted())

    def _present(self) -> list[Entry]:
        return list(self._in_order())

    def _drop(self, leaving: Sequence[Entry]) -> None:
        if (file := self._stored) is not None:
            rows = list(map(file.row_of, leaving))
            own = [entry for entry, row in zip(leaving, rows, strict=True) if row is not None]
            leaving = [entry for entry, row in zip(leaving, rows, strict=True) if row is None]
            file.removed.update(row for row in rows if row is not None)
            self._forget(own)
            self._type_counts -= collections.Counter(entry.type for entry in own)
        super()._drop(leaving)

    def _changes_since(self, version: int) -> tuple[int, list[tuple[Name, bool]] | None]:
        """Returns the version, and the names added (True) and removed since, if still known."""
        with self._lock:
            count = self._version - version
            if count > len(self._changes):
                return self._version, None
            changes = [*itertools.islice(reversed(self._changes), count)][::-1]
            return self._version, [(n, added) for entry, added in changes for n in _names(entry)]

    def _learn(self, entry: Entry) -> tuple[Entry, bool]:
        self._changes.append((entry, True))
        self._version += 1
        if isinstance(entry, Pattern):
            self._patterns[id(entry)] = entry
            return entry, True
        return entry, self._index.add(entry)

    def _forget(self, leaving: Sequence[Entry]) -> None:
        self._changes.extend((entry, False) for entry in leaving)
        self._version += len(leaving)
        self._index.remove([entry for entry in leaving if not self._patterns.pop(id(entry), None)])

    def _named(self, name: str) -> Sequence[Entry]:
        return [*self._index.entries(name), *self._patterns.values()]

    def _ids_of(self, entry: Entry) -> Iterable[str]:
        return () if entry.id is None else {str(entry.id), *ids_of(entry)}

    def _with_id(self, wanted: str | int) -> Sequence[Entry]:
        wanted, file = str(wanted), self._stored
        first = next((id for id in map(str.strip, wanted.split("|")) if id), "")
        below = () if file is None else file.with_id(first)
        return [*(e for e in below if wanted in self._ids_of(e)), *super()._with_id(wanted)]


def _names(entry: Entry) -> Iterator[Name]:
    ids = ids_of(entry)
    return ((name, entry.type, ids) for name in entry.names if not isinstance(entry, Pattern))


def _has_names(entries: Iterable[Entry], least: int) -> bool:
    counts = itertools.accumulate(1 + len(entry.aliases) for entry in entries)
    return any(count >= least for count in counts)
