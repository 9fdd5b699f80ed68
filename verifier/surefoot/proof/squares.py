"""A bound that weighs all neurons together: the goal, less multiples of facts about a run, is a sum of squares.

Each free input, and each undecided neuron's result h, is written with a variable u in [−1, 1]. Every run obeys

    1 − u² ≥ 0  for an input,        h·(z − h) ≥ 0,   h ≥ 0,   h − z ≥ 0  for a neuron h = max(z, 0).

Taking non-negative multiples of these, the *factors*, off the goal leaves a quadratic function (u, 1)ᵀ·Q·(u, 1) below
it. For any matrix L that is at least (u, 1)ᵀ·(Q − L·Lᵀ)·(u, 1), so nothing rests on the factorisation that supplies L.
"""

from collections.abc import Sequence

import numpy as np

from surefoot.graph.layers import Floats
from surefoot.proof.folded import Rows
from surefoot.proof.linear import lowered
from surefoot.proof.one_thread import one_thread


@one_thread()
def least(layers: Sequence[tuple[slice, Rows]], goal: Rows, low: Floats, high: Floats, factors: Floats) -> float:
    """A lower bound of the goal's one row, which is of use only if it is above 0. All is laid out as in `Folded`.

    `factors` has a row for each of the three facts, by column. A column whose first factor is 0 gets no variable.

    Every number computed is a sum of products of those given. `size` follows the sum of their absolute values.
    """
    n = len(low) - sum(len(rows.bias) for _, rows in layers)
    on = low >= 0
    middle, half = np.zeros(len(low)), np.where(on, 0.0, np.maximum(high, 0.0))
    middle[:n] = (low[:n] + high[:n]) / 2
    half[:n] = np.maximum(high[:n] - middle[:n], middle[:n] - low[:n]) * (1 + 2.0**-50)
    free = np.flatnonzero((factors[0] > 0) & (half > 0))
    count, inputs = len(free), int((free < n).sum())

    # By column, functions of (u, 1) for v and for h − z. The last two places hold how far off each can be, and `size`.
    values, excess = np.zeros((2, len(low), count + 3))
    values[:, -3], values[:, -2], values[:, -1] = middle, half, np.abs(middle) + half + 1e-150
    values[free, np.arange(count)], values[free, -2] = half[free], 0.0
    for layer, rows in layers:
        columns, z = slice(n + layer.start, n + layer.stop), _through(rows, values)
        np.copyto(values[columns], z, where=on[columns, None])
        z[:, -2:] *= -1
        np.subtract(values[columns], z, out=excess[columns])

    taken = factors[1, n:] @ values[n:] + factors[2, n:] @ excess[n:]
    taken[-2:] *= -1
    line = _through(goal, values)[0] - taken
    matrix = np.zeros((count + 1, count + 3))
    matrix[inputs:count] = (factors[0] * half)[free[inputs:], None] * excess[free[inputs:]]
    matrix[np.arange(inputs), np.arange(inputs)] = factors[0, free[:inputs]]
    matrix[count] = line
    (error, size), boxed = matrix[:, -2:].sum(axis=0), factors[0, free[:inputs]].sum()
    matrix[count, count] -= error + boxed
    square = (matrix[:, :-2] + matrix[:, :-2].T) / 2
    try:
        root = np.linalg.cholesky(square)[:, :-1]
    except np.linalg.LinAlgError:
        return -np.inf
    square -= root @ root.T
    constant, square[-1, -1] = square[-1, -1], 0.0
    size += 2 * boxed + np.square(np.abs(root).sum(axis=0)).sum()
    return float(lowered(constant - np.abs(square).sum(axis=0).sum(), size, (len(layers) + 6) * (len(low) + 6)))


def _through(rows: Rows, values: Floats) -> Floats:
    read = values[: rows.weights.shape[1]]
    z = rows.weights @ read
    z[:, -2:] = np.abs(rows.weights) @ read[:, -2:] + rows.noise[:, None]
    z[:, -3] += rows.bias
    z[:, -1] += np.abs(rows.bias) + 1e-150
    return z
