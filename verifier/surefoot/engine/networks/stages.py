"""From cheap to complete: linear bounds, branch and bound, exact LP, MILP."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from surefoot.engine.networks import lowdim, semidefinite
from surefoot.engine.networks.depth_first import Stuck
from surefoot.engine.networks.gradient_attack import attack
from surefoot.engine.networks.reduce import reduce
from surefoot.engine.networks.search import Search
from surefoot.engine.settings import OVERFLOW, Settings
from surefoot.graph.layers import Affine, Floats, Network, Relu
from surefoot.graph.query import Outcome, Polyhedron, Query, Region, Unknown

WIDE = 2048
"""From this many neurons, a query with few free inputs goes to the kernel that only splits inputs."""


def decide(query: Query, settings: Settings, point: Floats) -> Outcome:
    """`point` is the weakest that the attack has found."""
    if settings.engine == "auto" and query.network.neurons >= WIDE and lowdim.applies(query):
        began = time.monotonic()
        lowdim.warm_up()  # Few queries need these kernels, so they load here, off the clock.
        return lowdim.search(query, replace(settings, deadline=settings.deadline + time.monotonic() - began))
    circuit = reduce(query.network, query.region, query.covered, settings)
    if circuit is None:
        return Unknown(OVERFLOW)
    if settings.engine == "auto":
        with suppress(Stuck):
            return Search(query, circuit, settings, point).run()
    from surefoot.engine.milp.verify import solve_milp

    return solve_milp(query, circuit, settings)


@cache
def warm_up() -> None:
    """Load the kernels, compiling them if they are not cached yet, so that no time-out has to count that."""
    hidden = Affine(((0, np.array([[1.0], [-1.0]])),), np.zeros(2), np.zeros(2), roundings=1)
    output = Affine(((2, np.ones((1, 2))),), np.ones(1), np.ones(1), roundings=3)
    unsafe = Polyhedron(np.ones((1, 1)), np.zeros(1))
    region = Region(-np.ones(1), np.ones(1), whole=np.ones(1, dtype=bool))
    query = Query(Network(1, (hidden, Relu(1), output)), region, (unsafe,), replay=lambda _: False)
    decide(query, Settings(proof=True), attack(query)[0])
    semidefinite.warm_up()
