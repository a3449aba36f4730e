"""What a family of encoders must provide."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from flax import nnx

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError
from debias_jax.models.encoder import Encoder, Plan
from debias_jax.models.graph import Graph
from debias_jax.models.layers import ACTIVATIONS

Names = Mapping[str, str]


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
    def graph(self, graph: Graph, architecture: Architecture) -> str:
        """Adds the encoder to a graph. Returns its last hidden state, as [subwords, hidden]."""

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
