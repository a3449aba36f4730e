"""BERT (Devlin et al., 2019)."""

import jax.numpy as jnp
from flax import nnx

from debias_jax.config.architecture import Architecture
from debias_jax.encoding.batch import Inputs
from debias_jax.models.attention import AttentionGraph, attend
from debias_jax.models.dropout import Dropout
from debias_jax.models.encoder import Encoder, Hidden, Plan, embedded_graph
from debias_jax.models.graph import Graph
from debias_jax.models.layers import ACTIVATIONS, dense, layer_norm


class Layer(nnx.Module):
    """One Transformer block, normalised after each residual sum."""

    def __init__(self, plan: Plan, rngs: nnx.Rngs) -> None:
        self.architecture, self.dtype = plan.architecture, plan.dtype
        hidden, epsilon = self.architecture.hidden, self.architecture.norm_epsilon
        self.query, self.key, self.value, self.output = (
            nnx.Linear(hidden, hidden, rngs=rngs) for _ in range(4)
        )
        self.attention_norm = layer_norm(hidden, epsilon, rngs)
        self.expand = nnx.Linear(hidden, self.architecture.intermediate, rngs=rngs)
        self.contract = nnx.Linear(self.architecture.intermediate, hidden, rngs=rngs)
        self.output_norm = layer_norm(hidden, epsilon, rngs)

    def __call__(self, x: Hidden, inputs: Inputs, drop: Dropout) -> Hidden:
        architecture, dtype, rate = self.architecture, self.dtype, self.architecture.hidden_dropout
        parts = jnp.split(dense(x, self.query, self.key, self.value, dtype=dtype), 3, -1)
        mixed = attend(*parts, segments=inputs.segments, architecture=architecture, drop=drop)
        x = self.attention_norm(x + drop(dense(mixed, self.output, dtype=dtype), rate))
        wide = ACTIVATIONS[architecture.activation].apply(dense(x, self.expand, dtype=dtype))
        return self.output_norm(x + drop(dense(wide, self.contract, dtype=dtype), rate))


class Bert(Encoder):
    """Learnt absolute positions under a stack of `Layer`."""

    def __init__(self, plan: Plan, rngs: nnx.Rngs) -> None:
        architecture, width = plan.architecture, plan.architecture.hidden
        super().__init__(plan, width, rngs)
        self.positions = nnx.Embed(architecture.positions, width, rngs=rngs)
        types = architecture.token_types
        self.token_types = nnx.Embed(types, width, rngs=rngs) if types else None
        self.norm = layer_norm(width, architecture.norm_epsilon, rngs)
        self.layers = nnx.List([Layer(plan, rngs) for _ in range(architecture.layers)])

    def __call__(self, inputs: Inputs, drop: Dropout) -> Hidden:
        place = self.positions(jnp.asarray(inputs.positions) + self.architecture.first_position)
        if self.token_types is not None:
            place = self.token_types.embedding[0] + place
        x = drop(self.norm(self.embedded(inputs) + place), self.architecture.hidden_dropout)
        for layer in self.layers:
            x = layer(x, inputs, drop)
        return x


def bert_graph(graph: Graph, architecture: Architecture) -> str:
    """Follows `Bert`."""
    op, epsilon = graph.op, architecture.norm_epsilon
    places = graph.weights["encoder.positions.embedding"][architecture.first_position :]
    if architecture.token_types:
        places = places + graph.weights["encoder.token_types.embedding"][0]
    x = op("Add", embedded_graph(graph), op("Slice", places, [0], op("Gather", graph.rows, [1])))
    x = op("Reshape", graph.norm(x, "encoder.norm", epsilon), [-1, places.shape[1]])
    attention = AttentionGraph(graph, architecture)
    for index in range(architecture.layers):
        name = f"encoder.layers.{index}"
        query, key, value = (
            attention.by_head(graph.dense(x, f"{name}.{part}"))
            for part in ("query", "key", "value")
        )
        update = graph.dense(attention.mixed(attention.scores(query, key), value), f"{name}.output")
        x = graph.norm(op("Add", update, x), f"{name}.attention_norm", epsilon)
        wide = ACTIVATIONS[architecture.activation].graph(graph, graph.dense(x, f"{name}.expand"))
        update = graph.dense(wide, f"{name}.contract")
        x = graph.norm(op("Add", update, x), f"{name}.output_norm", epsilon)
    return x
