"""Gives each request an id, and logs and counts it with nothing else that its sender wrote."""

import dataclasses
import http
import logging
import re
import time
import uuid
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from debias_jax.inference.server_metrics import Metrics
from debias_jax.personal.transport import REQUEST_ID

logger = logging.getLogger(__name__)

# UUIDs, base64 and the ids of the usual proxies fit. A sentence or a terminal's codes do not.
_SAFE_ID = re.compile(r"[A-Za-z0-9_.:=+/-]{1,128}")
_METHODS = frozenset(http.HTTPMethod)


@dataclasses.dataclass(frozen=True)
class Access:
    """ASGI middleware. It goes around all others, so that it sees their errors too."""

    app: ASGIApp
    routes: Collection[str]
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get(REQUEST_ID, "")
        request_id = given if _SAFE_ID.fullmatch(given) else uuid.uuid4().hex
        # A careless client may put text in a path.
        route = scope["path"] if scope["path"] in self.routes else "other"
        method = scope["method"] if scope["method"] in _METHODS else "other"
        started = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[REQUEST_ID] = request_id
                status, seconds = message["status"], time.perf_counter() - started
                self.metrics.requests.labels(route, status).inc()
                self.metrics.seconds.labels(route).observe(seconds)
                line = "request_id=%s method=%s route=%s status=%d duration_ms=%.1f"
                logger.info(line, request_id, method, route, status, 1000 * seconds)
            await send(message)

        await self.app(scope, receive, noting)
