"""The cheapest plan, where a task falls into cases that are searched one by one: a peer each, or a wait each."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.features.feature import Point
from surefoot.features.waiting import longest_wait
from surefoot.graph.layers import Floats
from surefoot.plans import search
from surefoot.plans.near_peers import cost_bounds, ranked, towards
from surefoot.plans.task import Answer, Effort, Plan, Task

PEERS_TRIED, WAITS_TRIED = 4, 32
"""The cases in which a quick search looks for a cheaper plan, once it has one."""

BRIEF_CASES = 12
"""How many more cases a search that need not be complete tries in vain."""

CLOSE_ENOUGH = 1 - 9.5e-4
"""A case is settled once its bound is this share of the best cost: just inside the 0.1% that `optimal` allows."""


def cheapest(
    task: Task,
    settings: Settings,
    effort: Effort,
    *,
    seeds: Sequence[Point] = (),
    plan: Plan | None = None,
    any_plan: bool = False,
) -> Answer:
    """As `search.cheapest`, for a task that may also have drift, peers or a wait to choose."""
    state = Search(settings, effort, seeds, plan, any_plan)
    if task.classifier.drift:
        from surefoot.plans.drift import under_drift

        return under_drift(task, state)
    return state.without_drift(task)


@dataclass
class Search:
    """`plan` is the best so far, and cuts off the search in every later case."""

    settings: Settings
    effort: Effort
    seeds: Sequence[Point]
    plan: Plan | None
    any_plan: bool
    reason: str | None = field(default=None, init=False)

    def without_drift(self, task: Task) -> Answer:
        return self.over_waits(task) if task.peers is None else self.near_peers(task)

    def plainly(self, task: Task) -> Answer:
        return search.cheapest(
            task, self.settings, self.effort, seeds=self.seeds, plan=self.plan, any_plan=self.any_plan
        )

    def over_waits(self, task: Task) -> Answer:
        """Moves hold the wait, unless a feature that ages has moves of its own: those start where the wait ends."""
        longest = longest_wait(task.features, task.original)
        if not longest or all(feature.change == "none" for feature in task.features.ageing):
            return self.plainly(task)
        coarse_first = sorted(range(longest + 1), key=lambda wait: (0 < wait < longest, -(wait & -wait)))
        bounds = np.arange(longest + 1, dtype=np.float64) * task.features.time.cost
        return self._among(
            task, bounds, coarse_first, lambda wait, by: by.plainly(replace(task, wait=wait)), WAITS_TRIED
        )

    def near_peers(self, task: Task) -> Answer:
        """Every plan lies near some one peer. The search without peers bounds them all, and may settle it at once."""
        peers, bounds = task.peers, cost_bounds(task, task.original)
        assert peers is not None
        if bounds.min() == math.inf:
            return Answer(self.plan, math.inf if self.plan is None else 0.0)
        for effort in sorted({min(self.effort, Effort.GOOD), self.effort}):
            free = replace(self, settings=self.settings.share(0.4), effort=effort).over_waits(replace(task, peers=None))
            bounds = np.maximum(bounds, free.lower_bound)
            if free.plan is None or not task.allows(free.plan.point):
                break
            self.plan = free.plan
            if effort == self.effort and free.reason is None:
                return Answer(self.plan, float(bounds.min()))
        start = task.original if free.plan is None else free.plan.point

        def case(peer: int, inner: Search) -> Answer:
            own = replace(task, peers=peers.only([peer]))
            return replace(inner, seeds=[*inner.seeds, towards(own, start)]).over_waits(own)

        return self._among(task, bounds, ranked(task, bounds, start), case, PEERS_TRIED)

    def _among(
        self, task: Task, bounds: Floats, order: Iterable[int], case: Callable[[int, "Search"], Answer], tries: int
    ) -> Answer:
        """A brief search of the cases in turn, then complete ones if need be. Each raises its own of the `bounds`."""
        bounds, order = np.where(bounds > task.most, math.inf, bounds), np.asarray(order)
        complete = self.effort >= Effort.GOOD
        for effort in sorted({min(self.effort, Effort.BRIEF), self.effort}):
            waiting, tried = order[bounds[order] < self._cutoff], 0
            for done, at in enumerate(waiting):
                if self.plan is None:
                    enough = not complete and tried >= tries + BRIEF_CASES
                else:
                    enough = self.any_plan or effort == Effort.GOOD or (effort < Effort.GOOD and tried >= tries)
                if enough or self.settings.remaining <= 0:
                    break
                if bounds[at] < self._cutoff:
                    time_left = self.settings.share(max(0.25, 1 / (len(waiting) - done)))
                    answer = case(int(at), replace(self, settings=time_left, effort=effort))
                    self.plan, bounds[at], tried = (
                        answer.plan or self.plan,
                        max(bounds[at], answer.lower_bound),
                        tried + 1,
                    )
                    self.reason = answer.reason if answer.reason and bounds[at] < self._cutoff else self.reason
        lower = float(bounds.min())
        if lower >= self._cutoff or (self.plan is not None and self.effort < Effort.OPTIMAL):
            return Answer(self.plan, lower)
        return Answer(self.plan, lower, TIMED_OUT if self.settings.remaining <= 0 else self.reason or TIMED_OUT)

    @property
    def _cutoff(self) -> float:
        return math.inf if self.plan is None else self.plan.cost * CLOSE_ENOUGH
