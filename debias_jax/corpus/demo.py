"""The synthetic voice commands that ship with the package."""

import importlib.resources
import random
import string
import tomllib

from debias_jax.corpus.record import Entity, Record

# Every fourth name is kept out of training, so that the dev split has unseen ones.
_UNSEEN_EVERY = 4


def voice_commands(count: int, *, unseen_names: bool, seed: int) -> list[Record]:
    """Returns `count` different commands."""
    source = importlib.resources.files(__package__).joinpath("demo.toml").read_text("utf-8")
    grammar = tomllib.loads(source)
    slots = {
        slot: [
            value.strip()
            for index, value in enumerate(values.split(","))
            if unseen_names or slot.islower() or index % _UNSEEN_EVERY
        ]
        for slot, values in grammar["slots"].items()
    }
    rng = random.Random(seed)
    records: dict[str, Record] = {}
    while len(records) < count:
        text, entities = "", []
        for literal, slot, _, _ in string.Formatter().parse(rng.choice(grammar["commands"])):
            value = rng.choice(slots[slot]) if slot else ""
            text += literal + value
            if slot and slot.isupper():
                entities.append(Entity(len(text) - len(value), len(text), slot))
        records[text] = Record(text, tuple(entities))
    return list(records.values())
