"""One thread owns the model, and answers the waiting requests together."""

import contextlib
import logging
import queue
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from debias_jax.corpus.record import Record
from debias_jax.personal.request import Request

logger = logging.getLogger(__name__)

# A batch stops growing here, so that its first request is not kept waiting by its last.
_BATCH_CHARACTERS = 8192


class ModelError(Exception):
    """The model failed on a request. The cause is left out, since it may quote the text."""


class _Job(NamedTuple):
    requests: Sequence[Request]
    answers: Future[list[Record]]


class Worker:
    """Runs `answer` on its own thread, from entering the context until leaving it."""

    def __init__(
        self, answer: Callable[[Iterable[Request]], Iterable[Record]], max_queue: int
    ) -> None:
        self._answer = answer
        self._jobs: queue.Queue[_Job | None] = queue.Queue(max_queue)
        self._thread = threading.Thread(target=self._work, name="model", daemon=True)

    def __enter__(self) -> "Worker":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    def submit(self, requests: Sequence[Request]) -> Future[list[Record]]:
        """Queues the requests, or raises `queue.Full`."""
        job = _Job(requests, Future())
        self._jobs.put_nowait(job)
        return job.answers

    def waiting(self) -> int:
        """Returns the length of the queue."""
        return self._jobs.qsize()

    def _work(self) -> None:
        leaving = False
        while not leaving:
            batch: list[_Job] = []
            characters = 0
            with contextlib.suppress(queue.Empty):
                while characters < _BATCH_CHARACTERS:
                    job = self._jobs.get(block=not batch)
                    if leaving := job is None:
                        break
                    if job.answers.set_running_or_notify_cancel():
                        batch.append(job)
                        characters += sum(len(request.text) + 1 for request in job.requests)
            if batch:
                self._run(batch)

    def _run(self, batch: Sequence[_Job]) -> None:
        try:
            answers = iter(self._answer([request for job in batch for request in job.requests]))
            results = [[next(answers) for _ in job.requests] for job in batch]
        except Exception as error:
            if len(batch) == 1:
                _log_failure(error)
                batch[0].answers.set_exception(ModelError())
            else:
                # One bad request must not cost its neighbours their answers.
                for job in batch:
                    self._run([job])
        else:
            for job, result in zip(batch, results, strict=True):
                job.answers.set_result(result)


def _log_failure(error: BaseException) -> None:
    """Logs where an error arose and its class. Its message may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s, at:\n%s", type(error).__name__, frames.rstrip())
