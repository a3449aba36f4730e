"""Writes records in the formats that `convert` offers, and counts what a format cannot hold."""

import collections
import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, TextIO, TypeGuard

from debias_jax.config.commands import FORMATS
from debias_jax.corpus import bioc_writer, mention_table
from debias_jax.corpus.files import PAGES, suffix
from debias_jax.corpus.label_studio import Project, tasks
from debias_jax.corpus.mention_table import HALVES, OTHER_FIELDS, OWN_FIELDS, SURROGATE, Losses
from debias_jax.corpus.page import page
from debias_jax.corpus.readers.item import AS_WRITTEN, FURTHER_COLUMNS, RELATION_LINES
from debias_jax.corpus.readers.layout import DOCSTART
from debias_jax.corpus.readers.rows import looks_quoted
from debias_jax.corpus.readers.spans import BREAK, as_listed, joined_ids
from debias_jax.corpus.record import OFFSET_FIELDS, TITLE_LENGTH, Record, Span, longest
from debias_jax.corpus.splitter import Splitter
from debias_jax.corpus.tags import bio_tags
from debias_jax.errors import InputError

_log = logging.getLogger(__name__)

# Lone surrogates have no UTF-8, and some readers of lines break at the others.
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")

_NOT_WRITTEN = (
    *("xls", "xlsx", "ods", "arrow", "spacy", "conllu"),
    *("iobes", "bioes", "bilou", "biluo", "bmes", "iob1", "conllx", "conllup", "xmi", "brat"),
    *("doc", "rtf", "tar", "pkl", "pickle", "feather", "tfrecord", "sqlite", "db"),
    *("nxml", "ann", "yml", "yaml", "md", "pdf", "docx", "zip"),
)
# The format that each suffix promises.
_PROMISED = (
    dict.fromkeys([".conll", ".bio", ".bio2", ".iob", ".iob2", ".tsv", ".tab"], "conll")
    | dict.fromkeys(PAGES, "html")
    | {".xml": "bioc", ".bioc": "bioc", ".biocxml": "bioc", ".biocjson": "bioc_json"}
    | {f".{name}": name for name in ("pubtator", "csv", "parquet", *_NOT_WRITTEN)}
)
_BIOC_JSON = re.compile(r"(?i)\.bioc\.json(\.\w+)?$")


def json_line(value: Any) -> str:
    """Returns JSON that is one line of valid UTF-8, whatever its strings hold."""
    text = json.dumps(value, ensure_ascii=False)
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def json_array(values: Iterable[Any]) -> Iterator[str]:
    """Yields one JSON list in pieces, with a value a line."""
    before = "[\n"
    for value in values:
        yield before + json_line(value)
        before = ",\n"
    yield "[]\n" if before == "[\n" else "\n]\n"


def format_for(output: str | None, to: str | None, among: Collection[str] = FORMATS) -> str:
    """Returns `to`, else the format that the output's name promises, else JSON Lines.

    Args:
        among: The formats that the command writes.
    """
    ending = re.sub(r"(?<=\.conll)[-_\d]+$", "", suffix(output or "-"))
    to = to or ("bioc" if _BIOC_JSON.search(output or "") else _PROMISED.get(ending, "jsonl"))
    to = "bioc_json" if to == "bioc" and ending in (".json", ".biocjson") else to
    if to not in among:
        choice = f", or give --to as one of {', '.join(among)}" * (len(among) > 1)
        raise InputError(
            f"the name promises {to}, which this command cannot write. End it in .jsonl{choice}.",
            output,
        )
    return to


def write(
    records: Iterable[Record],
    stream: TextIO,
    to: str = "jsonl",
    inputs: Sequence[str] = (),
    project: Project | None = None,
) -> None:
    """Writes the records as they come, then warns of what the format could not hold.

    Args:
        inputs: The files that they came from, which a page's title names.
        project: What is known of the project that tasks of Label Studio must fit.
    """
    losses = Losses()
    if to == "parquet":
        if stream.isatty():
            raise InputError("Parquet is binary. Give a file to write, with --output.")
        mention_table.write_parquet(records, stream.buffer, losses)
        return _warn(to, losses)
    # None of these does anything until it is read.
    pieces = {
        "jsonl": map(_jsonl, records),
        "conll": _conll(records, losses),
        "pubtator": _pubtator(records, losses),
        "label_studio": json_array(tasks(records, project or Project(), losses)),
        "csv": mention_table.as_csv(records, losses),
        "bioc": bioc_writer.as_xml(bioc_writer.documents(records, losses), losses),
        "bioc_json": _bioc_json(records, losses),
        "html": page(records, inputs),
    }
    return write_pieces(pieces[to], stream, to, losses)


def write_pieces(pieces: Iterable[str], stream: TextIO, to: str, losses: Losses) -> None:
    """Writes text, then warns of the losses that were counted in making it."""
    for text in pieces:
        if not text.isascii():
            text, count = SURROGATE.subn("\ufffd", text)
            losses[HALVES] += count
        stream.write(text)
    _warn(to, losses)


def _warn(to: str, losses: Losses) -> None:
    for what, count in (+losses).items():
        _log.warning("Writing %s: %s: %d.", to, what, count)


def _jsonl(record: Record) -> str:
    fields = record.to_json()
    if any(entity.extra for entity in record.entities):
        fields["entities"] = [entity.to_json() for entity in as_listed(record.entities)]
    return json_line(fields) + "\n"


