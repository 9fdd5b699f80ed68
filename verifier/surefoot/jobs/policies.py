"""A whole policy, explained with trees."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import Settings
from surefoot.explain.policy.results import PolicyResult
from surefoot.jobs.job import Question
from surefoot.jobs.options import count

MAX_LEAVES = 10**6

FITTING_SECONDS = 4.0
"""Each tree is fitted once, however short the time-out, and then drawn."""


@dataclass(frozen=True, kw_only=True)
class ExplainPolicy(Question[PolicyResult]):
    """The contrast is a second model; or else `contrast`, which is a path or parsed rules."""

    contrast: Any = None
    data: Any = None
    encoding: str | None = None
    max_leaves: int | None = None
    on_round: Callable[[], None] | None = None

    def __post_init__(self) -> None:
        if self.max_leaves is not None:
            count("max_leaves", self.max_leaves, MAX_LEAVES)

    @property
    def seconds(self) -> float:
        return super().seconds + FITTING_SECONDS

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        super().warm_up(model, *others)
        import_module("surefoot.explain.policy.explain")

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> PolicyResult:
        from surefoot.explain.policy.explain import explain_policy

        given: dict[str, Any] = {"data": self.data, "encoding": self.encoding, "max_leaves": self.max_leaves}
        contrast, on_round = others[0] if others else self.contrast, self.on_round or (lambda: None)
        return explain_policy(model, settings, contrast=contrast, on_round=on_round, **given)

    def unknown(self, reason: str, model: Classifier | None = None) -> PolicyResult:
        return PolicyResult(complete=None, reason=reason)  # type: ignore[arg-type]
