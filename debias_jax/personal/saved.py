"""A personal database as JSON: `{"version": 2, "entries": [...]}`."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from debias_jax.corpus.table import column_key
from debias_jax.errors import InputError
from debias_jax.personal.details import Row, completed
from debias_jax.personal.entry import Entry

# Version 2 adds an entry's `fields` and `mark`.
VERSIONS = (1, 2)
_OWN_KEYS = frozenset({"name", "type", "aliases", "id", "fields", "mark"})


def write_saved(entries: Sequence[Entry], path: str | os.PathLike[str]) -> None:
    """Replaces the file in one step. No other user can read it, even while it is being written."""
    target = Path(path).expanduser().resolve()
    if Path(path).suffix.lower() != ".json":
        raise InputError("a database is saved as JSON. Give a name that ends in .json.", path)
    if not target.parent.is_dir():
        raise InputError("its folder does not exist. Create it first.", path)
    rows = ",\n".join(json.dumps(entry.to_json(), ensure_ascii=False) for entry in entries)
    # Older releases can read a list that needs nothing new.
    version = 2 if any(entry.fields or entry.mark for entry in entries) else 1
    handle, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")  # Mode 0600.
    try:
        # The escape of a lone surrogate is also its spelling in JSON.
        with os.fdopen(handle, "w", encoding="utf-8", errors="backslashreplace") as stream:
            stream.write(f'{{"version": {version}, "entries": [\n{rows}\n]}}\n')
            stream.flush()
            os.fsync(handle)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def read_json(
    text: str, path: str, type: str = "", fields: Sequence[str] = ()
) -> Iterator[tuple[str, Entry | None]]:
    """Yields the entries of a saved database, of a bare list of them, or of JSON Lines."""
    return completed(_rows(text, path, type), fields)


def _rows(text: str, path: str, type: str) -> Iterator[Row]:
    for line, value in _values(text, path):
        if isinstance(value, dict) and "entries" in value:
            if value.get("version", 1) not in VERSIONS:
                raise InputError(
                    "its format version is not 1 or 2. Upgrade debias-jax to read it.", path
                )
            value = value["entries"]
        if isinstance(value, list):
            for index, fields in enumerate(value, 1):
                yield _entry(fields, f"{path}: entry {index}", type)
        else:
            yield _entry(value, f"{path}:{line}", type)


def _values(text: str, path: str) -> Iterator[tuple[int, Any]]:
    decoder, line, start = json.JSONDecoder(), 1, 0
    while (end := json.decoder.WHITESPACE.match(text, start).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", start, end)
        try:
            value, start = decoder.raw_decode(text, end)
        except json.JSONDecodeError as error:
            raise InputError(
                f"this is not valid JSON ({error.msg}). Mend it.", f"{path}:{error.lineno}"
            ) from None
        yield line, value
        line += text.count("\n", end, start)


def _entry(value: Any, where: str, type: str) -> Row:
    fields = {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}
    if "name" not in fields:
        raise InputError('this is no entry. Write each as {"name": "...", "type": "PER"}.', where)
    aliases = fields.get("aliases") or ()
    entry = Entry.checked(
        fields["name"], fields.get("type") or type, aliases, fields.get("id"), where
    )
    if isinstance(mark := fields.get("mark"), str):
        entry = dataclasses.replace(entry, mark=mark)
    if isinstance(fields.get("fields"), dict):
        entry = entry.with_fields(fields["fields"], where)
    details = {key: item for key, item in fields.items() if key not in _OWN_KEYS}
    details |= entry.fields or {}
    return Row(where, entry, {column_key(key): item for key, item in details.items()})
