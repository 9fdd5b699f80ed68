"""The complete searches, taking turns: they raise the lower bound, and improve the plan on the way."""

import math
import time
from dataclasses import replace

from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.plans.networks.branch_and_bound import Tree
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.master import Master
from surefoot.plans.networks.problem import Problem
from surefoot.plans.networks.relu_splits import ReluSplits
from surefoot.plans.task import SOLVER_GAP, Answer

GAP = 9e-4
"""How much cheaper a plan must be to be worth looking for: just inside the 0.1% that `optimal` allows."""

MASTER_RELUS = 500
"""With more, a solver takes longer to set the master problem up than a turn lasts."""

BRIEF_NODES = 100
FIRST_TURN = 0.05
"""Seconds of the tree's first turn. Every later turn is three times as long."""

OTHER_SHARE, LEADING_SHARE = {True: 0.1, False: 0.7}, 4.0
"""The other search's turn against the tree's, by whether every move is a whole step: the tree is the stronger on those.
And its turn while its bound is the higher."""


class Bounding:
    """The tree over the moves takes turns with the splits of ReLUs, or with the master once those can do no more.

    Under the `milp` engine the master has all the time, and a tree only checks its last word.
    `known` is a lower bound from elsewhere.
    """

    def __init__(self, incumbent: Incumbent[Problem], gap: float, settings: Settings, known: float = 0.0) -> None:
        self.incumbent, self.gap, self.settings, self.known = incumbent, gap, settings, known
        self.tree = Tree(incumbent, gap) if self.settings.engine == "auto" else None
        self.splits, self.master = ReluSplits(incumbent, gap), Master(incumbent, gap)
        self.master.closed = self.tree is not None and incumbent.problem.margins.relus > MASTER_RELUS

    @property
    def lower_bound(self) -> float:
        """A solver's bound counts for nothing once a proved plan has undercut it."""
        plan, word = self.incumbent.plan, self.master.lower_bound
        undercut = plan is not None and plan.cost < word * (1 - SOLVER_GAP)
        own = max(self.known, self.splits.lower_bound, self.tree.lower_bound if self.tree else 0.0)
        return float(max(own, 0.0 if undercut else word))

    def briefly(self, stop_at_a_plan: bool) -> None:
        while self.tree and self.tree.examined < BRIEF_NODES and self._goes_on(stop_at_a_plan):
            self.tree.grow()

    def to_the_end(self, stop_at_a_plan: bool) -> Answer:
        self.incumbent.be_patient()
        turn, share = FIRST_TURN, OTHER_SHARE[self.incumbent.problem.moves.discrete] if self.tree else math.inf
        while self._goes_on(stop_at_a_plan):
            until = time.monotonic() + turn
            while self.tree and time.monotonic() < until and self._goes_on(stop_at_a_plan):
                self.tree.grow()
            leads = self.tree and not self.splits.closed and self.splits.lower_bound > self.tree.lower_bound
            until = min(time.monotonic() + (LEADING_SHARE if leads else share) * turn, self.settings.deadline)
            while time.monotonic() < until and self._goes_on(stop_at_a_plan):
                if self.tree and not self.splits.closed:
                    self.splits.step(self.lower_bound)
                elif not self.master.closed:
                    self.master.step(replace(self.settings, deadline=until))
                else:
                    break
            turn *= 3
            if self.tree is None and self._settled(self.gap):
                self._second_opinion()
                share = 0.0
        if self._settled(GAP) or (stop_at_a_plan and self.incumbent.plan):
            return Answer(self.incumbent.plan, self.lower_bound)
        stuck = self.master.reason or self.incumbent.reason or TOO_THIN
        return Answer(self.incumbent.plan, self.lower_bound, TIMED_OUT if self.settings.remaining <= 0 else stuck)

    def _second_opinion(self) -> None:
        """Solvers have called feasible problems infeasible. Look briefly for a plan that shows this one did."""
        self.tree = Tree(self.incumbent, self.gap)
        while self.tree.examined < BRIEF_NODES and not self.tree.closed and self.settings.remaining > 0:
            self.tree.grow()

    def _settled(self, gap: float) -> bool:
        return self.lower_bound >= (self.incumbent.cutoff(gap) if self.incumbent.plan else math.inf)

    def _goes_on(self, stop_at_a_plan: bool) -> bool:
        if (stop_at_a_plan and self.incumbent.plan) or (self.tree or self.master).closed:
            return False
        return self.settings.remaining > 0 and not self._settled(self.gap)
