"""JSON records that list their entities, by characters or by words.

Character spans are ours, spaCy's, Prodigy's, doccano's and Rasa's. Words come with their tags, as
in Hugging Face datasets, or with GLiNER's spans.
"""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

from debias_jax.corpus.readers.item import (
    EMPTY_WORDS,
    NEVER_ANNOTATED,
    SPAN_FIELDS,
    Dialect,
    Fields,
    Part,
    is_ours,
    objects,
    placed_in,
    score_of,
    tagged_record,
    take_words,
    text_field,
    word_record,
)
from debias_jax.corpus.readers.spans import (
    REPEATS,
    as_written,
    concept_ids,
    entities_in,
    implied_quote,
    offset,
    with_overlaps,
)
from debias_jax.corpus.record import LABELLED_TYPES, REJECTED_SPANS, Entity, Record, as_spans
from debias_jax.corpus.source import Source
from debias_jax.corpus.tags import checked_tag, closes_entities, is_io_scheme
from debias_jax.errors import InputError

_STARTS = ("start", "start_offset", "begin")
_ENDS = ("end", "end_offset")
_TYPES = ("type", "label", "entity", "entity_group", "tag")
# These hold the mention. The others often do, but may hold another form, as Rasa's synonyms do.
_QUOTES = ("mention", "surface", "quote", "span_text", "entity_text", "surface_form")
_LIKE_QUOTES = ("value", "word", "name")
# Prodigy's verdict, and its places among tokens that the record does not keep.
_PRODIGYS = ("answer", "token_start", "token_end")
# Prodigy's interfaces that ask about a suggested span, and those that ask about the whole text.
_SPAN_VIEWS, _TEXT_VIEWS = ("ner", "spans"), ("classification", "choice", "text")

_WORDS = ("tokens", "words", "tokenized_text", "token", "word", "sentence", "text")
_TAGS = (
    *("ner_tags", "ner", "ner_labels", "tags", "labels", "bio_tags", "word_labels"),
    *("tag", "label", "entities"),
)
_PREDICTED = ("predictions", "predicted", "predicted_tags", "pred_tags", "prediction", "pred")


@dataclasses.dataclass(frozen=True)
class _Candidate:
    """An entry of a personal database, kept as it was written."""

    written: str

    def to_json(self) -> Any:
        return json.loads(self.written)


def span_dialect(source: Source, fields: Fields) -> Dialect | None:
    """Returns how to read any record that has a text."""
    if text_field(source, fields) is None:
        return None
    if span_names(fields)[:1] == ["entities"] or not fields.keys() & {"answer", "_task_hash"}:
        return Dialect(_text, _reading(_spans))
    # What nobody has accepted as a text's labels is still a model's suggestion.
    labels = _answer(fields) == "accept" and fields.get("_view_id") not in _SPAN_VIEWS + _TEXT_VIEWS
    return Dialect(_text, _prodigy_labels, None if labels else _reading(_prodigy_spans))


def span_names(fields: Fields) -> list[str]:
    """Returns the fields that may list spans, the likeliest first."""
    lists = [name for name in fields if isinstance(fields[name], list)]
    return [name for wanted in SPAN_FIELDS for name in lists if name.casefold() == wanted]


def token_dialect(source: Source, fields: Fields) -> Dialect | None:
    """Returns how to read a record that has words, and either their labels or no other text."""
    chosen = source.options.word_column
    words = _list_field(fields, [chosen] if chosen else _WORDS, (str,))
    if words is None:
        return None
    text = functools.partial(_untagged, words)
    if words == "tokenized_text" and _list_field(fields, ["ner"], (list,)) == "ner":
        return None if is_ours(fields) else Dialect(text, _gliner)
    tags = tag_field(source, fields)
    # What `predict` wrote still holds its input's tags, among the fields that passed through.
    ours = isinstance(fields.get("entities"), list) and tags != "entities"
    if text_field(source, fields) is not None and (tags is None or not fields[tags] or ours):
        return None
    chosen = source.options.predicted_column
    second = _list_field(fields, [chosen] if chosen else _PREDICTED, (str, int))
    predicted = functools.partial(tagged, words, second) if second not in (None, tags) else None
    return Dialect(text, functools.partial(tagged, words, tags), predicted)


def tag_field(source: Source, fields: Fields) -> str | None:
    """Returns the name of the field that lists the gold tags, if there is one."""
    chosen = source.options.tag_column
    return _list_field(fields, [chosen] if chosen else _TAGS, (str, int))


