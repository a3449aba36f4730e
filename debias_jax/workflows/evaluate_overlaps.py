"""Applies `--overlaps` to what `evaluate` scores, and counts what that leaves out."""

import logging
from collections.abc import Iterable, Sequence

from debias_jax.corpus.overlaps import overlap, settled
from debias_jax.corpus.record import Record
from debias_jax.scoring.report import Report

logger = logging.getLogger(__name__)

_REMEDY = "Give --overlaps=keep to score them."


def overlaps_section(gold: Sequence[Record], predicted: Sequence[Record], rule: str) -> Report:
    """Returns the `overlaps` section, given records that still hold all their entities."""
    section: Report = {"rule": rule}
    for side, records in {"gold": gold, "predicted": predicted}.items():
        lost = section[f"{side}_left_out"] = _count(records) - _count(settled(records, rule))
        if lost:
            first = next(record for record in records if overlap(record.entities))
            logger.warning(
                f"The {side} side has overlapping spans left out in favour of the longest: "
                + f"{lost:,}"
                + f" (first at {first.origin})" * bool(first.origin)
                + f". {_REMEDY}"
            )
    left_out = section["gold_left_out"] or section["predicted_left_out"]
    return section | ({"remedy": _REMEDY} if left_out else {})


def _count(records: Iterable[Record]) -> int:
    return sum(len(record.entities) for record in records)
