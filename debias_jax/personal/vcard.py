"""Reads the names of vCard 2.1, 3.0 and 4.0 files."""

import collections
import io
import re
from collections.abc import Iterator

import vobject.base
import vobject.icalendar

from debias_jax.errors import InputError
from debias_jax.personal.contact import Contact
from debias_jax.personal.entry import Entry

# Only these lines are parsed, so a broken photo or note costs no contact.
_PROPERTY = re.compile(
    r"(?:[\w-]+\.)?(N|FN|NICKNAME|X-ANDROID-CUSTOM|X-MAIDENNAME|ORG|UID)[;:]", re.IGNORECASE
)
# Android writes a nickname as `X-ANDROID-CUSTOM:vnd.android.cursor.item/nickname;Mom;1;;;`.
_ANDROID_NICKNAME = "vnd.android.cursor.item/nickname"

Card = dict[str, list[str]]


def read_vcards(text: str, path: str) -> Iterator[tuple[str, Entry | None]]:
    """Yields each card's `file:line` and its entry, or None for a card without a name."""
    # vCard 2.1 nests an agent's card inside its owner's.
    open_cards: list[tuple[str, Card]] = []
    for line, number in vobject.base.getLogicalLines(io.StringIO(text, newline=None)):
        where = f"{path}:{number}"
        # Files joined with `cat` keep their byte order marks.
        bare = line.strip("\ufeff \t").upper()
        if bare == "BEGIN:VCARD":
            open_cards.append((where, collections.defaultdict(list)))
        elif not open_cards:
            if bare:
                raise InputError("this line is outside any card. Put BEGIN:VCARD before it.", where)
        elif bare == "END:VCARD":
            start, card = open_cards.pop()
            yield start, _entry(card)
        elif match := _PROPERTY.match(line):
            name = match[1].upper()
            try:
                open_cards[-1][1][name].append(vobject.base.textLineToContentLine(line).value)
            except (vobject.base.VObjectError, ValueError, LookupError):
                # Android cuts a long company name in the middle of a character.
                if name != "ORG":
                    raise InputError(
                        f"the {name} line is malformed, or not in the CHARSET that it states. "
                        "Export the contact again.",
                        where,
                    ) from None
    if open_cards:
        raise InputError(
            "this card has no END:VCARD, so the file may be cut short. Export it again.",
            open_cards[-1][0],
        )


def _entry(card: Card) -> Entry | None:
    def first(name: str) -> str:
        return next(iter(card[name]), "")

    family, given, middle, *_ = (" ".join(_items(field)) for field in _fields(first("N"), 3))
    full, *other_full = [", ".join(_items(value)) for value in card["FN"]] or [""]
    custom = [_fields(value, 2) for value in card["X-ANDROID-CUSTOM"]]
    nicknames = [*card["NICKNAME"], *card["X-MAIDENNAME"]]
    nicknames += [fields[1] for fields in custom if fields[0] == _ANDROID_NICKNAME]
    contact = Contact(
        full=full,
        given=given,
        middle=middle,
        family=family,
        nicknames=(*other_full, *(item for value in nicknames for item in _items(value))),
        company=_fields(first("ORG"), 1)[0],
    )
    return contact.entry(id=first("UID").strip() or None)


def _fields(value: str, at_least: int) -> list[str]:
    return [*vobject.icalendar.stringToTextValues(value, ";", ";"), *[""] * at_least]


def _items(field: str) -> list[str]:
    return [" ".join(item.split()) for item in vobject.icalendar.stringToTextValues(field)]
