"""The one pmapped step: encoder, bias, loss, clipping and AdamW."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, ArrayLike, Float, Int, UInt32

from debias_jax import debias
from debias_jax.config.train import ScheduleOptions
from debias_jax.models.encoders.family import HINTS, PLACEHOLDERS, STACK, SUBWORDS
from debias_jax.models.network import Network, Weights, intent_loss
from debias_jax.models.packing import Inputs, Targets
from debias_jax.training.batching import StepBatch
from debias_jax.training.early_exit import SubwordTargets, through_exits

AXIS = "devices"
# Learned-Mixin's `w`. It is trained beside the network's weights, but prediction never reads it.
GATE = "mixin.weights"
_B1, _B2, _EPSILON = 0.9, 0.999, 1e-8


class Bias(NamedTuple):
    """The bias-only model. It is an argument of the step, so changing it compiles nothing."""

    table: Float[ArrayLike, "units tags"]
    length_lambda: Float[ArrayLike, ""]
    strength: Float[ArrayLike, ""]


def in_encoder(name: str) -> bool:
    """Returns whether a weight is the encoder's, and not the head's or the gate's."""
    return name.startswith("encoder.")


@dataclasses.dataclass(frozen=True)
class Objective:
    """What is minimised, and over which weights.

    Attributes:
        fusion: Matters only when there is a bias.
        shares: How much of a batch passes each early exit.
    """

    network: Network
    fusion: str = "product"
    freeze_encoder: bool = False
    shares: tuple[float, ...] = ()

    def trained(self, weights: Weights) -> Weights:
        """Returns the weights that training changes."""
        return {
            name: array
            for name, array in weights.items()
            if not (self.freeze_encoder and in_encoder(name)) or name in (PLACEHOLDERS, HINTS)
        }

    def loss_sum(
        self,
        weights: Weights,
        inputs: Inputs,
        targets: Targets,
        bias: Bias | None,
        key: Array,
        subwords: SubwordTargets | None = None,
    ) -> Float[Array, ""]:
        """Returns the loss summed over the labelled words of one micro-batch.

        It is the head's own, with its logits fused with any bias, plus the intents' and the exits'.
        """
        if subwords is None:
            (outputs, hidden), total = self.network(weights, inputs, key), jnp.zeros(())
        else:
            outputs, hidden, total = through_exits(
                self.network, weights, inputs, subwords, self.shares, key
            )

        def fuse(
            logits: Float[Array, "words *candidates classes"],
            entity_lengths: Int[ArrayLike, "words *candidates"],
            pool: Callable[[Array], Array] = lambda scores: scores,
        ) -> tuple[Float[Array, "words *candidates classes"], Float[Array, " words"]]:
            none = jnp.zeros(len(logits))
            if bias is None:
                return jax.nn.log_softmax(logits), none
            temperature = debias.temperature(entity_lengths, bias.length_lambda)
            scores = pool(jnp.asarray(bias.table)[targets.units])
            log_bias = debias.log_bias(scores, temperature) * bias.strength
            if self.fusion == "product":
                return debias.bias_product(logits, log_bias), none
            # A word's candidates share its gate, and their mean penalty is the word's.
            gate = debias.mixin_gate(hidden, jnp.asarray(weights[GATE]))
            gate = gate.reshape(-1, *[1] * (logits.ndim - 2))
            if self.fusion == "learned_mixin":
                return debias.learned_mixin(logits, log_bias, gate), none
            log_probs, penalty = debias.learned_mixin_h(logits, log_bias, gate)
            return log_probs, penalty.reshape(len(logits), -1).mean(-1)

        head = self.network.head
        total += head.loss(weights, outputs[:, : head.outputs], inputs, targets, fuse)
        if self.network.intents:
            total += intent_loss(outputs[:, head.outputs :], inputs, targets)
        return total


class State(NamedTuple):
    """The weights, and Adam's moments for those that train. Its count is the steps taken."""

    weights: Weights
    adam: optax.ScaleByAdamState

    def laid_out(self, layout: Callable[[Weights], Weights]) -> "State":
        """Changes the weights and their moments alike."""
        mu, nu = (layout(cast(Weights, moments)) for moments in (self.adam.mu, self.adam.nu))
        return State(layout(self.weights), self.adam._replace(mu=mu, nu=nu))


