"""Answers a query, going from cheap to complete: attack, linear bounds, branch and bound, exact LP, MILP."""

import time
from dataclasses import replace
from functools import cache

import numpy as np

from surefoot.engine import lowdim
from surefoot.engine.attack import attack, confirm
from surefoot.engine.depth_first import Stuck
from surefoot.engine.domain import domain_of, snap_box
from surefoot.engine.reduce import reduce
from surefoot.engine.search import search
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, Settings
from surefoot.network.layers import Affine, Floats, Network, Relu
from surefoot.network.query import Outcome, Polyhedron, Proved, Query, Refuted, Region, Unknown

WIDE = 2048
"""From this many neurons, a query with few free inputs goes to the kernel that only splits inputs."""


def solve(query: Query, settings: Settings, starts: Floats | None = None) -> Outcome:
    """Prove or refute the query, or say why neither could be done. The attack tries the rows of `starts` first."""
    region = query.region
    if not (np.isfinite(region.lower).all() and np.isfinite(region.upper).all()):
        return Unknown(OVERFLOW)
    if not query.unsafe or _is_empty(region):
        return Proved("proof", {"neurons": [], "steps": [["close"]]} if settings.proof else None)
    point, margin = attack(query, starts, restarts=1)
    if margin <= 0 and (witness := confirm(query, point)) is not None:
        return Refuted(witness)
    if settings.remaining <= 0:
        return Unknown(TIMED_OUT)
    try:
        return spot_checked(query, _decide(query, settings, point), point)
    except TimeoutError:
        return Unknown(TIMED_OUT)
    except MemoryError:
        return Unknown("too many neurons are undecided to fit in memory")


def spot_checked(query: Query, outcome: Outcome, *weakest: Floats) -> Outcome:
    """Nothing is proved before onnxruntime has agreed on points of the region itself."""
    witness = query.spot_check(*weakest) if isinstance(outcome, Proved) else None
    return outcome if witness is None else Refuted(witness)


def _is_empty(region: Region) -> bool:
    domain = domain_of(region)
    return not snap_box(domain, *region.widened()) if domain.discrete else bool((region.lower > region.upper).any())


def _decide(query: Query, settings: Settings, point: Floats) -> Outcome:
    if settings.engine == "auto" and query.network.neurons >= WIDE and lowdim.applies(query):
        began = time.monotonic()
        lowdim.warm_up()  # Few queries need these kernels, so they load here, off the clock.
        return lowdim.search(query, replace(settings, deadline=settings.deadline + time.monotonic() - began))
    circuit = reduce(query.network, query.region, query.covered, settings)
    if circuit is None:
        return Unknown(OVERFLOW)
    if settings.engine == "auto":
        try:
            return search(query, circuit, settings, point)
        except Stuck:
            pass
    from surefoot.engine.milp.verify import solve_milp

    return solve_milp(query, circuit, settings)


@cache
def warm_up() -> None:
    """Load the kernels, compiling them if they are not cached yet, so that no time-out has to count that."""
    hidden = Affine(((0, np.array([[1.0], [-1.0]])),), np.zeros(2), np.zeros(2), roundings=1)
    output = Affine(((2, np.ones((1, 2))),), np.ones(1), np.ones(1), roundings=3)
    unsafe = Polyhedron(np.ones((1, 1)), np.zeros(1))
    region = Region(-np.ones(1), np.ones(1), whole=np.ones(1, dtype=bool))
    solve(Query(Network(1, (hidden, Relu(1), output)), region, (unsafe,), replay=lambda _: False), Settings())
