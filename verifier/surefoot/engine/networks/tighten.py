"""Narrows the ranges of a node's undecided ReLUs, over the corner of its box that the cut leaves.

This is where most of the engine's strength lies. In twenty dimensions that corner is far smaller than the box around
it, so the ranges shrink, the next cut rises, and the corner shrinks again.

ReLUs that do not read each other form a stage, and are bounded `HALF` at a time: a batch. The first half of the lanes
works on a lower bound of each one's input z, and the second half on one of −z.

The same passes show what each split would gain. A ReLU's *stake* is what the cut loses for each unit of its chord's
height: directly, and by widening the ranges of later ReLUs, which raises their chords.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import Ints, helper
from surefoot.engine.networks.knapsack import Corner, corner_minimum, prepare_corner
from surefoot.engine.networks.problem import HIGH, LOW, Problem, entries_of
from surefoot.engine.networks.relu_lines import line_above
from surefoot.engine.networks.simd import (
    HALF,
    Lanes,
    any_above,
    filled,
    if_above,
    lane_rows,
    load,
    mirrored,
    store,
    summed,
)
from surefoot.graph.layers import Floats

GROUP = 4
"""How many columns' coefficients are summed in one sweep over the weights."""
SHARE_BELOW = 0.05
"""A split gains little where the cut uses a ReLU's lower line, so such ReLUs count for this much."""
FEW_READ = 1 / 32
"""A ReLU that reads more than this share of the inputs is always bounded again, since their stakes come from that."""
LOOSE_CUT, SHRUNK = 4.0, 0.99
"""A cut hardly binds inputs that can raise it by only this multiple of its slack; nor a box that keeps this share."""
PULL = 1.0
"""A lower line follows the sign of its range's middle plus this multiple of where ascent has found the ReLU's input."""


class Batch(NamedTuple):
    """Room for one batch. `tops` are its ReLUs' columns, and `top_offsets` the starts of their rows of weights.

    `alive` lists the inputs and the ReLUs that are not off, and `stage` the place in it where each one's stage begins.
    `passed` holds the coefficients that ReLUs have handed to their own inputs, and `sources` where those ReLUs' rows
    start. `held` takes the inputs' coefficients, and `spare` is for any use. In a sparse circuit `held` goes on into
    `passed`, with a row for every column.
    """

    tops: Ints
    top_offsets: Ints
    alive: Ints
    stage: Ints
    sources: Ints
    passed: Floats
    held: Floats
    spare: Floats


class Tightening(NamedTuple):
    """Room for tightening, and what it leaves behind, by column. The first three are a proof's hints."""

    chosen: Floats  # 1 for each ReLU that was bounded again.
    below: Floats  # The slopes of the lines around each ReLU,
    above: Floats
    gap: Floats  # and the intercept of the upper one.
    stake: Floats  # As the last pass left it.
    indirect: Floats  # The part of the stake that comes from later ReLUs; for an input, by unit of its width.
    corner: Corner
    batch: Batch


def new_tightening(problem: Problem) -> Tightening:
    n, lists, rows = problem.n + GROUP, np.zeros((5, problem.width + HALF), np.int64), problem.m + GROUP
    lanes = lane_rows(2 * n + rows)
    batch = Batch._make([*lists, lanes[n:-n], lanes[:-n], lanes[-n:]])
    return Tightening._make([*np.zeros((6, problem.width)), Corner(*np.zeros((3, problem.n))), batch])


@helper
def stake_of(room: Tightening, in_cut: Floats, column: int) -> float:
    return max(-in_cut[column], SHARE_BELOW * in_cut[column]) + room.indirect[column]


@helper
def tighten(problem: Problem, node: Floats, in_cut: Floats, likely: Floats, room: Tightening) -> bool:
    """False if no unsafe run is left in the node.

    `in_cut` has each ReLU's coefficient in the cut, and `likely` its input where the cut is lowest.
    """
    n, end, batch = problem.n, problem.n + problem.m, room.batch
    slack = prepare_corner(n, node, room.corner)
    for column in range(n):
        room.indirect[column], batch.alive[column] = 0.0, column
    for column in range(n, end):
        room.chosen[column] = room.below[column] = room.above[column] = 0.0
        room.stake[column], room.indirect[column] = stake_of(room, in_cut, column), 0.0
    if slack < 0:
        return False
    column = listed = n
    while column < end:
        begin, count = column, 0
        while column < end and problem.last[column] <= begin:
            batch.tops[count] = column
            if node[LOW, column] < 0 < node[HIGH, column]:
                count += _may_narrow(problem, node, room.corner, column, slack)
            column += 1
            if count == HALF:
                _narrow(problem, node, room, count, listed, slack)
                count = 0
        if count:
            _narrow(problem, node, room, count, listed, slack)
        listed = _relax(node, likely, room, begin, column, listed)
        if listed < 0:
            return False
    return True


