"""ModernBERT (Warner et al., 2024): rotary positions, local and global layers, gated units."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from debias_jax.config.manifest import Architecture
from debias_jax.models.encoders.family import (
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
    BARRED,
    AttentionGraph,
    ByHead,
    Dropout,
    Scores,
    attend,
    dense,
    dot_scores,
    layer_norm,
)
from debias_jax.models.packing import Inputs, Rows

_LOCAL, _GLOBAL = "sliding_attention", "full_attention"
# They have three rates where we have one, `hidden_dropout`.
_DROPOUTS = ("embedding_dropout", "mlp_dropout", "classifier_dropout")
# The options that their config holds under the same name.
_BIASES = ("attention_bias", "mlp_bias", "norm_bias", "classifier_bias")

# The cosines and sines of each subword's angles.
Turn = tuple[Float[Array, "seq 1 half"], Float[Array, "seq 1 half"]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Options):
    """ModernBERT's own settings.

    Attributes:
        local: For each layer, whether it sees only `radius` subwords to either side.
        local_theta: The base of the rotary angles in such a layer.
    """

    local: tuple[bool, ...]
    radius: int
    local_theta: float
    global_theta: float
    attention_bias: bool
    mlp_bias: bool
    norm_bias: bool
    classifier_bias: bool
    classifier_activation: str

    def frequencies(self, local: bool, depth: int) -> Float[np.ndarray, " half"]:
        """Returns the angle by which each pair of a head's units turns for each position."""
        theta = np.float32(self.local_theta if local else self.global_theta)
        return 1 / theta ** (np.arange(0, depth, 2, dtype=np.float32) / depth)


def _norm(architecture: Architecture, rngs: nnx.Rngs) -> nnx.LayerNorm:
    bias = _Options.of(architecture).norm_bias
    return layer_norm(architecture.hidden, architecture.norm_epsilon, rngs, bias=bias)


class Layer(nnx.Module):
    """One block, normalised before each branch. The first has the embeddings' norm."""

    def __init__(self, plan: Plan, index: int, rngs: nnx.Rngs) -> None:
        self.architecture, self.dtype = plan.architecture, plan.dtype
        options = _Options.of(self.architecture)
        hidden, wide = self.architecture.hidden, self.architecture.intermediate
        self.local, self.radius = options.local[index], options.radius
        self.attention_norm = _norm(self.architecture, rngs) if index else None
        self.attention = nnx.Linear(hidden, 3 * hidden, use_bias=options.attention_bias, rngs=rngs)
        self.output = nnx.Linear(hidden, hidden, use_bias=options.attention_bias, rngs=rngs)
        self.expand_norm = _norm(self.architecture, rngs)
        self.expand = nnx.Linear(hidden, 2 * wide, use_bias=options.mlp_bias, rngs=rngs)
        self.contract = nnx.Linear(wide, hidden, use_bias=options.mlp_bias, rngs=rngs)

    def __call__(self, x: Hidden, rows: Rows, drop: Dropout, turn: Turn) -> Hidden:
        architecture, dtype = self.architecture, self.dtype
        normed = x if self.attention_norm is None else self.attention_norm(x)
        query, key, value = jnp.split(dense(normed, self.attention, dtype=dtype), 3, -1)
        mixed = attend(
            self._turned(query, turn),
            self._turned(key, turn),
            value,
            segments=rows.segments,
            architecture=architecture,
            drop=drop,
            score=self._scores,
        )
        x = x + drop(dense(mixed, self.output, dtype=dtype), architecture.attention_dropout)
        wide, gate = jnp.split(dense(self.expand_norm(x), self.expand, dtype=dtype), 2, -1)
        wide = ACTIVATIONS[architecture.activation].apply(wide) * gate
        return x + dense(drop(wide, architecture.hidden_dropout), self.contract, dtype=dtype)

    def _turned(self, x: Hidden, turn: Turn) -> Hidden:
        cos, sin = turn
        first, second = jnp.split(x.reshape(len(x), self.architecture.heads, -1), 2, -1)
        halves = [first * cos - second * sin, second * cos + first * sin]
        return jnp.concatenate(halves, -1, dtype=x.dtype).reshape(x.shape)

    def _scores(self, query: ByHead, key: ByHead) -> Scores:
        scores, columns = dot_scores(query, key), jnp.arange(query.shape[2])
        if not self.local:
            return scores
        return jnp.where(jnp.abs(columns[:, None] - columns) <= self.radius, scores, BARRED)


