"""Cuts a record into windows of subwords. Training and prediction share this path."""

import bisect
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from debias_jax.config.manifest import Manifest
from debias_jax.corpus.record import Record, Span
from debias_jax.corpus.splitter import Splitter
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import Table, hint_count, hints
from debias_jax.models.subwords import Subwords
from debias_jax.personal.request import CASES, Placeholder, words_around

logger = logging.getLogger(__name__)

# The start and end tokens of each window.
CONTROL_TOKENS = 2
# With this caution, no subword leaves at an early exit.
STAYS = 1000
# The most words in an item of a list.
_ITEM_WORDS = 7


class Word(NamedTuple):
    """One word as the model reads it.

    Attributes:
        spelling: Empty for a placeholder, so that no dictionary sees what it hides.
        placeholder: Its embeddings' weights, if it is one.
        ends_item: Whether it ends an item of a list. No hit goes on past it.
        unlisted: In training, the words of a name that starts here and is hidden from the hints.
    """

    spelling: str
    pieces: tuple[int, ...]
    placeholder: list[float] | None = None
    ends_item: bool = False
    unlisted: int = 0


@dataclasses.dataclass(frozen=True, slots=True)
class Window:
    """One sentence, or one stretch of a long sentence, as the encoder reads it.

    Attributes:
        ids: The subwords, between a start and an end token.
        first_subwords: Where each word starts in `ids`.
        words: Which words of the record these are.
        owned: The words that this window answers for. The rest are context that a neighbour owns.
        placeholders: For each placeholder, its place in `ids` and its embeddings' weights.
        hints: What a dictionary says of each word, if the model reads one and it says anything.
        cautions: For each subword, by how many powers of e its doubt is raised at an early exit.
    """

    ids: list[int]
    first_subwords: list[int]
    words: range
    owned: range
    placeholders: list[tuple[int, list[float]]]
    hints: Float[np.ndarray, "words hints"] | None = None
    cautions: Int[np.ndarray, " length"] | None = None


@dataclasses.dataclass(frozen=True, slots=True)
class Encoded:
    """A record's words and windows. The windows' `owned` ranges cover the words once, in order.

    Attributes:
        sentences: The words of each sentence.
        breaks: The words into which no entity continues.
        spellings: Each word's `Word.spelling`.
    """

    words: list[Span]
    windows: list[Window]
    sentences: list[range]
    breaks: list[int]
    spellings: list[str]

    @property
    def seams(self) -> set[int]:
        """The first word that each window owns."""
        return {window.owned.start for window in self.windows}


class Split(NamedTuple):
    """A record's words, before they are cut into windows.

    Attributes:
        passages: The runs of words that are read together: a sentence, or the items of a list.
    """

    spans: list[Span]
    words: list[Word]
    sentences: list[range]
    passages: list[range]
    breaks: list[int]


def feature_names(
    placeholder_types: Sequence[str], ordinary_hint: bool
) -> list[tuple[str, object]]:
    """Says what each placeholder embedding stands for, in order."""
    if not placeholder_types:
        return []
    return [
        *(("type", name) for name in placeholder_types),
        *(("case", case) for case in CASES),
        *(("ordinary", value) for value in (True, False) if ordinary_hint),
    ]


def feature_count(placeholder_types: Sequence[str], ordinary_hint: bool = False) -> int:
    """Returns the number of placeholder embeddings."""
    return len(feature_names(placeholder_types, ordinary_hint))


def hints_for(dictionary_types: Sequence[str]) -> int:
    """Returns the number of hint embeddings: none unless the model reads a dictionary."""
    return hint_count(dictionary_types) if dictionary_types else 0


