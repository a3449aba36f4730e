"""The loss: the network's logits, fused with the bias if the regime has one."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from debias_jax import debias
from debias_jax.encoding.batch import Inputs, Targets
from debias_jax.models.network import Network, Weights

# Learned-Mixin's `w`. It is trained beside the network's weights, but prediction never reads it.
GATE = "mixin.weights"


class Bias(NamedTuple):
    """The bias-only model. It is an argument of the step, so changing it compiles nothing."""

    table: Float[ArrayLike, "units tags"]
    length_lambda: Float[ArrayLike, ""]


@dataclasses.dataclass(frozen=True)
class Objective:
    """What is minimised. `fusion` matters only when there is a bias."""

    network: Network
    fusion: str = "product"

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
            log_bias = debias.log_bias(jnp.asarray(bias.table)[targets.units], temperature)
            if self.fusion == "product":
                log_probs = debias.bias_product(logits, log_bias)
            else:
                gate = debias.mixin_gate(hidden, jnp.asarray(weights[GATE]))
                if self.fusion == "learned_mixin":
                    log_probs = debias.learned_mixin(logits, log_bias, gate)
                else:
                    log_probs, penalty = debias.learned_mixin_h(logits, log_bias, gate)
        losses = debias.tag_loss(log_probs, targets.tags, targets.mask)
        return (losses + jnp.where(targets.mask, penalty, 0.0)).sum()
