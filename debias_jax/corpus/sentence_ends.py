"""Corrects sentencex's English rules on where a sentence ends.

Some line breaks end one, unlike those at which prose was wrapped, and some full stops do not.
"""

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import regex

_BULLET = regex.compile(r"\s*([-*•‣◦▪]|\d{1,3}[.)])\s")
# Two characters of a script without spaces count as one word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\w\uFFFC]\S*")
_CELLS = regex.compile(r"(?!\S{1,3}(?<!\w)\t)[^\t]++\t")
_STOP = regex.compile(r"\p{Sentence_Terminal}\W{0,3}$")
# Words in lower case that a name may hold, but does not end with.
_LINKS = frozenset(["of", "and", "for", "the", "de", "del", "der", "la", "van", "von"])
_ITEM_WORDS, _ITEM_CHARACTERS = 7, 60


# Stands for a mark that lacks its space, as in "It broke.Anders will call".
GLUE = "\u2024"


def _spellings(words: str) -> frozenset[str]:
    """A word in lower case may also open a sentence. In capitals it is an acronym."""
    return frozenset(form for word in words.split() for form in (word, word[0].upper() + word[1:]))


# These stand before a name or another word, so they end no sentence.
_LEADING = _spellings(
    "var subsp ssp subvar cv pv cf viz suppl "
    "sr sra srta sres sras dra dres dña Sta Sto Lic Ing Arq Mtro avda Av profa exmo exma "
    "mme mmes mlle mlles Mgr Pr Ste Sig sigg dott ssa avv dhr mevr Drs "
    "Hr Hrn Fr Frl Dipl bzw vgl ggf evtl inkl exkl zzgl bzgl sog ehem geb gegr "
    "Smt Asst Insp Pres Amb Cllr Revd Ft ул проф"
)
# These end a sentence only before a capital.
_TRAILING = _spellings(
    "spp sp nov bv aff syn al approx appr ca resp incl excl esp etc conc avg "
    "ref refs fig figs tab tabs eq eqs eqn vol pp nos nr chap sect ed eds str abb kap pág núm usw"
)
# These go on into a code, as in "Bacillus sp. CC-123" and "Figs. S1-S3".
_NAMING = _spellings("sp str fig figs tab tabs eq eqs eqn ref refs nos nr abb")
# Words with which a sentence may start in lower case.
_OPENERS = _spellings(
    "i we you he she it they the this that there then but so please alpha beta gamma von van de"
)

_BEFORE = regex.compile(
    r"(?<=(?P<word>[\p{L}\p{M}\p{N}]{0,20}+)(?P<marks>[^\p{L}\p{M}\p{N}]{0,20}+))"
)
_SPACE = regex.compile(r"\s*+")
_END = regex.compile(r"[\p{Sentence_Terminal}\n\u2024]")
_ITEM_NUMBER = regex.compile(r"\(?\w{1,4}\)")
_LIST_NUMBER = regex.compile(r"(?<!\d\. )\d{1,3}\.[ \t]++")
_GOES_INTO = regex.compile(r"\d|-?\p{Ll}")
_CODE = regex.compile(r"\p{Lu}++[ -]?\d")
_PLAIN_WORD = regex.compile(r"\p{Ll}++(?![\w-])(?:\.\p{Ll})?")
_SHORT_FORM = regex.compile(r"\p{Lu}\p{Ll}{1,5}|[b-df-hj-np-tv-xz]+|\d\d?|[IVX]+")
# German marks an ordinal with a stop. "I am 30." and "She was 3. April came." are English.
_ORDINAL = regex.compile(
    r"(?<=\b(?i:(?<!\bi )am|im|vom|zum|zur|beim|ins|der|die|das|den|dem|des|seit|ab|bis"
    r"|(?:[msdk]?ein|ihr|unser|jed)e[mnrs]?)\s\d{1,3}\.\s)"
    r"|(?<=\b\d\d?\.\s)(?:(?:Januar|Jänner|Februar|März|Mai|Juni|Juli|Oktober|Dezember"
    r"|Jahrhunderts?|Jh)\b|(?:April|August|September|November|\d\d?\.)\s\d{4}\b)"
    r"|(?<=\b\d\d?\.\s\d\d?\.\s)\d{4}\b"
    r"|(?<=\b[1-3]\.\s)(?:(?<=1\.\s)F(?:C|SV|FC)|Bundesliga|Weltkrieg)\b"
)
# Other words follow an ordinal only in German, which its commonest words show.
_ORDERED = regex.compile(
    r"(?<=\b\d\d?\.\s)(?:April|August|September|November|(?:Jan|Feb|Apr|Aug|Sept?|Okt|Nov|Dez)\."
    r"|Platz|Stock|Etage|Mal|Klasse|Auflage|Quartal|Liga|Advent|Spieltag|Geburtstag)(?!\w)"
)
_GERMAN = regex.compile(
    r"(?i)\b(?:und|der|das|ist|sind|um|bei|mit|für|nach|von|bis|ab|zu|auf|ich|er|sie|wir|nicht|uhr"
    r"|eine?|kommt|wird|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch)\b"
)
# A rank inside a Latin name, as in "enterica ser. Typhi", and Spanish plurals such as "EE. UU.".
_INSIDE_NAME = regex.compile(
    r"(?<=[a-z]{3}(?:ae?|i|us|um|is|es) (?:ser|sv|bv|subg|subgen|f\. sp)\. )(?!The|This)"
    r"|(?<=[a-z]{3}(?:ae?|i|us|um|is|es) (?:sub)?sect\. )\p{Lu}\p{Ll}{3,20}(?:ae?|um)\b"
    r"|(?<=\b(?:EE|FF|JJ|RR|CC)\. )\p{Lu}{2}\."
    r"|(?<=\b(?:EE|FF|JJ|RR|CC)\. ?\p{Lu}{2}\. )\p{Ll}"
)

