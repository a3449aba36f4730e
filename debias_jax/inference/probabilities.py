"""A model's probabilities for each word's tags, whatever its head, scheme and tokenizer."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from debias_jax.corpus.record import Record, Span
from debias_jax.encoding.tags import tags_for
from debias_jax.inference.tagger import Tagger, chunks


@dataclasses.dataclass(frozen=True)
class WordProbabilities:
    """What a model believes of one text.

    Attributes:
        tagged: The record with the model's own entities, as from `tag_all(revise=False)`.
        words: The record's own words if it has them, else those of the model's splitter.
        tags: O, then B and I for each of the model's types, sorted.
        expected: Like `probabilities`, but a row sums to more than 1 where entities overlap.
    """

    tagged: Record
    words: list[Span]
    tags: tuple[str, ...]
    expected: Float[np.ndarray, "words tags"]

    @property
    def probabilities(self) -> Float[np.ndarray, "words tags"]:
        """Each row sums to 1. Entities that overlap at a word share it."""
        return self.expected / self.expected.sum(-1, keepdims=True)


def word_probabilities(tagger: Tagger, records: Iterable[Record]) -> Iterator[WordProbabilities]:
    """Yields one for each record, in order, under the tagger's dictionary and shift of O."""
    model, decoder, tags = tagger._model, tagger._decoder, tags_for(tagger.types)
    for chunk in chunks(records):
        tagger._bonus.check(dictionary := tagger.dictionary)
        texts = [model.windower.encode(record, (), dictionary) for record in chunk]
        for record, text, reading in zip(chunk, texts, model.read(texts), strict=True):
            said = text, reading.outputs, tagger._bonus(text, dictionary)
            tagged = model.with_intent(record.with_entities(decoder.entities(*said)), reading)
            yield WordProbabilities(tagged, text.words, tags, decoder.expected_tags(*said))
