"""Cuts long records into one record a sentence."""

import dataclasses
from collections.abc import Iterable, Iterator

from debias_jax.corpus.readers.fields import TITLE_LENGTH
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter


def split_sentences(records: Iterable[Record]) -> Iterator[Record]:
    """Yields the sentences of each raw text, as one document. No cut falls inside an entity."""
    for number, record in enumerate(records, 1):
        if record.words is not None:
            yield record
            continue
        document = record.document or str(number if record.id is None else record.id)
        extra = {name: value for name, value in record.extra.items() if name != TITLE_LENGTH}
        cuts = [words[0][0] for words in Splitter().sentences(record)[1:]]
        start = first = stop = 0
        for cut in [*cuts, len(record.text)]:
            while stop < len(record.entities) and record.entities[stop].start < cut:
                stop += 1
            if stop and record.entities[stop - 1].end > cut:
                continue
            entities = tuple(
                dataclasses.replace(entity, start=entity.start - start, end=entity.end - start)
                for entity in record.entities[first:stop]
            )
            text = record.text[start:cut].rstrip()
            yield Record(text, entities, document=document, extra=extra, origin=record.origin)
            start, first = cut, stop
