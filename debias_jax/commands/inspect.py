"""Audits a corpus before training: its sizes, overlaps, conflicting labels and shortcuts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from debias_jax.config.commands import InspectOptions, ResultOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.files import suffix
from debias_jax.corpus.reading import read_labelled, read_splits
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.errors import InputError
from debias_jax.evaluation import audit
from debias_jax.evaluation.alignment import types_in
from debias_jax.evaluation.scores import LENGTHS
from debias_jax.evaluation.sources import described_sources, marked, sources_table
from debias_jax.evaluation.summary import label, report_file
from debias_jax.evaluation.tables import Table, percent, render
from debias_jax.models.heads import tags_for
from debias_jax.models.subwords import Subwords
from debias_jax.training.pmi import BiasScores

_SPLITS: tuple[Literal["train", "dev", "test"], ...] = ("train", "dev", "test")
_SIZES = {
    "documents": "Documents",
    "records": "Records",
    "records_without_entity": "Records with no entity",
    "repeated_records": "Repeated records",
    "sentences": "Sentences",
    "words": "Words",
    "entities": "Entities",
    "surfaces": "Distinct mentions",
}
_SENTENCES = {"median": "median", "p95": "95th percentile", "max": "longest"}
_QUOTED_CHARACTERS = 60


def run(options: InspectOptions, result: ResultOptions, reading: ReadOptions) -> None:
    with report_file(result.output) as stream:
        found = inspect(options, reading)
        stream.write(json.dumps(found, indent=2) + "\n" if result.json else render(_tables(found)))


def inspect(options: InspectOptions, reading: ReadOptions) -> dict[str, Any]:
    """Returns what `inspect --json` prints."""
    splits, rule = _load(options, reading), options.labelled_types
    train = splits["train"]
    splits = {n: marked(part, rule, () if part is train else train) for n, part in splits.items()}
    splitter = Splitter.like(splits["train"])
    tags = tags_for(types_in(splits["train"]))
    counts = BiasScores.count(splits["train"], tags, splitter)
    if path := options.bias_table:
        subwords = _subwords(options.encoder) if options.encoder else None
        units = BiasScores.count(splits["train"], tags, splitter, subwords) if subwords else counts
        with report_file(path) as stream:
            units.scored().write(stream, "," if suffix(path) == ".csv" else "\t")
    everything = [record for records in splits.values() for record in records]
    return {
        "splits": {
            name: audit.describe(records, splitter, options.top) for name, records in splits.items()
        },
        "sources": [
            {"split": name, **row}
            for name, records in splits.items()
            for row in described_sources(records, types_in([*train, *records]))
        ],
        "overlap": list(audit.overlap(splits)),
        "conflicts": {
            "records": audit.conflicting_records(everything, options.top),
            "mentions": audit.conflicting_mentions(everything, splitter, options.top),
        },
        "shortcuts": _shortcuts(counts, options.top),
    }


def _shortcuts(counts: BiasScores, top: int) -> list[dict[str, Any]]:
    """Returns the words that most give an entity tag away, by the PMI that debiasing uses."""
    table = counts.scored().values
    scored = [
        (-float(table[row, column]), counts.spellings[row], counts.tags[column], row, column)
        for row, column in np.argwhere((counts.values > 0) & (table > 0))
        if counts.tags[column] != "O"
    ]
    return [
        {
            "word": word,
            "tag": tag,
            "pmi": round(-negated, 4),
            "count": int(counts.values[row, column]),
            "word_count": int(counts.values[row].sum()),
        }
        for negated, word, tag, row, column in sorted(scored)[:top]
    ]


def _subwords(encoder: str) -> Subwords:
    from debias_jax.storage.pretrained import load_encoder

    return Subwords(load_encoder(encoder).tokenizer)


def _load(options: InspectOptions, reading: ReadOptions) -> dict[str, list[Record]]:
    files = {name: getattr(options, name) for name in _SPLITS if getattr(options, name)}
    if options.dataset and files:
        raise InputError(f"--dataset and --{next(iter(files))} both name a corpus. Give one.")
    if options.dataset:
        loaded = {name: load_split(options.dataset, name, reading) for name in _SPLITS}
    else:
        missing = [name for name in _SPLITS if name not in files]
        loaded = {**read_splits(options.train, reading, "train", *missing)} if options.train else {}
        for name in _SPLITS[1:]:
            if name in files:
                loaded[name] = list(read_labelled(files[name], reading, split=name))
    splits: dict[str, list[Record]] = {name: part for name in _SPLITS if (part := loaded.get(name))}
    if "train" not in splits:
        raise InputError(
            "There is no training split to inspect. Give --train=FILE, or a --dataset that has one."
        )
    return splits


def _tables(found: Mapping[str, Any]) -> Iterator[Table]:
    """Yields what `inspect` prints without `--json`."""
    splits = found["splits"]
    yield _sizes(splits)
    types = sorted({name for split in splits.values() for name in split["types"]})
    yield _spread("Entities by type", "Type", splits, "types", types)
    named = [row | {"source": f"{row['split']}: {row['source']}"} for row in found["sources"]]
    yield sources_table(named, "Sources and their types")
    yield _spread("Entities by length", "Words", splits, "lengths", LENGTHS)
    if found["overlap"]:
        yield _overlap(found["overlap"])
    yield _conflicting_records(found["conflicts"]["records"])
    yield _conflicting_mentions(found["conflicts"]["mentions"])
    yield _inside_word([split["inside_word"] for split in splits.values()])
    yield _strongest_shortcuts(found["shortcuts"])


def _sizes(splits: Mapping[str, Any]) -> Table:
    columns = []
    for split in splits.values():
        ratio = split["class_ratio"]
        column = {name: f"{split[key]:,}" for key, name in _SIZES.items()}
        if not split["documents"]:
            column["Documents"] = "not marked"
        column["Words in an entity (%)"] = percent(split["entity_word_share"])
        column["Class ratio, O to entity"] = "-" if ratio is None else f"{ratio:.1f}:1"
        for key, name in _SENTENCES.items():
            column[f"Words a sentence, {name}"] = f"{split['sentence_words'][key]:,}"
        columns.append(column)
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return Table("Sizes", ["", *splits], rows)


def _spread(
    title: str, first: str, splits: Mapping[str, Any], key: str, names: Sequence[str]
) -> Table:
    rows = [[name, *(f"{s[key].get(name, 0):,}" for s in splits.values())] for name in names]
    return Table(title, [first, *splits], rows)


def _overlap(pairs: Sequence[Mapping[str, Any]]) -> Table:
    names = list(dict.fromkeys(name for pair in pairs for name in pair["partitions"]))
    rows = []
    for pair in pairs:
        found = pair["partitions"]
        total = max(1, found["mem"] + found["unseen"])
        cells = [f"{found[n]:,} ({found[n] / total:.0%})" if n in found else "-" for n in names]
        rows.append([pair["split"], pair["against"], f"{pair['shared_records']:,}", *cells])
    header = ["Split", "Against", "Shared records", *map(label, names)]
    note = "Mem counts the mentions that are also entities of the other split."
    return Table("Overlap", header, rows, note, text_columns=(0, 1))


def _conflicting_records(found: Mapping[str, Any]) -> Table:
    rows = [
        [
            "" if index else _short(example["text"]),
            ", ".join(f"{e['text']} ({e['type']})" for e in version["entities"]) or "none",
            version["where"],
        ]
        for example in found["examples"]
        for index, version in enumerate(example["versions"])
    ]
    title = f"Repeated records with conflicting labels: {found['count']:,}"
    note = _rest(found["count"], len(found["examples"]))
    return Table(title, ["Text", "Entities", "Where"], rows, note, text_columns=(0, 1, 2))


def _conflicting_mentions(found: Mapping[str, Any]) -> Table:
    rows = [
        [
            example["text"],
            ", ".join(f"{name} {count:,}" for name, count in example["labels"].items()),
            example["rarest_at"],
        ]
        for example in found["examples"]
    ]
    title = f"Mentions with conflicting labels: {found['count']:,}"
    header = ["Mention", "Labels (O: unlabelled)", "The rarest is at"]
    return Table(title, header, rows, _rest(found["count"], len(rows)), text_columns=(0, 1, 2))


def _inside_word(splits: Sequence[Mapping[str, Any]]) -> Table:
    count = sum(split["count"] for split in splits)
    rows = [[e["mention"], e["words"], e["where"]] for split in splits for e in split["examples"]]
    title = f"Spans that start or end inside a word: {count:,}"
    header = ["Mention", "Whole words", "Where"]
    return Table(title, header, rows, _rest(count, len(rows)), text_columns=(0, 1, 2))


def _strongest_shortcuts(found: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        [s["word"], s["tag"], f"{s['pmi']:.2f}", f"{s['count']:,}", f"{s['word_count']:,}"]
        for s in found
    ]
    header = ["Word", "Tag", "PMI", "With the tag", "In all"]
    note = "A model can tag these words without reading their context." if rows else "None."
    return Table("Strongest shortcuts in train", header, rows, note, text_columns=(0, 1))


def _rest(count: int, listed: int) -> str:
    return f"{count - listed:,} more; raise --top to list them." if count > listed else ""


def _short(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else text[: _QUOTED_CHARACTERS - 1] + "…"
