"""Whole runs, from the start of a process to a saved model, with an empty compile cache."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed.workload import Workload


def ours(workload: Workload) -> dict[str, float]:
    """Returns the seconds and the dev F1 of `debias-jax train`."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = dataclasses.asdict(workload) | {"output_dir": f"{scratch}/run"}
        del flags["turn"]
        arguments = ["debias_jax", "train", *(f"--{name}={value}" for name, value in flags.items())]
        seconds, _ = _timed(arguments, JAX_COMPILATION_CACHE_DIR=f"{scratch}/cache")
        metrics = map(json.loads, Path(scratch, "run", "metrics.jsonl").read_text().splitlines())
        return {"seconds": seconds, "dev_f1": [m["dev_f1"] for m in metrics if "dev_f1" in m][-1]}


def trainer(workload: Workload) -> dict[str, float]:
    """Returns the seconds and the dev F1 of Hugging Face's Trainer."""
    paths = [str(Path(__file__).parents[1]), *sys.path[1:]]
    arguments = ["speed.trainer_peer", json.dumps(dataclasses.asdict(workload))]
    seconds, output = _timed(arguments, PYTHONPATH=os.pathsep.join(paths))
    return {"seconds": seconds, "dev_f1": float(output.split()[-1])}


def _timed(arguments: list[str], **environment: str) -> tuple[float, str]:
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-m", *arguments], env=os.environ | environment, text=True
    )
    return time.perf_counter() - started, output
