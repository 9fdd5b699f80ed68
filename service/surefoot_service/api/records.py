"""The routes for audits, portfolios and comparisons: durable jobs, which all end in a record."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from surefoot_service.api import limits
from surefoot_service.api.context import Context, Service
from surefoot_service.api.examples import JSON_LINES, download
from surefoot_service.api.forms import AuditForm, ComparisonForm, PortfolioForm, RecordForm
from surefoot_service.api.problems import Problem, not_found, retry_later
from surefoot_service.api.uploads import safe_name, save, was_chosen
from surefoot_service.store import audits
from surefoot_service.store.audits import Audit, Entry, Stored
from surefoot_service.work import auditing

router = APIRouter()

AUDIT_ID = re.compile("[0-9a-f]{32}")
REPORT_POLICY = "sandbox allow-modals; default-src 'none'; style-src 'unsafe-inline'; img-src data:"

_Limit = Annotated[int, Query(ge=1, le=1000)]
_Partial = Annotated[bool, Query(description="Accept an unfinished job.")]
_Offset = Annotated[int, Query(ge=0, le=10**9)]


def _add_routes(form_type: type[RecordForm]) -> None:
    kind = form_type.record
    prefix = f"/v1/{kind}s"

    def route(method: str, path: str, name: str, **more: Any) -> Any:
        """The names are the operations' ids, such as get_audit and get_portfolio_report."""
        name = name.format(kind) if kind != "audit" or "{}_" not in name else name.replace("{}_", "")
        return router.api_route(prefix + path, methods=[method], name=name, tags=[f"{kind.capitalize()}s"], **more)

    sent: Any = Annotated[form_type, Form(media_type="multipart/form-data")]

    @route("POST", "", "create_{}", status_code=202, response_model=Audit)
    async def create(form: sent, service: Service, response: Response) -> Stored:
        """Read the files, and queue their rows. The job outlives this request, and the server too."""
        async with _turn_to_read(service), service.folder() as folder:
            job = await _read(service, form, folder)
            service.auditor.submit(job)
        response.headers["Location"] = f"{prefix}/{job.id}"
        return job

    @route("GET", "", "list_{}s", response_model=list[Entry])
    async def listing(service: Service, limit: _Limit = 100, offset: _Offset = 0) -> list[Stored]:
        """Newest first."""
        return list(
            map(service.auditor.current, await service.store(audits.listing, limit, offset, kind, service.teams))
        )

    @route("GET", "/{id}", "get_{}", response_model=Audit)
    async def get(id: str, service: Service) -> Stored:
        """The job's progress, and its summary once it is done."""
        if AUDIT_ID.fullmatch(id) and (job := await service.store(audits.get, id, kind, service.teams)):
            return service.auditor.current(job)
        raise not_found(kind, id)

    @route("POST", "/{id}/cancel", "cancel_{}", response_model=Audit)
    async def cancel(id: str, service: Service) -> Stored:
        """Stop the job. The rows that are finished stay."""
        await service.store(audits.cancel, (await get(id, service)).id)
        await service.auditor.drop(id)
        if (job := await get(id, service)).state != "cancelled":
            raise Problem(409, f"This {kind} has already ended: its state is {job.state}.")
        return job

    @route("DELETE", "/{id}", "delete_{}", status_code=204)
    async def delete(id: str, service: Service) -> None:
        """Stop the job, and erase its rows, results, certificates and files."""
        await service.store(audits.delete, (await get(id, service)).id)
        await service.auditor.drop(id)

    @route("GET", "/{id}/results", "get_{}_results", **download(JSON_LINES))
    async def results(id: str, service: Service, partial: _Partial = False) -> StreamingResponse:
        """One JSON object a row, in input order."""
        if (job := await get(id, service)).state != "done" and partial:
            return StreamingResponse(_results_so_far(service, id), media_type=JSON_LINES)
        return _output(service, job, auditing.RESULTS, JSON_LINES)

    @route("GET", "/{id}/report", "get_{}_report", **download("text/html"))
    async def report(id: str, service: Service) -> StreamingResponse:
        """The report, as one self-contained page."""
        headers = {"Content-Security-Policy": REPORT_POLICY}
        return _output(service, await get(id, service), auditing.REPORT, "text/html", headers)

    @route("GET", "/{id}/bundle", "get_{}_bundle", **download("application/zip"))
    async def bundle(id: str, service: Service) -> StreamingResponse:
        """The whole record. Unzip it, and `surefoot verify` re-checks it."""
        headers = {"Content-Disposition": f'attachment; filename="{kind}-{id}.zip"'}
        return _output(service, await get(id, service), auditing.BUNDLE, "application/zip", headers)


for _form in (AuditForm, PortfolioForm, ComparisonForm):
    _add_routes(_form)


async def _read(service: Context, form: RecordForm, folder: Path) -> Stored:
    options = {name: value for name, value in form if name not in form.uploads and value not in (None, "", [])}
    further, encoding = options.pop(form.further, []), options.pop("encoding", None)
    names = [
        (options.pop("model", ""), "model"),
        *((one, form.further) for one in ([further] if isinstance(further, str) else further)),
    ]
    stored = [await run_in_threadpool(service.catalog.stored, *named, service.teams) for named in names]
    settings = auditing.SETTINGS[form.record](**options)
    models = await run_in_threadpool(service.catalog.together, stored, settings.target_range)
    files = {
        name: await save(upload, folder / name / safe_name(upload, name))
        for name in form.uploads
        if (upload := getattr(form, name)) and (was_chosen(upload) or name == form.uploads[0])
    }
    arguments = models, settings, files, encoding, (items := folder / "items.jsonl"), limits.MAX_AUDIT_ROWS
    reading = service.read(auditing.read_inputs, *arguments, field=form.uploads[0], limit=limits.AUDIT_READ_SECONDS)
    read = await service.unless_withdrawn(reading)
    create = partial(audits.create, kind=form.record, models=stored, team=service.teams[0])
    return await service.store(create, form.model, *read, auditing.read_lines(items))


@asynccontextmanager
async def _turn_to_read(service: Context) -> AsyncIterator[None]:
    """Records that wait to be read count as unfinished, so a full queue refuses at once."""
    if service.auditor.unfinished + len(service.arriving) >= limits.MAX_UNFINISHED_AUDITS:
        detail = f"{limits.MAX_UNFINISHED_AUDITS} jobs are already unfinished. Try again later, or cancel one."
        raise retry_later(429, detail, limits.AUDIT_RETRY_AFTER_SECONDS)
    service.arriving.add(request := asyncio.current_task())
    try:
        async with service.reading_audit:
            yield
    finally:
        service.arriving.remove(request)


def _output(
    service: Context, job: Stored, name: str, media_type: str, headers: dict[str, str] | None = None
) -> StreamingResponse:
    if job.state != "done":
        advice = "For the rows so far, get /results?partial=true."
        raise Problem(409, f"This {job.kind} is {job.state}, with {job.done} of {job.total} rows finished. {advice}")
    return StreamingResponse(audits.read_output(service.database, job.id, name), headers=headers, media_type=media_type)


def _results_so_far(service: Context, id: str) -> Iterator[str]:
    for finding in audits.findings(service.database, id, certificates=False):
        yield json.dumps(finding["result"]) + "\n"
