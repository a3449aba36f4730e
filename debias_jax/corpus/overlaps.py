"""Chooses among entities that overlap."""

import itertools
from collections.abc import Iterable, Sequence

from debias_jax.corpus.record import Entity, Record


def overlap(entities: Sequence[Entity]) -> bool:
    """Returns whether any two of these entities, which are in order, share a character."""
    return any(one.end > other.start for one, other in itertools.pairwise(entities))


def distinct(entities: Sequence[Entity]) -> tuple[Entity, ...]:
    """Keeps the first of the entities that share both their span and their type."""
    first: dict[tuple[int, int, str], Entity] = {}
    for entity in entities:
        first.setdefault((entity.start, entity.end, entity.type), entity)
    return tuple(first.values())


def longest(entities: Sequence[Entity]) -> tuple[Entity, ...]:
    """Keeps the longest of the entities that overlap, and of equally long ones the first."""
    if not overlap(entities):
        return tuple(entities)
    taken, kept = bytearray(max(entity.end for entity in entities)), []
    for entity in sorted(entities, key=lambda entity: (entity.start - entity.end, entity.start)):
        # Longer spans came first, so an overlap covers one of this span's ends.
        if not (taken[entity.start] or taken[entity.end - 1]):
            taken[entity.start : entity.end] = b"\1" * (entity.end - entity.start)
            kept.append(entity)
    return tuple(sorted(kept, key=lambda entity: entity.start))


def settled(records: Iterable[Record], rule: str | None) -> list[Record]:
    """Returns the records with the entities that `--overlaps=RULE` keeps."""
    if rule == "keep":
        return list(records)
    return [r.with_entities(longest(r.entities)) if overlap(r.entities) else r for r in records]
