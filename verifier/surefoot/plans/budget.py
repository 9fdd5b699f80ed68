"""The most robust plan within a budget, by binary search on δ."""

import math
from dataclasses import dataclass, replace

import numpy as np

from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.plans.cases import cheapest
from surefoot.plans.task import Answer, Effort, Plan, Task

TOLERANCE = 1e-4
FIRST_DELTA = 0.02
ENDLESS_CAP = 1e6
"""The largest δ that is tried when a noisy feature has no range."""


@dataclass
class _Bracket:
    """`plan` is proved at its own δ. No plan within the budget is robust at `upper`."""

    task: Task
    plan: Plan
    upper: float = math.inf
    reason: str | None = None

    @property
    def tolerance(self) -> float:
        return max(TOLERANCE, 1e-6 * self.plan.delta)

    def probe(self, delta: float, settings: Settings, effort: Effort) -> bool:
        """Whether the search at δ moved either end. Only a proof that no plan exists moves the upper one."""
        answer = cheapest(replace(self.task, delta=delta), settings, effort, seeds=[self.plan.point], any_plan=True)
        if answer.plan is not None:
            self.plan = answer.plan
        elif answer.none_exists:
            self.upper = delta
        else:
            self.reason = answer.reason
        return answer.plan is not None or answer.none_exists

    def climb(self, cap: float, settings: Settings) -> None:
        """Raise the lower end with brief searches: by doubling, and by halving once one has failed."""
        ceiling = math.inf
        while self.plan.delta < cap and ceiling - self.plan.delta > self.tolerance / 2 and settings.remaining > 0:
            low = self.plan.delta
            delta = min(max(2 * low, FIRST_DELTA), cap) if ceiling == math.inf else (low + ceiling) / 2
            self.probe(delta, settings.share(0.25), Effort.BRIEF)
            ceiling = ceiling if self.plan.delta == delta else delta

    def close(self, cap: float, settings: Settings) -> None:
        """Bring the upper end down with complete searches, which get harder as they near the lower end."""
        undecided = 0.0
        while self.plan.delta < cap and settings.remaining > 0:
            low, top = max(self.plan.delta, undecided), min(self.upper, cap)
            if self.upper - low <= self.tolerance or low >= cap:
                return
            step = (top - low) / 4 if self.upper < math.inf else max(low, FIRST_DELTA) / 4
            delta = min(low + max(step, 0.98 * self.tolerance), top)
            if not self.probe(delta, settings.share(0.5), Effort.GOOD):
                undecided = delta


def most_robust(task: Task, settings: Settings, effort: Effort) -> tuple[Answer, float | None]:
    """The cheapest plan found at the largest δ proved, and a δ beyond which no plan within the budget is robust.

    That bound starts at the δ whose noise covers every range, or at None where there is no such δ.
    """
    task, covering = replace(task, delta=0.0), _covering_delta(task)
    first = cheapest(task, settings, Effort.GOOD, any_plan=True)
    if first.plan is None:
        return first, 0.0 if first.none_exists else covering
    bracket, cap = _Bracket(task, first.plan), covering or ENDLESS_CAP
    bracket.climb(cap, settings.share(0.6))
    bracket.close(cap, settings.share(0.7 if effort == Effort.OPTIMAL else 0.9))
    answer = cheapest(replace(task, delta=bracket.plan.delta), settings, effort, plan=bracket.plan)
    if bracket.plan.delta < cap and bracket.upper - bracket.plan.delta > bracket.tolerance:
        answer = replace(answer, reason=bracket.reason or TIMED_OUT)
    return answer, bracket.upper if bracket.upper < math.inf else covering


def _covering_delta(task: Task) -> float | None:
    """The δ, of at least 1, from which on no noise box grows any further."""
    noisy = [(item, task.original[item.name]) for item in task.features.features if item.noise_scale]
    noisy = [(item, value) for item, value in noisy if not item.holds_code(value)]
    spans = [float(np.ptp([*item.range, value])) / item.noise_scale for item, value in noisy if item.range]
    return max([1.0, *spans]) if len(spans) == len(noisy) else None
