"""BERT and kin over packed rows. Only the products take `dtype`; all else is fp32."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, UInt32

from debias_jax.config.architecture import Architecture
from debias_jax.encoding.batch import Inputs
from debias_jax.models.attention import attend
from debias_jax.models.dropout import dropout
from debias_jax.models.products import product

Hidden = Float[Array, "seq hidden"]


def _gelu(x: Array) -> Array:
    # jax.nn.gelu's exact form goes through erfc, which takes a CPU more than twice as long.
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 2**-0.5))).astype(x.dtype)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": _gelu,
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}


def _norm(shape: Architecture, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(
        shape.hidden, epsilon=shape.norm_epsilon, use_fast_variance=False, rngs=rngs
    )


class Layer(nnx.Module):
    """One Transformer block, normalised after each residual sum."""

    def __init__(self, shape: Architecture, dtype: DTypeLike, rngs: nnx.Rngs) -> None:
        def linear(inputs: int = shape.hidden, outputs: int = shape.hidden) -> nnx.Linear:
            return nnx.Linear(inputs, outputs, rngs=rngs)

        self.shape, self.dtype = shape, dtype
        self.query, self.key, self.value, self.output = linear(), linear(), linear(), linear()
        self.attention_norm = _norm(shape, rngs)
        self.expand = linear(outputs=shape.intermediate)
        self.contract = linear(inputs=shape.intermediate)
        self.output_norm = _norm(shape, rngs)

    def __call__(
        self,
        x: Hidden,
        segments: tuple[Int[Array, "rows width"], ...],
        seeds: UInt32[Array, "draws 2"] | None,
    ) -> Hidden:
        draws = iter(() if seeds is None else seeds)
        query, key, value = jnp.split(self._dense(x, self.query, self.key, self.value), 3, -1)
        blocks, start = [], 0
        for block in segments:
            span = slice(start, start + block.size)
            blocks.append(
                attend(
                    query[span],
                    key[span],
                    value[span],
                    block,
                    heads=self.shape.heads,
                    seed=next(draws, None),
                    rate=self.shape.attention_dropout,
                )
            )
            start = span.stop
        rate = self.shape.hidden_dropout
        update = self._dense(jnp.concatenate(blocks), self.output)
        x = self.attention_norm(x + dropout(update, next(draws, None), rate))
        update = self._dense(
            ACTIVATIONS[self.shape.activation](self._dense(x, self.expand)), self.contract
        )
        return self.output_norm(x + dropout(update, next(draws, None), rate))

    def _dense(
        self, x: Float[Array, "seq inputs"], *parts: nnx.Linear
    ) -> Float[Array, "seq outputs"]:
        """Applies linear layers side by side, as one matrix product."""
        kernel = jnp.concatenate([part.kernel[...] for part in parts], -1, dtype=self.dtype)
        bias = jnp.concatenate([part.bias[...] for part in parts], dtype=self.dtype)  # type: ignore[index]
        return product(x.astype(self.dtype), kernel, self.dtype) + bias


class Encoder(nnx.Module):
    """BERT, with one more table of embeddings for placeholders."""

    def __init__(
        self, shape: Architecture, features: int, dtype: DTypeLike, rngs: nnx.Rngs
    ) -> None:
        self.shape = shape
        self.subwords = nnx.Embed(shape.vocabulary, shape.hidden, rngs=rngs)
        self.positions = nnx.Embed(shape.positions, shape.hidden, rngs=rngs)
        self.token_types = (
            nnx.Embed(shape.token_types, shape.hidden, rngs=rngs) if shape.token_types else None
        )
        self.placeholders = nnx.Embed(features, shape.hidden, rngs=rngs) if features else None
        self.norm = _norm(shape, rngs)
        self.layers = nnx.List([Layer(shape, dtype, rngs) for _ in range(shape.layers)])

    def draws(self, inputs: Inputs) -> tuple[int, int]:
        """Returns how many groups of dropout seeds a call uses, and how many seeds in each."""
        return self.shape.layers + 1, len(inputs.segments) + 2

    def __call__(self, inputs: Inputs, seeds: UInt32[Array, "groups draws 2"] | None) -> Hidden:
        """Returns each subword's last hidden state. Dropout is on if there are seeds."""
        x = self.subwords(jnp.asarray(inputs.ids))
        if self.placeholders is not None:
            mixed = inputs.placeholders @ self.placeholders.embedding[...]
            x = jnp.where(jnp.any(inputs.placeholders, -1, keepdims=True), mixed, x)
        place = self.positions(jnp.asarray(inputs.positions) + self.shape.first_position)
        if self.token_types is not None:
            place = self.token_types.embedding[0] + place
        x = self.norm(x + place)
        segments = tuple(map(jnp.asarray, inputs.segments))
        x = dropout(x, None if seeds is None else seeds[-1, 0], self.shape.hidden_dropout)
        for index, layer in enumerate(self.layers):
            x = layer(x, segments, None if seeds is None else seeds[index])
        return x
