"""Walks the words of every packed window in order, all rows at once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from debias_jax.encoding.batch import Inputs


def scan_words(
    step: Callable[[Any, Any], tuple[Any, Float[Array, "rows ..."]]],
    start: Any,
    items: Any,
    inputs: Inputs,
    *,
    mask: Bool[ArrayLike, "#words"] = True,
    reverse: bool = False,
) -> Float[Array, "words ..."]:
    """Returns `step`'s output at each word, and 0 at padding and where `mask` is False.

    Args:
        step: Takes the state and one word's items, for every row. Gives the next state and an
            output.
        start: The state before a window's first word, for one row.
        items: Arrays with an entry for each word.
    """
    widths = [np.shape(block)[1] for block in inputs.segments for _ in range(np.shape(block)[0])]
    first = jnp.asarray(inputs.first_subwords)
    row = jnp.asarray(np.repeat(np.arange(len(widths)), widths))[first]
    column = jnp.asarray(np.concatenate([np.arange(width) for width in widths]))[first]
    segments = jnp.where(mask, jnp.asarray(inputs.word_segments), 0)

    def on_grid(array: Array) -> Array:
        grid = jnp.zeros((max(widths), len(widths), *array.shape[1:]), array.dtype)
        return grid.at[jnp.where(segments > 0, column, len(grid)), row].set(array, mode="drop")

    def advance(carry: tuple[Any, Array], here: tuple[Any, Array]) -> tuple[Any, Array]:
        (state, last), (item, segment) = carry, here
        following, output = step(_where(segment == last, state, fresh), item)
        # Between a word's first subword and the next word's, the state waits.
        return _where(segment > 0, (following, segment), carry), output

    fresh = jax.tree.map(lambda array: jnp.repeat(array[None], len(widths), 0), start)
    grids = jax.tree.map(lambda array: on_grid(jnp.asarray(array)), (items, segments))
    carry = fresh, jnp.zeros(len(widths), segments.dtype)
    outputs = jax.lax.scan(advance, carry, grids, reverse=reverse)[1][column, row]
    return _where(segments > 0, outputs, jnp.zeros_like(outputs))


def _where(condition: Bool[Array, " rows"], chosen: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a.T, b.T).T, chosen, other)
