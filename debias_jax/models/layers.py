"""The small parts that encoders are made of."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from debias_jax.models.graph import Graph
from debias_jax.models.products import product


class Activation(NamedTuple):
    """An activation function, in JAX and in a graph."""

    apply: Callable[[Array], Array]
    graph: Callable[[Graph, str], str]


def _gelu(x: Array) -> Array:
    # jax.nn.gelu's exact form goes through erfc, which takes a CPU more than twice as long.
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 2**-0.5))).astype(x.dtype)


_TANH_GELU = Activation(jax.nn.gelu, lambda graph, x: graph.op("Gelu", x, approximate="tanh"))
ACTIVATIONS = {
    "gelu": Activation(_gelu, lambda graph, x: graph.op("Gelu", x)),
    "gelu_new": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": Activation(jax.nn.relu, lambda graph, x: graph.op("Relu", x)),
    "tanh": Activation(jnp.tanh, lambda graph, x: graph.op("Tanh", x)),
}


def layer_norm(width: int, epsilon: float, rngs: nnx.Rngs, *, bias: bool = True) -> nnx.LayerNorm:
    """Returns a norm that computes the variance as PyTorch does."""
    return nnx.LayerNorm(width, epsilon=epsilon, use_bias=bias, use_fast_variance=False, rngs=rngs)


def dense(
    x: Float[Array, "seq inputs"], *parts: nnx.Linear | nnx.Conv, dtype: DTypeLike
) -> Float[Array, "seq outputs"]:
    """Applies linear layers side by side, as one matrix product. All have a bias, or none.

    A convolution reads its taps' inputs one after another.
    """
    kernel = jnp.concatenate([part.kernel[...] for part in parts], -1)
    biases = [part.bias[...] for part in parts if part.bias is not None]
    x = product(x.astype(dtype), kernel.reshape(x.shape[-1], -1), dtype)
    # Adding in fp32 sums the bias's gradient in fp32, which is more exact and, on a CPU, faster.
    return (x + jnp.concatenate(biases)).astype(dtype) if biases else x
