"""Sentences in which an ordinary word only seems to be a person.

A small corpus has few of the places where "will" is a verb. From "did NAME call me" alone, a model
takes the placeholder of "i will call you" for a name too. A decoy is such a sentence with another
word before the name, which is then no entity.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.rewrites import replaced
from debias_jax.corpus.splitter import Splitter
from debias_jax.dictionary.common import COMMON_WORDS
from debias_jax.personal.placeholder import Placeholder
from debias_jax.scoring.entity_types import PERSON

# The share of people's mentions that get a decoy in an epoch.
_SHARE = 0.25


def decoys(
    records: Sequence[Record], types: Collection[str], splitter: Splitter, rng: np.random.Generator
) -> Iterator[tuple[int, Record, tuple[Placeholder, ...]]]:
    """Yields a record's index, its decoy and what is masked in that."""
    people = {name for name in types if name.lower() in PERSON}
    places = [
        (index, before, entity)
        for index, record in enumerate(records)
        # Where there are capitals, the hint of the case tells the two apart.
        if record.text.islower()
        for entity in record.entities
        if entity.type in people and (before := _word_before(record, entity, splitter))
    ]
    words = sorted(set(COMMON_WORDS.split()) - {before.text for _, before, _ in places})
    for index, before, entity in places:
        if rng.random() < _SHARE and words:
            word, record = words[rng.integers(len(words))], records[index]
            others = record.with_entities(e for e in record.entities if e != entity)
            decoy = dataclasses.replace(replaced(others, {before: word}), extra=record.extra)
            start, end = (at + len(word) - len(before.text) for at in (entity.start, entity.end))
            yield index, decoy, (Placeholder(start, end, (entity.type,), "lower", True),)


def _word_before(record: Record, entity: Entity, splitter: Splitter) -> Entity | None:
    """Returns that word, unless it or the entity shares a character with another entity."""
    earlier = [span for span in splitter.words(record) if span[1] <= entity.start]
    if not earlier:
        return None
    start, end = earlier[-1]
    crowded = any(e != entity and e.start < entity.end and start < e.end for e in record.entities)
    return None if crowded else Entity(start, end, "", record.text[start:end])
