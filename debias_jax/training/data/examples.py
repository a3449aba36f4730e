"""Windows with their gold tags and bias units."""

import dataclasses
from collections.abc import Mapping, Sequence

from debias_jax.corpus.bio import covered_words
from debias_jax.corpus.record import Record
from debias_jax.encoding.windows import Window, Windower
from debias_jax.personal.placeholder import Placeholder

# The bias table's last row, all zeros, serves placeholders and units that it does not list.
NO_UNIT = -1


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
        word_units: Each word's row in the bias table. Without it, a word's unit is its first
            subword.
    """

    windower: Windower
    tags: Mapping[str, int]
    word_units: Mapping[str, int] | None = None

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
            span = slice(window.words.start, window.words.stop)
            if self.word_units is None:
                units = [window.ids[at] for at in window.first_subwords]
            else:
                spelt = (record.text[start:end] for start, end in encoded.words[span])
                units = [self.word_units.get(word, NO_UNIT) for word in spelt]
            for at, _ in window.placeholders:
                units[window.first_subwords.index(at)] = NO_UNIT
            examples.append(Example(window, tags[span], units, lengths[span]))
        return examples
