"""Ranks the entries of a personal database that one mention may stand for."""

import dataclasses
from collections.abc import Iterable, Sequence

from debias_jax.corpus.record import Entity
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.entry import Candidate, Hit
from debias_jax.personal.likeness import name_of, similarity, titles_of
from debias_jax.personal.people import TITLES
from debias_jax.personal.spelling import key_of


def with_candidates(
    entity: Entity, inside: Sequence[Hit], database: PersonalDB, said: str | None = None
) -> Entity:
    """Returns the entity with its candidates. It has its text, and `inside` are the hits in it.

    Args:
        said: The whole name as it was said, if that goes on past the entity.
    """
    candidates = _exact(entity, inside) if said is None else []
    if not candidates:
        mention = said or entity.text
        entries = {id(entry): entry for hit in inside for entry in hit.entries}
        near = {id(entry): entry for entry, _ in database.ranked(mention, entity.type)}
        candidates = [e.candidate(False, similarity(mention, e)) for e in (entries | near).values()]
    return dataclasses.replace(entity, candidates=_in_order(candidates, entity.type))


def under_title(entity: Entity, hit: Hit, title: str) -> Entity:
    """Ranks the entries of an entity that is one spelt hit, and follows a title."""
    said = f"{title} {entity.text}"
    bearers = [entry for entry in hit.entries if title in titles_of(entry)]
    fitting = set(map(id, bearers or [entry for entry in hit.entries if not titles_of(entry)]))
    candidates = [
        e.candidate() if id(e) in fitting else e.candidate(False, similarity(said, e))
        for e in hit.entries
    ]
    return dataclasses.replace(entity, candidates=_in_order(candidates, entity.type))


def _exact(entity: Entity, inside: Sequence[Hit]) -> list[Candidate]:
    """Returns the entries whose name is the whole mention, with its title if it has one."""
    if len(inside) != 1 or not (hit := inside[0]).exact or hit.end != entity.end:
        return []
    if hit.start == entity.start:
        return [entry.candidate() for entry in hit.entries]
    if key_of(entity.text[: hit.start - entity.start]) not in TITLES:
        return []
    title = name_of(entity.text).title
    return [entry.candidate() for entry in hit.entries if title in titles_of(entry)]


def _in_order(candidates: Iterable[Candidate], type: str) -> tuple[Candidate, ...]:
    return tuple(sorted(candidates, key=lambda c: (c.type != type, not c.exact, -c.similarity)))
