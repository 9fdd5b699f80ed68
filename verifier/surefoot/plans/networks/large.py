"""The local search for networks that are too large for a dense circuit. It gives plans, but no bound on their cost."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from surefoot.engine.networks.gradient_attack import attack
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.features.feature import Point
from surefoot.graph.layers import Floats, Network, Nonlinear
from surefoot.graph.query import Refuted
from surefoot.plans.moves import Moves
from surefoot.plans.networks.kernels.descent import TANGENTS, cheapest_under
from surefoot.plans.networks.problem import joint_network, margin_rows
from surefoot.plans.task import Answer, Plan, Task, prove

ROUNDS = 200
MISSES = 8
TOO_LARGE = "the network is too large for a complete search"


def search_large(task: Task, moves: Moves, settings: Settings, seeds: Sequence[Point], plan: Plan | None) -> Answer:
    """Follow tangents at the worst cases until a point can be proved, aiming further in whenever a proof fails."""
    positions = moves.positions(seeds[0] if seeds else task.original)
    cuts: list[Floats] = []
    aim, misses = 0.0, 0
    for _ in range(ROUNDS):
        if plan is not None or settings.remaining <= 0 or misses > MISSES:
            break
        options = (moves.point(option) for option in moves.roundings(positions, fewest=5))
        point = next(filter(task.allows, options), moves.point(positions))
        margin, cut = min((tangent(task, point, attack(one)[0]) for one in task.queries(point)), key=itemgetter(0))
        if margin > aim / 2 and task.allows(point):
            outcome = prove(task, point, settings.share(0.5))
            plan = outcome if isinstance(outcome, Plan) else None
            if isinstance(outcome, Refuted):
                _, cut = tangent(task, point, outcome.witness)
            aim = 2 * max(aim, margin)
        aim = aim * 1.1 or max(abs(margin) / 50, 1e-6)
        cuts = [*cuts[1 - TANGENTS :], cut]
        found, positions = cheapest_under(moves.inner, moves.box, np.array(cuts) - np.append(0 * cut[1:], aim), np.inf)
        if not found:
            cuts, misses = [], misses + 1
    if plan is not None:
        return Answer(plan, reason=TOO_LARGE if plan.cost else None)
    return Answer(None, reason=TIMED_OUT if settings.remaining <= 0 else TOO_LARGE)


def tangent(task: Task, point: Point, spot: Floats) -> tuple[float, Floats]:
    """The lowest margin at a spot in the point's noise box, and its tangent there as a cut."""
    network, (rows, limits), region = joint_network(task), margin_rows(task), task.noise_box(point)
    values = network.values(spot)
    margins = rows @ values[-1] - limits
    slopes = _gradient(network, values, rows[margins.argmin()])
    width = region.upper - region.lower
    scenario = np.divide(spot - region.lower, width, out=1.0 * (slopes < 0), where=width > 0)
    return margins.min(), np.concatenate([slopes * (1 - scenario), slopes * scenario, [margins.min() - slopes @ spot]])


def _gradient(network: Network, values: list[Floats], row: Floats) -> Floats:
    """The gradient of row · outputs, by one pass backwards."""
    slopes = [np.zeros(size) for size in network.sizes[:-1]] + [row]
    for result, layer in reversed(list(enumerate(network.layers, 1))):
        if isinstance(layer, Nonlinear):  # a ReLU
            slopes[layer.source] += slopes[result] * (values[result] > 0)
        else:
            for source, weights in layer.terms:
                slopes[source] += weights.T @ slopes[result]
    return slopes[0]
