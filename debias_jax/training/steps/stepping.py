"""Feeds the step, and reads its losses without making the device wait."""

import collections
import concurrent.futures
import dataclasses
import itertools
from collections.abc import Generator

import jax
import numpy as np

from debias_jax.models.network import Weights
from debias_jax.models.stacking import stacked, unstacked
from debias_jax.training.data.batches import StepBatch
from debias_jax.training.setup import Setup
from debias_jax.training.steps.step import State, replicate, train_steps

# Masking is done an epoch at a time, so the host stays up to an epoch ahead.
_MOST_BATCHES_AHEAD = 512
# An accelerator outruns the host, which therefore packs this much while the step compiles.
_BYTES_AHEAD = 2**28


@dataclasses.dataclass(frozen=True)
class Stretch:
    """Figures of the steps since the last look: mean loss, mean gradient norm and sentences."""

    loss: float
    grad_norm: float
    sentences: int


class Stepper:
    """Takes a run's steps in order. A thread masks and packs ahead of the device.

    Attributes:
        objective, state: As the step takes them. On an accelerator, where compiling and launching
            each layer's operations outlasts their work, the layers are stacked.
    """

    def __init__(self, setup: Setup, state: State) -> None:
        network = setup.objective.network
        network = network.in_a_loop() if setup.accelerated else network
        self.objective = dataclasses.replace(setup.objective, network=network)
        self.state: State = replicate(state.laid_out(stacked) if network.looped else state)
        self.step = int(state.adam.count)
        self._setup = setup
        self._batches = self._prefetched()

    def advance(self, steps: int) -> Stretch:
        """Dispatches that many steps, and waits only once, after the last."""
        take, size = train_steps(self.objective), self._setup.config.steps_per_call or 1
        sentences, sums = 0, []
        upcoming = itertools.islice(self._batches, steps)
        # A step that overflowed has a shape of its own, and cannot share a call with the others.
        for _, alike in itertools.groupby(upcoming, lambda pair: np.shape(pair[1].inputs.ids)):
            while group := list(itertools.islice(alike, size)):
                counts, batches = zip(*group, strict=True)
                padded = batches + batches[-1:] * (size - len(group))
                stack = jax.tree.map(lambda *arrays: np.stack(arrays, 1), *padded)
                self.state, pair = take(
                    self.state, stack, np.int32(len(group)), self._setup.settings
                )
                sums.append(pair)
                sentences += sum(counts)
        self.step += steps
        loss, norm = (np.sum(jax.device_get(sums), axis=0) / steps).tolist()
        return Stretch(loss, norm, sentences)

    def named(self, weights: Weights) -> Weights:
        """Returns the state's weights or moments under the names that a stored model has.

        On an accelerator they are copies on the host, which outlast the next step.
        """
        return (
            unstacked(jax.tree.map(np.array, jax.device_get(weights)))
            if self._setup.accelerated
            else weights
        )

    def close(self) -> None:
        """Drops the batches that are still to be packed, for which Python's exit would wait."""
        self._batches.close()

    def _lead(self) -> int:
        """Returns how many steps the host may be ahead."""
        setup = self._setup
        epoch = min(setup.sampler.steps_per_epoch, _MOST_BATCHES_AHEAD)
        if not setup.accelerated:
            return epoch
        batch = setup.batcher(setup.sampler.examples(self.step))
        return max(epoch, _BYTES_AHEAD // sum(array.nbytes for array in jax.tree.leaves(batch)))

    def _prefetched(self) -> Generator[tuple[int, StepBatch], None, None]:
        def build(step: int) -> tuple[int, StepBatch]:
            examples = self._setup.sampler.examples(step)
            return len(examples), jax.tree.map(lambda a: a[mine], self._setup.batcher(examples))

        # Every process packs the whole step, and keeps the part for its own devices.
        first = jax.process_index() * jax.local_device_count()
        mine = slice(first, first + jax.local_device_count())
        pool = concurrent.futures.ThreadPoolExecutor(1)
        try:
            ahead: collections.deque[concurrent.futures.Future] = collections.deque()
            lead = self._lead()
            for step in range(self.step, self._setup.total_steps):
                ahead.append(pool.submit(build, step))
                if len(ahead) > lead:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
