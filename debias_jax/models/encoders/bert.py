"""BERT (Devlin et al., 2019), and the families that differ from it only in details."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from debias_jax.config.manifest import Architecture
from debias_jax.models.encoders.family import (
    SUBWORDS,
    Config,
    Encoder,
    Family,
    Hidden,
    Names,
    Options,
    Plan,
    embedded_graph,
    in_layers,
)
from debias_jax.models.graph import Graph
from debias_jax.models.layers import (
    ACTIVATIONS,
    AttentionGraph,
    Dropout,
    Scorer,
    attend,
    dense,
    dot_scores,
    layer_norm,
)
from debias_jax.models.packing import Inputs, Rows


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

    def __call__(self, x: Hidden, rows: Rows, drop: Dropout, score: Scorer = dot_scores) -> Hidden:
        architecture, dtype, rate = self.architecture, self.dtype, self.architecture.hidden_dropout
        parts = jnp.split(dense(x, self.query, self.key, self.value, dtype=dtype), 3, -1)
        mixed = attend(
            *parts, segments=rows.segments, architecture=architecture, drop=drop, score=score
        )
        x = self.attention_norm(x + drop(dense(mixed, self.output, dtype=dtype), rate))
        wide = ACTIVATIONS[architecture.activation].apply(dense(x, self.expand, dtype=dtype))
        return self.output_norm(x + drop(dense(wide, self.contract, dtype=dtype), rate))


class Embeddings(Encoder):
    """BERT's input: a normalised sum of subword, token type and, if `absolute`, position."""

    def __init__(self, plan: Plan, width: int, rngs: nnx.Rngs, *, absolute: bool = True) -> None:
        super().__init__(plan, width, rngs)
        positions, types = plan.architecture.positions, plan.architecture.token_types
        self.positions = nnx.Embed(positions, width, rngs=rngs) if absolute else None
        self.token_types = nnx.Embed(types, width, rngs=rngs) if types else None
        self.norm = layer_norm(width, plan.architecture.norm_epsilon, rngs)

    def embed(self, inputs: Inputs, drop: Dropout) -> Float[Array, "seq width"]:
        """Returns that sum, after dropout."""
        x = self.embedded(inputs)
        if self.token_types is not None:
            x = x + self.token_types.embedding[0]
        if self.positions is not None:
            x = x + self.positions(jnp.asarray(inputs.positions) + self.architecture.first_position)
        return drop(self.norm(x), self.architecture.hidden_dropout)


class Bert(Embeddings):
    """A stack of `Layer`. Embeddings of another width than theirs are projected to it."""

    def __init__(self, plan: Plan, width: int, rngs: nnx.Rngs) -> None:
        super().__init__(plan, width, rngs)
        hidden, layers = plan.architecture.hidden, plan.architecture.layers
        self.projection = nnx.Linear(width, hidden, rngs=rngs) if width != hidden else None
        self.layers = nnx.List([] if plan.looped else [Layer(plan, rngs) for _ in range(layers)])
        self.stack = Layer(plan, rngs) if plan.looped else None

    def embed(self, inputs: Inputs, drop: Dropout) -> Hidden:
        x = super().embed(inputs, drop)
        return x if self.projection is None else self.projection(x)

    def through(self, x: Hidden, rows: Rows, drop: Dropout, layers: range) -> Hidden:
        if self.stack is not None:
            return _in_a_loop(self.stack, x, rows, drop)
        for index in layers:
            x = self.layers[index](x, rows, drop)
        return x


def _in_a_loop(stack: Layer, x: Hidden, rows: Rows, drop: Dropout) -> Hidden:
    """Runs all the layers. Each of the stack's weights has a first axis for them."""
    graph, stacked = nnx.split(stack)

    def through(x: Hidden, own: tuple[nnx.State, Array | None]) -> tuple[Hidden, None]:
        weights, seeds = own
        return nnx.merge(graph, weights)(x, rows, Dropout.drawing(seeds)), None

    # A layer drops out in each block's attention, and before its two residual sums.
    seeds = drop.dealt(stack.architecture.layers, len(rows.segments) + 2)
    return jax.lax.scan(through, x, (stacked, seeds))[0]


def _summed_graph(graph: Graph, architecture: Architecture) -> str:
    """Follows `Embeddings.embed`."""
    op, weights, x = graph.op, graph.weights, embedded_graph(graph)
    kind = weights["encoder.token_types.embedding"][0] if architecture.token_types else None
    if (places := weights.get("encoder.positions.embedding")) is not None:
        places = places[architecture.first_position :] + (np.float32(0) if kind is None else kind)
        x = op("Add", x, op("Slice", places, [0], op("Gather", graph.rows, [1])))
    elif kind is not None:
        x = op("Add", x, kind)
    x = graph.norm(x, "encoder.norm", architecture.norm_epsilon)
    return op("Reshape", x, [-1, weights[SUBWORDS].shape[1]])


