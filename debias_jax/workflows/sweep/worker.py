"""A process that takes one job after another, so that they share its compiled steps.

A crash ends only the job in hand. The process leaves as soon as its standard input closes, so it
never outlives a sweep that was killed.
"""

import contextlib
import dataclasses
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path

from debias_jax.corpus.files import writing_to
from debias_jax.errors import InputError
from debias_jax.models.malloc import tune_malloc
from debias_jax.workflows.sweep.folder import SweepFolder
from debias_jax.workflows.sweep.plan import Job


class Worker:
    """The sweep's handle on such a process. `gpu` is the only one that it sees."""

    def __init__(self, gpu: str | None) -> None:
        # Workers may share a GPU, so none takes memory before it needs it.
        self._environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
        self._environment |= {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
        self._process: subprocess.Popen[str] | None = None

    def run(self, job: Job, folder: SweepFolder, *, keep_model: bool) -> str | None:
        """Returns why the job failed, or None."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                text=True,
            )
        assert self._process.stdin and self._process.stdout
        order = [dataclasses.asdict(job), str(folder.path), keep_model]
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(order), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return json.loads(answer) or None
        # Closing its input first would have it leave with status 0.
        status = self._process.wait()
        self.close()
        cause = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
        return f"its process ended with status {status}{cause}."

    def stop(self) -> None:
        """Asks the run in hand to save and end."""
        if process := self._process:
            process.terminate()

    def close(self) -> None:
        """Waits for the process to leave."""
        if process := self._process:
            process.communicate()
            self._process = None


def _orders() -> Iterator[str]:
    """Returns the lines of standard input, whose end is noticed even in the middle of a job."""
    lines = queue.SimpleQueue[str]()

    def listen() -> None:
        # A thread that waits on `sys.stdin` itself would abort the interpreter's exit.
        for line in os.fdopen(os.dup(0)):
            lines.put(line)
        # Saving first would hold the run's lock against the next sweep.
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    return iter(lines.get, "")


def _serve() -> None:
    orders = _orders()
    from debias_jax.workflows.sweep.job import run_job

    answers = os.fdopen(os.dup(1), "w")
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("debias_jax").setLevel(logging.INFO)
    for line in orders:
        fields, path, keep_model = json.loads(line)
        job, folder, failure, details = Job(**fields), SweepFolder(Path(path)), "", ""
        try:
            folder.log(job.name).parent.mkdir(exist_ok=True)
            with folder.log(job.name).open("a") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            with writing_to(folder.log(job.name)):
                run_job(job, folder, keep_model=keep_model)
        except (InputError, OSError) as error:
            failure = details = str(error)
        except Exception as error:  # One run's fault must not end the others.
            failure, details = repr(error), traceback.format_exc()
        # On a full disk the log takes no more, and the sweep must still learn why.
        with contextlib.suppress(OSError):
            print(details, end="\n" * bool(details), file=sys.stderr, flush=True)
            sys.stdout.flush()
        print(json.dumps(failure), file=answers, flush=True)


if __name__ == "__main__":
    tune_malloc()
    try:
        with contextlib.suppress(BrokenPipeError):
            _serve()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
