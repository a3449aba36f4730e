"""Records and their entities: the one immutable type that carries text through the product."""

import bisect
import dataclasses
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from debias_jax.errors import InputError

Span = tuple[int, int]

# The type given to bare B, I and O tags.
UNTYPED = "ENTITY"
REJECTED_HITS = "rejected_hits"
# The field that says where an article's title ends, so that PubTator can be written again.
TITLE_LENGTH = "title_length"
# The field that lists where each passage of a longer article starts, with its section's name.
SECTION_STARTS = "section_starts"
# The fields of a record that is only partly labelled.
LABELLED_TYPES, REJECTED_SPANS = "labelled_types", "rejected_spans"
OFFSET_FIELDS = (TITLE_LENGTH, SECTION_STARTS, REJECTED_SPANS)
INTENT_FIELDS = ("intent", "intent_score", "intent_ranking")
_START, _END = operator.itemgetter(0), operator.itemgetter(1)


@dataclasses.dataclass(frozen=True, slots=True)
class Entity:
    """A typed span of characters, end exclusive.

    Attributes:
        text: The mention. The record that holds the entity fills it in.
        score: The model's confidence, from 0 to 1.
        concepts: Knowledge-base ids, such as MeSH's.
        candidates: The entries of a personal database that the mention may stand for.
        extra: What else its file says of it, such as `negated` or Rasa's `role`.
    """

    start: int
    end: int
    type: str
    text: str = ""
    score: float | None = None
    concepts: tuple[str, ...] = ()
    candidates: tuple[Any, ...] = ()
    extra: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False, repr=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the entity as it stands in JSON Lines."""
        fields: dict[str, Any] = {
            "start": self.start,
            "end": self.end,
            "type": self.type,
            "text": self.text,
        }
        if self.score is not None:
            fields["score"] = round(self.score, 6)
        if self.concepts:
            fields["concepts"] = list(self.concepts)
        if self.candidates:
            fields["candidates"] = [candidate.to_json() for candidate in self.candidates]
        for name, value in self.extra.items():
            fields.setdefault(name, value)
        return fields


class Task(NamedTuple):
    """A task of Label Studio, as a full export has it. Its text is `fields["data"][key]`."""

    fields: Mapping[str, Any]
    key: str

    @property
    def annotations(self) -> list[Any]:
        """What people did with the task, even if they cancelled it."""
        return objects_in(self.fields.get("annotations", self.fields.get("completions")))

    def span_results(self) -> Iterator[Mapping[str, Any]]:
        """Yields the results that label a span. It passes over bad ones, which a reader refuses."""
        for part in ("annotations", "completions", "drafts", "predictions"):
            for attempt in objects_in(self.fields.get(part)):
                for result in objects_in(attempt.get("result")):
                    value = result.get("value")
                    if isinstance(value, dict) and isinstance(value.get("labels"), list):
                        yield result


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    """A text, untouched, with its entities in order. Of two that start together, the longer leads.

    Attributes:
        words: The words' spans, where the file gave words. Otherwise the splitter finds them.
        document: Names the document that the record is a part of.
        extra: Fields of the input that we do not know. They are written out again unchanged.
        origin: `file:line`, for messages.
        rejected_hits: The places where the text spells a name of a personal database, and the
            model found no entity. Each has its candidates.
        task: The task of Label Studio that it was read from, which `--to=label_studio` keeps.
        tagged_words: The words that a model found, until consistency has used them.
        source: The file or the named dataset that its labels came from.
    """

    text: str
    entities: tuple[Entity, ...] = ()
    words: tuple[Span, ...] | None = None
    id: str | int | None = None
    document: str | None = None
    extra: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    origin: str = dataclasses.field(default="", compare=False, repr=False)
    rejected_hits: tuple[Entity, ...] = dataclasses.field(default=(), repr=False)
    task: Task | None = dataclasses.field(default=None, compare=False, repr=False)
    tagged_words: Sequence[Span] = dataclasses.field(default=(), compare=False, repr=False)
    source: str = dataclasses.field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"a text is a {type(self.text).__name__}. Give a str.", self.origin)
        if self.words is not None and not isinstance(self.words, tuple):
            object.__setattr__(self, "words", tuple(map(tuple, self.words)))
        entities: list[Entity] = []
        places: set[tuple[int, int, str]] = set()
        for entity in sorted(self.entities, key=lambda entity: (entity.start, -entity.end)):
            if not 0 <= entity.start < entity.end <= len(self.text):
                raise InputError(
                    f"the span {entity.start} to {entity.end} is empty or outside its text of "
                    f"{len(self.text)} characters. Count characters from 0, end exclusive.",
                    self.origin,
                )
            if (place := (entity.start, entity.end, entity.type)) in places:
                raise InputError(
                    f"the span {entity.start} to {entity.end} is given twice. Keep one of them.",
                    self.origin,
                )
            places.add(place)
            mention = self.text[entity.start : entity.end]
            entities.append(
                entity if entity.text == mention else dataclasses.replace(entity, text=mention)
            )
        object.__setattr__(self, "entities", tuple(entities))

    @property
    def intent(self) -> str | None:
        """What the utterance asks for, as its file or a model says."""
        return self.extra.get("intent")

    @property
    def intent_score(self) -> float | None:
        """A model's confidence in `intent`, from 0 to 1."""
        return self.extra.get("intent_score")

    @property
    def intent_ranking(self) -> list[dict[str, Any]]:
        """A model's likeliest intents, best first, each with its `intent` and `score`."""
        return list(self.extra.get("intent_ranking") or ())

    @property
    def labelled_types(self) -> frozenset[str] | None:
        """The types of which every mention is labelled, or None for all of them."""
        match self.extra.get(LABELLED_TYPES):
            case None | "" | "all":
                return None
            case str(cell):
                return frozenset(map(str.strip, cell.split(",")))
            case [*names] if all(isinstance(name, str) for name in names):
                return frozenset(names)
        raise InputError(f'"{LABELLED_TYPES}" is neither a list of types nor "all".', self.origin)

    @property
    def rejected_spans(self) -> list[Entity]:
        """Spans that are known not to be an entity of their type."""
        try:
            spans = self.extra.get(REJECTED_SPANS) or ()
            return [Entity(int(s["start"]), int(s["end"]), s["type"]) for s in spans]
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f'"{REJECTED_SPANS}" is no list of objects with "start", "end" and "type".',
                self.origin,
            ) from None

    def unlabelled(self, types: Iterable[str]) -> frozenset[str]:
        """Returns those of the types that it is not labelled for."""
        return frozenset() if (own := self.labelled_types) is None else frozenset(types) - own

    def with_labelled_types(self, types: Set[str] | None) -> "Record":
        """Returns it as labelled for just these types, or with None for all."""
        if types is None and LABELLED_TYPES not in self.extra:
            return self
        extra = {name: value for name, value in self.extra.items() if name != LABELLED_TYPES}
        extra |= {} if types is None else {LABELLED_TYPES: sorted(types)}
        return dataclasses.replace(self, extra=extra)

    def with_intent(self, intent: str | None, score: float | None = None) -> "Record":
        """Returns a copy with this intent, or the record itself if there is none to give."""
        if intent is None:
            return self
        extra = {**self.extra, "intent": intent}
        extra.pop("intent_score", None)
        extra.pop("intent_ranking", None)
        if score is not None:
            extra["intent_score"] = round(score, 6)
        return dataclasses.replace(self, extra=extra)

    def with_entities(self, entities: Iterable[Entity]) -> "Record":
        """Returns a copy that holds these entities instead."""
        return dataclasses.replace(self, entities=tuple(entities))

    def with_text(
        self, text: str, entities: Iterable[Entity], words: Iterable[Span] | None
    ) -> "Record":
        """Returns a copy with another text, and without what else has offsets in the old one.

        So it is a plain `Record`, whatever a subclass knew of the old text.
        """
        kept = {field.name: getattr(self, field.name) for field in dataclasses.fields(Record)}
        extra = {name: value for name, value in self.extra.items() if name not in OFFSET_FIELDS}
        kept |= {"text": text, "entities": tuple(entities), "words": words, "extra": extra}
        kept |= {"rejected_hits": (), "task": None, "tagged_words": ()}
        return Record(**kept)

    def to_json(self) -> dict[str, Any]:
        """Returns the record as it stands in JSON Lines."""
        fields: dict[str, Any] = {} if self.id is None else {"id": self.id}
        if self.document is not None:
            fields["document"] = self.document
        fields["text"] = self.text
        fields["entities"] = [entity.to_json() for entity in self.entities]
        if self.rejected_hits:
            fields[REJECTED_HITS] = [hit.to_json() for hit in self.rejected_hits]
        if self.words is not None:
            fields["words"] = [list(word) for word in self.words]
        return fields | {key: value for key, value in self.extra.items() if key not in fields}

    def _repr_html_(self) -> str:
        """Is what a notebook shows. Pages are built on records, so theirs is loaded only now."""
        from debias_jax.corpus.page import for_notebook

        return for_notebook(self)


