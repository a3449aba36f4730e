"""Runs windows through a network on JAX, in a few fixed shapes."""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from debias_jax.config.manifest import Manifest
from debias_jax.errors import InputError
from debias_jax.models import exits, runtime
from debias_jax.models.encoders.family import Hidden
from debias_jax.models.layers import Dropout
from debias_jax.models.network import Network, Weights
from debias_jax.models.packing import Blocks, Inputs, Placement, Rows, capacity, fill, pack, rows_of
from debias_jax.models.windows import Window

# One short utterance has a shape of its own. Other rows are as wide as a power of two.
_SHORT, _ROW = 32, 128
# Batches that a call keeps on each device. With two, the host fills one while the other runs. With
# more, another thread's short text would wait behind them all.
_AHEAD = 2
# The windows whose states wait on the host between two stages.
_AT_ONCE = 1024
# The process in which a model was first put on JAX's devices, if one was.
_started_in: set[int] = set()


@functools.partial(jax.jit, static_argnums=0)
def _forward(network: Network, weights: Weights, inputs: Inputs) -> Float[Array, "words outputs"]:
    return network(weights, inputs)[0]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _stage(
    network: Network,
    number: int,
    weights: Weights,
    source: Inputs | Hidden,
    rows: Rows,
    bars: Float[Array, " seq"],
) -> tuple[Array, ...]:
    """Returns each subword's outputs, and before the last stage its state and whether it stays."""
    drop = Dropout(None)
    with network.products():
        x = network.encoder(weights).embed(source, drop) if isinstance(source, Inputs) else source
        outputs, x, tags = exits.stage(network, weights, number, x, rows, drop)
    return (outputs,) if tags is None else (outputs, x, exits.staying(tags, bars, rows))


