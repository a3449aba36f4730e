"""Reads a spreadsheet of names: `name` and `type` columns, or exported contacts."""

import collections
import dataclasses
import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from debias_jax.corpus.source import Source
from debias_jax.corpus.table import Header, column_key, open_table
from debias_jax.errors import InputError
from debias_jax.personal import headers
from debias_jax.personal.contact import CONTACT_TYPE, Contact
from debias_jax.personal.details import Row, completed, ways_to_reach
from debias_jax.personal.entry import Entry
from debias_jax.personal.headers import ROLES, holds_contacts, is_header
from debias_jax.personal.relations import Card, Relation, said_for, with_relations
from debias_jax.personal.spelling import pieces

__all__ = [
    "ROLES",
    "check_columns",
    "columns_of",
    "first_cell",
    "holds_contacts",
    "is_header",
    "read_sheet",
]

logger = logging.getLogger(__name__)

# Google puts ":::" between the values of one cell.
_BETWEEN_ALIASES = re.compile(r":::|[|;,\r\n]")
# What a column such as "Children" may hold in place of a name.
_NOBODY = re.compile(r"[\W\d]*|y|n|yes|no|true|false|none|n/a", re.IGNORECASE)
# How many cells of an unknown column are looked at.
_SAMPLE = 100
_REMEDY = (
    "Give a table whose columns are headed name and type, or First Name and Last Name, contacts "
    "exported as CSV or vCard, or JSON. If the file is UTF-16, add --encoding=utf-16."
)


def read_sheet(
    source: Source, type: str = "", fields: Sequence[str] = ()
) -> Iterator[tuple[str, Entry | None]]:
    """Yields each row's `file:line` and its entry, or None for a row without a name."""
    return completed(_rows(source, type), fields)


def _rows(source: Source, type: str) -> Iterator[Row]:
    header, rows = open_table(source, is_header, _REMEDY)
    check_columns(header, source)
    roles, contacts = headers.roles_of(header.names), holds_contacts(header.names)
    columns = columns_of(header, ROLES)
    unknown: dict[int, list[str]] = {at: [] for at, role in enumerate(roles) if not role}
    others = [
        (at, column_key(name), headers.reach_of(name))
        for at, name in enumerate(header.names)
        if roles[at] not in ("name", "type", "id")
    ]
    cards = []
    for line, cells in rows:
        for at, sample in unknown.items():
            if len(sample) < _SAMPLE and (cell := cells[at].strip()):
                sample.append(cell)
        where, details = source.at(line), _details(cells, others) if others else {}
        if contacts:
            cards.append(_card(roles, cells, type, where)._replace(details=details))
        else:
            yield Row(where, _entry(cells, columns, type, where), details)
    yield from with_relations(cards)
    _warn_of_unread(header, unknown, contacts, source)


def check_columns(header: Header, source: Source) -> None:
    """Refuses a header that repeats a column of which an entry has one."""
    keys = list(map(column_key, header.names))
    for key in ROLES:
        if keys.count(key) > 1 and ROLES[key] != "aliases":
            raise InputError(f"two columns are headed {key}. Rename one.", source.at(header.line))


def columns_of(header: Header, roles: Mapping[str, str]) -> dict[str, list[int]]:
    """Returns the places of the columns that have each role."""
    own = [roles.get(column_key(name)) for name in header.names]
    return {role: [at for at, other in enumerate(own) if other == role] for role in headers.HEADERS}


def first_cell(cells: list[str], columns: list[int]) -> str:
    """Returns the first of these columns' cells that is not blank, trimmed."""
    for column in columns:
        if cell := cells[column].strip():
            return cell
    return ""


def _details(cells: list[str], columns: Sequence[tuple[int, str, str]]) -> dict[str, Any]:
    """Reads the columns, each given as its place, its key and the way to reach that it holds."""
    filled = [(key, reach, cell) for at, key, reach in columns if (cell := cells[at].strip())]
    phones, emails = (
        [value for _, reach, cell in filled if reach == kind for value in cell.split(":::")]
        for kind in ("phone", "email")
    )
    return {key: cell for key, _, cell in filled} | ways_to_reach(phones, emails)


def _entry(
    cells: list[str], columns: Mapping[str, list[int]], type: str, where: str
) -> Entry | None:
    name, *aliases = [cell for at in columns["name"] if (cell := cells[at].strip())] or [""]
    for at in columns["aliases"]:
        if cell := cells[at].strip():
            aliases += _BETWEEN_ALIASES.split(cell)
    type, id = first_cell(cells, columns["type"]) or type, first_cell(cells, columns["id"]) or None
    if name and type and not aliases:
        return Entry(name, sys.intern(type), (), id)
    return Entry.checked(name, type, aliases, id, where) if name or aliases else None


def _card(roles: list[str], cells: list[str], type: str, where: str) -> Card:
    row: dict[str, list[str]] = collections.defaultdict(list)
    for role, cell in zip(roles, map(str.strip, cells), strict=True):
        if cell and cell not in row[role]:
            row[role].append(cell)

    def joined(role: str) -> str:
        return " ".join(row[role])

    def items(role: str) -> list[str]:
        return [item.strip() for cell in row[role] for item in _BETWEEN_ALIASES.split(cell)]

    if half := joined("other half"):
        known, missing = ("given", "family") if "given" in roles else ("family", "given")
        row["name" if _words(joined(known)) <= _words(half) else missing].insert(0, half)
    full, *other_full = row["name"] or [""]
    contact = Contact(
        full=full,
        given=joined("given"),
        middle=joined("middle"),
        family=joined("family"),
        nicknames=(*items("aliases"), *(s for i in items("relationship") for s in said_for(i))),
        company=next(iter(row["company"]), ""),
        titles=joined("titles"),
    )
    spellings = [Contact(full=name, company=contact.company) for name in other_full]
    spellings += [Contact(full=name) for name in row["said name"]]
    spellings.append(contact.pronounced(*map(joined, ("said given", "said middle", "said family"))))
    if not (full or contact.given or contact.family or row["aliases"]):
        # "my wife" is no name of anybody.
        contact = dataclasses.replace(contact, nicknames=())
    relations = [Relation(role, name) for role in headers.RELATIVES for name in items(role)]
    for role in [role for role in row if role.startswith("related ")]:
        names = joined(role).split(":::")
        labels = joined(role.replace("related", "label")).split(":::")
        # One label may stand for all the names in its cell.
        labels += labels[-1:] * len(names)
        relations += map(Relation, labels, map(str.strip, names))
    entry = dataclasses.replace(contact, spellings=tuple(spellings)).entry(
        next(iter(row["type"]), type or CONTACT_TYPE), next(iter(row["id"]), None)
    )
    return Card(where, entry, [one for one in relations if not _NOBODY.fullmatch(one.target)])


def _words(name: str) -> set[str]:
    return {piece.folded for piece in pieces(name)}


def _warn_of_unread(
    header: Header, samples: Mapping[int, list[str]], contacts: bool, source: Source
) -> None:
    unread = []
    for at, sample in samples.items():
        if headers.may_hold_names(name := header.names[at], sample, contacts):
            # Any other header could itself hold a name.
            quoted = name.isalpha() and headers.speaks_of_names(name)
            unread.append(f"column {at + 1}" + f" ({name})" * quoted)
    if unread:
        logger.warning(
            "%s: %s may hold names, but the header is not known, so they are not listed or masked. "
            "Head a column of names %s.",
            source.at(header.line),
            ", ".join(unread),
            "First Name, Last Name or Nickname" if contacts else "aliases",
        )
