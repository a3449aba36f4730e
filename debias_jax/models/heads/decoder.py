"""What every head's decoder offers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from debias_jax.config.manifest import Manifest
from debias_jax.corpus.record import Entity
from debias_jax.encoding.windows import Encoded

Outputs = Float[np.ndarray, "words outputs"]


class Favoured(NamedTuple):
    """Words that get a bonus for being one entity of the type at place `kind`."""

    first: int
    stop: int
    kind: int
    bonus: float


class Decoder(Protocol):
    """Turns a head's outputs for a whole text into entities, in NumPy.

    Attributes:
        types: The model's entity types, sorted.
    """

    types: tuple[str, ...]
    decoding: str

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        weights: Mapping[str, np.ndarray],
        decoding: str,
        outside_shift: float,
    ) -> "Decoder":
        """Returns the model's decoder. `outside_shift` is taken off the logit of no entity."""

    def entities(
        self, text: Encoded, outputs: Outputs, favoured: Sequence[Favoured] = ()
    ) -> tuple[Entity, ...]:
        """Returns the entities, in order and with scores."""

    def expected_tags(
        self, text: Encoded, outputs: Outputs, favoured: Sequence[Favoured] = ()
    ) -> Float[np.ndarray, "words tags"]:
        """Returns how often each word is expected to bear each tag of `tags_for(types)`.

        These are probabilities, except that a row sums to more than 1 where entities overlap.
        """

    def labels(self, text: Encoded, outputs: Outputs) -> Int[np.ndarray, " words"]:
        """Returns a number for each word's likeliest label, by which to compare two models."""
