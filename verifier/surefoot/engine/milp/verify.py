"""A query, answered by a MILP solver."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from surefoot.engine.milp.encoder import encode, encode_region
from surefoot.engine.milp.program import Program, Variables
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.gradient_attack import confirm
from surefoot.engine.settings import TOO_THIN, Settings
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Polyhedron, Proved, Query, Refuted, Unknown

NEURON_ROOM = 2e-6
"""Extra noise on each neuron, as a share of its range. Every true run then meets the rows with room to spare."""

MARGIN_ROOM = 1e-5
"""How far above zero a margin must be proved, as a share of its range. The solvers' tolerances are 1e-6 or less."""

RANGE_ROUNDING = 2.0**-40
"""The share of the outputs' size by which the margin's range is widened, for the rounding of its own arithmetic."""

Encoder: TypeAlias = Callable[[Program], tuple[Variables, Variables]]
"""Adds a region and a model to a program, and returns the variables of the inputs and of the outputs."""
Confirmer: TypeAlias = Callable[[Floats], Floats | None]
Range: TypeAlias = tuple[Floats, Floats]


def solve_milp(query: Query, circuit: Circuit, settings: Settings) -> Outcome:
    """`circuit` is the network over the region."""
    room = NEURON_ROOM * (circuit.high - circuit.low)
    circuit = replace(circuit, noise=circuit.noise + room, low=circuit.low - room, high=circuit.high + room)

    def encoder(program: Program) -> tuple[Variables, Variables]:
        point = encode_region(program, query.region)
        return point, encode(program, circuit, point[circuit.free])

    outputs = circuit.low[len(circuit.neurons) :], circuit.high[len(circuit.neurons) :]
    return solve_each(query, encoder, outputs, partial(confirm, query), settings)


def solve_each(query: Query, encoder: Encoder, outputs: Range, confirmed: Confirmer, settings: Settings) -> Outcome:
    """Solve one program for each unsafe polyhedron, the nearest first."""
    outcome: Outcome = Proved("solver")
    for polyhedron in sorted(query.unsafe, key=lambda polyhedron: sum(_margin_range(polyhedron, *outputs))):
        answer = _search(query, encoder, polyhedron, outputs, confirmed, settings)
        if isinstance(answer, Refuted):
            return answer
        if isinstance(answer, Unknown):
            outcome = answer
    return outcome


def _search(
    query: Query, encoder: Encoder, polyhedron: Polyhedron, within: Range, confirmed: Confirmer, settings: Settings
) -> Outcome:
    """Stop at the first point that is not clearly safe. Only if that one does not replay, look for the deepest."""
    program = Program()
    point, outputs = encoder(program)
    least, most = _margin_range(polyhedron, *within)
    margin = program.add_variable(least, min(most, MARGIN_ROOM * (most - least)))  # The cap prunes the clearly safe.
    for row, limit in zip(polyhedron.rows, polyhedron.limits, strict=True):
        program.add_row(np.append(outputs, margin), np.append(row, -1.0), upper=limit)
    program.minimise(margin, 1.0)
    candidate = None
    for first in (True, False):
        solution = solve_program(program, settings, first=first)
        if solution.status == "infeasible" and first:
            return Proved("solver")
        if solution.values is not None:
            candidate = np.clip(solution.values[point], query.region.lower, query.region.upper)
            if (witness := confirmed(candidate)) is not None:
                return Refuted(witness)
        if solution.reason is not None:
            return Unknown(solution.reason)
        if solution.status == "optimal":
            break
    return Unknown(TOO_THIN, thin=candidate)


def _margin_range(polyhedron: Polyhedron, low: Floats, high: Floats) -> tuple[float, float]:
    """Bounds on the margin, max(rows·y − limits), from those on the outputs."""
    if not np.any(polyhedron.limits < np.inf):
        return 0.0, 0.0
    centre = polyhedron.rows @ (low + high) / 2 - polyhedron.limits
    spread = np.abs(polyhedron.rows) @ ((high - low) / 2 + RANGE_ROUNDING * (np.abs(low) + np.abs(high)))
    return float(np.max(centre - spread)), float(np.max(centre + spread))
