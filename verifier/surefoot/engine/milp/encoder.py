"""Networks and regions as rows of a program."""

import numpy as np

from surefoot.engine.milp.program import Program, Variables
from surefoot.engine.networks.circuit import Circuit
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region

WIDEST_INTEGER = 1e6
"""One step of a wider range moves the network by less than the solvers' tolerances."""


def encode(program: Program, circuit: Circuit, inputs: Variables) -> Variables:
    """Add the circuit, reading one of `inputs` for each of its free inputs, and return the variables of its outputs.

    The inputs must stay within the circuit's box, as its bounds hold only there. The rows admit every run that the
    circuit's noise allows; give it zero noise for the function over the reals.
    """
    if len(inputs) != len(circuit.free):
        raise ValueError(f"the circuit has {len(circuit.free)} free inputs, not {len(inputs)}")
    relus = len(circuit.neurons)
    low, high = circuit.low.copy(), circuit.high.copy()
    low[:relus], high[:relus] = np.maximum(low[:relus], 0), np.maximum(high[:relus], 0)
    results = program.add_variables(low, high)
    values = np.concatenate([inputs, results[:relus]]).astype(np.int64)
    for row, result in enumerate(results):
        read = np.flatnonzero(circuit.weights[row])
        variables, coefficients = np.append(values[read], result), np.append(-circuit.weights[row, read], 1.0)
        least, most = circuit.bias[row] - circuit.noise[row], circuit.bias[row] + circuit.noise[row]
        if row >= relus or circuit.low[row] >= 0:
            program.add_row(variables, coefficients, least, most)
        elif not circuit.high[row] <= 0:
            add_relu(program, variables, coefficients, (least, most), (circuit.low[row], circuit.high[row]))
    return results[relus:]


def add_relu(
    program: Program, variables: Variables, coefficients: Floats, bias: tuple[float, float], bounds: tuple[float, float]
) -> None:
    """h = max(z, 0), for z = w·v + b with low ≤ z ≤ high, by one binary `on` (Tjeng, Xiao and Tedrake 2019):

        h ≥ 0,    h ≥ z,    h ≤ z − low·(1 − on),    h ≤ high·on.

    `coefficients` · `variables` is h − w·v, with h last. Noise makes b an interval: each row takes the looser end.
    """
    low, high = bounds
    on = program.add_binary()
    program.add_row(variables, coefficients, lower=bias[0])
    program.add_row(np.append(variables, on), np.append(coefficients, -low), upper=bias[1] - low)
    program.add_row([variables[-1], on], [1.0, -high], upper=0.0)


def encode_region(program: Program, region: Region) -> Variables:
    """Add one variable for each dimension, kept within the region. Very wide whole dimensions are relaxed to reals."""
    lower, upper = region.widened()
    whole = False if region.whole is None else region.whole & (upper - lower <= WIDEST_INTEGER)
    point = program.add_variables(lower, upper, whole)
    for group in region.groups:
        program.add_row(point[list(group)], 1.0, 1.0, 1.0)
    for dimension, start, end in region.gaps:
        _add_gap(program, point[dimension], start, end)
    return point


def _add_gap(program: Program, variable: int, start: float, end: float) -> None:
    """x ≤ start or x ≥ end, by one binary: lower + (end − lower)·above ≤ x ≤ start + (upper − start)·above."""
    lower, upper = program.lower[variable], program.upper[variable]
    if start >= upper or end <= lower or start >= end:
        return
    above = program.add_variable(start < lower, end <= upper, integer=True)
    start, end = max(start, lower), min(end, upper)
    program.add_row([variable, above], [1.0, lower - end], lower=lower)
    program.add_row([variable, above], [1.0, start - upper], upper=start)
