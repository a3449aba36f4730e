"""How well a personal database's hits agree with the gold mentions."""

import collections
from collections.abc import Sequence, Set
from typing import Any

from debias_jax.corpus.record import Entity, Record
from debias_jax.scoring.counts import share
from debias_jax.scoring.nesting import SpanIndex

# A masked span, and every type that it is listed under.
Hit = tuple[Entity, Set[str]]

HIT_FAULTS = ("no_entity", "wrong_boundary", "wrong_type")


def exposure(
    gold: Sequence[Record], hits: Sequence[Sequence[Hit]], types: Set[str]
) -> dict[str, Any]:
    """Returns the `personal` section, given each record's hits in order.

    A gold mention of one of `types` is unmasked if any of its letters or digits was sent as text.
    A hit is right if it is exactly a gold mention, of a type that it is listed under. One
    whose types have all been dropped from the gold cannot be judged, and is not counted.
    """
    mentions = unmasked = 0
    verdicts = collections.Counter[str]()
    for record, found in zip(gold, hits, strict=True):
        hidden = {index for span, _ in found for index in range(span.start, span.end)}
        for entity in record.entities:
            if entity.type in types:
                mentions += 1
                unmasked += any(
                    character.isalnum() and index not in hidden
                    for index, character in enumerate(entity.text, entity.start)
                )
        entities = SpanIndex(record.entities)
        verdicts.update(_verdict(entities, *hit) for hit in found if hit[1])
    wrong = verdicts.total() - verdicts["right"]
    return {
        "types": sorted(types),
        "mentions": mentions,
        "unmasked": unmasked,
        "unmasked_share": share(unmasked, mentions),
        "hits": verdicts.total(),
        "wrong_hits": wrong,
        "wrong_hit_share": share(wrong, verdicts.total()),
        "wrong_hit_kinds": {fault: verdicts[fault] for fault in HIT_FAULTS},
    }


def _verdict(gold: SpanIndex, span: Entity, types: Set[str]) -> str:
    if exact := gold.at(span):
        return "right" if any(entity.type in types for entity in exact) else "wrong_type"
    return "wrong_boundary" if gold.touching(span) else "no_entity"
