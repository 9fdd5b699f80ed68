"""The route for whole-policy explanations."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from surefoot.errors import InputError
from surefoot.jobs.policies import ExplainPolicy
from surefoot_models import maze
from surefoot_models.maze.grid import Maze
from surefoot_service.api.bodies import ModelName, Point, Question
from surefoot_service.api.context import Service
from surefoot_service.api.examples import examples
from surefoot_service.api.problems import AsciiJSONResponse
from surefoot_service.work import views

router = APIRouter(prefix="/v1", tags=["Policies"])

MAX_ROWS = 10_000

RULES = [{"when": "x < 7", "then": "right"}, {"then": "stay"}]
EXAMPLES: dict[str, dict[str, Any]] = {
    "The maze, against its own contrast": {},
    "Small trees, against a rule": {"max_leaves": 6, "contrast_rules": RULES},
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
async def explain_policy(body: Annotated[PolicyBody, examples(EXAMPLES, model="maze")], service: Service) -> Response:
    """A `complete` decision tree for a model, and with a contrast a `contrastive` one, each leaf with its verdict.

    Each tree has its `root`, its `leaves`, and its picture as `text` and `svg`. The maze also returns its map.
    """
    if body.contrast is not None and body.contrast_rules is not None:
        raise InputError("Give `contrast` or `contrast_rules`, not both.", "contrast")
    models = [await service.model(body.model)]
    models += [] if body.contrast is None else [await service.model(body.contrast, "contrast")]
    rules = body.contrast_rules
    if isinstance(rules, str):
        contrast = await service.read(_parsed, rules, field="contrast_rules")
    else:
        contrast = {"rule": rules} if rules is not None else maze.CONTRAST if body.model == "maze" else None
    result = await service.answer(body.job(ExplainPolicy, contrast=contrast), models, views.with_drawings)
    return AsciiJSONResponse(result | ({"maze": Maze.read(maze.MAP).to_dict()} if body.model == "maze" else {}))


def _parsed(rules: str) -> Any:
    from surefoot.explain.policy.contrasts import parse_rules

    return parse_rules(rules, "contrast_rules")
