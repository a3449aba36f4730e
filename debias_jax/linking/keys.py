"""The form in which names are compared. The word lists are English; other words pass as is."""

import functools
import re
import unicodedata

import regex

_RUN = regex.compile(r"[\p{L}\p{M}]+|\p{N}+")
# The same for ASCII, at a third of the cost.
_ASCII_RUN = re.compile(r"[a-z]+|[0-9]+")
_POSSESSIVE = re.compile(r"['’] ?s\b")
_ACCENTS = re.compile("[\u0300-\u036f]")
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "κ": "kappa"}
_NUMBERS = {
    name: str(number)
    for names in ("i ii iii iv v vi vii viii ix", "first second third fourth fifth sixth seventh")
    for number, name in enumerate(names.split(), 1)
}
_REPLACED = _GREEK | _NUMBERS | dict.fromkeys(("of", "the", "in", "to", "and"), "")
_PLURAL = re.compile(r"(?<=...)(?:ies|(?<=ss|ch|sh)es|(?<![siu])s)$")
_BRITISH = re.compile(r"[ao](?=e..)|(?<=..o)u(?=r)")
_ENDING = re.compile(r"(?<=....)(?:ical|ic|ia|al|y|e|ous|ed|ing|ive|ion|ness|ful|ism|ian)$")
LONGEST_ABBREVIATION = 5


def key_of(name: str, *, endings: bool = False) -> str:
    """Returns a name's words in sorted order, without case, accents, punctuation or plurals.

    Unless `endings` are kept, "dystonic" is also "dystonia".
    """
    text = name.casefold()
    if "'" in text or "’" in text:
        text = _POSSESSIVE.sub("", text)
    if text.isascii():
        words = _ASCII_RUN.findall(text)
    else:
        words = _RUN.findall(_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    # A name may have no word left, as "+" or "The" has not.
    return (
        " ".join(sorted(filter(None, map(_singular if endings else _root, words)))) or text.strip()
    )


def is_abbreviation(name: str) -> bool:
    """Whether a name is so short that its letters say little of what it means."""
    return len(name) <= LONGEST_ABBREVIATION and not name[1:].islower()


@functools.lru_cache(maxsize=1 << 16)
def _root(word: str) -> str:
    return _ENDING.sub("", _singular(word))


def _singular(word: str) -> str:
    if word in _REPLACED:
        return _REPLACED[word]
    word = _PLURAL.sub(lambda match: "y" * (match[0] == "ies"), word)
    return _BRITISH.sub("", word)
