"""All that a notice to one person states. `reports.letter` puts it into words."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import Settings
from surefoot.explain.protected import depends_on_protected
from surefoot.explain.reasons import Mixtures
from surefoot.explain.results import NoticeResult, PlanResult, ProtectedResult
from surefoot.inputs.people import peers_of
from surefoot.jobs.plans import PLAN_SHARE, Generate
from surefoot.jobs.reasons import PROTECTED_SHARE


@dataclass(frozen=True, kw_only=True)
class Notice(Generate):
    """A plan with its bands; the reasons, if the model has a reference table; and whether protected features matter.

    A `plan` that is already proved takes the place of the search.
    """

    plan: PlanResult | None = None

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        super().warm_up(model, *others)
        if model.people is not None and (sought := self._sought(model)) is not None:
            peers_of(model, sought)

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> NoticeResult:
        named, person = model.drifting(0.0).read(self.point)  # The decision is that of the file's own weights.
        protected = depends_on_protected(named, person, settings.share(PROTECTED_SHARE))
        facts: dict[str, Any] = {"protected": protected}
        sought = self._sought(model)
        granted = sought is not None and protected.decision == model.classes[sought]
        if model.people is not None and sought is not None and not granted:
            mixtures = Mixtures(named, person, peers_of(model, sought).typical, sought)
            facts["reasons"] = []
            with suppress(TimeoutError):
                facts["reasons"] = mixtures.reasons(settings)
        plan = self.plan or self.plain(settings.share(PLAN_SHARE), model, *others)
        advice_to_the_approved = granted and plan.kind == "counterfactual" and plan.point != person
        if protected.depends_on_protected is False and not advice_to_the_approved:
            plan = self.banded(plan, settings, model, *others)
        return _notice(plan, facts)

    def unknown(self, reason: str, model: Classifier | None = None) -> NoticeResult:
        return _notice(super().unknown(reason), {"protected": ProtectedResult(reason=reason)})

    def _sought(self, model: Classifier) -> int | None:
        return model.favourable if self.target is None else model.class_index(self.target)


def _notice(plan: PlanResult, facts: dict[str, Any]) -> NoticeResult:
    """The facts stand whatever becomes of the plan's certificate."""
    weaker = plan._draft and _notice(plan._fallback or plan.withdrawn(), facts)
    return replace(NoticeResult(**vars(plan), **facts), _fallback=weaker)
