"""Runs windows through a network on JAX, in a few fixed shapes."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, Float

from debias_jax.encoding.batch import Inputs
from debias_jax.encoding.packing import Layout, fill, pack
from debias_jax.encoding.windows import Window
from debias_jax.models import runtime
from debias_jax.models.network import TRANSITIONS, Network, Weights

# One short utterance has a shape of its own. Other rows are as wide as a power of two.
_SHORT, _NARROWEST = 32, 128


@functools.partial(jax.jit, static_argnums=0)
def _forward(network: Network, weights: Weights, inputs: Inputs) -> Float[Array, "words tags"]:
    return network(weights, inputs)[0]


class JaxBackend:
    """Turns windows into logits. It knows nothing of the bias, which is for training only."""

    def __init__(self, network: Network, weights: Weights, rows: int | None = None) -> None:
        runtime.prepare()
        self._network = network
        self._weights = jax.device_put(weights, jax.local_devices()[0])
        self.transitions = np.array(weights[TRANSITIONS]) if network.crf else None
        self._rows = rows or (8 if runtime.on_cpu() else 64)

    def logits(self, windows: Sequence[Window]) -> list[Float[np.ndarray, "words tags"]]:
        """Returns the logits of each window's words."""
        lengths = [len(window.ids) for window in windows]
        layout = self._layout(max(lengths, default=0), sum(lengths))
        placements = pack(lengths, layout)
        found: dict[int, np.ndarray] = {}
        with runtime.memory_advice("Lower --batch_size or --max_length."):
            # Every batch is dispatched before any is read, so the host fills while the device runs.
            outputs = [
                self._run(fill(windows, p, layout, self._network.features)) for p in placements
            ]
            for placement, output in zip(placements, jax.device_get(outputs), strict=True):
                word = 0
                for index, _ in placement:
                    found[index] = output[word : word + len(windows[index].words)]
                    word += len(found[index])
        return [found[index] for index in range(len(windows))]

    def warm_up(self, max_length: int) -> None:
        """Compiles every shape that windows of up to `max_length` subwords can take."""
        sizes = range(1, max_length + 1)
        for layout in {self._layout(size, total) for size in sizes for total in (size, 2**30)} | {
            self._layout(1, _SHORT + 1)
        }:
            self._run(fill([], [], layout, self._network.features)).block_until_ready()

    def _run(self, inputs: Inputs) -> Float[Array, "words tags"]:
        return _forward(self._network, self._weights, inputs)

    def _layout(self, longest: int, total: int) -> Layout:
        if total <= _SHORT:
            return ((1, _SHORT),)
        width = max(_NARROWEST, 1 << (longest - 1).bit_length())
        return ((self._rows if 2 * total > self._rows * width else 1, width),)
