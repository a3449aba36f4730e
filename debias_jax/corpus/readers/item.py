"""What readers share: the item that each yields, records of words, and the fields around a text."""

import dataclasses
import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVarTuple

from debias_jax.corpus.record import Entity, Record, Span, join_words
from debias_jax.corpus.source import Purpose, Source
from debias_jax.corpus.tags import find_spans
from debias_jax.errors import InputError

# Makes a record, or counts why there is none.
Make = Callable[[], Record | None]
_Args = TypeVarTuple("_Args")

_MIXED = "records that hold predictions where the first holds only labels, or the other way round"

# Where the text is looked for, in this order, unless --text_field says.
TEXT_NAMES = ("text", "sentence", "utterance", "content", "body")

# What else PubTator holds: a record's lines of relations, an entity's ids where they are not
# simply joined by bars, and its columns after the ids.
RELATION_LINES, AS_WRITTEN, FURTHER_COLUMNS = "relations", "concepts_as_written", "further_columns"

# How the first line of what `--to=csv` writes begins.
CSV_HEADER = "id,start,end,type,text,score,context,concepts,candidates,intent,document,origin"

EMPTY_WORDS = "empty words left out"
NEVER_ANNOTATED = "tasks left out because nobody has annotated them"

Fields = dict[str, Any]
# Makes a record from the fields and their `file:line`, and takes out those that it has used.
Part = Callable[[Source, Fields, str], Record | None]

# The keys that show a field to hold spans, Label Studio's results or Snips's pieces.
_SPAN_KEYS = ("start", "start_offset", "begin", "span", "result", "slot_name", "entity")
SPAN_FIELDS = ("entities", "spans", "label", "labels", "annotations", "ents")


@dataclasses.dataclass(frozen=True, slots=True)
class Item:
    """One text of a file. A record is made when asked for, so unwanted labels cannot stop a job.

    Attributes:
        where: `file:line`.
        text: Makes the record without entities.
        gold: Makes it with the file's labels, if the format has labels.
        predicted: Makes it with a model's entities, if the file has those beside the labels.
    """

    where: str
    text: Make
    gold: Make | None = None
    predicted: Make | None = None

    @classmethod
    def of(cls, where: str, make: Callable[[*_Args, bool], Record | None], *args: *_Args) -> "Item":
        """Returns an item with one set of entities, which `make(*args, False)` leaves out."""
        return cls(where, lambda: make(*args, False), lambda: make(*args, True))

    @classmethod
    def unlabelled(cls, record: Record) -> "Item":
        """Returns the item of a format that holds no entities."""
        return cls(record.origin, lambda: record)


def wanted(source: Source, item: Item) -> list[Record]:
    """Returns the records that the source is read for: one, a gold and a predicted one, or none."""
    if source.purpose is Purpose.TEXTS or item.gold is None:
        records = [item.text()]
    elif source.purpose is Purpose.LABELS:
        records = [item.gold()]
    elif source.purpose is Purpose.PREDICTIONS:
        records = [(item.predicted or item.gold)()]
        if records[0] and source.differs("predicted", item.predicted is None):
            source.note(_MIXED, item.where)
    elif gold := item.gold():
        if item.predicted is None:
            raise InputError(
                "this holds one set of entities, not gold and predicted ones. Give the gold file "
                "with --test, or name the two with --tag_column and --predicted_column.",
                item.where,
            )
        records = [gold, item.predicted()]
    else:
        records = []
    made = [record for record in records if record]
    return made if len(made) == len(records) else []


class Dialect(NamedTuple):
    """How one tool's JSON gives each record of an `Item`."""

    text: Part
    gold: Part
    predicted: Part | None = None


def tagged_record(source: Source, words: Sequence[str], tags: Sequence[str], where: str) -> Record:
    """Returns the record of words with one checked tag each. Empty words are left out."""
    spans = find_spans(tags, strict=source.strict, closed=source.closed_tags)
    if source.strict:
        lost = len(find_spans(tags)) - len(spans)
        source.note("ill-formed runs of tags that are no entities", where, lost)
    return word_record(words, spans, where)


def word_record(words: Sequence[str], spans: Sequence[tuple[int, int, str]], where: str) -> Record:
    """Returns the record of words, with each entity's first word, the one after it, and type."""
    words = [word.strip() for word in words]
    if not all(words):
        before = [0, *itertools.accumulate(bool(word) for word in words)]
        spans = [(before[a], before[b], kind) for a, b, kind in spans if before[a] < before[b]]
        spans, words = list(dict.fromkeys(spans)), [word for word in words if word]
    text, places = join_words(words)
    edges = ((places[first][0], places[stop - 1][1], kind) for first, stop, kind in spans)
    entities = tuple(Entity(start, end, kind, text[start:end]) for start, end, kind in edges)
    return Record(text, entities, places, origin=where)


