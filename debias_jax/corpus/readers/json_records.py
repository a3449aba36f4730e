"""Finds out which tool wrote a JSON value, and makes its record."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from debias_jax.corpus.readers import json_spans, json_tokens, label_studio
from debias_jax.corpus.readers.fields import NEVER_ANNOTATED, TEXT_NAMES, passed_through
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.errors import InputError


def records_of(source: Source, value: Any, where: str) -> Iterator[Record]:
    """Yields the records of a value, which is one record or an object around a list of them."""
    items = _wrapped(source, value)
    if items is None:
        yield from _records(source, value, where)
        return
    for number, item in enumerate(items, 1):
        place = f"{where}: item {number}"
        with source.record(place):
            yield from _records(source, item, place)


def _wrapped(source: Source, value: Any) -> list[Any] | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    if not isinstance(value, dict) or label_studio.is_task(value):
        return None
    if _text_field(source, value) or json_tokens.word_field(source, value):
        return None
    if isinstance(rasa := value.get("rasa_nlu_data"), dict):
        examples = rasa.get("common_examples")
        # Rasa leaves the field out of an example that has no entity.
        return [
            {"entities": []} | example if isinstance(example, dict) else example
            for example in (examples if isinstance(examples, list) else [])
        ]
    lists = (value.get(name) for name in ("annotations", "examples", "data"))
    return next((items for items in lists if isinstance(items, list)), None)


def _records(source: Source, value: Any, where: str) -> Iterator[Record]:
    match value:
        case None:
            source.note(NEVER_ANNOTATED, where)
            return
        case str() if source.purpose is Purpose.TEXTS:
            fields: dict[str, Any] = {"text": value}
        case dict():
            fields = dict(value)
        case [str(text), dict(annotations)]:
            fields = annotations | {"text": text}
        case [str(text), list(spans)]:
            fields = {"text": text, "entities": spans}
        case _:
            raise InputError('this is no record. Give an object such as {"text": ...}.', where)
    identity = _identity(source, fields, where)
    for record in _read(source, fields, where):
        if source.text_field == "document" and "document" in identity:
            del identity["document"]
        others = {
            name: v for name, v in fields.items() if name not in identity or v != identity[name]
        }
        yield passed_through(dataclasses.replace(record, **identity), others)


def _read(source: Source, fields: dict[str, Any], where: str) -> list[Record]:
    """Each reader takes the fields that it knows out of `fields`."""
    text_field = _text_field(source, fields)
    if source.purpose is Purpose.PAIRS:
        return json_tokens.read(source, fields, text_field, where)
    if label_studio.is_task(fields) or label_studio.is_flat_task(fields):
        return label_studio.read(source, fields, where)
    if json_tokens.applies(source, fields, text_field):
        return json_tokens.read(source, fields, text_field, where)
    if text_field is not None:
        return json_spans.read(source, fields.pop(text_field), fields, where)
    raise InputError(
        f"the record has no string in a field called {source.options.text_field or 'text'}. "
        f"Its fields are: {', '.join(map(repr, list(fields)[:20])) or 'none'}. "
        "Name the one that holds the text with --text_field.",
        where,
    )


def _text_field(source: Source, fields: dict[str, Any]) -> str | None:
    # doccano 1.4 calls the text "data".
    wanted = [source.options.text_field] if source.options.text_field else [*TEXT_NAMES, "data"]
    if isinstance(fields.get(wanted[0]), str):
        return wanted[0]
    if wanted[0] in fields:
        return None
    if _is_ours(fields):
        wanted.append("text")
    names = {name.casefold(): name for name, value in fields.items() if isinstance(value, str)}
    return next((names[name.casefold()] for name in wanted if name.casefold() in names), None)


def _is_ours(fields: dict[str, Any]) -> bool:
    """What `predict` wrote has its own names for the fields that the flags chose in its input."""
    return isinstance(fields.get("text"), str) and isinstance(fields.get("entities"), list)


def _identity(source: Source, fields: dict[str, Any], where: str) -> dict[str, Any]:
    """Takes the id and the document. A task's own data outranks Label Studio's numbering."""
    data = fields["data"] if label_studio.is_task(fields) else {}
    name = source.options.id_field or "id"
    if name not in fields and _is_ours(fields):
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