class Hyperparameters(NamedTuple):
    """Settings that are arguments of the step, so that runs which differ in them compile once."""

    seed: UInt32[ArrayLike, ""]
    learning_rate: Float[ArrayLike, ""]
    head_learning_rate: Float[ArrayLike, ""]
    warmup_steps: Int[ArrayLike, ""]
    total_steps: Int[ArrayLike, ""]
    weight_decay: Float[ArrayLike, ""]
    max_grad_norm: Float[ArrayLike, ""]
    bias: Bias | None

    @classmethod
    def of(cls, schedule: ScheduleOptions, bias: Bias | None) -> "Hyperparameters":
        """`schedule` has its defaults filled in."""
        return cls(
            seed=np.uint32(schedule.seed),
            learning_rate=np.float32(schedule.learning_rate),
            head_learning_rate=np.float32(schedule.head_learning_rate),
            warmup_steps=np.int32(schedule.warmup_steps or 0),
            total_steps=np.int32(schedule.max_steps or 0),
            weight_decay=np.float32(schedule.weight_decay),
            max_grad_norm=np.float32(schedule.max_grad_norm),
            bias=bias,
        )


def replicate(tree: Any) -> Any:
    """Puts arrays on every device, in the form that the step returns, or it would compile twice."""
    mesh = Mesh(np.array(jax.local_devices()), (AXIS,))
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec()))


def initial_state(objective: Objective, weights: Weights) -> State:
    """Returns the state before the first step, on the host."""
    trained = objective.trained(weights)
    mu, nu = ({name: np.zeros(w.shape, w.dtype) for name, w in trained.items()} for _ in range(2))
    # The step donates its state, and a CPU device may share a host array's memory.
    own: Weights = {name: np.array(array) for name, array in weights.items()}
    return State(own, optax.ScaleByAdamState(np.int32(0), mu, nu))


def schedule(step: Int[ArrayLike, ""], settings: Hyperparameters) -> Float[Array, ""]:
    """Rises linearly to 1, then falls linearly. No step, counted from 0, is wasted on 0."""
    warmup, total = jnp.asarray(settings.warmup_steps), jnp.asarray(settings.total_steps)
    rising = (step + 1) / jnp.maximum(warmup, 1)
    falling = (total - step) / jnp.maximum(total - warmup, 1)
    return jnp.where(step < warmup, rising, falling)


def gradients(
    objective: Objective, weights: Weights, batch: StepBatch, bias: Bias | None, key: Array
) -> tuple[Float[Array, ""], Weights]:
    """Returns the mean loss of the whole step's words, and its gradients. Runs under pmap."""
    key = jax.random.fold_in(key, jax.lax.axis_index(AXIS))

    def micro_batch(index: Int[ArrayLike, ""]) -> tuple[Float[Array, ""], Weights]:
        parts = batch.inputs, batch.targets, batch.subwords
        inputs, targets, subwords = jax.tree.map(lambda array: array[index], parts)

        def share(trained: Weights) -> Float[Array, ""]:
            total = objective.loss_sum(
                weights | trained, inputs, targets, bias, jax.random.fold_in(key, index), subwords
            )
            return total / jnp.maximum(batch.words, 1)

        with objective.network.products():
            return jax.value_and_grad(share)(objective.trained(weights))

    if np.shape(batch.inputs.ids)[0] == 1:
        local = micro_batch(0)
    else:
        local = jax.lax.fori_loop(
            0,
            batch.used,
            lambda index, total: optax.tree.add(total, micro_batch(index)),
            (jnp.zeros(()), optax.tree.zeros_like(objective.trained(weights))),
        )
    # On one device the sum would still copy every gradient.
    return jax.lax.psum(local, AXIS) if jax.lax.axis_size(AXIS) > 1 else local


