"""The names that mentions may be linked to, with their concepts and types."""

import array
import collections
import dataclasses
import functools
import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from debias_jax.errors import InputError
from debias_jax.evaluation.alignment import listed
from debias_jax.lexicon.dictionary import LONGEST_NAME
from debias_jax.lexicon.flat import Columns
from debias_jax.lexicon.mentions import Link, Mentions, bare_id
from debias_jax.linking.index import NameIndex
from debias_jax.linking.kinds import Kinds, sharing_ids, sharing_names

logger = logging.getLogger(__name__)

# A name, its type and its concept's ids, of which all but the first are alternatives.
Name = tuple[str, str, Sequence[str]]

# A list that has this share of a type's training ids is an edition of training's vocabulary, and
# one with the second share a part of it.
_EDITION, _PART = 0.95, 0.5
# Two vocabularies' numbers mean the same if names bear out this share, or if they are too few.
_BORNE_OUT, _FEW_IDS = 0.1, 20
# The type number of a row that holds no name.
_REMOVED = -1
# A table takes one change for this many names. Building the next then costs each change as much.
_NAMES_PER_CHANGE = 8
_MOST_CHANGES = _CACHED = 1 << 16


@dataclasses.dataclass(frozen=True, slots=True)
class Concept:
    """A concept that a mention may stand for.

    Attributes:
        ids: Its one id.
        name: Its name that is nearest to the mention.
        score: 1 if the two differ only in case, punctuation, plurals, word order and the like.
            Otherwise it estimates the probability that this is the mention's concept.
        preferred_name: Its first name in the dictionary, or else its most frequent in training.
    """

    ids: tuple[str, ...]
    name: str
    score: float
    preferred_name: str
    alternative_ids: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Returns the concept as it stands in an entity's `candidates`."""
        fields = {"ids": list(self.ids), "name": self.name, "score": round(self.score, 6)}
        more = {"alternative_ids": list(self.alternative_ids)} if self.alternative_ids else {}
        return fields | {"preferred_name": self.preferred_name} | more


