"""The routes that read a table of people, and keep nothing: for a draft feature file, or for its rows."""

from typing import Annotated, Any

from fastapi import APIRouter, File, Form
from pydantic import BaseModel, Field

from surefoot_service.api.context import Json, Service
from surefoot_service.api.limits import MAX_BATCH_ROWS
from surefoot_service.api.models import save_external
from surefoot_service.api.uploads import OptionalFiles, RequiredFile, safe_name, save
from surefoot_service.work import descriptions
from surefoot_service.work.catalog import GRAPH_FOLDER

router = APIRouter(prefix="/v1", tags=["Models"])

_Table = Annotated[RequiredFile, File(description="A table of the model's inputs.")]
_Encoding = Annotated[str | None, Form(max_length=40, examples=[""], description="Of the table, such as cp1250.")]


class Draft(BaseModel):
    text: str = Field(description="The feature file, with comments on its guesses.")
    tables: dict[str, Any] = Field(description="The same as JSON, with null for `inf`.")
    warnings: list[str]


class TableRow(BaseModel):
    id: int | str
    point: dict[str, Any] | None
    error: str | None = Field(description="Why it has no point.")
    warning: str | None = Field(None, description="With the first row: that the table's encoding was guessed.")


@router.post("/drafts", response_model=Draft)
async def draft_features(
    service: Service,
    onnx: Annotated[RequiredFile, File(description="The ONNX file.")],
    points: _Table,
    data: Annotated[OptionalFiles, File(description="External data, under the graph's names for it.")] = None,
    encoding: _Encoding = None,
) -> Json:
    """Guess a feature file, as `surefoot init` does."""
    async with service.folder() as folder:
        graph = await save(onnx, folder / GRAPH_FOLDER / safe_name(onnx, "model.onnx"))
        await save_external(data, graph.parent)
        table = await save(points, folder / "points" / safe_name(points, "points"))
        reading = service.read(descriptions.draft, graph, table, encoding or None, field="points")
        return await service.while_wanted(reading)


@router.post("/points", response_model=list[TableRow], response_model_exclude_unset=True)
async def read_points(
    service: Service, model: Annotated[str, Form(examples=["heloc"])], points: _Table, encoding: _Encoding = None
) -> list[Json]:
    """A table's rows, as points for the other routes."""
    files = await service.model(model)
    async with service.folder() as folder:
        table = await save(points, folder / "points" / safe_name(points, "points"))
        reading = service.read(descriptions.table_rows, files, table, encoding or None, MAX_BATCH_ROWS, field="points")
        return await service.while_wanted(reading)
