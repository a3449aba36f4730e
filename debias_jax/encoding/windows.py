"""Cuts a record into windows of subwords. Training and prediction share this path."""

import bisect
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence

from debias_jax.corpus.record import Record, Span
from debias_jax.corpus.splitter import Splitter
from debias_jax.encoding.subwords import Subwords
from debias_jax.personal.placeholder import CASES, Placeholder, words_around

logger = logging.getLogger(__name__)

# The start and end tokens of each window.
_CONTROL_TOKENS = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Window:
    """One sentence, or one stretch of a long sentence, as the encoder reads it.

    Attributes:
        ids: The subwords, between a start and an end token.
        first_subwords: Where each word starts in `ids`.
        words: Which words of the record these are.
        owned: The words that this window answers for. The rest are context that a neighbour owns.
        placeholders: For each placeholder, its place in `ids` and its embeddings' weights.
    """

    ids: list[int]
    first_subwords: list[int]
    words: range
    owned: range
    placeholders: list[tuple[int, list[float]]]


@dataclasses.dataclass(frozen=True, slots=True)
class Encoded:
    """A record's words and windows. The windows' `owned` ranges cover the words once, in order."""

    words: list[Span]
    windows: list[Window]

    @property
    def seams(self) -> set[int]:
        """The first word that each window owns."""
        return {window.owned.start for window in self.windows}


def feature_count(placeholder_types: Sequence[str]) -> int:
    """Returns the number of placeholder embeddings: one for each type, then one for each case."""
    return len(placeholder_types) + len(CASES) if placeholder_types else 0


@dataclasses.dataclass(frozen=True)
class Windower:
    """Holds all that decides how a model reads text."""

    subwords: Subwords
    splitter: Splitter
    max_length: int
    placeholder_types: tuple[str, ...] = ()

    def encode(self, record: Record, placeholders: Sequence[Placeholder] = ()) -> Encoded:
        """Splits the record, and makes each placeholder one word of one subword."""
        sentences = self.splitter.sentences(record)
        features: dict[Span, list[float]] = {}
        if placeholders:
            sentences = _with_placeholders(sentences, placeholders)
            features = self._features(record.text, placeholders)
        words: list[Span] = []
        windows: list[Window] = []
        for sentence in sentences:
            pieces = [
                (self.subwords.unknown,) if word in features else self._pieces(record, word)
                for word in sentence
            ]
            edges = [0, *itertools.accumulate(map(len, pieces))]
            for read, owned in cut(edges, self.max_length - _CONTROL_TOKENS):
                inner = itertools.chain.from_iterable(pieces[read.start : read.stop])
                firsts = [edges[index] - edges[read.start] + 1 for index in read]
                masked = [
                    (first, features[sentence[index]])
                    for index, first in zip(read, firsts, strict=True)
                    if sentence[index] in features
                ]
                ids = [self.subwords.start, *inner, self.subwords.end]
                shift = len(words)
                windows.append(
                    Window(ids, firsts, _moved(read, shift), _moved(owned, shift), masked)
                )
            words += sentence
        return Encoded(words, windows)

    def _pieces(self, record: Record, word: Span) -> tuple[int, ...]:
        pieces = self.subwords.split(record.text[word[0] : word[1]])
        room = self.max_length - _CONTROL_TOKENS
        if len(pieces) > room:
            logger.warning(
                "%s: one word has %d subwords, so it is tagged by its first %d. "
                "Raise --max_length to read it whole.",
                record.origin or "input",
                len(pieces),
                room,
            )
        return pieces[:room]

    def _features(self, text: str, placeholders: Sequence[Placeholder]) -> dict[Span, list[float]]:
        # Where nothing is capitalised, as in a speech recogniser's text, lower case is no evidence.
        hinted = text != text.lower() or any(p.case in ("title", "upper") for p in placeholders)
        return {
            (p.start, p.end): [(name in p.types) / len(p.types) for name in self.placeholder_types]
            + [float(hinted and case == p.case) for case in CASES]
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


def _moved(indices: range, shift: int) -> range:
    return range(indices.start + shift, indices.stop + shift)


def _with_placeholders(
    sentences: Sequence[Sequence[Span]], placeholders: Sequence[Placeholder]
) -> list[Sequence[Span]]:
    masked = [(placeholder.start, placeholder.end) for placeholder in placeholders]
    words = words_around(itertools.chain.from_iterable(sentences), masked)
    cuts = {bisect.bisect_left(words, (sentence[0][0], 0)) for sentence in sentences}
    return [words[a:b] for a, b in itertools.pairwise(sorted({0, *cuts, len(words)}))]