class JaxBackend:
    """Turns windows into logits. It knows nothing of the bias, which is for training only.

    Attributes:
        work: The layers that subwords have passed since exits were in use, and those that they
            would have passed without.
    """

    def __init__(
        self, network: Network, weights: Weights, rows: int | None = None, threshold: float = 0.0
    ) -> None:
        _refuse_fork()
        runtime.prepare()
        _started_in.add(os.getpid())
        self._network, self._given_rows, self._threshold = network, rows, threshold
        self.work = np.zeros(2, np.int64)
        self._devices = jax.local_devices()
        # Only a device that is given work gets a copy.
        first = jax.device_put(weights, self._devices[0])
        self._weights_on = functools.cache(lambda device: jax.device_put(first, device))
        self.decoder_weights = {
            name: np.array(weights[name]) for name in network.head.decoder_weights
        }
        self._subwords = _ROW * (rows or (8 if runtime.on_cpu() else 64))
        # Narrow rows spare a CPU much attention. An accelerator would rather compile less.
        self._narrowest = _ROW // 2 if runtime.on_cpu() else _ROW

    @classmethod
    def of(
        cls, manifest: Manifest, weights: Weights, precision: str = "fp32", rows: int | None = None
    ) -> "JaxBackend":
        """Returns the back end of the model that the manifest describes."""
        return cls(Network.of(manifest, precision), weights, rows, manifest.exit_threshold)

    def __reduce__(self) -> tuple[Any, ...]:
        weights = jax.device_get(self._weights_on(self._devices[0]))
        network = dataclasses.replace(self._network)
        return _Unpickled, (network, weights, self._given_rows, self._threshold)

    def logits(self, windows: Iterable[Window]) -> list[Float[np.ndarray, "words outputs"]]:
        """Returns the logits of each window's words."""
        windows = list(windows)
        with runtime.memory_advice("Lower --batch_size or --max_length."):
            if not self._threshold:
                return self._through_every_layer(windows)
            groups = (windows[at : at + _AT_ONCE] for at in range(0, len(windows), _AT_ONCE))
            return [logits for group in groups for logits in self._through_exits(group)]

    def warm_up(self, max_length: int) -> None:
        """Compiles every shape that windows of up to `max_length` subwords can take."""
        widths = {self._width(length) for length in range(1, max_length + 1)}
        shapes = {((rows, width),) for width in widths for rows in (1, self._rows(width))}
        for blocks, device in itertools.product(shapes | {((1, _SHORT),)}, self._devices):
            if not self._threshold:
                self._whole([], [], blocks, device).block_until_ready()
            for number in range(len(self._network.stages)) if self._threshold else ():
                jax.block_until_ready(self._staged([], number, {}, {}, [], blocks, device))

    def _through_every_layer(self, windows: Sequence[Window]) -> list[np.ndarray]:
        found: dict[int, np.ndarray] = {}
        lengths = {index: len(window.ids) for index, window in enumerate(windows)}
        for placement, output in self._each(lengths, functools.partial(self._whole, windows)):
            word = 0
            for index, _ in placement:
                found[index] = output[word : word + len(windows[index].words)]
                word += len(found[index])
        return [found[index] for index in range(len(windows))]

    def _through_exits(self, windows: Sequence[Window]) -> list[np.ndarray]:
        """After each exit, those that stay of all the windows are packed again."""
        found = [np.empty((len(w.ids), self._network.width), np.float32) for w in windows]
        bars = {index: self._bars(window) for index, window in enumerate(windows)}
        places = {index: np.arange(len(own)) for index, own in bars.items()}
        states: dict[int, np.ndarray] = {}
        self.work[1] += self._network.architecture.layers * sum(map(len, found))
        for number, layers in enumerate(self._network.stages):
            lengths = {index: len(own) for index, own in places.items() if len(own)}
            self.work[0] += len(layers) * sum(lengths.values())
            run = functools.partial(self._staged, windows, number, states, bars)
            for placement, (outputs, *onward) in self._each(lengths, run):
                for index, start in placement:
                    span = slice(start, start + lengths[index])
                    found[index][places[index]] = outputs[span]
                    if onward:
                        hidden, stays = (array[span] for array in onward)
                        states[index] = hidden[stays]
                        places[index], bars[index] = places[index][stays], bars[index][stays]
        return [own[window.first_subwords] for own, window in zip(found, windows, strict=True)]

    def _bars(self, window: Window) -> Float[np.ndarray, " length"]:
        """Returns the doubt from which each subword stays."""
        bars = np.full(len(window.ids), self._threshold, np.float32)
        if window.cautions is not None:
            bars *= np.exp(-window.cautions, dtype=np.float32)
        for place, _ in window.placeholders:
            bars[place] = 0
        return bars

    def _each(
        self, lengths: Mapping[int, int], run: Callable[[Placement, Blocks, jax.Device], Any]
    ) -> Iterator[tuple[Placement, Any]]:
        """Runs batches of the windows of these lengths, and yields each one's result."""
        _refuse_fork()
        running: collections.deque[tuple[Placement, Any]] = collections.deque()
        for (blocks, placement), device in zip(
            self._batches(lengths), itertools.cycle(self._devices)
        ):
            if len(running) >= _AHEAD * len(self._devices):
                yield _fetched(*running.popleft())
            running.append((placement, run(placement, blocks, device)))
        yield from itertools.starmap(_fetched, running)

    def _whole(
        self, windows: Sequence[Window], placement: Placement, blocks: Blocks, device: jax.Device
    ) -> Float[Array, "words outputs"]:
        inputs = fill(windows, placement, blocks, self._network.features, self._network.hints)
        return _forward(self._network, self._weights_on(device), inputs)

    def _staged(
        self,
        windows: Sequence[Window],
        number: int,
        states: Mapping[int, np.ndarray],
        bars: Mapping[int, np.ndarray],
        placement: Placement,
        blocks: Blocks,
        device: jax.Device,
    ) -> tuple[Array, ...]:
        network = self._network

        def packed(parts: Mapping[int, np.ndarray], *shape: int) -> np.ndarray:
            whole = np.zeros((capacity(blocks), *shape), np.float32)
            for index, start in placement:
                whole[start : start + len(parts[index])] = parts[index]
            return whole

        source: Inputs | np.ndarray
        if number:
            source = packed(states, network.architecture.hidden)
            rows = rows_of({index: len(bars[index]) for index, _ in placement}, placement, blocks)
        else:
            source = fill(windows, placement, blocks, network.features, network.hints)
            rows = source.rows
        return _stage(network, number, self._weights_on(device), source, rows, packed(bars))

    def _width(self, length: int) -> int:
        return max(self._narrowest, 1 << (length - 1).bit_length())

    def _rows(self, width: int) -> int:
        return max(self._subwords // width, 1)

    def _batches(self, lengths: Mapping[int, int]) -> Iterator[tuple[Blocks, Placement]]:
        by_width = collections.defaultdict(list)
        for index, length in lengths.items():
            by_width[self._width(length)].append(index)
        for width, indices in by_width.items():
            own, rows = [lengths[index] for index in indices], self._rows(width)
            blocks = ((rows if 2 * sum(own) > rows * width else 1, width),)
            if sum(own) <= _SHORT:
                blocks = ((1, _SHORT),)
            for placement in pack(own, blocks):
                yield blocks, [(indices[index], start) for index, start in placement]


def _fetched(placement: Placement, result: Any) -> tuple[Placement, Any]:
    return placement, jax.device_get(jax.block_until_ready(result))


class _Unpickled:
    """Starts JAX at its first call. A pool whose worker fails while unpickling waits for ever."""

    def __init__(
        self, network: Network, weights: Weights, rows: int | None, threshold: float
    ) -> None:
        self._arguments = dataclasses.replace(network), weights, rows, threshold
        self.decoder_weights = {
            name: np.array(weights[name]) for name in network.head.decoder_weights
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unpickled, (dataclasses.replace(self._arguments[0]), *self._arguments[1:])

    @functools.cached_property
    def _backend(self) -> JaxBackend:
        # Otherwise the first worker takes most of every GPU's memory.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        return JaxBackend(*self._arguments)

    def logits(self, windows: Iterable[Window]) -> list[Float[np.ndarray, "words outputs"]]:
        return self._backend.logits(windows)

    def warm_up(self, max_length: int) -> None:
        self._backend.warm_up(max_length)


def _refuse_fork() -> None:
    """A forked process has none of JAX's threads, and would wait for them for ever."""
    if _started_in - {os.getpid()}:
        raise InputError(
            'JAX cannot run in a forked process. Start the workers by "spawn": call '
            'multiprocessing.set_start_method("spawn"), or for datasets.map the same function of '
            "`multiprocess`. An ONNX export runs either way."
        )
