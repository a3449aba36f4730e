"""Reads a spreadsheet of names: `name` and `type` columns, or exported contacts."""

import re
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
    roles = [ROLES.get(column_key(name)) for name in header.names]
    contacts = holds_contacts(header.names)
    for line, cells in rows:
        values: dict[str, list[str]] = {role: [] for role in _HEADERS}
        for role, cell in zip(roles, cells, strict=True):
            if role and cell.strip():
                values[role].append(cell.strip())
        values["type"].append(type)
        yield source.at(line), _entry(values, contacts, source.at(line))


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


def _entry(values: Mapping[str, list[str]], contacts: bool, where: str) -> Entry | None:
    first = {role: cells[0] if cells else "" for role, cells in values.items()}
    aliases = values["name"][1:]
    aliases += [alias for cell in values["aliases"] for alias in _BETWEEN_ALIASES.split(cell)]
    if contacts:
        contact = Contact(
            full=first["name"],
            given=first["given"],
            middle=first["middle"],
            family=first["family"],
            nicknames=tuple(aliases),
            company=first["company"],
        )
        return contact.entry(first["type"] or CONTACT_TYPE, first["id"] or None)
    if not first["name"] and not aliases:
        return None
    return Entry.checked(first["name"], first["type"], aliases, first["id"] or None, where)
