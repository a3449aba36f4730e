"""What `/metrics` reports. No label takes its value from a request."""

from collections.abc import Callable

import prometheus_client as prometheus

from debias_jax.inference.server_identity import Identity


class Metrics:
    """One server's metrics, apart from any others in the process."""

    def __init__(self, identity: Identity, waiting: Callable[[], int]) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        prometheus.Info("debias_jax_model", "The model being served.", registry=registry).info(
            identity._asdict()
        )
        prometheus.Gauge(
            "debias_jax_queue_length", "Requests that wait for the model.", registry=registry
        ).set_function(waiting)
        self.requests = prometheus.Counter(
            "debias_jax_requests", "HTTP requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "debias_jax_request_duration_seconds",
            "Time from a request's headers to its answer.",
            ["route"],
            registry=registry,
        )
        self.texts = prometheus.Counter(
            "debias_jax_texts", "Texts tagged, by protocol version.", ["version"], registry=registry
        )
