"""Windows with their gold tags, and what is counted from them."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from debias_jax.corpus.bio import covered_words
from debias_jax.corpus.record import Record
from debias_jax.encoding.windows import Window, Windower
from debias_jax.personal.placeholder import Placeholder


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """A window, with each of its words' tag, bias unit and entity length."""

    window: Window
    tags: list[int]
    units: list[int]
    entity_lengths: list[int]


@dataclasses.dataclass(frozen=True)
class Labeller:
    """Makes examples of records.

    Attributes:
        tags: Each tag's index.
        vocabulary: The number of subwords, which is also the bias unit of every placeholder.
    """

    windower: Windower
    tags: dict[str, int]
    vocabulary: int

    def examples(self, record: Record, placeholders: Sequence[Placeholder] = ()) -> list[Example]:
        """Returns the record's windows. A placeholder keeps the tag of the text that it covers."""
        encoded = self.windower.encode(record, placeholders)
        tags, lengths = [0] * len(encoded.words), [0] * len(encoded.words)
        for entity, words in covered_words(encoded.words, record.entities):
            for word in words:
                tags[word] = self.tags[f"{'B' if word == words.start else 'I'}-{entity.type}"]
                lengths[word] = len(words)
        examples = []
        for window in encoded.windows:
            masked = dict(window.placeholders)
            units = [
                self.vocabulary if at in masked else window.ids[at] for at in window.first_subwords
            ]
            span = slice(window.words.start, window.words.stop)
            examples.append(Example(window, tags[span], units, lengths[span]))
        return examples

    def tag_counts(self, examples: Sequence[Example]) -> Int[np.ndarray, "units tags"]:
        """Counts every subword of unmasked examples once, under its word's tag."""
        pairs: collections.Counter[tuple[int, int]] = collections.Counter()
        for example in examples:
            window = example.window
            edges = [*window.first_subwords, len(window.ids) - 1]
            pairs.update(
                (subword, example.tags[place])
                for place, word in enumerate(window.words)
                if word in window.owned
                for subword in window.ids[edges[place] : edges[place + 1]]
            )
        counts = np.zeros((self.vocabulary + 1, len(self.tags)), np.int32)
        for pair, count in pairs.items():
            counts[pair] = count
        return counts
