"""Checks that gold and predicted types can be compared."""

import dataclasses
import logging
from collections.abc import Iterable, Set

from debias_jax.corpus.overlaps import distinct
from debias_jax.corpus.record import UNTYPED, Record
from debias_jax.errors import InputError
from debias_jax.scoring.tables import visible

logger = logging.getLogger(__name__)

# What corpora call these types, in lower case.
PERSON = frozenset({"per", "person"})
PLACE = frozenset({"loc", "location"})
ORGANISATION = frozenset({"org", "organisation", "organization", "corporation"})


def types_in(records: Iterable[Record]) -> set[str]:
    """Returns the types of the records' entities."""
    return {entity.type for record in records for entity in record.entities}


def is_untyped(types: Set[str]) -> bool:
    """Whether these are the types of bare B, I and O tags."""
    return types == {UNTYPED}


def without_types(records: Iterable[Record]) -> list[Record]:
    """Gives every entity one type, so that boundaries alone are scored."""
    return [
        r.with_entities(distinct([dataclasses.replace(e, type=UNTYPED) for e in r.entities]))
        for r in records
    ]


def check_model_types(gold: Set[str], model: Set[str], name: str) -> None:
    """Refuses a model that could get nothing right, and warns of gold types that it lacks."""
    if not gold or is_untyped(gold) or is_untyped(model):
        return
    if not gold & model:
        raise InputError(_nothing_shared(gold, model, name))
    if gold - model:
        logger.warning(
            f"The {name} has only the types {listed(model)}, so it cannot find the gold's "
            f"{listed(gold - model)}. --type_map=OLD=NEW renames a type, and OLD=O drops it."
        )


def check_predicted_types(gold: Set[str], predicted: Set[str], name: str) -> None:
    """Only warns, since a few predictions may all be of a wrong type by chance."""
    if gold and predicted and not (gold & predicted or is_untyped(gold) or is_untyped(predicted)):
        logger.warning(_nothing_shared(gold, predicted, name))


def _nothing_shared(gold: Set[str], other: Set[str], name: str) -> str:
    return (
        f"The gold and the {name} share no type. Gold: {listed(gold)}. "
        f"{name.capitalize()}: {listed(other)}. Give both one set with --type_map=OLD=NEW,..."
    )


def listed(types: Set[str]) -> str:
    """Returns types as a message names them."""
    return visible(", ".join(sorted(types))) or "none"
