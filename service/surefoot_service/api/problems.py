"""Every error as RFC 9457 problem details, with the `field` at fault where there is one."""

import asyncio
import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from surefoot.errors import InputError
from surefoot.run.logs import log_failure
from surefoot.run.pool import Busy, WorkerLost
from surefoot_service.api.limits import RETRY_AFTER_SECONDS
from surefoot_service.logs import request_id
from surefoot_service.store.database import STORAGE_ERRORS, is_disk_full

PROBLEM_JSON = "application/problem+json"
MAX_LISTED_ERRORS = 20


class ProblemDetails(BaseModel):
    """An error, in the form of RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What is wrong, and what to do.")
    field: str | None = Field(None, description="The option, upload or feature at fault.")
    request_id: str | None = Field(None, description="Finds the request in the server's log.")


class AsciiJSONResponse(JSONResponse):
    """Escapes all but ASCII, since users' text can hold half of a surrogate pair, which UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


class Problem(HTTPException):
    def __init__(
        self, status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.field = field

    def response(self) -> JSONResponse:
        title = HTTPStatus(self.status_code).phrase
        details = ProblemDetails(
            title=title, status=self.status_code, detail=self.detail, field=self.field, request_id=request_id.get()
        )
        return AsciiJSONResponse(details.model_dump(exclude_none=True), self.status_code, self.headers, PROBLEM_JSON)


def not_found(what: str, id: str) -> Problem:
    return Problem(404, f"There is no {what} {id[:80]!r}. It may have been deleted.")


def retry_later(status: int, detail: str, seconds: int = RETRY_AFTER_SECONDS) -> Problem:
    return Problem(status, detail, headers={"Retry-After": str(seconds)})


def as_problem(error: BaseException) -> Problem:
    """What to tell the client. Anything that is not the client's fault is also logged."""
    match error:
        case Problem():
            return error
        case InputError():
            return Problem(422, str(error), error.field)
        case RequestValidationError():
            return _invalid(error)
        case HTTPException(__cause__=OSError() as cause):  # An upload could not be written while it arrived.
            return as_problem(cause)
        case HTTPException():
            return Problem(error.status_code, error.detail, headers=error.headers)
        case Busy():
            return retry_later(429, "Every worker is busy. Try again shortly.")
        case asyncio.CancelledError():
            return retry_later(503, "The server is shutting down. Try again shortly.")
    log_failure("request failed", error)
    if is_disk_full(error):
        return Problem(507, "The server's disk is full, and nothing was stored. Free some space, and try again.")
    if isinstance(error, (WorkerLost, *STORAGE_ERRORS)):
        return retry_later(503, "The server cannot reach its storage or its workers. Try again shortly.")
    return Problem(500, "Something went wrong in the server. Its log has more under this request's id.")


def install(app: FastAPI) -> None:
    """Replace FastAPI's own two handlers. `Observer` answers every other exception."""

    async def respond(request: Request, error: Exception) -> JSONResponse:
        if isinstance(error, HTTPException) and error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            error = _wrong_method(request)
        return as_problem(error).response()

    app.add_exception_handler(HTTPException, respond)
    app.add_exception_handler(RequestValidationError, respond)


def _wrong_method(request: Request) -> Problem:
    """The router names only the first route at a path. What the schema leaves out is pages and files, to be read."""
    path = getattr(request.scope.get("route"), "path", None)
    methods = {method.upper() for method in request.app.openapi()["paths"].get(path, ["get"])}
    allowed = ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))
    return Problem(405, f"This path takes only {allowed}.", headers={"Allow": allowed})


def _invalid(error: RequestValidationError) -> Problem:
    faults = [_fault(entry) for entry in error.errors()[:MAX_LISTED_ERRORS]]
    return Problem(422, " ".join(dict.fromkeys(message for _, message in faults)), faults[0][0])


def _fault(entry: Mapping[str, Any]) -> tuple[str | None, str]:
    """The field that one of pydantic's errors is about, and a sentence on it."""
    cause = entry.get("ctx", {}).get("error")
    place = [str(part)[:80] for part in entry["loc"][1:]]
    if isinstance(cause, InputError):
        return cause.field or next(iter(place), None), str(cause)
    if entry["type"] == "json_invalid":
        return None, f"The body is not valid JSON: {cause} at character {place[0]}."
    if not place:
        if entry["type"] == "value_error":
            return None, f"{str(cause).rstrip('.')}."
        return None, "The body must be a JSON object, sent with the header Content-Type: application/json."
    if "Expected UploadFile" in entry["msg"]:
        return place[0], f"Send {place[0]} as a file, with a file name: in curl, -F {place[0]}=@FILE."
    if entry["type"] == "missing":
        return place[0], f"{'.'.join(place)} is required."
    return place[0], f"{'.'.join(place)}: {entry['msg'].removeprefix('Value error, ').rstrip('.')}."
