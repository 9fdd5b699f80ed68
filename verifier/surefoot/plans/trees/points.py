"""From a choice of options to the cheapest point among them that a person could be told."""

import math
from collections.abc import Iterator

import numpy as np

from surefoot.engine.compiled import Ints
from surefoot.engine.milp.program import Program
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.settings import Settings
from surefoot.features.feature import Point
from surefoot.graph.layers import Floats
from surefoot.plans.milp_moves import add_moves, positions_of
from surefoot.plans.piecewise_moves import RULES, Pieces, stops_of
from surefoot.plans.task import Task
from surefoot.plans.trees.problem import DUST, Prepared

SURCHARGES = (1e-4, 1e-7, 1e-11)
"""The shares of its cost that a plan may pay for short decimals, in the order in which they are tried."""

SCALING_ERROR = 1e-6
"""How far a real number keeps off a threshold, as a share of its size, where the caller scales it in float32."""


def cheapest_point(task: Task, prepared: Prepared, choice: Ints, settings: Settings) -> tuple[Point | None, float]:
    """A point that the task allows, if one is found; and a cost that none undercuts, infinite if there is none."""
    moves, options = prepared.moves, prepared.problem.options
    ends, least = options.ends[choice], -float(options.terms[choice, 0].sum())
    for surcharge in SURCHARGES[: 1 if moves.discrete else None]:
        if task.allows(point := moves.point(_inside(prepared, ends, surcharge * least))):
            return point, least
    sloping = np.add.reduceat(moves.outer.slope[RULES:].any(axis=0), moves.outer.first[:-1])
    if not (sloping * (ends[:, 0] != ends[:, 1])).any():
        return None, math.inf if moves.discrete and not task.integers else least
    least = max(least, _under_rules(moves.outer, ends, settings)[1])
    if least == math.inf:
        return None, least
    inner = np.column_stack([_inside(prepared, sides, SURCHARGES[0] * least) for sides in (ends, ends[:, ::-1])])
    allowed = filter(task.allows, _rounded(prepared, _under_rules(moves.inner, inner, settings)[0], ends))
    dearer = []
    for point in allowed:
        if task.cost(point) <= least * (1 + 3 * SURCHARGES[0]):
            return point, least
        dearer.append(point)
    return min(dearer, key=task.cost, default=None), least


def _inside(prepared: Prepared, ends: Floats, spare: float) -> Floats:
    """The first of each pair of `ends`, with each real number rounded towards the other, for `spare` more in all."""
    moves, positions = prepared.moves, ends[:, 0].copy()
    reals = np.flatnonzero(~moves.outer.whole & (ends[:, 0] != ends[:, 1])).tolist()
    for f in reals:
        feature, (near, far) = moves.axes[f].feature, ends[f].tolist()
        way, pieces = math.copysign(1.0, far - near), moves.axes[f].pieces
        if not any(near in (piece.start, piece.end) for piece in pieces):
            share = 8 * DUST if (feature.offset, feature.scale) == (0, 1) else SCALING_ERROR
            near += way * min(share * (abs(near) + abs(feature.offset) + feature.noise_scale), abs(far - near) / 2)
        unit = min(abs(far - near) / 2, (pieces[-1].end - pieces[0].start) / 1000)
        unit = min(unit, spare / len(reals) / feature.unit_cost) if spare * feature.unit_cost else unit
        places = -math.floor(math.log10(max(unit, 1e-300)))
        rounded = round(near, places)
        rounded = rounded if way * (rounded - near) >= 0 else round(rounded + way * 10.0**-places, places)
        positions[f] = rounded if way * (rounded - near) >= 0 else near
    return positions


def _under_rules(pieces: Pieces, ends: Floats, settings: Settings) -> tuple[Floats | None, float]:
    """The cheapest positions between the ends that obey the rules, and a solver's bound on their cost."""
    program, stops = Program(), stops_of(pieces, ends.min(axis=1), ends.max(axis=1))
    weights = add_moves(program, pieces, stops)
    solution = solve_program(program, settings, gap=1e-9)
    return None if solution.values is None else positions_of(stops, solution.values[weights]), solution.bound


def _rounded(prepared: Prepared, positions: Floats | None, ends: Floats) -> Iterator[Point]:
    moves = prepared.moves
    for option in () if positions is None else moves.roundings(moves.snapped(positions)):
        if np.all((ends.min(axis=1) <= option) & (option <= ends.max(axis=1))):
            yield moves.point(option)
