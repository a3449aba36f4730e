"""Splits raw text into sentences and words, without looking at labels."""

import bisect
import collections
import dataclasses
import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

from debias_jax.corpus.articles import SECTION, section_at, sections_of
from debias_jax.corpus.record import OFFSET_FIELDS, SECTION_STARTS, Record, Span
from debias_jax.corpus.sentence_ends import (
    GLUE,
    is_abbreviation,
    line_starts,
    missed_ends,
    real_starts,
)

# No script needs so many marks on a letter, and Python takes quadratic time to put them in order.
_PILE = regex.compile(r"\p{M}{31}")

# Punctuation that corpora may keep inside a word, as in "U.S.", "1,200" and "London-based".
JOINERS = "&',-./:"

# Scripts that write no spaces: each character is a word, so that a name can start anywhere.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
# The engine keeps a frame for each turn of a group, and runs out of memory at a few million. So
# letters repeat outside any group, and a word ends after this many accents or joiners.
_TURNS = "{0,1000}+"
_RUN = rf"{_LETTER}++(?:[\p{{M}}\p{{Cf}}]++{_LETTER}++){_TURNS}\p{{M}}*+"
# U+FFFC stands for a masked name.
_CLITIC = rf"(?<={_LETTER}\.?|\uFFFC)['’](?i:s|re|ve|ll|d|m)(?!{_LETTER})"
_INNER_JOINER = regex.compile(rf"(?<=\w)[{regex.escape(JOINERS)}](?=\w)")
_INSIDE_WORD = regex.compile(rf"(?<={_LETTER})(?:{_LETTER}|\p{{M}})", regex.V1)
# \X would count all the flags before each flag.
_FLAG = r"\p{Regional_Indicator}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*+"

# A joiner between two words, as in "Thanks,Priya" and "Paris/London", only lacks its spaces.
_LOCANT = r"(?:alpha|beta|gamma|delta|omega|cis|trans|[XY]+)"
# How names such as Booking.Com, Node.Js and ASP.Net end. "It fell.Net income rose" has no name.
_DOMAIN = (
    r"(?:(?i:com|org|edu|gov|biz|io|js|py|exe|pdf|docx?|xlsx?|txt|html?|csv|json|xml)|NET"
    r"|(?<=\p{Lu}\w{0,30}\.)(?i:net|ai|co|tv|fm|de|uk|app|info))"
)
_GLUED = regex.compile(
    rf"""[,:/&.](?=\w)(?<=\w.)(?:
        (?<=[,:]) (?: (?<=\p{{L}}[\p{{L}}\p{{M}}].)(?<!(?:\b|\d){_LOCANT},)
                    | (?=\p{{L}}[\p{{L}}\p{{M}}])(?!{_LOCANT}\b) )
            (?!(?<=\b\p{{Lu}}\p{{Ll}}?,)\p{{Lu}}\p{{Ll}}?-)  # Cu,Zn-SOD
            (?!(?<=\p{{Lu}}:)\p{{Lu}}?\d)  # GO:0008150
      | (?<=/) (?: (?=\p{{L}}[\p{{L}}\p{{M}}]) | (?<=\p{{Lu}}\p{{Ll}}{{2,}}/) )
            (?!(?<=\b\d*\p{{L}}{{1,4}}/)\p{{Ll}}\p{{L}}{{0,2}}\b)  # mg/kg
      | (?!(?<=\.){_DOMAIN}\b) (?: (?<=\p{{Ll}}{{2}}[&.]) (?=\p{{Lu}})
                                | (?<=\w\w\.) (?=\p{{Lu}}\p{{Ll}}++\b) )
    )""",
    regex.VERBOSE,
)
_ADDRESS = (
    r"(?<![\w.+-])(?:(?:www\.|mailto:|doi:)[^\s,]++"
    r"|[\w.+-]++(?:@[\w.-]++|(?::/|(?<=\.[a-z]{2,6}|10\.\d{4,5}))/[^\s,]++))"
)
_GLUED_OUTSIDE_ADDRESS = regex.compile(rf"{_ADDRESS}(*SKIP)(*FAIL)|{_GLUED.pattern}", regex.VERBOSE)
# An initial is no more than a letter after any other mark, as in "HLA-B." and "A/B.".
_UNSPACED_TITLE = regex.compile(
    rf"(?<=(?|[{GLUE};!?…–—>=](\p{{L}}{{1,6}})|[-,:/&.](\p{{Lu}}\p{{Ll}}{{1,5}})|\w\w[,:](\p{{Lu}}))"
    rf"(?:\. {{1,3}}|{GLUE}))"
)

