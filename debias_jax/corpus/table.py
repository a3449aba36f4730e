"""Reads CSV and TSV as spreadsheets save them, and keeps them from running our cells as formulas.

No message here quotes a cell.
"""

import collections
import contextlib
import csv
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus import files
from debias_jax.corpus.source import Line, Source, first_lines
from debias_jax.errors import InputError

Row = tuple[int, list[str]]
HeaderTest = Callable[[list[str]], bool]

SEPARATORS = "\t,;|"
# How far down a header may stand, below titles and empty rows.
HEADER_LINES = 50
_STRAY_QUOTES = (
    "a quoted cell runs over lines that look like rows. Remove the stray quotes, or if it is one "
    "cell, its line breaks."
)

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PHONE_OR_EMAIL = re.compile(r"[+(]*\d[\d ()./-]*|[^\s@]+@\S+")
_WORDS = re.compile(r"(?!(?:n/?a|no|none|null|unknown|tbd)\b)\W*[^\W\d][^\d@]*", re.IGNORECASE)
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_COMMENT = re.compile(r'"?#+(?:[\s,;"]|$)')
# A table of one column has no separator, so that a comma in it is text.
_NO_SEPARATOR = "\uffff"


@dataclasses.dataclass(frozen=True)
class Header:
    """A table's header row, with its names trimmed."""

    line: int
    names: list[str]
    separator: str


def read_table(
    path: str, encoding: str, is_header: HeaderTest, *, remedy: str = "Add one."
) -> Iterator[Row]:
    """Yields `(line number, cells)` for the header, then for each row that is not empty.

    The header is the first row that `is_header` accepts under any separator. Each row is as wide
    as the header. `remedy` ends the error for a file with no header.
    """
    with Source(path, ReadOptions(encoding=encoding)) as source:
        header, rows = open_table(source, is_header, remedy)
        yield header.line, header.names
        yield from rows


def open_table(
    source: Source, is_header: HeaderTest, remedy: str, *, wary: bool = False
) -> tuple[Header, Iterator[Row]]:
    """Is `read_table` for a file that is already open.

    Args:
        wary: Refuses a quoted cell if even one of its lines may be a row.
    """
    lines = source.lines()
    top = list(itertools.islice(lines, HEADER_LINES))
    header = find_header(top, is_header)
    if header is None:
        raise InputError(f"no header row was found. {remedy}", source.at(1))
    _check_width(source, header)
    return header, _rows(source, header, itertools.chain(top[header.line :], lines), wary)


def rows_under(source: Source, header: Header) -> Iterator[Row]:
    """Yields the rows of a file whose header was found in its head."""
    return _rows(source, header, itertools.islice(source.lines(), header.line, None))


def is_comment(line: str) -> bool:
    """Says whether a line opens with a hash that is no part of a name, as that of "#1" is."""
    return bool(_COMMENT.match(line))


def find_list_header(head: str, is_header: HeaderTest) -> Header | None:
    """Is `find_header` for a list, whose header may follow any comments or be the last of them."""
    lines = first_lines(head, len(head))
    above = list(itertools.takewhile(lambda line: re.match(r'"?#|[\s,;]*$', line[1]), lines))
    below = lines[len(above) :]
    last = find_header([line for line in above if re.search(r"\w", line[1])][-1:], is_header)
    # A comment may just mention a name and a type.
    if last and any(last.separator not in line for _, line in below[:1]):
        last = None
    return find_header(below[:1], is_header) or last or find_header(below, is_header)


def list_rows(source: Source, header: Header) -> Iterator[Row]:
    """Is `rows_under`, but a list that opens with comments may have more of them."""
    _check_width(source, header)
    commented = any(is_comment(line) for _, line in first_lines(source.head, header.line))
    lines = itertools.islice(source.lines(), header.line, None)
    return _rows(source, header, (one for one in lines if not (commented and is_comment(one[1]))))


def sample_rows(header: Header, lines: Sequence[Line]) -> list[list[str]]:
    """Returns the rows under the header among a file's first lines."""
    return [
        cells for _, cells, _ in _split_rows(header, iter(lines[header.line :]), lambda _: None)
    ]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Numbers the columns that have no name, or the name of another."""
    counts = collections.Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name or 'column'}_{index}"
        for index, name in enumerate(names, 1)
    ]


def declared_separator(line: str) -> str | None:
    """Returns the separator that a line such as Excel's `sep=;` declares."""
    match = _DECLARATION.fullmatch(line)
    return match[1] if match and match[1] not in '"\r' else None


def find_header(
    lines: Sequence[Line], is_header: HeaderTest, separators: str = SEPARATORS
) -> Header | None:
    """Returns the first of the lines that is a header, under the separator that splits it most."""
    for number, line in lines[:HEADER_LINES]:
        if declared := declared_separator(line):
            separators = declared
            continue
        splits = [
            Header(number, [cell.strip() for cell in split_line(line, separator)], separator)
            for separator in separators
        ]
        if headers := [
            header for header in splits if any(header.names) and is_header(header.names)
        ]:
            header = max(headers, key=lambda header: len(header.names))
            alone = len(header.names) == 1
            return dataclasses.replace(header, separator=_NO_SEPARATOR) if alone else header
    return None


