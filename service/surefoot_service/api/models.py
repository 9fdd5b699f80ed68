"""The routes that register, list, describe and delete models."""

from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, File, Response, UploadFile
from pydantic import BaseModel, Field

from surefoot.errors import InputError
from surefoot.inputs.record_files import sha256_of
from surefoot_models import BUNDLED
from surefoot_service.api.bodies import Body
from surefoot_service.api.context import Context, Json, Service
from surefoot_service.api.limits import MAX_EXTERNAL_FILES
from surefoot_service.api.problems import Problem, not_found
from surefoot_service.api.uploads import OptionalFile, OptionalFiles, RequiredFile, safe_name, save, was_chosen
from surefoot_service.store import audits, models
from surefoot_service.work import descriptions
from surefoot_service.work.catalog import FEATURE_FILE, GRAPH_FOLDER, PEOPLE_FILE, UPLOADED_ID, uploaded

router = APIRouter(prefix="/v1/models", tags=["Models"])


class ModelEntry(BaseModel):
    id: str = Field(description="What to give as `model`.")
    name: str
    kind: Literal["tabular", "image"]
    sha256: str = Field(description="Of the ONNX file.")
    bundled: bool = False


class ModelDescription(ModelEntry):
    external: dict[str, str] = Field(description="The SHA-256 of each external data file.")
    shape: list[int] = Field(description="Of one sample of the first input.")
    classes: list[str]
    favourable: str | None
    threshold: float | None
    target_range: list[float | None] | None = None
    regressor: bool = Field(False, description="Whether its operators show that it predicts an amount.")
    feature_file: bool = Field(True, description="Without one, δ is a raw distance and anything may change.")
    time_unit: str = Field("month", description="What a plan's `wait` counts.")
    max_features_changed: int | None
    features: list[dict[str, Any]] = Field(description="As in the feature file, with the defaults filled in.")
    rules: list[str]
    like: bool = Field(False, description="Whether a table of real people is kept with it.")
    warnings: list[str] = Field([], description="That the feature file's encoding was guessed.")
    examples: list[dict[str, Any]] = Field(description="Bundled inputs: an `id`, and a `point` or an `image`.")


class NameBody(Body):
    name: str = Field(min_length=1, max_length=200, pattern=r"^\P{C}+$", examples=["Spring scorecard"])


@router.get("", response_model=list[ModelEntry])
async def list_models(service: Service) -> list[Json]:
    """The bundled models, then the uploaded ones."""
    return [await describe_bundled(service, name) for name in BUNDLED] + await service.store(
        models.listing, service.teams
    )


@router.post("", status_code=201, response_model=ModelDescription, responses={200: {"model": ModelDescription}})
async def upload_model(
    service: Service,
    response: Response,
    onnx: Annotated[RequiredFile, File(description="The ONNX file.")],
    features: Annotated[OptionalFile, File(description="The feature file, in TOML.")] = None,
    data: Annotated[OptionalFiles, File(description="External data, under the graph's names for it.")] = None,
    like: Annotated[OptionalFile, File(description="A table of real people. It is kept, and never served.")] = None,
) -> Json:
    """Register a model. Its `id` is a hash of its files: the same files give the same id, with status 200."""
    name = safe_name(onnx, "model.onnx")
    async with service.folder() as folder:
        await save(onnx, folder / GRAPH_FOLDER / name)
        await save_external(data, folder / GRAPH_FOLDER)
        if features and was_chosen(features):
            await save(features, folder / FEATURE_FILE)
        if like and was_chosen(like):
            await save(like, folder / PEOPLE_FILE)
        model = uploaded(folder, name)
        description = await service.unless_withdrawn(service.read(descriptions.describe, model, field="onnx"))
        features_hash, people_hash = (sha256_of(path) if path else None for path in (model.features, model.like))
        id = models.content_id(description["sha256"], features_hash, description["external"], people_hash)
        if not await service.store(models.add, id, description | {"id": id, "name": name}, folder, service.teams):
            response.status_code = 200
    response.headers["Location"] = f"{router.prefix}/{id}"
    return await get_model(id, service)


@router.get("/{id}", response_model=ModelDescription)
async def get_model(id: str, service: Service) -> Json:
    """A model's features and classes, and the example inputs of a bundled one."""
    if id in BUNDLED:
        return await describe_bundled(service, id)
    stored = await _stored(service, id)
    if (description := await service.store(models.description, stored)) and (
        name := await service.store(models.name, stored)
    ):
        bare = id == models.content_id(description["sha256"], None, description["external"])
        return {"feature_file": not bare} | description | {"name": name}  # Older descriptions lack the first.
    raise not_found("model", id)


@router.put("/{id}/name", response_model=ModelDescription)
async def rename_model(id: str, body: NameBody, service: Service) -> Json:
    """Its id stays, and records go on naming its file."""
    if id in BUNDLED:
        raise Problem(409, "A bundled model cannot be renamed.")
    await service.store(models.rename, await _stored(service, id), body.name)
    return await get_model(id, service)


@router.delete("/{id}", status_code=204)
async def delete_model(id: str, service: Service) -> None:
    """Remove an uploaded model. Its certificates stay, and verify again once it is uploaded again."""
    if id in BUNDLED:
        raise Problem(409, "A bundled model cannot be deleted.")
    stored = await _stored(service, id)
    if any(stored in audit.uses for audit in await service.store(audits.unfinished)):
        raise Problem(409, "An audit or another record is still using this model. Wait for it, or cancel it.")
    await service.store(models.delete, stored)
    service.catalog.forget(stored)


async def _stored(service: Context, id: str) -> str:
    if UPLOADED_ID.fullmatch(id) and (stored := await service.store(models.stored, id, service.teams)):
        return stored
    raise not_found("model", id)


async def describe_bundled(service: Context, name: str) -> Json:
    if name not in service.bundled:
        description = await service.read(descriptions.describe_bundled, await service.model(name), field="model")
        service.bundled[name] = description | {"id": name, "name": name, "bundled": True}
    return service.bundled[name]


async def save_external(data: list[UploadFile] | None, folder: Path) -> None:
    uploads = list(filter(was_chosen, data or ()))
    if len(uploads) > MAX_EXTERNAL_FILES:
        raise InputError(f"A model may have at most {MAX_EXTERNAL_FILES} external data files.", "data")
    for upload in uploads:
        path = folder / safe_name(upload, "data")
        if path.exists():
            raise InputError(f"Two of the files are named {path.name!r}. Send each once.", "data")
        await save(upload, path)
