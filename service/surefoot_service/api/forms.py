"""The forms that start a record."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from surefoot.choices import DEFAULT_TIMEOUT, Engine, Noise, Solver
from surefoot_service.api import limits
from surefoot_service.api.bodies import Body, ModelName
from surefoot_service.api.uploads import OptionalFile, RequiredFile

_Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Filled = BeforeValidator(lambda parts: [part for part in parts if part != ""])
_Listed = BeforeValidator(lambda parts: [one for part in parts for one in str(part).split(",") if one])


class RecordForm(Body):
    """`uploads` names its files, the main one first, and `further` the field that has its further models."""

    model: ModelName
    encoding: str | None = Field(None, max_length=40, examples=[""], description="Of the files, such as cp1250.")
    target: str | None = Field(None, examples=[""], description="By default the favourable class.")
    target_range: str | None = Field(None, max_length=200, examples=[""], description="For a regressor: LOW HIGH.")
    engine: Engine = "auto"
    solver: Solver = "highs"
    timeout: float = Field(DEFAULT_TIMEOUT, ge=0, le=limits.MAX_TIMEOUT, description="Seconds for each row.")

    record: ClassVar[str]
    uploads: ClassVar[tuple[str, ...]] = ("points",)
    further: ClassVar[str] = ""


class AuditForm(RecordForm):
    explanations: RequiredFile = Field(description="A table, or Alibi's or DiCE's JSON.")
    originals: OptionalFile = Field(None, description="The applicants whom the explanations are for.")
    scaler: OptionalFile = Field(None, description="For explanations in scaled units.")
    trust_units: bool = Field(False, description="Judge values even if they look wrongly scaled.")
    delta: float = Field(ge=0, allow_inf_nan=False, examples=[0.02])
    kind: Literal["counterfactual", "semifactual", ""] = Field("", description="By default, what the file says.")
    repair: bool = Field(False, description="Add the nearest proved plan to each failure.")
    by: str | None = Field(None, max_length=200, examples=[""], description="A column to break the figures down by.")
    noise: Noise = "all"

    record = "audit"
    uploads = ("explanations", "originals", "scaler")


class _PeopleForm(RecordForm):
    points: RequiredFile = Field(description="A table of applicants.")
    by: Annotated[list[str], _Filled] = Field([], description="Columns to break the figures down by.")


class PortfolioForm(_PeopleForm):
    delta: _Size = Field(examples=[0.02])
    later: Annotated[list[ModelName], _Filled] = Field([], max_length=limits.MAX_FURTHER_MODELS)
    deltas: Annotated[list[_Size], _Listed] = Field([], description="The curve's. By default from 0 to 3 × `delta`.")
    sample: int | None = Field(None, ge=0, description="How many of the refused the curve is of.")
    optimal: bool = Field(False, description="Go on until each cost is proved least.")
    like: bool = Field(False, description="Stay near one of the people uploaded with the model who gets the target.")
    within: _Size | None = Field(None, description="How near. By default, as they are to each other.")
    max_changes: int | None = Field(None, ge=0, description="Change at most this many features.")
    drift: _Size = Field(0.0, description="Hold for every model whose weights each differ by up to this share.")
    noise: Noise = "all"

    record = "portfolio"
    further = "later"


class ComparisonForm(_PeopleForm):
    new: ModelName = Field(min_length=1, description="The model that may replace `model`.")
    delta: _Size | None = Field(None, description="Also prove whose decision holds in both under this noise.")

    record = "comparison"
    further = "new"
