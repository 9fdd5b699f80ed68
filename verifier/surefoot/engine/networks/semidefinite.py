"""The semidefinite relaxation of a circuit (Raghunathan et al. 2018), solved in low rank (Burer and Monteiro 2003).

Each number of a run becomes a vector of lanes. Lane 0 is its mean over some runs, and the others its deviation. An
input is a vector in the unit ball. A ReLU gives h = (z + s) / 2, where s stands for |z|: any vector with |s| ≤ |z| and
s₀ ≥ |z₀|. A *sweep* runs the circuit on such vectors, each s following its pull μ = −½ ∂goal/∂h, and then renews the
pulls backwards. The Lagrange multipliers of these conditions are the factors of `surefoot.proof.squares`.

Chords let every ReLU be at its worst for its own corner of the box. Here they all share one covariance.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import TINY, Ints, helper, inner
from surefoot.engine.networks.simd import WIDTH, Lanes, filled, lane_rows, load, store, summed
from surefoot.graph.layers import Floats

SQUARE, POSITIVE, ABOVE, SIGN, SIZE, LOW, HIGH = range(7)
"""The rows of a node's `state`, by column. The first three are its factors. `SIGN`, in [−1, 1], is the slope that
stands for |z₀|; `SIZE` is the length of an input's gradient or of a ReLU's z; and the range is as in `problem`."""

GROUP = 4
"""Sums that run side by side, since each addition must wait for the last."""
INPUT_STEP, SIGN_STEP, SPLIT_STEP = 0.7, 1.0, 4.0
"""How far a sweep moves an input, a sign and a split's factor, in their own units. At 1.5, inputs can swing."""
LEAST_STIFFNESS = 1e-6
"""The least g², as a share of |μ|² / |z|². At 0 a ReLU would have no variable in the proof."""
FEWEST_SWEEPS, MOST_SWEEPS = 6, 40
CALM, HOPELESS = 0.3, 3.0
"""Sweeps end once the moves are worth this multiple of an estimate above 0; or below, where only a split is needed."""


class Matrix(NamedTuple):
    """Row i is not 0 only from first[i] to last[i]. There are `GROUP` spare columns."""

    weights: Floats
    first: Ints
    last: Ints


class Lifted(NamedTuple):
    """A circuit with inputs in [−1, 1] and the goal as its last row, and room for the vectors of a sweep."""

    n: int
    forward: Matrix
    backward: Matrix
    bias: Floats
    unit: Floats  # 1 in lane 0.
    values: Floats
    inputs: Floats  # Each z.
    passed: Floats  # ∂goal/∂z.


def lift(n: int, weights: Floats, bias: Floats) -> Lifted:
    """`weights` is square, with a row and a column for each input, each ReLU and the goal."""
    return with_room(n, _matrix(weights), _matrix(weights.T), bias)


def with_room(n: int, forward: Matrix, backward: Matrix, bias: Floats) -> Lifted:
    return Lifted(n, forward, backward, bias, np.eye(1, WIDTH), *(lane_rows(len(bias) + GROUP) for _ in range(3)))


def _matrix(weights: Floats) -> Matrix:
    used, spared = weights != 0, np.zeros((len(weights), len(weights) + GROUP))
    spared[:, :-GROUP] = weights
    return Matrix(spared, used.argmax(axis=1), (len(used) - used[:, ::-1].argmax(axis=1)) * used.any(axis=1))


def warm_up() -> None:
    lifted, state = lift(1, np.zeros((2, 2)), np.zeros(2)), np.zeros((HIGH + 1, 1))
    settle(lifted, np.zeros((1, WIDTH)), state, 1.0)
    worst_neuron(lifted, state)


@inner
def settle(lifted: Lifted, vectors: Floats, state: Floats, pace: float) -> float:
    """Sweep until the inputs' moves are worth little beside the result, which estimates the bound.

    `vectors` holds the inputs and the pulls. A `pace` below 1 takes shorter steps, and ends closer to the optimum.
    """
    estimate = 0.0
    for sweep in range(MOST_SWEEPS):
        estimate = _forward(lifted, vectors, state)
        lost, moved = _backward(lifted, vectors, state, pace)
        estimate -= lost
        if sweep + 1 >= FEWEST_SWEEPS and not moved > max(CALM * pace**2 * estimate, -HOPELESS * estimate):
            break
    return estimate


@helper
def _product(matrix: Matrix, row: int, vectors: Floats) -> Lanes:
    a = b = c = d = filled(0.0)
    for place in range(matrix.first[row], matrix.last[row], GROUP):
        a += load(vectors, place) * matrix.weights[np.uintp(row), np.uintp(place)]
        b += load(vectors, place + 1) * matrix.weights[np.uintp(row), np.uintp(place + 1)]
        c += load(vectors, place + 2) * matrix.weights[np.uintp(row), np.uintp(place + 2)]
        d += load(vectors, place + 3) * matrix.weights[np.uintp(row), np.uintp(place + 3)]
    return a + b + c + d


