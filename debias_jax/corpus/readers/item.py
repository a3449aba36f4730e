"""What every reader yields, and the one place that takes from it what a command wants."""

import dataclasses
import functools
from collections.abc import Callable

from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.errors import InputError

# Makes a record, or counts why there is none.
Make = Callable[[], Record | None]

_MIXED = "records that hold predictions where the first holds only labels, or the other way round"


@dataclasses.dataclass(frozen=True, slots=True)
class Item:
    """One text of a file. A record is made when asked for, so unwanted labels cannot stop a job.

    Attributes:
        where: `file:line`.
        text: Makes the record without entities.
        gold: Makes it with the file's labels, if the format has labels.
        predicted: Makes it with a model's entities, if the file has those beside the labels.
    """

    where: str
    text: Make
    gold: Make | None = None
    predicted: Make | None = None

    @classmethod
    def of(cls, where: str, make: Callable[[bool], Record | None]) -> "Item":
        """Returns an item with one set of entities, which `make(False)` leaves out."""
        return cls(where, functools.partial(make, False), functools.partial(make, True))

    @classmethod
    def unlabelled(cls, record: Record) -> "Item":
        """Returns the item of a format that holds no entities."""
        return cls(record.origin, lambda: record)


def wanted(source: Source, item: Item) -> list[Record]:
    """Returns the records that the source is read for: one, a gold and a predicted one, or none."""
    if source.purpose is Purpose.TEXTS or item.gold is None:
        records = [item.text()]
    elif source.purpose is Purpose.LABELS:
        records = [item.gold()]
    elif source.purpose is Purpose.PREDICTIONS:
        records = [(item.predicted or item.gold)()]
        if records[0] and source.differs("predicted", item.predicted is None):
            source.note(_MIXED, item.where)
    elif gold := item.gold():
        if item.predicted is None:
            raise InputError(
                "this holds one set of entities, not gold and predicted ones. Give the gold file "
                "with --test, or name the two with --tag_column and --predicted_column.",
                item.where,
            )
        records = [gold, item.predicted()]
    else:
        records = []
    made = [record for record in records if record]
    return made if len(made) == len(records) else []
