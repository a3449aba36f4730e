"""DeBERTa-v2 and v3 (He et al., 2021): BERT, with attention between content and distance."""

import dataclasses
import functools
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from debias_jax.config.manifest import Architecture
from debias_jax.models.encoders import bert
from debias_jax.models.encoders.family import (
    Config,
    Encoder,
    Hidden,
    Names,
    Options,
    Plan,
    in_layers,
)
from debias_jax.models.graph import Graph
from debias_jax.models.layers import (
    ACTIVATIONS,
    AttentionGraph,
    ByHead,
    Dropout,
    Scorer,
    Scores,
    dense,
    dot_scores,
    layer_norm,
)
from debias_jax.models.packing import Rows

# Each extra term of the scores, and the projection that the embeddings of distances take in it.
_TERMS = {"c2p": "key", "p2c": "query"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class DebertaOptions(Options):
    """DeBERTa's own settings.

    Attributes:
        absolute: Whether positions are added to the input.
        relative: Whether distances have embeddings.
        terms: Keys of `_TERMS`. They scale the scores even if nothing is `relative`.
        reach: The distance from which all look alike.
        buckets: The embeddings on each side, of which half are spaced by logarithm. If 0, every
            distance within reach has its own.
        shared: Whether distances take the projections of content.
        normalised: Whether their embeddings pass through a norm.
        taps: The width of the convolution beside the first layer, or 0.
    """

    absolute: bool
    relative: bool
    terms: tuple[str, ...]
    reach: int
    buckets: int
    shared: bool
    normalised: bool
    taps: int
    convolution_activation: str

    @property
    def span(self) -> int:
        """Half the number of embeddings of distances."""
        return self.buckets or self.reach

    @property
    def projections(self) -> dict[str, str]:
        """For each term in use, the module of a layer that projects distances."""
        prefix = "" if self.shared else "distance_"
        return {term: prefix + _TERMS[term] for term in self.terms if self.relative}

    def rows(self, distances: Int[np.ndarray, " distances"]) -> Int[np.ndarray, " distances"]:
        """Returns the embedding's row for each query's position less a key's."""
        if self.buckets:
            near = self.buckets // 2
            # In fp32, as the published weights were trained.
            size = np.maximum(np.abs(distances), near).astype(np.float32)
            share = np.log(size / near) / np.log(np.float32((self.reach - 1) / near))
            far = np.ceil(share * (near - 1)).astype(int) + near
            distances = np.where(size > near, np.sign(distances) * far, distances)
        return np.clip(distances + self.span, 0, 2 * self.span - 1)


class Layer(bert.Layer):
    """BERT's block, with projections for distances unless it shares them."""

    def __init__(self, plan: Plan, rngs: nnx.Rngs) -> None:
        super().__init__(plan, rngs)
        self.options, hidden = DebertaOptions.of(plan.architecture), plan.architecture.hidden
        if not self.options.shared:
            for name in self.options.projections.values():
                setattr(self, name, nnx.Linear(hidden, hidden, rngs=rngs))

    def scorer(self, table: Float[Array, "rows hidden"] | None, first: int) -> Scorer:
        """Returns the scores' function. `table` has the distances' rows from `first` on."""
        options = self.options
        projected = {
            term: dense(table, getattr(self, name), dtype=self.dtype)
            for term, name in options.projections.items()
            if table is not None
        }

        def score(query: ByHead, key: ByHead) -> Scores:
            _, heads, width, depth = query.shape
            scores, offsets = dot_scores(query, key), np.arange(2 * width) - width + 1
            for term, values in projected.items():
                content, sign = (query, -1) if term == "c2p" else (key, 1)
                by_offset = values[options.rows(sign * offsets) - first].reshape(-1, heads, depth)
                pairs = _by_offset(content * depth**-0.5, by_offset)
                scores += pairs if term == "c2p" else pairs.mT
            return scores * (1 + len(options.terms)) ** -0.5

        return score


def _by_offset(content: ByHead, vectors: Float[Array, "offsets heads depth"]) -> Scores:
    """Returns, at [i, j], content i times the vector of offset j - i, which runs from 1 - width.

    Reading the products with a row one shorter shifts each row by one (Huang et al., 2018). That
    spares a gather, whose gradient is slow.
    """
    rows, heads, width, _ = content.shape
    products = jnp.einsum("rhid,ohd->rhio", content, vectors, preferred_element_type=jnp.float32)
    flat = products.reshape(rows, heads, -1)[..., width - 1 : -1]
    return flat.reshape(rows, heads, width, 2 * width - 1)[..., :width]


class Deberta(bert.Embeddings):
    """One table of distances serves every layer."""

    def __init__(self, plan: Plan, rngs: nnx.Rngs) -> None:
        hidden, options = plan.architecture.hidden, DebertaOptions.of(plan.architecture)
        super().__init__(plan, hidden, rngs, absolute=options.absolute)
        self.options, epsilon = options, plan.architecture.norm_epsilon
        if options.relative:
            self.distances = nnx.Embed(2 * options.span, hidden, rngs=rngs)
        if options.normalised:
            self.distance_norm = layer_norm(hidden, epsilon, rngs)
        if options.taps:
            self.convolution = nnx.Conv(hidden, hidden, options.taps, rngs=rngs)
            self.convolution_norm = layer_norm(hidden, epsilon, rngs)
        self.layers = nnx.List([Layer(plan, rngs) for _ in range(plan.architecture.layers)])

    def through(self, x: Hidden, rows: Rows, drop: Dropout, layers: range) -> Hidden:
        options, rate, embedded = self.options, self.architecture.hidden_dropout, x
        widest = max(np.shape(block)[1] for block in rows.segments)
        # Narrow rows need only the middle of the table.
        first, last = options.rows(np.array([-widest, widest])).tolist()
        table = self.distances.embedding[first : last + 1] if options.relative else None
        if table is not None and options.normalised:
            table = self.distance_norm(table)
        for index in layers:
            layer = self.layers[index]
            score = layer.scorer(None if table is None else drop(table, rate), first)
            x = layer(x, rows, drop, score)
            if index == 0 and options.taps:
                update = drop(self._convolved(embedded, jnp.asarray(rows.positions)), rate)
                update = ACTIVATIONS[options.convolution_activation].apply(update)
                x = self.convolution_norm(x + update)
        return x

    def _convolved(self, x: Hidden, positions: Int[Array, " seq"]) -> Hidden:
        """Convolves each window alone: a neighbour from another one counts as zero."""
        half = self.options.taps // 2
        neighbours = [
            jnp.where(
                (jnp.roll(positions, -step) == positions + step)[:, None], jnp.roll(x, -step, 0), 0
            )
            for step in range(-half, half + 1)
        ]
        return dense(jnp.concatenate(neighbours, -1), self.convolution, dtype=self.dtype)


class _DebertaGraph:
    """Follows `Deberta`."""

    def __init__(self, graph: Graph, architecture: Architecture) -> None:
        self.graph, self.architecture = graph, architecture
        self.options = options = DebertaOptions.of(architecture)
        self.attention = AttentionGraph(graph, architecture)
        if not options.projections:
            return
        op, longest = graph.op, architecture.longest
        self.table = graph.weight("encoder.distances.embedding")
        if options.normalised:
            self.table = graph.norm(self.table, "encoder.distance_norm", architecture.norm_epsilon)
        distances = op("Add", self.attention.distances(), longest)
        rows = op("Gather", options.rows(np.arange(-longest, longest)), distances)
        sizes = op("Concat", graph.columns(graph.rows, 0, 1), [architecture.heads, 1, 1], axis=0)
        self.rows = {
            term: op("Expand", rows if term == "c2p" else op("Transpose", rows), sizes)
            for term in options.projections
        }

    def through(self, x: str, layers: range) -> str:
        graph, architecture, embedded = self.graph, self.architecture, x
        for index in layers:
            name = f"encoder.layers.{index}"
            score = functools.partial(self._scores, name)
            x = bert.layer_graph(self.attention, architecture, x, name, score)
            if index == 0 and self.options.taps:
                activation = ACTIVATIONS[self.options.convolution_activation]
                x = graph.op("Add", x, activation.graph(graph, self._convolved(embedded)))
                x = graph.norm(x, "encoder.convolution_norm", architecture.norm_epsilon)
        return x

    def _scores(self, layer: str, query: str, key: str) -> str:
        op, heads, depth = self.graph.op, self.attention.heads, self.attention.depth
        swap = functools.partial(op, "Transpose", perm=[0, 1, 3, 2])
        scores = op("MatMul", query, swap(key))
        for term, name in self.options.projections.items():
            vectors = self.graph.dense(self.table, f"{layer}.{name}")
            vectors = op("Transpose", op("Reshape", vectors, [-1, heads, depth]), perm=[1, 2, 0])
            products = op("MatMul", query if term == "c2p" else key, vectors)
            pairs = op("GatherElements", products, self.rows[term], axis=-1)
            scores = op("Add", scores, pairs if term == "c2p" else swap(pairs))
        return op("Mul", scores, np.float32((depth * (1 + len(self.options.terms))) ** -0.5))

    def _convolved(self, x: str) -> str:
        graph, op, hidden = self.graph, self.graph.op, self.architecture.hidden
        real = graph.cast(op("Unsqueeze", graph.mask, [2]), np.float32)
        x = op("Transpose", op("Mul", graph.in_rows(x, hidden), real), perm=[0, 2, 1])
        kernel, bias = (graph.weights[f"encoder.convolution.{part}"] for part in ("kernel", "bias"))
        x = op("Conv", x, kernel.T, bias, pads=[self.options.taps // 2] * 2)
        return op("Reshape", op("Transpose", x, perm=[0, 2, 1]), [-1, hidden])


class DebertaFamily(bert.BertFamily):
    """Hugging Face gives v2 and v3 one type."""

    classifier = "DebertaV2ForTokenClassification"
    prefix = "deberta"
    modules: ClassVar[Names] = {
        **bert.BertFamily.modules,
        "distances": "encoder.rel_embeddings",
        "distance_norm": "encoder.LayerNorm",
        "convolution": "encoder.conv.conv",
        "convolution_norm": "encoder.conv.LayerNorm",
    } | in_layers(
        "encoder.layer",
        {
            "query": "attention.self.query_proj",
            "key": "attention.self.key_proj",
            "value": "attention.self.value_proj",
            "distance_query": "attention.self.pos_query_proj",
            "distance_key": "attention.self.pos_key_proj",
        },
    )

    def network(self, plan: Plan, rngs: nnx.Rngs) -> Encoder:
        return Deberta(plan, rngs)

    def through_graph(self, graph: Graph, architecture: Architecture, x: str, layers: range) -> str:
        return _DebertaGraph(graph, architecture).through(x, layers)

    def read(self, config: Config) -> Architecture:
        architecture = super().read(config)
        config.choice("embedding_size", architecture.hidden)
        config.choice("attention_head_size", architecture.hidden // architecture.heads)
        config.choice("conv_groups", 1)
        if not set(terms := config["pos_att_type"] or ()) <= {*_TERMS, "none"}:
            raise config.unsupported("pos_att_type", "c2p, p2c or both")
        if (taps := max(config.get("conv_kernel_size", 0), 0)) and taps % 2 == 0:
            raise config.unsupported("conv_kernel_size", "odd")
        relative, reach = config["relative_attention"], config["max_relative_positions"]
        options = DebertaOptions(
            absolute=config["position_biased_input"],
            relative=relative,
            terms=tuple(term for term in _TERMS if term in terms),
            reach=reach if reach > 0 else architecture.positions,
            buckets=max(config.get("position_buckets", 0), 0),
            shared=config.get("share_att_key", False),
            normalised=relative and "layer_norm" in config.get("norm_rel_ebd", "").lower(),
            taps=taps,
            convolution_activation=config.choice(
                "conv_act", *dict.fromkeys(["tanh", *ACTIVATIONS])
            ),
        )
        return dataclasses.replace(architecture, options=options.pairs())

    def write(self, architecture: Architecture) -> dict[str, Any]:
        options = DebertaOptions.of(architecture)
        return super().write(architecture) | {
            "position_biased_input": options.absolute,
            "relative_attention": options.relative,
            "pos_att_type": list(options.terms),
            "max_relative_positions": options.reach,
            "position_buckets": options.buckets or -1,
            "share_att_key": options.shared,
            "norm_rel_ebd": "layer_norm" if options.normalised else "none",
            "conv_kernel_size": options.taps,
            "conv_act": options.convolution_activation,
        }
