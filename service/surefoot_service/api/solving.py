"""The routes for one point: its decision, its robustness, and plans for it."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from surefoot.explain.results import CheckResult, PlanResult, RadiusResult, ReasonsResult
from surefoot.jobs import plans, points
from surefoot.jobs.job import Question
from surefoot.jobs.notice import Notice
from surefoot.jobs.reasons import Reasons
from surefoot.run.calls import View
from surefoot.run.models import ModelFiles
from surefoot_service.api.bodies import (
    CheckBody,
    DecideBody,
    FrontierBody,
    GenerateBody,
    PointQuestion,
    RadiusBody,
    ReasonsBody,
)
from surefoot_service.api.context import Context, Json, Service
from surefoot_service.api.examples import answers, applicant, examples
from surefoot_service.api.problems import AsciiJSONResponse
from surefoot_service.work import views

router = APIRouter(prefix="/v1", tags=["One applicant"])

_JOBS: dict[type[PointQuestion], type[Question[Any]]] = {
    CheckBody: points.Check,
    RadiusBody: points.Radius,
    GenerateBody: plans.Generate,
    FrontierBody: plans.Frontier,
    ReasonsBody: Reasons,
}
BODIES = {job.__name__.lower(): body for body, job in _JOBS.items()}
"""By the name of their job, which is also that of their route."""

_examples = partial(examples, model="heloc", point=applicant())
RADII = {"A refusal": {"target": "Bad"}}
FRONTIERS = {"Three sizes of noise": {"deltas": [0, 0.01, 0.02]}}
CHECKS = {
    "Would the refusal survive 1% noise?": {"delta": 0.01, "target": "Bad"},
    "With a certificate": {"delta": 0.001, "target": "Bad", "certificate": True},
}
PLANS = {
    "A plan that survives 2% noise": {"delta": 0.02},
    "Three plans, within this person's limits": {
        "delta": 0.01,
        "count": 3,
        "limits": {"MSinceOldestTradeOpen": {"change": "none"}, "NumInqLast6M": {"max_change": 2}},
    },
    "The most robust plan within a budget": {"budget": 1.0, "timeout": 5},
    "Even if the balance went down, the decision would stay": {
        "delta": 0.001,
        "kind": "semifactual",
        "vary": ["NetFractionRevolvingBurden:down"],
    },
    "With a certificate and a letter": {"delta": 0.02, "certificate": True, "letter": True},
}


class Decision(BaseModel):
    class_: str | None = Field(alias="class", description="Null in a tie.")
    favourable: bool | None = Field(description="Null where the model has no favourable class.")
    feasible: bool
    problems: list[str]


class Frontier(BaseModel):
    plans: list[PlanResult] = Field(description="One result for each δ, in the order of `deltas`.")
    seconds: float


@router.post("/generate", **answers(PlanResult))
async def generate(body: Annotated[GenerateBody, _examples(PLANS)], service: Service) -> Response:
    """A plan that is proved to survive noise `delta`, the most robust one within a `budget`, or a semi-factual."""
    return await _answer(service, body)


@router.post("/reasons", **answers(ReasonsResult))
async def reasons(body: ReasonsBody, service: Service) -> Response:
    """What counts most against the person, beside the people who were uploaded with the model as `like`."""
    return await _answer(service, body)


@router.post("/check", **answers(CheckResult))
async def check(body: Annotated[CheckBody, _examples(CHECKS)], service: Service) -> Response:
    """Does every point within noise `delta` of this one get the target class?"""
    return await _answer(service, body)


@router.post("/radius", **answers(RadiusResult))
async def radius(body: Annotated[RadiusBody, _examples(RADII)], service: Service) -> Response:
    """The most noise under which the point keeps the target class, as a bracket."""
    return await _answer(service, body)


@router.post("/frontier", **answers(Frontier))
async def frontier(body: Annotated[FrontierBody, _examples(FRONTIERS)], service: Service) -> Response:
    """The cost of a plan against the noise that it survives."""
    return await _answer(service, body)


@router.post("/decide", **answers(Decision))
async def decide(body: Annotated[DecideBody, _examples({"An applicant": {}})], service: Service) -> Json:
    """The class that the model gives a point. This runs the model, and proves nothing."""
    model = replace(await service.model(body.model), target_range=body.target_range)
    return await service.read(views.decision, model, body.point, field="point")


async def prepared(service: Context, body: PointQuestion) -> tuple[Question[Any], list[ModelFiles], View]:
    """The job that a body asks for, its models, and the view of its answer."""
    further = [await service.model(name, "also") for name in getattr(body, "also", ())]
    models = [replace(one, target_range=body.target_range) for one in (await service.model(body.model), *further)]
    kind, view = (Notice, views.with_letters) if getattr(body, "letter", False) else (_JOBS[type(body)], views.row)
    return body.job(kind, min(body.workers, service.pool.size)), models, view


async def _answer(service: Context, body: PointQuestion) -> Response:
    result = await service.answer(*await prepared(service, body))
    return AsciiJSONResponse(result)  # FastAPI's own encoder would hold up the event loop on a large certificate.
