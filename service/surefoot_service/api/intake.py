"""The limits on a body's size, nesting and number of parts, applied as it arrives and before anything parses it."""

from dataclasses import dataclass

import numpy as np
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefoot_service.api.limits import (
    MAX_CONTAINERS,
    MAX_NESTING,
    MAX_VALUES,
    MIB,
    PARSED_BY_A_WORKER,
    TAKES_A_TABLE,
    body_limit,
)
from surefoot_service.api.problems import Problem

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",'))


@dataclass
class Nesting:
    """Follows how deeply a JSON text in UTF-8 is nested, a piece at a time, and counts its parts."""

    depth: int = 0
    containers: int = 0
    commas: int = 0
    in_string: bool = False
    escaped: bool = False

    def deepest(self, piece: bytes) -> int:
        text = (b"\\" * self.escaped + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self.escaped = text.endswith(b"\\")
        marks = np.frombuffer(text.translate(None, _NOT_STRUCTURE), np.uint8)
        if not marks.size:
            return self.depth
        quoted = (np.cumsum(marks == ord('"')) + self.in_string) % 2 == 1
        opens, closes, commas = (np.isin(marks, list(kind)) & ~quoted for kind in (b"[{", b"]}", b","))
        depths = self.depth + np.cumsum(opens.astype(int) - closes)
        self.containers += int(opens.sum())
        self.commas += int(commas.sum())
        self.depth, self.in_string = int(depths[-1]), bool(quoted[-1])
        return int(depths.max())


@dataclass
class Intake:
    """Middleware."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            receive = _limited(receive, Headers(scope=scope), scope["path"])
        await self.app(scope, receive, send)


def _limited(receive: Receive, headers: Headers, path: str) -> Receive:
    limit, counted = body_limit(path), path not in PARSED_BY_A_WORKER
    too_large = Problem(413, f"The body is larger than {limit // MIB} MiB, which is this route's limit.")
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    is_form = headers.get("content-type", "").lower().startswith("multipart/")
    nesting, size = Nesting(), 0

    async def receive_within_limits() -> Message:
        nonlocal size
        message = await receive()
        piece = message.get("body", b"")
        size += len(piece)
        if size > limit:
            raise too_large
        if not is_form and b"\0" in piece:  # Python would read it as UTF-16, whose nesting is not measured here.
            raise Problem(422, "The body must be JSON in UTF-8.")
        if not is_form and nesting.deepest(piece) > MAX_NESTING:
            raise Problem(422, f"The body is nested more than {MAX_NESTING} levels deep.")
        if counted and nesting.containers > MAX_CONTAINERS:
            raise Problem(422, f"The body holds more than {MAX_CONTAINERS:,} lists and objects.")
        if counted and path not in TAKES_A_TABLE and nesting.commas >= MAX_VALUES:
            raise Problem(422, f"The body holds more than {MAX_VALUES:,} values.")
        return message

    return receive_within_limits
