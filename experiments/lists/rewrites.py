"""Test sets with other names in them, or without capitals."""

import dataclasses
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import regex

from debias_jax import Entity, Record

ORIGINS = (
    *("chinese-han", "chinese-pinyin", "indian", "nigerian"),
    *("vietnamese", "arabic-latin", "arabic-script"),
)
_FAMILY_FIRST = {"chinese-han", "chinese-pinyin", "vietnamese"}

# What people call their lamps and speakers.
ORDINARY_WORDS = (
    *("rainbow", "biscuit", "captain", "pebble", "sunshine", "marble", "thunder", "pickle"),
    *("velvet", "comet", "maple", "button", "harbour", "ginger", "meadow", "rocket"),
)

Namer = Callable[[Entity, random.Random], str]


def read_names(path: Path) -> list[str]:
    """Returns a file's names, one a line."""
    return [name for name in path.read_text("utf-8").splitlines() if name]


def people_from(origins: Sequence[str], folder: Path) -> Namer:
    """Gives a full name for a mention of several words, and one of its parts for one word."""
    parts = {
        origin: [read_names(folder / f"{origin}.{part}.txt") for part in ("given", "family")]
        for origin in origins
    }

    def name(mention: Entity, rng: random.Random) -> str:
        origin = rng.choice(origins)
        drawn = [rng.choice(names) for names in parts[origin]]
        if " " not in mention.text:
            return rng.choice(drawn)
        return ("" if origin == "chinese-han" else " ").join(
            reversed(drawn) if origin in _FAMILY_FIRST else drawn
        )

    return name


def swapped(records: Sequence[Record], kind: str, namer: Namer) -> list[Record]:
    """Replaces every mention of one type. Every model meets the same draw."""
    rng = random.Random(0)
    return [
        _replaced(record, {e: namer(e, rng) for e in record.entities if e.type == kind})
        for record in records
    ]


def lower_cased(record: Record) -> Record:
    """Returns the text as a speech recogniser writes it. Only "İ" would grow, so it is spared."""
    return dataclasses.replace(record, text=record.text.replace("İ", "i").lower())


def _replaced(record: Record, names: dict[Entity, str]) -> Record:
    def moved(offset: int) -> int:
        return offset + sum(len(new) - len(e.text) for e, new in names.items() if e.end <= offset)

    text = record.text
    for entity, name in reversed(names.items()):
        text = text[: entity.start] + name + text[entity.end :]
    words = record.words and [
        (moved(start), moved(end))
        for start, end in record.words
        if not any(entity.start < end and start < entity.end for entity in names)
    ] + [
        (moved(entity.start) + word.start(), moved(entity.start) + word.end())
        for entity, name in names.items()
        for word in regex.finditer(r"\S+", name)
    ]
    entities = tuple(Entity(moved(e.start), moved(e.end), e.type) for e in record.entities)
    return Record(text, entities, tuple(sorted(words)) if words else None)