@helper
def _may_narrow(problem: Problem, node: Floats, corner: Corner, column: int, slack: float) -> bool:
    """False for a ReLU of a sparse circuit that reads only a few inputs, which neither the box nor the cut holds in."""
    if not len(problem.entries.first) or problem.last[column] > problem.n:
        return True
    price, reads, least, most = 0.0, 0, problem.bias[column], problem.bias[column]
    for entry in entries_of(problem, column):
        read, weight = problem.entries.columns[np.uintp(entry)], problem.entries.values[np.uintp(entry)]
        one, other = weight * node[LOW, read], weight * node[HIGH, read]
        price, reads, least, most = (
            price + corner.price[read],
            reads + 1,
            least + min(one, other),
            most + max(one, other),
        )
    shrunk = least > SHRUNK * node[LOW, column] or most < SHRUNK * node[HIGH, column]
    return shrunk or reads > FEW_READ * problem.n or price > LOOSE_CUT * slack


@helper
def _relax(node: Floats, likely: Floats, room: Tightening, begin: int, end: int, listed: int) -> int:
    """Draw the lines of a stage's ReLUs, and list those that are alive. Gives the list's length, or −1 if empty."""
    start, empty, batch = listed, False, room.batch
    for column in range(begin, end):
        low, high = node[LOW, column], node[HIGH, column]
        empty |= low > high
        if low < 0 < high:
            room.below[column] = (low + high) / 2 + PULL * likely[column] > 0
            room.above[column], room.gap[column] = line_above(low, high)
        else:
            room.below[column], room.above[column], room.gap[column] = high > 0, high > 0, 0.0
        batch.alive[listed], batch.stage[listed] = column, start
        listed += high > 0
    return -1 if empty else listed


@helper
def _narrow(problem: Problem, node: Floats, room: Tightening, count: int, listed: int, slack: float) -> None:
    """Narrow the ranges of the first `count` of `tops`, which read only the first `listed` of `alive`."""
    batch, results = room.batch, room.batch.spare
    for lane in range(HALF):
        top = batch.tops[lane] = batch.tops[min(lane, count - 1)]
        batch.top_offsets[lane], room.chosen[top] = problem.offset[top], 1.0
        slope, stake = node[HIGH, top] / (node[HIGH, top] - node[LOW, top]), room.stake[top] * (lane < count)
        results[0, lane], results[0, HALF + lane] = stake * slope**2, stake * (1 - slope) ** 2
    stakes = load(results, 0)  # What the cut gains for each unit by which one end moves in.
    constant = _substitute(problem, room, listed, stakes) + _level(problem, node, batch.held)
    store(results, 0, constant + corner_minimum(problem.n, room.corner, batch.held, batch.spare, slack))
    for lane in range(HALF):
        top, least, most = batch.tops[lane], results[0, lane], -results[0, HALF + lane]
        node[LOW, top] = max(node[LOW, top], least) if np.isfinite(least) else node[LOW, top]
        node[HIGH, top] = min(node[HIGH, top], most) if np.isfinite(most) else node[HIGH, top]
    for column in range(problem.n):
        room.indirect[column] += summed(stakes * _size(load(batch.held, column)))


