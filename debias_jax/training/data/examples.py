"""Stretches of words with their gold entities."""

import bisect
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from debias_jax.corpus.bio import covered_words
from debias_jax.corpus.intents import intent_of
from debias_jax.corpus.record import Entity, Record, Span
from debias_jax.dictionary import Dictionary
from debias_jax.encoding.batch import Labelled
from debias_jax.encoding.windows import CONTROL_TOKENS, Window, Windower, Word
from debias_jax.personal.placeholder import Placeholder
from debias_jax.training.data.lessons import Lesson

# The bias table's last row, all zeros, serves placeholders and units that it does not list.
NO_UNIT = -1


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """The words of one window. It is for the head to turn the entities into targets.

    Attributes:
        units: Each word's row in the bias table.
        owned: The words that the example answers for.
        entities: Those that have a word here, in order.
        dictionary: The list that gives its hints.
        intent: The place of its record's intent among the model's, if it has one.
        share: The share of its record's words that it owns.
        chances: As in `Targets`. All of a run's examples have them, or none.
    """

    words: Sequence[Word]
    units: Sequence[int]
    owned: range
    entities: Sequence[Labelled]
    dictionary: Dictionary | None = None
    intent: int | None = None
    share: float = 1.0
    chances: Float[np.ndarray, "words tags"] | None = None

    @property
    def length(self) -> int:
        """The subwords of its window."""
        return CONTROL_TOKENS + sum([len(word.pieces) for word in self.words])

    def window(self, windower: Windower) -> Window:
        """Returns what the encoder reads."""
        return windower.window(self.words, range(len(self.words)), self.owned, self.dictionary)


@dataclasses.dataclass(frozen=True)
class Labeller:
    """Makes examples of records.

    Attributes:
        types: The model's entity types, sorted.
        overlaps: Whether entities may share words. If not, the longest stay.
        intents: The model's intents, in order.
        word_units: Each word's row in the bias table. Without it, a word's unit is its first
            subword.
        with_chances: Whether the examples carry a teacher's probabilities.
    """

    windower: Windower
    types: Sequence[str]
    overlaps: bool = False
    intents: Sequence[str] = ()
    word_units: Mapping[str, int] | None = None
    with_chances: bool = False

    def examples(self, record: Record, placeholders: Sequence[Placeholder] = ()) -> list[Example]:
        """Returns the record's windows. A placeholder keeps the entity that it covers."""
        spans, words, _, passages, _ = self.windower.split(record, placeholders)
        entities, units = self.entities(spans, record.entities), list(map(self._unit, words))
        firsts = [entity.first for entity in entities]
        reach = max((entity.stop - entity.first for entity in entities), default=0)
        intent, examples = self._intent(record), []
        chances = self._chances(record, spans, words) if self.with_chances else None
        for read, owned in self.windower.stretches(words, passages):
            at, here = read.start, slice(read.start, read.stop)
            near = slice(*(bisect.bisect_left(firsts, edge) for edge in (at - reach, read.stop)))
            inside = [Labelled(a - at, b - at, kind) for a, b, kind in entities[near] if b > at]
            owned = range(owned.start - at, owned.stop - at)
            share = len(owned) / len(words)
            rows = None if chances is None else chances[here]
            examples.append(
                Example(words[here], units[here], owned, inside, None, intent, share, rows)
            )
        return examples

    def entities(self, words: Sequence[Span], entities: Sequence[Entity]) -> list[Labelled]:
        """Places entities on words. One that ends inside a word takes the whole word."""
        if self.overlaps:
            starts, ends = [start for start, _ in words], [end for _, end in words]
            covered = [
                (e, range(bisect.bisect_right(ends, e.start), bisect.bisect_left(starts, e.end)))
                for e in entities
            ]
        else:
            covered = covered_words(words, entities)
        return [Labelled(at.start, at.stop, self.types.index(e.type)) for e, at in covered if at]

    def _chances(
        self, record: Record, spans: Sequence[Span], words: Sequence[Word]
    ) -> Float[np.ndarray, "words tags"]:
        if not (isinstance(record, Lesson) and record.beliefs):
            return np.zeros((len(spans), 1 + 2 * len(self.types)), np.float16)
        chances = record.beliefs.retyped(self.types, {}).on(spans)
        # The teacher's doubts were about a spelling that a placeholder hides.
        chances[np.array([bool(word.placeholder) for word in words], bool)] = 0
        return chances

    def _intent(self, record: Record) -> int | None:
        name = intent_of(record) if self.intents else None
        return self.intents.index(name) if name in self.intents else None

    def _unit(self, word: Word) -> int:
        if word.placeholder:
            return NO_UNIT
        if self.word_units is None:
            return word.pieces[0]
        return self.word_units.get(word.spelling, NO_UNIT)
