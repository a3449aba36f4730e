"""Splits raw text into sentences and words, without looking at labels."""

import bisect
import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence

import regex

from debias_jax.corpus.record import Record, Span

# Punctuation that corpora may keep inside a word, as in "U.S.", "1,200" and "London-based".
JOINERS = "&',-./:"

# Scripts that write no spaces: each character is a word, so that a name can start anywhere.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_RUN = rf"{_LETTER}(?:[\p{{M}}\p{{Cf}}]*+{_LETTER})*+\p{{M}}*+"
# U+FFFC stands for a masked name.
_CLITIC = rf"(?<={_LETTER}\.?|\uFFFC)['’](?i:s|re|ve|ll|d|m)(?!{_LETTER})"
_INNER_JOINER = regex.compile(rf"(?<=\w)[{regex.escape(JOINERS)}](?=\w)")
_LIST_NUMBER = regex.compile(r"\s*\d{1,3}\. +")


@functools.cache
def _word_pattern(joiners: str) -> regex.Pattern[str]:
    word = rf"(?:(?:\p{{L}}\.){{2,}}(?!{_LETTER})|{_RUN})" if "." in joiners else _RUN
    if joiners:
        inner = regex.escape(joiners.replace("'", "'’"))
        word += rf"(?:(?!{_CLITIC})[{inner}]{_RUN})*"
    # The last branch is any other visible character, or a whole emoji.
    return regex.compile(rf"{_CLITIC}|{word}|(?![\s\p{{Cf}}\p{{Cc}}])\X", regex.V1)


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
        return self._runs(record.text)

    def sentences(self, record: Record) -> list[Sequence[Span]]:
        """Returns the words of each sentence. A record with its own words is one sentence."""
        if record.words is not None:
            return [record.words] if record.words else []
        text, words = record.text, self._runs(record.text)
        openings = _sentence_starts(text)
        if "." in self.joiners:
            pairs = itertools.pairwise(openings)
            openings = [b for a, b in pairs if not _LIST_NUMBER.fullmatch(text, a, b)]
        starts = [start for start, _ in words]
        cuts = {bisect.bisect_left(starts, start) for start in openings}
        parts = [words[a:b] for a, b in itertools.pairwise(sorted({0, *cuts, len(words)}))]
        return [_with_stops(text, part) if "." in self.joiners else part for part in parts]

    def _runs(self, text: str) -> list[Span]:
        return [match.span() for match in _word_pattern(self.joiners).finditer(text)]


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
    return word[-1].isalpha() and len(_sentence_starts(f"see {word}. and")) == 1


def _sentence_starts(text: str) -> list[int]:
    import sentencex

    # A lone surrogate cannot cross into Rust; its stand-in has the same length.
    text = text.encode("utf-8", "replace").decode()
    return [sentence["start_index"] for sentence in sentencex.get_sentence_boundaries("en", text)]
