"""The first rows of a column file: their header, their separator, and which columns hold tags."""

import collections
import itertools
import re
from collections.abc import Sequence

from debias_jax.corpus import table
from debias_jax.corpus.readers.fields import TEXT_NAMES
from debias_jax.corpus.readers.rows import Dialect
from debias_jax.corpus.source import Line, Purpose, Source
from debias_jax.corpus.tags import is_io_scheme, is_type_name, split_tag
from debias_jax.errors import InputError

DOCSTART = "-DOCSTART-"

WORD_NAMES = ("word", "token", "form", "words", "tokens", "text")
TAG_NAMES = (
    *("gold", "goldtag", "goldlabel", "true", "truelabel", "ytrue", "nertag", "nertags", "ner"),
    *("ne", "netag", "tag", "tags", "label", "labels", "bio", "biotag", "iob", "iobtag", "entity"),
)
PREDICTED_NAMES = ("predicted", "prediction", "pred", "predtag", "predictedtag", "ypred", "guess")
_WIDEST = 200
_SEPARATORS = "\t ,;|"
INTEGER = re.compile("[0-9]{1,9}")


class Sample:
    """The first rows of a file, under the separator that shows the most tags."""

    def __init__(self, source: Source, lines: Sequence[Line]) -> None:
        self._source, options = source, source.options
        flags = (options.word_column, options.tag_column, options.predicted_column)
        self._given = {table.column_key(flag) for flag in flags if flag and not _is_number(flag)}
        self.where = source.at(next((number for number, line in lines if line.strip()), 1))
        declared = table.declared_separator(lines[0][1]) if lines else None
        top = self._above_tags(lines)
        self.header = table.find_header(top, self._is_header) or table.find_header(
            top, self._is_spaced_header, " "
        )
        texts = [
            line
            for _, line in lines[self.header.line if self.header else bool(declared) :]
            if line.strip() and not line.startswith(DOCSTART)
        ]
        texts = [line for line in texts if not line.startswith("#")] or texts
        separators = self.header.separator if self.header else declared or _SEPARATORS
        dialects = [Dialect.of(texts, mark) for mark in separators]
        # A tab that splits most lines wins even where spaces split a few more.
        self.dialect = max(dialects, key=lambda dialect: self._merit(dialect, texts[:200]))
        rows = [row for row in map(self.dialect.split, texts) if row]
        widths = collections.Counter(len(row) for row in rows if len(row) > 1).most_common(1)
        self.width = len(self.header.names) if self.header else widths[0][0] if widths else 1
        # Prose has as many columns as words.
        self.width = min(self.width, _WIDEST)
        rows = [row for row in rows if len(row) > 1] or rows
        self.columns = [[row[c] if c < len(row) else "" for row in rows] for c in range(self.width)]
        self.tag_columns = [column for column in range(self.width) if self._holds_tags(column)]

    def _holds_tags(self, column: int) -> bool:
        values = set(self.columns[column])
        if self._holds_labels(column):
            return True
        # Lines of prose start with "I" or "e-mail" too.
        plain = any(re.search(r"^[Oo]$|^[BIESLUM][-_].|.[-_][BI]$", value) for value in values)
        bare = (column, self.width) == (1, 2) and values <= {"B", "I"}
        return (plain or bare) and self.share(column) >= 0.5

    def _holds_labels(self, column: int) -> bool:
        """Whether the column is integers that `--labels` names, and not a leading index."""
        values = set(self.columns[column]) if column or self.width == 2 else set()
        return bool(values) and all(
            INTEGER.fullmatch(value) and int(value) < len(self._source.labels) for value in values
        )

    def _merit(self, dialect: Dialect, lines: Sequence[str]) -> tuple[bool, float]:
        rows = [row for row in map(dialect.split, lines) if len(row) > 1]
        tagged = sum(any(map(split_tag, row)) for row in rows) / max(len(lines), 1)
        if dialect.separator == "\t" and len(rows) > len(lines) / 2:
            return True, tagged
        return False, tagged or len(rows) / max(len(lines), 1) / 1000

    def _above_tags(self, lines: Sequence[Line]) -> list[Line]:
        """A header stands above every tagged word: further down, "word" is a word."""
        tagged = re.compile(r'[\t ,;|]"?(O|[BI]-\w+)"?[\t ,;|]*\s*$')
        top = [
            (n, "" if line.startswith("# ") else line) for n, line in lines[: table.HEADER_LINES]
        ]
        return list(itertools.takewhile(lambda line: not tagged.search(line[1][-80:]), top))

    def _is_header(self, names: list[str]) -> bool:
        keys = set(map(table.column_key, names))
        if self._source.purpose is Purpose.TEXTS and keys & {
            *WORD_NAMES[:2],
            *TEXT_NAMES,
            *self._given,
        }:
            return True
        known = keys & set(WORD_NAMES) and keys & {*TAG_NAMES, *PREDICTED_NAMES}
        return len(keys) > 1 and bool(known or (self._given and self._given <= keys))

    def _is_spaced_header(self, names: list[str]) -> bool:
        """Unlike a title that speaks of words and tags, it has few other names."""
        known = {*WORD_NAMES, *TAG_NAMES, *PREDICTED_NAMES, *self._given, "pos", "chunk", "id"}
        count = sum(table.column_key(name) in known for name in names)
        return self._is_header(names) and count > len(names) / 2

    def share(self, column: int) -> float:
        """Returns how much of the column is tags."""
        values = self.columns[column]
        io = self.is_io(column)
        tags = sum(bool(split_tag(value)) or (io and is_type_name(value)) for value in values)
        return tags / max(len(values), 1)

    def is_io(self, column: int) -> bool:
        """Whether the column holds O and bare types, and no tag with a prefix."""
        if self._holds_labels(column):
            return is_io_scheme(self._source.labels)
        values = self.columns[column]
        return values.count("O") >= len(values) / 4 and is_io_scheme(values)

    def types(self, column: int, longer_than: int = 0) -> set[str]:
        """Returns the types of the column's tags."""
        values = {value for value in self.columns[column] if len(value) > longer_than}
        return {tag[1] for value in values if (tag := split_tag(value)) and tag[1]}

    def named(self, flag: str, names: Sequence[str], among: Sequence[int] = ()) -> int | None:
        """Returns the column that the flag chooses, or else the one with a usual name."""
        value = getattr(self._source.options, flag)
        if value is None:
            return self.by_name(names, among)
        if _is_number(value) and 0 < abs(int(value)) <= self.width:
            return int(value) - 1 if int(value) > 0 else self.width + int(value)
        column = self.by_name([table.column_key(value)])
        # --tag_column speaks of the gold file, which the predictions need not resemble.
        if column is None and (flag, self._source.purpose) != ("tag_column", Purpose.PREDICTIONS):
            raise InputError(
                f"--{flag}={value} is none of the file's columns. Give a name from its header, "
                f"or a number from 1 to {self.width}.",
                self.where,
            )
        return column

    def by_name(self, names: Sequence[str], among: Sequence[int] = ()) -> int | None:
        """Returns the column under the first of these names that the header has."""
        keys = [table.column_key(name) for name in self.header.names] if self.header else []
        columns = (keys.index(name) for name in names if name in keys)
        return next((column for column in columns if not among or column in among), None)


def _is_number(value: str) -> bool:
    return bool(INTEGER.fullmatch(value.removeprefix("-")))
