"""Reads a spreadsheet of names: `name` and `type` columns, or exported contacts."""

import re
import sys
from collections.abc import Iterator, Mapping

from debias_jax.corpus.source import Source
from debias_jax.corpus.table import Header, column_key, open_table
from debias_jax.errors import InputError
from debias_jax.personal.contact import CONTACT_TYPE, Contact
from debias_jax.personal.entry import Entry

# What each header means, as `column_key` spells it. Google's, Outlook's and Thunderbird's are here.
_HEADERS = {
    "name": ("name", "fullname", "displayname"),
    "type": ("type", "entitytype"),
    "id": ("id", "uid"),
    "aliases": ("alias", "aliases", "nickname", "nicknames", "shortname", "maidenname"),
    "given": ("firstname", "givenname"),
    "middle": ("middlename", "additionalname"),
    "family": ("lastname", "familyname", "surname"),
    "company": ("company", "organization", "organizationname", "organization1name"),
}
ROLES = {header: role for role, headers in _HEADERS.items() for header in headers}
_CONTACT_DETAIL = re.compile("phone|mobile|email")
# Google puts ":::" between the values of one cell.
_BETWEEN_ALIASES = re.compile(r":::|[|;,\r\n]")
_REMEDY = (
    "Give a table whose columns are headed name and type, contacts exported as CSV or vCard, "
    "or JSON. If the file is UTF-16, add --encoding=utf-16."
)


def read_sheet(source: Source, type: str = "") -> Iterator[tuple[str, Entry | None]]:
    """Yields each row's `file:line` and its entry, or None for a row without a name."""
    header, rows = open_table(source, is_header, _REMEDY)
    check_columns(header, source)
    columns, contacts = columns_of(header, ROLES), holds_contacts(header.names)
    for line, cells in rows:
        where = source.at(line)
        yield where, _entry(cells, columns, contacts, type, where)


def check_columns(header: Header, source: Source) -> None:
    """Refuses a header that repeats a column of which an entry has one."""
    keys = list(map(column_key, header.names))
    for key in ROLES:
        if keys.count(key) > 1 and ROLES[key] != "aliases":
            raise InputError(f"two columns are headed {key}. Rename one.", source.at(header.line))


def holds_contacts(names: list[str]) -> bool:
    """Says whether a row heads exported contacts, whose names are taken apart."""
    roles = {ROLES.get(column_key(name)) for name in names}
    return is_header(names) and ("given" in roles or "family" in roles or "type" not in roles)


def is_header(names: list[str]) -> bool:
    """Says whether a row heads a table of names and types, or of contacts."""
    keys = list(map(column_key, names))
    roles = set(map(ROLES.get, keys))
    if "given" in roles or "family" in roles:
        return True
    return "name" in roles and ("type" in roles or any(map(_CONTACT_DETAIL.search, keys)))


def columns_of(header: Header, roles: Mapping[str, str]) -> dict[str, list[int]]:
    """Returns the places of the columns that have each role."""
    own = [roles.get(column_key(name)) for name in header.names]
    return {role: [at for at, other in enumerate(own) if other == role] for role in _HEADERS}


def first_cell(cells: list[str], columns: list[int]) -> str:
    """Returns the first of these columns' cells that is not blank, trimmed."""
    for column in columns:
        if cell := cells[column].strip():
            return cell
    return ""


def _entry(
    cells: list[str], columns: Mapping[str, list[int]], contacts: bool, type: str, where: str
) -> Entry | None:
    name, *aliases = [cell for at in columns["name"] if (cell := cells[at].strip())] or [""]
    for at in columns["aliases"]:
        if cell := cells[at].strip():
            aliases += _BETWEEN_ALIASES.split(cell)
    type, id = first_cell(cells, columns["type"]) or type, first_cell(cells, columns["id"]) or None
    if contacts:
        parts = ("given", "middle", "family", "company")
        fields = {part: first_cell(cells, columns[part]) for part in parts}
        contact = Contact(full=name, nicknames=tuple(aliases), **fields)
        return contact.entry(type or CONTACT_TYPE, id)
    if name and type and not aliases:
        return Entry(name, sys.intern(type), (), id)
    return Entry.checked(name, type, aliases, id, where) if name or aliases else None