# A citation's numbers once they are no longer raised, as in "myopathy.12,14 Aspirin".
_NUMBERS = r"[1-9]\d{0,2}+(?:(?:, ?|[–−-])[1-9]\d{0,2}+){0,20}+"
_CITATION = rf"(?:{_NUMBERS}|\[{_NUMBERS}\]|\({_NUMBERS}\)|[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹,˒⁻–-]{{0,40}}+)"
# After these words a capital names a kind, as in "hepatitis B", and is nobody's initial.
_KINDS = (
    r"(?i:(?:sub|sero|geno|pheno|haplo)?(?:type|group)s?|class|grade|stage|phase|factors?|complex"
    r"|hepatitis|vitamins?|influenza|protein|chain|domain|subunit|chromosome|trisomy|fragile|clade"
    r"|substance|compound|panel|appendix|zone|arm|cohort|degrees)"
    r"|\p{Ll}{3,20}(?:[^as\W]in|[^u]sin|ine|ase|virus|philia|emia|ol|ide|ome|zyme|gen)s?"
)
_MISSED = regex.compile(
    rf"""\.(?={_CITATION}?+(?P<gap>\s++(?=["“(]?\p{{Lu}}(?!\.)|\p{{Ll}}[\p{{Lu}}\d])|\s*+$))(?:
        (?<=\b(?:{_KINDS})\s(?:\p{{Lu}}(?:,\s|\sand\s|\sor\s)){{0,3}}\p{{Lu}}\.)
            (?!(?<=[SE]\.)\s(?:Typh|Paratyph|Enter|Aur|Coli))
      | (?=\S)(?: (?<=(?<![\p{{L}}./@])(?P<word>\p{{L}}{{1,30}}\p{{Ll}}{{2}}|\p{{Lu}}{{3,9}}s?)\.)
                | (?<=[)\]%”"]\.)
                # After a number or a code it may be a decimal point, unless a new clause follows.
                | (?<=\p{{L}}-?\d{{1,3}}\.|\b(?:19|20)\d\d\.|\p{{Lu}}\.)
                  (?={_CITATION}\s++(?:The|This|These|However|We|It|In|Our|There)\b) )
    )""",
    regex.VERBOSE,
)


@dataclasses.dataclass(frozen=True)
class _Line:
    """A line from its first visible character. `end` is where the next line starts.

    Attributes:
        is_name: Whether it is one word, or words with capitals.
        is_item: Whether it could stand in a list: it is short, and no piece of a longer sentence.
    """

    start: int
    end: int
    text: str
    words: int = 0
    is_name: bool = False
    is_item: bool = False


def real_starts(text: str, starts: Iterable[int]) -> list[int]:
    """Returns the starts before which a sentence does end. The first is the text's own."""
    kept: list[int] = []
    for start in starts:
        start = _SPACE.match(text, start).end()
        if not (kept and _goes_on(text, kept[-1], start)):
            kept.append(start)
    return kept


