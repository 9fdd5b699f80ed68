"""A query on any network, answered by a MILP solver.

The range of each curve is parted into cells. One binary for each says where z lies, and the result then lies in the
hull of that cell's outline. That is exact for a table. For a smooth curve, the costliest cells are parted again
wherever the solver's point turns out not to be a counterexample.
"""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from surefoot.engine.milp.encoder import add_relu, encode_region
from surefoot.engine.milp.program import Program, Variables
from surefoot.engine.milp.verify import NEURON_ROOM, solve_each
from surefoot.engine.mixed.coordinate_attack import confirm
from surefoot.engine.settings import TOO_THIN, Settings
from surefoot.graph.curves import Curve, Smooth, Table
from surefoot.graph.layers import Affine, Floats, Relu
from surefoot.graph.query import Outcome, Query, Unknown
from surefoot.proof.bounds import Bounds
from surefoot.proof.linear import snap_box

REFINEMENTS, CELLS_PARTED = 40, 16
ELSEWHERE = 1 / 64
"""What a cell counts that does not hold the point's own z: the solver's z may differ from that."""
BEHIND_STEPS = 1e-3
"""The least weight of a curve, as no coefficient comes back through a step."""
NEGLIGIBLE = 1e-7
"""A cell that costs the margin less than this is not parted."""


def solve_milp(query: Query, settings: Settings) -> Outcome:
    bounds = Bounds(query.network, query.region, query.covered, settings.deadline)
    snap_box(bounds.low[0], bounds.high[0], query.region)
    bounds.backward()
    encoding = _Encoding(bounds)
    for _ in range(REFINEMENTS):
        outcome = solve_each(query, encoding.encode, encoding.ranges[-1], partial(confirm, query), settings)
        if not (isinstance(outcome, Unknown) and outcome.reason == TOO_THIN and encoding.refine(query, outcome.thin)):
            break
    return outcome