@helper
def _substitute(problem: Problem, room: Tightening, listed: int, stakes: Lanes) -> Lanes:
    """The constants of linear functions below z and −z. Their coefficients are left in `held`."""
    batch, sources = room.batch, 0
    constant = mirrored(problem.bias, batch.tops, 0) - _size(mirrored(problem.noise, batch.tops, 0))
    if len(problem.entries.first):
        return constant + _substitute_sparse(problem, room, listed, stakes)
    while listed > problem.n:
        start, above = batch.stage[listed - 1], sources
        for place in range(start, listed, GROUP):
            _gather(problem, batch, place, listed - 1, above, batch.spare, 0)
            for member in range(min(GROUP, listed - place)):
                column, held = np.uintp(batch.alive[np.uintp(place + member)]), load(batch.spare, member)
                passed, added = _through(problem, room, column, held, stakes)
                constant += added
                store(batch.passed, sources, passed)
                batch.sources[np.uintp(sources)] = problem.offset[column]
                sources += any_above(_size(passed), 0.0)
        listed = start
    for place in range(0, problem.n, GROUP):
        _gather(problem, batch, place, problem.n - 1, sources, batch.held, place)
    return constant


@helper
def _through(problem: Problem, room: Tightening, column: np.uintp, held: Lanes, stakes: Lanes) -> tuple[Lanes, Lanes]:
    """What a ReLU with these coefficients hands to its input, and what it adds to the constants."""
    passed, falling = held * if_above(held, 0.0, room.below[column], room.above[column]), if_above(0.0, held, held, 0.0)
    if room.gap[column] > 0:
        room.indirect[column] -= summed(stakes * falling)
    return passed, falling * room.gap[column] + (passed * problem.bias[column] - _size(passed) * problem.noise[column])


@helper
def _substitute_sparse(problem: Problem, room: Tightening, listed: int, stakes: Lanes) -> Lanes:
    """The same, less the tops' own constants, with each ReLU that is reached scattering its few weights."""
    batch, entries, constant = room.batch, problem.entries, filled(0.0)
    for place in range(listed):
        store(batch.held, batch.alive[np.uintp(place)], filled(0.0))
    for lane in range(HALF):
        for entry in entries_of(problem, batch.tops[lane]):
            read, weight = entries.columns[np.uintp(entry)], entries.values[np.uintp(entry)]
            batch.held[read, lane], batch.held[read, HALF + lane] = weight, -weight
    for place in range(listed - 1, problem.n - 1, -1):
        column = batch.alive[np.uintp(place)]
        held = load(batch.held, column)
        if any_above(_size(held), 0.0):
            passed, added = _through(problem, room, np.uintp(column), held, stakes)
            constant += added
            for entry in entries_of(problem, column):
                read = entries.columns[np.uintp(entry)]
                store(batch.held, read, load(batch.held, read) + passed * entries.values[np.uintp(entry)])
    return constant


@helper
def _gather(problem: Problem, batch: Batch, place: int, last: int, sources: int, out: Floats, row: int) -> None:
    """The coefficients of `GROUP` columns of `alive`: the tops' own weights, and all that the sources hand back."""
    weights, alive, tops = problem.weights, batch.alive, batch.top_offsets
    a, b, c, d = alive[place], alive[min(place + 1, last)], alive[min(place + 2, last)], alive[min(place + 3, last)]
    first, second = mirrored(weights, tops, a), mirrored(weights, tops, b)
    third, fourth = mirrored(weights, tops, c), mirrored(weights, tops, d)
    for source in range(sources):
        passed, offset = load(batch.passed, source), batch.sources[source]
        first += passed * weights[np.uintp(offset + a)]
        second += passed * weights[np.uintp(offset + b)]
        third += passed * weights[np.uintp(offset + c)]
        fourth += passed * weights[np.uintp(offset + d)]
    store(out, row, first)
    store(out, row + 1, second)
    store(out, row + 2, third)
    store(out, row + 3, fourth)


@helper
def _size(lanes: Lanes) -> Lanes:
    return if_above(lanes, 0.0 - lanes, lanes, 0.0 - lanes)


@helper
def _level(problem: Problem, node: Floats, held: Floats) -> Lanes:
    """`surefoot.engine.networks.domain.level`, in every lane."""
    domain, moved = problem.domain, filled(0.0)
    for group in range(len(domain.first_member) - 1):
        members = domain.members[domain.first_member[group] : domain.first_member[group + 1]]
        least = filled(np.inf)
        for member in members:
            if node[HIGH, member] >= 1:
                least = if_above(least, load(held, member), load(held, member), least)
        for member in members:
            if node[HIGH, member] >= 1:
                store(held, member, load(held, member) - least)
        moved += least
    return moved
