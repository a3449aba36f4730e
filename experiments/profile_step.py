"""Shows where a training step's time goes, how far it is from the floor, and the host's share.

python experiments/profile_step.py [ENCODER]
"""

import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from debias_jax import TrainConfig, tune_malloc
from debias_jax.models.encoders.family import SUBWORDS
from debias_jax.models.layers import product
from debias_jax.models.packing import capacity
from debias_jax.training import step
from debias_jax.training.setup import Setup, set_up
from debias_jax.training.splits import load_splits
from speed.workload import MINILM

_REPEATS = 9


def milliseconds(parts: Mapping[str, Callable[[], Any]]) -> dict[str, float]:
    """Returns each part's median time. The parts take turns; the first round compiles."""
    times: dict[str, list[float]] = {name: [] for name in parts}
    for _ in range(_REPEATS + 1):
        for name, part in parts.items():
            started = time.perf_counter()
            jax.block_until_ready(part())
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def dense_products(setup: Setup, state: step.State, subwords: int) -> Callable[[], Any]:
    """Returns the floor: the layers' forward and backward products alone, with no padding."""
    dtype = setup.objective.network.dtype
    # Copies, since each step donates the weights.
    kernels = [jax.numpy.array(w, dtype) for name, w in state.weights.items() if "kernel" in name]
    sizes = {size for kernel in kernels for size in kernel.shape}
    rng = np.random.default_rng(0)
    arrays = {size: jax.numpy.asarray(rng.normal(size=(subwords, size)), dtype) for size in sizes}

    @jax.jit
    def products(kernel: jax.Array, x: jax.Array, grad: jax.Array) -> Any:
        result, backward = jax.vjp(lambda x, kernel: product(x, kernel, dtype), x, kernel)
        return result, backward(grad)

    return lambda: [products(w, arrays[w.shape[0]], arrays[w.shape[1]]) for w in kernels]


def profile(setup: Setup, state: step.State) -> None:
    """Prints the time of the whole step, and of its parts when each is compiled alone."""
    examples = setup.sampler.examples(0)
    batch, subwords = setup.batcher(examples), sum(e.length for e in examples)
    stack = jax.tree.map(lambda array: array[:, None], batch)
    inputs, targets = jax.tree.map(lambda array: array[0, 0], (batch.inputs, batch.targets))
    loss = jax.jit(setup.objective.loss_sum)
    both = jax.jit(jax.grad(setup.objective.loss_sum))
    update = jax.jit(step.update, donate_argnums=0)
    # As in the step, the subwords' gradient is of the rows in use.
    rows, ids = np.unique(inputs.ids, return_inverse=True)
    weights = {name: jax.numpy.array(array) for name, array in state.weights.items()}
    weights[SUBWORDS] = weights[SUBWORDS][rows]
    rest = inputs._replace(ids=ids), targets, None, jax.random.key(0)
    grads = both(weights, *rest)

    def whole() -> step.State:
        nonlocal state
        state, _ = step.train_steps(setup.objective)(state, stack, np.int32(1), setup.settings)
        return state

    def optimiser() -> step.State:
        nonlocal state
        state, _ = update(state, grads, setup.settings, rows)
        return state

    times = milliseconds(
        {
            "whole step": whole,
            "forward": lambda: loss(weights, *rest),
            "forward and backward": lambda: both(weights, *rest),
            "clipping and AdamW": optimiser,
            "floor: dense products alone": dense_products(setup, state, subwords),
            "host: packing the batch": lambda: setup.batcher(examples),
        }
    )
    print(f"{subwords} subwords in {capacity(setup.batcher.blocks)} places: {setup.batcher.blocks}")
    for name, value in times.items():
        print(f"{name:<30} {value:7.1f} ms {value / times['whole step']:5.0%}")


def main() -> None:
    """Profiles a step on CoNLL-2003, then times the host's part in preparing that corpus."""
    tune_malloc()
    encoder = sys.argv[1] if sys.argv[1:] else MINILM
    common: dict[str, Any] = {"dataset": "conll2003", "encoder": encoder, "output_dir": "unused"}
    config = TrainConfig(**common, early_exit=False)
    train, dev = load_splits(config)
    profile(*set_up(config, train, dev))
    variants: list[dict[str, Any]] = [{}, {"preset": "robust"}, {"regime": "masked_entity"}]
    for flags in variants:
        started = time.perf_counter()
        setup, _ = set_up(TrainConfig(**common | flags), train, dev)
        setup.sampler.examples(0)
        ready = time.perf_counter()
        setup.sampler.examples(setup.sampler.steps_per_epoch)
        print(
            f"{flags or 'plain'}: ready in {ready - started:.2f} s, "
            f"each later epoch in {time.perf_counter() - ready:.2f} s, "
            f"{capacity(setup.batcher.blocks)} places in a step"
        )


if __name__ == "__main__":
    main()
