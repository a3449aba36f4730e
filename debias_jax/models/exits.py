"""Early exits: after some layers a dense layer tags each subword, and the sure ones leave.

A subword stays if the exit doubts it or a neighbour. Its window's first token then stays too, since
attention needs somewhere to rest. The later layers read those that stay as a shorter window. The
rule needs no word boundaries, so an ONNX graph can follow it from the subwords alone.

A *stage* is the layers up to an exit, or up to the head.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from debias_jax.models.encoders import FAMILIES
from debias_jax.models.encoders.family import PLACEHOLDERS, Hidden
from debias_jax.models.graph import Graph
from debias_jax.models.heads.head import Weights
from debias_jax.models.layers import Dropout
from debias_jax.models.network import INTENT_LAYER, Network, exit_layer
from debias_jax.models.packing import Rows

_EPSILON = 1e-5
# The share of an exit's gradient that reaches the encoder. With all of it the first layers learn
# the training names by heart, and with none the exit is sure of too little.
_GRADIENT_SHARE = 0.1


class Verdict(NamedTuple):
    """What a stage says of each subword.

    Attributes:
        tags: The exit's log-probabilities, which the last stage lacks.
    """

    outputs: Float[Array, "seq outputs"]
    hidden: Hidden
    tags: Float[Array, "seq tags"] | None


def stage(
    network: Network, weights: Weights, number: int, x: Hidden, rows: Rows, drop: Dropout
) -> Verdict:
    """Applies one stage's layers, and its exit or the heads."""
    x = network.encoder(weights).through(x, rows, drop, network.stages[number])
    if number == len(network.exits):
        return Verdict(network.outputs(weights, x, rows, drop), x, None)
    fixed = jax.lax.stop_gradient(x)
    # An encoder that normalises before each branch leaves its states unbounded.
    read = jax.nn.standardize(fixed + _GRADIENT_SHARE * (x - fixed), epsilon=_EPSILON)
    read = drop(read, network.architecture.hidden_dropout)
    name = exit_layer(number)
    logits = read @ jnp.asarray(weights[f"{name}.kernel"]) + weights[f"{name}.bias"]
    return Verdict(logits[:, -network.width :], x, jax.nn.log_softmax(logits[:, : network.tags]))


def staying(
    tags: Float[Array, "seq tags"], bars: Float[ArrayLike, " seq"], rows: Rows
) -> Bool[Array, " seq"]:
    """Returns who stays, if a subword is doubted once its doubt reaches its bar."""
    windows, first = windows_of(rows), jnp.asarray(rows.positions) == 0
    stays = with_neighbours(1 - jnp.exp(tags.max(-1)) >= bars, windows) & (windows > 0)
    return jnp.where(
        first, jnp.zeros(len(windows) + 1, bool).at[windows].max(stays)[windows], stays
    )


def with_neighbours(values: Array, windows: Int[Array, " seq"]) -> Array:
    """Returns the greatest of each subword's value and those beside it in its window."""
    padded, owners = jnp.pad(values, 1), jnp.pad(windows, 1, constant_values=-1)
    left = jnp.where(owners[:-2] == windows, padded[:-2], values)
    right = jnp.where(owners[2:] == windows, padded[2:], values)
    return jnp.maximum(values, jnp.maximum(left, right))


def windows_of(rows: Rows) -> Int[Array, " seq"]:
    """Returns each subword's window, or 0 for padding."""
    return jnp.concatenate([jnp.ravel(block) for block in rows.segments])


def outputs_graph(graph: Graph, network: Network, threshold: float) -> str:
    """Follows the whole network, with `staying` at each exit. Returns [batch, length, outputs]."""
    op, architecture, rows = graph.op, network.architecture, graph.rows
    family, left = FAMILIES[architecture.family], []
    x = family.embed_graph(graph, architecture)
    bars = _bars_graph(graph, threshold) if network.exits else ""
    for number, layers in enumerate(network.stages[:-1]):
        x = family.through_graph(graph, architecture, x, layers)
        ones = np.ones(architecture.hidden, np.float32)
        read = op("LayerNormalization", x, ones, epsilon=_EPSILON)
        logits = graph.dense(read, exit_layer(number), exact=True)
        best = op("ReduceMax", op("Softmax", graph.columns(logits, 0, network.tags)), [1])
        doubted = op("GreaterOrEqual", op("Sub", np.float32(1), best), bars)
        kept = graph.keep(_staying_graph(graph, graph.cast(doubted, np.float32)))
        x, bars = op("Gather", x, kept), op("Gather", bars, kept)
        left.append((graph.columns(logits, -network.width, network.exit_width), kept))
    x = family.through_graph(graph, architecture, x, network.stages[-1])
    outputs = network.head.graph(graph, x)
    if network.intents:
        outputs = op("Concat", outputs, graph.dense(x, INTENT_LAYER, exact=True), axis=-1)
    for earlier, kept in reversed(left):
        outputs = op("ScatterND", earlier, op("Unsqueeze", kept, [1]), outputs)
    return op("Reshape", outputs, op("Concat", rows, [network.width], axis=0))


def _bars_graph(graph: Graph, threshold: float) -> str:
    """Returns [subwords, 1]. The mask carries `Window.cautions`, so that no input is added."""
    op = graph.op
    cautions = graph.cast(op("Sub", op("Unsqueeze", graph.given_mask, [2]), 1), np.float32)
    bars = op("Mul", op("Exp", op("Neg", cautions)), np.float32(threshold))
    if PLACEHOLDERS in graph.weights:
        masked = op("Greater", op("ReduceMax", "placeholders", [-1]), np.float32(0))
        bars = op("Where", masked, np.float32(0), bars)
    return op("Reshape", bars, [-1, 1])


def _staying_graph(graph: Graph, doubted: str) -> str:
    """Follows `staying`, from [subwords, 1] to [batch, length], with 1 for yes."""
    op, real = graph.op, graph.cast(graph.mask, np.float32)
    doubted = op("Unsqueeze", op("Mul", graph.in_rows(doubted), real), [1])
    near = op("MaxPool", doubted, kernel_shape=[3], pads=[1, 1])
    stays = op("Mul", op("Squeeze", near, [1]), real)
    # The batch's first token always stays, since some operators refuse an empty tensor.
    firsts = op("ScatterND", op("ReduceMax", stays, [1]), [[0]], np.ones((1, 1), np.float32))
    return op("Concat", firsts, graph.columns(stays, 1, np.iinfo(np.int32).max), axis=1)
