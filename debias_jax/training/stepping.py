"""Feeds the step, and reads its losses without making the device wait."""

import collections
import concurrent.futures
import dataclasses
from collections.abc import Iterator

import jax
import numpy as np

from debias_jax.training.batches import StepBatch
from debias_jax.training.setup import Setup
from debias_jax.training.step import State, train_step

_BATCHES_AHEAD = 16


@dataclasses.dataclass(frozen=True)
class Stretch:
    """Figures of the steps since the last look: mean loss, mean gradient norm and sentences."""

    loss: float
    grad_norm: float
    sentences: int


class Stepper:
    """Takes a run's steps in order. A thread masks and packs ahead of the device."""

    def __init__(self, setup: Setup, state: State) -> None:
        self.state, self.step = state, 0
        self._setup = setup
        self._batches = self._prefetched()

    def advance(self, steps: int) -> Stretch:
        """Dispatches that many steps, and waits only once, after the last."""
        take = train_step(self._setup.objective)
        figures, sentences = [], 0
        for _ in range(steps):
            count, batch = next(self._batches)
            self.state, pair = take(self.state, batch, self._setup.settings)
            figures.append(pair)
            sentences += count
        self.step += steps
        loss, norm = np.mean(jax.device_get(figures), axis=0).tolist()
        return Stretch(loss, norm, sentences)

    def _prefetched(self) -> Iterator[tuple[int, StepBatch]]:
        def build(step: int) -> tuple[int, StepBatch]:
            examples = self._setup.curriculum.examples(step)
            return len(examples), self._setup.batcher(examples)

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            ahead: collections.deque[concurrent.futures.Future] = collections.deque()
            for step in range(self.step, self._setup.total_steps):
                ahead.append(pool.submit(build, step))
                if len(ahead) > _BATCHES_AHEAD:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
