"""Answers a query about any kind of model. Nothing above the engine knows which kind it has.

Each kind has a package with the functions of `Kind`, which is loaded, with its kernels, only when a model needs it.
"""

from importlib import import_module
from typing import Protocol, cast

import numpy as np

from surefoot.choices import Engine, Solver
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, Settings
from surefoot.engine.trees.shape import is_ensemble
from surefoot.graph.layers import Floats, Network, Relu, kept_while_alive
from surefoot.graph.query import Outcome, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.linear import snap_box


class Kind(Protocol):
    def attack(self, query: Query, starts: Floats | None = None, restarts: int = ...) -> tuple[Floats, float]:
        """The point of the region with the lowest margin that a quick search finds, and that margin."""

    def confirm(self, query: Query, point: Floats) -> Floats | None:
        """A counterexample at or near `point` that the query's replay confirms, if any."""

    def decide(self, query: Query, settings: Settings, point: Floats) -> Outcome:
        """The complete search. `point` is the attack's."""

    def warm_up(self) -> None:
        """Load the kernels."""


@kept_while_alive
def kind_of(network: Network) -> Kind:
    name = "networks" if network.kinds <= {Relu} else "trees.search" if is_ensemble(network) else "mixed"
    return cast(Kind, import_module(f"surefoot.engine.{name}"))


def warm_up(network: Network, engine: Engine = "auto", solver: Solver = "highs") -> None:
    """Load what queries about this network will need, so that no time-out counts it. A missing solver is an error."""
    kind_of(network).warm_up()
    if engine == "milp" or solver != "highs":
        from surefoot.engine.milp.solvers import load_solver

        load_solver(solver)


def attack(query: Query, starts: Floats | None = None) -> tuple[Floats, float]:
    return kind_of(query.network).attack(query, starts)


def solve(query: Query, settings: Settings, starts: Floats | None = None) -> Outcome:
    """Prove or refute the query, or say why neither could be done. The attack tries the rows of `starts` first."""
    region, kind = query.region, kind_of(query.network)
    if not (np.isfinite(region.lower).all() and np.isfinite(region.upper).all()):
        return Unknown(OVERFLOW)
    if not query.unsafe or _is_empty(region):
        return Proved("proof", {"neurons": [], "steps": [["close"]]} if settings.proof else None)
    point, margin = kind.attack(query, starts, restarts=1)
    if margin <= 0 and (witness := kind.confirm(query, point)) is not None:
        return Refuted(witness)
    if settings.remaining <= 0:
        return Unknown(TIMED_OUT)
    try:
        return spot_checked(query, kind.decide(query, settings, point), point)
    except TimeoutError:
        return Unknown(TIMED_OUT)
    except MemoryError:
        return Unknown("too much is undecided to fit in memory")


def spot_checked(query: Query, outcome: Outcome, *weakest: Floats) -> Outcome:
    """Nothing is proved before onnxruntime has agreed on points of the region itself."""
    witness = query.spot_check(*weakest) if isinstance(outcome, Proved) else None
    return outcome if witness is None else Refuted(witness)


def _is_empty(region: Region) -> bool:
    return not snap_box(*region.widened(), region) if region.is_discrete else bool((region.lower > region.upper).any())
