"""Turns SIGTERM and Ctrl-C into a request, so that the run can save before it stops."""

import signal
import threading
from typing import Any, NoReturn, Self


class StopRequest:
    """Notes the first signal. A second Ctrl-C stops at once.

    Attributes:
        signal: The signal's number, or 0 if none has come.
    """

    def __init__(self) -> None:
        self.signal = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, _: object) -> None:
        if self.signal and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number


def obey(number: int) -> NoReturn:
    """Ends as the signal would have: `KeyboardInterrupt`, or exit status 128 plus its number."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
