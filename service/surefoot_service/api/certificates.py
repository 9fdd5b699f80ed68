"""The routes that fetch, delete and re-check certificates."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, File, Query, Request, Response
from pydantic import BaseModel, Field, WithJsonSchema

from surefoot.choices import DEFAULT_TIMEOUT
from surefoot.errors import InputError
from surefoot.jobs.options import Options
from surefoot_service.api.bodies import Amount, Body, ModelName, validated
from surefoot_service.api.context import Context, Json, Service
from surefoot_service.api.examples import answers
from surefoot_service.api.limits import MAX_FURTHER_MODELS, MAX_TIMEOUT, MAX_UNZIPPED_BYTES, MAX_ZIPPED_FILES
from surefoot_service.api.models import get_model, list_models
from surefoot_service.api.problems import not_found
from surefoot_service.api.uploads import RequiredFile, save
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
    difference: str | None = Field(None, description="With `compare`: why no feature file here vouches for its terms.")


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


_Compare = Annotated[bool, Query(description="Also compare its features with the feature files that are here.")]
_BODY = {"required": True, "content": {"application/json": {"schema": VerifyBody.model_json_schema()}}}


@router.post("/verify", openapi_extra={"requestBody": _BODY}, **answers(Verification))
async def verify(request: Request, service: Service, compare: _Compare = False) -> Json:
    """Re-check a certificate. A false one gives `valid: false`. The body may also be a certificate on its own."""
    text = await request.body()
    body = validated(VerifyBody, await service.read(verifying.read_options, text, field="certificate"))
    if isinstance(body.certificate, str):
        text = await _stored(service, body.certificate)
    named = await service.read(verifying.models_named, text, field="certificate")
    name, *others = await _model_names(service, named, body.model, body.also)
    models = [await service.model(name), *[await service.model(other, "also") for other in others]]
    if body.features and not (body.model and models[0].features):
        raise InputError("To compare feature files, name a `model` that was registered with one.", "features")

    async def checked(features: Path | None) -> Json:
        job = verifying.VerifySent(certificate=text, features=features, options=Options(body.timeout))
        return {"id": 1} | await service.answer(job, models, verifying.finding) | {"model": name}

    if body.features or not compare:
        return await checked(models[0].features if body.features else None)
    return await _compared(service, [name] if body.model else await _find(service, named[0]), checked)


@router.post("/verify/bundle", **answers(Verification))
async def verify_bundle(bundle: Annotated[RequiredFile, File(description="A record's zip.")], service: Service) -> Json:
    """Re-check a whole record against the models that are here, and compare it with their feature files."""
    async with service.folder() as folder:
        archive, record = await save(bundle, folder / "bundle.zip"), folder / "record"
        named = await service.read(
            verifying.unzip, archive, record, MAX_UNZIPPED_BYTES, MAX_ZIPPED_FILES, field="bundle"
        )
        names = await _model_names(service, named, None, [])
        files = [(await service.model(name)).onnx for name in names]

        async def checked(features: Path | None) -> Json:
            work = service.read(verifying.record_finding, files, record, features, field="bundle", limit=MAX_TIMEOUT)
            return await service.while_wanted(work) | {"model": names[0]}

        return await _compared(service, await _find(service, named[0]), checked)


async def _compared(service: Context, twins: list[str], checked: Callable[[Path | None], Awaitable[Json]]) -> Json:
    """The finding under the first of these models' feature files that fits; or under none, with the `difference`."""
    differences = []
    for twin in twins:
        if features := (await service.model(twin)).features:
            if (found := await checked(features))["status"] != "rejected":
                return found | {"model": twin, "difference": None}
            differences.append({"model": twin, "difference": found["reason"]})
    return await checked(None) | next(iter(differences), {"difference": "the model has no feature file here"})


async def _stored(service: Context, id: str) -> bytes:
    if CERTIFICATE_ID.fullmatch(id) and (text := await service.store(certificates.read, id, service.teams)):
        return text
    raise not_found("certificate", id)


async def _model_names(service: Context, named: list[Json], model: str | None, also: list[str]) -> list[str]:
    """The main model and the further ones: those that were named, or else those that have the certificate's hashes."""
    main, *further = named
    names = await _find(service, main) if model is None else [model]
    if not names:
        raise InputError(f"The certificate's model, with SHA-256 {main['sha256']}, is not here. Upload it.", "model")
    also = also or [id for other in further[:MAX_FURTHER_MODELS] for id in (await _find(service, other))[:1]]
    return [names[0], *also]


async def _find(service: Context, hashes: Json) -> list[str]:
    """A retrained model may have the very same graph file, and differ only in its external data."""
    same_graph = [entry["id"] for entry in await list_models(service) if entry["sha256"] == hashes["sha256"]]
    return [id for id in same_graph if (await get_model(id, service))["external"] == hashes["external"]]