def holds_tags(source: Source, name: str) -> bool:
    """Whether a field of this name would be taken for gold or predicted tags."""
    flags = (source.options.tag_column or "", source.options.predicted_column or "")
    return name.casefold() in (*_TAGS, *_PREDICTED, *map(str.casefold, flags))


def tagged(name: str, field: str | None, source: Source, fields: Fields, where: str) -> Record:
    """Returns the record of the words in the field `name`, with the tags in `field`."""
    if field is None or field == name:
        raise InputError(
            "the record has words but no list of tags. Name their field with --tag_column.", where
        )
    words = fields.pop(name)
    tags = _tags(source, fields.pop(field), len(words), where)
    source.closed_tags = source.closed_tags or closes_entities(tags)
    return _finished(source, fields, words, tagged_record(source, words, tags, where))


def _text(source: Source, fields: Fields, where: str) -> Record:
    text = fields.pop(text_field(source, fields) or "")
    if isinstance(fields.get("entities"), list):
        del fields["entities"]
    return Record(text, words=take_words(fields, len(text), where), origin=where)


def _reading(find: Callable[[Source, Fields, str], list[Any] | None]) -> Part:
    """Returns what makes a record of the spans that `find` takes, unless it finds no list."""

    def read(source: Source, fields: Fields, where: str) -> Record | None:
        text = fields.pop(text_field(source, fields) or "")
        words = take_words(fields, len(text), where)
        if (spans := find(source, fields, where)) is None:
            return None
        mentions = [(e, where) for span in spans for e in _entities(source, text, span, where)]
        return Record(text, entities_in(source, text, mentions), words, origin=where)

    return read


def _spans(source: Source, fields: Fields, where: str) -> list[Any] | None:
    names = span_names(fields)
    if not names:
        source.note(NEVER_ANNOTATED, where)
        return None
    name = names[0] if "entities" in names else next((n for n in names if fields[n]), names[0])
    return list(fields.pop(name))


def _answer(fields: Fields) -> str:
    return str(fields.get("answer", "")).lower()


def _prodigy_labels(source: Source, fields: Fields, where: str) -> Record | None:
    """A yes or a no to a suggested span says nothing of the text's other words."""
    answer, asks = _answer(fields), fields.get("_view_id") in _SPAN_VIEWS
    spans = objects(fields.get("spans"), "spans", where) if asks else []
    # A no to several spans does not say which of them is wrong.
    if not (spans and (answer == "accept" or (answer == "reject" and len(spans) == 1))):
        return _reading(_accepted_spans)(source, fields, where)
    rejected = [s for s in spans if s.get("answer", answer) == "reject"]
    accepted = [s for s in spans if s.get("answer", answer) == "accept"]
    fields |= {"spans": accepted, LABELLED_TYPES: []}
    record = _reading(_prodigy_spans)(source, fields, where)
    if record and rejected:
        found = [(e, where) for s in rejected for e in _entities(source, record.text, s, where)]
        fields[REJECTED_SPANS] = as_spans(entities_in(source, record.text, found))
    return record


def _accepted_spans(source: Source, fields: Fields, where: str) -> list[Any] | None:
    if _answer(fields) != "accept":
        refused = "tasks left out because they were rejected or ignored"
        source.note(refused if _answer(fields) else NEVER_ANNOTATED, where)
        return None
    if fields.get("_view_id") in _TEXT_VIEWS:
        raise InputError(
            "this task of Prodigy's asks about the whole text, and says nothing of its entities. "
            "Leave such tasks out with --on_error=skip.",
            where,
        )
    return _prodigy_spans(source, fields, where)


def _prodigy_spans(source: Source, fields: Fields, where: str) -> list[Any]:
    fields.pop("answer", None)
    fields.pop("tokens", None)
    spans = fields.pop("spans", None) or []
    if not isinstance(spans, list):
        raise InputError("'spans' is no list. Export the file again.", where)
    kept = [s for s in spans if not isinstance(s, dict) or s.get("answer", "accept") == "accept"]
    source.note("rejected spans left out", where, len(spans) - len(kept))
    return [
        {k: v for k, v in s.items() if k not in _PRODIGYS} if isinstance(s, dict) else s
        for s in kept
    ]


