"""Writes records in the formats that `convert` offers."""

import json
import re
from collections.abc import Iterable
from typing import Any, TextIO

from debias_jax.corpus.record import Record

# Lone surrogates have no UTF-8, and some readers of lines break at the others.
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def json_line(value: Any) -> str:
    """Returns JSON that is one line of valid UTF-8, whatever its strings hold."""
    text = json.dumps(value, ensure_ascii=False)
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _jsonl(records: Iterable[Record], stream: TextIO) -> None:
    for record in records:
        stream.write(json_line(record.to_json()) + "\n")


WRITERS = {"jsonl": _jsonl}


def write(records: Iterable[Record], stream: TextIO, to: str = "jsonl") -> None:
    """Writes the records as they come."""
    WRITERS[to](records, stream)
