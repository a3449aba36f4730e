"""The model as a component: records are encoded, run through a back end, and decoded."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float

from debias_jax.config.manifest import Manifest
from debias_jax.config.model import ModelOptions
from debias_jax.corpus.record import Record, Span, with_intent_fields
from debias_jax.errors import InputError
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.models.heads import Decoder, Favoured, Outputs, decoder_of, tags_for
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import STAYS, Encoded, Window, Windower
from debias_jax.personal.masking import check_types
from debias_jax.personal.request import Placeholder
from debias_jax.pipeline.bonuses import Bonus, Listed
from debias_jax.pipeline.components import Consistency, MaskedRecord, chunks
from debias_jax.pipeline.onnx_backend import OnnxBackend
from debias_jax.storage import given_dictionary, open_model
from debias_jax.storage.run import RunFolder

_RANKED = 5
# The cap is a logistic curve of the share of the usual margin. It was chosen on HWU64's dev split.
_HALFWAY, _STEEPNESS = 0.75, 20.0


class Backend(Protocol):
    """Turns windows into logits.

    Attributes:
        decoder_weights: Those of the head's weights that its decoder reads.
    """

    decoder_weights: dict[str, np.ndarray]

    def logits(self, windows: Iterable[Window]) -> list[Outputs]:
        """Returns the logits of each window's words: the head's, and then any intents'."""

    def warm_up(self, max_length: int) -> None:
        """Does now whatever the first calls would otherwise wait for."""


class Reading(NamedTuple):
    """What the network says of each word of a text."""

    outputs: Outputs
    intents: Float[np.ndarray, "words intents"]

    @property
    def margins(self) -> Float[np.ndarray, "intents"]:
        """How far each intent's logit stands above their mean, for a text that has words."""
        logits = self.intents.mean(0, dtype=np.float64)
        return logits - logits.mean()


def intent_scores(
    margins: Float[np.ndarray, "intents"], usual: float
) -> Float[np.ndarray, "intents"]:
    """Returns each intent's probability, capped where its margin is far below the usual one.

    Softmax must choose some intent, however little speaks for it. The margin keeps that evidence.
    """
    chances = np.exp(margins - margins.max())
    chances /= chances.sum()
    if not usual:
        return chances
    return np.minimum(chances, (1 + np.tanh(_STEEPNESS * (margins / usual - _HALFWAY) / 2)) / 2)


@dataclasses.dataclass(frozen=True)
class LoadedModel:
    """All that tagging needs but the user's choices."""

    manifest: Manifest
    subwords: Subwords
    backend: Backend
    dictionary: Dictionary | None = None

    @classmethod
    def load(cls, options: ModelOptions) -> "LoadedModel":
        """Loads whatever `--model` names."""
        if not options.model:
            raise InputError("Give --model: a run, an export or a Hugging Face token classifier.")
        dictionary = given_dictionary(options)
        manifest, tokenizer, weights = open_model(options.model)
        backend: Backend
        if not options.early_exit:
            manifest = dataclasses.replace(manifest, exit_threshold=0.0)
        if isinstance(weights, Path):
            backend = OnnxBackend(weights, manifest, options.batch_size)
        else:
            from debias_jax.pipeline.jax_backend import JaxBackend

            backend = JaxBackend.of(manifest, weights, options.precision, options.batch_size)
        if options.max_length:
            manifest = dataclasses.replace(manifest, max_length=options.max_length)
        if not options.dictionary and (folder := RunFolder.find(options.model)):
            dictionary = folder.dictionary()
        return cls(manifest, Subwords(tokenizer), backend, dictionary)

    @functools.cached_property
    def windower(self) -> Windower:
        """Cuts text as the model's training did."""
        return Windower.of(self.manifest, self.subwords)

    @property
    def consistency(self) -> Consistency:
        """The component that makes this model's documents agree with themselves."""
        return Consistency(self.windower.splitter, self.manifest.nests)

    def decoder(self, decoding: str | None = None, outside_shift: float = 0.0) -> Decoder:
        """Returns the way from this model's outputs to entities."""
        return decoder_of(self.manifest, self.backend.decoder_weights, decoding, outside_shift)

    def tagged_under(
        self, shifts: Sequence[float], records: Sequence[Record], margins: list[float] | None = None
    ) -> Iterator[list[Record]]:
        """Yields the records as tagged under each shift of O. Without exits, the encoder runs once.

        The margin of each record's best intent is added to `margins`.
        """
        # Dev scores are the network's own, which reads its dictionary only as hints.
        bonus = Bonus(self.manifest, 0.0)
        known: dict[int, list[_Read]] = {}
        for shift in shifts:
            component = Neural(self, self.decoder(outside_shift=shift), bonus, shift)
            if component.caution not in known:
                read = list(component.read(records, self.dictionary or Dictionary()))
                if margins is not None and not known:
                    margins += (
                        float(r.reading.margins.max()) for r in read if r.reading.intents.size
                    )
                known[component.caution] = read
            tagged = list(map(component.decode, known[component.caution]))
            yield list(self.consistency(tagged)) if self.manifest.consistent else tagged

    def with_intent(self, record: Record, reading: Reading) -> Record:
        """Gives the record the model's intents, if it has any. A text without words has None."""
        names = self.manifest.intents
        if not names:
            return record
        if not len(reading.intents):
            return with_intent_fields(record, {"intent": None, "intent_score": None})
        margins = reading.margins
        best = np.argsort(-margins, kind="stable")[:_RANKED]
        scores = intent_scores(margins, self.manifest.intent_margin)[best].round(6).tolist()
        ranking = [{"intent": names[at], "score": s} for at, s in zip(best, scores, strict=True)]
        fields = {"intent": names[best[0]], "intent_score": scores[0], "intent_ranking": ranking}
        return with_intent_fields(record, fields)

    def read(self, texts: Iterable[Encoded]) -> Iterator[Reading]:
        """Yields each text's outputs as one sequence, so that an entity may cross a seam."""
        tags, intents = len(self.manifest.tags), len(self.manifest.intents)
        texts, ahead = itertools.tee(texts)
        logits = iter(self.backend.logits(window for text in ahead for window in text.windows))
        for text in texts:
            owned = [
                next(logits)[w.owned.start - w.words.start : w.owned.stop - w.words.start]
                for w in text.windows
            ]
            whole = np.concatenate(owned) if owned else np.zeros((0, tags + intents))
            edge = whole.shape[1] - intents
            yield Reading(whole[:, :edge], whole[:, edge:])