def _bioc_json(records: Iterable[Record], losses: Losses) -> Iterator[str]:
    yield json_line({**bioc_writer.COLLECTION, "infons": {}}).removesuffix("}") + ', "documents": '
    yield from json_array(bioc_writer.documents(records, losses))
    yield "}\n"


def _conll(records: Iterable[Record], losses: Losses) -> Iterator[str]:
    document = None
    for whole in records:
        record = whole.with_entities(longest(whole.entities))
        left_out = len(whole.entities) - len(record.entities)
        losses["overlapping spans left out in favour of the longest"] += left_out
        partial = record.labelled_types is not None
        losses["partly labelled records that now seem wholly labelled"] += partial
        spans = _conll_words(record, losses)
        if not spans:
            losses["records without a word left out"] += 1
            continue
        words = [record.text[start:end] for start, end in spans]
        losses["texts whose spacing changed"] += " ".join(words) != record.text
        losses["ids left out"] += record.id is not None
        losses["concept ids left out"] += sum(len(entity.concepts) for entity in record.entities)
        _count_details(record, losses)
        losses["types whose spaces became underscores"] += sum(
            bool(re.search(r"\s", entity.type)) for entity in record.entities
        )
        if record.document != document:
            document = record.document
            losses["names of documents left out"] += bool(document and "#" not in document)
            yield f"{DOCSTART}\tO\n\n"
        tags = (re.sub(r"\s", "_", tag) for tag in bio_tags(spans, record.entities))
        yield "".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n"


def _conll_words(record: Record, losses: Losses) -> list[Span]:
    """Returns the words, cut wherever a row could not hold one or a span ends inside it."""
    text = record.text
    edges = collections.deque(edge for e in record.entities for edge in (e.start, e.end))
    words: list[Span] = []
    for start, end in _with_entities(Splitter().words(record), record):
        cuts = {start, end}
        while edges and edges[0] < end:
            cuts.add(max(edges.popleft(), start))
        losses["words split where a span starts or ends inside them"] += len(cuts) > 2
        breaks = [match.start() for match in BREAK.finditer(text, start, end)]
        # These would be read as the start of a document, and as a spreadsheet's quoting.
        breaks += [start + 1] if looks_quoted(text[start:end]) else []
        breaks += [start + m.start() + 1 for m in re.finditer(DOCSTART, text[start:end])]
        losses["words split because a row cannot hold them"] += bool(breaks)
        for cut in sorted(cuts.union(breaks))[1:]:
            if word := text[start:cut].strip():
                start = text.index(word[0], start)
                words.append((start, start + len(word)))
            start = cut
    return words


def _with_entities(words: Iterable[Span], record: Record) -> list[Span]:
    """Adds a word for each entity that touches none, such as one of invisible characters."""
    words = list(words)
    covered = bytearray(len(record.text))
    for start, end in words:
        covered[start:end] = b"\1" * (end - start)
    missed = [(e.start, e.end) for e in record.entities if not any(covered[e.start : e.end])]
    return sorted(words + missed)


def _pubtator(records: Iterable[Record], losses: Losses) -> Iterator[str]:
    def cell(value: str, forbidden: str) -> str:
        held = re.sub(forbidden, "_", BREAK.sub("_", value))
        losses["ids and types in which a separator became an underscore"] += held != value
        return held

    for number, record in enumerate(records, 1):
        text, breaks = BREAK.subn(" ", record.text)
        losses["line breaks and tabs that became spaces"] += breaks
        losses["lists of words left out"] += record.words is not None
        losses["document ids left out"] += record.document is not None
        name = cell(str(number if record.id in (None, "") else record.id), r'[\s|"\ufeff]')
        length = record.extra.get(TITLE_LENGTH)
        if type(length) is not int or not 0 <= length < len(text) - 1 or text[length] != " ":
            length = len(text)
        yield f"{name}|t|{text[:length]}\n{name}|a|{text[length + 1 :]}\n"
        for entity in as_listed(record.entities):
            concepts = joined_ids(entity) or (
                ";".join(cell(concept, "[|+;,]") for concept in entity.concepts) or "-1"
            )
            cells = [text[entity.start : entity.end], cell(entity.type, "\t"), concepts]
            further = entity.extra.get(FURTHER_COLUMNS)
            if _are_cells(further):
                cells += further
            yield "\t".join([name, str(entity.start), str(entity.end), *cells]) + "\n"
            losses[OWN_FIELDS] -= _are_cells(further) + (entity.extra.get(AS_WRITTEN) == concepts)
        relations = record.extra.get(RELATION_LINES)
        if isinstance(relations, list) and all(map(_is_relation, relations)):
            yield "".join("\t".join([name, *relation]) + "\n" for relation in relations)
            losses[OTHER_FIELDS] -= 1
        _count_details(record, losses)
        yield "\n"


def _are_cells(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(
        isinstance(cell, str) and not BREAK.search(cell) for cell in value
    )


def _is_relation(value: object) -> bool:
    """Whether it is one of PubTator's, which starts with its kind."""
    return _are_cells(value) and len(value) > 1 and value[0].lstrip()[:1].isalpha()


def _count_details(record: Record, losses: Losses) -> None:
    losses[OTHER_FIELDS] += len(record.extra.keys() - {*OFFSET_FIELDS})
    for entity in as_listed(record.entities):
        losses[OWN_FIELDS] += len(entity.extra)
        losses["scores left out"] += entity.score is not None
        losses["candidates left out"] += len(entity.candidates)
