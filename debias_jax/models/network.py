"""An encoder with its head, as a pure function of named weights.

The intent head is a dense layer on the mean of an utterance's word vectors. A dense layer commutes
with a mean, so each word gets logits of its own and those are averaged. They then pass through
packing, windows and exports just as the entity head's outputs do.
"""

import contextlib
import dataclasses
import functools
import itertools
import types
from collections.abc import Mapping
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from debias_jax.config.manifest import Architecture, Manifest
from debias_jax.errors import InputError
from debias_jax.models.encoders import FAMILIES
from debias_jax.models.encoders.family import STACK, Encoder, Plan
from debias_jax.models.heads import head_class
from debias_jax.models.heads.head import BIAS, Head, Weights
from debias_jax.models.layers import Dropout
from debias_jax.models.packing import Inputs, Rows, Targets
from debias_jax.models.windows import feature_count, hints_for

INTENT_LAYER = "intent"
INTENT_KERNEL, INTENT_BIAS = f"{INTENT_LAYER}.kernel", f"{INTENT_LAYER}.bias"
# For each `--precision`: the type of the encoder's operands, and how JAX multiplies those in fp32.
# Left to itself, it would use TF32 on a GPU and bfloat16 on a TPU.
_PRECISIONS = {
    "fp32": ("float32", "highest"),
    "tf32": ("float32", "tensorfloat32"),
    "bf16": ("bfloat16", "default"),
}


@dataclasses.dataclass(frozen=True)
class Network:
    """A model without its weights. Equal networks share their compiled programs.

    Attributes:
        features, hints: The number of embeddings for placeholders, and for a dictionary's hints.
        intents: The number of intents.
        exits: The number of layers before each early exit. Only `exits.py` lets a subword leave.
        looped: Runs the layers as a loop, and takes their weights as `stacked` lays them out.
    """

    architecture: Architecture
    tags: int
    features: int = 0
    precision: str = "fp32"
    hints: int = 0
    head_name: str = "linear"
    head_settings: tuple[tuple[str, Any], ...] = ()
    intents: int = 0
    exits: tuple[int, ...] = ()
    looped: bool = False

    @classmethod
    def of(cls, manifest: Manifest, precision: str = "fp32") -> "Network":
        """Returns the network that the manifest describes."""
        return cls(
            manifest.architecture,
            len(manifest.tags),
            feature_count(manifest.placeholder_types, manifest.ordinary_hint),
            precision,
            hints_for(manifest.dictionary_types),
            manifest.head,
            tuple(sorted(manifest.head_settings.items())),
            len(manifest.intents),
            manifest.exits,
        )

    @property
    def head(self) -> Head:
        """What stands on the encoder."""
        settings = dict(self.head_settings)
        return head_class(self.head_name)(self.architecture.hidden, self.tags, **settings)

    @property
    def width(self) -> int:
        """The number of a word's outputs."""
        return self.head.outputs + self.intents

    @property
    def exit_width(self) -> int:
        """An exit begins with the tags' logits, and ends with the outputs, which may be those."""
        return self.width + (0 if self.head.gives_tags else self.tags)

    @property
    def stages(self) -> list[range]:
        """The layers up to each exit, and up to the head."""
        edges = itertools.pairwise([0, *self.exits, self.architecture.layers])
        return list(itertools.starmap(range, edges))

    @property
    def dtype(self) -> str:
        """The type of the encoder's operands."""
        return _PRECISIONS[self.precision][0]

    def in_a_loop(self) -> "Network":
        """Returns the looped network, or this one if its family has no loop or it has exits."""
        looped = dataclasses.replace(self, looped=True)
        has_loop = any(name.startswith(STACK) for name in looped.shapes())
        return looped if has_loop and not self.exits else self

    def products(self) -> contextlib.AbstractContextManager[Any]:
        """Gives whatever is traced within, such as a backward pass, the network's precision."""
        return jax.default_matmul_precision(_PRECISIONS[self.precision][1])

    def __call__(
        self, weights: Weights, inputs: Inputs, key: Array | None = None
    ) -> tuple[Float[Array, "words outputs"], Float[Array, "words hidden"]]:
        """Returns each word's outputs and hidden state. Dropout is on if there is a key.

        The outputs are the head's, and then the logit of each intent.
        """
        encoder, drop, layers = self.encoder(weights), Dropout(key), self.architecture.layers
        with self.products():
            x = encoder.through(encoder.embed(inputs, drop), inputs.rows, drop, range(layers))
            hidden = x[inputs.first_subwords]
            return self.outputs(weights, hidden, inputs, drop), hidden

    def encoder(self, weights: Weights) -> Encoder:
        """Returns the encoder with these weights."""
        graph, leaves = _skeleton(self)
        state = nnx.from_flat_state(
            [(path, leaf.replace(jnp.asarray(weights[_name(path)]))) for path, leaf in leaves]
        )
        return nnx.merge(graph, state)

    def outputs(
        self,
        weights: Weights,
        hidden: Float[Array, "words hidden"],
        inputs: Inputs | Rows,
        drop: Dropout,
    ) -> Float[Array, "words outputs"]:
        """Applies the heads to the last layer's states."""
        rate = self.architecture.hidden_dropout
        outputs = self.head(weights, hidden, inputs, lambda x: drop(x, rate))
        if not self.intents:
            return outputs
        logits = drop(hidden, rate) @ jnp.asarray(weights[INTENT_KERNEL]) + weights[INTENT_BIAS]
        return jnp.concatenate([outputs, logits], -1)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the name and shape of every weight."""
        encoder = {_name(path): leaf.shape for path, leaf in _skeleton(self)[1]}
        hidden, count = self.architecture.hidden, self.intents
        intents = {INTENT_BIAS: (count,), INTENT_KERNEL: (hidden, count)} if count else {}
        exits: dict[str, tuple[int, ...]] = {}
        for name in map(exit_layer, range(len(self.exits))):
            exits |= {
                f"{name}.bias": (self.exit_width,),
                f"{name}.kernel": (hidden, self.exit_width),
            }
        return encoder | self.head.shapes() | intents | exits

    def shifted(self, weights: Weights, shift: float) -> Weights:
        """Returns the weights with that `outside_shift` built into the head and the exits."""
        weights, start = self.head.shifted(weights, shift), self.exit_width - self.width
        own = slice(start, start + self.head.outputs)
        for name in map(exit_layer, range(len(self.exits))):
            bias = np.array(weights[f"{name}.bias"])
            bias[own] = self.head.shifted({BIAS: bias[own]}, shift)[BIAS]
            bias[: min(start, 1)] -= shift
            weights = weights | {f"{name}.bias": bias}
        return weights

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


def exit_layer(number: int) -> str:
    """Returns the name of an exit's dense layer."""
    return f"exits.{number}"