def with_intent_fields(record: Record, fields: Mapping[str, Any]) -> Record:
    """Returns the record with the intent and the score that `fields` has, and none of its own."""
    kept = {key: value for key, value in record.extra.items() if key not in INTENT_FIELDS}
    taken = {key: fields[key] for key in INTENT_FIELDS if key in fields}
    return dataclasses.replace(record, extra=kept | taken)


def excerpt(record: Record, start: int, end: int) -> Record:
    """Returns a stretch of the record, with what it holds of each entity and word."""

    def inside(first: int, last: int) -> Span | None:
        first, last = max(first, start), min(last, end)
        return (first - start, last - start) if first < last else None

    entities = [
        dataclasses.replace(entity, start=span[0], end=span[1])
        for entity in record.entities
        if (span := inside(entity.start, entity.end))
    ]
    words = record.words and filter(None, itertools.starmap(inside, record.words))
    return record.with_text(record.text[start:end], distinct(entities), words)


def words_touched(words: Sequence[Span], start: int, end: int) -> range:
    """Returns the indices of the words that share a character with a span, such as an entity's."""
    first = bisect.bisect_right(words, start, key=_END)
    return range(first, bisect.bisect_left(words, end, first, key=_START))


def join_words(words: Sequence[str]) -> tuple[str, tuple[Span, ...]]:
    """Returns the words joined by one space, and each word's span in that text."""
    spans, start = [], 0
    for word in words:
        spans.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(words), tuple(spans)


