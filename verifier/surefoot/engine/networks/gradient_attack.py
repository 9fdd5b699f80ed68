"""The search for counterexamples by projected gradient steps, and their confirmation."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import LANES, Ints, helper, kernel
from surefoot.engine.networks.domain import Domain, domain_of, snap_box, snap_point
from surefoot.engine.networks.flat_network import FlatNetwork, evaluate, flattened, hand_back
from surefoot.graph.layers import Floats
from surefoot.graph.query import Polyhedron, Query

STEPS = 24
"""Few, since every query starts with an attack, and branch and bound finds what it misses."""
FIRST_STRIDE, LONGEST_STRIDE, GROWTH = 0.25, 0.5, 1.2
"""Shares of an input's width, so that two steps reach its end from the middle; and Rprop's usual rate of growth."""
LCG_FACTOR, LCG_TERM = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
"""Knuth's 64-bit generator. It keeps no state outside the call, so threads do not disturb each other's starts."""
INSET = 2.0**-30
"""The share of a box's width by which a counterexample stays inside it, if it can: the ends are rounded numbers."""


class Goals(NamedTuple):
    """Polyhedron p holds the rows first_row[p] to first_row[p + 1]."""

    rows: Floats
    limits: Floats
    first_row: Ints


@lru_cache(maxsize=256)
def goals_of(unsafe: tuple[Polyhedron, ...]) -> Goals:
    return Goals(
        np.ascontiguousarray(np.concatenate([polyhedron.rows for polyhedron in unsafe]), dtype=float),
        np.concatenate([polyhedron.limits for polyhedron in unsafe], dtype=float),
        np.cumsum([0, *(len(polyhedron.limits) for polyhedron in unsafe)]),
    )


def attack(
    query: Query, starts: Floats | None = None, restarts: int = 4, steps: int = STEPS, seed: int = 0
) -> tuple[Floats, float]:
    """The point of the region with the lowest margin that gradient steps find, and that margin, over the reals.

    The margin is the least, over the polyhedra, of max(rows · y − limits): at or below 0, the point is unsafe.
    The search runs from each row of `starts`, then from `restarts` points of its own, the first being the middle.
    It skips the starts that are left once it has an unsafe point.
    """
    region = query.region
    given = np.zeros(0) if starts is None else np.array(starts, dtype=float)
    return _attack(
        flattened(query.network),
        domain_of(region),
        goals_of(tuple(query.unsafe)),
        np.array([region.lower, region.upper], dtype=float),
        given.reshape(-1, len(region.lower)),
        restarts,
        steps,
        seed,
    )


def confirm(query: Query, point: Floats) -> Floats | None:
    """A counterexample at or near `point` that lies in the region and that the query's replay confirms, if any."""
    region = query.region
    for steps in (STEPS, 0):
        found, _ = attack(query, point, restarts=0, steps=steps)
        inset = INSET * (region.upper - region.lower)
        for candidate in (np.clip(found, region.lower + inset, region.upper - inset), found):
            if region.contains(candidate) and query.replay(candidate):
                return candidate
    return None


@kernel
def _attack(
    flat: FlatNetwork, domain: Domain, goals: Goals, box: Floats, starts: Floats, restarts: int, steps: int, seed: int
) -> tuple[Floats, float]:
    lower, upper = box[0], box[1]
    snap_box(domain, lower, upper)
    scratch = np.zeros((4, len(flat.source) + LANES))
    best, lowest = (lower + upper) / 2, np.inf
    point, state = best.copy(), np.uint64(seed * 2 + 1)
    for attempt in range(len(starts) + restarts):
        for dimension in range(flat.inputs):
            state = state * LCG_FACTOR + LCG_TERM
            share = 0.5 if attempt == len(starts) else (state >> np.uint64(11)) * 2.0**-53
            own = lower[dimension] + share * (upper[dimension] - lower[dimension])
            point[dimension] = starts[attempt, dimension] if attempt < len(starts) else own
        # Every other random start pursues one polyhedron, since the nearest need not be the one within reach.
        extra = attempt - len(starts)
        only = (seed + extra // 2) % (len(goals.first_row) - 1) if extra > 0 and extra % 2 == 0 else -1
        margin = _descend(flat, domain, goals, only, lower, upper, point, steps, scratch)
        if margin < lowest:
            best, lowest = point.copy(), margin
        if lowest <= 0:
            break
    return best, lowest


@helper
def _descend(
    flat: FlatNetwork,
    domain: Domain,
    goals: Goals,
    only: int,
    lower: Floats,
    upper: Floats,
    point: Floats,
    steps: int,
    scratch: Floats,
) -> float:
    """Signed gradient steps, each input with its own length: halved when its sign flips. Leaves the best in `point`."""
    values, gradient, position, stride = scratch[0], scratch[1], scratch[2], scratch[3]
    lowest = np.inf
    for dimension in range(flat.inputs):
        position[dimension], stride[dimension] = point[dimension], 0.0
    for step in range(steps + 1):
        for dimension in range(flat.inputs):
            values[dimension] = position[dimension]
        snap_point(domain, lower, upper, values)
        evaluate(flat, values)
        margin, row = _margin(goals, only, values[len(flat.source) - flat.outputs :])
        if margin < lowest or step == 0:
            lowest = margin
            for dimension in range(flat.inputs):
                point[dimension] = values[dimension]
        if step == steps or not np.isfinite(margin):
            break
        _gradient(flat, goals.rows[row], values, gradient)
        moved = False
        for dimension in range(flat.inputs):
            width, direction = upper[dimension] - lower[dimension], -np.sign(gradient[dimension])
            if stride[dimension] == 0:
                stride[dimension] = direction * width * FIRST_STRIDE
            elif direction != 0:
                grown = 0.5 if direction * stride[dimension] < 0 else GROWTH
                stride[dimension] = direction * min(abs(stride[dimension]) * grown, width * LONGEST_STRIDE)
            ahead = position[dimension] + stride[dimension] * abs(direction)
            ahead = min(max(ahead, lower[dimension]), upper[dimension])
            moved |= ahead != position[dimension]
            position[dimension] = ahead
        if not moved:
            break
    return lowest


@helper
def _margin(goals: Goals, only: int, outputs: Floats) -> tuple[float, int]:
    """The margin, and the row that decides it; or that decides polyhedron `only`, if that is not −1."""
    margin, deciding = np.inf, 0
    for polyhedron in range(len(goals.first_row) - 1):
        excess, worst = -np.inf, 0
        for row in range(goals.first_row[polyhedron], goals.first_row[polyhedron + 1]):
            total = -goals.limits[row]
            for output in range(goals.rows.shape[1]):
                total += goals.rows[row, output] * outputs[output]
            if not total <= excess:
                excess, worst = total, row
        if polyhedron == only or (only < 0 and excess < margin):
            deciding = worst
        if excess < margin:
            margin = excess
    return margin, deciding


@helper
def _gradient(flat: FlatNetwork, row: Floats, values: Floats, gradient: Floats) -> None:
    slots = len(flat.source)
    for slot in range(slots):
        gradient[slot] = 0.0
    for output in range(flat.outputs):
        gradient[slots - flat.outputs + output] = row[output]
    for slot in range(slots - 1, flat.inputs - 1, -1):
        if gradient[slot] != 0:
            if flat.source[slot] < 0:
                hand_back(flat, slot, gradient[slot], gradient)
            elif values[slot] > 0:
                gradient[flat.source[slot]] += gradient[slot]