@dataclasses.dataclass(frozen=True)
class Windower:
    """Holds all that decides how a model reads text.

    Attributes:
        unhinted: The dictionary's types of which the model is to see nothing.
    """

    subwords: Subwords
    splitter: Splitter
    max_length: int
    placeholder_types: tuple[str, ...] = ()
    dictionary_types: tuple[str, ...] = ()
    ordinary_hint: bool = False
    unhinted: frozenset[str] = frozenset()

    @classmethod
    def of(cls, manifest: Manifest, subwords: Subwords) -> "Windower":
        """Returns the windower that the manifest describes."""
        splitter = Splitter(manifest.joiners)
        types = manifest.placeholder_types, manifest.dictionary_types
        return cls(subwords, splitter, manifest.max_length, *types, manifest.ordinary_hint)

    def encode(
        self,
        record: Record,
        placeholders: Sequence[Placeholder] = (),
        dictionary: Dictionary | None = None,
    ) -> Encoded:
        """Splits the record into words, and those into windows."""
        spans, words, sentences, passages, breaks = self.split(record, placeholders)
        windows = [
            self.window(words[read.start : read.stop], read, owned, dictionary)
            for read, owned in self.stretches(words, passages)
        ]
        if not record.text.isascii() and any(self.subwords.unknown in w.ids for w in windows):
            self.subwords.warn_of_script(record)
        return Encoded(spans, windows, sentences, breaks, [word.spelling for word in words])

    def split(self, record: Record, placeholders: Sequence[Placeholder] = ()) -> Split:
        """Returns the record's words, of which each placeholder is one."""
        sentences = self.splitter.sentences(record)
        masked: dict[Span, Word] = {}
        if placeholders:
            sentences = _with_placeholders(sentences, placeholders)
            features = self._features(record.text, placeholders)
            masked = {at: Word("", (self.subwords.unknown,), row) for at, row in features.items()}
        spans = list(itertools.chain.from_iterable(sentences))
        words = [masked.get(span) or self._word(record, span) for span in spans]
        edges = list(itertools.accumulate(map(len, sentences), initial=0))
        ranges = _ranges(edges)
        breaks, items = _layout(record.text, spans, ranges)
        for word in items:
            pieces = words[word - 1].pieces + self.subwords.split(",")
            words[word - 1] = words[word - 1]._replace(pieces=pieces[: self._room], ends_item=True)
        return Split(spans, words, ranges, _ranges(sorted({*edges} - {*items})), breaks)

    def stretches(
        self, words: Sequence[Word], passages: Sequence[range]
    ) -> Iterator[tuple[range, range]]:
        """Yields the words that each window reads, and those that it owns."""
        for passage in passages:
            edges = [0, *itertools.accumulate(len(words[index].pieces) for index in passage)]
            for read, owned in cut(edges, self._room):
                yield _moved(read, passage.start), _moved(owned, passage.start)

    def window(
        self, words: Sequence[Word], read: range, owned: range, dictionary: Dictionary | None
    ) -> Window:
        """Returns the window of these words, which are the record's words `read`."""
        ids, firsts, masked = [self.subwords.start], [], []
        for word in words:
            firsts.append(len(ids))
            if word.placeholder:
                masked.append((len(ids), word.placeholder))
            ids += word.pieces
        found = None
        if dictionary and self.dictionary_types:
            ends = [0, *(at for at, word in enumerate(words, 1) if word.ends_item), len(words)]
            items = (words[item.start : item.stop] for item in _ranges(ends))
            found = np.concatenate([self._hints(item, dictionary) for item in items])
        return Window([*ids, self.subwords.end], firsts, read, owned, masked, found)

    @property
    def _room(self) -> int:
        return self.max_length - CONTROL_TOKENS

    def _hints(self, words: Sequence[Word], dictionary: Dictionary) -> Table:
        hidden = {(at, at + word.unlisted) for at, word in enumerate(words) if word.unlisted}
        spellings = [word.spelling for word in words]
        return hints(dictionary, spellings, self.dictionary_types, self.unhinted, hidden)

    def _word(self, record: Record, span: Span) -> Word:
        spelling = record.text[span[0] : span[1]]
        pieces = self.subwords.split(spelling)
        if len(pieces) > (room := self._room):
            logger.warning(
                "%s: one word has %d characters, so it is tagged by its first %d subwords.",
                *(record.origin or "input", len(spelling), room),
            )
        return Word(spelling, pieces[:room])

    def _features(self, text: str, placeholders: Sequence[Placeholder]) -> dict[Span, list[float]]:
        # Where nothing is capitalised, as in a speech recogniser's text, lower case is no evidence.
        hinted = text != text.lower() or any(p.case in ("title", "upper") for p in placeholders)
        return {
            (p.start, p.end): [(name in p.types) / len(p.types) for name in self.placeholder_types]
            + [float(hinted and case == p.case) for case in CASES]
            + [float(p.ordinary is value) for value in (True, False) if self.ordinary_hint]
            for p in placeholders
        }


def cut(edges: Sequence[int], room: int) -> Iterator[tuple[range, range]]:
    """Yields the words that each window reads, and those that it owns.

    Neighbours share about a third of a window and meet in the middle of it, so that a word has
    context on both sides.

    Args:
        edges: The number of subwords before each word, and then their total.
        room: The most subwords in a window. No word has more.
    """
    count = len(edges) - 1
    start = owned = 0
    while owned < count:
        stop = bisect.bisect_right(edges, edges[start] + room) - 1
        if stop == count:
            following = seam = count
        else:
            # Share less if the next word would not fit otherwise.
            earliest = max(edges[stop] - room // 3, edges[stop + 1] - room)
            following = bisect.bisect_left(edges, earliest)
            seam = max((following + stop + 1) // 2, owned + 1)
        yield range(start, stop), range(owned, seam)
        start, owned = following, seam


def _layout(
    text: str, words: Sequence[Span], sentences: Sequence[range]
) -> tuple[list[int], list[int]]:
    """Returns the words that follow a break, and those of them that start an item or a cell.

    A break is a tab, or a line break that ends a sentence, and no entity crosses one. But the items
    of a list and the cells of a row are each other's best context. So the model reads them
    together, as if commas parted them.
    """
    breaks, items = set(), set()
    for before, after in itertools.pairwise(sentences):
        end, start = words[before[-1]][1], words[after[0]][0]
        if count := len(f"{text[end:start]}.".splitlines()) - 1:
            breaks.add(after.start)
            short = max(len(before), len(after)) <= _ITEM_WORDS
            if count == 1 and short and text[end - 1].isalnum():
                items.add(after.start)
    for sentence in sentences if "\t" in text else ():
        for word in filter(None, sentence):
            end, start = words[word - 1][1], words[word][0]
            if "\t" in text[end:start]:
                breaks.add(word)
                if word > sentence.start and text[end - 1].isalnum():
                    items.add(word)
    return sorted(breaks), sorted(items)


def _ranges(edges: Sequence[int]) -> list[range]:
    return [range(start, stop) for start, stop in itertools.pairwise(edges) if start < stop]


def _moved(indices: range, shift: int) -> range:
    return range(indices.start + shift, indices.stop + shift)


def _with_placeholders(
    sentences: Sequence[Sequence[Span]], placeholders: Sequence[Placeholder]
) -> list[Sequence[Span]]:
    masked = [(placeholder.start, placeholder.end) for placeholder in placeholders]
    words = words_around(itertools.chain.from_iterable(sentences), masked)
    cuts = {bisect.bisect_left(words, (sentence[0][0], 0)) for sentence in sentences}
    return [words[a:b] for a, b in itertools.pairwise(sorted({0, *cuts, len(words)}))]
