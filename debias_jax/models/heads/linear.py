"""The usual head: one BIO tag a word, each chosen alone."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from debias_jax import debias
from debias_jax.models.heads.head import (
    BIAS,
    KERNEL,
    Fusion,
    Head,
    HostWeights,
    Weights,
    copy_columns,
    with_unlabelled,
)
from debias_jax.models.packing import Inputs, Labelled, Targets


def tags_and_lengths(entities: Sequence[Labelled], words: int) -> Int[np.ndarray, "words 2"]:
    """Returns each word's tag, and the length of its entity."""
    gold = np.zeros((words, 2), np.int32)
    for first, stop, kind in entities:
        gold[max(first, 0) : stop] = 2 + 2 * kind, stop - first
        if first >= 0:
            gold[first, 0] -= 1
    return gold


def target_probabilities(
    tags: Int[Array, " words"], targets: Targets
) -> Float[Array, "words tags"]:
    """Returns the teacher's probabilities where there are any, and elsewhere 1 for the tag."""
    soft = jnp.asarray(targets.soft_labels, jnp.float32)
    soft += ~soft.any(-1, keepdims=True) * jax.nn.one_hot(tags, soft.shape[-1])
    return soft / soft.sum(-1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Linear(Head):
    """Its outputs are the logits of the tags."""

    gives_tags: ClassVar[bool] = True
    takes_soft_labels: ClassVar[bool] = True

    def transfer(
        self, new: HostWeights, source: Head, old: HostWeights, ours: list[int], theirs: list[int]
    ) -> bool:
        if not isinstance(source, Linear) or self._below() != source._below():
            return False
        copy_columns(new, old, ours, theirs)
        for name in self._below():
            new[name][...] = old[name]
        return True

    def targets(self, entities: Sequence[Labelled], words: int) -> Int[np.ndarray, "words 2"]:
        return tags_and_lengths(entities, words)

    def loss(
        self,
        weights: Weights,
        outputs: Float[Array, "words tags"],
        inputs: Inputs,
        targets: Targets,
        fuse: Fusion,
    ) -> Float[Array, ""]:
        tags, lengths = jnp.asarray(targets.gold).T
        log_probs, penalty = fuse(outputs, lengths)
        losses = self.word_losses(weights, log_probs, tags, inputs, targets)
        return (losses + jnp.where(jnp.asarray(targets.mask), penalty, 0.0)).sum()

    def shifted(self, weights: Weights, shift: float) -> Weights:
        lowered = np.array(weights[BIAS])
        lowered[0] -= shift
        return weights | {BIAS: lowered}

    def word_losses(
        self,
        weights: Weights,
        log_probs: Float[Array, "words tags"],
        tags: Int[Array, " words"],
        inputs: Inputs,
        targets: Targets,
    ) -> Float[Array, " words"]:
        """Returns each word's part of the loss, and 0 outside `targets.mask`."""
        mask, log_probs = jnp.asarray(targets.mask), with_unlabelled(log_probs, targets.unlabelled)
        if targets.soft_labels is None:
            return debias.tag_loss(log_probs, tags, mask)
        return jnp.where(mask, -(target_probabilities(tags, targets) * log_probs).sum(-1), 0.0)

    def _below(self) -> dict[str, tuple[int, ...]]:
        """Returns the weights between the encoder and the dense layer, which was fitted to them."""
        above = {KERNEL, BIAS, *self.decoder_weights}
        return {name: shape for name, shape in self.shapes().items() if name not in above}


HEAD = Linear
