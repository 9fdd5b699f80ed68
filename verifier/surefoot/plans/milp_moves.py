"""Moves and scenarios as rows of a mixed-integer program."""

from collections.abc import Iterator

import numpy as np

from surefoot.engine.milp.encoder import WIDEST_INTEGER
from surefoot.engine.milp.program import Program, Variables
from surefoot.graph.layers import Floats
from surefoot.plans.piecewise_moves import COST, HIGH, LOW, RULES, Pieces, Stops


def add_moves(program: Program, pieces: Pieces, stops: Stops) -> Variables:
    """Add a weight for each stop, the rules and the cost. A variable's weights sum to 1 within one of its runs."""
    weights = program.add_variables(np.zeros(len(stops.at)), 1.0)
    for variable, whole in enumerate(pieces.whole):
        own = np.arange(stops.first[variable], stops.first[variable + 1])
        program.add_row(weights[own], 1.0, 1.0, 1.0)
        runs = list(_runs(stops, own, whole))
        for run in runs[1:]:
            program.add_row([*weights[run], program.add_binary()], [1.0] * len(run) + [-1.0], 0.0, 0.0)
        steps = np.round(stops.at[own]) - np.round(stops.at[own[0]])
        if whole and len(runs) < len(own) and steps[-1] <= WIDEST_INTEGER:
            program.add_row([*weights[own], program.add_variable(0, steps[-1], integer=True)], [*steps, -1.0], 0.0, 0.0)
    for terms in stops.table[RULES:]:
        program.add_row(weights, terms, lower=0.0)
    program.minimise(weights, stops.table[COST])
    return weights


def _runs(stops: Stops, own: np.ndarray, whole: bool) -> Iterator[list[int]]:
    """Part a variable's stops into runs without gaps, along which all is linear but the cost, which is convex."""
    run: list[int] = []
    for piece in np.unique(stops.piece[own]):
        more = own[stops.piece[own] == piece].tolist()
        if run and not _continues(stops, run, more, whole):
            yield run
            run = []
        run = run + more
    yield run


def _continues(stops: Stops, run: list[int], more: list[int], whole: bool) -> bool:
    end, start = stops.at[run[-1]], stops.at[more[0]]
    touches = (start == end + 1 and start % 1 == 0) if whole else start <= np.nextafter(end, np.inf)
    if not touches or stops.feeds[run[-1]] != stops.feeds[more[0]]:
        return False
    at, table = stops.at[run + more], stops.table[LOW:, run + more]
    line = table[:, :1] + (table[:, -1:] - table[:, :1]) * ((at - at[0]) / (at[-1] - at[0]))
    return bool(np.all(np.abs(line - table) <= 1e-12 * np.abs(table).max(axis=1, keepdims=True)))


def add_inputs(program: Program, stops: Stops, weights: Variables, scenario: Floats) -> Variables:
    """Add a variable for each input that the stops feed, at its value in one scenario."""
    owner = np.repeat(np.arange(len(stops.first) - 1), np.diff(stops.first))
    inputs = []
    for place, share in enumerate(scenario):
        own = np.flatnonzero(stops.feeds == place)
        values = (1 - share) * stops.table[LOW, own] + share * stops.table[HIGH, own]
        always_fed = len(own) and len(own) == np.count_nonzero(owner == owner[own[0]])
        possible = values if always_fed else np.append(values, 0.0)
        offset = possible.min() if always_fed else 0.0
        inputs.append(program.add_variable(possible.min(), possible.max()))
        program.add_row([*weights[own], inputs[-1]], [*(offset - values), 1.0], offset, offset)
    return np.array(inputs, dtype=np.int64)


def positions_of(stops: Stops, weights: Floats) -> Floats:
    """Each variable's mean position, after the weights that are only the solver's tolerance have been dropped."""
    kept = np.where(weights > 1e-9, weights, 0.0)
    starts = stops.first[:-1]
    heaviest = np.array([stops.at[a + kept[a:b].argmax()] for a, b in zip(starts, stops.first[1:], strict=True)])
    offsets = stops.at - np.repeat(heaviest, np.diff(stops.first))
    return heaviest + np.add.reduceat(kept * offsets, starts) / np.add.reduceat(kept, starts)
