"""Scores concept ids. A link is right if it shares any id with the gold mention."""

import collections
from collections.abc import Sequence
from typing import Any

from debias_jax.corpus.record import Entity, Record
from debias_jax.scoring.counts import Counts, identity, share
from debias_jax.scoring.partitions import Partitioner, bare_id, concept_ids


def same_concept(one: Entity, other: Entity) -> bool:
    """Whether two entities share an id. `MESH:D1` is `D1`, but it is not `OMIM:D1`."""
    return any(
        bare_id(a) == bare_id(b) and (a.casefold() == b.casefold() or ":" not in a or ":" not in b)
        for a in concept_ids(one)
        for b in concept_ids(other)
    )


def accuracy(
    gold: Sequence[Record], linked: Sequence[Record], partitioner: Partitioner
) -> dict[str, Any]:
    """Scores the gold's own mentions as a linker linked them. Those without an id do not count."""
    groups: dict[tuple[str, str], collections.Counter[str]]
    groups = collections.defaultdict(collections.Counter)
    for truth, guess in zip(gold, linked, strict=True):
        for entity, ours in zip(truth.entities, guess.entities, strict=True):
            if concept_ids(entity):
                partitions = (("partitions", name) for name in partitioner.of(entity))
                for group in ("", ""), ("types", entity.type), *partitions:
                    groups[group].update(
                        support=1,
                        linked=int(bool(ours.concepts)),
                        correct=same_concept(entity, ours),
                    )
    section = _accuracy(groups["", ""])
    section["types"] = {n: _accuracy(groups[k, n]) for k, n in sorted(groups) if k == "types"}
    if partitioner.names:
        section["partitions"] = {n: _accuracy(groups["partitions", n]) for n in partitioner.names}
    return section


def end_to_end(gold: Sequence[Record], predicted: Sequence[Record]) -> Counts:
    """Counts the mentions that have an id. A prediction needs the span, the type and an id."""
    support = guesses = correct = 0
    for truth, guess in zip(gold, predicted, strict=True):
        true = {identity(entity): entity for entity in truth.entities if concept_ids(entity)}
        linked = [entity for entity in guess.entities if concept_ids(entity)]
        support, guesses = support + len(true), guesses + len(linked)
        correct += sum(identity(e) in true and same_concept(true[identity(e)], e) for e in linked)
    return Counts(support, guesses, correct)


def _accuracy(counts: collections.Counter[str]) -> dict[str, Any]:
    totals = {key: int(counts[key]) for key in ("support", "linked", "correct")}
    return {"accuracy": share(counts["correct"], counts["support"])} | totals