def missed_ends(text: str, is_abbreviated: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    """Yields each stop that sentencex takes for an initial's or a number's, and the next start."""
    for stop in _MISSED.finditer(text):
        if not (stop["word"] and is_abbreviated(stop["word"])):
            yield stop.start(), stop.end("gap")


def is_abbreviation(word: str) -> bool:
    """Whether the word is one of those that sentencex does not know."""
    return word in _LEADING or word in _TRAILING


def line_starts(text: str, sentence_starts: Sequence[int]) -> Iterator[int]:
    """Yields where a sentence starts by layout: after an empty line, at a bullet, item or row."""
    if len(text.splitlines()) < 2:
        return
    for filled, group in itertools.groupby(_lines(text, sentence_starts), lambda x: bool(x.text)):
        if filled:
            paragraph = list(group)
            yield paragraph[0].start
            yield from (line.start for line in paragraph if _BULLET.match(line.text))
            yield from _list_starts(paragraph)
            yield from _row_starts(paragraph) if "\t" in text else ()


def _lines(text: str, sentence_starts: Sequence[int]) -> Iterator[_Line]:
    end = 0
    # CR CR LF is one line end that Windows has translated twice.
    for whole in text.replace("\r\r\n", " \r\n").splitlines(keepends=True):
        line, end = whole.strip(), end + len(whole)
        start = end - len(whole.lstrip())
        words = _WORD.findall(line) if len(line) <= _ITEM_CHARACTERS else []
        goes_on = line.endswith("-") or not _LINKS.isdisjoint(words[-1:])
        # Where a list has bullets, they alone say where an item starts.
        if not 0 < len(words) <= _ITEM_WORDS or goes_on or _BULLET.match(line):
            yield _Line(start, end, line)
            continue
        stops = bool(_STOP.search(line))
        capitals = all(w[0].isupper() or w[0].isdigit() or w in _LINKS for w in words)
        is_name = capitals or (len(words) == 1 and not stops)
        divided = bisect.bisect(sentence_starts, start) < bisect.bisect_left(
            sentence_starts, start + len(line)
        )
        yield _Line(start, end, line, len(words), is_name, is_name or not (stops or divided))


def _list_starts(paragraph: Sequence[_Line]) -> Iterator[int]:
    for is_item, group in itertools.groupby(paragraph, lambda line: line.is_item):
        run = list(group)
        if is_item and _is_list(run, ends_paragraph=run[-1] is paragraph[-1]):
            # A first line with a full stop ends a sentence that was wrapped.
            if not _STOP.search(run[0].text):
                yield run[0].start
            yield from (line.end for line in run)


def _row_starts(paragraph: Sequence[_Line]) -> Iterator[int]:
    """A line with a tab is a table's row, unless the tab only follows a bullet or "1."."""
    for before, line in itertools.pairwise(paragraph):
        # A row's last cell may be wrapped.
        if _CELLS.match(line.text) or (_CELLS.match(before.text) and not line.text[0].islower()):
            yield line.start


def _is_list(run: Sequence[_Line], *, ends_paragraph: bool) -> bool:
    """Prose in a narrow column has short lines too, but of three words or more, and then a stop."""
    if all(line.is_name for line in run):
        return len(run) > 1
    if _STOP.search(run[-1].text):
        run, ends_paragraph = run[:-1], False
    return len(run) > 2 and (ends_paragraph or sum(line.words for line in run) < 3 * len(run))


def _goes_on(text: str, opening: int, at: int) -> bool:
    """Whether the sentence that opened at `opening` goes on with the visible character at `at`."""
    word, marks = _BEFORE.match(text, at).groups()
    first = text[at : at + 1]
    if word in _LEADING and marks.rstrip() in (".", GLUE):
        return True
    if first in ",;:)]":
        return not marks[-1:].isspace()
    if marks in (".", " .", "?"):
        # With no space after it, the mark is part of an address or a code.
        return bool(_GOES_INTO.match(text, at)) or (first.isupper() and marks != "?")
    if marks.rstrip() != ".":
        # sentencex also cuts after a stop's citation, and before "(T)" and "2)" as in a list.
        cited = marks.rstrip() == "]" and not first.isupper()
        return cited or bool(_ITEM_NUMBER.match(text, at) and not _END.search(marks))
    if word.isdecimal() and (_LIST_NUMBER.fullmatch(text, opening, at) or _ORDINAL.match(text, at)):
        return True
    if _ORDERED.match(text, at) and _GERMAN.search(text, max(opening, at - 60), at + 30):
        return True
    if _INSIDE_NAME.match(text, at):
        return True
    if first.isupper():
        # An initial is known only after a space, and not in "(D. Cox".
        initial = len(word) == 1 and word.isupper() and text[at - len(marks) - 2] in "(["
        return initial or (word in _NAMING and bool(_CODE.match(text, at)))
    if word in _TRAILING:
        return True
    # Where sentences start with capitals, a plain word follows only an abbreviation's stop.
    plain = _PLAIN_WORD.match(text, at)
    if not plain or plain[0] in _OPENERS or "\n" in marks:
        return False
    return bool(_SHORT_FORM.fullmatch(word)) and (word[0].isupper() or text[opening].isupper())
