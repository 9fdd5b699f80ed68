"""Fifty clients at once against a server of its own on loopback, while /healthz is polled.

Every request must get an answer, or a 429 with Retry-After, and /healthz must answer every time. The second run has a
short queue, so that 429s do occur.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import httpx

from benchmarks.common import Target, hardware
from benchmarks.server import serving

QUESTIONS = (
    ("/v1/check", {"delta": 0.02, "target": "Bad"}),
    ("/v1/generate", {"delta": 0.02, "certificate": True}),
    ("/v1/radius", {"target": "Bad"}),
)
TIMEOUT = 10
CONTEXT = httpx.create_ssl_context()  # Made once: a client would spend longer on its own than on its requests.


@dataclass(frozen=True)
class Reply:
    outcome: str
    seconds: float


async def send(client: httpx.AsyncClient, method: str, path: str, body: dict[str, Any] | None = None) -> Reply:
    start = time.perf_counter()
    try:
        response = await client.request(method, path, json=body)
        refused = response.status_code == 429 and "retry-after" in response.headers
        outcome = "answered" if response.is_success else "refused" if refused else f"status {response.status_code}"
    except httpx.HTTPError as error:
        outcome = type(error).__name__
    return Reply(outcome, time.perf_counter() - start)


def connect(url: str) -> httpx.AsyncClient:
    return httpx.AsyncClient(base_url=url, timeout=3 * TIMEOUT, trust_env=False, verify=CONTEXT)


async def one_client(url: str, requests: list[tuple[str, dict[str, Any]]]) -> list[Reply]:
    async with connect(url) as client:
        return [await send(client, "POST", path, body) for path, body in requests]


async def load(url: str, points: list[Any], clients: int, each: int) -> tuple[list[Reply], list[Reply]]:
    """The replies to the clients, and to the polls of /healthz meanwhile."""
    requests = cycle(
        (path, {"model": "heloc", "point": point, "timeout": TIMEOUT} | options)
        for point, (path, options) in product(points, QUESTIONS)
    )
    crowd = asyncio.gather(*(one_client(url, list(islice(requests, each))) for _ in range(clients)))
    polls = []
    async with connect(url) as client:
        while not crowd.done():
            polls.append(await send(client, "GET", "/healthz"))
            await asyncio.sleep(0.05)
    return [reply for replies in await crowd for reply in replies], polls


def spread(replies: list[Reply]) -> str:
    seconds = [reply.seconds for reply in replies if reply.outcome == "answered"] or [float("nan")]
    return f"median {statistics.median(seconds) * 1e3:,.0f} ms, slowest {max(seconds) * 1e3:,.0f} ms"


def run(clients: int, each: int, queue: int) -> list[Target]:
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), "--queue", str(queue)) as server:
        points = [example["point"] for example in server.client.get("/v1/models/heloc").json()["examples"]]
        start = time.perf_counter()
        replies, polls = asyncio.run(load(server.url, points, clients, each))
        seconds = time.perf_counter() - start
        for failure in server.events("request failed"):
            print(failure)
    outcomes = Counter(reply.outcome for reply in replies)
    print(f"\n{clients} clients, queue of {queue}: {dict(outcomes)} in {seconds:.1f} s")
    print(f"  answers: {spread(replies)}\n  /healthz, {len(polls)} polls: {spread(polls)}")
    lost = len(replies) - outcomes["answered"] - outcomes["refused"]
    return [
        Target("requests with neither an answer nor a 429", lost, 0, at_most=True),
        Target("polls of /healthz without an answer", sum(p.outcome != "answered" for p in polls), 0, at_most=True),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--each", type=int, default=10, help="requests from each client")
    arguments = parser.parse_args()
    print(hardware())
    met = True
    for queue in (64, 8):
        for target in run(arguments.clients, arguments.each, queue):
            print(target)
            met &= target.met
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
