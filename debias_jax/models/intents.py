"""The intent head: a dense layer on the mean of an utterance's word vectors.

A dense layer commutes with a mean, so each word gets logits of its own and those are averaged.
They then pass through packing, windows and exports just as the entity head's outputs do.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from debias_jax.encoding.batch import Inputs, Targets
from debias_jax.models.heads.head import Weights

LAYER = "intent"
KERNEL, BIAS = f"{LAYER}.kernel", f"{LAYER}.bias"


def shapes(hidden: int, intents: int) -> dict[str, tuple[int, ...]]:
    """Returns the name and shape of every weight. A model without intents has none."""
    return {BIAS: (intents,), KERNEL: (hidden, intents)} if intents else {}


def word_logits(
    weights: Weights, hidden: Float[Array, "words hidden"]
) -> Float[Array, "words intents"]:
    """Returns each word's logits."""
    return hidden @ jnp.asarray(weights[KERNEL]) + weights[BIAS]


def loss(
    logits: Float[Array, "words intents"], inputs: Inputs, targets: Targets
) -> Float[Array, ""]:
    """Returns the weighted sum of the windows' cross-entropies."""
    assert targets.intents is not None
    windows, owned = jnp.asarray(inputs.word_segments), jnp.asarray(targets.mask, jnp.float32)
    sums = jax.ops.segment_sum(logits * owned[:, None], windows, len(logits))
    counts = jax.ops.segment_sum(owned, windows, len(logits))
    log_probs = jax.nn.log_softmax(sums / jnp.maximum(counts, 1)[:, None])
    return -(log_probs[windows, targets.intents.gold] * targets.intents.weights).sum()