def intent_loss(
    logits: Float[Array, "words intents"], inputs: Inputs, targets: Targets
) -> Float[Array, ""]:
    """Returns the weighted sum of the windows' cross-entropies."""
    windows, owned = jnp.asarray(inputs.word_segments), jnp.asarray(targets.mask, jnp.float32)
    sums = jax.ops.segment_sum(logits * owned[:, None], windows, len(logits))
    counts = jax.ops.segment_sum(owned, windows, len(logits))
    log_probs = jax.nn.log_softmax(sums / jnp.maximum(counts, 1)[:, None])
    return -(log_probs[windows, targets.intents] * jnp.asarray(targets.intent_weights)).sum()


@functools.cache
def _skeleton(network: Network) -> tuple[nnx.GraphDef[Any], list[tuple[tuple, nnx.Variable]]]:
    architecture = network.architecture
    plan = Plan(architecture, network.features, network.hints, network.dtype, network.looped)

    def encoder() -> nnx.Module:
        # Only shapes are wanted, and tracing a fresh key for each weight would slow every start.
        key = jax.random.key(0)
        rngs = cast(nnx.Rngs, types.SimpleNamespace(params=lambda: key))
        return FAMILIES[architecture.family].network(plan, rngs)

    graph, state = nnx.split(nnx.eval_shape(encoder))
    return graph, list(nnx.to_flat_state(state))


def _name(path: tuple[str | int, ...]) -> str:
    return ".".join(map(str, ("encoder", *path)))
