"""The routes for audits: durable jobs over many explanations."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from surefoot.choices import DEFAULT_TIMEOUT, Engine, Noise, Solver
from surefoot_service.api import limits
from surefoot_service.api.bodies import Body, ModelName
from surefoot_service.api.context import Context, Service
from surefoot_service.api.examples import JSON_LINES, download
from surefoot_service.api.problems import Problem, not_found, retry_later
from surefoot_service.api.uploads import OptionalFile, RequiredFile, safe_name, save, was_chosen
from surefoot_service.store import audits
from surefoot_service.store.audits import Audit, Entry
from surefoot_service.work import auditing

router = APIRouter(prefix="/v1/audits", tags=["Audits"])

AUDIT_ID = re.compile("[0-9a-f]{32}")
REPORT_POLICY = "sandbox allow-modals; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
UPLOADS = ("explanations", "originals", "scaler")

_Limit = Annotated[int, Query(ge=1, le=1000)]
_Offset = Annotated[int, Query(ge=0, le=10**9)]


class AuditForm(Body):
    model: ModelName
    explanations: RequiredFile = Field(description="A table, or Alibi's or DiCE's JSON.")
    originals: OptionalFile = Field(None, description="The applicants whom the explanations are for.")
    scaler: OptionalFile = Field(None, description="For explanations in scaled units.")
    trust_units: bool = Field(False, description="Judge values even if they look wrongly scaled.")
    encoding: str | None = Field(None, max_length=40, examples=[""], description="Of the files, such as cp1250.")
    delta: float = Field(ge=0, allow_inf_nan=False, examples=[0.02])
    kind: Literal["counterfactual", "semifactual", ""] = Field("", description="By default, what the file says.")
    repair: bool = Field(False, description="Add the nearest proved plan to each failure.")
    by: str | None = Field(None, max_length=200, examples=[""], description="A column to break the figures down by.")
    target: str | None = Field(None, examples=[""], description="By default the favourable class.")
    target_range: str | None = Field(None, max_length=200, examples=[""], description="For a regressor: LOW HIGH.")
    noise: Noise = "all"
    engine: Engine = "auto"
    solver: Solver = "highs"
    timeout: float = Field(DEFAULT_TIMEOUT, ge=0, le=limits.MAX_TIMEOUT, description="Seconds for each row.")


@router.post("", status_code=202)
async def create_audit(
    form: Annotated[AuditForm, Form(media_type="multipart/form-data")], service: Service, response: Response
) -> Audit:
    """Read the files, and queue their rows. The job outlives this request, and the server too."""
    async with _turn_to_read(service), service.folder() as folder:
        audit = await _read(service, form, folder)
        service.auditor.submit(audit)
    response.headers["Location"] = f"{router.prefix}/{audit.id}"
    return audit


@router.get("", response_model=list[Entry])
async def list_audits(service: Service, limit: _Limit = 100, offset: _Offset = 0) -> list[Audit]:
    """Newest first."""
    return [service.auditor.current(audit) for audit in await service.store(audits.listing, limit, offset)]


@router.get("/{id}")
async def get_audit(id: str, service: Service) -> Audit:
    """An audit's progress, and its summary once it is done."""
    if AUDIT_ID.fullmatch(id) and (audit := await service.store(audits.get, id)):
        return service.auditor.current(audit)
    raise not_found("audit", id)


@router.post("/{id}/cancel")
async def cancel_audit(id: str, service: Service) -> Audit:
    """Stop an audit. The rows that are finished stay."""
    await service.store(audits.cancel, (await get_audit(id, service)).id)
    await service.auditor.drop(id)
    audit = await get_audit(id, service)
    if audit.state != "cancelled":
        raise Problem(409, f"This audit has already ended: its state is {audit.state}.")
    return audit


@router.delete("/{id}", status_code=204)
async def delete_audit(id: str, service: Service) -> None:
    """Stop an audit, and erase its rows, results, certificates and files."""
    await service.store(audits.delete, (await get_audit(id, service)).id)
    await service.auditor.drop(id)


@router.get("/{id}/results", **download(JSON_LINES))
async def get_results(
    id: str, service: Service, partial: Annotated[bool, Query(description="Accept an unfinished audit.")] = False
) -> StreamingResponse:
    """One JSON object a row, in input order."""
    if partial and (await get_audit(id, service)).state != "done":
        return StreamingResponse(_results_so_far(service, id), media_type=JSON_LINES)
    return await _output(service, id, auditing.RESULTS, JSON_LINES)


@router.get("/{id}/report", **download("text/html"))
async def get_report(id: str, service: Service) -> StreamingResponse:
    """The report, as one self-contained page."""
    return await _output(service, id, auditing.REPORT, "text/html", {"Content-Security-Policy": REPORT_POLICY})


@router.get("/{id}/bundle", **download("application/zip"))
async def get_bundle(id: str, service: Service) -> StreamingResponse:
    """The whole record. Unzip it, and `surefoot verify` re-checks it."""
    headers = {"Content-Disposition": f'attachment; filename="audit-{id}.zip"'}
    return await _output(service, id, auditing.BUNDLE, "application/zip", headers)


async def _read(service: Context, form: AuditForm, folder: Path) -> Audit:
    model, items = await service.model(form.model), folder / "items.jsonl"
    options = {name: value for name, value in form if name not in ("model", *UPLOADS) and value not in (None, "")}
    files = {
        name: await save(upload, folder / name / safe_name(upload, name))
        for name in UPLOADS
        if (upload := getattr(form, name)) and (was_chosen(upload) or name == "explanations")
    }
    arguments = model, files, options, items, limits.MAX_AUDIT_ROWS
    settings, inputs = await service.read(
        auditing.read_inputs, *arguments, field="explanations", limit=limits.AUDIT_READ_SECONDS
    )
    return await service.store(audits.create, form.model, settings, inputs, auditing.read_lines(items))


@asynccontextmanager
async def _turn_to_read(service: Context) -> AsyncIterator[None]:
    """Audits that wait to be read count as unfinished, so a full queue refuses at once."""
    if service.auditor.unfinished + len(service.arriving) >= limits.MAX_UNFINISHED_AUDITS:
        detail = f"{limits.MAX_UNFINISHED_AUDITS} audits are already unfinished. Try again later, or cancel one."
        raise retry_later(429, detail, limits.AUDIT_RETRY_AFTER_SECONDS)
    service.arriving.add(request := asyncio.current_task())
    try:
        async with service.reading_audit:
            yield
    finally:
        service.arriving.remove(request)


async def _output(
    service: Context, id: str, name: str, media_type: str, headers: dict[str, str] | None = None
) -> StreamingResponse:
    audit = await get_audit(id, service)
    if audit.state != "done":
        advice = "For the rows so far, get /results?partial=true."
        raise Problem(409, f"This audit is {audit.state}, with {audit.done} of {audit.total} rows finished. {advice}")
    return StreamingResponse(audits.read_output(service.database, id, name), headers=headers, media_type=media_type)


def _results_so_far(service: Context, id: str) -> Iterator[str]:
    for finding in audits.findings(service.database, id, certificates=False):
        yield json.dumps(finding["result"]) + "\n"