class NameTable:
    """Every name that has an id, in columns: the dictionary's names, then the training mentions.

    A type links into one vocabulary. If the dictionary has names for it, its training mentions
    stand for the dictionary's concepts, and those with another vocabulary's ids are left out.

    Attributes:
        concepts, types, counts: Each row's concept and type by number, and its count in training.
        sizes, seen, preferred: Each concept's number of rows, count in training and first row.
    """

    def __init__(
        self,
        names: Iterable[Name],
        mentions: Mentions,
        types: Iterable[str],
        columns: Columns | None = None,
    ) -> None:
        self._stored: Sequence[str] = columns.names if columns else ()
        self._stored_name = functools.lru_cache(_CACHED)(self._stored.__getitem__)
        self._names: list[str] = []
        self._ids = list(columns.ids) if columns else []
        self._parts: dict[int, list[int]] = {}
        kinds = collections.defaultdict[str, int](itertools.count().__next__)
        concepts, type_numbers = array.array("i"), array.array("i")
        if columns:
            has_id = np.array([*map(bool, columns.ids)])[columns.concepts]
            counts = np.bincount(columns.type_numbers[has_id])
            renumbered = np.zeros(len(columns.types), np.int32)
            renumbered[counts.nonzero()] = [kinds[columns.types[n]] for n in counts.nonzero()[0]]
            concepts.frombytes(columns.concepts.astype(np.int32).tobytes())
            type_numbers.frombytes(
                np.where(has_id, renumbered[columns.type_numbers], _REMOVED).tobytes()
            )
        for name, type, ids in names:
            if _usable(name, ids):
                self._names.append(name)
                concepts.append(self._number(ids))
                type_numbers.append(kinds[type])
        links = sorted(link for link in mentions.links if _usable(link[0], link[2]))
        links.sort(key=mentions.links.__getitem__, reverse=True)
        if not (kinds or links):
            raise InputError(
                "There is no concept id to link to. Give --dictionary a list with an id column, or "
                "use a run that was trained on mentions with ids, as PubTator files have. "
                "An export keeps those only under --with_mentions."
            )
        self._trained = range(len(self), len(self) + len(links))
        self._names += [link[0] for link in links]
        self._room = min(len(self) // _NAMES_PER_CHANGE, _MOST_CHANGES)
        self.index = NameIndex(self.name, len(self), columns, self._room)
        spare = len(links) + self._room
        self.concepts = np.pad(np.asarray(concepts), (0, spare))
        self.types = np.pad(np.asarray(type_numbers), (0, spare), constant_values=_REMOVED)
        self.counts = np.zeros(len(self.types), np.int32)
        self.counts[self._trained] = [mentions.links[link] for link in links]
        self._training_ids = {bare_id(id) for link in links for id in link[2]}
        owners = self._owners(links)
        known = list(kinds)
        shared = itertools.chain(
            sharing_ids(mentions, owners, self.concepts, self.types),
            sharing_names(mentions, self.index, self.types, known),
        )
        self.kinds = Kinds(known, mentions, ((a, known[b]) for a, b in shared if b >= 0), types)
        self._place(links, owners)
        self._count()

    def __len__(self) -> int:
        return len(self._stored) + len(self._names)

    def name(self, row: int) -> str:
        """Returns a row's name."""
        own = row - len(self._stored)
        return self._stored_name(row) if own < 0 else self._names[own]

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        """Each listed concept by its ids. Millions take a second, and most lists never need it."""
        return dict(zip(self._ids, itertools.count()))

    def _owners(self, links: Sequence[Link]) -> dict[str, int]:
        """Returns the listed concept of each training id that has one, also as an alternative."""
        bearers = collections.defaultdict(list)
        for concept, joined in enumerate(self._ids if links else ()):
            if "|" in joined or bare_id(joined) in self._training_ids:
                for place, id in enumerate(own := joined.split("|")):
                    if bare_id(id) in self._training_ids:
                        bearers[bare_id(id)].append((place > 0, len(own), concept, id))
        named = collections.defaultdict[str, set[int]](set)
        for text, _, ids in links if bearers else ():
            rows = [row for row in self.index.equal(text) if row < self._trained.start]
            for id in ids:
                named[id].update(self.concepts[rows].tolist())
        schemes = collections.defaultdict[tuple[str, str, bool], dict[str, int]](dict)
        for id in named:
            for *_, concept, theirs in sorted(bearers.get(bare_id(id), ())):
                one, other = _prefix(id).casefold(), _prefix(theirs).casefold()
                if one == other or not (one and other):
                    schemes[one, other, bare_id(id).isdigit()].setdefault(id, concept)
        owners: dict[str, int] = {}
        for (one, other, numeric), found in schemes.items():
            # Gene 1100 is not HGNC:1100, so names must bear out that mere numbers mean the same.
            borne_out = sum(c in named[id] for id, c in found.items()) >= _BORNE_OUT * len(found)
            if borne_out or not numeric or (one == other and (one or len(found) < _FEW_IDS)):
                owners = found | owners
        return owners

    def _place(self, links: Sequence[Link], owners: Mapping[str, int]) -> None:
        """Gives the training mentions their concepts and types."""
        leading = {id: self._ids[concept].partition("|")[0] for id, concept in owners.items()}
        prefixes = {
            _shape(id): _prefix(own) for id, own in leading.items() if bare_id(own) == bare_id(id)
        }
        number_of, foreign = functools.cache(self._new), set[str]()
        for number, type in enumerate(self.kinds.trained, len(self.kinds.listed)):
            own = {row: k[2] for row, k in zip(self._trained, links, strict=True) if k[1] == type}
            distinct = set(itertools.chain(*own.values()))
            share = len(distinct & owners.keys()) / max(len(distinct), 1)
            bound = self.kinds.is_listed(type)
            if bound and share < _PART:
                foreign.add(type)
            for row, ids in own.items():
                parts = {owners[id] for id in ids if id in owners}
                for id in (id for id in ids if id not in owners):
                    if not bound:
                        parts.add(number_of(id))
                    elif share >= _EDITION and _shape(id) in prefixes:
                        parts.add(number_of(prefixes[_shape(id)] + bare_id(id)))
                # A mention of a concept that the list lacks keeps its like from a wrong id.
                if parts or share >= _PART:
                    concept = min(parts) if len(parts) == 1 else number_of("", *sorted(parts))
                    self.concepts[row], self.types[row] = concept, number
        if foreign:
            logger.warning(
                f"The dictionary lacks most of the ids that training had for {listed(foreign)}, so "
                "those mentions get only the dictionary's ids."
            )

    def _count(self) -> None:
        size, rows = len(self._ids) + self._room, (self.types != _REMOVED).nonzero()[0]
        self.sizes = np.bincount(self.concepts[rows], minlength=size)
        self.seen = np.bincount(self.concepts[rows], self.counts[rows], size)
        self.preferred = np.full(size, len(self.types))
        np.minimum.at(self.preferred, self.concepts[rows], rows)

    def _number(self, ids: Sequence[str]) -> int:
        number = self._numbers.setdefault(key := "|".join(ids), len(self._ids))
        return self._new(key) if number == len(self._ids) else number

    def _new(self, ids: str, *parts: int) -> int:
        """Adds a concept. One without ids stands for its parts together, or for none."""
        if not ids:
            self._parts[len(self._ids)] = list(parts)
        self._ids.append(ids)
        return len(self._ids) - 1

    def parts(self, concept: int) -> list[int]:
        """Returns the concepts of a composite name, or else the concept itself."""
        if concept in self._parts:
            return self._parts[concept]
        # Ids are no alternatives if each is a concept by itself.
        ids = self._ids[concept].split("|")
        alone = [self._numbers.get(id, -1) for id in ids] if len(ids) > 1 else [concept]
        return [concept] if -1 in alone else alone

    def described(self, row: int, score: float) -> list[Concept]:
        """Returns the concepts of a row's name."""
        found = []
        for part in self.parts(int(self.concepts[row])):
            (id, *others), first = self._ids[part].split("|"), int(self.preferred[part])
            preferred = self.name(first if self.sizes[part] else row)
            found.append(Concept((id,), self.name(row), score, preferred, tuple(others)))
        return found

    def change(self, changed: Name, added: bool) -> bool:
        """Adds or removes a dictionary's name. Returns False if that takes a new table."""
        name, type, ids = changed
        if not _usable(name, ids):
            return True
        if not self._room or type not in self.kinds.listed:
            return False
        self._room -= 1
        number, concept = self.kinds.listed.index(type), self._number(ids)
        # Whether the list has a concept decides what becomes of its training mentions.
        trained = not self._training_ids.isdisjoint(map(bare_id, ids))
        if added:
            row, first = len(self), int(self.preferred[concept])
            new = not self.sizes[concept] or first in self._trained
            if (trained and new) or not self.index.add(row, name):
                return False
            self._names.append(name)
            self.concepts[row], self.types[row] = concept, number
            self.preferred[concept] = row if new else first
            self.sizes[concept] += 1
            return True
        for row in self.index.equal(name):
            if (self.name(row), self.types[row], self.concepts[row]) == (name, number, concept):
                self.types[row] = _REMOVED
                self.sizes[concept] -= 1
                break
        return not trained


def mentions_matter(mentions: Mentions, names: Iterable[Name], types: Sequence[str]) -> bool:
    """Whether links would differ without the mentions: by their ids, or by the types they pair."""
    if mentions.links:
        return True
    if not (linked := [name for name in names if name[2]]):
        return False
    informed, alone = (NameTable(linked, one, types) for one in (mentions, Mentions({}, {})))
    pairs = itertools.product(types, alone.kinds.listed)
    return any(informed.kinds.between(*pair) != alone.kinds.between(*pair) for pair in pairs)


def _usable(name: str, ids: Sequence[str]) -> bool:
    return bool(ids) and len(name) <= LONGEST_NAME and bool(name.strip())


def _prefix(id: str) -> str:
    return id.removesuffix(bare_id(id))


def _shape(id: str) -> tuple[str, bool]:
    return _prefix(id), bare_id(id).isdigit()
