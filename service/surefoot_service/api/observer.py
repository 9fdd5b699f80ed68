"""Around every request: an id, a line in the log, metrics, and HEAD as GET, and a problem for any exception."""

import asyncio
import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefoot.run.logs import log
from surefoot.run.pool import Pool
from surefoot_service.api.problems import as_problem
from surefoot_service.logs import request_id
from surefoot_service.work.auditor import Auditor

CLIENT_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
BUCKETS = (0.005, 0.02, 0.1, 0.5, 2, 10, 60, 600)
CLIENT_GONE = 499


class Metrics:
    def __init__(self, pool: Pool, auditor: Auditor) -> None:
        self.pools, self.auditor = (pool, auditor.pool), auditor
        self.registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        self.requests = Counter("surefoot_requests", "Requests answered.", [*labels, "status"], registry=registry)
        timed = "surefoot_request_seconds", "Time to answer."
        self.seconds = Histogram(*timed, labels, registry=registry, buckets=BUCKETS)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """The figures that are read when asked for."""
        yield GaugeMetricFamily("surefoot_audits_unfinished", "Queued or running.", self.auditor.unfinished)
        for family, name, meaning, attribute in (
            (GaugeMetricFamily, "workers_ready", "Warm worker processes.", "ready"),
            (GaugeMetricFamily, "workers_busy", "Workers that are in a call.", "busy"),
            (GaugeMetricFamily, "queue_length", "Calls that wait for a worker.", "waiting"),
            (CounterMetricFamily, "workers_replaced", "Workers that died or were killed.", "replaced"),
        ):
            metric = family(f"surefoot_{name}", meaning, labels=["pool"])
            for pool in self.pools:
                metric.add_metric([pool.name], getattr(pool, attribute))
            yield metric


@dataclass
class Observer:
    """Middleware, outside all the others."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        method = scope["method"]
        if method == "HEAD":  # On a copy: the server leaves out the body only while its own scope says HEAD.
            scope = {**scope, "method": "GET"}
        scope.setdefault("state", {})
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id.set(id := offered if CLIENT_ID.fullmatch(offered) else secrets.token_hex(8))
        started, status = time.monotonic(), None

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.update({"X-Request-ID": id, "X-Content-Type-Options": "nosniff"})
                headers.setdefault("Cache-Control", "no-store" if scope["path"].startswith("/v1/") else "no-cache")
            await send(message)

        try:
            await self.app(scope, receive, send_marked)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            if status is not None:
                raise
            await as_problem(error).response()(scope, receive, send_marked)
        finally:
            self._record(scope, method, status or CLIENT_GONE, time.monotonic() - started)

    def _record(self, scope: Scope, method: str, status: int, seconds: float) -> None:
        """Names the route and not the URL, which is the client's text."""
        method = method if method in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self.metrics.requests.labels(method, route, status).inc()
        self.metrics.seconds.labels(method, route).observe(seconds)
        key = scope["state"].get("key")
        who = {"key": key.id} if key else {}
        log("request", method=method, route=route, status=status, seconds=round(seconds, 4), **who)
