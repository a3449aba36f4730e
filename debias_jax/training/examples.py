"""Makes examples of records: each window's words, with their gold entities and targets."""

import bisect
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from debias_jax.corpus.record import Entity, Record, Span, intent_of, words_touched
from debias_jax.corpus.tags import covered_words
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.models.packing import Labelled, Targets
from debias_jax.models.windows import CONTROL_TOKENS, Window, Windower, Word
from debias_jax.personal.request import Placeholder
from debias_jax.training.agreement import Agreement
from debias_jax.training.teachers import soft_labels_of

# The bias table's last row, all zeros, serves placeholders and units that it does not list.
NO_UNIT = -1
# A span may be rejected for its ends alone, so its words may still be in an entity of its type.
_REJECTED = 0.1


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """The words of one window. It is for the head to turn the entities into targets.

    Attributes:
        targets: What is known of each word beforehand. `Batcher` adds what follows from the other
            fields, which augmentation may yet change.
        owned: The words that the example answers for.
        entities: Those that have a word here, in order.
        dictionary: The list that gives its hints.
        intent: The place of its record's intent among the model's, if it has one.
        share: The share of its record's words that it owns.
    """

    words: Sequence[Word]
    targets: Targets = dataclasses.field(compare=False)
    owned: range
    entities: Sequence[Labelled]
    dictionary: Dictionary | None = None
    intent: int | None = None
    share: float = 1.0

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
        soft_labels: Whether the examples carry a teacher's probabilities.
        agreement: What `agreement_of` gave.
    """

    windower: Windower
    types: Sequence[str]
    overlaps: bool = False
    intents: Sequence[str] = ()
    word_units: Mapping[str, int] | None = None
    soft_labels: bool = False
    agreement: Agreement | None = None

    def examples(self, record: Record, placeholders: Sequence[Placeholder] = ()) -> list[Example]:
        """Returns the record's windows. A placeholder keeps the entity that it covers."""
        spans, words, _, passages, _ = self.windower.split(record, placeholders)
        entities = self.entities(spans, record.entities)
        targets = self._targets(record, spans, words)
        firsts = [entity.first for entity in entities]
        reach = max((entity.stop - entity.first for entity in entities), default=0)
        intent, examples = self._intent(record), []
        for read, owned in self.windower.stretches(words, passages):
            at, here = read.start, slice(read.start, read.stop)
            near = slice(*(bisect.bisect_left(firsts, edge) for edge in (at - reach, read.stop)))
            inside = [Labelled(a - at, b - at, kind) for a, b, kind in entities[near] if b > at]
            owned = range(owned.start - at, owned.stop - at)
            share = len(owned) / len(words)
            own = targets.sliced(here)
            examples.append(Example(words[here], own, owned, inside, intent=intent, share=share))
        return examples

    def entities(self, words: Sequence[Span], entities: Sequence[Entity]) -> list[Labelled]:
        """Places entities on words. One that ends inside a word takes the whole word."""
        if self.overlaps:
            covered = [(e, words_touched(words, e.start, e.end)) for e in entities]
        else:
            covered = covered_words(words, entities)
        return [Labelled(at.start, at.stop, self.types.index(e.type)) for e, at in covered if at]

    def _targets(self, record: Record, spans: Sequence[Span], words: Sequence[Word]) -> Targets:
        """Returns those of the whole record. A new kind of target is filled in here."""
        return Targets(
            units=np.array(list(map(self._unit, words)), np.int32),
            soft_labels=self._soft_labels(record, spans, words) if self.soft_labels else None,
            unlabelled=self._unlabelled(record, spans, self.agreement) if self.agreement else None,
        )

    def _unlabelled(
        self, record: Record, spans: Sequence[Span], agreement: Agreement
    ) -> Float[np.ndarray, "words types"]:
        unknown = record.unlabelled(self.types)
        row = [agreement.get(unknown, {}).get(name, name in unknown) for name in self.types]
        rows = np.tile(np.array(row, np.float16), (len(spans), 1))
        for span in record.rejected_spans:
            if span.type in unknown:
                words = words_touched(spans, span.start, span.end)
                rows[words.start : words.stop, self.types.index(span.type)] = _REJECTED
        return rows

    def _soft_labels(
        self, record: Record, spans: Sequence[Span], words: Sequence[Word]
    ) -> Float[np.ndarray, "words tags"]:
        if not (given := soft_labels_of(record)):
            return np.zeros((len(spans), 1 + 2 * len(self.types)), np.float16)
        rows = given.retyped(self.types, {}).on(spans)
        # The teacher's doubts were about a spelling that a placeholder hides.
        rows[np.array([bool(word.placeholder) for word in words], bool)] = 0
        return rows

    def _intent(self, record: Record) -> int | None:
        name = intent_of(record) if self.intents else None
        return self.intents.index(name) if name in self.intents else None

    def _unit(self, word: Word) -> int:
        if word.placeholder:
            return NO_UNIT
        if self.word_units is None:
            return word.pieces[0]
        return self.word_units.get(word.spelling, NO_UNIT)
