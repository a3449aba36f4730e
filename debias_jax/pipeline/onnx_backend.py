"""Runs windows through an ONNX export, without JAX."""

import collections
import concurrent.futures
import itertools
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from jaxtyping import Float

from debias_jax.config.manifest import Manifest
from debias_jax.errors import InputError
from debias_jax.models.windows import STAYS, Window
from debias_jax.storage import checksums

# Small enough for a batch's activations to stay in the processor's cache.
_ROWS, _ROW = 4, 128
# Up to this width, a product is too small to share, so each core takes whole batches.
_NARROW, _NARROW_ROWS = 384, 3
_LIKE_LENGTH = 3
_TYPES = {"tensor(int64)": np.int64, "tensor(float)": np.float32}

# Windows, each with its place among those of the call.
_Batch = list[tuple[int, Window]]


class OnnxBackend:
    """Any shape is as good as another here, so windows of like length are batched, not packed."""

    def __init__(self, graph: Path | bytes, manifest: Manifest, rows: int | None = None) -> None:
        path = graph if isinstance(graph, Path) else None
        try:
            onnxruntime = import_quietly()
        except ImportError:
            raise InputError(
                'an ONNX export needs ONNX Runtime. Install the onnx extra: pip install ".[onnx]"',
                path,
            ) from None
        if path:
            checksums.verify(path)
        self._narrow = manifest.architecture.hidden <= _NARROW
        options = onnxruntime.SessionOptions()
        if self._narrow:
            options.intra_op_num_threads = 1
        elif _cores() != os.cpu_count():
            # Left to itself, the runtime also takes the cores that this process was denied.
            options.intra_op_num_threads = _cores()
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise InputError("the graph is damaged. Copy or export it again.", path) from error
        # The session does not give its graph back, and a copy would double the memory.
        self._graph = graph.absolute() if isinstance(graph, Path) else graph
        self._stamp, self._settings = path and _stamp(path), (manifest, rows)
        self._subwords = (rows or (_NARROW_ROWS if self._narrow else _ROWS)) * _ROW
        self._every_layer = bool(manifest.exits) and not manifest.exit_threshold
        self._logits = ["logits", "intent_logits"] if manifest.intents else ["logits"]
        names = [port.name for port in self._session.get_outputs() if port.name not in self._logits]
        arrays = self._session.run(names, self._blank(1, 1)) if names else []
        self.decoder_weights: dict[str, np.ndarray] = dict(zip(names, arrays, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        graph = self._graph
        if isinstance(graph, Path):
            if not graph.exists() or _stamp(graph) != self._stamp:
                raise InputError(
                    "the export has changed or gone, so its tagger cannot be pickled. "
                    "Load it again.",
                    graph,
                )
            if graph.with_name(f"{graph.name}.data").exists():
                raise InputError(
                    "a graph of over 2 GiB cannot be pickled. Load it in each process.", graph
                )
            graph = graph.read_bytes()
        return type(self), (graph, *self._settings)

    def logits(self, windows: Iterable[Window]) -> list[Float[np.ndarray, "words outputs"]]:
        """Returns the logits of each window's words. Batches run while later windows are made."""
        batches = self._batches(windows)
        first = list(itertools.islice(batches, 2))
        # Python starts no pool once its main thread has ended.
        if self._narrow and min(_cores(), len(first)) > 1 and threading.main_thread().is_alive():
            with concurrent.futures.ThreadPoolExecutor(_cores()) as pool:
                parts = list(pool.map(self._run, itertools.chain(first, batches)))
        else:
            parts = list(map(self._run, itertools.chain(first, batches)))
        found = {index: logits for part in parts for index, logits in part.items()}
        return [found[index] for index in range(len(found))]

    def warm_up(self, max_length: int) -> None:
        """Lets the runtime claim its working memory."""
        rows = max(self._subwords // max_length, 1)
        self._session.run(self._logits, self._blank(rows, max_length))

    def _run(self, batch: _Batch) -> dict[int, Float[np.ndarray, "words outputs"]]:
        feed = self._blank(len(batch), max(len(window.ids) for _, window in batch))
        for row, (_, window) in enumerate(batch):
            cautions = STAYS if self._every_layer else window.cautions
            feed["input_ids"][row, : len(window.ids)] = window.ids
            feed["attention_mask"][row, : len(window.ids)] = 1 if cautions is None else 1 + cautions
            for place, weights in window.placeholders:
                feed["placeholders"][row, place] = weights
            if window.hints is not None:
                feed["hints"][row, window.first_subwords] = window.hints
        rows = np.concatenate(self._session.run(self._logits, feed), -1)
        return {i: row[w.first_subwords] for (i, w), row in zip(batch, rows, strict=True)}

    def _batches(self, windows: Iterable[Window]) -> Iterator[_Batch]:
        """Yields windows of like length as soon as they fill a batch, and last those left over."""
        waiting: dict[int, _Batch] = collections.defaultdict(list)
        for index, window in enumerate(windows):
            width = len(window.ids) + -len(window.ids) % _LIKE_LENGTH
            waiting[width].append((index, window))
            if (len(waiting[width]) + 1) * width > self._subwords:
                yield waiting.pop(width)
        rest = sorted(itertools.chain(*waiting.values()), key=lambda one: -len(one[1].ids))
        while rest:
            size = max(self._subwords // len(rest[0][1].ids), 1)
            yield rest[:size]
            del rest[:size]

    def _blank(self, rows: int, length: int) -> dict[str, np.ndarray]:
        return {
            port.name: np.zeros((rows, length, *port.shape[2:]), _TYPES[port.type])
            for port in self._session.get_inputs()
        }


def import_quietly() -> ModuleType:
    """Returns `onnxruntime` with its telemetry off, unless ORT_DISABLE_TELEMETRY says otherwise."""
    # Only the variable, set before the library starts, prevents the uploader and the device id.
    quiet = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    import onnxruntime

    if quiet:
        # For builds that ignore the variable, and a host program that imported it before us.
        onnxruntime.disable_telemetry_events()
    return onnxruntime


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _stamp(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
