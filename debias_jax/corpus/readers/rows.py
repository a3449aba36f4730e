"""Splits the lines of a column file into cells, where a quote may be a word or a spreadsheet's."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from debias_jax.corpus import table
from debias_jax.corpus.source import Line
from debias_jax.corpus.tags import split_tag

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
# How many more lines a quoted cell may run over.
_CELL_LINES = 50


def looks_quoted(cell: str) -> bool:
    """Between tabs, a spreadsheet quotes only a cell that holds a quote or a list separator."""
    return bool(_QUOTED.fullmatch(cell) and re.search('[",;]', cell[1:-1]))


def _all_quoted(cells: Sequence[str]) -> bool:
    """Whether the row was written with quotes around every string, as R writes it."""
    return all(_QUOTED.fullmatch(cell) or cell.isdigit() for cell in map(str.strip, cells) if cell)


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How lines split into cells.

    Attributes:
        literal: Whether every double quote is text, as in CoNLL.
    """

    separator: str
    literal: bool = False

    @classmethod
    def of(cls, lines: Sequence[str], separator: str) -> "Dialect":
        """Between tabs or spaces, one bare quote shows that no cell is quoted."""
        cells = (cell.strip() for line in lines if '"' in line for cell in line.split(separator))
        bare = any('"' in cell and not _QUOTED.fullmatch(cell) for cell in cells)
        return cls(separator, bare and separator in "\t ")

    def split(self, line: str) -> list[str]:
        """Returns the cells without their padding, and without empty ones at the end."""
        spaced = self.separator == " "
        cells = re.findall(r"[^ \t\r\n]+", line) if spaced else line.split(self.separator)
        if '"' in line and not self.literal:
            if self.separator not in "\t " or _all_quoted(cells):
                cells = table.split_line(line.strip(" \r\n"), self.separator)
            elif not spaced:
                cells = [c[1:-1].replace('""', '"') if looks_quoted(c) else c for c in cells]
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells


@dataclasses.dataclass(frozen=True)
class RowShape:
    """What a file's rows look like, by which to choose among the readings of an odd line.

    Attributes:
        tags: The columns that hold tags.
        spreadsheet: Whether a quoted cell may span lines.
    """

    dialect: Dialect
    width: int
    tags: tuple[int, ...]
    spreadsheet: bool

    def rows(self, lines: Iterator[Line]) -> Iterator[tuple[int, str, list[str]]]:
        """Yields each row's line number, first line and cells."""
        ahead: collections.deque[Line] = collections.deque()
        join = self.dialect.separator.join
        while first := (ahead.popleft() if ahead else next(lines, None)):
            number, line = first
            cells = line.split()
            # Nearly every line is this plain.
            if len(cells) == self.width and '"' not in line and join(cells) == line.rstrip():
                yield number, line, cells
                continue
            cells = self._cells(line)
            if self.spreadsheet and line.count('"') % 2:
                ahead.extend(itertools.islice(lines, _CELL_LINES - len(ahead)))
                cells = self._spanning(line, cells, ahead)
            yield number, line, cells

    def _cells(self, line: str) -> list[str]:
        cells = self.dialect.split(line)
        if len(cells) == self.width or not cells:
            return cells
        separator = self.dialect.separator
        if separator == " ":
            # A word that is a space leaves its line one cell short.
            return ["", *cells] if line[0].isspace() and len(cells) == self.width - 1 else cells
        if self._has_tags(cells):
            return cells
        # Bare quotes as words, a quoted separator, spaces in place of a tab, a bare separator.
        readings = [line.split(separator), table.split_line(line, separator)]
        if separator == "\t":
            readings.append(line.split())
        elif self.tags == (1,) and not any(map(split_tag, cells[1:-1])):
            readings.append(line.rsplit(separator, 1))
        trimmed = ([cell.strip() for cell in reading] for reading in readings)
        return next((r for r in trimmed if len(r) == self.width and self._has_tags(r)), cells)

    def _has_tags(self, cells: Sequence[str]) -> bool:
        return all(column < len(cells) and split_tag(cells[column]) for column in self.tags)

    def _spanning(self, line: str, cells: list[str], ahead: collections.deque[Line]) -> list[str]:
        """Joins the lines up to the closing quote, unless they are rows in their own right."""
        rows = int(self._has_tags(cells))
        for count, (_, more) in enumerate(ahead, 1):
            line += more
            rows += self._has_tags(self._cells(more))
            if rows > 1:
                break
            if more.count('"') % 2:
                joined = [cell.strip() for cell in table.split_line(line, self.dialect.separator)]
                if len(joined) != self.width or not self._has_tags(joined):
                    break
                for _ in range(count):
                    ahead.popleft()
                return joined
        return cells
