"""Reads BioC, as XML or as JSON. A document is one record, which says where its passages start."""

import bisect
import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from debias_jax.corpus import articles, table
from debias_jax.corpus.readers import spans, xml
from debias_jax.corpus.readers.item import Fields, Item, objects, text_field
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.source import Source
from debias_jax.errors import InputError

ROOTS = ("collection", "document")
# The keys under which a collection in JSON lists its documents.
LISTS = ("documents", "PubTator3")

_COLLECTION = re.compile(
    r'(?s)[\s\[]*+\{(?:(?!"text").)*?"(?:documents|PubTator3)"\s*+:\s*+\[\s*+(?:\]|(?=\{))'
)
_CONCEPT_KEYS = {"identifier", "conceptid", "concept", "cui", "mesh", "meshid", "omim", "umls"}
_CONCEPT_KEYS |= {"ncbigene", "ncbitaxonomy", "ncbigeneidentifier", "identifiers"}
_SECTIONS = {"title": articles.TITLE, "front": articles.TITLE, "abstract": articles.ABSTRACT}
# PubTator gives the journal as a whole citation.
_AFTER_JOURNAL = re.compile(r"[.;] ?[12]\d{3}\b")
# A wider gap between passages is closed, not filled with spaces.
_WIDEST_GAP = 100
# Counting a passage's bytes for each of its mentions is only cheap up to here.
_LONGEST_RECOUNT = 50_000


@dataclasses.dataclass(frozen=True)
class _Piece:
    """A passage or sentence: its offset by the file's count, and its position in our text.

    One that is left out of the text has no position.
    """

    offset: int
    position: int | None
    text: str


def is_collection(head: str) -> bool:
    """Whether the text starts as a collection in JSON, or as a list of them."""
    found = _COLLECTION.match(head)
    if found and found[0].endswith("]"):
        return '"key"' in found[0] or "PubTator3" in found[0]
    return bool(found) and '"passages"' in head and '"offset"' in head


def is_document(source: Source, value: Any) -> bool:
    """Whether a JSON value is a document, and no record with a field called `passages`."""
    passages = value.get("passages") if isinstance(value, dict) else None
    if passages is None or value.get(text_field(source, value)):
        return False
    return isinstance(passages, list) and all(type(p) is dict and "offset" in p for p in passages)


def item(source: Source, document: Fields, where: str) -> Item:
    """Returns the item of a document, whose passages are annotated at offsets in the whole."""
    return Item.of(where, _record, source, document, where)


def read_xml(source: Source) -> Iterator[Item]:
    """Yields an item for each document."""
    for document, where in xml.elements(source, {"document"}):
        yield item(source, _as_json(document), where)


def _as_json(element: Element) -> Fields:
    fields: Fields = {**element.attrib, "infons": {}}
    for child in element:
        if child.tag == "infon":
            fields["infons"][child.get("key", "")] = child.text or ""
        elif child.tag in ("id", "offset", "text"):
            fields[child.tag] = child.text or ""
        elif child.tag in ("passage", "sentence", "annotation", "location", "relation"):
            if not isinstance(fields.get(f"{child.tag}s"), list):
                fields[f"{child.tag}s"] = []
            fields[f"{child.tag}s"].append(_as_json(child))
    return fields


def _record(source: Source, document: Fields, where: str, labelled: bool) -> Record:
    def listed(parent: Fields, name: str) -> list[Fields]:
        return objects(parent.get(name), name, where)

    passages = listed(document, "passages")
    pieces: dict[int, _Piece] = {}
    parts, sections, length = [], list[articles.Section](), 0
    for passage in passages:
        section = _section(passage)
        source.note("passages of a list of references left out", where, section is None)
        position = None
        for element in [passage] if passage.get("text") else listed(passage, "sentences"):
            if not (text := _text(element, where)):
                continue
            start = spans.offset(element.get("offset"), where)
            if section is None:
                pieces[id(element)] = _Piece(start, None, text)
                continue
            gap = start - length if 0 < start - length <= _WIDEST_GAP else min(length, 1)
            if position is None:
                sections.append((length + gap if sections else 0, section))
            position = length + gap
            pieces[id(element)] = _Piece(start, position, text)
            parts += [" " * gap, text]
            length = position + len(text)
    text, mentions = "".join(parts), []
    sentences = (sentence for passage in passages for sentence in listed(passage, "sentences"))
    ordered = sorted(pieces.values(), key=lambda piece: piece.offset) or [_Piece(0, 0, "")]
    for parent in (document, *passages, *sentences) if labelled else ():
        source.note(spans.RELATIONS, where, len(listed(parent, "relations")))
        around = [pieces[id(parent)]] if id(parent) in pieces else ordered
        for annotation in listed(parent, "annotations"):
            mentions += _mentions(source, text, annotation, around, where)
    extra = articles.section_fields(sections) | _published(document, passages)
    identifier = str(document.get("id") or document.get("pmid") or "").strip() or None
    entities = spans.entities_in(source, text, mentions)
    return Record(text, entities, id=identifier, extra=extra, origin=where)


