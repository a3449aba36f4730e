"""Self-attention that stays inside each packed window."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from debias_jax.models.dropout import Seed, dropout
from debias_jax.models.products import product


def attend(
    query: Float[Array, "seq hidden"],
    key: Float[Array, "seq hidden"],
    value: Float[Array, "seq hidden"],
    segments: Int[Array, "rows width"],
    *,
    heads: int,
    seed: Seed | None,
    rate: float,
) -> Float[Array, "seq hidden"]:
    """Attends within one block of rows. Padding attends to padding, so every softmax is sound."""
    seq, hidden = query.shape

    def by_head(x: Float[Array, "seq hidden"]) -> Float[Array, "rows heads width depth"]:
        return x.reshape(*segments.shape, heads, -1).transpose(0, 2, 1, 3)

    scale = (hidden // heads) ** -0.5
    scores = product(by_head(query * scale), by_head(key).mT, jnp.float32)
    same_window = segments[:, None, :, None] == segments[:, None, None, :]
    weights = jax.nn.softmax(jnp.where(same_window, scores, jnp.finfo(jnp.float32).min))
    mixed = product(dropout(weights, seed, rate).astype(value.dtype), by_head(value), value.dtype)
    return mixed.transpose(0, 2, 1, 3).reshape(seq, hidden)