def placed_in(text: str, record: Record) -> Record:
    """Moves a record's words into the text that they came from, if all stand there in order."""
    starts, ends, position = {}, {}, 0
    for start, end in record.words or ():
        position = text.find(record.text[start:end], position)
        if position < 0:
            return record
        starts[start], ends[end] = position, position + end - start
        position = ends[end]
    entities = tuple(
        dataclasses.replace(entity, start=starts[entity.start], end=ends[entity.end])
        for entity in record.entities
    )
    words = tuple(zip(starts.values(), ends.values(), strict=True))
    return Record(text, entities, words, origin=record.origin)


def text_field(source: Source, fields: Fields) -> str | None:
    """Returns the name of the field that holds the text, if there is one."""
    # doccano 1.4 calls the text "data".
    wanted = [source.options.text_field] if source.options.text_field else [*TEXT_NAMES, "data"]
    if isinstance(fields.get(wanted[0]), str):
        return wanted[0]
    if wanted[0] in fields:
        return None
    if is_ours(fields):
        wanted.append("text")
    names = {name.casefold(): name for name, value in fields.items() if isinstance(value, str)}
    return next((names[name.casefold()] for name in wanted if name.casefold() in names), None)


def is_ours(fields: Fields) -> bool:
    """What `predict` wrote has its own names for the fields that the flags chose in its input."""
    return isinstance(fields.get("text"), str) and isinstance(fields.get("entities"), list)


def passed_through(record: Record, fields: Mapping[str, Any]) -> Record:
    """Adds fields that we do not know. One with a name that the record uses gains `input_`."""
    if not fields:
        return record
    used = {"text", "entities"}
    used.update(name for name in ("id", "document", "words") if getattr(record, name) is not None)
    extra = {}
    for name, value in fields.items():
        if name in used:
            while name in fields or name in extra:
                name = f"input_{name}"
        extra[name] = value
    return dataclasses.replace(record, extra=extra)


def objects(value: Any, what: str, where: str) -> list[dict[str, Any]]:
    """Returns a field that must be a list of JSON objects, or absent."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"{what!r} is no list of objects. Export the file again.", where)
    return value


def score_of(value: Any) -> float | None:
    """Returns a confidence, or None if the value is no finite number."""
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None


def take_words(fields: dict[str, Any], length: int, where: str) -> tuple[Span, ...] | None:
    """Takes our `words`. A field of that name with anything but lists in it passes through."""
    words = fields.get("words")
    if not isinstance(words, list) or not all(isinstance(word, list) for word in words):
        return None
    position = 0
    for word in words:
        if list(map(type, word)) != [int, int] or not position <= word[0] < word[1] <= length:
            raise InputError(
                '"words" are not [start, end] pairs in order inside the text. Mend or remove them.',
                where,
            )
        position = word[1]
    return tuple((start, end) for start, end in fields.pop("words"))


def is_missing(value: object) -> bool:
    """Whether it stands for an empty cell: None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def with_listed_spans(fields: dict[str, Any], where: str) -> dict[str, Any]:
    """Turns spans that are stored as an object of lists, as `datasets` does, into a list."""
    for name, value in fields.items():
        if (
            type(value) is dict
            and name.casefold() in (*SPAN_FIELDS, "predictions", "data")
            and any(key.casefold() in _SPAN_KEYS for key in value)
            and any(isinstance(part, list) for part in value.values())
            and all(isinstance(part, list | None) for part in value.values())
        ):
            lists = {key: part for key, part in value.items() if part is not None}
            if len(set(map(len, lists.values()))) > 1:
                raise InputError(f'the lists in "{name}" differ in length. Mend them.', where)
            rows = zip(*lists.values(), strict=True)
            fields = fields | {name: [dict(zip(lists, row, strict=True)) for row in rows]}
    return fields


def plain(value: Any, feature: Any = None) -> Any:
    """Returns a value of Arrow, NumPy, pandas or `datasets` as JSON, each `ClassLabel` by name.

    Args:
        feature: What `datasets` says of the value, as JSON.
    """
    feature = {"feature": feature[0]} if isinstance(feature, list) else feature or {}
    value = value.tolist() if hasattr(value, "tolist") else value
    if is_missing(value):
        return None
    if isinstance(value, list | tuple):
        return [plain(item, feature.get("feature")) for item in value]
    if isinstance(value, Mapping):
        if "_type" in feature and "feature" in feature:
            # A sequence of objects is stored as an object of sequences.
            items = zip(*value.values(), strict=True)
            return plain([dict(zip(value, item, strict=True)) for item in items], feature)
        return {str(name): plain(item, feature.get(name)) for name, item in value.items()}
    if feature.get("_type") == "ClassLabel" and value in range(len(feature.get("names", ()))):
        return feature["names"][value]
    if feature.get("_type") == "Json" and isinstance(value, str):
        return json.loads(value)
    if isinstance(value, Entity):
        return plain(value.to_json())
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return value if isinstance(value, str | int | float) else str(value)