# The sentence rules read back to the last space at each stop, and compare quotes with one another.
_LONG_UNSPACED = regex.compile(r"(?<![^ \n])[^ \n]{2000,}+")
_TERMINAL = regex.compile(r"\p{Sentence_Terminal}")
_QUOTE = regex.compile(r"[\p{Quotation_Mark}`]")
# Past this many steps, about a fifth of a second, they get the text a stretch at a time.
_MOST_STEPS = 50_000_000
_STRETCH, _MARGIN = 3000, 1000


def composed(text: str) -> str:
    """Joins letters and the accents that macOS and PDFs store apart from them, as NFC does."""
    return text if text.isascii() or _PILE.search(text) else unicodedata.normalize("NFC", text)


@dataclasses.dataclass(frozen=True)
class Splitter:
    """A run records its splitter, so that training and prediction split alike.

    Attributes:
        joiners: Punctuation that stays inside a word. Any other is a word of its own.
    """

    joiners: str = ""

    @classmethod
    def like(cls, records: Iterable[Record]) -> "Splitter":
        """Returns the splitter that cuts raw text the way these records' own words are cut."""
        inside: collections.Counter[str] = collections.Counter()
        words = 0
        for record in records:
            if record.words:
                words += len(record.words)
                inside.update(
                    _INNER_JOINER.findall(" ".join(record.text[a:b] for a, b in record.words))
                )
        # A stray case in a corpus that otherwise splits there is no habit.
        return cls("".join(mark for mark in JOINERS if inside[mark] > words / 10_000))

    def words(self, record: Record) -> Sequence[Span]:
        """Returns the record's own words if it has any, else those found in its text."""
        if record.words is not None:
            return record.words
        if "." in self.joiners:
            return [word for sentence in self.sentences(record) for word in sentence]
        text = composed(record.text)
        return _placed([self._runs(_parted(text) if self.joiners else text)], text, record.text)[0]

    def sentences(self, record: Record) -> list[Sequence[Span]]:
        """Returns the words of each sentence. A record with its own words is one sentence."""
        if record.words is not None:
            return [record.words] if record.words else []
        text = composed(record.text)
        sentences = _placed(self._sentences(text), text, record.text)
        return _by_section(sentences, record) if SECTION_STARTS in record.extra else sentences

    def _sentences(self, text: str) -> list[Sequence[Span]]:
        missed = list(missed_ends(text, _is_abbreviated))
        parted = _parted(text)
        openings = _starts_by_stretch(text) if _is_costly(text) else _sentence_starts(text)
        openings = [at for at in real_starts(parted, openings) if not _after_title(parted, at)]
        if missed:
            parted, openings = _with_ends(parted, openings, missed)
        words = self._runs(parted)
        openings += list(line_starts(text, openings))
        parts = _divided(words, openings)
        return [_with_stops(text, part) if "." in self.joiners else part for part in parts]

    def _runs(self, text: str) -> list[Span]:
        return [match.span() for match in _word_pattern(self.joiners).finditer(text)]


def inside_word(text: str, offset: int) -> bool:
    """Whether the offset lies between two letters or digits of one word."""
    return bool(_INSIDE_WORD.match(text, offset))


def split_sentences(records: Iterable[Record]) -> Iterator[Record]:
    """Yields the sentences of each raw text, as one document. No cut falls inside an entity."""
    for number, record in enumerate(records, 1):
        if record.words is not None:
            yield record
            continue
        document = record.document or str(number if record.id is None else record.id)
        extra = {name: value for name, value in record.extra.items() if name not in OFFSET_FIELDS}
        sections = sections_of(record)
        start = first = stop = reach = 0
        for cut in [*sentence_cuts(record), len(record.text)]:
            while stop < len(record.entities) and record.entities[stop].start < cut:
                reach = max(reach, record.entities[stop].end)
                stop += 1
            if reach > cut:
                continue
            entities = tuple(
                dataclasses.replace(entity, start=entity.start - start, end=entity.end - start)
                for entity in record.entities[first:stop]
            )
            text = record.text[start:cut].rstrip()
            if section := section_at(sections, start):
                extra = {**extra, SECTION: section}
            yield Record(text, entities, document=document, extra=extra, origin=record.origin)
            start, first = cut, stop
            extra = {name: value for name, value in extra.items() if name != "relations"}


def sentence_cuts(record: Record) -> list[int]:
    """Returns where each sentence after the first starts. A title need not end in a full stop."""
    return [words[0][0] for words in _by_section(Splitter().sentences(record), record)[1:]]


