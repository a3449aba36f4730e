"""What every encoder shares, and what a family of them must provide."""

import abc
import collections
import dataclasses
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from debias_jax.config.manifest import Architecture
from debias_jax.errors import InputError
from debias_jax.models.graph import ROWS, Graph
from debias_jax.models.heads.head import Weights
from debias_jax.models.layers import ACTIVATIONS, Dropout
from debias_jax.models.packing import Inputs, Rows

Hidden = Float[Array, "seq hidden"]
Names = Mapping[str, str]

SUBWORDS = "encoder.subwords.embedding"
PLACEHOLDERS = "encoder.placeholders.embedding"
HINTS = "encoder.hints.embedding"
STACK = "encoder.stack."
_IN_LAYER = re.compile(r"encoder\.layers\.(\d+)\.(.+)")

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
    """The base of each family's network: how subwords, placeholders and hints enter it.

    Its embeddings are `width` wide.
    """

    def __init__(self, plan: Plan, width: int, rngs: nnx.Rngs) -> None:
        self.architecture, self.dtype = plan.architecture, plan.dtype
        self.subwords = nnx.Embed(plan.architecture.vocabulary, width, rngs=rngs)
        self.placeholders = nnx.Embed(plan.features, width, rngs=rngs) if plan.features else None
        self.hints = nnx.Embed(plan.hints, width, rngs=rngs) if plan.hints else None

    def embed(self, inputs: Inputs, drop: Dropout) -> Hidden:
        """Returns what the first layer reads."""
        raise NotImplementedError

    def through(self, x: Hidden, rows: Rows, drop: Dropout, layers: range) -> Hidden:
        """Applies these layers, and after the last of all whatever ends the encoder."""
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


class Config(dict[str, Any]):
    """The content of a `config.json`, with Hugging Face's defaults filled in."""

    def __init__(self, values: Mapping[str, Any], where: str) -> None:
        super().__init__(values)
        self.where = where

    def choice(self, key: str, *supported: Any) -> Any:
        """Returns a setting, or the first choice if it is unset. Any other value is an error."""
        value = supported[0] if self.get(key) is None else self[key]
        if value not in supported:
            raise self.unsupported(key, " or ".join(map(str, supported)))
        return value

    def unsupported(self, key: str, supported: str) -> InputError:
        """Returns the error that refuses a setting."""
        return InputError(
            f"{key}={self[key]} is not supported. Use a model whose {key} is {supported}.",
            self.where,
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The base of a family's own settings. Runs store them, so a new one needs a default."""

    @classmethod
    def of(cls, architecture: Architecture) -> Self:
        """Returns the settings that an architecture carries."""
        return cls(**dict(architecture.options))

    def pairs(self) -> tuple[tuple[str, Any], ...]:
        """Returns them as `Architecture.options`."""
        return tuple(sorted(dataclasses.asdict(self).items()))


class Family(abc.ABC):
    """A network, its ONNX graph, and its converter. Each mapping goes from our name to theirs.

    Attributes:
        classifier: The class of their token classifier.
        prefix: What that class calls its encoder.
        settings: The fields of `Architecture` that their config holds as they are.
        modules: What holds weights under `encoder.`, and under `prefix`. `{}` is a layer's number.
        outer_modules: The same, for what their classifier keeps outside its encoder.
    """

    classifier: ClassVar[str]
    prefix: ClassVar[str]
    settings: ClassVar[Names]
    modules: ClassVar[Names]
    outer_modules: ClassVar[Names] = {}

    @abc.abstractmethod
    def network(self, plan: Plan, rngs: nnx.Rngs) -> Encoder:
        """Returns the encoder."""

    @abc.abstractmethod
    def embed_graph(self, graph: Graph, architecture: Architecture) -> str:
        """Follows `Encoder.embed`, as [subwords, hidden]."""

    @abc.abstractmethod
    def through_graph(self, graph: Graph, architecture: Architecture, x: str, layers: range) -> str:
        """Follows `Encoder.through`, in the graph's present rows."""

    def read(self, config: Config) -> Architecture:
        """Converts their config, and refuses each switch that the network does not follow."""
        config.choice(self.settings["activation"], *ACTIVATIONS)
        fields = {ours: config[theirs] for ours, theirs in self.settings.items()}
        return Architecture(**fields, family=config["model_type"])

    def write(self, architecture: Architecture) -> dict[str, Any]:
        """The inverse of `read`."""
        return {theirs: getattr(architecture, ours) for ours, theirs in self.settings.items()}

    def stand_ins(self, architecture: Architecture) -> dict[str, np.ndarray]:
        """Returns a start for the weights that a bare encoder's checkpoint may lack."""
        return {}


def in_layers(stack: str, modules: Names) -> dict[str, str]:
    """Returns `Family.modules` for the modules of every layer. They call the list `stack`."""
    return {f"layers.{{}}.{ours}": f"{stack}.{{}}.{theirs}" for ours, theirs in modules.items()}


def stacked(weights: Weights) -> Weights:
    """Gives the layers' host arrays a first axis, in place of their numbers.

    A looped network reads them so. Its step then has one layer's operations and one layer's
    updates. Every stored model has a name for each layer's weight.
    """
    rest = {name: array for name, array in weights.items() if not _IN_LAYER.match(name)}
    parts: dict[str, dict[int, np.ndarray]] = collections.defaultdict(dict)
    for match in filter(None, map(_IN_LAYER.match, weights)):
        parts[STACK + match[2]][int(match[1])] = np.asarray(weights[match[0]])
    return rest | {name: np.stack([own[i] for i in sorted(own)]) for name, own in parts.items()}


def unstacked(weights: Weights) -> Weights:
    """Undoes `stacked`. Other weights stay as they are."""
    return {name: array for name, array in weights.items() if not name.startswith(STACK)} | {
        f"encoder.layers.{layer}.{name.removeprefix(STACK)}": own
        for name, array in weights.items()
        if name.startswith(STACK)
        for layer, own in enumerate(array)
    }
