"""The encoder with its tagging head, as a pure function of named weights."""

import dataclasses
import functools
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from debias_jax.config.architecture import Architecture
from debias_jax.config.manifest import Manifest
from debias_jax.encoding.batch import Inputs
from debias_jax.encoding.windows import feature_count
from debias_jax.errors import InputError
from debias_jax.models.dropout import Dropout
from debias_jax.models.encoders import build_encoder
from debias_jax.models.lstm import BiLSTM

# Arrays under names such as "encoder.layers.0.query.kernel", in memory as on disk.
Weights = dict[str, Array | np.ndarray]

TRANSITIONS, HEAD_BIAS = "transitions", "head.bias"
SUBWORDS, PLACEHOLDERS = "encoder.subwords.embedding", "encoder.placeholders.embedding"


class _Module(nnx.Module):
    def __init__(self, network: "Network", rngs: nnx.Rngs) -> None:
        self.encoder = build_encoder(
            network.architecture,
            rngs,
            features=network.features,
            hints=network.hints,
            dtype=network.dtype,
        )
        hidden, size = network.architecture.hidden, network.lstm_size
        self.lstm = BiLSTM(hidden, size, rngs) if size else None
        self.head = nnx.Linear(2 * size or hidden, network.tags, rngs=rngs)
        # The loss and the decoder read these, under the name TRANSITIONS.
        self.transitions = nnx.Param(jnp.zeros((network.tags,) * 2)) if network.crf else None

    def __call__(
        self, inputs: Inputs, drop: Dropout
    ) -> tuple[Float[Array, "words tags"], Float[Array, "words hidden"]]:
        hidden = self.encoder(inputs, drop)[inputs.first_subwords]
        rate = self.encoder.architecture.hidden_dropout
        x = drop(hidden, rate)
        if self.lstm is not None:
            x = drop(self.lstm(x, inputs), rate)
        return self.head(x), hidden


@dataclasses.dataclass(frozen=True)
class Network:
    """A model without its weights. Equal networks share their compiled programs."""

    architecture: Architecture
    tags: int
    features: int = 0
    dtype: str = "float32"
    crf: bool = False
    lstm_size: int = 0
    hints: int = 0

    @classmethod
    def of(cls, manifest: Manifest, dtype: str = "float32") -> "Network":
        """Returns the network that the manifest describes."""
        features = feature_count(manifest.placeholder_types)
        tags = len(manifest.tags)
        return cls(manifest.architecture, tags, features, dtype, manifest.crf, manifest.lstm_size)

    def __call__(
        self, weights: Weights, inputs: Inputs, key: Array | None = None
    ) -> tuple[Float[Array, "words tags"], Float[Array, "words hidden"]]:
        """Returns each word's logits and hidden state. Dropout is on if there is a key."""
        graph, leaves = _skeleton(self)
        state = nnx.from_flat_state(
            [(path, leaf.replace(jnp.asarray(weights[_name(path)]))) for path, leaf in leaves]
        )
        return nnx.merge(graph, state)(inputs, Dropout(key))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the name and shape of every weight."""
        return {_name(path): leaf.shape for path, leaf in _skeleton(self)[1]}

    def checked(self, weights: Mapping[str, Array | np.ndarray], where: object) -> Weights:
        """Returns the weights that the network uses. A missing or misshapen one is an error."""
        shapes = self.shapes()
        for name, shape in shapes.items():
            if name not in weights:
                cause = f"the weight {name} is missing"
            elif weights[name].shape != shape:
                cause = f"the weight {name} has shape {weights[name].shape}, not {shape}"
            else:
                continue
            raise InputError(f"{cause}. Check that weights and config belong together.", where)
        return {name: weights[name] for name in shapes}


@functools.cache
def _skeleton(network: Network) -> tuple[nnx.GraphDef[_Module], list[tuple[tuple, nnx.Variable]]]:
    graph, state = nnx.split(nnx.eval_shape(lambda: _Module(network, nnx.Rngs(0))))
    return graph, list(nnx.to_flat_state(state))


def _name(path: tuple[str | int, ...]) -> str:
    return ".".join(map(str, path))