def _entities(source: Source, text: str, span: Any, where: str) -> list[Entity]:
    """Returns an entity for each of the span's labels."""
    if isinstance(span, list) and len(span) >= 3:
        span = {"start": span[0], "end": span[1], "type": span[2]}
    if not isinstance(span, dict):
        raise InputError(
            'a span is neither [start, end, type] nor an object with "start", "end" and "type". '
            "Check that the file labels entities, and not whole texts.",
            where,
        )
    rest = dict(span)
    spelling = {name.casefold(): name for name in reversed(span) if span[name] is not None}

    def take(*names: str, kind: Any = object) -> Any:
        """Takes the first of the fields that holds such a value. What stays passes through."""
        for name in names:
            if name not in spelling:
                rest.pop(name, None)
            elif isinstance(rest[spelling[name]], kind):
                return rest.pop(spelling[name])
        return None

    start, end, quoted = take(*_STARTS), take(*_ENDS), take("text", kind=str)
    if start is None and end is None and len(pair := take("span", kind=list) or []) == 2:
        (start, end), quoted = pair, quoted or take("name", kind=str)
    start, end = offset(start, where), offset(end, where)
    named = take(*_TYPES)
    # Label Studio's spans have the type "labels".
    kinds = (named in (None, "", "labels") and take("labels", kind=list)) or [named]
    numbers = sum(type(kind) is int for kind in kinds)
    source.note("spans whose type is a number, which --type_map can name", where, numbers)
    score, concepts = score_of(take("score", kind=int | float)), take("concepts")
    candidates = tuple(_Candidate(json.dumps(c)) for c in take("candidates", kind=list) or ())
    return [
        Entity(
            start,
            end,
            str(kind) if type(kind) in (str, int) else "",
            quoted or _quote(text, start, end, rest),
            score,
            _concepts([] if concepts is None else concepts, where),
            candidates,
            rest | as_written(concepts) if isinstance(concepts, str) else rest,
        )
        for kind in kinds
    ]


def _quote(text: str, start: int, end: int, fields: Fields) -> str:
    """Returns the mention that some other field than `text` shows the offsets to miss."""
    for name, value in fields.items():
        key = name.casefold()
        quotes = key in (*_QUOTES, *_LIKE_QUOTES) and isinstance(value, str)
        if quotes and implied_quote(text, start, end, value, literal=key in _QUOTES):
            return str(value)
    return ""


def _concepts(value: Any, where: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return concept_ids(value)
    if not isinstance(value, list) or not all(type(item) in (str, int) for item in value):
        raise InputError('"concepts" is no list of ids. Write it as ["D003866"].', where)
    return tuple(map(str, value))


def _list_field(
    fields: dict[str, Any], wanted: Sequence[str], kinds: tuple[type, ...]
) -> str | None:
    lists = {name.casefold(): name for name, value in fields.items() if isinstance(value, list)}
    for name in wanted:
        found = lists.get(name.casefold())
        if found is not None and all(type(item) in kinds for item in fields[found]):
            return found
    return None


def _untagged(name: str, source: Source, fields: Fields, where: str) -> Record:
    return _finished(source, fields, fields[name], word_record(fields[name], [], where))


def _gliner(source: Source, fields: Fields, where: str) -> Record:
    """A span is its first word, its last word, and its type."""
    words, spans = fields.pop("tokenized_text"), []
    for span in fields.pop("ner"):
        first, last = (offset(edge, where) for edge in [*span, None, None][:2])
        kinds = span[2] if len(span) == 3 and isinstance(span[2], list) else span[2:3]
        named = kinds and all(isinstance(kind, str) and kind.strip() for kind in kinds)
        if not named or not 0 <= first <= last < len(words):
            raise InputError(
                f"the span of words {first} to {last} has no type, or does not lie in its "
                f"{len(words)} words. Write [first, last, type], counting from 0, last included.",
                where,
            )
        spans += [(first, last + 1, kind.strip()) for kind in kinds]
    source.note(REPEATS, where, len(spans) - len(set(spans)))
    record = word_record(words, list(dict.fromkeys(spans)), where)
    return _finished(source, fields, words, with_overlaps(source, record, record.entities))


def _finished(source: Source, fields: Fields, words: list[str], record: Record) -> Record:
    """Counts the empty words, and gives the record the text that came with them, if any."""
    source.note(EMPTY_WORDS, record.origin, sum(not word.strip() for word in words))
    if (name := text_field(source, fields)) is None:
        return record
    record = placed_in(fields[name], record)
    if record.text == fields[name]:
        del fields[name]
    return record


def _tags(source: Source, values: list[str | int], words: int, where: str) -> list[str]:
    if len(values) != words:
        raise InputError(f"there are {words} words but {len(values)} tags. Give one a word.", where)
    tags = [str(value).strip() for value in values]
    io = is_io_scheme(source.labels or tags)
    known = {tag: checked_tag(tag, source.labels, where, io=io) for tag in dict.fromkeys(tags)}
    return [known[tag] for tag in tags]
