"""A real `surefoot serve` on a free loopback port, for the load benchmark and the tests."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

SUREFOOT = (sys.executable, "-m", "surefoot_service.cli")


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    url: str
    client: httpx.Client
    log: Path

    def events(self, name: str) -> list[dict[str, Any]]:
        """The lines of the log so far that tell of this event."""
        lines = self.log.read_text().split("\n")[:-1]
        return [event for line in lines if line.startswith("{") and (event := json.loads(line))["event"] == name]


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[Server]:
    """The server keeps its data in `folder`/data, and writes `folder`/server.log afresh."""
    command = [*SUREFOOT, "serve", "--port", "0", "--data-dir", str(folder / "data"), *options]
    log = folder / "server.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            announced = re.search(r"http://[\d.:]+", process.stdout.readline() if process.stdout else "")
            if not announced:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            with httpx.Client(base_url=announced[0], timeout=600, trust_env=False) as client:
                yield Server(process, announced[0], client, log)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