def _by_section(sentences: list[Sequence[Span]], record: Record) -> list[Sequence[Span]]:
    starts = [start for start, _ in sections_of(record)] + [words[0][0] for words in sentences]
    return [*_divided([word for words in sentences for word in words], starts)]


def _divided(words: list[Span], starts: Iterable[int]) -> list[list[Span]]:
    cuts = {bisect.bisect_left(words, (start, 0)) for start in starts}
    return [words[a:b] for a, b in itertools.pairwise(sorted({0, *cuts, len(words)}))]


def _with_ends(parted: str, openings: list[int], ends: Sequence[Span]) -> tuple[str, list[int]]:
    """Makes each stop a word of its own, and opens a sentence only after its citation."""
    characters, starts = list(parted), set(openings)
    for stop, start in ends:
        characters[stop] = GLUE
        starts.difference_update(range(stop, start))
        starts.add(start)
    return "".join(characters), sorted(starts)


@functools.cache
def _word_pattern(joiners: str) -> regex.Pattern[str]:
    word = rf"(?:(?:\p{{L}}\.){{2,20}}(?!{_LETTER})|{_RUN})" if "." in joiners else _RUN
    if joiners:
        inner = regex.escape(joiners.replace("'", "'’"))
        word += rf"(?:(?=[{inner}])(?!{_CLITIC}).{_RUN}){_TURNS}"
    # The last branch is any other visible character, or a whole emoji.
    return regex.compile(rf"{_CLITIC}|{word}|{_FLAG}|(?![\s\p{{Cf}}\p{{Cc}}])\X", regex.V1)


def _parted(text: str) -> str:
    """Returns the text with a mark that joins nothing wherever one only lacks its spaces."""
    return _GLUED_OUTSIDE_ADDRESS.sub(GLUE, text) if _GLUED.search(text) else text


def _after_title(parted: str, at: int) -> bool:
    """Whether the sentence rules cut here only as no space comes before a title, in "to:Dr. Wu"."""
    title = _UNSPACED_TITLE.match(parted, at)
    if not title:
        return False
    spaced = f"see {title[1]}. "
    return len(spaced) not in _sentence_starts(spaced + parted[at : at + 40].replace(GLUE, " "))


def _placed(sentences: list[Sequence[Span]], joined: str, text: str) -> list[Sequence[Span]]:
    """Moves words that were found in the composed text to the text itself."""
    if joined == text:
        return sentences
    # Both texts are the same once taken apart.
    ours, theirs = (
        [0, *itertools.accumulate(len(unicodedata.normalize("NFD", char)) for char in version)]
        for version in (joined, text)
    )
    back = functools.partial(bisect.bisect_left, theirs)
    return [[(back(ours[start]), back(ours[end])) for start, end in words] for words in sentences]


def _with_stops(text: str, sentence: list[Span]) -> list[Span]:
    """Leaves a short form its full stop, as in "St." and "Corp.", unless that ends the sentence."""
    words = sentence[:1]
    for start, end in sentence[1:-1]:
        first, last = words[-1]
        if text[start] == "." and last == start and _is_short_form(text[first:last], len(words)):
            start = words.pop()[0]
        words.append((start, end))
    return words + sentence[1:][-1:]


def _is_short_form(word: str, place: int) -> bool:
    """The sentence rules know which words these are. Inside quotes they end no sentence at all."""
    if word.isdecimal():
        return place == 1
    return word[-1].isalpha() and _is_abbreviated(word)


def _is_abbreviated(word: str) -> bool:
    return is_abbreviation(word) or len(_sentence_starts(f"see {word}. and")) == 1


def _is_costly(text: str) -> bool:
    if len(text) ** 2 < _MOST_STEPS:
        return False
    steps = sum(len(run) * len(_TERMINAL.findall(run)) for run in _LONG_UNSPACED.findall(text))
    return steps + len(_QUOTE.findall(text)) ** 2 // 2 > _MOST_STEPS


def _starts_by_stretch(text: str) -> list[int]:
    """Finds the starts in linear time. Only a quotation longer than the margin is cut otherwise."""
    starts, position = [0], 0
    while position < len(text):
        stretch = text[position : position + _STRETCH]
        sure = _STRETCH - _MARGIN if len(stretch) == _STRETCH else _STRETCH
        found = [position + start for start in _sentence_starts(stretch) if 0 < start <= sure]
        starts += found
        position = found[-1] if found else position + sure
    return starts


def _sentence_starts(text: str) -> list[int]:
    import sentencex

    # A lone surrogate cannot cross into Rust; its stand-in has the same length.
    text = text.encode("utf-8", "replace").decode()
    return [sentence["start_index"] for sentence in sentencex.get_sentence_boundaries("en", text)]
