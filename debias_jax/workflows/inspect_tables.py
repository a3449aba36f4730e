"""An audit, as tables for people."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from debias_jax.scoring.lengths import LENGTHS
from debias_jax.scoring.summary import label
from debias_jax.scoring.tables import Table, percent, render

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


def as_text(audit: Mapping[str, Any]) -> str:
    """Returns what `inspect` prints without `--json`."""
    return render(_tables(audit))


def _tables(audit: Mapping[str, Any]) -> Iterator[Table]:
    splits = audit["splits"]
    yield _sizes(splits)
    types = sorted({name for split in splits.values() for name in split["types"]})
    yield _spread("Entities by type", "Type", splits, "types", types)
    yield _spread("Entities by length", "Words", splits, "lengths", LENGTHS)
    if audit["overlap"]:
        yield _overlap(audit["overlap"])
    yield _conflicting_records(audit["conflicts"]["records"])
    yield _conflicting_mentions(audit["conflicts"]["mentions"])
    yield _inside_word([split["inside_word"] for split in splits.values()])
    yield _shortcuts(audit["shortcuts"])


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


def _shortcuts(found: Sequence[Mapping[str, Any]]) -> Table:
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
