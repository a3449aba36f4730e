"""The small parts that encoders are made of: products, dense layers, dropout and attention."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt32

from debias_jax.config.manifest import Architecture
from debias_jax.models.graph import Graph

Left = Float[Array, "*stack m k"]
Right = Float[Array, "*stack k n"]
Product = Float[Array, "*stack m n"]
ByHead = Float[Array, "rows heads width depth"]
Scores = Float[Array, "rows heads width width"]
Scorer = Callable[[ByHead, ByHead], Scores]
Seed = UInt32[Array, "2"]

# The score of a subword that may not be attended to.
BARRED = np.float32(-1e30)
# More than a large encoder uses in a step, so that one call of Threefry draws them all.
_SEEDS_AT_ONCE = 256


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(left: Left, right: Right, dtype: DTypeLike) -> Product:
    """Returns `left @ right`, as `dtype`. The operands are multiplied in the type of `left`.

    Forward and backward, it takes the forms that a CPU multiplies fastest.
    """
    return _contracted("...mk,...kn->...mn", left, right, dtype)


def _forward(left: Left, right: Right, dtype: DTypeLike) -> tuple[Product, tuple[Left, Right]]:
    return product(left, right, dtype), (left, right)


def _backward(dtype: DTypeLike, saved: tuple[Left, Right], grad: Product) -> tuple[Left, Right]:
    left, right = saved
    grad = grad.astype(left.dtype)
    by_right = jax.lax.platform_dependent(
        left,
        grad,
        # XLA's fastest CPU kernel takes no transposed left side, so that side is copied.
        cpu=lambda a, b: product(jax.lax.optimization_barrier(a.mT), b, right.dtype),
        default=lambda a, b: (a.mT @ b).astype(right.dtype),
    )
    return _contracted("...mn,...kn->...mk", grad, right, left.dtype), by_right


def _contracted(axes: str, left: Array, right: Array, dtype: DTypeLike) -> Array:
    """XLA gives a CPU's bf16 units only products of row-major operands with an fp32 result."""
    usual = functools.partial(jnp.einsum, axes, preferred_element_type=dtype)
    right = right.astype(left.dtype)

    def on_cpu(*operands: Array) -> Array:
        flat = (jax.lax.optimization_barrier(x.ravel()).reshape(x.shape) for x in operands)
        return usual(*flat, preferred_element_type=jnp.float32).astype(dtype)

    if left.dtype != jnp.bfloat16:
        return usual(left, right)
    return jax.lax.platform_dependent(left, right, cpu=on_cpu, default=usual)


product.defvjp(_forward, _backward)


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


def keep_mask(seed: Seed, shape: tuple[int, ...], rate: float) -> Bool[Array, "..."]:
    """Returns independent draws that are False with probability `rate`.

    Each is a keyed hash of the element's index (MurmurHash3's finaliser). Unlike Threefry's twenty
    rounds, this is cheap enough for the compiler to fuse into whatever reads the mask.
    """
    bits = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) * (seed[1] | 1) + seed[0]
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits >= jnp.uint32(rate * 2**32)


