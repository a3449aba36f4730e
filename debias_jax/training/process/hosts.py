"""Joins the processes that train one model, and keeps them in agreement.

Process 0 leads: it alone touches the run's folder, so the hosts need no shared disk. With one
process, everything here returns at once.
"""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from debias_jax.config.hosts import HostOptions
from debias_jax.errors import InputError

logger = logging.getLogger(__name__)

T = TypeVar("T")


def launcher(environment: Mapping[str, str]) -> str | None:
    """Returns JAX's name for whatever started this process as one of several."""
    # sbatch sets SLURM_NTASKS for a lone script too. Only srun sets the step's own count,
    # and under its --pty a person is typing in just one of the tasks.
    if int(environment.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and "SLURM_PTY_PORT" not in environment:
        return "slurm"
    if int(environment.get("OMPI_COMM_WORLD_SIZE", 1)) > 1:
        return "ompi"
    if "," in environment.get("TPU_WORKER_HOSTNAMES", ""):
        return "gketpu"
    return None


@contextlib.contextmanager
def joined(options: HostOptions) -> Iterator[None]:
    """Starts `jax.distributed` if the flags or the cluster ask for it."""
    found = launcher(os.environ) if options.distributed != "off" else None
    if not (options.coordinator or found or options.distributed == "on"):
        yield
        return
    with _stdout_to_stderr():
        if not jax.distributed.is_initialized():
            _initialize(options, found)
        yield


def _initialize(options: HostOptions, found: str | None) -> None:
    # Left to itself, the coordinator listens on every interface.
    local = (options.coordinator or "").startswith(("127.", "localhost:", "[::1]:"))
    logger.info("Waiting for the other processes. --distributed=off trains alone.")
    try:
        jax.distributed.initialize(
            options.coordinator,
            options.num_processes,
            options.process_id,
            cluster_detection_method=found or ("deactivate" if options.coordinator else None),
            coordinator_bind_address=options.coordinator if local else None,
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"The processes could not be joined ({str(error).splitlines()[0].rstrip('.')}). Give "
            "each one --coordinator, --num_processes and --process_id, or use --distributed=off."
        ) from error


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Gloo, which links CPU processes, announces itself on standard output."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def leads() -> bool:
    """Returns whether this is process 0."""
    return jax.process_index() == 0


def gather(task: Callable[[], T]) -> list[T]:
    """Runs the task on every process, and gives each all the results, which must suit JSON.

    If it raises an `InputError` or an `OSError` anywhere, every process stops with that message.
    """
    if jax.process_count() == 1:
        return [task()]
    try:
        outcome: dict[str, Any] = {"result": task()}
    except (InputError, OSError) as error:
        outcome = {"error": f"Process {jax.process_index()}: {error}"}
    message = json.dumps(outcome).encode()
    longest = int(multihost_utils.process_allgather(np.int32(len(message))).max())
    # Padding to a power of two keeps the shapes, and so the compilations, few.
    padded = np.frombuffer(message.ljust(1 << longest.bit_length()), np.uint8)
    outcomes = [json.loads(row.tobytes()) for row in multihost_utils.process_allgather(padded)]
    for outcome in outcomes:
        if "error" in outcome:
            raise InputError(outcome["error"])
    return [outcome["result"] for outcome in outcomes]


def lead(task: Callable[[], T]) -> T:
    """Is `gather` for a task that only process 0 runs."""
    return gather(lambda: task() if leads() else None)[0]  # type: ignore[return-value]


def each(task: Callable[[], T]) -> T:
    """Is `gather` for a result that stays on its own process."""
    kept: list[T] = []
    gather(lambda: kept.append(task()))
    return kept[0]


def broadcast(arrays: T) -> T:
    """Returns process 0's arrays. Every process gives arrays of the same shapes."""
    return arrays if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(arrays)
