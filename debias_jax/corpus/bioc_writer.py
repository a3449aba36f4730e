"""Writes BioC, as XML or as JSON. Offsets count characters from the start of each document."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from debias_jax.corpus import articles
from debias_jax.corpus.mention_table import Losses, link_fields, scalar
from debias_jax.corpus.readers.item import AS_WRITTEN, Fields
from debias_jax.corpus.readers.spans import as_listed, joined_ids
from debias_jax.corpus.record import Entity, Record

COLLECTION = {"source": "debias-jax", "date": "", "key": ""}

_NOT_XML = re.compile("[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]")


def documents(records: Iterable[Record], losses: Losses) -> Iterator[Fields]:
    """Yields each document as BioC's JSON has it. One without an id has its record's number."""
    numbered = enumerate(records, 1)
    for key, run in itertools.groupby(numbered, lambda one: one[1].document or one[0]):
        parts = [record for _, record in run]
        first, passages, offset, ids = parts[0], list[Fields](), 0, itertools.count(1)
        for record in parts:
            losses["lists of words left out"] += record.words is not None
            losses["rejected hits left out"] += len(record.rejected_hits)
            losses["candidates left out"] += sum(len(e.candidates) for e in record.entities)
            passages += _passages(record, offset, ids)
            offset += len(record.text) + 1
        yield {
            "id": str(key if first.document or first.id in (None, "") else first.id),
            "infons": _infons({n: first.extra.get(n) for n in (articles.YEAR, articles.JOURNAL)}),
            "passages": passages,
            "annotations": [],
            "relations": [],
        }


def as_xml(documents: Iterable[Fields], losses: Losses) -> Iterator[str]:
    """Yields a collection in pieces, with a document a line."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n'
    yield "<collection>" + "".join(f"<{k}>{v}</{k}>" for k, v in COLLECTION.items()) + "\n"
    for document in documents:
        text, count = _NOT_XML.subn(" ", tostring(_element("document", document), "unicode"))
        losses["control characters that became spaces"] += count
        # A parser would drop a bare carriage return, and so move the offsets after it.
        yield text.replace("\r", "&#13;") + "\n"
    yield "</collection>\n"


def _element(tag: str, fields: Fields) -> Element:
    """The fields are in the order that the DTD asks for."""
    element = Element(tag)
    for name, value in fields.items():
        if name == "infons":
            for key, text in value.items():
                SubElement(element, "infon", key=key).text = text
        elif isinstance(value, list):
            element.extend(_element(name.removesuffix("s"), one) for one in value)
        elif tag == "location" or (tag, name) == ("annotation", "id"):
            element.set(name, str(value))
        else:
            SubElement(element, name).text = str(value)
    return element


def _passages(record: Record, offset: int, ids: Iterator[int]) -> Iterator[Fields]:
    sections = _whole_entities(articles.sections_of(record), record.entities)
    ends = [*(start for start, _ in sections[1:]), len(record.text)]
    own = {name: value for name, value in record.extra.items() if name not in articles.FIELDS}
    own = {"id": record.id if record.document else None, **own}
    starts = [entity.start for entity in record.entities]
    for (start, section), end in zip(sections, ends, strict=True):
        inside = record.entities[
            bisect.bisect_left(starts, start) : bisect.bisect_left(starts, end)
        ]
        outermost = section.partition(articles.WITHIN)[0]
        kind = outermost if outermost in (articles.TITLE, articles.ABSTRACT) else "paragraph"
        text = record.text[start:end]
        yield {
            "infons": _infons({**own, "type": kind}) | {articles.SECTION: section},
            "offset": offset + start,
            "text": text if end == len(record.text) else text.removesuffix(" "),
            "sentences": [],
            "annotations": [_annotation(e, offset, next(ids)) for e in as_listed(inside)],
            "relations": [],
        }
        own = {}


def _whole_entities(
    sections: Sequence[articles.Section], entities: Sequence[Entity]
) -> list[articles.Section]:
    """Joins the passages that an entity crosses, since an annotation lies in one."""
    starts = [start for start, _ in sections]
    crossed = {
        start
        for e in entities
        for start in starts[bisect.bisect(starts, e.start) : bisect.bisect_left(starts, e.end)]
    }
    return [section for section in sections if section[0] not in crossed]


def _annotation(entity: Entity, offset: int, number: int) -> Fields:
    name, link_score = link_fields(entity)
    ours = {
        "type": entity.type,
        "identifier": joined_ids(entity) or "|".join(entity.concepts),
        "score": None if entity.score is None else round(entity.score, 6),
        "concept_name": name,
        "link_score": link_score,
    }
    return {
        "id": str(number),
        "infons": _infons({**entity.extra, AS_WRITTEN: None}) | _infons(ours),
        "locations": [{"offset": offset + entity.start, "length": entity.end - entity.start}],
        "text": entity.text,
    }


def _infons(fields: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(scalar(value)) for key, value in fields.items() if value not in (None, "")}
