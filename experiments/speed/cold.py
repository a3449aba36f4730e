"""Whole processes: training to a saved model, and tagging up to the first answer."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from speed.workload import Workload

_PATHS = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path[1:]])
_LINE = "Sean Murphy flew from Dublin to Paris for Siemens."


def ours(workload: Workload) -> dict[str, float]:
    """Returns the seconds and the dev F1 of `debias-jax train`, with an empty compile cache."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = dataclasses.asdict(workload) | {"output_dir": f"{scratch}/run"}
        del flags["turn"], flags["dictionary"]
        arguments = ["debias_jax", "train", *(f"--{name}={value}" for name, value in flags.items())]
        seconds, _ = _timed(arguments, JAX_COMPILATION_CACHE_DIR=f"{scratch}/cache")
        metrics = map(json.loads, Path(scratch, "run", "metrics.jsonl").read_text().splitlines())
        return {"seconds": seconds, "dev_f1": [m["dev_f1"] for m in metrics if "dev_f1" in m][-1]}


def trainer(workload: Workload) -> dict[str, float]:
    """Returns the seconds and the dev F1 of Hugging Face's Trainer."""
    arguments = ["speed.trainer_peer", json.dumps(dataclasses.asdict(workload))]
    seconds, output = _timed(arguments, PYTHONPATH=_PATHS)
    return {"seconds": seconds, "dev_f1": float(output.split()[-1])}


def first_answers(
    models: Mapping[str, Path], runs: Sequence[str], repeats: int, scratch: Path
) -> dict[str, list[float]]:
    """Returns the seconds that each run, and the pipeline, takes to tag one line.

    They take turns. A first round, which does not count, fills the caches of programs and bytecode.
    """
    line = scratch / "line.txt"
    line.write_text(f"{_LINE}\n")
    commands = {
        run: ["debias_jax", "predict", f"--model={models[run]}", f"--input={line}"] for run in runs
    } | {"pipeline": ["speed.cold_peer", str(models["hf"]), _LINE]}
    environment = {
        "PYTHONPATH": _PATHS,
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": os.environ.get("PYTHONPYCACHEPREFIX", str(scratch / "bytecode")),
    }
    rounds = [
        {name: _answered(command, environment) for name, command in commands.items()}
        for _ in range(repeats + 1)
    ]
    return {name: [seconds[name] for seconds in rounds[1:]] for name in commands}


def _answered(arguments: list[str], environment: dict[str, str]) -> float:
    """Leaves out the time that a process takes to end."""
    started, command = time.perf_counter(), [sys.executable, "-u", "-m", *arguments]
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        seconds = time.perf_counter() - started
        process.stdout.read()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds


def _timed(arguments: list[str], **environment: str) -> tuple[float, str]:
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-m", *arguments], env=os.environ | environment, text=True
    )
    return time.perf_counter() - started, output