def _text(element: Fields, where: str) -> str:
    text = element.get("text") or ""
    if not isinstance(text, str):
        raise InputError('a "text" is no string. Export the file again.', where)
    return text


def _infons(element: Fields) -> Fields:
    infons = element.get("infons")
    return infons if isinstance(infons, dict) else {}


def _by_key(element: Fields) -> dict[str, str]:
    plain = ((k, v) for k, v in _infons(element).items() if type(v) in (str, int))
    return {table.column_key(key): str(value) for key, value in plain}


def _section(passage: Fields) -> str | None:
    """Returns the name of the passage's section, or None for a reference."""
    infons = _by_key(passage)
    if "REF" in (infons.get("sectiontype"), infons.get("type", "").upper()):
        return None
    name = infons.get("section", infons.get("sectiontype") or infons.get("type", ""))
    return _SECTIONS.get(name.lower(), name)


def _published(document: Fields, passages: Sequence[Fields]) -> Fields:
    own = _by_key({"infons": document})
    first = _by_key(passages[0]) if passages and _section(passages[0]) is not None else {}
    infons = first | _by_key(document) | own
    journal = _AFTER_JOURNAL.split(infons.get("journal", ""))[0].strip()
    return articles.published(infons.get("year") or own.get("date"), journal)


def _mentions(
    source: Source, text: str, annotation: Fields, pieces: Sequence[_Piece], where: str
) -> list[spans.Mention]:
    locations = [
        (spans.offset(location.get("offset"), where), spans.offset(location.get("length"), where))
        for location in objects(annotation.get("locations"), "locations", where)
    ]
    if not any(length for _, length in locations):
        source.note("annotations of a whole document, with no location, left out", where)
        return []
    index = bisect.bisect_right(pieces, locations[0][0], key=lambda piece: piece.offset)
    piece = pieces[max(index - 1, 0)]
    if (position := piece.position) is None:
        source.note("annotations of references left out", where)
        return []
    starts = [(start - piece.offset + position, length) for start, length in locations]
    entity = _entity(annotation, where)
    found = spans.envelope(source, text, entity, [(a, a + length) for a, length in starts], where)
    if not spans.quotes(text, found):
        found = _recounted(source, text, found, piece, position, where)
    return [(found, where)]


def _entity(annotation: Fields, where: str) -> Entity:
    """Returns the annotation's entity, which is not yet placed."""
    infons = _by_key(annotation)
    ids = [value for key, value in infons.items() if key in _CONCEPT_KEYS and value]
    concepts = tuple(concept for field in ids for concept in spans.concept_ids(field))
    extra = spans.as_written("|".join(ids)) | {
        name: value
        for name, value in _infons(annotation).items()
        if (key := table.column_key(name)) != "type" and key not in _CONCEPT_KEYS
    }
    score = None
    if re.fullmatch(r"[01](\.\d+)?(e-\d+)?", str(extra.get("score"))):
        score = float(extra.pop("score"))
    quoted = _text(annotation, where)
    return Entity(0, 0, infons.get("type", ""), quoted, score, concepts, extra=extra)


def _recounted(
    source: Source, text: str, entity: Entity, piece: _Piece, position: int, where: str
) -> Entity:
    """Some BioC writers count UTF-8 bytes, and some count from the start of the passage."""
    edges = [entity.start - position, entity.end - position]
    readings = {"from their passage": [edge + piece.offset for edge in edges]}
    if len(piece.text) <= _LONGEST_RECOUNT:
        encoded = piece.text.encode(errors="replace")
        readings["bytes"] = [len(encoded[:edge].decode(errors="ignore")) for edge in edges]
    for unit, (start, end) in readings.items():
        other = dataclasses.replace(entity, start=position + start, end=position + end)
        if spans.quotes(text, other):
            source.note(f"spans whose offsets counted {unit} and were repaired", where)
            return other
    return entity