def narrowed(weights: Weights, batch: StepBatch) -> tuple[Weights, StepBatch, Int[Array, " rows"]]:
    """Cuts the table of subwords down to the rows that the step reads, which are returned last.

    The whole table's gradient would be nearly all zeros. Spare rows point past the table's end.
    """
    table, ids = jnp.asarray(weights[SUBWORDS]), jax.lax.all_gather(batch.inputs.ids, AXIS)
    size = min(ids.size, len(table))
    rows, places = jnp.unique(ids, return_inverse=True, size=size, fill_value=len(table))
    inputs = batch.inputs._replace(ids=places[jax.lax.axis_index(AXIS)])
    return weights | {SUBWORDS: table[rows]}, batch._replace(inputs=inputs), rows


def update(
    state: State, grads: Weights, settings: Hyperparameters, rows: Int[Array, " rows"] | None = None
) -> tuple[State, Float[Array, ""]]:
    """Clips and applies AdamW. Returns the new state and the gradients' norm before clipping.

    With `rows`, the subwords' gradient is of those rows alone. The others still move and decay.
    """
    norm = optax.tree.norm(grads)
    limit = jnp.where(jnp.asarray(settings.max_grad_norm) > 0, settings.max_grad_norm, jnp.inf)
    # One shared factor lets the compiler fold clipping into Adam's own pass over each array.
    clipped = optax.tree.scale(jnp.minimum(1.0, limit / norm), grads)
    share, count = schedule(state.adam.count, settings), jnp.asarray(state.adam.count) + 1
    first, second, weights = 1 - _B1**count, 1 - _B2**count, dict(state.weights)
    mu, nu = (dict(cast(Weights, moments)) for moments in (state.adam.mu, state.adam.nu))
    for name, grad in clipped.items():
        at = rows if name == SUBWORDS else None
        mu[name], nu[name] = _moved(mu[name], grad, _B1, at), _moved(nu[name], grad**2, _B2, at)
        direction = mu[name] / first / (jnp.sqrt(nu[name] / second) + _EPSILON)
        peak = settings.learning_rate if in_encoder(name) else settings.head_learning_rate
        # Biases and norms are the vectors, and do not decay.
        matrix = direction.ndim - name.startswith(STACK) > 1
        decay = settings.weight_decay * weights[name] if matrix else 0
        weights[name] = weights[name] - share * peak * (direction + decay)
    return State(weights, optax.ScaleByAdamState(count, mu, nu)), norm


def _moved(mean: ArrayLike, new: Array, keep: float, rows: Int[Array, " rows"] | None) -> Array:
    """Returns the next moving average. Optax's would need `new` for the whole table."""
    kept, added = keep * jnp.asarray(mean), (1 - keep) * new
    return kept + added if rows is None else kept.at[rows].add(added, mode="drop")


@functools.cache
def train_steps(
    objective: Objective,
) -> Callable[
    [State, StepBatch, Int[ArrayLike, ""], Hyperparameters], tuple[State, Float[Array, "2"]]
]:
    """Returns the function that takes the first `count` steps of a stack of batches.

    The arrays' axes begin with `devices` and `steps`. It gives the new state, and the sums of the
    steps' losses and gradient norms as one array.
    """

    def steps(
        state: State, batches: StepBatch, count: Int[ArrayLike, ""], settings: Hyperparameters
    ) -> tuple[State, Array]:
        def step(index: Int[ArrayLike, ""], carry: tuple[State, Array]) -> tuple[State, Array]:
            state, sums = carry
            key = jax.random.fold_in(jax.random.key(settings.seed), state.adam.count)
            batch = jax.tree.map(lambda array: array[index], batches)
            weights, batch, rows = narrowed(state.weights, batch)
            loss, grads = gradients(objective, weights, batch, settings.bias, key)
            state, norm = update(state, grads, settings, rows)
            return state, sums + jnp.stack([loss, norm])

        start = state, jnp.zeros(2)
        return (
            step(0, start) if len(batches.used) == 1 else jax.lax.fori_loop(0, count, step, start)
        )

    return jax.pmap(steps, AXIS, in_axes=(None, 0, None, None), out_axes=None, donate_argnums=0)
