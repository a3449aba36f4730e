"""A model in memory, whatever runs it."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float

from debias_jax.config.manifest import Manifest
from debias_jax.config.model import ModelOptions
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.encoding.decoding import Decoder
from debias_jax.encoding.subwords import Subwords
from debias_jax.encoding.windows import Encoded, Window, Windower
from debias_jax.errors import InputError
from debias_jax.inference.onnx_backend import OnnxBackend
from debias_jax.storage.run import RunFolder


class Backend(Protocol):
    """Turns windows into logits.

    Attributes:
        transitions: The scores of the head's CRF, if it has one.
    """

    transitions: Float[np.ndarray, "tags tags"] | None

    def logits(self, windows: Sequence[Window]) -> list[Float[np.ndarray, "words tags"]]:
        """Returns the logits of each window's words."""

    def warm_up(self, max_length: int) -> None:
        """Does now whatever the first calls would otherwise wait for."""


@dataclasses.dataclass(frozen=True)
class LoadedModel:
    """All that tagging needs but the user's choices."""

    manifest: Manifest
    subwords: Subwords
    backend: Backend

    @classmethod
    def load(cls, options: ModelOptions) -> "LoadedModel":
        """Loads whatever `--model` names."""
        if not options.model:
            raise InputError("Give --model: a run, an export or a Hugging Face token classifier.")
        backend: Backend
        if (export := RunFolder.find(options.model)) and export.onnx.exists():
            manifest, tokenizer = export.manifest(), export.tokenizer()
            backend = OnnxBackend(export.onnx, manifest, options.batch_size)
        else:
            # Unless told so before it starts, JAX takes most of every GPU's memory.
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
            from debias_jax.inference.backend import JaxBackend
            from debias_jax.models.network import Network
            from debias_jax.storage.loading import load_model

            manifest, tokenizer, weights = load_model(options.model)
            backend = JaxBackend(Network.of(manifest), weights, options.batch_size)
        if options.max_length:
            manifest = dataclasses.replace(manifest, max_length=options.max_length)
        return cls(manifest, Subwords(tokenizer), backend)

    @functools.cached_property
    def windower(self) -> Windower:
        """Cuts text as the model's training did."""
        manifest = self.manifest
        splitter = Splitter(manifest.joiners)
        return Windower(self.subwords, splitter, manifest.max_length, manifest.placeholder_types)

    def decoder(self, options: ModelOptions) -> Decoder:
        """Returns the way from this model's logits to entities."""
        return Decoder(
            self.manifest.tags,
            decoding=options.decoding or self.manifest.decoding,
            threshold=self.manifest.span_threshold,
            transitions=self.backend.transitions,
            outside_shift=options.outside_shift,
            foreign=not self.manifest.config,
        )

    def tagged_under(
        self, shifts: Sequence[float], records: Sequence[Record]
    ) -> Iterator[list[Record]]:
        """Yields the records as tagged under each shift of O. The encoder runs once."""
        texts = [self.windower.encode(record) for record in records]
        logits = list(self.word_logits(texts))
        for shift in shifts:
            decoder = self.decoder(ModelOptions(outside_shift=shift))
            yield [
                record.with_entities(decoder.entities(text.words, rows, text.seams))
                for record, text, rows in zip(records, texts, logits, strict=True)
            ]

    def word_logits(self, texts: Sequence[Encoded]) -> Iterator[Float[np.ndarray, "words tags"]]:
        """Yields each text's logits as one sequence, so that an entity may cross a seam."""
        logits = iter(self.backend.logits([window for text in texts for window in text.windows]))
        for text in texts:
            owned = [
                next(logits)[w.owned.start - w.words.start : w.owned.stop - w.words.start]
                for w in text.windows
            ]
            yield np.concatenate(owned) if owned else np.zeros((0, len(self.manifest.tags)))
