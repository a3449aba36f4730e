"""An entry of a personal database, a place where it was found, and what a mention may stand for."""

import dataclasses
import sys
from typing import Any

from debias_jax.errors import InputError


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """One contact, device or place. Its `repr` shows no name, since those end up in logs."""

    name: str = dataclasses.field(repr=False)
    type: str
    aliases: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    id: str | int | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def checked(
        cls, name: object, type: object, aliases: Any = (), id: object = None, where: str = ""
    ) -> "Entry":
        """Builds an entry from a user's values. One alias may stand for a list of them."""
        if not isinstance(name, str) or not name.strip():
            raise InputError("the entry has no name. Give one, as text.", where)
        if not isinstance(type, str) or not type.strip():
            raise InputError("the entry has no type. Give one, such as PER.", where)
        if isinstance(aliases, str):
            aliases = [aliases]
        if not isinstance(aliases, list | tuple | set | frozenset) or not all(
            isinstance(alias, str) for alias in aliases
        ):
            raise InputError("the entry's aliases are not texts. Give a list of names.", where)
        if isinstance(id, bool) or not isinstance(id, str | int | None):
            raise InputError("the entry's id is neither text nor a whole number.", where)
        name, *others = dict.fromkeys(filter(None, map(str.strip, (name, *aliases))))
        return cls(name, sys.intern(type.strip()), tuple(others), id)

    @property
    def names(self) -> tuple[str, ...]:
        """The name and its aliases."""
        return (self.name, *self.aliases)

    def to_json(self) -> dict[str, Any]:
        """Returns the entry as a saved database holds it."""
        fields: dict[str, Any] = {"name": self.name, "type": self.type}
        if self.aliases:
            fields["aliases"] = list(self.aliases)
        if self.id is not None:
            fields["id"] = self.id
        return fields


@dataclasses.dataclass(frozen=True, slots=True)
class Hit:
    """A span of text that spells a listed name, with every entry that has that name."""

    start: int
    end: int
    entries: tuple[Entry, ...]

    @property
    def types(self) -> tuple[str, ...]:
        """The entries' types, sorted."""
        return tuple(sorted({entry.type for entry in self.entries}))


@dataclasses.dataclass(frozen=True, slots=True)
class Candidate:
    """An entry that a mention may stand for.

    Attributes:
        exact: The whole mention is the entry's name or one of its aliases. Otherwise it is only
            near one, and the user should be asked before anything is done.
        similarity: From 0 to 1, between the mention and the closest of the entry's names.
    """

    name: str = dataclasses.field(repr=False)
    type: str
    id: str | int | None = dataclasses.field(default=None, repr=False)
    exact: bool = True
    similarity: float = 1.0

    def to_json(self) -> dict[str, Any]:
        """Returns the candidate as it stands in an entity's `candidates`."""
        fields: dict[str, Any] = {"name": self.name, "type": self.type}
        if self.id is not None:
            fields["id"] = self.id
        return fields | {"exact": self.exact, "similarity": round(self.similarity, 6)}
