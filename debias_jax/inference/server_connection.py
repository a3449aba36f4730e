"""Closes the connections that keep the server waiting."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

PATIENCE_SECONDS = 30.0


class Connection(H11Protocol):
    """Gives a client a fixed time to read the last answer and send the next request's headers.

    uvicorn's own timer starts only after an answer, and any byte stops it for good.
    """

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._wait()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def _wait(self) -> None:
        self._stop_waiting()
        self._timer = self.loop.call_later(PATIENCE_SECONDS, self._expire)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _expire(self) -> None:
        if self.cycle and not self.cycle.response_complete and not self.flow.write_paused:
            # The model is at work, or the body is arriving, which has a limit of its own.
            self._wait()
        else:
            # Closing would wait for a client that does not read.
            self.transport.abort()
