"""What a list holds besides names: the fields that an app asks for, and what tells twins apart."""

import collections
import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from debias_jax.corpus.table import column_key
from debias_jax.personal.entry import Entry, digest


class Row(NamedTuple):
    """An entry as a file has it. `details` are all its other values, under their `column_key`."""

    where: str
    entry: Entry | None
    details: Mapping[str, Any]


def ways_to_reach(phones: Sequence[str], emails: Sequence[str]) -> dict[str, Any]:
    """Returns the details that have the same names in every format."""
    details: dict[str, Any] = {}
    for field, values in (("phone", phones), ("email", emails)):
        if values := list(dict.fromkeys(filter(None, map(str.strip, values)))):
            details |= {field: values[0], f"{field}s": values}
    return details


def completed(rows: Iterable[Row], fields: Sequence[str]) -> Iterator[tuple[str, Entry | None]]:
    """Yields a file's entries with the fields that were asked for, and their namesakes marked."""
    rows = list(rows)
    keys = {field: column_key(field) for field in fields}
    bearers = collections.Counter((e.name, e.type) for _, e, _ in rows if e and e.id is None)
    for where, entry, details in rows:
        if entry and keys:
            kept = {field: details[key] for field, key in keys.items() if key in details}
            entry = dataclasses.replace(entry, fields=kept or None)
        if entry and entry.id is None and not entry.mark and bearers[entry.name, entry.type] > 1:
            # By content, so that an id follows its contact when the file is sorted anew.
            mark = digest(json.dumps([sorted(entry.aliases), details], sort_keys=True))
            entry = dataclasses.replace(entry, mark=mark)
        yield where, entry
