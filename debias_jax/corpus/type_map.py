"""Renames, merges and drops entity types."""

import dataclasses
from collections.abc import Mapping, Sequence

from debias_jax.corpus.overlaps import distinct
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError

DROPPED = "O"


def parse_type_map(items: Sequence[str]) -> dict[str, str]:
    """Turns items of the form OLD=NEW into a mapping."""
    mapping: dict[str, str] = {}
    for item in items:
        old, _, new = (part.strip() for part in item.partition("="))
        if not old or not new or "=" in new:
            raise InputError(
                f"--type_map has the item {item!r}. Write OLD=NEW, or OLD=O to drop a type."
            )
        if mapping.setdefault(old, new) != new:
            raise InputError(f"--type_map maps {old} to both {mapping[old]} and {new}. Keep one.")
    return mapping


def map_types(record: Record, mapping: Mapping[str, str]) -> Record:
    """Returns the record with each type mapped once, and without the types mapped to O."""
    if not any(entity.type in mapping for entity in record.entities):
        return record
    mapped = [
        dataclasses.replace(entity, type=mapping.get(entity.type, entity.type))
        for entity in record.entities
        if mapping.get(entity.type) != DROPPED
    ]
    # Two types on one span may have become the same.
    return record.with_entities(distinct(mapped))
