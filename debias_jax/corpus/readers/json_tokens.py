"""JSON records that list words and their tags, as Hugging Face datasets do."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from debias_jax.corpus.readers.spans import EMPTY_WORDS, tagged_record
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.corpus.tags import checked_tag, closes_entities, is_io_scheme
from debias_jax.errors import InputError

_WORDS = ("tokens", "words", "token", "word", "sentence", "text")
_TAGS = ("ner_tags", "ner", "ner_labels", "tags", "labels", "bio_tags", "tag", "label", "entities")
_PREDICTED = ("predictions", "predicted", "predicted_tags", "pred_tags", "prediction", "pred")


def word_field(source: Source, fields: dict[str, Any]) -> str | None:
    """Returns the name of the field that lists the words, if there is one."""
    chosen = source.options.word_column
    return _list_field(fields, [chosen] if chosen else _WORDS, (str,))


def _tag_field(source: Source, fields: dict[str, Any], *, predicted: bool) -> str | None:
    chosen = source.options.predicted_column if predicted else source.options.tag_column
    return _list_field(
        fields, [chosen] if chosen else _PREDICTED if predicted else _TAGS, (str, int)
    )


def _list_field(
    fields: dict[str, Any], wanted: Sequence[str], kinds: tuple[type, ...]
) -> str | None:
    lists = {name.casefold(): name for name, value in fields.items() if isinstance(value, list)}
    for name in wanted:
        found = lists.get(name.casefold())
        if found is not None and all(type(item) in kinds for item in fields[found]):
            return found
    return None


def applies(source: Source, fields: dict[str, Any], text_field: str | None) -> bool:
    """Whether the record is one of words: it has them, and either their tags or no other text."""
    if word_field(source, fields) is None:
        return False
    if text_field is None:
        return True
    tags = _tag_field(source, fields, predicted=False)
    # What `predict` wrote still holds its input's tags, among the fields that passed through.
    ours = isinstance(fields.get("entities"), list) and tags != "entities"
    return tags is not None and bool(fields[tags]) and not ours


def read(
    source: Source, fields: dict[str, Any], text_field: str | None, where: str
) -> list[Record]:
    """Returns the record; or, for gold and predicted tags together, the two."""
    name = word_field(source, fields)
    if name is None:
        raise _no_pair(where)
    if source.purpose is Purpose.TEXTS:
        words = fields[name]
        columns = [["O"] * len(words)]
    else:
        words = fields.pop(name)
        columns = [
            _tags(source, fields.pop(field), len(words), where)
            for field in _tag_fields(source, fields, where)
        ]
    source.note(EMPTY_WORDS, where, sum(not word.strip() for word in words))
    source.closed_tags = source.closed_tags or any(map(closes_entities, columns))
    records = [tagged_record(source, words, tags, where) for tags in columns]
    if text_field is None:
        return records
    placed = [_placed_in(fields[text_field], record) for record in records]
    if placed[0].text == fields[text_field]:
        del fields[text_field]
    return placed


def _tag_fields(source: Source, fields: dict[str, Any], where: str) -> list[str]:
    gold = _tag_field(source, fields, predicted=False)
    predicted = _tag_field(source, fields, predicted=True)
    if source.purpose is Purpose.PAIRS:
        if gold is None or predicted is None or gold == predicted:
            raise _no_pair(where)
        return [gold, predicted]
    if source.purpose is Purpose.PREDICTIONS and predicted is not None:
        return [predicted]
    if gold is None:
        raise InputError(
            "the record has words but no list of tags. Name their field with --tag_column.", where
        )
    return [gold]


def _no_pair(where: str) -> InputError:
    return InputError(
        "the record does not list words with both gold and predicted tags. Give the gold file "
        "with --test, or name the two fields with --tag_column and --predicted_column.",
        where,
    )


def _tags(source: Source, values: list[str | int], words: int, where: str) -> list[str]:
    if len(values) != words:
        raise InputError(f"there are {words} words but {len(values)} tags. Give one a word.", where)
    tags = [str(value).strip() for value in values]
    io = is_io_scheme(source.labels or tags)
    known = {tag: checked_tag(tag, source.labels, where, io=io) for tag in dict.fromkeys(tags)}
    return [known[tag] for tag in tags]


def _placed_in(text: str, record: Record) -> Record:
    """Moves the words into the record's own text, if they all stand there in order."""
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
