"""Questions about one point: its decision, whether it is robust, and its radius."""

import math
from dataclasses import dataclass
from typing import Any

from surefoot.choices import DEFAULT_TOLERANCE
from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import Settings
from surefoot.explain.check import check, check_result
from surefoot.explain.radius import radius
from surefoot.explain.results import CheckResult, RadiusResult
from surefoot.features.feature import Point
from surefoot.features.points import read_point
from surefoot.graph.query import Proved, Unknown
from surefoot.inputs.feasibility import problems
from surefoot.jobs.job import Question, Row
from surefoot.jobs.options import amount


def decide(model: Classifier, given: Any) -> dict[str, Any]:
    """The class that the model gives a point, and whether a person could be there. This proves nothing."""
    model.require_classes()
    model, point = model.read(given)
    decided, faults = model.decide(point), problems(model.features, point)
    return {
        "class": None if decided is None else model.classes[decided],
        "favourable": None if model.favourable is None else decided == model.favourable,
        "feasible": not faults,
        "problems": faults,
    }


@dataclass(frozen=True, kw_only=True)
class AroundPoint(Question[Row]):
    """The points are as the caller gave them. `original` serves noise "changed"."""

    point: Any = None
    original: Any = None

    takes_drift = True

    def read(self, model: Classifier) -> tuple[Classifier, Point, int, Point | None]:
        model, point = model.read(self.point)
        original = None if self.original is None else read_point(model.features, self.original)
        return model, point, model.target(self.target, point), original


@dataclass(frozen=True, kw_only=True)
class Check(AroundPoint[CheckResult]):
    """Does every input within noise `delta` of the point get the target?"""

    delta: float

    search_share = 1.0  # A search that is cut short has nothing to check.

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", amount("delta", self.delta))

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> CheckResult:
        model, point, target, original = self.read(model)
        noise = self.options.noise
        return check(model, point, settings, delta=self.delta, target=target, noise=noise, original=original)

    def unknown(self, reason: str, model: Classifier | None = None) -> CheckResult:
        if model is None:
            return CheckResult(verdict="unknown", delta=self.delta, target=self.target, feasible=None, reason=reason)  # type: ignore[arg-type]
        model, point, target, _ = self.read(model)
        return check_result(model, point, self.delta, target, Unknown(reason))


@dataclass(frozen=True, kw_only=True)
class Radius(AroundPoint[RadiusResult]):
    """The largest δ at which the point is robust, as a bracket at most `tolerance` wide.

    `known` is a δ that is already proved, with its proof. The search, apart from its check, takes at most `patience`.
    """

    tolerance: float = DEFAULT_TOLERANCE
    known: tuple[float, Proved] | None = None
    patience: float = math.inf

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerance", amount("tolerance", self.tolerance, positive=True))

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> RadiusResult:
        model, point, target, original = self.read(model)
        asked: dict[str, Any] = {"tolerance": self.tolerance, "noise": self.options.noise, "known": self.known}
        return radius(model, point, settings.at_most(self.patience), target=target, original=original, **asked)

    def unknown(self, reason: str, model: Classifier | None = None) -> RadiusResult:
        target = self.target if model is None else model.classes[self.read(model)[2]]
        return RadiusResult(proved=None, refuted=None, target=target, reason=reason)  # type: ignore[arg-type]
