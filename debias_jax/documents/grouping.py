"""Gathers a stream of records into documents."""

import itertools
from collections.abc import Iterable, Iterator

from debias_jax.corpus.record import Record


def documents(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Yields each run of records that name one document. A record that names none stands alone."""
    for name, run in itertools.groupby(records, lambda record: record.document):
        if name:
            yield list(run)
        else:
            yield from ([record] for record in run)
