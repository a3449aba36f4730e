"""The loss: the network's logits, fused with the bias if the regime has one."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from debias_jax import debias
from debias_jax.encoding.batch import Inputs, Targets
from debias_jax.models.crf import crf_loss
from debias_jax.models.network import PLACEHOLDERS, TRANSITIONS, Network, Weights

# Learned-Mixin's `w`. It is trained beside the network's weights, but prediction never reads it.
GATE = "mixin.weights"


class Bias(NamedTuple):
    """The bias-only model. It is an argument of the step, so changing it compiles nothing."""

    table: Float[ArrayLike, "units tags"]
    length_lambda: Float[ArrayLike, ""]
    strength: Float[ArrayLike, ""]


def in_encoder(name: str) -> bool:
    """Returns whether a weight is the encoder's, and not the head's or the gate's."""
    return name.startswith("encoder.")


@dataclasses.dataclass(frozen=True)
class Objective:
    """What is minimised, and over which weights. `fusion` matters only when there is a bias."""

    network: Network
    fusion: str = "product"
    freeze_encoder: bool = False

    def trained(self, weights: Weights) -> Weights:
        """Returns the weights that training changes."""
        return {
            name: array
            for name, array in weights.items()
            if not (self.freeze_encoder and in_encoder(name)) or name == PLACEHOLDERS
        }

    def loss_sum(
        self, weights: Weights, inputs: Inputs, targets: Targets, bias: Bias | None, key: Array
    ) -> Float[Array, ""]:
        """Returns the loss summed over the labelled words of one micro-batch."""
        logits, hidden = self.network(weights, inputs, key)
        penalty = jnp.zeros(())
        if bias is None:
            log_probs = debias.bias_product(logits, jnp.zeros_like(logits))
        else:
            temperature = debias.temperature(targets.entity_lengths, bias.length_lambda)
            scores = jnp.asarray(bias.table)[targets.units]
            log_bias = debias.log_bias(scores, temperature) * bias.strength
            if self.fusion == "product":
                log_probs = debias.bias_product(logits, log_bias)
            else:
                gate = debias.mixin_gate(hidden, jnp.asarray(weights[GATE]))
                if self.fusion == "learned_mixin":
                    log_probs = debias.learned_mixin(logits, log_bias, gate)
                else:
                    log_probs, penalty = debias.learned_mixin_h(logits, log_bias, gate)
        if self.network.crf:
            # Normalising moved all of a word's emissions alike, which a CRF cannot tell.
            transitions = jnp.asarray(weights[TRANSITIONS])
            losses = crf_loss(log_probs, transitions, targets.tags, targets.mask, inputs)
        else:
            losses = debias.tag_loss(log_probs, targets.tags, targets.mask)
        return (losses + jnp.where(targets.mask, penalty, 0.0)).sum()
