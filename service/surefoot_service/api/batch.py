"""The route for one job on many points."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from anyio import CancelScope, to_thread
from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from surefoot.errors import InputError
from surefoot.inputs.tables.frames import plain_id
from surefoot.run.rows import Runner, open_runner
from surefoot_service.api import limits
from surefoot_service.api.bodies import ModelName, Point, validated
from surefoot_service.api.context import Context, Json, Service
from surefoot_service.api.examples import JSON_LINES, applicant, download, examples
from surefoot_service.api.problems import retry_later
from surefoot_service.api.solving import BODIES, prepared
from surefoot_service.work.views import Viewed, check_job

router = APIRouter(prefix="/v1", tags=["Many applicants"])

CHUNK_ROWS = 64
EXAMPLES = {"Plans that survive 2% noise": {"job": "generate", "delta": 0.02}}


class BatchBody(BaseModel):
    """The other fields are those of the job's own route, and hold for every point."""

    model_config = ConfigDict(extra="allow")

    job: Literal[tuple(BODIES)]  # type: ignore[valid-type]
    model: ModelName
    points: list[Point] = Field(max_length=limits.MAX_BATCH_ROWS, description="Each may have an `id`.")


@router.post("/batch", **download(JSON_LINES))
async def batch(
    body: Annotated[BatchBody, examples(EXAMPLES, model="heloc", points=[applicant()])], service: Service
) -> StreamingResponse:
    """One job on many points: a JSON object for each, in input order, as soon as it is answered.

    A point that cannot be read gets `id` and `error`. The `timeout` is for each point.
    """
    options = body.model_extra or {}
    for name in options.keys() & {"point", "id"}:
        raise InputError(f"A batch takes no `{name}`. Give `points`, each with its own `id`.", name)
    asked = validated(BODIES[body.job], options | {"model": body.model, "point": [], "workers": None})
    job, models, view = await prepared(service, asked)
    await service.read(check_job, models, job, field="model")
    if len(service.batches) >= limits.MAX_BATCHES:
        raise retry_later(429, f"{limits.MAX_BATCHES} batches are already running. Try again shortly.")
    viewed = Viewed(job=job, view=view, options=job.options)
    return _Answers(service, open_runner(models, viewed, service.auditor.pool), viewed, body.points)


class _Answers(StreamingResponse):
    """The work stops when the response ends, also if that is because the client has gone."""

    def __init__(self, service: Context, runner: Runner[Json], like: Viewed, points: list[Any]) -> None:
        self._service, self._runner = service, runner
        service.batches.add(runner)
        super().__init__(self._lines(runner.map(_jobs(like, points))), media_type=JSON_LINES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._service.batches.remove(self._runner)
            with CancelScope(shield=True):
                await to_thread.run_sync(self._runner.close)

    async def _lines(self, answers: Iterator[tuple[int | str, Json | InputError]]) -> AsyncIterator[str]:
        while ready := await to_thread.run_sync(self._ready, answers, abandon_on_cancel=True):
            await self._service.keep_certificates(ready)
            yield "".join(json.dumps(row, separators=(",", ":"), allow_nan=False) + "\n" for row in ready)

    def _ready(self, answers: Iterator[tuple[int | str, Json | InputError]]) -> list[Json]:
        """The next row, and those after it that need no waiting: a hop between threads costs as much as a check."""
        rows = []
        for id, answer in answers:
            rows.append(
                ({"error": str(answer), "seconds": 0.0} if isinstance(answer, InputError) else answer) | {"id": id}
            )
            if not self._runner.has_answer or len(rows) == CHUNK_ROWS:
                break
        return rows


def _jobs(like: Viewed, points: list[Any]) -> Iterator[tuple[int | str, Viewed]]:
    for number, point in enumerate(points, 1):
        id = plain_id(point["id"]) if isinstance(point, dict) and point.get("id") is not None else number
        yield id, replace(like, fields={"id": id, "point": point})
