"""Writes the table that has a row for each entity, as CSV for a spreadsheet or as Parquet."""

import bisect
import collections
import csv
import io
import itertools
import json
import re
import statistics
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from debias_jax.corpus import articles
from debias_jax.corpus.readers.item import CSV_HEADER, score_of
from debias_jax.corpus.record import INTENT_FIELDS, Entity, Record, shown_intent
from debias_jax.corpus.splitter import sentence_cuts
from debias_jax.corpus.table import as_text_cell

Losses = collections.Counter[str]
Row = list[Any]

OTHER_FIELDS, OWN_FIELDS = "other fields left out", "fields of entities left out"
HALVES = "halves of a character that became U+FFFD"
SURROGATE = re.compile("[\ud800-\udfff]")

_COLUMNS = (
    *CSV_HEADER.split(","),
    *("section", "sentence", "year", "journal", "concept_name", "link_score"),
)
_NUMBERS = {"start": "int64", "end": "int64", "year": "int32"}
_NUMBERS |= {"score": "float64", "link_score": "float64"}
# Characters on each side of a mention. A whole document in each row would outgrow a cell.
_CONTEXT, _SENTENCE = 100, 1000
# The entities of so many records show which fields of their own need a column.
_LOOKAHEAD, _MOST_FIELDS = 1000, 100
_GROUP_ROWS = 10_000
# Some spreadsheets trim a cell first, and some take full-width signs for their own. Where lists
# are parted by semicolons, Excel overlooks our quotes, and starts cells in the middle of ours.
_HIDDEN_FORMULA = re.compile(r'(?:^[\s"]*+|[;\t\r\n]"*+)(?=[=+\-@＝＋－＠])')


def as_csv(records: Iterable[Record], losses: Losses) -> Iterator[str]:
    """Yields the table's lines, in which no cell can run as a formula."""
    own, rows = _table(records, losses)
    # Without the byte order mark, Excel reads UTF-8 as the system's own code page.
    yield "\ufeff" + ",".join(_COLUMNS) + (f",{_line(map(_guarded, own))}" if own else "\n")
    for cells in rows:
        guarded = [_guarded(cell) if isinstance(cell, str) else cell for cell in cells]
        losses["rows with an apostrophe before what would be a formula"] += guarded != cells
        yield _line(guarded)


def write_parquet(records: Iterable[Record], stream: BinaryIO, losses: Losses) -> None:
    """Writes a group of rows at a time. Types are fixed, so that the shards of a job agree."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def text(cell: object) -> str | None:
        held = "" if cell is None else str(cell)
        if not held.isascii():
            held, count = SURROGATE.subn("\ufffd", held)
            losses[HALVES] += count
        return held or None

    own, rows = _table(records, losses)
    names = [*_COLUMNS, *(text(name) or "" for name in own)]
    schema = pa.schema([(name, _NUMBERS.get(name, "string")) for name in names])
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        while columns := list(zip(*itertools.islice(rows, _GROUP_ROWS), strict=True)):
            arrays = [
                pa.array(cells if field.name in _NUMBERS else list(map(text, cells)), field.type)
                for field, cells in zip(schema, columns, strict=True)
            ]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def link_fields(entity: Entity) -> tuple[str, float | None]:
    """Returns the names of the entity's concepts, joined by bars, and the score of their link."""
    chosen: dict[str, dict[str, Any]] = {}
    for fields in _candidates(entity) if entity.concepts else ():
        ids = fields.get("ids")
        if isinstance(ids, list) and ids and ids[0] in entity.concepts:
            chosen.setdefault(ids[0], fields)
    names = (str(one.get("preferred_name") or one.get("name", "")) for one in chosen.values())
    scores = [score for one in chosen.values() if (score := score_of(one.get("score"))) is not None]
    return "|".join(names), round(statistics.fmean(scores), 6) if scores else None


def scalar(value: object) -> object:
    """Returns a value as one cell: a list, an object or a truth value becomes JSON."""
    plain = value is None or type(value) in (str, int, float)
    return value if plain else json.dumps(value, ensure_ascii=False)


def _table(records: Iterable[Record], losses: Losses) -> tuple[list[str], Iterator[Row]]:
    """Returns the names of the columns after ours, and the rows."""
    records = iter(records)
    first = list(itertools.islice(records, _LOOKAHEAD))
    found = (name for record in first for entity in record.entities for name in entity.extra)
    own = list(dict.fromkeys(found))[:_MOST_FIELDS]

    def rows(records: Iterable[Record]) -> Iterator[Row]:
        for number, record in enumerate(records, 1):
            losses["records without an entity, which have no row"] += not record.entities
            losses[OTHER_FIELDS] += len(record.extra.keys() - {*articles.FIELDS, *INTENT_FIELDS})
            losses["rejected hits left out"] += len(record.rejected_hits)
            for entity, cells in zip(record.entities, _rows(record, number), strict=False):
                losses[OWN_FIELDS] += len(entity.extra.keys() - own)
                yield [*cells, *(scalar(entity.extra.get(name)) for name in own)]

    names = [f"input_{name}" if name in _COLUMNS else name for name in own]
    return names, rows(itertools.chain(first, records))


def _rows(record: Record, number: int) -> Iterator[Row]:
    """A record without an id has its number. An article that is one record is a document."""
    name = number if record.id in (None, "") else record.id
    is_article = not record.extra.keys().isdisjoint(articles.FIELDS)
    document = record.document or (record.id if is_article else None)
    text, sections = record.text, articles.sections_of(record)
    edges = [0, *sentence_cuts(record), len(text)]
    year = articles.year_in(record.extra.get(articles.YEAR))
    for entity in record.entities:
        first = edges[bisect.bisect_right(edges, entity.start) - 1]
        last = edges[bisect.bisect_left(edges, entity.end)]
        yield [
            *(name, entity.start, entity.end, entity.type, entity.text),
            None if entity.score is None else round(entity.score, 6),
            _around(text, entity, _CONTEXT, 0, len(text)),
            "|".join(entity.concepts),
            "|".join(str(one.get("name", one.get("id", ""))) for one in _candidates(entity)),
            *(shown_intent(record), document, record.origin),
            articles.section_at(sections, entity.start),
            _around(text, entity, _SENTENCE, first, last),
            *(year, scalar(record.extra.get(articles.JOURNAL)), *link_fields(entity)),
        ]


def _around(text: str, entity: Entity, reach: int, first: int, last: int) -> str:
    """Returns the text from `first` to `last` on one line, cut short far from the entity."""
    start, end = max(entity.start - reach, first), min(entity.end + reach, last)
    return "…" * (start > first) + " ".join(text[start:end].split()) + "…" * (end < last)


def _candidates(entity: Entity) -> Iterator[dict[str, Any]]:
    """A file's candidates pass through unchecked, so they may be anything."""
    for fields in (candidate.to_json() for candidate in entity.candidates):
        yield fields if isinstance(fields, dict) else {"name": fields}


def _line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells)
    return line.getvalue()


def _guarded(text: str) -> str:
    return _HIDDEN_FORMULA.sub(r"\g<0>'", as_text_cell(text))
