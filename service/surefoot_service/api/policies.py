"""The route for whole-policy explanations."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import Field

from surefoot.errors import InputError
from surefoot.explain.policy.maze import Maze
from surefoot_models import maze
from surefoot_service.api.bodies import ModelName, Point, Question
from surefoot_service.api.context import Json, Service
from surefoot_service.api.problems import AsciiJSONResponse
from surefoot_service.jobs.catalog import ModelRef

if TYPE_CHECKING:
    from surefoot import Model

router = APIRouter(prefix="/v1", tags=["Policies"])

MAX_ROWS = 10_000
WORKING_SHARE = 0.95
"""Of the time-out. The rest is for drawing the trees and sending them back."""

GRACE = 4.0
"""Seconds more before the worker is given up on: each tree is fitted once, however short the time-out."""

EXAMPLES = {
    "The maze, against its own contrast": {"model": "maze"},
    "Small trees, against a rule": {
        "model": "maze",
        "max_leaves": 6,
        "contrast_rules": [{"when": "x < 7", "then": "right"}, {"then": "stay"}],
    },
}


class PolicyBody(Question):
    contrast: ModelName | None = Field(None, description="Another model. The maze has its own contrast by default.")
    contrast_rules: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | str | None = Field(
        None, description='In place of `contrast`: [{"when": "x < 7", "then": "right"}, ...], or a rule file\'s text.'
    )
    data: list[Point] | None = Field(None, max_length=MAX_ROWS, description="Fit to these, not to sampled states.")
    max_leaves: int | None = Field(None, ge=1, description="Trades fidelity for size.")
    certificate: bool = Field(True, description="Give each proved leaf its certificate and its `certificate_id`.")


@router.post("/policies/explain")
async def explain_policy(
    body: Annotated[
        PolicyBody, Body(openapi_examples={name: {"summary": name, "value": value} for name, value in EXAMPLES.items()})
    ],
    service: Service,
) -> Response:
    """A `complete` decision tree for a model, and with a contrast a `contrastive` one, each leaf with its verdict.

    Each tree has its `root`, its `leaves`, and its picture as `text` and `svg`. The maze also returns its map.
    """
    if body.contrast is not None and body.contrast_rules is not None:
        raise InputError("Give `contrast` or `contrast_rules`, not both.", "contrast")
    model = await service.model(body.model)
    other = None if body.contrast is None else await service.model(body.contrast, "contrast")
    unknown = {"complete": None, "contrastive": None}
    result = await service.solve(
        _explain, model, body, other, timeout=body.timeout + GRACE, unknown=unknown, id=body.id, warm=_warm
    )
    return AsciiJSONResponse(result | ({"maze": Maze.read(maze.MAP).to_dict()} if body.model == "maze" else {}))


def _warm() -> None:
    import_module("surefoot.explain.policy.explain")


def _explain(model: Model, timeout: float, body: PolicyBody, other: ModelRef | None) -> Json:
    result = model.explain_policy(
        other.load() if other else _rules(body),
        data=body.data,
        max_leaves=body.max_leaves,
        timeout=max(timeout - GRACE, 0.0) * WORKING_SHARE,
        **body.model_dump(include={"engine", "solver", "certificate"}),
    )
    row = result.to_dict()
    for kind, tree in result.trees.items():
        row[kind] |= {"text": tree.to_text(), "svg": tree.to_svg()}
    return row


def _rules(body: PolicyBody) -> Any:
    from surefoot.explain.policy.contrasts import parse_rules

    if isinstance(body.contrast_rules, str):
        return parse_rules(body.contrast_rules, "contrast_rules")
    if body.contrast_rules is not None:
        return {"rule": body.contrast_rules}
    return maze.CONTRAST if body.model == "maze" else None
