"""The yardsticks for checks of a two-class ensemble: Veritas, and the textbook MILP on HiGHS.

Each takes a model off the clock, and gives a function from a box and a time limit to a verdict for the second class.
"""

import time
from collections.abc import Callable
from itertools import pairwise

import highspy
import numpy as np

from surefoot import Model
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats

Verifier = Callable[[Floats, Floats, float], str]


def _margin(model: Model) -> tuple[list[tuple], float]:
    """The trees as nested (unit, threshold, below, above) with the margin in their leaves, and its constant."""
    (forest, *rest), (unsafe,) = model.classifier.space.network.layers, model.classifier.unsafe(1, exact=True)
    assert isinstance(forest, Forest)
    row, constant = unsafe.rows[0], -unsafe.limits[0]
    for layer in rest:
        assert isinstance(layer, Affine)
        row, constant = row @ layer.terms[0][1], constant + row @ layer.bias
    forest, _ = forest.within(*np.outer([-1e29, 1e29], np.ones(len(model.features.names))))
    values, splits = (forest.leaves @ row).tolist(), forest.splits
    units, thresholds, children = forest.unit.tolist(), forest.threshold.tolist(), forest.children.tolist()

    def nested(node: int) -> tuple:
        return (
            (values[node - splits],)
            if node >= splits
            else (units[node], thresholds[node], *map(nested, children[node]))
        )

    return list(map(nested, forest.roots.tolist())), constant + row @ forest.bias


def veritas(model: Model) -> Verifier:
    """Maximises the negated ensemble, drops states below 0, and stops at its first solution."""
    from veritas import AddTree, AddTreeType, Config, HeuristicType, Interval, StopReason, Tree

    def grow(tree: Tree, at: int, node: tuple) -> None:
        if len(node) == 1:
            return tree.set_leaf_value(at, 0, -node[0])
        tree.split(at, *node[:2])
        grow(tree, tree.left(at), node[2])
        grow(tree, tree.right(at), node[3])

    (trees, constant), ensemble = _margin(model), AddTree(1, AddTreeType.REGR)
    ensemble.set_base_score(0, -constant)
    for root in trees:
        grow(tree := ensemble.add_tree(), tree.root(), root)

    def verdict(low: Floats, high: Floats, seconds: float) -> str:
        config, deadline = Config(HeuristicType.MAX_OUTPUT), time.process_time() + seconds
        config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
        search = config.get_search(ensemble, list(enumerate(map(Interval, low, np.nextafter(high, np.inf)))))
        stop = StopReason.NONE
        while stop == StopReason.NONE and not search.num_solutions() and time.process_time() < deadline:
            stop = search.steps(100)
        return "not_robust" if search.num_solutions() else "robust" if stop == StopReason.NO_MORE_OPEN else "unknown"

    return verdict


def textbook(model: Model) -> Verifier:
    """A weight for each leaf within reach, and a binary for each threshold in the box. Stops at its first solution."""
    trees, constant = _margin(model)

    def verdict(low: Floats, high: Floats, seconds: float) -> str:
        values: list[float] = []
        binaries: dict[tuple[int, float], int] = {}
        rows: list[tuple[list[int], list[float], float, float]] = []
        lows, highs = low.tolist(), high.tolist()

        def weights(node: tuple) -> list[int]:
            while len(node) > 1 and not lows[node[0]] < node[1] <= highs[node[0]]:
                node = node[2 + (node[1] <= lows[node[0]])]
            if len(node) == 1:
                values.append(node[0])
                return [len(values) - 1]
            if (above := binaries.setdefault(node[:2], len(values))) == len(values):
                values.append(0.0)
            left, right = weights(node[2]), weights(node[3])
            rows.append(([*left, above], [1.0] * (len(left) + 1), -np.inf, 1.0))
            rows.append(([*right, above], [1.0] * len(right) + [-1.0], -np.inf, 0.0))
            return left + right

        for leaves in map(weights, trees):
            rows.append((leaves, [1.0] * len(leaves), 1.0, 1.0))
        ordered = ((a, b) for a, b in pairwise(sorted(binaries)) if a[0] == b[0])
        rows += [([binaries[a], binaries[b]], [1.0, -1.0], 0.0, np.inf) for a, b in ordered]
        rows.append((list(range(len(values))), values, -np.inf, -constant))
        solver, count, (columns, entries, lower, upper) = highspy.Highs(), len(values), zip(*rows, strict=True)
        for name, value in {"output_flag": False, "time_limit": seconds, "mip_max_improving_sols": 1}.items():
            solver.setOptionValue(name, value)
        solver.addVars(count, np.zeros(count), np.ones(count))
        solver.changeColsCost(count, np.arange(count), np.array(values))
        solver.changeColsIntegrality(len(binaries), np.array(list(binaries.values())), np.ones(len(binaries), np.uint8))
        starts, flat = np.cumsum([0, *map(len, columns)]), (np.concatenate(columns), np.concatenate(entries))
        solver.addRows(len(rows), np.array(lower), np.array(upper), starts[-1], starts[:-1], *flat)
        solver.run()
        if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return "robust"
        return "not_robust" if solver.getSolution().value_valid else "unknown"

    return verdict
