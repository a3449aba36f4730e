"""Audits a corpus before any training."""

import collections
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from debias_jax.config.evaluate import InspectOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.bio import bio_tags
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.reading import read_labelled
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.errors import InputError
from debias_jax.scoring import audit, conflicts
from debias_jax.scoring.entity_types import types_in

_SPLITS: tuple[Literal["train", "dev", "test"], ...] = ("train", "dev", "test")


def inspect(options: InspectOptions, reading: ReadOptions) -> dict[str, Any]:
    """Returns what `inspect --json` prints."""
    splits = _load(options, reading)
    splitter = Splitter.like(splits["train"])
    everything = [record for records in splits.values() for record in records]
    return {
        "splits": {
            name: audit.describe(records, splitter, options.top) for name, records in splits.items()
        },
        "overlap": list(audit.overlap(splits)),
        "conflicts": {
            "records": conflicts.conflicting_records(everything, options.top),
            "mentions": conflicts.conflicting_mentions(everything, splitter, options.top),
        },
        "shortcuts": shortcuts(splits["train"], splitter, options.top),
    }


def shortcuts(records: Sequence[Record], splitter: Splitter, top: int) -> list[dict[str, Any]]:
    """Returns the words that most give an entity tag away, by the PMI that debiasing uses."""
    from debias_jax.debias import pmi_table

    pairs = collections.Counter[tuple[str, str]]()
    for record in records:
        spans = splitter.words(record)
        spelt = (record.text[start:end] for start, end in spans)
        pairs.update(zip(spelt, bio_tags(spans, record.entities), strict=True))
    if not pairs:
        return []
    rows = {word: row for row, word in enumerate(sorted({word for word, _ in pairs}))}
    # The columns are a model's tags, so a type has its I even if no mention needs it.
    types = sorted(types_in(records))
    tags = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BI")]
    columns = {tag: column for column, tag in enumerate(tags)}
    counts = np.zeros((len(rows), len(columns)), np.float32)
    for (word, tag), count in pairs.items():
        counts[rows[word], columns[tag]] = count
    table, totals = np.asarray(pmi_table(counts)), counts.sum(axis=1)
    scored = [(float(table[rows[w], columns[tag]]), w, tag) for w, tag in pairs if tag != "O"]
    scored.sort(key=lambda entry: (-entry[0], entry[1:]))
    return [
        {
            "word": word,
            "tag": tag,
            "pmi": round(pmi, 4),
            "count": pairs[word, tag],
            "word_count": int(totals[rows[word]]),
        }
        for pmi, word, tag in scored[:top]
        if pmi > 0
    ]


def _load(options: InspectOptions, reading: ReadOptions) -> dict[str, list[Record]]:
    files = {name: getattr(options, name) for name in _SPLITS if getattr(options, name)}
    if options.dataset and files:
        raise InputError(f"--dataset and --{next(iter(files))} both name a corpus. Give one.")
    if options.dataset:
        loaded = {name: load_split(options.dataset, name, reading) for name in _SPLITS}
        splits: dict[str, list[Record]] = {name: part for name, part in loaded.items() if part}
    else:
        splits = {name: list(read_labelled(paths, reading)) for name, paths in files.items()}
    if "train" not in splits:
        raise InputError(
            "There is no training split to inspect. Give --train=FILE, or a --dataset that has one."
        )
    return splits
