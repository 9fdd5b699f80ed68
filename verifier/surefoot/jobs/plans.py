"""Questions about what one person can do: a plan, a semi-factual, and cost against δ."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from surefoot.choices import Kind
from surefoot.claims.classifier import Classifier, classifier_for
from surefoot.engine.settings import Settings
from surefoot.errors import InputError
from surefoot.explain.bands import with_bands
from surefoot.explain.results import FrontierResult, PlanResult
from surefoot.explain.semifactual import semifactual
from surefoot.features.actions import with_limits
from surefoot.features.feature import Point
from surefoot.features.file import MAX_FEATURES
from surefoot.jobs.job import Question, Row, wanted_class
from surefoot.jobs.options import amount, choice, count

if TYPE_CHECKING:
    from surefoot.plans.task import Task

MAX_COUNT = 100
MAX_DELTAS = 100
PLAN_SHARE = 0.8
"""The part of the time that a plan gets when its bands must follow."""

DEFAULT_DELTAS = (0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1)


@dataclass(frozen=True, kw_only=True)
class ForPerson(Question[Row]):
    """Plans hold in the other models too, and keep to the person's own `limits`. `optimal` proves their cost least.

    With `like`, or `within`, they lie near one of the main model's people who gets the target.
    """

    point: Any = None
    optimal: bool = False
    limits: Mapping[str, Mapping[str, Any]] | None = None
    like: bool = False
    within: float | None = None
    max_changes: int | None = None

    takes_drift = True

    def __post_init__(self) -> None:
        if self.within is not None:
            object.__setattr__(self, "within", amount("within", self.within))
        if self.max_changes is not None:
            object.__setattr__(self, "max_changes", count("max_changes", self.max_changes, MAX_FEATURES, least=0))

    @property
    def needs_plans(self) -> bool:
        return True

    def check_against(self, model: Classifier, *others: Classifier) -> None:
        super().check_against(model, *others)
        if self.needs_plans:
            wanted_class(model, self.target, "A plan needs")
            self._nearness(model)

    def _nearness(self, model: Classifier) -> dict[str, Any]:
        if not self.like and self.within is None:
            return {}
        from surefoot.inputs.people import peers_of

        peers = peers_of(model, model.target(self.target, {}))
        return {"peers": peers, "within": peers.usual_distance if self.within is None else self.within}

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        super().warm_up(model, *others)
        if self.needs_plans:
            from surefoot.plans.search import warm_up

            warm_up([model, *others])
            if self.options.certificate:
                from surefoot.plans import evidence

                evidence.warm_up(model, *others)

    def task(self, model: Classifier, others: Sequence[Classifier], delta: float, budget: float = math.inf) -> "Task":
        """The other models are read under the main one's features."""
        from surefoot.plans.task import Task

        asked: dict[str, Any] = self._nearness(model) | {"limits": self.limits or {}, "max_changes": self.max_changes}
        model, point = model.read(self.point)
        models = _under_its_features(model, others)
        targets = tuple(each.class_index(model.classes[model.target(self.target, point)]) for each in models)
        features = with_limits(model.features, self.limits, self.max_changes)
        return Task(models, targets, features, point, delta, self.options.noise, budget, **asked)


@dataclass(frozen=True, kw_only=True)
class Generate(ForPerson[PlanResult]):
    """A plan that is proved robust at `delta`, or the most robust one within a `budget`; or a semi-factual.

    `count` asks for that many plans in all, and `radius` for each one's own radius. The search also starts from `near`.
    A semi-factual moves the features in `vary`. `bands` widens the room around each plan as far as can be proved.
    """

    kind: Kind = "counterfactual"
    delta: float | None = None
    budget: float | None = None
    radius: bool = False
    count: int = 1
    vary: str | Sequence[str] | None = None
    near: Point | None = None
    bands: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        choice("kind", self.kind, Kind)
        if self.kind == "semifactual":
            _refuse_for_semifactual(budget=self.budget is not None, optimal=self.optimal, count=self.count != 1)
            _refuse_for_semifactual(within=self.within is not None, max_changes=self.max_changes is not None)
            _refuse_for_semifactual(like=self.like, bands=self.bands)
        elif self.vary:
            raise InputError("vary applies to kind 'semifactual' only. Leave it out.", "vary")
        elif (self.delta is None) == (self.budget is None):
            message = "Give either delta, the noise that the plan must survive, or budget, the most it may cost."
            raise InputError(message, "delta")
        given = "delta" if self.budget is None else "budget"
        object.__setattr__(self, given, amount(given, getattr(self, given)))
        object.__setattr__(self, "count", count("count", self.count, MAX_COUNT))

    @property
    def needs_plans(self) -> bool:
        return self.kind == "counterfactual"

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> PlanResult:
        if not self.bands:
            return self.plain(settings, model, *others)
        return self.banded(self.plain(settings.share(PLAN_SHARE), model, *others), settings, model, *others)

    def banded(self, plan: PlanResult, settings: Settings, model: Classifier, *others: Classifier) -> PlanResult:
        """The plan and its alternatives with their bands. They share the time."""
        model, person = model.read(self.point)
        models, plans = _under_its_features(model, others), plan.alternatives
        if plans:
            shares = (settings.share(1 / left) for left in range(len(plans) + 1, 1, -1))
            plans = [with_bands(one, models, person, self.options.noise, next(shares)) for one in plans]
        return with_bands(replace(plan, alternatives=plans), models, person, self.options.noise, settings)

    def plain(self, settings: Settings, model: Classifier, *others: Classifier) -> PlanResult:
        delta, limits, radius = self.delta or 0.0, self.limits, self.radius
        if self.kind == "semifactual":
            _refuse_for_semifactual(also=others)
            model, point = model.read(self.point)
            noise = self.options.noise
            return semifactual(
                model, point, settings, delta=delta, noise=noise, vary=self.vary, limits=limits, radius=radius
            )
        from surefoot.plans.generate import generate

        task = self.task(model, others, delta, math.inf if self.budget is None else self.budget)
        return generate(task, settings, optimal=self.optimal, radius=radius, count=self.count, near=self.near)

    def unknown(self, reason: str, model: Classifier | None = None) -> PlanResult:
        return PlanResult(status="unknown", kind=self.kind, delta=self.delta, reason=reason)


@dataclass(frozen=True, kw_only=True)
class Frontier(ForPerson[FrontierResult]):
    """A plan for each of `deltas`, or of the usual ones. They share the time-out."""

    deltas: Iterable[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        deltas = [amount("deltas", delta) for delta in (DEFAULT_DELTAS if self.deltas is None else self.deltas)]
        if not 1 <= len(deltas) <= MAX_DELTAS:
            raise InputError(f"deltas must list from 1 to {MAX_DELTAS} values, not {len(deltas)}.", "deltas")
        object.__setattr__(self, "deltas", deltas)

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> FrontierResult:
        from surefoot.plans.generate import frontier

        plans = frontier(self.task(model, others, 0.0), settings, list(self.deltas or ()), optimal=self.optimal)
        return FrontierResult(plans=[replace(plan, id=self.id) for plan in plans])

    def unknown(self, reason: str, model: Classifier | None = None) -> FrontierResult:
        return FrontierResult(reason=reason)


def _under_its_features(model: Classifier, others: Sequence[Classifier]) -> tuple[Classifier, ...]:
    return model, *(classifier_for(other.file, model.features).drifting(model.drift) for other in others)


def _refuse_for_semifactual(**options: object) -> None:
    for name, given in options.items():
        if given:
            raise InputError(f"{name} applies to plans, not to semi-factuals. Leave it out.", name)
