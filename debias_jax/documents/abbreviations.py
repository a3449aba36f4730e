"""Finds where a text defines an abbreviation, as in "acute renal failure (ARF)".

Follows Schwartz and Hearst (2003), "A simple algorithm for identifying abbreviation definitions in
biomedical text". Spaces around punctuation change nothing, so "( A - T )" reads as "(A-T)".
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import regex

from debias_jax.corpus.record import Span
from debias_jax.lexicon.english import is_ordinary
from debias_jax.lexicon.normalise import GREEK, cut, fold, is_plural_acronym

# No form is longer than this many characters, which keeps the work linear in the text.
_REACH = 250
_SHORT_CHARACTERS = 10

# One more level of brackets may stand inside, as in "(PGE(2))".
_BRACKETS = regex.compile(
    rf"(?<=\s|\w\w\w)[(\[]\s*+(?=((?:[^()\[\]]|\([^()]{{1,9}}\)){{1,{_REACH}}}+)[)\]])"
)
# What follows is a remark, as in "(ARF; n = 12)".
_REMARK = regex.compile(r"\s*(?:[;:]|,\s|$)")
_RUN = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_JOINT = r"\s?[\p{Pd}/'’(]\s?|[.,]|(?<=\d) [.,] (?=\d)"
_WORD = regex.compile(rf"{_RUN.pattern}(?:(?:{_JOINT}){_RUN.pattern}|\s?\)(?=\s?\p{{Pd}}))*")
_SENTENCE_END = regex.compile(r"(?r)(?<=\p{Ll}{3}|[\d)\s])[.!?]\s+(?=\p{Lu})|\n\s*\n|;")
# Most brackets follow no short form, which has two capitals among its last ten characters.
_CAPITALS = regex.compile(r"(?r)(?:\p{Uppercase}(?:\s*+[^\s\p{Uppercase}]){0,8}+\s*+){2}")
_RELATION = regex.compile(r"[=<>%]")
# Initials may leave these out, and a long form seldom starts with one. The s is a possessive's.
_SMALL_WORD = regex.compile(r"(?:an?|and|[Tt]he|o[fnr]|for|to|with|by|at|in|de|du|et|s)\s")


class Definition(NamedTuple):
    """The characters of an abbreviation, and of the long form that it stands for."""

    short: Span
    long: Span


def definitions(text: str, wanted: Callable[[str], bool] = bool) -> list[Definition]:
    """Returns each "long form (short form)" and "short form (long form)", in order.

    Args:
        wanted: Says whether a short form is worth the search for its long form.
    """
    found = []
    for match in _BRACKETS.finditer(text):
        start, bracket = match.start(1), match.start()
        remark = _REMARK.search(match[1])
        inside = start, start + (remark.start() if remark else 0)
        form = text[slice(*inside)]
        plain = wanted(form) and _is_short_form(form)
        if plain and (long := _long_form(text, inside, _before(text, bracket))):
            found.append(Definition(inside, long))
        elif _CAPITALS.match(text, max(bracket - _REACH, 0), bracket):
            before = _before(text, bracket)
            words = [word.span() for word in _WORD.finditer(text, *before)]
            form = text[slice(*words[-1])] if words and words[-1][1] == before[1] else ""
            short = sum(map(str.isupper, form)) > 1 and wanted(form) and _is_short_form(form)
            if short and _long_form(text, words[-1], inside) == inside:
                found.append(Definition(words[-1], inside))
    return found


def abbreviates(short: str, long: str) -> bool:
    """Whether undefined capitals could stand for a name, as "OAB" for "overactive bladder".

    They must all be in the name, in order, and hold the initial of each of its words.
    """
    short, long = short[:-1] if is_plural_acronym(short) else short, long.lower()
    starts = [run.start() for run in _RUN.finditer(long)]
    initials = [long[at] for at in starts if not _SMALL_WORD.match(long, at)]
    if not (short.isalpha() and short.isupper() and len(short) > (2 if len(initials) < 2 else 1)):
        return False
    letters, rest = iter(short.lower()), iter(long)
    holds = initials[:1] == [short[0].lower()] and all(letter in letters for letter in initials)
    return holds and all(letter in rest for letter in short.lower())


def _is_short_form(text: str) -> bool:
    """Whether the text could be an abbreviation: one or two short words, or one capital."""
    if len(text) == 1:
        # These two are English words, and number groups and stages.
        return text.isupper() and text not in "AI"
    return (
        2 <= len("".join(text.split())) <= _SHORT_CHARACTERS
        and text[0].isalnum()
        and any(map(str.isalpha, text))
        and not _RELATION.search(text)
        and len(_WORD.findall(text)) <= 2
    )


def _before(text: str, bracket: int) -> Span:
    """Returns what stands before the bracket in its sentence."""
    start = max(bracket - _REACH, 0)
    if stop := _SENTENCE_END.search(text, start, bracket):
        start = stop.end()
    return start, start + len(text[start:bracket].rstrip())


def _long_form(text: str, short: Span, within: Span) -> Span | None:
    """Returns the end of `within` that spells the short form, if one does."""
    form, end = text[slice(*short)], within[1]
    letters = _letters(form)
    words = [word.start() for word in _WORD.finditer(text, *within)]
    if not words or not letters or (_is_word(form) and is_ordinary(form)):
        return None
    first = words[-min(len(letters) + 5, len(letters) * 2, len(words))]
    openings = [run.start() for run in _RUN.finditer(text, first, end)]
    weighty = [at for at in openings if not _SMALL_WORD.match(text, at)]
    initials = letters[:-1] if is_plural_acronym(form) else letters
    # Initials come first, or "total testosterone (TT)" would lose a word. Any order will do, as in
    # "myotonic dystrophy (DM)", unless small words are left out.
    starts = [
        last[0]
        for last, order in ((openings[-len(initials) :], sorted), (weighty[-len(initials) :], list))
        if order(_letter(text[at]) for at in last) == order(initials)
    ]
    if len(letters) > 1 and not _is_word(form):
        starts += _spelled_from(text, letters, openings, end)
    if not starts:
        return None
    # "And Aviation Council" is no long form, but "in vitro fertilisation" is.
    start = next((at for at in starts if at in weighty or text.startswith("in", at)), starts[0])
    long = text[start:end]
    balanced = all(long.count(a) == long.count(b) for a, b in ("()", "[]"))
    longer = sum(map(str.isalnum, long)) > len(letters)
    return (start, end) if balanced and longer and form not in _RUN.findall(long) else None


def _letters(form: str) -> list[str]:
    """Returns a short form's letters and digits. Both "α" and "alpha" count as one a."""
    runs = (run[0] if run.lower() in GREEK.values() else run for run in cut(form).parts[1::2])
    return [letter for letter in map(_letter, "".join(runs)) if letter]


@functools.lru_cache(maxsize=1 << 12)
def _letter(character: str) -> str:
    folded = fold(character)
    return GREEK.get(folded, folded)[:1]


def _is_word(form: str) -> bool:
    """Whether it looks like a remark, as "pain" and "Edema" do, and unlike "Met" or "i.p."."""
    words = form.replace("-", " ").split()
    if not all(word.isalpha() and word[1:].islower() for word in words):
        return False
    short = len(form) <= 3 + form.istitle()
    return not short or (is_ordinary(form) and (form.islower() or len(form) > 3))


def _spelled_from(text: str, letters: list[str], openings: list[int], end: int) -> list[int]:
    """Finds the letters from last to first. Returns the start of the first, which opens a word."""
    left = letters.copy()
    for at in range(end - 1, openings[0] - 1, -1):
        if _letter(text[at]) == left[-1] and (len(left) > 1 or at in openings):
            left.pop()
            if not left:
                return [at]
    return []