class Dropout:
    """The dropout of one forward pass, with a fresh seed at each call. It is off without a key."""

    def __init__(self, key: Array | None) -> None:
        self._seeds = None if key is None else _seeds(key)

    @classmethod
    def drawing(cls, seeds: UInt32[Array, "calls 2"] | None) -> "Dropout":
        """Returns the dropout that takes its seeds from one of the hands that `dealt` gave."""
        drop = cls(None)
        drop._seeds = None if seeds is None else iter(seeds)
        return drop

    def dealt(self, hands: int, calls: int) -> UInt32[Array, "hands calls 2"] | None:
        """Hands the next seeds out, for the turns of a compiled loop."""
        if self._seeds is None:
            return None
        seeds = list(itertools.islice(self._seeds, hands * calls))
        return jnp.stack(seeds).reshape(hands, calls, 2)

    def __call__(self, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
        """Zeroes a share `rate` of `x` and scales up the rest."""
        if self._seeds is None or rate == 0:
            return x
        return jnp.where(keep_mask(next(self._seeds), x.shape, rate), x * (1 / (1 - rate)), 0)


def _seeds(key: Array) -> Iterator[Seed]:
    for refill in itertools.count():
        seeds = jax.random.bits(key, (_SEEDS_AT_ONCE, 2))
        yield from (seeds[index] for index in range(_SEEDS_AT_ONCE))
        key = jax.random.fold_in(key, refill)


def dot_scores(query: ByHead, key: ByHead) -> Scores:
    """Returns the scaled dot products of queries and keys."""
    return product(query * query.shape[-1] ** -0.5, key.mT, jnp.float32)


@jax.custom_jvp
def _softmax(scores: Scores) -> Scores:
    return jax.nn.softmax(scores)


@_softmax.defjvp
def _softmax_change(scores: tuple[Scores], change: tuple[Scores]) -> tuple[Scores, Scores]:
    """Needs only the result, so the backward pass takes no exponential again."""
    weights = _softmax(*scores)
    return weights, weights * (change[0] - (weights * change[0]).sum(-1, keepdims=True))


def attend(
    query: Float[Array, "seq hidden"],
    key: Float[Array, "seq hidden"],
    value: Float[Array, "seq hidden"],
    *,
    segments: Sequence[Int[ArrayLike, "rows width"]],
    architecture: Architecture,
    drop: Dropout,
    score: Scorer = dot_scores,
) -> Float[Array, "seq hidden"]:
    """Attends within each packed window. Padding attends to padding, so every softmax is sound.

    A window is one stretch of a row, so `score` may take a difference of columns for a distance.
    """
    blocks, start = [], 0
    for block in map(jnp.asarray, segments):
        span = slice(start, start + block.size)
        queries, keys, values = (
            x[span].reshape(*block.shape, architecture.heads, -1).transpose(0, 2, 1, 3)
            for x in (query, key, value)
        )
        same_window = block[:, None, :, None] == block[:, None, None, :]
        weights = _softmax(jnp.where(same_window, score(queries, keys), BARRED))
        weights = drop(weights, architecture.attention_dropout).astype(value.dtype)
        mixed = product(weights, values, value.dtype)
        blocks.append(mixed.transpose(0, 2, 1, 3).reshape(block.size, -1))
        start = span.stop
    return jnp.concatenate(blocks)


class AttentionGraph:
    """The steps of `attend` for rows of one window each.

    Attributes:
        padding: What to add to the scores so that nothing attends to padding.
    """

    def __init__(self, graph: Graph, architecture: Architecture) -> None:
        self.graph, self.heads = graph, architecture.heads
        self.depth = architecture.hidden // architecture.heads
        visible = graph.cast(graph.op("Unsqueeze", graph.mask, [1, 2]), bool)
        self.padding = graph.op("Where", visible, np.float32(0), BARRED)

    def by_head(self, x: str) -> str:
        """Turns [subwords, hidden] into [batch, heads, length, depth]."""
        rows = self.graph.in_rows(x, self.heads, self.depth)
        return self.graph.op("Transpose", rows, perm=[0, 2, 1, 3])

    def distances(self) -> str:
        """Returns each query's position less each key's, as [length, length]."""
        op, positions = self.graph.op, self.graph.positions()
        return op("Sub", op("Unsqueeze", positions, [1]), positions)

    def scores(self, query: str, key: str) -> str:
        """Follows `dot_scores`."""
        op = self.graph.op
        products = op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2]))
        return op("Mul", products, np.float32(self.depth**-0.5))

    def mixed(self, scores: str, value: str) -> str:
        """Returns the weighted sums of the values, as [subwords, hidden]."""
        op = self.graph.op
        mixed = op("MatMul", op("Softmax", op("Add", scores, self.padding)), value)
        rows = op("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.graph.end_to_end(rows, self.heads * self.depth)
