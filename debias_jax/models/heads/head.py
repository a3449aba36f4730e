"""What every head offers. The base class is a dense layer with one row of outputs a word."""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from debias_jax.config.manifest import HeadOptions
from debias_jax.models.graph import Graph
from debias_jax.models.packing import Inputs, Labelled, Targets

# Arrays under names such as "encoder.layers.0.query.kernel", in memory as on disk.
Weights = dict[str, Array | np.ndarray]
HostWeights = dict[str, np.ndarray]
Drop = Callable[[Array], Array]

KERNEL, BIAS = "head.kernel", "head.bias"
_DEVIATION = 0.02
# Stands for the logarithm of 0, whose gradients would not be finite.
IMPOSSIBLE = -1e4


class Fusion(Protocol):
    """Joins logits with the bias, if the regime has one."""

    def __call__(
        self,
        logits: Float[Array, "words *candidates classes"],
        entity_lengths: Int[ArrayLike, "words *candidates"],
        pool: Callable[[Float[Array, "words tags"]], Array] = ...,
    ) -> tuple[Float[Array, "words *candidates classes"], Float[Array, " words"]]:
        """Returns log-probabilities, and a penalty for each word.

        Args:
            entity_lengths: The words in each candidate's gold entity, or 0.
            pool: Turns the words' rows of the bias table into scores shaped as `logits`.
        """


@dataclasses.dataclass(frozen=True)
class Head(abc.ABC):
    """A head without its weights. A subclass's own fields are the manifest's `head_settings`.

    Attributes:
        hidden: The encoder's width.
        tags: The number of the model's tags, which `tags_for` orders.
        decoder_weights: The weights that its decoder reads. An ONNX graph gives them as outputs.
        gives_tags: Whether its outputs are the logits of the tags.
        takes_soft_labels: Whether its loss reads `Targets.soft_labels`.
    """

    hidden: int
    tags: int

    decoder_weights: ClassVar[tuple[str, ...]] = ()
    gives_tags: ClassVar[bool] = False
    takes_soft_labels: ClassVar[bool] = False

    @classmethod
    def settings(
        cls, options: HeadOptions, entities: Iterable[Sequence[Labelled]]
    ) -> dict[str, Any]:
        """Returns the subclass's own fields, given each training record's entities."""
        return {}

    @property
    def outputs(self) -> int:
        """The number of outputs for each word."""
        return self.tags

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the name and shape of every weight."""
        return {BIAS: (self.outputs,), KERNEL: (self.hidden, self.outputs)}

    def start(self, rng: np.random.Generator) -> HostWeights:
        """Returns weights that have learnt nothing."""

        def fresh(name: str, shape: tuple[int, ...]) -> np.ndarray:
            if name == KERNEL:
                return rng.normal(0, _DEVIATION, shape)
            if name.endswith(".kernel"):
                return rng.uniform(-1, 1, shape) * shape[0] ** -0.5
            return np.zeros(shape)

        return {
            name: fresh(name, shape).astype(np.float32) for name, shape in self.shapes().items()
        }

    @abc.abstractmethod
    def transfer(
        self, new: HostWeights, source: "Head", old: HostWeights, ours: list[int], theirs: list[int]
    ) -> bool:
        """Copies what it can use of another head into `new`, and says whether there was any.

        Args:
            ours, theirs: Where each shared tag stands among this head's tags and the source's.
        """

    def __call__(
        self, weights: Weights, hidden: Float[Array, "words hidden"], inputs: Any, drop: Drop
    ) -> Float[Array, "words outputs"]:
        """Returns each word's outputs. Only a head that takes no early exits may read `inputs`."""
        return drop(hidden) @ jnp.asarray(weights[KERNEL]) + weights[BIAS]

    def graph(self, graph: Graph, hidden: str) -> str:
        """Is `__call__` in an ONNX graph, for every subword."""
        return graph.dense(hidden, "head", exact=True)

    @abc.abstractmethod
    def targets(self, entities: Sequence[Labelled], words: int) -> Int[np.ndarray, "words columns"]:
        """Returns one window's `Targets.gold`. Zeros must mean that there is no entity."""

    @abc.abstractmethod
    def loss(
        self,
        weights: Weights,
        outputs: Float[Array, "words outputs"],
        inputs: Inputs,
        targets: Targets,
        fuse: Fusion,
    ) -> Float[Array, ""]:
        """Returns the loss, summed over the words of `targets.mask`."""

    @abc.abstractmethod
    def shifted(self, weights: Weights, shift: float) -> Weights:
        """Returns the weights with that `outside_shift` built in, so that every export has it."""


def with_unlabelled(
    log_probs: Float[Array, "*words classes"], unlabelled: Float[ArrayLike, "*#words types"] | None
) -> Float[Array, "*words classes"]:
    """Adds the probability of each unlabelled type to that of no entity, which is class 0.

    A usual loss of the result is the marginal likelihood of what was labelled.
    """
    if unlabelled is None:
        return log_probs
    outside = jax.nn.logsumexp(log_probs + log_agreement(unlabelled, log_probs.shape[-1]), -1)
    return log_probs.at[..., 0].set(outside)


def log_agreement(
    unlabelled: Float[ArrayLike, "*words types"], classes: int
) -> Float[Array, "*words classes"]:
    """Spreads `Targets.unlabelled` over the classes, of which each type has as many."""
    weights = jnp.asarray(unlabelled, jnp.float32)
    weights = weights.repeat((classes - 1) // weights.shape[-1], -1)
    logs = jnp.where(weights > 0, jnp.log(weights), IMPOSSIBLE)
    return jnp.concatenate([jnp.zeros_like(logs[..., :1]), logs], -1)


def copy_columns(new: HostWeights, old: HostWeights, ours: list[int], theirs: list[int]) -> None:
    """Copies some outputs of the dense layer."""
    for name in (KERNEL, BIAS):
        new[name][..., ours] = old[name][..., theirs]
