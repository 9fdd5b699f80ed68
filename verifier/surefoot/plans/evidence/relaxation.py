"""The cheapest plan of each part under its cuts and the rules, with whole numbers and categories relaxed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, helper, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.relaxation import DUST, LEAST_MULTIPLIER
from surefoot.plans.networks.kernels.simplex import lagrangian, solve_relaxation
from surefoot.proof.moves import Replay

LEAST_MIXED = 1e-9
"""A mix that costs a smaller share to round is the simplex's rounding error."""


class Relaxed(NamedTuple):
    """For each part: the `weights` of its rows, and what the ceiling leaves `spare`, which is below 0 if none fits.

    The candidate is the nearest allowed plan: a `piece` and a `value` for each variable. It `obeys` the ceiling and the
    rules, or does not. `mixed` is what it costs to round the most mixed variable, which `split` and `place` would part.
    """

    weights: Floats
    spare: Floats
    piece: Ints
    value: Floats
    obeys: NDArray[np.bool_]
    mixed: Floats
    split: Ints
    place: Floats


def relax(replay: Replay) -> Relaxed:
    moves, count = replay.moves, len(replay.ends)
    variables, weights = (count, len(moves.pieces)), np.zeros((count, replay.cuts.shape[1] + len(moves.rows)))
    candidate = np.tile(moves.first[:-1], (count, 1)), np.zeros(variables), np.zeros(count, bool)
    found = Relaxed(weights, np.full(count, -np.inf), *candidate, np.zeros(count), np.full(count, -1), np.zeros(count))
    ends, cuts = np.ascontiguousarray(replay.ends), np.ascontiguousarray(replay.cuts)
    relax_parts(moves.first, np.array([moves.anchor, moves.spacing]), ends, cuts, moves.rows, found)
    return found


class Stops(NamedTuple):
    """The ends of the pieces that a part has left. Variable f has those from first[f], each `at` a `piece`'s end."""

    first: Ints
    piece: Ints
    at: Floats


@kernel
def relax_parts(first: Ints, grid: Floats, ends: Floats, cuts: Floats, rules: Floats, found: Relaxed) -> None:
    """The rows are a part's `own` cuts, then the cost, then the rules."""
    pieces, own = ends.shape[2], cuts.shape[1]
    stops = Stops(np.zeros(len(first), np.int64), np.empty(2 * pieces, np.int64), np.empty(2 * pieces))
    scale, prices = np.ones(own + len(rules)), np.zeros(own + len(rules))
    for part in range(len(ends)):
        if not _find_stops(first, ends[part], stops):
            continue
        costs, table = np.empty(stops.first[-1]), np.empty((len(scale) - 1, stops.first[-1]))
        for r in range(len(scale)):
            row = cuts[part, r] if r < own else rules[r - own]
            scale[r] = _terms(row, stops, costs if r == own else table[r - (r > own)], r == own)
        solved, shares, multipliers = solve_relaxation(stops.first, costs, table)
        bound, excess = lagrangian(stops.first, costs, table, multipliers)
        found.spare[part], found.obeys[part] = -bound * scale[own], True
        for r in range(len(scale)):
            multiplier = 1.0 if r == own else multipliers[r - (r > own)]
            found.weights[part, r] = multiplier * scale[own] / scale[r]
            prices[r] = (multiplier + LEAST_MULTIPLIER) * scale[own] / scale[r]
        for f in range(len(first) - 1):
            left, right, heaviest, mean = -1, -1, stops.first[f], 0.0
            for s in range(stops.first[f], stops.first[f + 1]):
                if shares[s] > shares[heaviest] if solved else excess[s] < excess[heaviest]:
                    heaviest = s
                if solved and shares[s] > DUST:
                    left, right, mean = s if left < 0 else left, s, mean + shares[s] * stops.at[s]
            piece, value, mixed = stops.piece[heaviest], stops.at[heaviest], 0.0
            if left < right and stops.at[left] < stops.at[right]:
                piece, value = _nearest(stops, grid, ends[part], left, right, mean)
            found.piece[part, f], found.value[part, f] = piece, value
            for r in range(len(scale) if left < right else 0):
                row = cuts[part, r] if r < own else rules[r - own]
                change = _term(row, piece, value)
                for s in range(left, right + 1):
                    change -= shares[s] * _term(row, stops.piece[s], stops.at[s])
                mixed += prices[r] * abs(change)
            if mixed > max(found.mixed[part], LEAST_MIXED * scale[own]):
                found.mixed[part] = mixed
                found.split[part], found.place[part] = _between(stops, left, right, mean)
        for row in rules:
            total = row[-2] + DUST * row[-1]
            for f in range(len(first) - 1):
                total += _term(row, found.piece[part, f], found.value[part, f])
            found.obeys[part] &= total >= 0


