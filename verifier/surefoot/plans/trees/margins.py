"""All margins of all the task's ensembles as one set of trees, over axes that each follow one feature."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.engine.compiled import Ints
from surefoot.engine.trees.ensemble import Ensemble, ensemble_of
from surefoot.engine.trees.kernels import ABOVE, BELOW, CUT
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region
from surefoot.plans.trees.kernels.pruning import Trees


@dataclass(frozen=True, eq=False)
class Margins:
    """Every margin is at least 0 wherever some runtime gives each model's target: it includes its `allowance`.

    Axis a of `margin[a]` is gain[a] · vector[dimension[a]] + offset[a], and rises with the feature `owner[a]`. Axes are
    in the order of their owners. `floors` has the least value of each cell.
    """

    trees: Trees
    margin: Ints
    owner: Ints
    dimension: Ints
    gain: Floats
    offset: Floats
    floors: Floats
    allowance: float

    def cells_of(self, vector: Floats) -> Ints:
        cells = self.trees.cells
        reached = np.repeat(self.gain * vector[self.dimension] + self.offset, np.diff(cells)) >= self.floors
        return cells[:-1] + np.diff(np.append(0, reached.cumsum())[cells]) - 1


@lru_cache(maxsize=8)
def margins_of(models: tuple[Classifier, ...], targets: tuple[int, ...]) -> Margins:
    """One margin for each rival of each target, from the engine's own form. An axis that falls is turned round."""
    space, parts, constants, allowances = models[0].space, [], list[float](), []
    cells = splits = leaves = 0
    for model, target in zip(models, targets, strict=True):
        ensemble: Ensemble = ensemble_of(model.query(Region(*np.zeros((2, space.size))), target).network)
        shape = ensemble.shape
        for side in model.unsafe(target, exact=True):
            goal = ensemble.goal(side, covered=True, missing=True)
            own, (values,), margin = goal.trees, goal.trees.values, len(constants)
            axis, cut = own.axis.astype(np.int64), own.splits[:, CUT].astype(np.int64)
            falls, edges = (shape.gain < 0)[axis], own.edges
            floors = np.where(falls & (edges > -np.inf), np.nextafter(-edges, np.inf), edges)
            maps = shape.dimension[axis], np.abs(shape.gain)[axis], np.where(falls, -1, 1) * shape.offset[axis]
            number = np.concatenate([~(leaves + np.arange(len(values))), splits + np.arange(len(cut))])
            children = number[np.where(falls[cut, None], own.splits[:, [ABOVE, BELOW]], own.splits[:, [BELOW, ABOVE]])]
            table = np.column_stack([np.full(len(axis), margin), *maps, floors])
            parts.append((table, cells + cut, children, number[own.roots], np.full(len(own.roots), margin), values))
            constants.append(own.constants[0] + goal.noise[0])
            allowances.append(float(goal.noise[0]))
            cells, splits, leaves = cells + len(axis), splits + len(cut), leaves + len(values)
    table, cut, children, roots, adds_to, values = map(np.concatenate, zip(*parts, strict=True))
    # The cells in order of dimension, margin and floor, without the units that no tree reads.
    order = np.lexsort((table[:, -1], table[:, 0], table[:, 1]))
    order = order[table[order, 2] > 0]
    place, (margin, dimension, gain, offset, floors) = np.zeros(cells, np.int64), table[order].T.copy()
    place[order], first = np.arange(len(order)), np.flatnonzero(floors == -np.inf)
    axis = np.searchsorted(first, place[cut], "right") - 1
    nodes = np.column_stack([axis, place[cut], children, np.zeros((splits, 2))]).astype(np.int32)
    trees = Trees(
        np.append(first, len(order)), nodes, roots, adds_to, np.zeros(1, np.int64), values, np.array(constants)
    )
    margin, dimension = margin[first].astype(np.int64), dimension[first].astype(np.int64)
    owner = np.searchsorted([slot.stop for slot in space.slots.values()], dimension, "right")
    return Margins(trees, margin, owner, dimension, gain[first], offset[first], floors, max(allowances))
