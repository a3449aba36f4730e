"""Ways to join a model with its bias in the loss (Clark, Yatskar and Zettlemoyer 2019)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int


def bias_product(
    logits: Float[Array, "*words tags"], log_bias: Float[Array, "*words tags"]
) -> Float[Array, "*words tags"]:
    """Returns the log-probabilities of the product of the model and the bias."""
    return jax.nn.log_softmax(logits.astype(jnp.float32) + log_bias)


def mixin_gate(
    hidden: Float[Array, "*words hidden"], weights: Float[Array, " hidden"]
) -> Float[Array, "*words"]:
    """Returns how far Learned-Mixin trusts the bias at each word: `softplus(w · h)`."""
    return jax.nn.softplus(hidden.astype(jnp.float32) @ weights)


def learned_mixin(
    logits: Float[Array, "*words tags"],
    log_bias: Float[Array, "*words tags"],
    gate: Float[Array, "*words"],
) -> Float[Array, "*words tags"]:
    """Returns the log-probabilities of the bias product, with the bias scaled by `gate`."""
    return bias_product(logits, gate[..., None] * log_bias)


def learned_mixin_h(
    logits: Float[Array, "*words tags"],
    log_bias: Float[Array, "*words tags"],
    gate: Float[Array, "*words"],
    entropy_weight: Float[ArrayLike, ""] = 0.2,
) -> tuple[Float[Array, "*words tags"], Float[Array, "*words"]]:
    """Returns Learned-Mixin's log-probabilities, and a penalty to add to each word's loss.

    The penalty is the weighted entropy of the gated bias. It keeps the gate from closing.
    """
    gated = jax.nn.log_softmax(gate[..., None] * log_bias)
    entropy = -(jnp.exp(gated) * gated).sum(-1)
    return learned_mixin(logits, log_bias, gate), entropy * entropy_weight


def tag_loss(
    log_probs: Float[Array, "*words tags"],
    tags: Int[ArrayLike, "*words"],
    mask: Bool[ArrayLike, "*#words"] = True,
) -> Float[Array, "*words"]:
    """Returns each word's negative log-likelihood, and 0 where `mask` is False."""
    is_gold = jnp.asarray(tags)[..., None] == jnp.arange(log_probs.shape[-1])
    return -jnp.where(is_gold & jnp.asarray(mask)[..., None], log_probs, 0.0).sum(-1)