@helper
def _term(row: Floats, piece: int, value: float) -> float:
    return row[piece] + row[len(row) // 2 - 1 + piece] * value


@inner
def _find_stops(first: Ints, ends: Floats, stops: Stops) -> bool:
    """Whether every variable has any."""
    count, all_have = 0, True
    for f in range(len(first) - 1):
        for p in range(first[f], first[f + 1]):
            for side in range(int(ends[0, p] <= ends[1, p]) + int(ends[0, p] < ends[1, p])):
                stops.piece[count], stops.at[count], count = p, ends[side, p], count + 1
        stops.first[f + 1] = count
        all_have &= count > stops.first[f]
    return all_have


@inner
def _nearest(stops: Stops, grid: Floats, ends: Floats, left: int, right: int, wanted: float) -> tuple[int, float]:
    """The piece and the value on its grid, from one stop to another, that are nearest to `wanted`."""
    piece, value = stops.piece[left], np.inf
    for p in stops.piece[left : right + 1]:
        anchor, spacing = grid[0, p], grid[1, p]
        option = anchor + np.rint((wanted - anchor) / spacing) * spacing if spacing else wanted
        option = min(max(option, ends[0, p]), ends[1, p])
        if abs(option - wanted) < abs(value - wanted):
            piece, value = p, option
    return piece, value


@inner
def _between(stops: Stops, left: int, right: int, wanted: float) -> tuple[int, float]:
    """A piece and a place that part two stops: the end that is nearest to `wanted`; or that itself, on one piece."""
    piece, distance = stops.piece[left], np.inf
    place = min(max(wanted, stops.at[left]), np.nextafter(stops.at[right], -np.inf))
    for s in range(left, right):
        if stops.piece[s] != stops.piece[s + 1] and abs(stops.at[s] - wanted) < distance:
            piece, place, distance = stops.piece[s], stops.at[s], abs(stops.at[s] - wanted)
    return piece, place


@inner
def _terms(row: Floats, stops: Stops, terms: Floats, negated: bool) -> float:
    """Write a row's term at each stop, with its constant in the first variable's, over the scale that is returned."""
    constant, scale = row[-2] + DUST * row[-1], 0.0
    for f in range(len(stops.first) - 1):
        base = _term(row, stops.piece[stops.first[f]], stops.at[stops.first[f]])
        constant += base
        for s in range(stops.first[f], stops.first[f + 1]):
            terms[s] = _term(row, stops.piece[s], stops.at[s]) - base
            scale = max(scale, abs(terms[s]))
    scale = max(scale, abs(constant))
    scale = scale if scale > 1e-100 else 1.0
    for s in range(len(terms)):
        terms[s] = (terms[s] + constant * (s < stops.first[1])) * (-1.0 if negated else 1.0) / scale
    return scale


def warm_up() -> None:
    floats, whole, table = np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 0))
    found = Relaxed(table, floats, np.zeros((0, 0), np.int64), table, np.zeros(0, bool), floats, whole, floats)
    relax_parts(np.zeros(1, np.int64), table, np.zeros((0, 2, 0)), np.zeros((0, 1, 0)), table, found)
