"""Sorts test mentions by what training showed of them (Kim and Kang 2022)."""

import collections
import dataclasses
import functools
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import regex

from debias_jax.corpus.record import Entity, Record
from debias_jax.errors import InputError

PARTITIONS = ("mem", "unseen", "syn", "con")
_VERSION = 1
# Unicode files these ASCII marks under symbols.
_SEPARATORS = regex.compile(r"[\p{P}\s$+<=>^`|~]+")


def surface(mention: str) -> str:
    """Returns the form in which mentions are compared: lower case, punctuation as spaces."""
    text = unicodedata.normalize("NFC", mention.lower())
    return _SEPARATORS.sub(" ", text).strip() or text


def concept_ids(entity: Entity) -> set[str]:
    """Returns an entity's single ids. `|` and `+` join several, and `-1` stands for none."""
    parts = (part for ids in entity.concepts for part in ids.replace("+", "|").split("|"))
    return {part.strip() for part in parts} - {"", "-1"}


@dataclasses.dataclass(frozen=True)
class Mentions:
    """The surfaces and concept ids of a training split.

    Type plays no part in a partition. It is kept so that a type can still be dropped later.
    """

    surfaces: Mapping[str, frozenset[str]]
    concepts: Mapping[str, frozenset[str]]

    @classmethod
    def from_records(cls, records: Iterable[Record]) -> "Mentions":
        """Collects the mentions of labelled records."""
        surfaces, concepts = collections.defaultdict(set), collections.defaultdict(set)
        for record in records:
            for entity in record.entities:
                surfaces[entity.type].add(surface(entity.text))
                concepts[entity.type].update(concept_ids(entity))
        return cls(_frozen(surfaces), _frozen(concepts))

    def to_json(self) -> dict[str, Any]:
        """Returns the form that a run's folder stores."""
        return {
            "version": _VERSION,
            "surfaces": {name: sorted(items) for name, items in sorted(self.surfaces.items())},
            "concepts": {name: sorted(items) for name, items in sorted(self.concepts.items())},
        }

    @classmethod
    def from_json(cls, stored: Any) -> "Mentions":
        """Undoes `to_json`."""
        try:
            if stored["version"] == _VERSION:
                return cls(_frozen(stored["surfaces"]), _frozen(stored["concepts"]))
        except (AttributeError, KeyError, TypeError):
            pass
        raise InputError(
            f"The run's training mentions are damaged, or not in format version {_VERSION}. "
            "Give the training files with --train, or upgrade debias-jax."
        )

    def without(self, types: Iterable[str]) -> "Mentions":
        """Returns the mentions that remain when these types are dropped."""
        kept = self.surfaces.keys() - set(types)
        return Mentions(
            {name: items for name, items in self.surfaces.items() if name in kept},
            {name: items for name, items in self.concepts.items() if name in kept},
        )

    @property
    def has_concepts(self) -> bool:
        """Whether any training mention has a concept id."""
        return bool(self._all_concepts)

    def has_surface(self, entity: Entity) -> bool:
        """Whether the mention was an entity in training: Mem, as against Unseen."""
        return surface(entity.text) in self._all_surfaces

    def has_concept(self, entity: Entity) -> bool:
        """Whether any of the mention's ids was in training: Syn, as against Con."""
        return not self._all_concepts.isdisjoint(concept_ids(entity))

    @functools.cached_property
    def _all_surfaces(self) -> frozenset[str]:
        return frozenset().union(*self.surfaces.values())

    @functools.cached_property
    def _all_concepts(self) -> frozenset[str]:
        return frozenset().union(*self.concepts.values())


class Partitioner:
    """Sorts one test set's mentions.

    Attributes:
        names: The partitions that can be told. Syn and Con need concept ids on both sides.
    """

    def __init__(self, training: Mentions | None, test: Iterable[Record]) -> None:
        self._training = training
        self.names: tuple[str, ...] = ()
        if training is not None:
            has_ids = any(concept_ids(entity) for record in test for entity in record.entities)
            self.names = PARTITIONS if has_ids and training.has_concepts else PARTITIONS[:2]

    def of(self, entity: Entity) -> tuple[str, ...]:
        """Returns the partitions that hold a mention, the narrowest last."""
        if self._training is None:
            return ()
        if self._training.has_surface(entity):
            return ("mem",)
        if "syn" not in self.names:
            return ("unseen",)
        return "unseen", "syn" if self._training.has_concept(entity) else "con"


def _frozen(groups: Mapping[str, Iterable[str]]) -> dict[str, frozenset[str]]:
    return {name: frozenset(items) for name, items in groups.items()}
