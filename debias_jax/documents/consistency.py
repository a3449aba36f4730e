"""Makes a document agree with itself."""

from collections.abc import Sequence

from debias_jax.corpus.overlaps import overlap
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents.names import agree_on_names
from debias_jax.documents.passage import Passage
from debias_jax.documents.short_forms import follow_long_forms


def consistent(
    records: Sequence[Record], *, splitter: Splitter | None = None, overlaps: bool = False
) -> list[Record]:
    """Returns the tagged records of one document, with entities that agree with each other.

    Args:
        splitter: The model's, for records without words of their own.
        overlaps: Whether the model's entities may nest. Records whose entities do imply it.
    """
    if not any(record.entities for record in records):
        return list(records)
    splitter = splitter or Splitter()
    overlaps = overlaps or any(overlap(record.entities) for record in records)
    passages = [
        Passage(number, record, splitter.words(record), overlaps)
        for number, record in enumerate(records)
    ]
    # Names come first, so that a long form missed at its definition is found from elsewhere.
    agree_on_names(passages)
    follow_long_forms(passages)
    return [r.with_entities(p.entities) for r, p in zip(records, passages, strict=True)]
