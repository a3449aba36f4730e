"""The entries of a list of names, the container that holds them, and what a match gives back."""

import abc
import collections
import copy
import dataclasses
import hashlib
import json
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import regex

from debias_jax.errors import InputError
from debias_jax.lexicon.normalise import key_of

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
# A dictionary's name or alias, its type and its ids.
Name = tuple[str, str, tuple[str, ...]]

# A personal name of many words takes memory by the square of its length.
LONGEST_NAME = 5_000
# A pattern may search a text for one second, and one more for each so many characters.
_CHARACTERS_A_SECOND = 100_000
# Compiling writes a counted repeat out, at about 300 bytes for each item.
_LONGEST_PATTERN = 20_000
_PATTERN_ITEM = regex.compile(r"(?s)\\.|\[(?:\\.|[^\]])*+\]|\{(?P<count>[0-9]+)[,0-9]*\}|\S")
# Anywhere but inside a word or a number.
_EDGE = r"(?!(?<=[\p{Cased}\d])[\p{Cased}\d])"


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """One term, contact, device or place. Its `repr` shows no name, since those end up in logs.

    Attributes:
        id: The one that its list gave it, if any.
        fields: What its candidates carry, such as a phone number, if anything.
        mark: Tells it from the entries of the same name and type, if it has no `id`.
        parts: The other ways to say a person's name, such as the given name alone. None until a
            database has worked them out.
        guesses: Those of its aliases that may be somebody else's, as "my wife" is when the user's
            own card is not marked. They give inexact hits.
    """

    name: str = dataclasses.field(repr=False)
    type: str
    aliases: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    id: str | int | None = dataclasses.field(default=None, repr=False)
    fields: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False, hash=False)
    mark: str = dataclasses.field(default="", repr=False, compare=False)
    parts: tuple[str, ...] | None = dataclasses.field(default=None, repr=False, compare=False)
    guesses: tuple[str, ...] = dataclasses.field(default=(), repr=False, compare=False)

    @classmethod
    def checked(
        cls, name: object, type: object, aliases: Any = (), id: object = None, where: str = ""
    ) -> "Entry":
        """Builds an entry from a user's values. One alias may stand for a list of them."""
        if not isinstance(name, str) or not name.strip():
            raise InputError("the entry has no name. Give one, as text.", where)
        if not isinstance(type, str) or not type.strip():
            raise InputError("the entry has no type. Give one, such as PER.", where)
        several = isinstance(aliases, Iterable) and not isinstance(aliases, str | dict)
        aliases = tuple(aliases) if several else (aliases,)
        if not all(isinstance(alias, str) for alias in aliases):
            raise InputError("the entry's aliases are not texts. Give a list of names.", where)
        if isinstance(id, bool) or not isinstance(id, str | int | None):
            raise InputError("the entry's id is neither text nor a whole number.", where)
        name, *others = dict.fromkeys(filter(None, map(str.strip, (name, *aliases))))
        return cls(name, sys.intern(type.strip()), tuple(others), id)

    @property
    def names(self) -> tuple[str, ...]:
        """The name, its aliases and its parts."""
        return (self.name, *self.aliases, *(self.parts or ()))

    @property
    def stable_id(self) -> str | int:
        """Its `id`, or else one that is made from its name, type and mark."""
        return digest(f"{self.name}\0{self.type}\0{self.mark}") if self.id is None else self.id

    def with_fields(self, fields: object, where: str = "") -> "Entry":
        """Returns a copy that holds a user's fields, as a saved database would give them back."""
        try:
            if not isinstance(fields, Mapping) or not all(isinstance(k, str) for k in fields):
                raise TypeError
            copied = json.loads(json.dumps(dict(fields), allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            raise InputError(
                'the entry\'s fields are no JSON object. Give one such as {"phone": "555"}.', where
            ) from None
        return dataclasses.replace(self, fields=copied or None)

    def candidate(self, exact: bool = True, similarity: float = 1.0) -> "Candidate":
        """Returns the entry as something that a mention may stand for."""
        fields = copy.deepcopy(dict(self.fields)) if self.fields else {}
        return Candidate(self.name, self.type, self.stable_id, exact, similarity, fields)


@dataclasses.dataclass(frozen=True, slots=True)
class Pattern(Entry):
    """An entry whose `name` is a regular expression, and which remembers its `file:line`."""

    compiled: Any = dataclasses.field(default=None, repr=False, compare=False)
    where: str = dataclasses.field(default="", compare=False)

    @classmethod
    def of(cls, pattern: object, type: object, id: object = None, where: str = "") -> "Pattern":
        """Compiles a user's pattern."""
        if not isinstance(pattern, str) or not pattern.strip():
            raise InputError("the pattern is no text. Give a regular expression.", where)
        entry = Entry.checked(pattern, type, (), id, where)
        if len(pattern) > LONGEST_NAME or _written_out(pattern) > _LONGEST_PATTERN:
            raise InputError(
                f"the pattern has over {LONGEST_NAME:,} characters, or {_LONGEST_PATTERN:,} with "
                "its repeats written out. Shorten it, or use + in place of a count.",
                where,
            )
        try:
            # A comment would run over the closing bracket.
            end = "\n" if regex.compile(pattern).flags & regex.VERBOSE else ""
            compiled = regex.compile(f"{_EDGE}(?:{pattern}{end}){_EDGE}")
        except (regex.error, KeyError, RecursionError, ValueError) as error:
            raise InputError(
                f"the pattern is no regular expression: {error}. Mend it, or list it as a name.",
                where,
            ) from None
        return cls(pattern, entry.type, id=entry.id, compiled=compiled, where=where)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields the start and end of each match, without the blanks around it."""
        seconds = 1 + len(text) / _CHARACTERS_A_SECOND
        try:
            matches = list(self.compiled.finditer(text, timeout=seconds))
        except (TimeoutError, MemoryError):
            raise InputError(
                f"the {self.type} pattern ran past its limit of {seconds:.0f} s on a text of "
                f"{len(text):,} characters. Rewrite it so that it can match a text in only one "
                "way: a repeat inside a repeat, as in (a+)+, is the usual cause.",
                self.where,
            ) from None
        for match in matches:
            if found := match[0].strip():
                start = match.start() + match[0].index(found)
                yield start, start + len(found)


@dataclasses.dataclass(frozen=True, slots=True)
class Hit:
    """A span of text that spells a listed name, with every entry that has that name.

    Attributes:
        exact: False if it only sounds like the name, or has a possessive's s after it.
    """

    start: int
    end: int
    entries: tuple[Entry, ...]
    exact: bool = True

    @property
    def types(self) -> tuple[str, ...]:
        """The entries' types, sorted."""
        return tuple(sorted({entry.type for entry in self.entries}))

    def shares_entry(self, other: "Hit") -> bool:
        """Says whether both hits spell names of one entry."""
        return not set(map(id, self.entries)).isdisjoint(map(id, other.entries))


@dataclasses.dataclass(frozen=True, slots=True)
class Candidate:
    """An entry that a mention may stand for.

    Attributes:
        id: The entry's `stable_id`.
        exact: This is whom the user meant: the whole of what was said is its name, no other entry
            fits as well, and the name was not taken back. Otherwise, ask before acting.
        similarity: From 0 to 1, between the mention and the closest of the entry's names.
        fields: The entry's, such as `{"phone": "555"}`.
    """

    name: str = dataclasses.field(repr=False)
    type: str
    id: str | int | None = dataclasses.field(default=None, repr=False)
    exact: bool = True
    similarity: float = 1.0
    fields: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, hash=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the candidate as it stands in an entity's `candidates`."""
        fields: dict[str, Any] = {"name": self.name, "type": self.type}
        if self.id is not None:
            fields["id"] = self.id
        fields |= {"exact": self.exact, "similarity": round(self.similarity, 6)}
        return fields | {"fields": self.fields} if self.fields else fields


class Lexicon(abc.ABC):
    """A list of entries that threads may share. A subclass indexes them for its own matcher."""

    _longest_name: ClassVar[int] = LONGEST_NAME

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Removed entries stay in the list, known by their identity, until they are half of it.
        self._entries: list[Entry] = []
        self._removed: set[int] = set()
        self._by_id: dict[str | int, list[Entry]] = {}
        self._indexed = 0
        self._type_counts: collections.Counter[str] = collections.Counter()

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
            if id is not None:
                pool = self._with_id(id)
            else:
                pool = self._named(name) if name and key else self._present()
            leaving = [
                entry
                for entry in pool
                if (type is None or entry.type == type)
                and (name is None or _is_called(entry, name, key))
            ]
            self._drop(leaving)
        return len(leaving)

    @property
    def types(self) -> frozenset[str]:
        """The types in use."""
        with self._lock:
            return frozenset(self._type_counts)

    def __len__(self) -> int:
        """Counts the entries. An entry's aliases do not add to it."""
        with self._lock:
            return self._type_counts.total()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(entries={len(self)}, types={sorted(self.types)})"

    @abc.abstractmethod
    def _learn(self, entry: Entry) -> tuple[Entry, bool]:
        """Indexes an entry. Returns it as it is to be kept, and whether it can ever be found."""

    @abc.abstractmethod
    def _forget(self, leaving: Sequence[Entry]) -> None:
        """Takes entries out of the indexes."""

    @abc.abstractmethod
    def _named(self, name: str) -> Sequence[Entry]:
        """Returns the entries that may have this name."""

    @abc.abstractmethod
    def _ids_of(self, entry: Entry) -> Iterable[str | int]:
        """Returns the distinct ids by which `remove` knows an entry."""

    def _insert(self, entry: Entry, where: str = "") -> None:
        self._check(entry, where)
        with self._lock:
            entry, findable = self._learn(entry)
            self._entries.append(entry)
            self._type_counts[entry.type] += 1
        if not findable:
            warn_unfindable(where)

    def _check(self, entry: Entry, where: str) -> None:
        length = max(map(len, entry.names)) if entry.aliases else len(entry.name)
        if length > self._longest_name:
            raise InputError(
                f"a name has {length:,} characters, and the limit is {self._longest_name:,}. Give "
                "each name a line or a cell of its own.",
                where,
            )

    def _snapshot(self) -> list[Entry]:
        with self._lock:
            return self._present()

    def _present(self) -> list[Entry]:
        return self._inserted()

    def _inserted(self) -> list[Entry]:
        return [entry for entry in self._entries if id(entry) not in self._removed]

    def _with_id(self, wanted: str | int) -> Sequence[Entry]:
        # Indexed only when asked, since most lists are only read.
        for entry in self._entries[self._indexed :]:
            for key in self._ids_of(entry):
                self._by_id.setdefault(key, []).append(entry)
        self._indexed = len(self._entries)
        bearers = self._by_id.get(wanted, [])
        bearers[:] = [entry for entry in bearers if id(entry) not in self._removed]
        return bearers

    def _drop(self, leaving: Sequence[Entry]) -> None:
        self._forget(leaving)
        self._removed.update(map(id, leaving))
        self._type_counts -= collections.Counter(entry.type for entry in leaving)
        if len(self._removed) > len(self._entries) // 2:
            self._entries = self._inserted()
            self._removed, self._by_id, self._indexed = set(), {}, 0


def ids_of(entry: Entry) -> tuple[str, ...]:
    """Returns a dictionary entry's ids: its concept's own, then the alternative ones."""
    parts = () if entry.id is None else str(entry.id).split("|")
    return tuple(filter(None, map(str.strip, parts)))


def warn_unfindable(where: str) -> None:
    """Warns of an entry that no text can spell."""
    logger.warning(
        "%sa name has no letter or digit, so it is never found. Give it an alias.",
        where and f"{where}: ",
    )


def digest(text: str) -> str:
    """Returns the first 16 hexadecimal digits of the text's SHA-256."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]


def _is_called(entry: Entry, name: str, key: str) -> bool:
    if key and not isinstance(entry, Pattern):
        return key_of(entry.name) == key
    return entry.name == name


def _written_out(pattern: str) -> int:
    """Counts a pattern's items, with each repeat taken as often as it must be."""
    # The sizes of the items in each open group.
    groups = [[0]]
    for item in _PATTERN_ITEM.finditer(pattern):
        if item["count"]:
            groups[-1][-1] *= max(1, int(item["count"][:20]))
        elif item[0] == "(":
            groups.append([0])
        else:
            size = sum(groups.pop()) if item[0] == ")" and len(groups) > 1 else 1
            groups[-1].append(size)
    return sum(map(sum, groups))
