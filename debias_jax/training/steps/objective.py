"""The loss: the head's own, with its logits fused with any bias, and the intents'."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from debias_jax import debias
from debias_jax.encoding.batch import Inputs, Targets
from debias_jax.models import intents
from debias_jax.models.network import HINTS, PLACEHOLDERS, Network, Weights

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
            if not (self.freeze_encoder and in_encoder(name)) or name in (PLACEHOLDERS, HINTS)
        }

    def loss_sum(
        self, weights: Weights, inputs: Inputs, targets: Targets, bias: Bias | None, key: Array
    ) -> Float[Array, ""]:
        """Returns the loss summed over the labelled words of one micro-batch."""
        outputs, hidden = self.network(weights, inputs, key)

        def fuse(
            logits: Float[Array, "words *candidates classes"],
            entity_lengths: Int[ArrayLike, "words *candidates"],
            pool: Callable[[Array], Array] = lambda scores: scores,
        ) -> tuple[Float[Array, "words *candidates classes"], Float[Array, " words"]]:
            none = jnp.zeros(len(logits))
            if bias is None:
                return jax.nn.log_softmax(logits), none
            temperature = debias.temperature(entity_lengths, bias.length_lambda)
            scores = pool(jnp.asarray(bias.table)[targets.units])
            log_bias = debias.log_bias(scores, temperature) * bias.strength
            if self.fusion == "product":
                return debias.bias_product(logits, log_bias), none
            # A word's candidates share its gate, and their mean penalty is the word's.
            gate = debias.mixin_gate(hidden, jnp.asarray(weights[GATE]))
            gate = gate.reshape(-1, *[1] * (logits.ndim - 2))
            if self.fusion == "learned_mixin":
                return debias.learned_mixin(logits, log_bias, gate), none
            log_probs, penalty = debias.learned_mixin_h(logits, log_bias, gate)
            return log_probs, penalty.reshape(len(logits), -1).mean(-1)

        head = self.network.head
        total = head.loss(weights, outputs[:, : head.outputs], inputs, targets, fuse)
        if self.network.intents:
            total += intents.loss(outputs[:, head.outputs :], inputs, targets)
        return total
