"""Joins letters and the accents that are stored apart from them, as macOS and PDFs store them."""

import bisect
import itertools
import unicodedata
from collections.abc import Callable

import regex

# No script needs so many marks on a letter, and Python takes quadratic time to put them in order.
_PILE = regex.compile(r"\p{M}{31}")


def composed(text: str) -> str:
    """Returns the text in Unicode's composed form, NFC."""
    return text if text.isascii() or _PILE.search(text) else unicodedata.normalize("NFC", text)


def way_back(joined: str, text: str) -> Callable[[int], int]:
    """Returns what turns an offset in `joined`, which is `composed(text)`, into one in `text`."""
    # Both texts are the same once taken apart.
    ours, theirs = (
        [0, *itertools.accumulate(len(unicodedata.normalize("NFD", char)) for char in version)]
        for version in (joined, text)
    )
    return lambda offset: bisect.bisect_left(theirs, ours[offset])
