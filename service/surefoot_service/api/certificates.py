"""The routes that fetch, delete and re-check certificates."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, WithJsonSchema

from surefoot.choices import DEFAULT_TIMEOUT
from surefoot.errors import InputError
from surefoot.jobs.options import Options
from surefoot_service.api.bodies import Amount, Body, ModelName, validated
from surefoot_service.api.context import Context, Json, Service
from surefoot_service.api.examples import answers
from surefoot_service.api.limits import MAX_FURTHER_MODELS, MAX_TIMEOUT
from surefoot_service.api.models import get_model, list_models
from surefoot_service.api.problems import not_found
from surefoot_service.store import certificates
from surefoot_service.work import verifying

router = APIRouter(prefix="/v1", tags=["Certificates"])

CERTIFICATE_ID = re.compile("[0-9a-f]{64}")


class VerifyBody(Body):
    certificate: Annotated[Any, WithJsonSchema({"type": ["object", "string"]})] = Field(
        description="The certificate, or its `certificate_id`."
    )
    model: ModelName | None = Field(None, description="By default, the one with the hash that the certificate names.")
    also: list[ModelName] = Field([], max_length=MAX_FURTHER_MODELS, description="Further models; found likewise.")
    features: bool = Field(False, description="Also require that it was made under `model`'s own feature file.")
    timeout: Amount = Field(DEFAULT_TIMEOUT, le=MAX_TIMEOUT, description="Seconds.")


class Verification(BaseModel):
    valid: bool
    status: str = Field(description="`verified`, `rejected`, or `unknown` when time ran out.")
    model: str = Field(description="The model that it was checked against.")
    reason: str | None
    statement: list[str] = Field(description="What was verified, in sentences.")
    seconds: float


@router.get("/certificates/{id}", responses={200: {"model": Json}})
async def get_certificate(id: str, service: Service) -> Response:
    """A certificate that was asked for earlier. Its id is the SHA-256 of these bytes."""
    headers = {"Content-Disposition": f'attachment; filename="certificate-{id[:12]}.json"'}
    return Response(await _stored(service, id), media_type="application/json", headers=headers)


@router.delete("/certificates/{id}", status_code=204)
async def delete_certificate(id: str, service: Service) -> None:
    """Remove a certificate, and with it the applicant's values."""
    if CERTIFICATE_ID.fullmatch(id) is None or not await service.store(certificates.delete, id, service.teams):
        raise not_found("certificate", id)


_BODY = {"required": True, "content": {"application/json": {"schema": VerifyBody.model_json_schema()}}}


@router.post("/verify", openapi_extra={"requestBody": _BODY}, **answers(Verification))
async def verify(request: Request, service: Service) -> Json:
    """Re-check a certificate. A false one gives `valid: false`. The body may also be a certificate on its own."""
    text = await request.body()
    body = validated(VerifyBody, await service.read(verifying.read_options, text, field="certificate"))
    if isinstance(body.certificate, str):
        text = await _stored(service, body.certificate)
    name, *others = await _model_names(service, body, text)
    models = [await service.model(name), *[await service.model(other, "also") for other in others]]
    if body.features and not (body.model and models[0].features):
        raise InputError("To compare feature files, name a `model` that was registered with one.", "features")
    features = models[0].features if body.features else None
    job = verifying.VerifySent(certificate=text, features=features, options=Options(body.timeout))
    return {"id": 1} | await service.answer(job, models, verifying.finding) | {"model": name}


async def _stored(service: Context, id: str) -> bytes:
    if CERTIFICATE_ID.fullmatch(id) and (text := await service.store(certificates.read, id, service.teams)):
        return text
    raise not_found("certificate", id)


async def _model_names(service: Context, body: VerifyBody, text: bytes) -> list[str]:
    """The main model and the further ones: those that were named, or else those that have the certificate's hashes."""
    main, *further = await service.read(verifying.models_named, text, field="certificate")
    name = await _find(service, main) if body.model is None else body.model
    if name is None:
        raise InputError(f"The certificate's model, with SHA-256 {main['sha256']}, is not here. Upload it.", "model")
    return [name, *(body.also or filter(None, [await _find(service, other) for other in further[:MAX_FURTHER_MODELS]]))]


async def _find(service: Context, hashes: Json) -> str | None:
    """A retrained model may have the very same graph file, and differ only in its external data."""
    for entry in await list_models(service):
        same_graph = entry["sha256"] == hashes["sha256"]
        if same_graph and (await get_model(entry["id"], service))["external"] == hashes["external"]:
            return entry["id"]
    return None
