"""Lets contenders work in turn, each in a process of its own.

Short turns spread a noisy machine's slow spells evenly over the contenders.
"""

import contextlib
import dataclasses
import multiprocessing
import os
import pkgutil
import signal
import sys
import time
from collections.abc import Iterable, Mapping
from multiprocessing.connection import Connection
from typing import Any, Protocol
from unittest import mock

import numpy as np


class Pause(Protocol):
    """A contender calls this after each turn, once its device is idle."""

    def __call__(self, sentences: int, answers: Iterable[Any] = ()) -> None:
        """The answers are read off the clock."""


@dataclasses.dataclass(frozen=True)
class Contender:
    """Names a function of `(workload, pause, **options)`, and the environment that it runs in."""

    function: str
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)


def race(
    contenders: Mapping[str, Contender], workload: object, turns: int, repeats: int
) -> tuple[dict[str, list[float]], dict[str, list[Any]]]:
    """Returns each one's sentences a second in each repeat of `turns` turns, and its answers."""
    answers: dict[str, list[Any]] = {name: [] for name in contenders}
    context = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        racers = {}
        for name, contender in contenders.items():
            print(f"Warming up {name}", file=sys.stderr)
            pipe, far = context.Pipe()
            process = context.Process(target=_compete, args=(contender, workload, far))
            with mock.patch.dict(os.environ, contender.environment):
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            far.close()
            assert process.pid
            racers[name] = process.pid, pipe, answers[name]
            # The first turn loads and compiles, and does not count.
            _turn(*racers[name])
        speeds: dict[str, list[float]] = {name: [] for name in racers}
        for repeat in range(repeats):
            print(f"Repeat {repeat + 1} of {repeats}", file=sys.stderr)
            laps = [[_turn(*racer) for racer in racers.values()] for _ in range(turns)]
            for name, (sentences, seconds) in zip(racers, np.sum(laps, 0).tolist(), strict=True):
                speeds[name].append(sentences / seconds)
    return speeds, answers


def _turn(pid: int, pipe: Connection, answers: list[Any]) -> tuple[int, float]:
    """A contender is frozen between its turns, so that no thread of it works off the clock."""
    os.kill(pid, signal.SIGCONT)
    pipe.send(None)
    sentences, seconds, own = pipe.recv()
    answers += own
    os.kill(pid, signal.SIGSTOP)
    return sentences, seconds


def _compete(contender: Contender, workload: object, pipe: Connection) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    pipe.recv()
    started = time.perf_counter()

    def pause(sentences: int, answers: Iterable[Any] = ()) -> None:
        nonlocal started
        pipe.send((sentences, time.perf_counter() - started, list(answers)))
        pipe.recv()
        started = time.perf_counter()

    pkgutil.resolve_name(contender.function)(workload, pause, **contender.options)
