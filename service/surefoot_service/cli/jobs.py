"""What `check`, `radius` and `generate` each do with one row. A job is plain data, so that workers can be sent it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal

from surefoot import Model
from surefoot.errors import InputError
from surefoot.explain.options import amount
from surefoot.explain.results import CheckResult, PlanResult, RadiusResult, Result
from surefoot.features.actions import with_limits
from surefoot.features.points import problems
from surefoot_service.cli.common import load_model
from surefoot_service.cli.limits import limits_in_row, parse_limits
from surefoot_service.cli.tasks import Task, with_deltas


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """`activity` labels the progress bar, and `columns` gives the table's headings with their widths."""

    options: dict[str, Any]
    target: str | None

    activity: ClassVar[str]
    columns: ClassVar[dict[str, int]]

    def validate(self, model: Model) -> None:
        """Raise, once, what would otherwise be the error of every row."""
        if self.target is not None:
            model.classifier.class_index(self.target)

    def warm_up(self) -> None:
        """Load all that the job will need, before a worker's hard deadline starts to run."""
        from surefoot.engine.solve import warm_up

        warm_up()

    def completed(self, tasks: Iterator[Task]) -> Iterator[Task]:
        """The tasks with what the command's options add to their rows."""
        return tasks

    @abstractmethod
    def answer(self, model: Model, task: Task) -> list[Result]: ...

    @abstractmethod
    def unknown(self, model: Model, task: Task, reason: str) -> Result:
        """The result for a row whose work was lost."""

    def _target_name(self, model: Model, task: Task) -> str:
        classifier, point = model.classifier.read(task.point)
        return model.classes[classifier.target(self.target, point)]


@dataclass(frozen=True, kw_only=True)
class CheckJob(Job):
    delta: float | None

    activity = "Checking"
    columns: ClassVar = {"verdict": 10, "δ": 9, "target": 8}

    def validate(self, model: Model) -> None:
        super().validate(model)
        _validate_amounts(delta=self.delta)

    def completed(self, tasks: Iterator[Task]) -> Iterator[Task]:
        return with_deltas(tasks, self.delta)

    def answer(self, model: Model, task: Task) -> list[Result]:
        assert task.delta is not None
        return [model.check(task.point, task.delta, target=self.target, original=task.original, **self.options)]

    def unknown(self, model: Model, task: Task, reason: str) -> Result:
        faults = problems(model.classifier.read(task.point)[0].features, task.point)
        return CheckResult(
            verdict="unknown",
            delta=task.delta or 0.0,
            target=self._target_name(model, task),
            feasible=not faults,
            problems=faults,
            reason=reason,
        )


@dataclass(frozen=True, kw_only=True)
class RadiusJob(Job):
    tolerance: float

    activity = "Measuring"
    columns: ClassVar = {"radius": 10, "proved": 9, "refuted": 9, "target": 8}

    def validate(self, model: Model) -> None:
        super().validate(model)
        amount("tolerance", self.tolerance, positive=True)

    def answer(self, model: Model, task: Task) -> list[Result]:
        return [model.radius(task.point, self.tolerance, target=self.target, original=task.original, **self.options)]

    def unknown(self, model: Model, task: Task, reason: str) -> Result:
        return RadiusResult(proved=None, refuted=None, target=self._target_name(model, task), reason=reason)


@dataclass(frozen=True, kw_only=True)
class GenerateJob(Job):
    """With `frontier`, a row gets one plan for each of `deltas`; or for each of the usual ones, if that is None."""

    kind: Literal["counterfactual", "semifactual"] = "counterfactual"
    delta: float | None = None
    budget: float | None = None
    optimal: bool = False
    radius: bool = False
    count: int = 1
    vary: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    limits_column: str | None = None
    frontier: bool = False
    deltas: tuple[float, ...] | None = None

    activity = "Planning"
    columns: ClassVar = {"status": 7, "δ": 7, "cost": 7}

    def validate(self, model: Model) -> None:
        super().validate(model)
        _validate_amounts(delta=self.delta, budget=self.budget)
        for delta in self.deltas or ():
            amount("deltas", delta)
        if self.kind == "counterfactual" and self.target is None and model.features.favourable is None:
            raise InputError(
                f"A plan needs a class to reach. Give --target: {', '.join(model.classes[:12])}.", "target"
            )
        limits = parse_limits(self.limits)
        if not model.features.unnamed:
            with_limits(model.features, limits)
        self._others(model)

    def warm_up(self) -> None:
        super().warm_up()
        if self.kind == "counterfactual":
            from surefoot.explain.plans import warm_up

            warm_up()

    def completed(self, tasks: Iterator[Task]) -> Iterator[Task]:
        return tasks if self.frontier or self.budget is not None else with_deltas(tasks, self.delta)

    def answer(self, model: Model, task: Task) -> list[Result]:
        own = [] if self.limits_column is None else limits_in_row(task.extra, self.limits_column)
        limits = parse_limits([*self.limits, *own]) or None
        shared: dict[str, Any] = self.options | {
            "target": self.target,
            "optimal": self.optimal,
            "also": self._others(model),
        }
        if self.frontier:
            return list(model.frontier(task.point, self.deltas, limits=limits, **shared))
        plan = model.generate(
            task.point,
            task.delta if self.budget is None else None,
            kind=self.kind,
            budget=self.budget,
            radius=self.radius,
            count=self.count,
            vary=self.vary or None,
            limits=limits,
            **shared,
        )
        return [plan]

    def unknown(self, model: Model, task: Task, reason: str) -> Result:
        delta = None if self.frontier or self.budget is not None else task.delta
        return PlanResult(status="unknown", kind=self.kind, delta=delta, reason=reason)

    def _others(self, model: Model) -> list[Model]:
        return [_further_model(name, model) for name in self.also]


@lru_cache(maxsize=64)
def _further_model(name: str, main: Model) -> Model:
    return load_model(name, main.features)


def _validate_amounts(**amounts: float | None) -> None:
    for name, value in amounts.items():
        if value is not None:
            amount(name, value)
