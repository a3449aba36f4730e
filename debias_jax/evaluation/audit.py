"""Facts about a labelled corpus that bear on what its scores will mean."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from debias_jax.corpus.record import Record, words_touched
from debias_jax.corpus.sameness import text_key
from debias_jax.corpus.splitter import Splitter
from debias_jax.evaluation.alignment import types_in
from debias_jax.evaluation.scores import LENGTHS, length_of, share
from debias_jax.lexicon.mentions import Mentions, Partitioner, Trie
from debias_jax.lexicon.normalise import surface

Splits = Mapping[str, Sequence[Record]]
_Words = tuple[str, ...]

# Unlabelled text is searched for mentions up to this many words, which bounds the cost.
_LONGEST_SOUGHT = 12


def describe(records: Sequence[Record], splitter: Splitter, top: int) -> dict[str, Any]:
    """Returns one split's sizes, class ratio, lengths, repeats and spans that cut a word."""
    sentence_words: list[int] = []
    entity_words, cut = 0, []
    for record in records:
        sentences = splitter.sentences(record)
        sentence_words += map(len, sentences)
        words = list(itertools.chain.from_iterable(sentences))
        touched = [words_touched(words, e.start, e.end) for e in record.entities]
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


def conflicting_records(records: Sequence[Record], top: int) -> dict[str, Any]:
    """Returns the texts that stand more than once with different entities."""
    copies = collections.defaultdict(list)
    for record in records:
        copies[text_key(record)].append(record)
    found = []
    for group in copies.values():
        if len(group) > 1:
            versions: dict[Any, Record] = {}
            types = types_in(group)
            shared = types.difference(*(record.unlabelled(types) for record in group))
            for record in group:
                versions.setdefault(_labelling(record, shared), record)
            if len(versions) > 1:
                found.append(
                    {"text": group[0].text, "versions": [*map(_version, versions.values())]}
                )
    return {"count": len(found), "examples": found[:top]}


def conflicting_mentions(records: Sequence[Record], splitter: Splitter, top: int) -> dict[str, Any]:
    """Returns the mentions that have another type elsewhere, or none (O).

    The most disputed come first. Some are real ambiguity, and some are slips.
    """
    labels: dict[_Words, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    first_place: dict[tuple[_Words, str], str] = {}

    def note(words: _Words, label: str, record: Record) -> None:
        labels[words][label] += 1
        first_place.setdefault((words, label), record.origin)

    for record in records:
        spans = splitter.words(record)
        for entity in record.entities:
            if indices := words_touched(spans, entity.start, entity.end):
                note(tuple(record.text[slice(*spans[i])] for i in indices), entity.type, record)
    trie = Trie(words for words in labels if len(words) <= _LONGEST_SOUGHT)
    for record in records:
        spans = splitter.words(record)
        labelled = {n for e in record.entities for n in words_touched(spans, e.start, e.end)}
        free = tuple("" if n in labelled else record.text[a:b] for n, (a, b) in enumerate(spans))
        for first, stop in trie.find(free):
            if not record.unlabelled(labels[free[first:stop]].keys() - {"O"}):
                note(free[first:stop], "O", record)

    disputed = [(words, counts) for words, counts in labels.items() if len(counts) > 1]
    disputed.sort(key=lambda pair: (max(pair[1].values()) - pair[1].total(), pair[0]))
    examples = [
        {
            "text": " ".join(words),
            "labels": dict(counts.most_common()),
            "rarest_at": first_place[words, counts.most_common()[-1][0]],
        }
        for words, counts in disputed[:top]
    ]
    return {"count": len(disputed), "examples": examples}


def _documents(records: Sequence[Record]) -> int:
    """A raw text that is part of no document is one itself, but a sentence of words is not."""
    alone = sum(record.document is None and record.words is None for record in records)
    return alone + len({record.document for record in records} - {None})


def _labelling(record: Record, types: Set[str]) -> tuple[tuple[int, int, str], ...]:
    """Returns the entities of those types, at offsets that do not count white space."""
    labelling, at, inked = [], 0, 0
    for entity in record.entities:
        at, inked = entity.start, inked + len("".join(record.text[at : entity.start].split()))
        labelling.append((inked, inked + len("".join(entity.text.split())), entity.type))
    return tuple(sorted(entity for entity in labelling if entity[2] in types))


def _version(record: Record) -> dict[str, Any]:
    return {"where": record.origin, "entities": [entity.to_json() for entity in record.entities]}
