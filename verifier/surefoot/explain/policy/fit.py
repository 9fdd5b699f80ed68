"""Fits a tree with scikit-learn, and restates its splits in the features' own terms."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from surefoot.claims.cell import Cell, Condition, States
from surefoot.explain.policy.tree import Leaf, Node, Split, Tree
from surefoot.features.feature import Feature, Value
from surefoot.graph.layers import Floats

SAMPLES = 10_000
TEST_SHARE = 0.1
MAX_DEPTH = 100
"""Keeps the nesting of a tree within what JSON readers accept."""


class Outline(NamedTuple):
    """`idle` counts the questions whose two answers are leaves with one label. `said` is each state's label."""

    depth: int
    leaves: int
    idle: int
    said: NDArray[np.int64]


class Fitter:
    """Fits trees to one set of states, each of which counts `weights` times."""

    def __init__(self, features: Sequence[Feature], states: States, weights: Floats | None = None) -> None:
        self._features, self._states, self._weights = features, states, weights
        self._columns = [
            (feature, level)
            for feature in features
            for level in (range(len(feature.values)) if feature.type == "category" else [None])
        ]
        # Ranks give the same splits as values, and keep apart those that scikit-learn's float32 would merge.
        columns = [
            np.unique(states[feature.name], return_inverse=True)[1] if level is None else states[feature.name] == level
            for feature, level in self._columns
        ]
        self._matrix = np.array(columns, dtype=np.float32).T

    def outline(self, labels: NDArray[np.int64], max_depth: int) -> Outline:
        """A quick look at the tree that `fit` would give."""
        grown = self._grow(labels, None, max_depth)
        nodes = grown.tree_
        said = np.where(nodes.children_left < 0, grown.classes_[nodes.value[:, 0].argmax(axis=1)], -1)
        left, right = said[nodes.children_left[said < 0]], said[nodes.children_right[said < 0]]
        idle = np.count_nonzero((left == right) & (left >= 0))
        return Outline(nodes.max_depth, int(nodes.n_leaves), int(idle), said[nodes.apply(self._matrix)])

    def fit(
        self, labels: NDArray[np.int64], names: Sequence[str], max_leaves: int | None = None, max_depth: int = MAX_DEPTH
    ) -> Tree:
        """A tree whose leaves cover the whole domain. Label i is called `names[i]`."""
        grown = self._grow(labels, max_leaves and max(max_leaves, 2), max_depth)
        nodes, leaves = grown.tree_, list[Leaf]()

        def restate(index: int, rows: NDArray[np.int64], cell: Cell) -> Node:
            if nodes.children_left[index] < 0 or max_leaves == 1:
                leaves.append(Leaf(cell, names[grown.classes_[nodes.value[index].argmax()]]))
                return len(leaves) - 1
            feature, level = self._columns[nodes.feature[index]]
            column = self._states[feature.name][rows]
            left = self._matrix[rows, nodes.feature[index]] <= nodes.threshold[index]
            condition = _condition(feature, level, float(column[left].max()), float(column[~left].min()), cell)
            sides = [(nodes.children_left[index], rows[left]), (nodes.children_right[index], rows[~left])]
            if not condition.holds(column[left][:1])[0]:
                sides.reverse()
            inside, outside = cell.where(condition), cell.where(condition.negated())
            assert inside and outside, "each side of a split holds a state of the domain"
            return Split(condition, restate(*sides[0], inside), restate(*sides[1], outside))

        root = restate(0, np.arange(len(labels)), Cell.domain(self._features))
        return Tree(root, tuple(leaves))

    def _grow(self, labels: NDArray[np.int64], max_leaves: int | None, max_depth: int) -> DecisionTreeClassifier:
        tree = DecisionTreeClassifier(criterion="gini", random_state=0, max_leaf_nodes=max_leaves, max_depth=max_depth)
        with config_context(skip_parameter_validation=True):
            return tree.fit(self._matrix, labels, self._weights, check_input=False)


def _condition(feature: Feature, level: int | None, below: float, above: float, cell: Cell) -> Condition:
    """A question that tells the states of the cell with at most `below` from those with at least `above`."""
    values = cell.values.get(feature.name, ())

    def among(members: Sequence[Value]) -> Condition:
        return Condition(feature, "in", members=tuple(members))

    if level is not None:
        return among([feature.values[level]])
    if feature.range is None or not feature.is_number:
        return among([value for value in values if feature.levels[value] <= (below + above) / 2])
    low, high = feature.range
    if below < low:
        return among([code for code in values if feature.number(code) < min(low, above)])
    if above > high:
        return among([code for code in values if feature.number(code) > max(high, below)])
    whole = math.floor((below + above) / 2)
    if feature.type == "integer" and below <= whole < above:
        return Condition(feature, "<=", whole)
    return Condition(feature, "<=", _roundest(below, above))


def _roundest(below: float, above: float) -> float:
    """The number with the fewest digits in the middle half of the gap."""
    middle, reach = (below + above) / 2, (above - below) / 4
    for digits in range(1, 18):
        rounded = float(f"{middle:.{digits}g}")
        if abs(rounded - middle) <= reach and rounded < above:
            return rounded
    return below
