"""The routes for one point: its decision, its robustness, and plans for it."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from surefoot.explain.results import CheckResult, PlanResult, RadiusResult
from surefoot_service.api.bodies import (
    CheckBody,
    DecideBody,
    FrontierBody,
    GenerateBody,
    PlanQuestion,
    PointQuestion,
    RadiusBody,
)
from surefoot_service.api.context import Context, Json, Service
from surefoot_service.api.examples import examples
from surefoot_service.api.problems import AsciiJSONResponse
from surefoot_service.jobs import tasks
from surefoot_service.jobs.catalog import ModelRef

router = APIRouter(prefix="/v1", tags=["One applicant"])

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
    plans: list[PlanResult] = Field(description="One result for each δ, in rising order.")
    seconds: float


def _answers(result: type) -> dict[str, Any]:
    """Documents the result without passing it through pydantic, which would drop what it does not know."""
    return {"response_model": None, "responses": {200: {"model": result}}}


@router.post("/generate", **_answers(PlanResult))
async def generate(body: Annotated[GenerateBody, examples(PLANS)], service: Service) -> Response:
    """A plan that is proved to survive noise `delta`, the most robust one within a `budget`, or a semi-factual."""
    unknown = PlanResult(status="unknown", kind=body.kind, delta=body.delta).to_dict()
    arguments = await _further_models(body, service), body.letter, _options(body, service, "also", "letter")
    return await _solve(service, tasks.generate, body, *arguments, unknown=unknown)


@router.post("/check", **_answers(CheckResult))
async def check(body: Annotated[CheckBody, examples(CHECKS)], service: Service) -> Response:
    """Does every point within noise `delta` of this one get the target class?"""
    unknown = CheckResult(verdict="unknown", delta=body.delta, target="").to_dict()
    unknown |= {"target": body.target, "feasible": None}
    return await _solve(service, tasks.check, body, _options(body, service), unknown=unknown)


@router.post("/radius", **_answers(RadiusResult))
async def radius(body: Annotated[RadiusBody, examples({"A refusal": {"target": "Bad"}})], service: Service) -> Response:
    """The most noise under which the point keeps the target class, as a bracket."""
    unknown = RadiusResult(proved=None, refuted=None, target="").to_dict() | {"target": body.target}
    return await _solve(service, tasks.radius, body, _options(body, service), unknown=unknown)


@router.post("/frontier", **_answers(Frontier))
async def frontier(
    body: Annotated[FrontierBody, examples({"Three sizes of noise": {"deltas": [0, 0.01, 0.02]}})], service: Service
) -> Response:
    """The cost of a plan against the noise that it survives."""
    arguments = await _further_models(body, service), _options(body, service, "also")
    return await _solve(service, tasks.frontier, body, *arguments, unknown={"plans": []})


@router.post("/decide", **_answers(Decision))
async def decide(body: Annotated[DecideBody, examples({"An applicant": {}})], service: Service) -> Json:
    """The class that the model gives a point. This runs the model, and proves nothing."""
    model = await service.model(body.model)
    return await service.read(tasks.decide, model, body.point, field="point")


async def _solve(service: Context, task: Any, body: PointQuestion, *arguments: Any, unknown: Json) -> Response:
    model = await service.model(body.model)
    result = await service.solve(task, model, body.point, *arguments, timeout=body.timeout, unknown=unknown, id=body.id)
    return AsciiJSONResponse(result)  # FastAPI's own encoder would hold up the event loop on a large certificate.


async def _further_models(body: PlanQuestion, service: Context) -> tuple[ModelRef, ...]:
    return tuple([await service.model(name, "also") for name in body.also])


def _options(body: PointQuestion, service: Context, *apart: str) -> Json:
    """The keyword arguments for `Model`'s method of the same name."""
    apart = ("model", "point", "id", "timeout", "workers", *apart)
    threads = min(body.workers, service.pool.size)
    return {name: value for name, value in body if name not in apart} | {"threads": threads}
