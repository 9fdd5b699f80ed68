"""What a runner needs to know of a job, and the steps that every question goes through."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, Self, TypeVar

from surefoot.claims.classifier import Classifier, drift_spans
from surefoot.engine import solve
from surefoot.engine.settings import Settings
from surefoot.errors import InputError
from surefoot.explain.results import Result
from surefoot.jobs.certify import certify
from surefoot.jobs.options import Options

Answer = TypeVar("Answer")
Row = TypeVar("Row", bound=Result)


@dataclass(frozen=True, kw_only=True)
class Job(ABC, Generic[Answer]):
    """A request, as plain data that a worker can be sent. The models come apart from it: the main one, then others."""

    options: Options = field(default_factory=Options)

    @property
    def seconds(self) -> float:
        """How long it takes at most. A worker that is still at it a little later is stopped."""
        return self.options.seconds

    def lasting(self, seconds: float) -> Self:
        return replace(self, options=replace(self.options, timeout=seconds))

    def check_against(self, model: Classifier, *others: Classifier) -> None:
        """Raise, once, what would otherwise be the error of every row."""

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        """Load all that `answer` will need, off the clock."""

    @abstractmethod
    def answer(self, model: Classifier, *others: Classifier) -> Answer: ...

    @abstractmethod
    def unknown(self, reason: str, model: Classifier | None = None) -> Answer:
        """The answer when the work was lost. A server, which loads no model itself, asks without one."""

    def give_up(self, reason: str, model: Classifier, *others: Classifier) -> Answer:
        """The same, from a worker, which has all the models."""
        return self.unknown(reason, model)


def wanted_class(model: Classifier, target: str | int | None, who_needs: str) -> int:
    """The target, or else the favourable class."""
    if target is not None:
        return model.class_index(target)
    if model.favourable is None:
        advice = f"Name one of {', '.join(map(repr, model.classes[:12]))}, or set `favourable` in the feature file."
        raise InputError(f"{who_needs} a target. {advice}", "target")
    return model.favourable


@dataclass(frozen=True, kw_only=True)
class Question(Job[Row]):
    """A job for the engine. `target` is the name of a class."""

    id: int | str = 1
    target: str | int | None = None

    search_share: ClassVar[float] = 0.75
    """The part of the time that the search gets when the checker must follow it."""

    takes_drift: ClassVar[bool] = False

    def check_against(self, model: Classifier, *others: Classifier) -> None:
        model.require_classes()
        if self.options.drift and not self.takes_drift:
            raise InputError("drift applies to checks, radii and plans only. Leave it out.", "drift")
        for each in (model, *others) if self.options.drift else ():
            drift_spans(each.file, each.features, float(self.options.drift))
        if self.target is not None:
            model.class_index(self.target)

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        for each in (model, *others):
            solve.warm_up(each.space.network, self.options.engine, self.options.solver)

    def answer(self, model: Classifier, *others: Classifier) -> Row:
        self.check_against(model, *others)
        self.warm_up(model, *others)
        model, *rest = (each.drifting(float(self.options.drift)) for each in (model, *others))
        start, settings = time.perf_counter(), self.options.start()
        result = self.search(settings.share(self.search_share) if settings.proof else settings, model, *rest)
        return replace(certify(result, settings.deadline), id=self.id, seconds=time.perf_counter() - start)

    @abstractmethod
    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> Row:
        """The result, with drafts in place of certificates."""