def layer_graph(
    attention: AttentionGraph,
    architecture: Architecture,
    x: str,
    name: str,
    score: Callable[[str, str], str],
) -> str:
    """Follows the `Layer` of that name."""
    graph, epsilon = attention.graph, architecture.norm_epsilon
    query, key, value = (
        attention.by_head(graph.dense(x, f"{name}.{part}")) for part in ("query", "key", "value")
    )
    update = graph.dense(attention.mixed(score(query, key), value), f"{name}.output")
    x = graph.norm(graph.op("Add", update, x), f"{name}.attention_norm", epsilon)
    wide = ACTIVATIONS[architecture.activation].graph(graph, graph.dense(x, f"{name}.expand"))
    update = graph.dense(wide, f"{name}.contract")
    return graph.norm(graph.op("Add", update, x), f"{name}.output_norm", epsilon)


class BertFamily(Family):
    """Also BioBERT, SciBERT, MiniLM and the like."""

    classifier = "BertForTokenClassification"
    prefix = "bert"
    settings: ClassVar[Names] = {
        "vocabulary": "vocab_size",
        "hidden": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "intermediate": "intermediate_size",
        "positions": "max_position_embeddings",
        "token_types": "type_vocab_size",
        "activation": "hidden_act",
        "norm_epsilon": "layer_norm_eps",
        "hidden_dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
    }
    modules: ClassVar[Names] = {
        "subwords": "embeddings.word_embeddings",
        "positions": "embeddings.position_embeddings",
        "token_types": "embeddings.token_type_embeddings",
        "norm": "embeddings.LayerNorm",
    } | in_layers(
        "encoder.layer",
        {
            "query": "attention.self.query",
            "key": "attention.self.key",
            "value": "attention.self.value",
            "output": "attention.output.dense",
            "attention_norm": "attention.output.LayerNorm",
            "expand": "intermediate.dense",
            "contract": "output.dense",
            "output_norm": "output.LayerNorm",
        },
    )

    def network(self, plan: Plan, rngs: nnx.Rngs) -> Encoder:
        return Bert(plan, plan.architecture.hidden, rngs)

    def embed_graph(self, graph: Graph, architecture: Architecture) -> str:
        x = _summed_graph(graph, architecture)
        if "encoder.projection.kernel" in graph.weights:
            x = graph.dense(x, "encoder.projection", exact=True)
        return x

    def through_graph(self, graph: Graph, architecture: Architecture, x: str, layers: range) -> str:
        attention = AttentionGraph(graph, architecture)
        for index in layers:
            x = layer_graph(attention, architecture, x, f"encoder.layers.{index}", attention.scores)
        return x

    def read(self, config: Config) -> Architecture:
        config.choice("position_embedding_type", "absolute")
        return super().read(config)


class DistilBertFamily(BertFamily):
    """DistilBERT (Sanh et al., 2019): no token types, other names, and BERT's norm epsilon."""

    classifier = "DistilBertForTokenClassification"
    prefix = "distilbert"
    settings: ClassVar[Names] = {
        "vocabulary": "vocab_size",
        "hidden": "dim",
        "layers": "n_layers",
        "heads": "n_heads",
        "intermediate": "hidden_dim",
        "positions": "max_position_embeddings",
        "activation": "activation",
        "hidden_dropout": "dropout",
        "attention_dropout": "attention_dropout",
    }
    modules: ClassVar[Names] = {**BertFamily.modules} | in_layers(
        "transformer.layer",
        {
            "query": "attention.q_lin",
            "key": "attention.k_lin",
            "value": "attention.v_lin",
            "output": "attention.out_lin",
            "attention_norm": "sa_layer_norm",
            "expand": "ffn.lin1",
            "contract": "ffn.lin2",
            "output_norm": "output_layer_norm",
        },
    )

    def read(self, config: Config) -> Architecture:
        return dataclasses.replace(super().read(config), token_types=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _ElectraOptions(Options):
    embedding_width: int


class ElectraFamily(BertFamily):
    """ELECTRA (Clark et al., 2020), discriminator or generator: embeddings of their own width."""

    classifier = "ElectraForTokenClassification"
    prefix = "electra"
    modules: ClassVar[Names] = {**BertFamily.modules, "projection": "embeddings_project"}

    def network(self, plan: Plan, rngs: nnx.Rngs) -> Encoder:
        return Bert(plan, _ElectraOptions.of(plan.architecture).embedding_width, rngs)

    def read(self, config: Config) -> Architecture:
        options = _ElectraOptions(embedding_width=config["embedding_size"])
        return dataclasses.replace(super().read(config), options=options.pairs())

    def write(self, architecture: Architecture) -> dict[str, Any]:
        width = _ElectraOptions.of(architecture).embedding_width
        return super().write(architecture) | {"embedding_size": width}


class RobertaFamily(BertFamily):
    """RoBERTa (Liu et al., 2019): positions start after the padding token's id."""

    classifier = "RobertaForTokenClassification"
    prefix = "roberta"

    def read(self, config: Config) -> Architecture:
        return dataclasses.replace(super().read(config), first_position=config["pad_token_id"] + 1)

    def write(self, architecture: Architecture) -> dict[str, Any]:
        return super().write(architecture) | {"pad_token_id": architecture.first_position - 1}


class XlmRobertaFamily(RobertaFamily):
    """The multilingual models (Conneau et al., 2020)."""

    classifier = "XLMRobertaForTokenClassification"
