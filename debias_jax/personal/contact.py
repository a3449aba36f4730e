"""Turns the name fields of a contact into the ways that a user may say it."""

import dataclasses

import regex

from debias_jax.personal.entry import Entry
from debias_jax.personal.spelling import ABBREVIATIONS, key_of

CONTACT_TYPE = "PER"

# Scripts that write the family name first, and no space after it.
_FAMILY_FIRST = regex.compile(r"[\p{Han}\p{Hangul}\p{Hiragana}]+")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Contact:
    """The name fields of a vCard or of a row of exported contacts. Any may be empty."""

    full: str = ""
    given: str = ""
    middle: str = ""
    family: str = ""
    nicknames: tuple[str, ...] = ()
    company: str = ""

    def entry(self, type: str = CONTACT_TYPE, id: str | None = None) -> Entry | None:
        """Returns the contact's entry, or None if it has no name."""
        given, middle, family = self.given, self.middle, self.family
        if not (given or family) and key_of(self.full) != key_of(self.company):
            given, family = _outer_words(self.full)
        names = [self.full]
        if _FAMILY_FIRST.fullmatch(family + given):
            names.append(family + middle + given)
        names += [_join(given, middle, family), _join(given, family)]
        names += [_join(family, middle, given), _join(family, given)]
        names = [name for name in (*names, given, family) if name.strip()]
        # An initial alone would hit every "a" and "I", unless it is all that there is.
        names = [name for name in names if not _is_initial(name)] or names
        names += [nickname for nickname in self.nicknames if nickname.strip()]
        return Entry.checked(names[0], type, names[1:], id) if names else None


def _join(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _is_initial(name: str) -> bool:
    key = key_of(name)
    return len(key) == 1 and key.islower()


def _outer_words(full: str) -> tuple[str, str]:
    """Stands in for the given and family names, where a contact has only a full one."""
    words = [word.strip(",()") for word in full.split() if key_of(word) not in {"", *ABBREVIATIONS}]
    return (words[0], words[-1] if len(words) > 1 else "") if words else ("", "")
