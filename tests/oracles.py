"""Brute force for tiny networks. It shares no code with the engine, and solves only plain LPs, through SciPy."""

from itertools import product

import numpy as np
from scipy.optimize import linprog

from surefoot.graph.layers import Relu
from surefoot.graph.query import Polyhedron, Query


def margin_at(network, unsafe, point):
    """min over the polyhedra of max(rows · y − limits). The point is unsafe if this is 0 or less."""
    outputs = network(point)
    return min(np.max(polyhedron.rows @ outputs - polyhedron.limits) for polyhedron in unsafe)


def make_query(network, region, unsafe, covered=False):
    """A query whose replay is the network itself, in float64."""
    return Query(network, region, tuple(unsafe), lambda point: margin_at(network, unsafe, point) <= 0, covered)


def other_class_wins(classes, target):
    """The unsafe polyhedra of a classifier with one output for each class."""
    unit = np.eye(classes)
    return tuple(
        Polyhedron((unit[target] - unit[other])[None], np.zeros(1)) for other in range(classes) if other != target
    )


def least_margin(network, region, unsafe):
    """(margin, point) at the region's worst point, over the reals; (inf, None) if the region is empty.

    It takes one LP for every activation pattern that occurs, in every choice of whole numbers, categories and sides
    of gaps. That suits about ten ReLUs and a few dozen choices.
    """
    best = (np.inf, None)
    for lower, upper in boxes(region):
        if np.array_equal(lower, upper):
            candidates = [(margin_at(network, unsafe, lower), lower)]
        else:
            candidates = [
                _least_on_piece(piece, polyhedron, lower, upper)
                for piece in linear_pieces(network, lower, upper)
                for polyhedron in unsafe
            ]
        best = min([best, *candidates], key=lambda candidate: candidate[0])
    return best


def boxes(region):
    """Plain boxes (lower, upper) whose union is the region."""
    choices = []
    for dimension, (low, high) in enumerate(zip(region.lower, region.upper, strict=True)):
        whole = region.whole is not None and region.whole[dimension]
        spans = [(value, value) for value in np.arange(np.ceil(low), np.floor(high) + 1)] if whole else [(low, high)]
        for place, start, end in region.gaps:
            if place == dimension:
                spans = [
                    part for a, b in spans for part in ((a, min(b, start)), (max(a, end), b)) if part[0] <= part[1]
                ]
        choices.append(spans)
    for choice in product(*choices):
        lower, upper = np.array(choice, dtype=float).T
        if all(lower[list(group)].sum() == 1 for group in region.groups):
            yield lower, upper


def linear_pieces(network, lower, upper):
    """(cuts, outputs) for each activation pattern in the box: where cuts · (x, 1) ≤ 0, y = outputs · (x, 1)."""
    size = network.inputs
    pieces = [(np.zeros((0, size + 1)), [np.eye(size, size + 1)])]
    for layer in network.layers:
        if isinstance(layer, Relu):
            pieces = [
                (more_cuts, [*values, values[layer.source] * np.array(pattern)[:, None]])
                for cuts, values in pieces
                for more_cuts, pattern in _patterns(cuts, values[layer.source], lower, upper)
            ]
        else:
            for _, values in pieces:
                result = sum(weights @ values[source] for source, weights in layer.terms)
                values.append(result + np.outer(layer.bias, np.eye(size + 1)[-1]))
    return [(cuts, values[-1]) for cuts, values in pieces]


def _patterns(cuts, neurons, lower, upper):
    found = [(cuts, [])]
    for neuron in neurons:
        ends = np.array([neuron[:-1] * lower, neuron[:-1] * upper])
        low, high = ends.min(axis=0).sum() + neuron[-1], ends.max(axis=0).sum() + neuron[-1]
        if low >= 0 or high <= 0:
            found = [(cuts, [*pattern, float(low >= 0)]) for cuts, pattern in found]
        else:
            split = [
                (np.vstack([cuts, sign * neuron]), [*pattern, on])
                for cuts, pattern in found
                for sign, on in ((1, 0.0), (-1, 1.0))
            ]
            bounds = np.c_[lower, upper]
            found = [part for part in split if _minimise(np.zeros(len(lower)), part[0], bounds) is not None]
    return found


def _least_on_piece(piece, polyhedron, lower, upper):
    """Minimise t over (t, x), where every row of the polyhedron is missed by at most t."""
    cuts, outputs = piece
    misses = polyhedron.rows @ outputs
    misses[:, -1] -= polyhedron.limits
    rows = np.vstack([np.c_[np.zeros(len(cuts)), cuts], np.c_[-np.ones(len(misses)), misses]])
    best = _minimise(np.eye(len(lower) + 1)[0], rows, [(None, None), *zip(lower, upper, strict=True)])
    return (np.inf, None) if best is None else (best[0], np.clip(best[1:], lower, upper))


def _minimise(costs, cuts, bounds):
    result = linprog(costs, A_ub=cuts[:, :-1], b_ub=-cuts[:, -1], bounds=bounds)
    assert result.status in (0, 2), result.message
    return result.x


def needle_weights(centre, width, depth=1.0):
    """Weights of a two-class network that is flat in favour of class 0, but for a needle of class 1 around `centre`.

    The outputs are (1, (1 + depth) · max(1 − ‖x − centre‖₁ / width, 0)), so no gradient points to the needle.
    """
    centre = np.asarray(centre, dtype=float)
    unit = np.eye(len(centre))
    return [
        (np.float32(np.vstack([unit, -unit])), np.float32(np.r_[-centre, centre])),
        (np.float32(np.full((1, 2 * len(centre)), -1 / width)), np.float32([1])),
        (np.float32([[0], [1 + depth]]), np.float32([1, 0])),
    ]
