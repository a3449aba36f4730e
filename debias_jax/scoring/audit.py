"""Facts about a labelled corpus that bear on what its scores will mean."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.scoring.counts import share
from debias_jax.scoring.lengths import LENGTHS, length_of, touched_words
from debias_jax.scoring.partitions import Mentions, Partitioner, surface

Splits = Mapping[str, Sequence[Record]]


def describe(records: Sequence[Record], splitter: Splitter, top: int) -> dict[str, Any]:
    """Returns one split's sizes, class ratio, lengths, repeats and spans that cut a word."""
    sentence_words: list[int] = []
    entity_words, cut = 0, []
    for record in records:
        sentences = splitter.sentences(record)
        sentence_words += map(len, sentences)
        words = list(itertools.chain.from_iterable(sentences))
        touched = [touched_words(words, entity) for entity in record.entities]
        entity_words += len(set().union(*touched))
        for entity, indices in zip(record.entities, touched, strict=True):
            if indices:
                start, end = words[indices[0]][0], words[indices[-1]][1]
                if start < entity.start or entity.end < end:
                    whole = record.text[start:end]
                    cut.append({"mention": entity.text, "words": whole, "where": record.origin})
    mentions = [(record, entity) for record in records for entity in record.entities]
    types = collections.Counter(entity.type for _, entity in mentions)
    lengths = collections.Counter(itertools.starmap(length_of, mentions))
    texts = [text for text in map(text_key, records) if text]
    word_count = sum(sentence_words)
    median, p95, longest = np.quantile(sentence_words or [0], [0.5, 0.95, 1], method="inverted_cdf")
    return {
        "documents": _documents(records),
        "records": len(records),
        "records_without_entity": sum(not record.entities for record in records),
        "repeated_records": len(texts) - len(set(texts)),
        "sentences": len(sentence_words),
        "words": word_count,
        "entities": len(mentions),
        "surfaces": len({surface(entity.text) for _, entity in mentions}),
        "entity_words": entity_words,
        "entity_word_share": share(entity_words, word_count),
        "class_ratio": (word_count - entity_words) / entity_words if entity_words else None,
        "sentence_words": {"median": int(median), "p95": int(p95), "max": int(longest)},
        "types": dict(sorted(types.items())),
        "lengths": {name: lengths[name] for name in LENGTHS},
        "inside_word": {"count": len(cut), "examples": cut[:top]},
    }


def _documents(records: Sequence[Record]) -> int:
    """A raw text that is part of no document is one itself, but a sentence of words is not."""
    alone = sum(record.document is None and record.words is None for record in records)
    return alone + len({record.document for record in records} - {None})


def overlap(splits: Splits) -> Iterator[dict[str, Any]]:
    """Yields how much of each split an earlier one gives away."""
    for (first, earlier), (second, later) in itertools.combinations(splits.items(), 2):
        texts = set(map(text_key, earlier)) - {""}
        partitioner = Partitioner(Mentions.from_records(earlier), later)
        found = collections.Counter(
            name for record in later for e in record.entities for name in partitioner.of(e)
        )
        yield {
            "split": second,
            "against": first,
            "shared_records": sum(text_key(record) in texts for record in later),
            "partitions": {name: found[name] for name in partitioner.names},
        }


def text_key(record: Record) -> str:
    """Returns the text without white space, which differs from format to format."""
    return "".join(record.text.split())
