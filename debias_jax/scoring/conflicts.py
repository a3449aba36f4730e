"""Finds text that a corpus labels in more than one way."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.scoring.audit import text_key
from debias_jax.scoring.lengths import touched_words

Words = tuple[str, ...]

# Unlabelled text is searched for mentions up to this many words, which bounds the cost.
_LONGEST_SOUGHT = 12


def conflicting_records(records: Sequence[Record], top: int) -> dict[str, Any]:
    """Returns the texts that stand more than once with different entities."""
    copies = collections.defaultdict(list)
    for record in records:
        copies[text_key(record)].append(record)
    found = []
    for group in copies.values():
        if len(group) > 1:
            versions: dict[Any, Record] = {}
            for record in group:
                versions.setdefault(_labelling(record), record)
            if len(versions) > 1:
                found.append(
                    {"text": group[0].text, "versions": [*map(_version, versions.values())]}
                )
    return {"count": len(found), "examples": found[:top]}


def conflicting_mentions(records: Sequence[Record], splitter: Splitter, top: int) -> dict[str, Any]:
    """Returns the mentions that have another type elsewhere, or none (O).

    The most disputed come first. Some are real ambiguity, and some are slips.
    """
    labels: dict[Words, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    first_place: dict[tuple[Words, str], str] = {}

    def note(words: Words, label: str, record: Record) -> None:
        labels[words][label] += 1
        first_place.setdefault((words, label), record.origin)

    for record in records:
        spans = splitter.words(record)
        for entity in record.entities:
            if indices := touched_words(spans, entity):
                note(tuple(record.text[slice(*spans[i])] for i in indices), entity.type, record)
    prefixes = {words[:n] for words in labels for n in range(1, _LONGEST_SOUGHT + 1)}
    for record in records:
        for words in _unlabelled_runs(record, splitter, prefixes):
            if words in labels:
                note(words, "O", record)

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


def _unlabelled_runs(record: Record, splitter: Splitter, prefixes: set[Words]) -> Iterator[Words]:
    spans = splitter.words(record)
    runs: list[Words] = []
    labelled = {index for entity in record.entities for index in touched_words(spans, entity)}
    for index, (start, end) in enumerate(spans):
        longer = [] if index in labelled else [(*r, record.text[start:end]) for r in [(), *runs]]
        runs = [run for run in longer if run in prefixes]
        yield from runs


def _labelling(record: Record) -> tuple[tuple[int, int, str], ...]:
    """Returns the entities at offsets that do not count white space."""
    labelling, at, inked = [], 0, 0
    for entity in record.entities:
        at, inked = entity.start, inked + len("".join(record.text[at : entity.start].split()))
        labelling.append((inked, inked + len("".join(entity.text.split())), entity.type))
    return tuple(sorted(labelling))


def _version(record: Record) -> dict[str, Any]:
    return {"where": record.origin, "entities": [entity.to_json() for entity in record.entities]}
