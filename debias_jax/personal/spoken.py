"""The other ways in which a speech recogniser writes a name's numbers and abbreviations."""

import re
from collections.abc import Sequence

from debias_jax.personal.spelling import pieces

UNITS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBERS = ["zero", *UNITS, *_TEENS.split()]
_NUMBERS += [f"{ten} {unit}".strip() for ten in TENS for unit in ("", *UNITS)]
_NUMBERS += [
    f"{hundreds} hundred {rest}".strip() for hundreds in UNITS for rest in ("", *_NUMBERS[1:])
]

_LONG = {str(number): words for number, words in enumerate(_NUMBERS)}
_LONG |= {
    f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(number, 'th') }": word
    for number, word in enumerate(_ORDINALS.split(), 1)
}
_LONG |= {"dr": "doctor", "mr": "mister", "mrs": "missus", "prof": "professor", "st": "saint"}
_SHORT = {long: short for short, long in _LONG.items()}
_WORDS = frozenset(word for pair in _LONG.items() for text in pair for word in text.split())

_ASCII_WORD = re.compile(r"[a-z]+|[0-9]+")
_SHORT_FORM = re.compile(r"[0-9]+(?:st|nd|rd|th)\b|[0-9]+|\b[a-z]+\b")
_UNIT, _TEN = "|".join(UNITS), "|".join(TENS)
_LONG_FORM = re.compile(
    rf"\b(?:(?:{_UNIT}) hundred )?(?:(?:{_TEN}) (?:{_UNIT})|{'|'.join(_NUMBERS[1:20])}|{_TEN})\b"
    rf"(?! hundred)|\b(?:{_UNIT}) hundred\b|\b[a-z]+\b"
)


def spoken_forms(names: Sequence[str]) -> list[str]:
    """Returns the names that have any, with all of them in words and with all of them short."""
    # One look at all of an entry's names keeps loading quick.
    lower = " ".join(names).lower()
    found = lower.split() if lower.replace(" ", "").isalpha() else _ASCII_WORD.findall(lower)
    if _WORDS.isdisjoint(found) and "".join(found).isalpha():
        return []
    return [form for name in names for form in _forms(name)]


def _forms(name: str) -> list[str]:
    words = [piece.folded for piece in pieces(name)]
    # A contact called "1" must not hit every "one".
    if _WORDS.issuperset(words):
        return []
    plain = " ".join(words)
    long = _SHORT_FORM.sub(lambda m: f" {_LONG[m[0]]} " if m[0] in _LONG else m[0], plain)
    short = _LONG_FORM.sub(lambda m: _SHORT.get(m[0], m[0]), plain)
    return [" ".join(form.split()) for form in (long, short) if form != plain]