def confident(record: Record, min_score: float) -> Record:
    """Applies `--min_score`: drops the entities that score less. One with no score stays."""
    kept = [e for e in record.entities if e.score is None or e.score >= min_score]
    return record.with_entities(kept) if min_score and len(kept) < len(record.entities) else record


def intent_of(record: Record) -> str | None:
    """Returns the name of the record's intent, if any. Readers pass the field on as written."""
    match record.extra.get("intent"):
        case None | {"name": None}:
            return None
        # The second is how Rasa writes a prediction.
        case str(name) | {"name": str(name)}:
            return name.strip() or None
        # A data frame turns whole numbers into floats, and an empty cell into NaN.
        case float(number) if math.isnan(number):
            return None
        case float(number) if number.is_integer():
            return str(int(number))
        case int(number) if not isinstance(number, bool):
            return str(number)
    raise InputError(
        '"intent" is neither a name nor a whole number. Give each utterance one intent, or none.',
        record.origin,
    )


def shown_intent(record: Record) -> str | None:
    """Is `intent_of` for display, where a field of that name may be anything else."""
    try:
        return intent_of(record)
    except InputError:
        return None


def intents_in(records: Iterable[Record]) -> set[str]:
    """Returns the names of the records' intents."""
    return {name for name in map(intent_of, records) if name is not None}


def overlap(entities: Sequence[Entity]) -> bool:
    """Returns whether any two of these entities, which are in order, share a character."""
    return any(one.end > other.start for one, other in itertools.pairwise(entities))


def distinct(entities: Sequence[Entity]) -> tuple[Entity, ...]:
    """Keeps the first of the entities that share both their span and their type."""
    first: dict[tuple[int, int, str], Entity] = {}
    for entity in entities:
        first.setdefault((entity.start, entity.end, entity.type), entity)
    return tuple(first.values())


def longest(entities: Sequence[Entity]) -> tuple[Entity, ...]:
    """Keeps the longest of the entities that overlap, and of equally long ones the first."""
    if not overlap(entities):
        return tuple(entities)
    taken, kept = bytearray(max(entity.end for entity in entities)), []
    for entity in sorted(entities, key=lambda entity: (entity.start - entity.end, entity.start)):
        # Longer spans came first, so an overlap covers one of this span's ends.
        if not (taken[entity.start] or taken[entity.end - 1]):
            taken[entity.start : entity.end] = b"\1" * (entity.end - entity.start)
            kept.append(entity)
    return tuple(sorted(kept, key=lambda entity: entity.start))


def settled(records: Iterable[Record], rule: str | None) -> list[Record]:
    """Returns the records with the entities that `--overlaps=RULE` keeps."""
    if rule == "keep":
        return list(records)
    return [r.with_entities(longest(r.entities)) if overlap(r.entities) else r for r in records]


def as_spans(entities: Iterable[Entity]) -> list[dict[str, Any]]:
    """Returns the field that `Record.rejected_spans` reads."""
    return [{"start": e.start, "end": e.end, "type": e.type} for e in entities]


def objects_in(value: Any) -> list[dict[str, Any]]:
    """Returns the JSON objects that a field lists, whatever else it holds."""
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