class _Encoding:
    """`knots` holds the ends of the cells, by value and element. `ranges` and rows have `NEURON_ROOM` to spare."""

    def __init__(self, bounds: Bounds) -> None:
        self.bounds, self.knots = bounds, dict[tuple[int, int], Floats]()
        self.rooms = [NEURON_ROOM * (high - low) for low, high in zip(bounds.low, bounds.high, strict=True)]
        self.ranges = [(bounds.low[at] - room, bounds.high[at] + room) for at, room in enumerate(self.rooms)]
        for value, layer in enumerate(bounds.network.layers, start=1):
            for unit in range(len(bounds.low[value]) if isinstance(layer, Curve) else 0):
                low, high = bounds.low[layer.source][unit], bounds.high[layer.source][unit]  # type: ignore[union-attr]
                cuts = layer.cuts[unit] if isinstance(layer, Table) else np.zeros(0)
                self.knots[value, unit] = np.concatenate(
                    [[low], np.unique(cuts[(low < cuts) & (cuts <= high)]), [high]]
                )

    def encode(self, program: Program) -> tuple[Variables, Variables]:
        """The variables of the inputs, and of the outputs."""
        values = [encode_region(program, self.bounds.region)]
        for value, layer in enumerate(self.bounds.network.layers, start=1):
            values.append(program.add_variables(*self.ranges[value]))
            if isinstance(layer, Affine):
                self._affine(program, value, layer, values)
            elif isinstance(layer, Relu):
                for read, result, low, high in zip(
                    values[layer.source], values[-1], *self.ranges[layer.source], strict=True
                ):
                    if low >= 0:
                        program.add_row([read, result], [-1.0, 1.0], 0.0, 0.0)
                    elif high > 0:
                        add_relu(program, np.array([read, result]), np.array([-1.0, 1.0]), (0.0, 0.0), (low, high))
            elif isinstance(layer, Curve):
                self._curve(program, value, layer, values)
            else:
                self._forest(program, value, values)
        return values[0], values[-1]

    def _affine(self, program: Program, value: int, layer: Affine, values: list[Variables]) -> None:
        matrix = sparse.hstack([sparse.csr_array(weights) for _, weights in layer.terms], format="csr")
        read, noise = (
            np.concatenate([values[source] for source, _ in layer.terms]),
            self.bounds.noise[value] + self.rooms[value],
        )
        for unit, result in enumerate(values[value]):
            own, bias = slice(*matrix.indptr[unit : unit + 2]), layer.bias[unit]
            program.add_row(
                [*read[matrix.indices[own]], result], [*-matrix.data[own], 1.0], bias - noise[unit], bias + noise[unit]
            )

    def _curve(self, program: Program, value: int, layer: Curve, values: list[Variables]) -> None:
        knots = [self.knots[value, unit] for unit in range(len(values[value]))]
        ends = np.array([np.pad(own, (0, max(map(len, knots)) - len(own)), mode="edge") for own in knots]).T
        counts, outlines = np.array([len(own) - 1 for own in knots]), []
        for cell, (low, high) in enumerate(pairwise(ends)):
            last = np.where(cell < counts - 1, np.nextafter(high, -np.inf), high)
            outlines.append(layer.outline(low, high, last, self.bounds.covered))
        for unit in np.flatnonzero(ends[0] < ends[-1]):
            cells = [np.array(each[:3])[..., unit] for each in outlines[: counts[unit]]]
            z, below, above = np.hstack(cells)
            weights, room = program.add_variables(np.zeros(len(z)), 1.0), self.rooms[value][unit]
            program.add_row(weights, 1.0, 1.0, 1.0)
            for own in np.split(weights, np.cumsum([cell.shape[1] for cell in cells]))[1:-1]:
                program.add_row([*own, program.add_binary()], [*np.ones(len(own)), -1.0], 0.0, 0.0)
            result, least = values[value][unit], below.min()
            program.add_row([*weights, values[layer.source][unit]], [*(z[0] - z), 1.0], z[0], z[0])
            program.add_row([*weights, result], [*(least - below), 1.0], lower=least - room)
            program.add_row([*weights, result], [*(least - above), 1.0], upper=least + room)

    def _forest(self, program: Program, value: int, values: list[Variables]) -> None:
        """One unit flows from each root to a leaf, by the side of each test that its binary allows."""
        forest, noise = self.bounds.walks[value].forest, self.bounds.noise[value] + self.rooms[value]
        flows = program.add_variables(np.zeros(2 * forest.splits), 1.0)
        ends, tests = forest.children.ravel(), dict[tuple[int, float], int]()
        entering, starting = np.argsort(ends), np.bincount(forest.roots, minlength=forest.splits + len(forest.leaves))
        edges = ends[entering].searchsorted(np.arange(forest.splits + 1))
        for split, test in enumerate(zip(forest.unit.tolist(), forest.threshold.tolist(), strict=True)):
            inward, (below, above) = flows[entering[edges[split] : edges[split + 1]]], flows[2 * split :][:2]
            program.add_row([below, above, *inward], [1, 1] + [-1] * len(inward), starting[split], starting[split])
            reached = tests[test] = tests[test] if test in tests else program.add_binary()
            program.add_row([below, reached], 1.0, upper=1.0)
            program.add_row([above, reached], [1.0, -1.0], upper=0.0)
        for (unit, threshold), reached in tests.items():
            read = values[forest.source][unit]
            low, high = program.lower[read], program.upper[read]
            program.add_row([read, reached], [1.0, low - threshold], lower=low)
            program.add_row([read, reached], [1.0, threshold - high], upper=threshold)
        for (test, reached), (following, further) in pairwise(sorted(tests.items())):
            if test[0] == following[0]:
                program.add_row([reached, further], [1.0, -1.0], lower=0.0)
        final, fixed = entering[edges[-1] :], forest.bias + starting[forest.splits :] @ forest.leaves
        for unit, result in enumerate(values[value]):
            scores = forest.leaves[ends[final] - forest.splits, unit]
            program.add_row(
                [*flows[final], result], [*-scores, 1.0], fixed[unit] - noise[unit], fixed[unit] + noise[unit]
            )

    def refine(self, query: Query, point: Floats | None) -> bool:
        """Part the cells that cost the margin most. False if none is worth it."""
        bounds, layers, held, cells = self.bounds, query.network.layers, dict[int, Floats](), []
        bounds.substitute(len(layers), np.vstack([part.rows for part in query.unsafe]), trace=held)
        values = query.network.values(bounds.low[0] if point is None else point)
        for (value, unit), knots in self.knots.items():
            if isinstance(layer := layers[value - 1], Smooth) and knots[0] < knots[-1]:
                z, band = values[layer.source][unit], bounds.bands[value]
                weights = np.abs(held.get(value, np.zeros((1, len(band.slope))))) + BEHIND_STEPS
                loss = (band.over - band.under)[unit] * (weights[:, unit].max() + weights.mean())
                for low, high in pairwise(knots):
                    share = (1.0 if low <= z <= high else ELSEWHERE) * ((high - low) / (knots[-1] - knots[0])) ** 2
                    cells.append((share * loss, value, unit, np.clip(z, (3 * low + high) / 4, (low + 3 * high) / 4)))
        costliest = [cell for cell in sorted(cells)[-CELLS_PARTED:] if cell[0] > NEGLIGIBLE]
        for _, value, unit, at in costliest:
            self.knots[value, unit] = np.sort(np.append(self.knots[value, unit], at))
        return bool(costliest)