class _Read(NamedTuple):
    """A record that the network has read and given its intent, with what its decoder needs."""

    record: Record
    text: Encoded
    reading: Reading
    favoured: list[Favoured]


@dataclasses.dataclass(frozen=True)
class Neural:
    """The component that replaces a record's entities, and any intent, by the model's.

    Attributes:
        outside_shift: The decoder's.
        dictionary: Returns the dictionary that is current when a chunk of records comes.
        keeps_words: Whether consistency will follow, which then need not split the text again.
    """

    model: LoadedModel
    decoder: Decoder
    bonus: Bonus
    outside_shift: float = 0.0
    dictionary: Callable[[], Dictionary] = Dictionary
    keeps_words: bool = False

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        for chunk in chunks(records):
            yield from map(self.decode, self.read(chunk, self.dictionary()))

    def probabilities(self, records: Iterable[Record]) -> Iterator["WordProbabilities"]:
        """Yields each record as tagged, with its words' probabilities."""
        tags = tags_for(self.decoder.types)
        for chunk in chunks(records):
            for one in self.read(chunk, self.dictionary()):
                expected = self.decoder.expected_tags(one.text, one.reading.outputs, one.favoured)
                yield WordProbabilities(self.decode(one), one.text.words, tags, expected)

    def read(self, records: Sequence[Record], dictionary: Dictionary) -> Iterator[_Read]:
        """Encodes the records, and runs the network on all their windows together."""
        model = self.model
        masked = {name for record in records for p in _placeholders(record) for name in p.types}
        check_types(masked, model.manifest.placeholder_types)
        self.bonus.note(dictionary)
        windower = dataclasses.replace(model.windower, unhinted=self.bonus.left_to_list(dictionary))
        texts = (windower.encode(one, _placeholders(one), dictionary) for one in records)
        encoded, ahead = itertools.tee((text, self.bonus(text, dictionary)) for text in texts)
        readings = model.read(itertools.starmap(self._cautioned, ahead))
        for reading, record, (text, favoured) in zip(readings, records, encoded, strict=True):
            yield _Read(model.with_intent(record, reading), text, reading, favoured)

    @property
    def caution(self) -> int:
        """A shift of a logit can raise a doubt by that many powers of e, and by no more."""
        return _caution(abs(self.outside_shift)) if self.model.manifest.exit_threshold else 0

    def _cautioned(self, text: Encoded, favoured: Sequence[Favoured]) -> Encoded:
        """Keeps a word in the encoder if what the decoder will add might leave it in doubt."""
        if not (self.caution or (favoured and self.model.manifest.exit_threshold)):
            return text
        cautions = np.full(len(text.words), self.caution)
        for hit in favoured:
            cautions[hit.first : hit.stop] += _caution(hit.bonus)
        windows = []
        for window in text.windows:
            pieces = np.diff([0, *window.first_subwords, len(window.ids) - 1, len(window.ids)])
            own = np.pad(cautions[window.words.start : window.words.stop], 1).repeat(pieces)
            windows.append(dataclasses.replace(window, cautions=own))
        return dataclasses.replace(text, windows=windows)

    def decode(self, read: _Read) -> Record:
        """Returns the record with its entities."""
        record, text, reading, favoured = read
        listed = Listed(self.decoder, self.model.manifest.ordinary_hint)
        found = listed.entities(text, reading.outputs, _placeholders(record), favoured)
        words = text.words if self.keeps_words and found and not _placeholders(record) else ()
        return dataclasses.replace(record, entities=tuple(found), tagged_words=words)


def _caution(bonus: float) -> int:
    return math.ceil(min(bonus, STAYS))


def _placeholders(record: Record) -> tuple[Placeholder, ...]:
    return record.placeholders if isinstance(record, MaskedRecord) else ()


@dataclasses.dataclass(frozen=True)
class WordProbabilities:
    """What a model believes of one text, whatever its head, scheme and tokenizer.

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
