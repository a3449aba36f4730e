"""Reads JSON and JSON Lines as a stream of values, and hands each to its tool's dialect."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from debias_jax.corpus import files
from debias_jax.corpus.readers import bioc, json_spans, label_studio, utterances
from debias_jax.corpus.readers.item import (
    NEVER_ANNOTATED,
    Dialect,
    Fields,
    Item,
    Part,
    is_ours,
    passed_through,
    text_field,
    with_listed_spans,
)
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.errors import InputError

# Each returns how to read a record that is its tool's. The first to know a record reads it.
_DIALECTS = (
    label_studio.dialect,
    json_spans.token_dialect,
    utterances.dialect,
    json_spans.span_dialect,
)

# A value and its `file:line`.
Placed = tuple[Any, str]

_SPACE = re.compile(r"\s*")
# spaCy's `[text, annotations]` is one record; any other list is a list of records.
_RECORD_START = re.compile(r'\s*(\{|\[\s*")')
_HEAD = 200


def recognises(head: str) -> bool:
    """Whether the text starts as JSON does, and not with a bracket that is a word."""
    squeezed = "".join(head.lstrip()[:_HEAD].split())
    return bool(re.match(r"""\[{20}|(\[\(?)*(\{["'}]|\[(\]|\(?["']|null,))""", squeezed))


def opens_prose(head: str) -> bool:
    """Whether what starts as JSON is only a snippet of it, at the start of a text or a log."""
    head = head.lstrip()
    try:
        end = _DECODER.raw_decode(head)[1]
    except (ValueError, RecursionError):
        # A broken or long value is judged by the lines that follow it.
        end = len(head.splitlines()[0])
    after, *lines = (line.strip() for line in f"{head[end:]} ".splitlines())
    prose = [line[0] not in '{}[]",' for line in lines if line]
    return bool(re.match(r"[^{\[#/\"]*?[^\W\d_]", after)) or sum(prose) > len(prose) / 2


def read(source: Source) -> Iterator[Item]:
    """Reads JSON Lines or JSON, whichever the text is."""
    if bioc.is_collection(source.head) and not source.options.text_field:
        return items(source, _bioc_documents(source))
    parse = _lines if _has_a_record_a_line(source.head) else _values
    return items(source, parse(source))


def read_lines(source: Source) -> Iterator[Item]:
    """Reads JSON Lines without looking ahead."""
    return items(source, _lines(source))


def items(source: Source, values: Iterable[Placed]) -> Iterator[Item]:
    """Yields the items of values, each of which is one record or an object around a list."""
    if source.purpose is not Purpose.TEXTS:
        values = label_studio.one_row_a_task(source, values)
    for value, where in values:
        if bioc.is_document(source, value):
            yield bioc.item(source, value, where)
            continue
        inner = _wrapped(source, value)
        for number, one in enumerate([value] if inner is None else inner, 1):
            place = where if inner is None else f"{where}: item {number}"
            if one is None:
                source.note(NEVER_ANNOTATED, place)
                continue
            with source.record(place):
                yield _item(source, one, place)


def _wrapped(source: Source, value: Any) -> list[Any] | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    if not isinstance(value, dict) or text_field(source, value) or _dialect(source, value):
        return None
    if isinstance(rasa := value.get("rasa_nlu_data"), dict):
        examples = rasa.get("common_examples")
        # Rasa leaves the field out of an example that has no entity.
        return [
            {"entities": []} | example if isinstance(example, dict) else example
            for example in (examples if isinstance(examples, list) else [])
        ]
    lists = (value.get(name) for name in ("annotations", "examples", "data"))
    return utterances.snips_utterances(value) or next(
        (inner for inner in lists if isinstance(inner, list)), None
    )


def _item(source: Source, value: Any, where: str) -> Item:
    value = with_listed_spans(value, where) if isinstance(value, dict) else value
    match value:
        case str():
            return Item(where, lambda: Record(value, origin=where), lambda: _no_record(where))
        case dict():
            fields = dict(value)
        case [str(text), dict(annotations)]:
            fields = with_listed_spans(annotations, where) | {"text": text}
        case [str(text), list(spans)]:
            fields = {"text": text, "entities": spans}
        case _:
            _no_record(where)
    identity = _identity(source, fields, where)
    dialect = _dialect(source, fields)
    if dialect is None:
        raise InputError(
            f"the record has no string in a field called {source.options.text_field or 'text'}. "
            f"Its fields are: {', '.join(map(repr, list(fields)[:20])) or 'none'}. "
            "Name the one that holds the text with --text_field.",
            where,
        )

    def make(part: Part) -> Record | None:
        rest = dict(fields)
        if (record := part(source, rest, where)) is None:
            return None
        if source.text_field == "document":
            identity.pop("document", None)
        others = {k: v for k, v in rest.items() if k not in identity or v != identity[k]}
        task = label_studio.task_in(source, value)
        return passed_through(dataclasses.replace(record, task=task, **identity), others)

    text_alone, gold = (functools.partial(make, part) for part in (dialect.text, dialect.gold))
    predicted = functools.partial(make, dialect.predicted) if dialect.predicted else None
    return Item(where, text_alone, gold, predicted)


def _dialect(source: Source, fields: Fields) -> Dialect | None:
    return next(filter(None, (dialect(source, fields) for dialect in _DIALECTS)), None)


def _no_record(where: str) -> NoReturn:
    raise InputError('this is no record. Give an object such as {"text": ...}.', where)


def _identity(source: Source, fields: dict[str, Any], where: str) -> dict[str, Any]:
    """Takes the id and the document. A task's own data outranks Label Studio's numbering."""
    data = fields["data"] if label_studio.is_task(fields) else {}
    name = source.options.id_field or "id"
    if name not in fields and is_ours(fields):
        name = "id"
    identity = {}
    # A data frame turns whole numbers into floats.
    if isinstance(number := fields.get(name), float) and number.is_integer():
        fields[name] = int(number)
    if type(fields.get(name)) in (str, int):
        identity["id"] = fields.pop(name)
    if type(data.get(name)) in (str, int):
        identity["id"] = data[name]
    if name != "id" and not identity:
        raise InputError(
            f"the record has no string or integer in a field called {name}. Check --id_field.",
            where,
        )
    document = (data or fields).get("document")
    if isinstance(document, str) and source.options.text_field != "document":
        identity["document"] = document
    return identity


class _RepeatedKey(ValueError):
    """An object gives one key two values."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    for name, value in pairs if len(fields) < len(pairs) else ():
        if fields[name] is not value and fields[name] != value:
            raise _RepeatedKey(name[:40])
    return fields


# Tabs and line breaks typed into a string are taken as they stand.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_object)


def _has_a_record_a_line(head: str) -> bool:
    lines = [line for line in re.split(r"[\r\n]+", head) if line.strip()][:3]
    # A comment or a code fence on the first line is then one bad record.
    lines = lines[1:] if len(lines) > 1 and lines[0].lstrip()[0] not in "[{" else lines
    if not lines or not _RECORD_START.match(lines[0]) or '"rasa_nlu_data"' in lines[0]:
        return False
    # One broken line must not make the file look like indented JSON.
    return len(lines) == 1 or any(re.fullmatch(r'(\{|\[").*[\]}]\s*', line) for line in lines)


def _lines(source: Source) -> Iterator[Placed]:
    for number, line in source.lines(checked=False):
        # Files that were joined end to end keep their byte-order marks.
        if line := line.lstrip("\ufeff").strip():
            where = source.at(number)
            with source.record(where):
                source.check(line, number)
                try:
                    value = _DECODER.decode(line)
                except (ValueError, RecursionError) as error:
                    raise _invalid(error, where) from None
                yield _shallow(value, line, where), where


def _values(source: Source) -> Iterator[Placed]:
    """Reads values that follow one another, and the items of a list one at a time."""
    cursor = _Cursor(source)
    while cursor.peek():
        if _RECORD_START.match(cursor.peek()):
            yield cursor.take("")
        else:
            yield from cursor.items()


def _bioc_documents(source: Source) -> Iterator[Placed]:
    """Reads the documents of BioC's collections one at a time, and passes over the other fields."""
    cursor = _Cursor(source)
    while mark := cursor.peek()[:1]:
        if mark in "[]{},":
            cursor.expect(mark)
            continue
        key, _ = cursor.take("")
        cursor.expect(":")
        if key in bioc.LISTS:
            yield from cursor.items()
        else:
            cursor.take("")


class _Cursor:
    """A place in a stream of JSON, with enough text ahead of it to parse one value."""

    def __init__(self, source: Source) -> None:
        self._source, self._chunks = source, source.chunks()
        self._text, self._index, self._line = "", 0, 1

    def peek(self) -> str:
        """Skips white space, and returns the next few characters."""
        while True:
            space = _SPACE.match(self._text, self._index)
            self._advance(space.end() if space else self._index)
            if len(self._text) - self._index >= _HEAD or not self._extend():
                return self._text[self._index : self._index + _HEAD]

    def expect(self, mark: str) -> None:
        if not self.peek().startswith(mark):
            raise InputError(
                f"this is not valid JSON: expected {mark!r}. Check that the file is whole.",
                self._source.at(self._line),
            )
        self._advance(self._index + 1)

    def take(self, item: str) -> Placed:
        """Parses the next value."""
        self.peek()
        where = self._source.at(self._line) + item
        value, end = self._value(where)
        text = self._text[self._index : end]
        self._advance(end)
        return _shallow(value, text, where), where

    def items(self) -> Iterator[Placed]:
        """Parses the next value, a list, an item at a time."""
        self.expect("[")
        item = 0
        while not self.peek().startswith("]"):
            if item:
                self.expect(",")
            item += 1
            yield self.take(f": item {item}")
        self.expect("]")

    def _value(self, where: str) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self._index)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - _HEAD or "Unterminated" in error.msg
                if not (cut_short and self._extend()):
                    line = self._line + self._text.count("\n", self._index, error.pos)
                    raise _invalid(error, self._source.at(line)) from None
            except (ValueError, RecursionError) as error:
                raise _invalid(error, where) from None

    def _advance(self, index: int) -> None:
        self._line += self._text.count("\n", self._index, index)
        self._index = index

    def _extend(self) -> bool:
        """Doubles the text ahead, so that parsing a long value again and again stays linear."""
        ahead = len(self._text) - self._index
        if ahead > files.JSON_CHARACTERS:
            raise self._source.too_long("JSON value", files.JSON_CHARACTERS, self._line)
        chunks, size = [], 0
        for chunk in self._chunks:
            chunks.append(chunk)
            size += len(chunk)
            if size >= ahead or size + ahead > files.JSON_CHARACTERS:
                break
        if chunks:
            self._text, self._index = "".join([self._text[self._index :], *chunks]), 0
        return bool(chunks)


def _shallow(value: Any, text: str, where: str) -> Any:
    # Counting brackets is far quicker than the walk, and rules most values out.
    if text.count("[") + text.count("{") > files.NESTING and files.too_deep(value):
        raise _invalid(RecursionError(), where)
    return value


def _invalid(error: Exception, where: str) -> InputError:
    if isinstance(error, RecursionError):
        return files.nested_too_deep("JSON", where)
    if isinstance(error, _RepeatedKey):
        return InputError(f'the key "{error}" is given two values. Merge them or drop one.', where)
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "A number is too long"
    cause = cause.removesuffix(" at").removesuffix(" starting")
    return InputError(
        f"this is not valid JSON: {cause[0].lower()}{cause[1:]}. Look for a stray comma, a "
        "comment or a missing end.",
        where,
    )
