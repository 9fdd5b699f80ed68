"""The cheapest plan and the proof of its cost from one search: that for the proof, which takes up each cheaper plan.

Where it cannot finish in time, it settles for a lower bound.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

from surefoot.claims.moves import NoneWithin
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.features.feature import Point
from surefoot.graph.layers import Relu
from surefoot.plans.cases import cheapest
from surefoot.plans.evidence.search import Ceiling, rule_out
from surefoot.plans.task import Answer, Effort, Plan, Task, prove

BELOW = 1 - 1e-7
"""Whole steps have a cheapest plan, and the ceiling lets in all that are cheaper than the best."""

LARGEST = 500
"""Inputs and ReLUs. Wider networks have a bound of their own."""

WITH_CHECKING = 1.15
"""The search has three quarters of a job's time. So search and checker together can have this multiple of it."""

SECOND_OPINION, ITS_SHARE, FALLS_FROM = 0.2, 0.05, 0.9
"""Of that time: when the usual search gets a turn, in case it is far quicker; how long; when the ceiling falls."""


def cheapest_by_proof(task: Task, settings: Settings, seeds: Sequence[Point]) -> Answer:
    if not _suits(task):
        return cheapest(task, settings, Effort.OPTIMAL, seeds=seeds)
    if (quick := cheapest(task, settings, Effort.GOOD, seeds=seeds)).plan is None or not quick.plan.cost:
        return quick
    ceiling, target = _UnderTheBest(task, quick.plan, settings), task.classifier.classes[task.targets[0]]
    case = NoneWithin(task.features, task.original, target, task.delta, task.noise, ceiling.cost)
    proofs, plan = rule_out(task.models, case, settings, ceiling), ceiling.best_plan()
    if proofs is None or not ceiling.cost:
        return ceiling.settled or cheapest(task, settings, Effort.OPTIMAL, plan=plan)
    if plan.cost * BELOW <= ceiling.cost:
        return Answer(plan, ceiling.cost, ruled_out=proofs)
    if ceiling.used > FALLS_FROM:
        return Answer(plan, ceiling.cost, TIMED_OUT, proofs)
    # The cheapest survivor is too thin to prove, and a plan may lie between the two.
    answer = ceiling.settled or ceiling.ask_the_usual_search(plan, FALLS_FROM - ceiling.used)
    return replace(answer, lower_bound=ceiling.cost, ruled_out=proofs)


def _suits(task: Task) -> bool:
    """Elsewhere the usual search is far quicker than that for a proof, or there is no proof."""
    networks = [model.space.network for model in task.models]
    return (
        all(not one.is_number or one.grid or one.change == "none" for one in task.features.features)
        and all(one.kinds <= {Relu} for one in networks)
        and sum(one.inputs + one.neurons for one in networks) <= LARGEST
        and task.peers is None
        and not task.classifier.drift
    )


class _UnderTheBest(Ceiling):
    """It lies below the proved `plan`, and below each of the ever cheaper `survivors` that could not be refuted.

    Once the usual search has `settled` the cost, its word is worth more than a proof of less.
    """

    def __init__(self, task: Task, plan: Plan, settings: Settings) -> None:
        super().__init__(plan.cost * BELOW)
        self.task, self.plan, self.settings, self.survivors = task, plan, settings, list[Point]()
        self.start, self.seconds = time.monotonic(), WITH_CHECKING * max(settings.remaining, 1e-9)
        self.asked, self.top = False, self.cost
        self.settled: Answer | None = None

    @property
    def used(self) -> float:
        return (time.monotonic() - self.start + self.checking) / self.seconds

    def renew(self) -> None:
        if self.used > SECOND_OPINION and not self.asked:
            answer, self.asked = self.ask_the_usual_search(self.plan, ITS_SHARE), True
            self.plan, self.settled = answer.plan or self.plan, None if answer.reason else answer
            self.top = min(self.top, self.plan.cost * BELOW)
        fallen = 0.0 if self.settled else max(self.used - FALLS_FROM, 0.0) / (1 - FALLS_FROM)
        self.cost = self.top * max(1 - fallen**2, 0.0)

    def yields_to(self, survivor: Point) -> bool:
        if cheaper := self.task.allows(survivor) and self.task.cost(survivor) * BELOW < self.top:
            self.survivors.append(survivor)
            self.top = self.task.cost(survivor) * BELOW
        return cheaper

    def ask_the_usual_search(self, plan: Plan, share: float) -> Answer:
        return cheapest(self.task, self.settings.at_most(share * self.seconds), Effort.OPTIMAL, plan=plan)

    def best_plan(self) -> Plan:
        cheaper = (point for point in reversed(self.survivors) if self.task.cost(point) < self.plan.cost)
        outcomes = (prove(self.task, point, self.settings) for point in cheaper)
        return next((one for one in outcomes if isinstance(one, Plan)), self.plan)
