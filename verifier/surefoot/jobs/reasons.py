"""Why did this person get their decision?"""

from dataclasses import dataclass, replace
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.explain.protected import depends_on_protected
from surefoot.explain.reasons import Mixtures, with_enough
from surefoot.explain.results import ProtectedResult, ReasonsResult
from surefoot.inputs.people import peers_of
from surefoot.jobs.job import Question, wanted_class
from surefoot.jobs.options import amount

PROTECTED_SHARE = 0.5
"""The most of a job's time that the question about protected features may take."""


@dataclass(frozen=True, kw_only=True)
class Reasons(Question[ReasonsResult]):
    """What counts against the person, beside the peers in the model's reference table. `delta` is for `enough`."""

    point: Any = None
    delta: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", amount("delta", self.delta))

    def check_against(self, model: Classifier, *others: Classifier) -> None:
        super().check_against(model, *others)
        peers_of(model, self._target(model))

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> ReasonsResult:
        target = self._target(model)
        typical = peers_of(model, target).typical
        model, person = model.read(self.point)
        protected = depends_on_protected(model, person, settings.share(PROTECTED_SHARE))
        result = ReasonsResult(target=model.classes[target], delta=self.delta, protected=protected)
        mixtures = Mixtures(model, person, typical, target)
        try:
            result = replace(result, reasons=mixtures.reasons(settings))
            return with_enough(result, mixtures, self.delta, self.options.noise, settings)
        except TimeoutError:
            return replace(result, reason=TIMED_OUT)

    def unknown(self, reason: str, model: Classifier | None = None) -> ReasonsResult:
        return ReasonsResult(delta=self.delta, reason=reason)

    def _target(self, model: Classifier) -> int:
        return wanted_class(model, self.target, "Reasons need")


@dataclass(frozen=True, kw_only=True)
class Protected(Question[ProtectedResult]):
    """Would other values of the protected features alone change the person's decision?"""

    point: Any = None

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> ProtectedResult:
        return depends_on_protected(*model.read(self.point), settings)

    def unknown(self, reason: str, model: Classifier | None = None) -> ProtectedResult:
        return ProtectedResult(reason=reason)
