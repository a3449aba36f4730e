"""JSON records that list words: with their tags as in Hugging Face datasets, or GLiNER's spans."""

import functools
from collections.abc import Sequence
from typing import Any

from debias_jax.corpus.readers.fields import Dialect, Fields, is_ours, text_field
from debias_jax.corpus.readers.spans import (
    EMPTY_WORDS,
    REPEATS,
    offset,
    placed_in,
    tagged_record,
    with_overlaps,
    word_record,
)
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Source
from debias_jax.corpus.tags import checked_tag, closes_entities, is_io_scheme
from debias_jax.errors import InputError

_WORDS = ("tokens", "words", "tokenized_text", "token", "word", "sentence", "text")
_TAGS = (
    *("ner_tags", "ner", "ner_labels", "tags", "labels", "bio_tags", "word_labels"),
    *("tag", "label", "entities"),
)
_PREDICTED = ("predictions", "predicted", "predicted_tags", "pred_tags", "prediction", "pred")


def dialect(source: Source, fields: Fields) -> Dialect | None:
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


def _list_field(
    fields: dict[str, Any], wanted: Sequence[str], kinds: tuple[type, ...]
) -> str | None:
    lists = {name.casefold(): name for name, value in fields.items() if isinstance(value, list)}
    for name in wanted:
        found = lists.get(name.casefold())
        if found is not None and all(type(item) in kinds for item in fields[found]):
            return found
    return None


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
