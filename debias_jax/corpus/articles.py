"""What a record says of the article that it is from: its sections, its year and its journal."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import Any

from debias_jax.corpus.record import SECTION_STARTS, TITLE_LENGTH, Record

SECTION, YEAR, JOURNAL = "section", "year", "journal"
TITLE, ABSTRACT = "title", "abstract"
FIELDS = (TITLE_LENGTH, SECTION_STARTS, SECTION, YEAR, JOURNAL)
# It stands between a section's name and that of a part of it.
WITHIN = " > "

# Where a passage starts in its record's text, and the name of its section.
Section = tuple[int, str]

_YEAR = re.compile(r"(?<![\d.])[12]\d{3}(?!\d)")


def year_in(date: object) -> int | None:
    """Returns the year of a date such as 2019, "2019-06-06" or "1998 Dec-1999 Jan"."""
    found = _YEAR.search(str(date)) if isinstance(date, str | int | float) else None
    return int(found[0]) if found else None


def published(date: object, journal: str | None) -> dict[str, Any]:
    """Returns the fields of whichever of the two is known."""
    fields = {YEAR: year_in(date), JOURNAL: journal}
    return {name: value for name, value in fields.items() if value}


def section_fields(sections: Sequence[Section]) -> dict[str, Any]:
    """Returns the fewest fields from which `sections_of` gives these sections again."""
    names = [name for _, name in sections]
    if len(names) < 2:
        return {SECTION: names[0]} if any(names) else {}
    fields: dict[str, Any] = {TITLE_LENGTH: sections[1][0] - 1} if names[0] == TITLE else {}
    if names != [TITLE, ABSTRACT]:
        fields[SECTION_STARTS] = [list(section) for section in sections]
    return fields


def sections_of(record: Record) -> list[Section]:
    """Returns at least one section, in order from 0. A user's own fields may hold anything."""
    listed, title = record.extra.get(SECTION_STARTS), record.extra.get(TITLE_LENGTH)
    name = record.extra.get(SECTION)
    names = {0: name if isinstance(name, str) else ""}
    if isinstance(listed, list):
        pairs = (one for one in listed if isinstance(one, list))
        names |= {pair[0]: pair[1] for pair in pairs if list(map(type, pair)) == [int, str]}
    elif type(title) is int and title > 0:
        names = {0: TITLE, title + 1: ABSTRACT}
    return sorted(one for one in names.items() if 0 <= one[0] < max(len(record.text), 1))


def passages_apart(record: Record) -> str:
    """Returns the text with a tab in place of the space before each passage. No name crosses it."""
    starts = [start for start, _ in sections_of(record)] if record.extra else []
    if len(starts) < 2:
        return record.text
    *passages, last = (record.text[a:b] for a, b in itertools.pairwise([*starts, None]))
    return "".join(one[:-1] + one[-1].replace(" ", "\t") for one in passages) + last


def section_at(sections: Sequence[Section], offset: int) -> str:
    """Returns the name of the section that holds a character."""
    return sections[bisect.bisect_right(sections, offset, key=lambda one: one[0]) - 1][1]
