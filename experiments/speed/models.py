"""The trained models that tag in the benchmark. A folder that holds one already is not redone."""

import concurrent.futures
import contextlib
import json
import multiprocessing
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from speed import onnx_peer, spacy_peer
from speed.workload import Workload

STEPS = 300
# Each kind of run's regime, and its other settings. The peers get the weights of `plain`.
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "run": ("plain", {}),
    "plain": ("plain", {"early_exit": False}),
    "listed": ("dictionary", {"consistent": True}),
    "masked": ("masked_entity", {}),
}
_INT8 = {"int8": "run", "listed_int8": "listed", "masked_int8": "masked"}


def trained(job: Workload, folder: Path, kind: str, steps: int, seed: int = 0) -> Path:
    """Returns a run of that kind. The CPU seconds that it took are noted beside it."""
    from debias_jax import TrainConfig, train

    run, started = folder / f"{kind}-{seed}", time.process_time()
    regime, own = RUNS[kind]
    flags: dict[str, Any] = {"train": job.train, "dev": job.dev, "consistent": False}
    flags |= job.needs(regime) | own
    flags |= {"encoder": job.encoder, "max_steps": steps, "output_dir": str(run), "seed": seed}
    train(TrainConfig(**flags))
    if not (note := run.with_suffix(".json")).exists():
        note.write_text(json.dumps({"cpu_seconds": time.process_time() - started}))
    return run


def made(job: Workload, folder: Path, names: Collection[str], steps: int) -> dict[str, Path]:
    """Returns where each of these models lies: a run, an int8 export, `hf`, `tuned` or `spacy`."""
    # A process of its own gives the GPU back when it is done.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return {name: pool.submit(_made, job, folder, name, steps).result() for name in names}


def _made(job: Workload, folder: Path, name: str, steps: int) -> Path:
    from debias_jax.commands.export import export
    from debias_jax.config.commands import ExportOptions

    # Standard output is for the report.
    with contextlib.redirect_stdout(sys.stderr):
        kind = _INT8.get(name) or {"hf": "plain", "tuned": "plain", "spacy": "run"}.get(name, name)
        # The masked model has no exits and is not scored, so its weights do not matter.
        run, model = trained(job, folder, kind, 1 if kind == "masked" else steps), folder / name
        if name in RUNS or model.exists():
            return run if name in RUNS else model
        if name == "spacy":
            seconds = json.loads(run.with_suffix(".json").read_bytes())["cpu_seconds"]
            spacy_peer.train(job, seconds, model)
            return model
        form = "onnx" if name in _INT8 else "hf"
        export(
            ExportOptions(model=str(run), output=str(model), format=form, quantize=name in _INT8)
        )
        if name == "tuned":
            onnx_peer.export(model)
        return model
