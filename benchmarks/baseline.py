"""The yardstick: the big-M encoding with interval bounds, on HiGHS, over the reals.

It shares the product's encoder and scaling, and has none of its attack, linear bounds or float cover.
"""

import time
from typing import Literal

import numpy as np

from surefoot import Model
from surefoot.claims.noise import noise_box
from surefoot.engine.milp.encoder import encode, encode_region
from surefoot.engine.milp.program import Program, Solution, Variables
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.settings import Settings
from surefoot.features.feature import Point
from surefoot.graph.layers import Affine, Floats, Network, Relu
from surefoot.graph.query import Polyhedron, Region

Verdict = Literal["robust", "not_robust", "unknown"]


def check(model: Model, point: Point, delta: float, seconds: float, target: str | None = None) -> Verdict:
    """Minimise the margin, and stop as soon as its sign is known."""
    settings = Settings(time.monotonic() + seconds)
    classifier, point = model.classifier.read(point)
    region = noise_box(classifier, point, delta)
    for polyhedron in classifier.unsafe(classifier.target(target, point), exact=True):
        program, _ = _margin_program(classifier.space.network, region, polyhedron)
        solution = solve_program(program, settings, cutoff=0.0, first=True)
        if solution.status != "infeasible":
            return "unknown" if solution.values is None else "not_robust"
    return "robust"


def radius(model: Model, point: Point, tolerance: float, seconds: float) -> tuple[float, float]:
    """Plain bisection between 0 and 1. The bracket is wider than `tolerance` if time ran out."""
    deadline, low, high = time.monotonic() + seconds, 0.0, 1.0
    while high - low > tolerance:
        middle = (low + high) / 2
        verdict = check(model, point, middle, deadline - time.monotonic())
        if verdict == "unknown":
            break
        low, high = (middle, high) if verdict == "robust" else (low, middle)
    return low, high


def worst_case(network: Network, region: Region, unsafe: Polyhedron, seconds: float) -> tuple[Solution, Floats | None]:
    """The least margin as the solution's objective, and the point that has it."""
    program, point = _margin_program(network, region, unsafe)
    solution = solve_program(program, Settings(time.monotonic() + seconds))
    return solution, None if solution.values is None else solution.values[point]


def _margin_program(network: Network, region: Region, unsafe: Polyhedron) -> tuple[Program, Variables]:
    """For a polyhedron of one row, as a classifier's are."""
    (row,), (limit,) = unsafe.rows, unsafe.limits
    program = Program()
    point = encode_region(program, region)
    outputs = encode(program, interval_circuit(network, *region.widened()), point)
    program.minimise(outputs, row, -limit)
    return program, point


def interval_circuit(network: Network, lower: Floats, upper: Floats) -> Circuit:
    """The whole network over a box, with every input free, every ReLU kept, and bounds by interval arithmetic."""
    width = network.inputs + network.neurons
    least, most = np.r_[lower, np.zeros(network.neurons), 1.0], np.r_[upper, np.zeros(network.neurons), 1.0]
    unit = np.eye(width + 1)

    def bounds(rows: Floats) -> tuple[Floats, Floats]:
        positive, negative = np.maximum(rows, 0), np.minimum(rows, 0)
        return positive @ least + negative @ most, positive @ most + negative @ least

    values, neurons, start = [unit[: network.inputs]], [], network.inputs  # Each value as rows over (x, h, 1).
    for layer in network.layers:
        if isinstance(layer, Relu):
            neurons.append(values[layer.source])
            span = slice(start, start := start + len(neurons[-1]))
            least[span], most[span] = np.maximum(bounds(neurons[-1]), 0)
            values.append(unit[span])
        else:
            assert isinstance(layer, Affine)
            values.append(np.outer(layer.bias, unit[-1]) + sum(part @ values[source] for source, part in layer.terms))
    rows = np.vstack([*neurons, values[-1]])
    free, numbers = np.arange(network.inputs), np.arange(network.neurons)
    return Circuit(free, lower, upper, numbers, rows[:, :-1], rows[:, -1], np.zeros(len(rows)), *bounds(rows))
