"""The one normaliser of names. Each level ignores more differences than the one before.

    Level    Functions                   Also ignores                  Compares
    Case     caseless                    Letter case                   A document's names
    Surface  surface                     Kinds of punctuation          Training's mentions
    Fold     fold, pieces, key_of        Accents, Unicode's forms      Personal names
    Stem     stem_of, stems_of, cut      Plurals, spellings, numerals  Listed names, and links

Runs store surfaces, and phones port the folding from docs/protocol.md, so those two levels change
only with their format's version. A long dictionary stores its stems' hashes: see `flat.py`.
"""

import dataclasses
import enum
import functools
import hashlib
import html
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

APOSTROPHES = "'`´‘’′＇ʹʻʼʽʾʿ"
# What follows the apostrophe in "ada's", "we'll" and "don't".
CLITICS = frozenset({"s", "t", "d", "m", "ll", "re", "ve"})
# A full stop after one of these, or after an initial, ends no sentence.
ABBREVIATIONS = frozenset({"dr", "jr", "mr", "mrs", "ms", "mt", "prof", "sr", "st"})

# Korean has spaces, but writes its particles straight after a name.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{Nd}}\p{{Nl}}]--[{APOSTROPHES}]]"
SPACED = rf"[{_LETTER}--[{_UNSPACED}]]"
_INVISIBLE = r"[\p{Cf}--\u200b]"
_PIECE = regex.compile(
    # `regex` keeps a frame for each turn of a group, so a word's letters are one turn.
    rf"{SPACED}[{SPACED}\p{{M}}]*+(?:{_INVISIBLE}++[{SPACED}\p{{M}}]++){{0,1000}}+"
    rf"|(?={_LETTER})(\X)",
    regex.V1,
)
# The same for ASCII, in the faster engine.
_ASCII_PIECE = re.compile(r"[A-Za-z0-9]+")
_SPACE = regex.compile(r"[\s\u200b]")
_BLANK = regex.compile(r"[\s\p{Cf}]*")
_BROKEN_WORD = regex.compile(r"[-\u00ad\u2010][ \t]*(?:\r\n?|\n)[ \t]*")
_STOP = regex.compile(r"[,;:!?&/|、。،؛؟।॥\u2029]|\.\.|\n\s*\n")
# Accents, Hebrew and Arabic vowel points, the nukta and variation selectors. Other marks, such as
# the vowel signs of Indic scripts, tell one name from another.
_IGNORED = regex.compile(
    r"[\p{Cf}\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u093c\u1ab0-\u1aff"
    r"\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\U000e0100-\U000e01ef]"
)
# Letters that Unicode does not take apart, and Arabic letters that writers interchange.
_PLAIN = str.maketrans(
    dict(zip("ıłøđðħɓɗƙ", "iloddhbdk", strict=True))
    | {"æ": "ae", "œ": "oe", "þ": "th"}
    | {"\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643", "\u0629": "\u0647"}
)

# Unicode files these ASCII marks under symbols.
_SEPARATORS = regex.compile(r"[\p{P}\s$+<=>^`|~]+")

GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in map(chr, range(ord("α"), ord("ω") + 1))
}
_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
# X alone stays a letter, since trisomy X is not trisomy 10.
_ROMAN = {"x" * (n // 10) + _UNITS[n % 10]: str(n) for n in range(1, 40) if n != 10}

_CACHED_WORDS = 1 << 16
# Most longer chunks are clauses of a script without spaces, which would be cut twice.
_LONGEST_WORD = 20
# Most of these are runs. The few that are not are cut again, by slower patterns.
_CHUNK = re.compile("([A-Za-z\x80-\U0010ffff]+|[0-9]+)")
# One or two Greek letters are symbols, as in "TNFα" and "µg", and more are a word.
_RUN = regex.compile(
    r"\d+|(?=(?:[\p{Greek}µ]\p{M}*){3})[\p{Greek}µ\p{M}]+|[\p{Greek}µ]\p{M}*|[^\d\p{Greek}µ]+"
)
# "TNFalpha", "NF-kappaB" and "type IIb" lack a hyphen.
_GLUED = re.compile(
    r"(?i:([a-z]{0,6}?)(alpha|beta|gamma|delta|epsilon|kappa|lambda|theta|zeta|sigma|omega))"
    r"((?<=[a-z])[A-Z]{1,3}|(?i:(?<=kappa)b))?|(?i:(iii?)([a-h]))|(I|IV|VII?I?)([a-c])"
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_POSSESSIVE = re.compile(rf"[{APOSTROPHES}](\s*)[sS](?![^\W_])")
_PLURAL = re.compile(r"(?:[^sui]|eau|menu|guru|taxi|kiwi)s$")
# A plural does not show whether its singular ends in e: "headaches", "viruses", "cookies".
_SILENT_E = re.compile(r"(?<=ss|ch|sh|us|.x|.o)e$|(?<=^gas)e$|(?<=^len|^bia)se$")
_BRITISH = re.compile(r"[ao](?=e..)|(?<=..o)u(?=r)")


class Gap(enum.IntEnum):
    """What lies between a piece and the one before it."""

    UNSPACED = enum.auto()  # Nothing or only spaces, beside a script that writes none.
    TIGHT = enum.auto()  # Punctuation without a space: "o'brien", "mary-jane".
    SPACE = enum.auto()
    LOOSE = enum.auto()  # Punctuation and a space: "lamp (2)", "j. smith".
    STOP = enum.auto()  # The end of a sentence or of an item in a list.


@dataclasses.dataclass(slots=True)
class Piece:
    """A run of letters and digits, or one character of a script without spaces."""

    start: int
    end: int
    folded: str
    gap: Gap
    clitic: bool


class Cut(NamedTuple):
    """A text cut into runs: of letters, of digits, or one character of a script without spaces.

    Attributes:
        parts: What stands before the first run, that run, what follows it, and so on in turn.
            Together they are `plain(text)`.
        stems: Those of the runs.
    """

    parts: list[str]
    stems: list[str]


def caseless(words: Iterable[str]) -> tuple[str, ...]:
    """Returns the words without their letter case."""
    return tuple(map(str.casefold, words))


def surface(mention: str) -> str:
    """Returns the form in which mentions are compared: lower case, punctuation as spaces."""
    text = unicodedata.normalize("NFC", mention.lower())
    return _SEPARATORS.sub(" ", text).strip() or text


def fold(letters: str) -> str:
    """Removes the differences of case, accents and Unicode form."""
    if letters.isascii():
        return letters.lower()
    caseless = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", letters).casefold())
    return _IGNORED.sub("", caseless).translate(_PLAIN)


def pieces(text: str) -> list[Piece]:
    """Returns the text's pieces. Each is folded alone, so folding can never shift an offset."""
    found: list[Piece] = []
    end, was_unspaced, space = 0, False, Gap.SPACE
    for match in _ASCII_PIECE.finditer(text) if text.isascii() else _PIECE.finditer(text):
        if not (folded := fold(match[0])):
            continue
        start, stop = match.span()
        between, unspaced, clitic = text[end:start], match.lastindex is not None, False
        if not found:
            gap = Gap.STOP
        elif between == " ":
            gap = Gap.UNSPACED if unspaced or was_unspaced else space
        else:
            gap = _gap(between, found[-1], unspaced or was_unspaced)
            # Tokenised corpora write "Ada 's".
            clitic = folded in CLITICS and is_apostrophe(between.removeprefix(" "))
        found.append(Piece(start, stop, folded, gap, clitic))
        end, was_unspaced = stop, unspaced
    return found


def folded_words(text: str) -> list[str]:
    """Returns the folded letters of each piece."""
    if text.isascii():
        return _ASCII_PIECE.findall(text.lower())
    return [piece.folded for piece in pieces(text)]


def key_of(name: str) -> str:
    """Returns the name's folded letters and digits, with nothing between them."""
    return "".join(folded_words(name))


def is_apostrophe(text: str) -> bool:
    """Says whether the text is one apostrophe, of any shape."""
    return len(text) == 1 and text in APOSTROPHES


@functools.lru_cache(_CACHED_WORDS)
def stem_of(run: str) -> str:
    """Folds a run, and removes a plural's ending and British spelling. A stem need be no word.

    Greek letters become their names, and Roman numerals digits.
    """
    stem = fold(run[:-1] if is_plural_acronym(run) else run)
    stem = GREEK.get(stem, stem)
    if len(stem) < 4 or stem in _ROMAN:
        return _ROMAN.get(stem, stem)
    if stem[-1] == "s" and _PLURAL.search(stem):
        stem = stem[:-1]
    if stem[-1] == "e" and len(stem) > 3:
        stem = stem[:-2] + "y" if stem[-2] == "i" else _SILENT_E.sub("", stem)
    return _BRITISH.sub("", stem) if "ae" in stem or "oe" in stem or "our" in stem else stem


def stems_of(name: str) -> list[str]:
    """Returns the stems of a name's runs."""
    stems = list(map(_whole_stem, _CHUNK.findall(plain(name))))
    return stems if all(stems) else cut(name).stems


@functools.lru_cache(_CACHED_WORDS)
def hash_of(stem: str) -> int:
    """Returns 48 bits that are the same in every process."""
    letters = stem.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(letters, digest_size=6).digest())


def key_of_stems(stems: Iterable[str]) -> int:
    """Returns the sum of the stems' hashes: one number, whatever their order."""
    return sum(map(hash_of, stems))


def cut(text: str) -> Cut:
    """Returns a text's runs, with their stems and all that lies between them."""
    text = plain(text)
    parts = _CHUNK.split(text)
    stems = list(map(_whole_stem, parts[1::2]))
    if all(stems):
        return Cut(parts, stems)
    cuts, ends = [0], list(itertools.accumulate(map(len, parts)))
    for start, end, stem in zip(ends[::2], ends[1::2], stems, strict=False):
        cuts += (start, end) if stem else [start + at for at in _run_edges(text[start:end])]
    parts = [text[start:end] for start, end in itertools.pairwise([*cuts, len(text)])]
    return Cut(parts, list(map(stem_of, parts[1::2])))


def plain(text: str) -> str:
    """Decodes HTML's entities and blanks each possessive "'s" with NULs. Offsets stay the same."""
    # Lists taken from XML and from web pages hold "Crohn&apos;s".
    if "&" in text:
        text = _ENTITY.sub(_decoded, text)
    if "'" in text or "`" in text or not text.isascii():
        text = _POSSESSIVE.sub("\0\\1\0", text)
    return text


def is_plural_acronym(run: str) -> bool:
    """Says whether a run is one such as "ICUs"."""
    return len(run) > 2 and run[-1] == "s" and run[:-1].isupper()


def is_acronym(runs: Sequence[str]) -> bool:
    """Says whether a name is short, and has capitals that no title would give it."""
    letters = "".join(run for run in runs if not run.isdecimal())
    if len(letters) > 6:
        return False
    return letters[1:].isupper() or any(run[1:] != run[1:].lower() for run in runs)


def _gap(between: str, before: Piece, unspaced: bool) -> Gap:
    # NFKC would turn the acute accent, which some type for an apostrophe, into a space.
    between = unicodedata.normalize("NFKC", between.replace("´", "'"))
    initial = len(before.folded) == 1 and before.folded.islower() and not before.clitic
    full_stop = _SPACE.search(between.partition(".")[2])
    if _STOP.search(between) or (full_stop and not initial and before.folded not in ABBREVIATIONS):
        return Gap.STOP
    if _BROKEN_WORD.fullmatch(between):
        return Gap.TIGHT
    if _BLANK.fullmatch(between):
        return Gap.UNSPACED if unspaced else Gap.SPACE
    return Gap.LOOSE if _SPACE.search(between) else Gap.TIGHT


@functools.lru_cache(_CACHED_WORDS)
def _whole_stem(chunk: str) -> str:
    """Returns the stem of a chunk that is one run, or nothing if it may be more."""
    if chunk.isascii() and not _GLUED.fullmatch(chunk):
        return stem_of(chunk)
    whole = len(chunk) <= _LONGEST_WORD and _run_edges(chunk) == [0, len(chunk)]
    return stem_of(chunk) if whole else ""


def _run_edges(chunk: str) -> list[int]:
    """Returns the start and the end of each run in turn."""
    edges: list[int] = []
    for piece in pieces(chunk):
        if piece.end - piece.start == 1:
            edges += piece.start, piece.end
            continue
        for run in _RUN.finditer(chunk, piece.start, piece.end):
            if glued := _GLUED.fullmatch(chunk, *run.span()):
                edges += [at for span in glued.regs[1:] if span[0] < span[1] for at in span]
            elif fold(run[0]):
                edges += run.span()
    return edges


def _decoded(entity: re.Match[str]) -> str:
    # Soft hyphens make up the length. They join a word only from inside it.
    inside = entity.string[entity.start() - 1 : entity.start()].isalnum()
    pad = str.rjust if inside else str.ljust
    return pad(html.unescape(entity[0]), len(entity[0]), "\u00ad")
