"""What every encoder shares: its call, and how subwords, placeholders and hints enter it."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from debias_jax.config.architecture import Architecture
from debias_jax.encoding.batch import Inputs
from debias_jax.models.dropout import Dropout
from debias_jax.models.graph import ROWS, Graph

Hidden = Float[Array, "seq hidden"]

SUBWORDS = "encoder.subwords.embedding"
PLACEHOLDERS = "encoder.placeholders.embedding"
HINTS = "encoder.hints.embedding"

# Lets a new table grow to matter at the small learning rate that suits pretrained weights.
HINT_GAIN = 10


@dataclasses.dataclass(frozen=True)
class Plan:
    """What an encoder is built from.

    Attributes:
        features: The number of placeholder embeddings.
        hints: The number of hint embeddings.
        dtype: The type of the matrix products. All else is fp32.
        looped: Lets layers that are alike be one `stack`, which runs as a compiled loop.
    """

    architecture: Architecture
    features: int
    hints: int
    dtype: DTypeLike
    looped: bool = False


class Encoder(nnx.Module):
    """The base of each family's network. Its embeddings are `width` wide."""

    def __init__(self, plan: Plan, width: int, rngs: nnx.Rngs) -> None:
        self.architecture, self.dtype = plan.architecture, plan.dtype
        self.subwords = nnx.Embed(plan.architecture.vocabulary, width, rngs=rngs)
        self.placeholders = nnx.Embed(plan.features, width, rngs=rngs) if plan.features else None
        self.hints = nnx.Embed(plan.hints, width, rngs=rngs) if plan.hints else None

    def __call__(self, inputs: Inputs, drop: Dropout) -> Hidden:
        """Returns each subword's last hidden state."""
        raise NotImplementedError

    def embedded(self, inputs: Inputs) -> Float[Array, "seq width"]:
        """Returns each subword's embedding, or its placeholder's, plus its hints."""
        x = self.subwords(jnp.asarray(inputs.ids))
        if self.placeholders is not None:
            mixed = inputs.placeholders @ self.placeholders.embedding[...]
            x = jnp.where(jnp.any(inputs.placeholders, -1, keepdims=True), mixed, x)
        if self.hints is not None and inputs.hints is not None:
            x = x + inputs.hints @ (HINT_GAIN * self.hints.embedding[...])
        return x


def embedded_graph(graph: Graph) -> str:
    """Follows `Encoder.embedded`, as [batch, length, width]. Each table brings its input."""
    op, weights = graph.op, graph.weights
    x = graph.looked_up(weights[SUBWORDS], graph.ids)
    if PLACEHOLDERS in weights:
        given = graph.input("placeholders", [*ROWS, len(weights[PLACEHOLDERS])])
        masked = op("Greater", op("ReduceMax", given, [-1]), np.float32(0))
        x = op("Where", masked, op("MatMul", given, weights[PLACEHOLDERS]), x)
    if HINTS in weights:
        given = graph.input("hints", [*ROWS, len(weights[HINTS])])
        x = op("Add", x, op("MatMul", given, HINT_GAIN * weights[HINTS]))
    return x
