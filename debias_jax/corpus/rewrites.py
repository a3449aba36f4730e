"""Test sets with other names in them."""

import random
from collections.abc import Callable, Sequence

import regex

from debias_jax.corpus.record import Entity, Record
from debias_jax.errors import InputError

Namer = Callable[[Entity, random.Random], str]


def people_of(locale: str) -> Namer:
    """Gives a full name for a mention of several words, and one of its parts for one word.

    Where the locale also has names in Latin letters, as `zh_CN` has, half of the names are those.
    """
    import faker.config

    if locale not in faker.config.AVAILABLE_LOCALES:
        raise InputError(f"Faker has no locale {locale}. Give one such as zh_CN or en_IN.")
    source = faker.Faker(locale)
    scripts = ["", "romanized_"] if hasattr(source, "romanized_name") else [""]

    def name(mention: Entity, rng: random.Random) -> str:
        source.seed_instance(rng.random())
        part = "" if " " in mention.text else rng.choice(["first_", "last_"])
        return str(getattr(source, f"{part}{rng.choice(scripts)}name")())

    return name


def swapped(records: Sequence[Record], kind: str, namer: Namer) -> list[Record]:
    """Replaces every mention of one type. Every model meets the same draw."""
    rng = random.Random(0)
    return [
        replaced(record, {e: namer(e, rng) for e in record.entities if e.type == kind})
        for record in records
    ]


def replaced(record: Record, names: dict[Entity, str]) -> Record:
    """Returns the record with new text for some entities, given in order."""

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
