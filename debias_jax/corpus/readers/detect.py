"""Chooses a file's reader."""

import io
from collections.abc import Callable, Iterator

from debias_jax.corpus import files
from debias_jax.corpus.readers import columns, json_text, layout, plain
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source

Reader = Callable[[Source], Iterator[Record]]
UNLABELLED = (plain.read_lines, plain.read_rows)


def choose(source: Source) -> Reader:
    """Returns the reader that the flags or the content call for."""
    name = source.options.format
    texts = source.purpose is Purpose.TEXTS
    plain_name = source.path == files.STDIN or files.suffix(source.path) == ".txt"
    if name == "text" or (name is None and texts and plain_name and not source.options.text_field):
        return plain.read_lines
    if json_text.recognises(source.head):
        return json_text.read
    if texts and not layout.has_tags(source, list(enumerate(io.StringIO(source.head), 1))):
        return (
            plain.read_rows if files.suffix(source.path) in (".csv", ".tsv") else plain.read_lines
        )
    return columns.read
