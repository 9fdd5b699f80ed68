"""What the jobs return: the same row from Python, the command line and HTTP."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic.json_schema import SkipJsonSchema

from surefoot.explain.flat import html_table
from surefoot.features.feature import Point, Value

Evidence: TypeAlias = Literal["proof", "solver"]
Changes: TypeAlias = dict[str, dict[str, float | int | str | None]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Certifiable:
    """An answer, or a part of one, that may get a `certificate`. `reason` says why it is unknown or unfinished.

    A search leaves a `_draft`, and `jobs.certify` turns that into the certificate. If the checker does not accept it,
    the answer is the `_fallback`, a weaker one, or else it is `withdrawn`. `_parts` names the fields that hold more.
    """

    reason: str | None = None
    certificate: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    _draft: Annotated[Any, SkipJsonSchema()] = field(default=None, repr=False, compare=False)
    _fallback: Annotated[Any, SkipJsonSchema()] = field(default=None, repr=False, compare=False)

    _parts: ClassVar[tuple[str, ...]] = ()

    def withdrawn(self) -> Self:
        """The answer without all that its draft claims."""
        return self


@dataclass(frozen=True, kw_only=True)
class Result(Certifiable):
    """One row's answer. Its `certificate` is there on request, beside the row."""

    id: int | str = 1
    seconds: float = 0.0

    _on_request: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON, without its certificate."""
        shared = {item.name for item in fields(Result)}
        names = ["id", *(item.name for item in fields(self) if item.name not in shared), "reason", "seconds"]
        row = {name: _plain(getattr(self, name)) for name in names}
        return {name: value for name, value in row.items() if value is not None or name not in self._on_request}

    def _repr_html_(self) -> str:
        return html_table([self.to_dict()], 1)


@dataclass(frozen=True, kw_only=True)
class BadRow(Result):
    """A row of a table that could not be read or answered."""

    error: str

    _on_request = ("reason",)


@dataclass(frozen=True, kw_only=True)
class CheckResult(Result):
    """Whether the whole noise box gets `target`. `feasible` says, apart from that, whether the point could be real.

    Under drift, `model_changes` are those of the model that the counterexample flips: a sign for each weight.
    """

    verdict: Literal["robust", "not_robust", "unknown"]
    delta: float
    target: str
    counterexample: Point | None = None
    model_changes: dict[str, str] | None = None
    evidence: Evidence | None = None
    feasible: bool = True
    problems: list[str] = field(default_factory=list)

    _on_request = ("model_changes",)

    def withdrawn(self) -> Self:
        return replace(self, verdict="unknown", counterexample=None, model_changes=None, evidence=None)


@dataclass(frozen=True, kw_only=True)
class RadiusResult(Result):
    """Robust at `proved`, with a counterexample at `refuted`. The search goes no further than `cap`.

    `reason` is None exactly when the bracket is finished: within the tolerance, or proved at `cap`, or refuted at 0.
    """

    proved: float | None
    refuted: float | None
    target: str
    counterexample: Point | None = None
    model_changes: dict[str, str] | None = None
    evidence: Evidence | None = None
    cap: float | None = None

    _on_request = ("model_changes",)

    def withdrawn(self) -> Self:
        return replace(self, proved=None, evidence=None)


@dataclass(frozen=True, kw_only=True)
class PlanResult(Result):
    """A plan or a semi-factual. `changes` is {name: {"from": ..., "to": ...}} for the features that move.

    `evidence` is what the plan's robustness, or `none_exists`, rests on; `optimality_evidence` is what the bound on
    its cost rests on, and `upper_bound_evidence` that on δ under a budget. `blocking_limit` is a limit whose lifting
    gives a plan where none exists. A semi-factual has
    `ranges`, and the `fraction` of their room that its features go; or, where none exists, a `counterexample`.
    `wait` is in the feature file's units of time. `distance` is that to the nearest peer, and at most `within`.
    `bands` is {name: [low, high]}: the target holds with these features anywhere there, all at once.
    """

    status: Literal["found", "none_exists", "unknown"]
    kind: Literal["counterfactual", "semifactual"] = "counterfactual"
    target: str | None = None
    point: Point | None = None
    changes: Changes = field(default_factory=dict)
    delta: float | None = None
    cost: float | None = None
    cost_lower_bound: float = 0.0
    optimal: bool = False
    evidence: Evidence | None = None
    optimality_evidence: Evidence | None = None
    wait: int | None = None
    distance: float | None = None
    within: float | None = None
    delta_upper_bound: float | None = None
    upper_bound_evidence: Evidence | None = None
    blocking_limit: dict[str, Any] | None = None
    ranges: dict[str, list[Value]] | None = None
    bands: dict[str, list[Value]] | None = None
    fraction: float | None = None
    counterexample: Point | None = None
    radius: RadiusResult | None = None
    alternatives: list[PlanResult] | None = None

    _on_request = ("upper_bound_evidence", "ranges", "bands", "fraction", "counterexample", "radius", "alternatives")
    _parts: ClassVar[tuple[str, ...]] = ("radius", "alternatives")

    def withdrawn(self) -> Self:
        return type(self)(status="unknown", kind=self.kind, target=self.target, delta=self.delta)


@dataclass(frozen=True, kw_only=True)
class FrontierResult(Result):
    """Cost against δ: one of `plans` for each δ, in the order in which they were given."""

    plans: list[PlanResult] = field(default_factory=list)

    _parts = ("plans",)


@dataclass(frozen=True, kw_only=True)
class ProtectedResult(Result):
    """Whether other values of the protected features alone change the `decision`. None, with a `reason`, is unknown."""

    decision: str | None = None
    depends_on_protected: bool | None = None
    counterexample: Point | None = None
    evidence: Evidence | None = None

    def withdrawn(self) -> Self:
        return type(self)(decision=self.decision)


@dataclass(frozen=True, kw_only=True)
class _OnPerson(Result):
    """Repeats what `protected` says, which is a part so that it has a certificate of its own."""

    decision: str | None = field(init=False)
    depends_on_protected: bool | None = field(init=False)
    protected: ProtectedResult = field(default_factory=ProtectedResult)

    def __post_init__(self) -> None:
        for name in (one.name for one in fields(self) if not one.init):
            object.__setattr__(self, name, getattr(self.protected, name))


@dataclass(frozen=True, kw_only=True)
class ReasonsResult(_OnPerson):
    """`reasons` are {feature, value, typical, points}, most important first.

    `enough` names a smallest set of features whose typical values give `target` under noise `delta`; `evidence` and
    `certificate` are for that. It is None if no four do, unless a `reason` says that the search is unfinished.
    """

    counterexample: Point | None = field(init=False)
    target: str | None = None
    delta: float = 0.0
    reasons: list[dict[str, Any]] = field(default_factory=list)
    enough: list[str] | None = None
    evidence: Evidence | None = None

    _parts = ("protected",)


@dataclass(frozen=True, kw_only=True)
class NoticeResult(_OnPerson, PlanResult):
    """A plan, and what else a notice states. There is no `letter` where it is `withheld`, which says why.

    `reasons` is None where none are due: the person has the target, or the model has no table of people.
    """

    reasons: list[dict[str, Any]] | None = None
    withheld: str | None = None
    letter: str | None = None
    letter_html: str | None = None

    _parts = (*PlanResult._parts, "protected")


def changes_between(original: Point, point: Point) -> Changes:
    return {name: {"from": original[name], "to": value} for name, value in point.items() if value != original[name]}


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
