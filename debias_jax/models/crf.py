"""The loss of a linear-chain CRF (Lafferty, McCallum and Pereira 2001) on packed rows."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from debias_jax.encoding.batch import Inputs
from debias_jax.models.chains import scan_words


def crf_loss(
    emissions: Float[Array, "words tags"],
    transitions: Float[Array, "tags tags"],
    tags: Int[ArrayLike, " words"],
    mask: Bool[ArrayLike, " words"],
    inputs: Inputs,
) -> Float[Array, " words"]:
    """Returns terms whose sum over a window is the negative log-likelihood of its tags.

    A window's chain is its words for which `mask` holds. `transitions[a, b]` scores tag b after
    tag a. Nothing scores a chain's ends, since a window may start or stop inside a sentence.
    """

    def forward(
        state: tuple[Array, Array, Array], word: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array, Array], Array]:
        (alpha, previous, begun), (emission, tag) = state, word
        arriving = jax.nn.logsumexp(alpha[:, :, None] + transitions, axis=1)
        alpha = emission + jnp.where(begun[:, None], arriving, 0)
        # Each word's growth of log Z is paid at once, so the sums stay small.
        growth = jax.nn.logsumexp(alpha, axis=-1)
        gold = emission[jnp.arange(len(tag)), tag] + jnp.where(begun, transitions[previous, tag], 0)
        return (alpha - growth[:, None], tag, jnp.ones_like(begun)), growth - gold

    tags = jnp.asarray(tags)
    start = jnp.zeros(len(transitions)), jnp.zeros((), tags.dtype), jnp.zeros((), bool)
    return scan_words(forward, start, (emissions, tags), inputs, mask=mask)