@helper
def _stiffness(lifted: Lifted, pull: Lanes, z: Lanes, pull_mean: float, mean: float) -> tuple[float, float, float]:
    """The multipliers g of |s|² / 2 ≤ |z|² / 2 and r of s₀ ≥ |z₀|, with which the best s is (μ + r) / g; and |z|."""
    unit = load(lifted.unit, 0)
    pull, z = pull - unit * pull_mean, z - unit * mean
    pulled, spread = summed(pull * pull) + TINY, summed(z * z) + TINY
    whole = (pulled + pull_mean**2) / (spread + mean**2)
    slack = pull_mean > 0 and pull_mean**2 * spread >= mean**2 * pulled
    stiffness = np.sqrt(whole if slack else max(pulled / spread, LEAST_STIFFNESS * whole))
    return stiffness, max(stiffness * abs(mean) - pull_mean, 0.0), np.sqrt(spread + mean**2)


@helper
def _forward(lifted: Lifted, vectors: Floats, state: Floats) -> float:
    unit, goal = load(lifted.unit, 0), len(vectors)
    for column in range(lifted.n):
        store(lifted.values, column, load(vectors, column))
    for column in range(lifted.n, goal):
        z = _product(lifted.forward, column, lifted.values) + unit * lifted.bias[column]
        store(lifted.inputs, column, z)
        if state[HIGH, column] <= 0:
            z = filled(0.0)
        elif state[LOW, column] < 0:
            pull = load(vectors, column)
            stiffness, floor, _ = _stiffness(lifted, pull, z, vectors[column, 0], lifted.inputs[column, 0])
            z = (z + (pull + unit * floor) * (1 / stiffness)) * 0.5
        store(lifted.values, column, z)
    return summed(_product(lifted.forward, goal, lifted.values) * unit) + lifted.bias[goal]


@helper
def _backward(lifted: Lifted, vectors: Floats, state: Floats, pace: float) -> tuple[float, float]:
    """Renew pulls, factors and inputs. Gives what the facts that hold with room cost, and the worth of the moves."""
    unit, goal = load(lifted.unit, 0), len(vectors)
    store(lifted.passed, goal, unit)
    lost = moved = 0.0
    for column in range(goal - 1, lifted.n - 1, -1):
        pull = _product(lifted.backward, column, lifted.passed) * -0.5
        store(vectors, column, pull)
        z, mean = load(lifted.inputs, column), lifted.inputs[column, 0]
        if state[LOW, column] < 0 < state[HIGH, column]:
            stiffness, floor, size = _stiffness(lifted, pull, z, vectors[column, 0], mean)
            sign = min(max(state[SIGN, column] + pace * SIGN_STEP * mean / size, -1.0), 1.0)
            state[SIGN, column], state[SIZE, column], state[SQUARE, column] = sign, size, 2 * stiffness
            state[POSITIVE, column], state[ABOVE, column] = floor * (1 - sign), floor * (1 + sign)
            lost += floor * (abs(mean) - sign * mean)
            store(lifted.passed, column, unit * (floor * sign) - pull - z * stiffness)
        else:
            fact, side = (ABOVE, 1.0) if state[HIGH, column] <= 0 else (POSITIVE, -1.0)
            step = pace**2 * SPLIT_STEP * np.sqrt(summed(pull * pull)) * side * mean / state[SIZE, column]
            factor = state[fact, column] = max(state[fact, column] + step, 0.0)
            lost -= factor * side * mean
            store(lifted.passed, column, unit * (factor * side) + pull * (side - 1))
    for column in range(lifted.n):
        gradient, before = _product(lifted.backward, column, lifted.passed), load(vectors, column)
        length, along = np.sqrt(summed(gradient * gradient)) + TINY, summed(gradient * before)
        size = state[SIZE, column] = (max(state[SIZE, column], length / 2) + length) / 2
        after = before - gradient * (pace * INPUT_STEP / size)
        after = after * (1 / np.sqrt(max(summed(after * after), 1.0)))
        store(vectors, column, after)
        state[SQUARE, column] = max(-along, 0.0) / 2
        moved += length * np.sqrt(summed((after - before) * (after - before)))
    return lost, moved


@inner
def worst_neuron(lifted: Lifted, state: Floats) -> tuple[int, float]:
    """After a sweep, the ReLU whose h is furthest from both 0 and z, by what those would cost; and that cost.

    The product of the two distances counts up to double where they differ, which saves a fifth of the nodes.
    """
    chosen, best = -1, 0.0
    for column in range(lifted.n, state.shape[1]):
        if state[LOW, column] < 0 < state[HIGH, column]:
            h = load(lifted.values, column)
            over = h - load(lifted.inputs, column)
            off, on = np.sqrt(summed(h * h)), np.sqrt(summed(over * over))
            cost = state[SQUARE, column] * off * on * (off**2 + on**2) / ((off + on) ** 2 + TINY)
            if cost > best:
                chosen, best = column, cost
    return chosen, best
