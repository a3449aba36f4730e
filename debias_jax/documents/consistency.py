"""Makes a document agree with itself."""

from collections.abc import Sequence

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents.abbreviations import definitions
from debias_jax.documents.passage import Passage, Place, is_personal


def consistent(
    records: Sequence[Record], *, splitter: Splitter | None = None, overlaps: bool = False
) -> list[Record]:
    """Returns the tagged records of one document, with entities that agree with each other.

    Args:
        splitter: The model's, for records without words of their own.
        overlaps: Whether the model's entities may nest.
    """
    passages = [Passage(record, (splitter or Splitter()).words(record)) for record in records]
    known = {}
    for passage in passages:
        for found in definitions(passage.record.text):
            long = [e for e in passage.place(*found.long).entities if e.end == found.long[1]]
            if not any(map(is_personal, long)):
                known.setdefault(passage.place(*found.short).name, long[:1])
    for passage in passages:
        for first, word in enumerate(passage.words):
            if (word,) in known:
                place = Place(passage, first, first + 1)
                there = place.entities
                if all((e.start, e.end) == place.span and not is_personal(e) for e in there):
                    for entity in there:
                        passage.remove(entity)
                    for entity in known[word,]:
                        place.tag(entity.type, entity.score)
    return [passage.record.with_entities(passage.entities) for passage in passages]
