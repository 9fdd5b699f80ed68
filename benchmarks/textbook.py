"""The yardstick for plans: alternate a master problem and a worst case, both on the big-M baseline and HiGHS.

It shares the product's encoding of the moves, and has none of its local search, cut-off or linear bounds.
"""

import time

import numpy as np

from benchmarks.baseline import interval_circuit, worst_case
from surefoot import Model
from surefoot.engine.milp.encoder import encode
from surefoot.engine.milp.program import Program
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.settings import Settings
from surefoot.features.feature import Point
from surefoot.plans.milp_moves import add_inputs, add_moves, positions_of
from surefoot.plans.moves import allowed_moves
from surefoot.plans.task import Task

MARGIN = 1e-4
GAP = 1e-3


def generate(model: Model, person: Point, delta: float, seconds: float) -> tuple[str, float | None]:
    """The status and the least cost, for a model with two classes."""
    settings = Settings(time.monotonic() + seconds)
    classifier, person = model.classifier.read(person)
    target, network = classifier.target(None, person), classifier.space.network
    (unsafe,) = classifier.unsafe(target, exact=True)
    task = Task((classifier,), (target,), classifier.features, person, delta)
    moves, program = allowed_moves(task, np.inf), Program()
    weights, scenario = add_moves(program, moves.outer, moves.stops), np.full(network.inputs, 0.5)
    while True:
        inputs = add_inputs(program, moves.stops, weights, scenario)
        circuit = interval_circuit(network, np.array(program.lower)[inputs], np.array(program.upper)[inputs])
        program.add_row(encode(program, circuit, inputs), unsafe.rows[0], lower=unsafe.limits[0] + MARGIN)
        master = solve_program(program, settings, gap=GAP)
        if master.status != "optimal" or master.values is None:
            return "none_exists" if master.status == "infeasible" else "unknown", None
        plan = moves.point(moves.snapped(positions_of(moves.stops, master.values[weights])))
        region = task.noise_box(plan)
        worst, spot = worst_case(network, region, unsafe, settings.remaining)
        if worst.status != "optimal" or spot is None:
            return "unknown", None
        if worst.objective > 0:
            return "found", task.cost(plan)
        width = region.upper - region.lower
        scenario = np.divide(spot - region.lower, width, out=np.full(len(width), 0.5), where=width > 0).clip(0, 1)
