"""Reads the `intent` field as a label. Readers pass it through as it was written."""

import math
from collections.abc import Iterable

from debias_jax.corpus.record import Record
from debias_jax.errors import InputError


def intent_of(record: Record) -> str | None:
    """Returns the name of the record's intent, or None if it has none."""
    match record.extra.get("intent"):
        case None | {"name": None}:
            return None
        # The second is how Rasa writes a prediction.
        case str(name) | {"name": str(name)}:
            return name.strip() or None
        # A data frame turns whole numbers into floats, and an empty cell into NaN.
        case float(number) if math.isnan(number):
            return None
        case float(number) if number.is_integer():
            return str(int(number))
        case int(number) if not isinstance(number, bool):
            return str(number)
    raise InputError(
        '"intent" is neither a name nor a whole number. Give each utterance one intent, or none.',
        record.origin,
    )


def shown_intent(record: Record) -> str | None:
    """Is `intent_of` for display, where a field of that name may be anything else."""
    try:
        return intent_of(record)
    except InputError:
        return None


def intents_in(records: Iterable[Record]) -> set[str]:
    """Returns the names of the records' intents."""
    return {name for name in map(intent_of, records) if name is not None}
