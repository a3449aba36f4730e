"""JSON records with a text and character spans: ours, spaCy's, Prodigy's, doccano's and Rasa's."""

import dataclasses
import json
from typing import Any

from debias_jax.corpus.readers.fields import NEVER_ANNOTATED, score_of, take_words
from debias_jax.corpus.readers.spans import (
    RELATIONS,
    concept_ids,
    count_unheld,
    entities_in,
    offset,
)
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.errors import InputError

_SPAN_FIELDS = ("entities", "spans", "label", "labels", "annotations", "ents")
_STARTS = ("start", "start_offset", "begin")
_ENDS = ("end", "end_offset")
_TYPES = ("type", "label", "entity", "entity_group", "tag")


@dataclasses.dataclass(frozen=True)
class _Candidate:
    """An entry of a personal database, kept as it was written."""

    written: str

    def to_json(self) -> Any:
        return json.loads(self.written)


def read(source: Source, text: str, fields: dict[str, Any], where: str) -> list[Record]:
    """Returns the record, or nothing for a task that is no training data."""
    words = take_words(fields, len(text), where)
    if source.purpose is Purpose.TEXTS:
        if isinstance(fields.get("entities"), list):
            del fields["entities"]
        return [Record(text, words=words, origin=where)]
    spans = _spans(source, fields, where)
    if spans is None:
        return []
    mentions = [(_entity(source, text, span, where), where) for span in spans]
    return [Record(text, entities_in(source, text, mentions), words, origin=where)]


def _spans(source: Source, fields: dict[str, Any], where: str) -> list[Any] | None:
    lists = [name for name in fields if isinstance(fields[name], list)]
    names = [name for wanted in _SPAN_FIELDS for name in lists if name.casefold() == wanted]
    if "entities" not in names and ("answer" in fields or "_task_hash" in fields):
        return _prodigy_spans(source, fields, where)
    if not names:
        source.note(NEVER_ANNOTATED, where)
        return None
    name = names[0] if "entities" in names else next((n for n in names if fields[n]), names[0])
    spans = fields.pop(name)
    # doccano's relations point at its spans' ids, which the record does not keep.
    if any(isinstance(span, dict) and "id" in span for span in spans):
        _count_relations(source, fields, where)
    return spans


def _prodigy_spans(source: Source, fields: dict[str, Any], where: str) -> list[Any] | None:
    answer = str(fields.pop("answer", "")).lower()
    if answer != "accept" and source.purpose is Purpose.LABELS:
        refused = "tasks left out because they were rejected or ignored"
        source.note(refused if answer else NEVER_ANNOTATED, where)
        return None
    fields.pop("tokens", None)
    _count_relations(source, fields, where)
    spans = fields.pop("spans", None) or []
    if not isinstance(spans, list):
        raise InputError("'spans' is no list. Export the file again.", where)
    kept = [s for s in spans if not isinstance(s, dict) or s.get("answer", "accept") == "accept"]
    source.note("rejected spans left out", where, len(spans) - len(kept))
    return kept


def _count_relations(source: Source, fields: dict[str, Any], where: str) -> None:
    if isinstance(fields.get("relations"), list):
        source.note(RELATIONS, where, len(fields.pop("relations")))


def _entity(source: Source, text: str, span: Any, where: str) -> Entity:
    if isinstance(span, list) and len(span) >= 3:
        span = {"start": span[0], "end": span[1], "type": span[2]}
    if not isinstance(span, dict):
        raise InputError(
            'a span is neither [start, end, type] nor an object with "start", "end" and "type". '
            "Check that the file labels entities, and not whole texts.",
            where,
        )
    span = {name.casefold(): value for name, value in span.items() if value is not None}
    start, end, kind = (
        next((span[name] for name in names if name in span), None)
        for names in (_STARTS, _ENDS, _TYPES)
    )
    if isinstance(span.get("labels"), list) and span["labels"]:
        kind = span["labels"][0]
    if type(kind) is int:
        source.note("spans whose type is a number, which --type_map can name", where)
        kind = str(kind)
    start, end = offset(start, where), offset(end, where)
    count_unheld(source, span, text[start : min(end, start + 1000)], where)
    quoted, score, candidates = span.get("text"), span.get("score"), span.get("candidates")
    return Entity(
        start,
        end,
        kind if isinstance(kind, str) else "",
        quoted if isinstance(quoted, str) else "",
        score_of(score),
        _concepts(span.get("concepts", []), where),
        tuple(_Candidate(json.dumps(c)) for c in candidates)
        if isinstance(candidates, list)
        else (),
    )


def _concepts(value: Any, where: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return concept_ids(value)
    if not isinstance(value, list) or not all(type(item) in (str, int) for item in value):
        raise InputError('"concepts" is no list of ids. Write it as ["D003866"].', where)
    return tuple(map(str, value))