class ModernBert(Encoder):
    """It ends with the prediction layer, which Hugging Face puts before every classifier."""

    def __init__(self, plan: Plan, rngs: nnx.Rngs) -> None:
        architecture, hidden = plan.architecture, plan.architecture.hidden
        super().__init__(plan, hidden, rngs)
        self.options = options = _Options.of(architecture)
        self.norm = _norm(architecture, rngs)
        self.layers = nnx.List([Layer(plan, index, rngs) for index in range(architecture.layers)])
        self.final_norm = _norm(architecture, rngs)
        self.prediction = nnx.Linear(hidden, hidden, use_bias=options.classifier_bias, rngs=rngs)
        self.prediction_norm = _norm(architecture, rngs)

    def embed(self, inputs: Inputs, drop: Dropout) -> Hidden:
        return drop(self.norm(self.embedded(inputs)), self.architecture.hidden_dropout)

    def through(self, x: Hidden, rows: Rows, drop: Dropout, layers: range) -> Hidden:
        architecture, options, turns = self.architecture, self.options, {}
        for local in set(options.local):
            frequencies = options.frequencies(local, architecture.hidden // architecture.heads)
            angles = jnp.asarray(rows.positions)[:, None, None] * frequencies
            turns[local] = jnp.cos(angles), jnp.sin(angles)
        for index in layers:
            x = self.layers[index](x, rows, drop, turns[options.local[index]])
        if layers.stop < architecture.layers:
            return x
        x = dense(self.final_norm(x), self.prediction, dtype=self.dtype).astype(jnp.float32)
        return self.prediction_norm(ACTIVATIONS[options.classifier_activation].apply(x))


class _ModernBertGraph:
    """Follows `ModernBert`."""

    def __init__(self, graph: Graph, architecture: Architecture) -> None:
        self.graph, self.architecture = graph, architecture
        self.options, op = _Options.of(architecture), graph.op
        self.attention = AttentionGraph(graph, architecture)
        near = op("LessOrEqual", op("Abs", self.attention.distances()), self.options.radius)
        self.band = op("Where", near, np.float32(0), BARRED)
        positions = graph.cast(op("Unsqueeze", graph.positions(), [1]), np.float32)
        self.turns = {}
        for local in set(self.options.local):
            half = self.options.frequencies(local, self.attention.depth)
            # The first half's sines are negative.
            angles = op("Mul", positions, np.concatenate([-half, half]))
            self.turns[local] = op("Cos", angles), op("Sin", angles)

    def through(self, x: str, layers: range) -> str:
        graph, op, wide = self.graph, self.graph.op, self.architecture.intermediate
        for index in layers:
            name, local = f"encoder.layers.{index}", self.options.local[index]
            normed = self._norm(x, f"{name}.attention_norm") if index else x
            mixed = self._attend(graph.dense(normed, f"{name}.attention"), local)
            x = op("Add", graph.dense(mixed, f"{name}.output"), x)
            both = graph.dense(self._norm(x, f"{name}.expand_norm"), f"{name}.expand")
            gated = op(
                "Mul",
                ACTIVATIONS[self.architecture.activation].graph(
                    graph, graph.columns(both, 0, wide)
                ),
                graph.columns(both, wide, 2 * wide),
            )
            x = op("Add", graph.dense(gated, f"{name}.contract"), x)
        if layers.stop < self.architecture.layers:
            return x
        x = graph.dense(self._norm(x, "encoder.final_norm"), "encoder.prediction", exact=True)
        x = ACTIVATIONS[self.options.classifier_activation].graph(graph, x)
        return self._norm(x, "encoder.prediction_norm")

    def _attend(self, parts: str, local: bool) -> str:
        attention, hidden = self.attention, self.architecture.hidden
        query, key, value = (
            attention.by_head(self.graph.columns(parts, start, start + hidden))
            for start in range(0, 3 * hidden, hidden)
        )
        scores = attention.scores(self._turned(query, local), self._turned(key, local))
        return attention.mixed(self.graph.op("Add", scores, self.band) if local else scores, value)

    def _turned(self, x: str, local: bool) -> str:
        op, (cos, sin), depth = self.graph.op, self.turns[local], self.attention.depth
        halves = self.graph.columns(x, depth // 2, depth), self.graph.columns(x, 0, depth // 2)
        return op("Add", op("Mul", x, cos), op("Mul", op("Concat", *halves, axis=-1), sin))

    def _norm(self, x: str, name: str) -> str:
        return self.graph.norm(x, name, self.architecture.norm_epsilon)


class ModernBertFamily(Family):
    """transformers respells a config of its version 4, which is also what we write."""

    classifier = "ModernBertForTokenClassification"
    prefix = "model"
    settings: ClassVar[Names] = {
        "vocabulary": "vocab_size",
        "hidden": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "intermediate": "intermediate_size",
        "positions": "max_position_embeddings",
        "activation": "hidden_activation",
        "norm_epsilon": "norm_eps",
        "attention_dropout": "attention_dropout",
    }
    modules: ClassVar[Names] = {
        "subwords": "embeddings.tok_embeddings",
        "norm": "embeddings.norm",
        "final_norm": "final_norm",
    } | in_layers(
        "layers",
        {
            "attention_norm": "attn_norm",
            "attention": "attn.Wqkv",
            "output": "attn.Wo",
            "expand_norm": "mlp_norm",
            "expand": "mlp.Wi",
            "contract": "mlp.Wo",
        },
    )
    outer_modules: ClassVar[Names] = {"prediction": "head.dense", "prediction_norm": "head.norm"}

    def network(self, plan: Plan, rngs: nnx.Rngs) -> Encoder:
        return ModernBert(plan, rngs)

    def embed_graph(self, graph: Graph, architecture: Architecture) -> str:
        graph.delicate = True
        x = graph.op("Reshape", embedded_graph(graph), [-1, architecture.hidden])
        return graph.norm(x, "encoder.norm", architecture.norm_epsilon)

    def through_graph(self, graph: Graph, architecture: Architecture, x: str, layers: range) -> str:
        return _ModernBertGraph(graph, architecture).through(x, layers)

    def read(self, config: Config) -> Architecture:
        architecture, thetas = super().read(config), {}
        config.choice("head_dim", architecture.hidden // architecture.heads)
        if not set(config["layer_types"]) <= {_LOCAL, _GLOBAL}:
            raise config.unsupported("layer_types", f"made of {_LOCAL} and {_GLOBAL}")
        for kind in (_LOCAL, _GLOBAL):
            rotary = Config(config["rope_parameters"][kind], config.where)
            for key in ("rope_type", "type"):
                rotary.choice(key, "default")
            thetas[kind] = rotary["rope_theta"]
        options = _Options(
            local=tuple(kind == _LOCAL for kind in config["layer_types"]),
            radius=config["local_attention"] // 2,
            local_theta=float(thetas[_LOCAL] or thetas[_GLOBAL]),
            global_theta=float(thetas[_GLOBAL]),
            classifier_activation=config.choice("classifier_activation", *ACTIVATIONS),
            **{name: config[name] for name in _BIASES},
        )
        rate = max(config[name] for name in _DROPOUTS)
        return dataclasses.replace(
            architecture, token_types=0, hidden_dropout=rate, options=options.pairs()
        )

    def write(self, architecture: Architecture) -> dict[str, Any]:
        options = _Options.of(architecture)
        return super().write(architecture) | {
            **dict.fromkeys(_DROPOUTS, architecture.hidden_dropout),
            **{name: getattr(options, name) for name in (*_BIASES, "classifier_activation")},
            "layer_types": [_LOCAL if local else _GLOBAL for local in options.local],
            "global_attn_every_n_layers": (*options.local, False).index(False, 1),
            "local_attention": 2 * options.radius,
            "local_rope_theta": options.local_theta,
            "global_rope_theta": options.global_theta,
        }

    def stand_ins(self, architecture: Architecture) -> dict[str, np.ndarray]:
        """The prediction layer starts by handing on what the encoder gives it."""
        hidden, options = architecture.hidden, _Options.of(architecture)
        weights = {"prediction.kernel": np.eye(hidden), "prediction_norm.scale": np.ones(hidden)}
        if options.classifier_bias:
            weights["prediction.bias"] = np.zeros(hidden)
        if options.norm_bias:
            weights["prediction_norm.bias"] = np.zeros(hidden)
        return {f"encoder.{name}": array.astype(np.float32) for name, array in weights.items()}