def column_key(name: str) -> str:
    """Returns a header's name without case, spaces or punctuation, for comparing."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def split_line(line: str, separator: str) -> list[str]:
    """Splits one line. Quotes that are not well-formed CSV are text."""
    if '"' in line:
        with contextlib.suppress(csv.Error):
            return _parse(line, (), separator)
    return line.rstrip("\r\n").split(separator)


def as_text_cell(text: str) -> str:
    """Puts an apostrophe before what would be a formula, or would look like one so guarded."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_text_cell(cell: str) -> str:
    """The inverse of `as_text_cell`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _check_width(source: Source, header: Header) -> None:
    if len(header.names) > files.COLUMNS:
        raise InputError(
            f"the table has over {files.COLUMNS:,} columns. Remove some.", source.at(header.line)
        )


def _parse(line: str, more: Iterable[str], separator: str) -> list[str]:
    if csv.field_size_limit() < files.RECORD_CHARACTERS:
        csv.field_size_limit(files.RECORD_CHARACTERS)
    # People who type a table put a space after the comma, also before a quote.
    spaced = separator in ",;" and f'{separator} "' in line
    if spaced:
        quoted = rf'(?<![^{separator}])"(?:[^"]|"")*+(?:"|$)'
        spaced = f'{separator} "' in re.sub(quoted, "x", line)
    lines = itertools.chain([line], more)
    return next(csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced), [])


def _rows(
    source: Source, header: Header, lines: Iterator[Line], wary: bool = False
) -> Iterator[Row]:
    def unpaired(number: int) -> None:
        source.note("rows whose unpaired quote was read as text", source.at(number))

    width = len(header.names)
    for number, cells, written in _split_rows(header, lines, unpaired):
        if written and _swallows_rows(header, cells, written, wary):
            with source.record(source.at(number)):
                raise InputError(_STRAY_QUOTES, source.at(number))
            continue
        names = list(map(str.strip, cells))
        # Files that were joined end to end repeat their header.
        if not any(names) or (width > 1 and names == header.names):
            continue
        if len(cells) == width:
            yield number, cells
            continue
        with source.record(source.at(number)):
            if any(names[width:]):
                raise InputError(
                    f"the row has {len(cells)} cells, but the header has {width}. Put double "
                    "quotes around a cell that holds the separator.",
                    source.at(number),
                )
            yield number, cells[:width] + [""] * (width - len(cells))


def _swallows_rows(header: Header, cells: list[str], lines: Sequence[str], wary: bool) -> bool:
    """Two stray quotes make well-formed CSV, so only the writer knows which was meant."""
    separator, needed = header.separator, len(header.names) - 1
    # Stray quotes that close in another column leave the cells out of line with the header.
    model = cells if len(cells) == len(header.names) else []
    like = {
        line: _likeness(line.split(separator), model) for line in lines[1:] if separator in line
    }
    if set(like.values()) == {-1}:
        return False
    # Prose has a space after each comma, except in "1,000 ".
    in_prose = r"(?!\s|$|(?<=\d.)\d{3} )" if separator in ",;" else ""
    bare = re.compile(re.escape(separator) + in_prose).findall
    inner = [line for cell in cells if "\n" in cell or "\r" in cell for line in cell.splitlines()]
    if wary and any(2 * len(bare(line)) >= needed for line in inner):
        return True
    lines = [line for line in lines if line.strip()]
    full = [line for line in lines if line.count(separator) == needed > 0 and like.get(line) != -1]
    # So has a table that was typed.
    typed = f"{separator} " in re.sub('"[^"]*"', "", "".join(lines))
    spaced = wary and (typed or 1 in like.values())
    rows = sum(spaced or len(bare(line)) == needed for line in full)
    return rows > max(1, len(lines) / 2)


def _likeness(parts: list[str], cells: list[str]) -> int:
    """Says whether a line's parts are like the cells of a row (1), unlike them (-1), or neither.

    They are unlike if a word stands where the row has a phone number or an e-mail address.
    """
    verdicts = set()
    for part, cell in zip(map(str.strip, parts), map(str.strip, cells), strict=False):
        if _PHONE_OR_EMAIL.fullmatch(cell):
            verdicts.add(
                -1 if _WORDS.fullmatch(part) else int(bool(_PHONE_OR_EMAIL.fullmatch(part)))
            )
        elif part and part == cell:
            verdicts.add(1)
    return 1 if 1 in verdicts else min(verdicts, default=0)


def _split_rows(
    header: Header, lines: Iterator[Line], unpaired: Callable[[int], None]
) -> Iterator[tuple[int, list[str], Sequence[str]]]:
    """Yields each row, and its lines if it has several. An unclosed quote swallows none."""
    again: collections.deque[Line] = collections.deque()

    def continued(taken: list[Line]) -> Iterator[str]:
        size = 0
        # Lines that a failed attempt gave back are not searched for a closing quote twice.
        while not again and (line := next(lines, None)):
            taken.append(line)
            size += len(line[1])
            if size > files.RECORD_CHARACTERS:
                return
            yield line[1]

    while first := (again.popleft() if again else next(lines, None)):
        number, line = first
        bare = line.rstrip("\r\n")
        if '"' not in line:
            yield number, bare.split(header.separator), ()
            continue
        # Half of a vocabulary's rows quote their first cell alone, and a parser is slow to make.
        name, closed, rest = bare[1:].partition(f'"{header.separator}')
        if closed and bare[0] == '"' and bare.count('"') == 2:
            yield number, [name, *rest.split(header.separator)], ()
            continue
        taken: list[Line] = []
        try:
            cells = _parse(line, continued(taken), header.separator)
        except csv.Error:
            again.extend(taken)
            taken.clear()
            cells = bare.split(header.separator)
            unpaired(number)
        yield number, cells, [line, *(more for _, more in taken)] if taken else ()
