"""Changes an epoch's spellings, so that a model cannot get by on remembering them."""

import collections
import dataclasses
import itertools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from debias_jax.config.train import TrainConfig
from debias_jax.encoding.windows import Window
from debias_jax.training.data.examples import NO_UNIT, Example


class Word(NamedTuple):
    """One word of an example.

    Attributes:
        owned: Whether the example answers for it.
        placeholder: Its embeddings' weights, if it is one.
    """

    pieces: Sequence[int]
    tag: int
    unit: int
    entity_length: int
    owned: bool
    placeholder: list[float] | None


Mention = Sequence[Word]


@dataclasses.dataclass(frozen=True)
class Noise:
    """Mention replacement, and entity and word dropout.

    Attributes:
        unknown: The subword that a hidden word is spelt with.
        openers: The indices of the B tags.
        pools: For each of those, the groups of mentions that may be swapped in.
    """

    config: TrainConfig
    unknown: int
    openers: frozenset[int]
    pools: Mapping[int, Sequence[Sequence[Mention]]]

    @classmethod
    def of(
        cls,
        config: TrainConfig,
        unknown: int,
        tags: Mapping[str, int],
        sources: Iterable[Iterable[Example]],
    ) -> "Noise":
        """Pools the mentions of each source.

        A spelling counts once, however often it occurs, or the common names would stay common.
        Sources are drawn from equally, so that a short list is not lost beside a corpus.
        """
        openers = frozenset(index for tag, index in tags.items() if tag.startswith("B-"))
        pools: dict[int, list[list[Mention]]] = collections.defaultdict(list)
        for examples in sources if config.mention_replacement else ():
            found: dict[int, dict[object, Mention]] = collections.defaultdict(dict)
            for example in examples:
                for is_mention, words in _runs(_words(example), openers):
                    if is_mention:
                        found[words[0].tag][tuple(word.pieces for word in words)] = words
            for tag, mentions in found.items():
                pools[tag].append(list(mentions.values()))
        return cls(config, unknown, openers, dict(pools))

    def __call__(self, example: Example, rng: random.Random, longest: int) -> Example:
        """Returns a changed example of at most `longest` subwords. Placeholders stay."""
        room = longest - len(example.window.ids)
        words: list[Word] = []
        for is_mention, run in _runs(_words(example), self.openers):
            changed = self._mention(run, rng) if is_mention else run
            changed = [self._word(word, rng) for word in changed]
            growth = sum(len(w.pieces) for w in changed) - sum(len(w.pieces) for w in run)
            if growth <= room:
                run, room = changed, room - growth
            words += run
        return _example(words, example.window)

    def _mention(self, words: Sequence[Word], rng: random.Random) -> Sequence[Word]:
        pools = self.pools.get(words[0].tag)
        if pools and rng.random() < (self.config.mention_replacement or 0):
            words = rng.choice(rng.choice(pools))
        if rng.random() < (self.config.entity_dropout or 0):
            words = [self._hidden(word) for word in words]
        return words

    def _word(self, word: Word, rng: random.Random) -> Word:
        hide = not word.placeholder and rng.random() < (self.config.word_dropout or 0)
        return self._hidden(word) if hide else word

    def _hidden(self, word: Word) -> Word:
        """The bias table knows only a word's real spelling."""
        return word._replace(pieces=(self.unknown,) * len(word.pieces), unit=NO_UNIT)


def _words(example: Example) -> list[Word]:
    window = example.window
    edges = itertools.pairwise([*window.first_subwords, len(window.ids) - 1])
    placeholders = dict(window.placeholders)
    return [
        Word(tuple(window.ids[a:b]), tag, unit, length, index in window.owned, placeholders.get(a))
        for (a, b), tag, unit, length, index in zip(
            edges, example.tags, example.units, example.entity_lengths, window.words, strict=True
        )
    ]


def _runs(words: Sequence[Word], openers: frozenset[int]) -> Iterator[tuple[bool, list[Word]]]:
    """Yields each whole, owned and unmasked mention as one run, and every other word alone."""
    start = 0
    while start < len(words):
        length = words[start].entity_length if words[start].tag in openers else 0
        run = list(words[start : start + length])
        is_mention = 0 < length == sum(word.owned and not word.placeholder for word in run)
        yield is_mention, run if is_mention else [words[start]]
        start += length if is_mention else 1


def _example(words: Sequence[Word], before: Window) -> Example:
    ids, firsts = [before.ids[0]], []
    for word in words:
        firsts.append(len(ids))
        ids += word.pieces
    # Only owned mentions change their number of words, so the context on each side keeps its own.
    growth = len(words) - len(before.words)
    window = Window(
        [*ids, before.ids[-1]],
        firsts,
        range(before.words.start, before.words.stop + growth),
        range(before.owned.start, before.owned.stop + growth),
        [(at, w.placeholder) for at, w in zip(firsts, words, strict=True) if w.placeholder],
    )
    return Example(
        window, [w.tag for w in words], [w.unit for w in words], [w.entity_length for w in words]
    )
