"""Says which entries of a personal database each entity may stand for."""

import dataclasses
from collections.abc import Sequence

from debias_jax.corpus.record import Entity, Record
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.entry import Candidate, Entry, Hit
from debias_jax.personal.spelling import key_of


def resolved(record: Record, hits: Sequence[Hit], database: PersonalDB) -> Record:
    """Returns the record with each entity's candidates. `hits` are the database's in its text."""
    return record.with_entities(
        with_candidates(e, [hit for hit in hits if e.start <= hit.start < e.end], database)
        for e in record.entities
    )


def with_candidates(entity: Entity, inside: Sequence[Hit], database: PersonalDB) -> Entity:
    """Returns the entity with its candidates. It has its text, and `inside` are the hits in it."""
    if not inside:
        return dataclasses.replace(entity, candidates=database.nearest(entity.text, entity.type))
    if (inside[0].start, inside[0].end) == (entity.start, entity.end):
        candidates = [Candidate(e.name, e.type, e.id) for e in inside[0].entries]
    else:
        key = key_of(entity.text)
        entries = {id(entry): entry for hit in inside for entry in hit.entries}.values()
        candidates = [Candidate(e.name, e.type, e.id, False, _alike(key, e)) for e in entries]
    candidates.sort(key=lambda c: (c.type != entity.type, -c.similarity))
    return dataclasses.replace(entity, candidates=tuple(candidates))


def _alike(key: str, entry: Entry) -> float:
    from rapidfuzz import fuzz

    return max(fuzz.ratio(key, key_of(name)) for name in entry.names) / 100
