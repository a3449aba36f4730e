"""Self-attention that stays inside each packed window, in JAX and in a graph."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from debias_jax.config.architecture import Architecture
from debias_jax.models.dropout import Dropout
from debias_jax.models.graph import Graph
from debias_jax.models.products import product

ByHead = Float[Array, "rows heads width depth"]
Scores = Float[Array, "rows heads width width"]
Scorer = Callable[[ByHead, ByHead], Scores]

# The score of a subword that may not be attended to.
BARRED = np.float32(-1e30)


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
    """Attends within each block of rows. Padding attends to padding, so every softmax is sound.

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
        return op("Reshape", rows, [-1, self.heads * self.depth])
