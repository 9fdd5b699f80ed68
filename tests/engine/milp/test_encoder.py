import numpy as np
import pytest

from surefoot.engine.milp.encoder import encode, encode_region
from surefoot.engine.milp.program import Program
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.settings import Settings
from surefoot.graph.query import Region


def extremes(program, variable):
    ends = []
    for sign in (1, -1):
        program.minimise(variable, sign)
        ends.append(sign * solve_program(program, Settings(), gap=0).objective)
    return ends


@pytest.mark.parametrize(("x", "expected"), [(0.5, [1.79, 2.21]), (0.05, [0.99, 1.31]), (-0.5, [0.99, 1.01])])
def test_noise_moves_each_row_by_exactly_its_amount(x, expected):
    circuit = Circuit(  # y = 2 · max(x ± 0.1, 0) + 1 ± 0.01
        free=np.array([0]),
        lower=np.array([-1.0]),
        upper=np.array([1.0]),
        neurons=np.array([0]),
        weights=np.array([[1.0, 0.0], [0.0, 2.0]]),
        bias=np.array([0.0, 1.0]),
        noise=np.array([0.1, 0.01]),
        low=np.array([-1.1, 0.0]),
        high=np.array([1.1, 4.0]),
    )
    program = Program()
    outputs = encode(program, circuit, program.add_variables(x, x))
    assert extremes(program, outputs) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        ((-9, 2), [2, 5]),
        ((0, 2), [0, 5]),
        ((3, 9), [0, 3]),
        ((3, 5), [0, 5]),
        ((6, 9), [0, 5]),
        ((-1, 6), [np.inf, -np.inf]),
    ],
)
def test_gaps_at_and_beyond_the_ends(gap, expected):
    program = Program()
    point = encode_region(program, Region(np.zeros(1), np.full(1, 5.0), gaps=((0, *gap),)))
    assert extremes(program, point) == pytest.approx(expected)
