"""A user's own names, which stay on their device."""

import collections
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence

from debias_jax.config.personal import PersonalOptions
from debias_jax.errors import InputError
from debias_jax.personal.entry import Candidate, Entry, Hit
from debias_jax.personal.matcher import Matcher
from debias_jax.personal.spelling import key_of

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

# "catherine" and "kathryn" are 0.625 alike.
_LEAST_SIMILARITY = 0.6
_NEAREST_NAMES = 3


class PersonalDB:
    """Contacts, devices and places, to be masked before a model reads the text.

    Changes take effect on the next look-up, and every method is safe beside other threads.

        contacts = PersonalDB.load("contacts.vcf")
        contacts.add("Rainbow", "DEVICE", aliases=["the big lamp"])
        tagger.tag("turn on rainbow", personal_db=contacts)
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: list[Entry] = []
        self._type_counts: collections.Counter[str] = collections.Counter()
        self._matcher = Matcher()

    @classmethod
    def load(
        cls,
        path: PathLike | Sequence[PathLike],
        *,
        type_map: Mapping[str, str] | None = None,
        encoding: str = "utf-8-sig",
    ) -> "PersonalDB":
        """Reads CSV, TSV, vCard or JSON: a file, a folder, a glob or several of them.

        Args:
            type_map: Renames types, such as `{"PER": "person"}`.
        """
        from debias_jax.personal.lists import read_lists

        database = cls()
        for where, entry in read_lists(path, type_map or {}, encoding):
            database._insert(entry, where)
        return database

    @classmethod
    def from_options(cls, options: PersonalOptions) -> "PersonalDB | None":
        """Returns the database that the flags name, if they name one."""
        if not options.personal_db:
            if options.db_type_map:
                raise InputError("--db_type_map has no list to rename. Add --personal_db.")
            return None
        from debias_jax.personal.lists import parse_list_type_map

        type_map = parse_list_type_map(options.db_type_map)
        return cls.load(options.personal_db, type_map=type_map, encoding=options.db_encoding)

    def save(self, path: PathLike) -> None:
        """Writes JSON that `load` reads: whole or not at all, and for its owner's eyes only."""
        from debias_jax.personal.saved import write_saved

        write_saved(list(self), path)

    def add(
        self, name: str, type: str, *, aliases: Iterable[str] = (), id: str | int | None = None
    ) -> None:
        """Adds an entry. Two entries may share a name; an `id` tells them apart."""
        if isinstance(aliases, Iterable) and not isinstance(aliases, str):
            aliases = tuple(aliases)
        self._insert(Entry.checked(name, type, aliases, id), "")

    def remove(
        self, name: str | None = None, type: str | None = None, *, id: str | int | None = None
    ) -> int:
        """Removes the entries that fit all that is given, and returns how many there were.

        `name` is an entry's own name, never an alias. Case, accents and punctuation are ignored.
        """
        if name is None and type is None and id is None:
            raise InputError("remove() was given nothing to go by. Give a name, a type or an id.")
        key = key_of(name or "")
        with self._lock:
            leaving = [
                entry
                for entry in (self._matcher.entries(key) if key else self._entries)
                if (type is None or entry.type == type)
                and (id is None or entry.id == id)
                and (name is None or (key_of(entry.name) == key if key else entry.name == name))
            ]
            self._drop(leaving)
        return len(leaving)

    @property
    def types(self) -> frozenset[str]:
        """The types in use."""
        with self._lock:
            return frozenset(self._type_counts)

    def find(self, text: str) -> list[Hit]:
        """Returns where the text spells a listed name: in order, and never overlapping."""
        with self._lock:
            return self._matcher.find(text)

    def nearest(self, mention: str, type: str) -> tuple[Candidate, ...]:
        """Returns the entries of this type whose names are most like the mention, best first."""
        from rapidfuzz import fuzz, process

        with self._lock:
            keys = self._matcher.keys(type)
        closest = process.extract(
            key_of(mention),
            keys,
            scorer=fuzz.ratio,
            limit=_NEAREST_NAMES,
            score_cutoff=100 * _LEAST_SIMILARITY,
        )
        with self._lock:
            groups = [(self._matcher.entries(key), score / 100) for key, score, _ in closest]
        candidates: dict[int, Candidate] = {}
        for entries, similarity in groups:
            for entry in entries:
                if entry.type == type and id(entry) not in candidates:
                    candidates[id(entry)] = Candidate(entry.name, type, entry.id, False, similarity)
        return tuple(candidates.values())

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Entry]:
        """Iterates over the entries as they stand now, in the order they were added."""
        with self._lock:
            return iter(tuple(self._entries))

    def __repr__(self) -> str:
        return f"PersonalDB(entries={len(self)}, types={sorted(self.types)})"

    def _insert(self, entry: Entry, where: str) -> None:
        with self._lock:
            findable = self._matcher.add(entry)
            self._entries.append(entry)
            self._type_counts[entry.type] += 1
        if not findable:
            logger.warning(
                "%sa name has no letter or digit, so it is never found. Give it an alias.",
                where and f"{where}: ",
            )

    def _drop(self, leaving: Sequence[Entry]) -> None:
        for entry in leaving:
            self._matcher.remove(entry)
        gone = set(map(id, leaving))
        self._entries = [entry for entry in self._entries if id(entry) not in gone]
        self._type_counts -= collections.Counter(entry.type for entry in leaving)
