"""A BiLSTM over words, whose state starts afresh in each packed window."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from debias_jax.encoding.batch import Inputs
from debias_jax.models.chains import scan_words


class _Direction(nnx.Module):
    def __init__(self, inputs: int, size: int, rngs: nnx.Rngs) -> None:
        # Apart from the recurrence, the input's product is one large one for all the words.
        self.input = nnx.Linear(inputs, 4 * size, rngs=rngs)
        self.recurrent = nnx.Linear(size, 4 * size, use_bias=False, rngs=rngs)

    def __call__(
        self, x: Float[Array, "words hidden"], inputs: Inputs, *, reverse: bool
    ) -> Float[Array, "words size"]:
        kernel = self.recurrent.kernel[...]

        def cell(state: tuple[Array, Array], gates: Array) -> tuple[tuple[Array, Array], Array]:
            memory, output = state
            admit, keep, new, emit = jnp.split(gates + output @ kernel, 4, -1)
            memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(admit) * jnp.tanh(new)
            output = jax.nn.sigmoid(emit) * jnp.tanh(memory)
            return (memory, output), output

        zero = jnp.zeros(len(kernel))
        return scan_words(cell, (zero, zero), self.input(x), inputs, reverse=reverse)


class BiLSTM(nnx.Module):
    """Its gates are in PyTorch's order: input, forget, cell, output."""

    def __init__(self, inputs: int, size: int, rngs: nnx.Rngs) -> None:
        self.forward, self.backward = (_Direction(inputs, size, rngs) for _ in range(2))

    def __call__(
        self, x: Float[Array, "words hidden"], inputs: Inputs
    ) -> Float[Array, "words 2*size"]:
        both = self.forward(x, inputs, reverse=False), self.backward(x, inputs, reverse=True)
        return jnp.concatenate(both, -1)
