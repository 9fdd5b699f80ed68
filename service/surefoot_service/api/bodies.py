"""The JSON bodies. These check types and the service's limits, and the verifier checks the meaning."""

from typing import Annotated, Any, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, field_validator, model_validator

from surefoot.choices import DEFAULT_TIMEOUT, DEFAULT_TOLERANCE, Engine, Kind, Noise, Solver
from surefoot.errors import InputError, suggestion
from surefoot.jobs.job import Job
from surefoot.jobs.options import request
from surefoot_service.api.limits import MAX_FURTHER_MODELS, MAX_TIMEOUT

SYNONYMS = {"certificates": "certificate", "originals": "original"}
"""The command line's names for two options, which are plural there."""

_Job = TypeVar("_Job", bound=Job[Any])
_Body = TypeVar("_Body", bound=BaseModel)

_VALUE = {"type": ["number", "string", "null"]}
_POINT = {"anyOf": [{"type": "object", "additionalProperties": _VALUE}, {"type": "array", "items": _VALUE}]}

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Point = Annotated[Any, WithJsonSchema(_POINT), Field(description="{name: value}, or the values in the model's order.")]
ModelName = Annotated[str, Field(description="A bundled name, or the id of an uploaded model.", examples=["heloc"])]
TargetRange = Annotated[
    tuple[float | None, float | None] | None, Field(description="For a regressor: [low, high], with null for no end.")
]
ClassName = Annotated[Any, WithJsonSchema({"type": ["string", "integer", "null"]})]


class Body(BaseModel):
    """Takes null as "not given", and refuses an unknown name with the nearest known one."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        synonyms = {other: name for other, name in SYNONYMS.items() if name in cls.model_fields}
        body = {synonyms.get(name, name): value for name, value in body.items() if value is not None}
        for name in body:
            if name == "features" and name not in cls.model_fields:
                raise InputError("Upload `features` with the model, by POST /v1/models, and give that id.", name)
            if name not in cls.model_fields:
                raise InputError(f"There is no option {name[:80]!r}.{suggestion(name, cls.model_fields)}", name[:80])
        return body


def validated(kind: type[_Body], options: dict[str, Any]) -> _Body:
    """A body that its route reads by itself, with the errors of any other."""
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        raise RequestValidationError([entry | {"loc": ("body", *entry["loc"])} for entry in error.errors()]) from None


class Question(Body):
    """What every request for a proof carries."""

    model: ModelName
    id: int | Annotated[str, Field(max_length=200)] | None = Field(None, description="Comes back in the result.")
    timeout: Amount = Field(DEFAULT_TIMEOUT, le=MAX_TIMEOUT, description="Seconds.")
    engine: Engine = "auto"
    solver: Solver = "highs"
    certificate: bool = Field(False, description="Return a certificate, and keep it under its `certificate_id`.")

    def job(self, kind: type[_Job], threads: int = 1, **more: Any) -> _Job:
        """The job, and its options, take this body's fields of the same names."""
        given = {name: value for name, value in self if value is not None}
        return request(kind, given | more | {"threads": threads})


class DecideBody(Body):
    model: ModelName
    point: Point
    target_range: TargetRange = None


class PointQuestion(Question):
    point: Point
    target: ClassName = Field(None, description="By default the favourable class, or else the point's own.")
    target_range: TargetRange = None
    noise: Noise = "all"
    drift: Amount = Field(0.0, description="Hold for every model whose weights each differ by up to this share.")
    workers: int = Field(1, ge=1, description="Threads for one hard query, up to the server's number of workers.")


class CheckBody(PointQuestion):
    delta: Amount = Field(description="The size of the noise, as a share of each feature's noise scale.")
    original: Point = Field(None, description='The starting point, which `noise: "changed"` needs.')


class RadiusBody(PointQuestion):
    tolerance: Amount = Field(DEFAULT_TOLERANCE, description="The widest bracket that will do.")
    original: Point = Field(None, description='The starting point, which `noise: "changed"` needs.')


class PlanQuestion(PointQuestion):
    optimal: bool = Field(False, description="Go on until the cost is proved least.")
    limits: dict[str, dict[str, Any]] | None = Field(
        None, description="For this person, by feature: `change`, `max_change`, `range`, `values` or `end`."
    )
    like: bool = Field(False, description="Stay near one of the people uploaded with the model who gets the target.")
    within: Amount | None = Field(None, gt=0, description="How near. By default, as they are to each other.")
    max_changes: int | None = Field(None, ge=0, strict=True, description="Change at most this many features.")
    also: list[ModelName] = Field([], max_length=MAX_FURTHER_MODELS, description="Further models that must agree.")

    @field_validator("limits", mode="before")
    @classmethod
    def _up_to_the_first_fault(cls, limits: Any) -> Any:
        """Pydantic would describe every bad entry, which for a large body holds up the event loop."""
        entries = limits.items() if isinstance(limits, dict) else ()
        return next(({name: limit} for name, limit in entries if not isinstance(limit, dict)), limits)

    @model_validator(mode="before")
    @classmethod
    def _one_as_list(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        return body | {name: [body[name]] for name in ("also", "vary") if isinstance(body.get(name), str)}


class GenerateBody(PlanQuestion):
    delta: Amount | None = Field(None, description="The noise that the plan must survive.")
    budget: Amount | None = Field(None, description="In place of `delta`: the most robust plan within this cost.")
    kind: Kind = "counterfactual"
    vary: list[str] = Field([], fail_fast=True, description="For a semi-factual: NAME, NAME:up or NAME:down.")
    radius: bool = Field(False, description="Also find the plan's radius.")
    count: int = Field(1, ge=1, le=100, description="Up to this many plans, which change different features.")
    bands: bool = Field(False, description="Widen the room around each change as far as can be proved.")
    letter: bool = Field(False, description="Add the notice to the applicant, as `letter` and `letter_html`.")


class ReasonsBody(PointQuestion):
    delta: Amount = Field(0.0, description="The noise that `enough` must survive.")


class FrontierBody(PlanQuestion):
    deltas: list[Amount] | None = Field(None, min_length=1, max_length=100, description="Where to sample the curve.")
