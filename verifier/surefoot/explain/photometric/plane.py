"""The map of the (α, β) plane, and the largest proved range around the original light."""

import heapq
from dataclasses import replace
from itertools import pairwise, product
from typing import TypeAlias

import numpy as np

from surefoot.claims.photometric import Interval, Lighting
from surefoot.engine.networks import lowdim
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve, spot_checked
from surefoot.explain.photometric.result import Cell, Light, LightRange
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proved, Query, Refuted, Region

ORIGINAL = np.array([1.0, 0.0])

CELLS = 16
"""Along each side of the map."""

BLOCK = 4
"""Squares of this many cells a side are tried whole before they are split."""

BOXES_FOR_MAP = 4000
BOXES_FOR_CELL = 48
SECONDS_FOR_CURVES = 0.1
HALVINGS = 12

_Block: TypeAlias = tuple[range, range]


def failures(lighting: Lighting, target: int, lights: Floats) -> Floats:
    """Those of the lights under which onnxruntime does not give the target."""
    classifier = lighting.classifier
    scores = classifier.space.run(lighting.vectors(lights))
    return lights[[np.isfinite(row).all() and classifier.decide_scores(row) != target for row in scores]]


def ticks(interval: Interval, cells: int) -> Floats:
    """Evenly spaced edges, as short decimals, from one end of the interval to the other: always at least two."""
    inner = np.unique(np.linspace(*interval, cells + 1).round(12)) + 0.0
    return np.array([interval[0], *inner[(inner > interval[0] + 1e-12) & (inner < interval[1] - 1e-12)], interval[1]])


def light_of(point: Floats) -> Light:
    return {"contrast": float(point[0]), "brightness": float(point[1])}


def range_of(region: Region) -> LightRange:
    contrast, brightness = np.column_stack([region.lower, region.upper]).tolist()
    return {"contrast": contrast, "brightness": brightness}


class Plane:
    """A grid over the query's region. Cells are closed, so a counterexample on an edge refutes both neighbours."""

    def __init__(self, query: Query, edges: tuple[Floats, Floats]) -> None:
        self.query, self.edges = query, edges
        self.proved: list[_Block] = []
        self.refuted: dict[tuple[int, int], Floats] = {}
        self._is_proved = np.zeros([len(ends) - 1 for ends in edges], dtype=np.bool_)

    def survey(self, lighting: Lighting, target: int, settings: Settings) -> None:
        """Run the corners of all cells. Then prove blocks where none fails, from the original light outwards."""
        for contrast in np.unique(self.edges[0]):
            if settings.remaining <= 0:
                return
            for light in failures(lighting, target, np.array([(contrast, edge) for edge in self.edges[1]])):
                self.refute(light)
        queue: list[tuple[float, tuple[int, int], _Block]] = []
        self._enqueue(queue, (range(len(self.edges[0]) - 1), range(len(self.edges[1]) - 1)), BLOCK)
        boxes = float(BOXES_FOR_MAP)
        while queue and boxes > 0 and settings.remaining > 0:
            *_, block = heapq.heappop(queue)
            cells = list(product(*block))
            if self.refuted.keys().isdisjoint(cells):
                budget = lowdim.Budget(allowed := min(boxes, BOXES_FOR_CELL * len(cells)))
                outcome = self._search(self._region(block), settings, budget)
                boxes -= allowed - budget.boxes
                if isinstance(outcome, Proved):
                    self.proved.append(block)
                    self._is_proved[np.ix_(*block)] = True
                    continue
                if isinstance(outcome, Refuted):
                    self.refute(outcome.witness)
            if len(cells) > 1:
                self._enqueue(queue, block, (max(map(len, block)) + 1) // 2)

    def refute(self, light: Floats) -> None:
        around = (
            np.flatnonzero((ends[:-1] <= at) & (at <= ends[1:])) for ends, at in zip(self.edges, light, strict=True)
        )
        for column, row in product(*around):
            self.refuted.setdefault((int(column), int(row)), light)

    def cells(self) -> list[Cell]:
        """Cells that tile the region. A block that was proved whole is one cell."""
        cells: list[Cell] = [{**range_of(self._region(block)), "state": "proved"} for block in self.proved]
        for column, row in np.argwhere(~self._is_proved).tolist():
            box = range_of(self._region((range(column, column + 1), range(row, row + 1))))
            if (light := self.refuted.get((column, row))) is None:
                cells.append({**box, "state": "open"})
            else:
                cells.append({**box, "state": "refuted", "counterexample": light_of(light)})
        return sorted(cells, key=lambda cell: (cell["contrast"], cell["brightness"]))

    def proved_range(self, settings: Settings) -> Region | None:
        """The largest box of proved cells that holds the original light; failing that, a box smaller than a cell."""
        if not self.query.region.contains(ORIGINAL):
            return None
        spans = (_spans_holding(ends, at) for ends, at in zip(self.edges, ORIGINAL, strict=True))
        for columns, rows in sorted(product(*spans), key=lambda block: -len(block[0]) * len(block[1])):
            if self._is_proved[np.ix_(columns, rows)].all():
                return self._region((columns, rows))
        return self._small_range(settings)

    def _small_range(self, settings: Settings) -> Region | None:
        if self.query.replay(ORIGINAL):
            return None
        whole = self.query.region
        for halving in range(HALVINGS):
            reach = (whole.upper - whole.lower) / CELLS / 2**halving
            region = Region(np.maximum(ORIGINAL - reach, whole.lower), np.minimum(ORIGINAL + reach, whole.upper))
            if isinstance(self._search(region, settings, lowdim.Budget(BOXES_FOR_CELL)), Proved):
                return region
        return None

    def _search(self, region: Region, settings: Settings, budget: lowdim.Budget) -> Outcome:
        query = replace(self.query, region=region)
        if not lowdim.applies(query):  # The engine for curves counts no boxes, so it is held to a time.
            budget.boxes -= 1
            return solve(query, replace(settings.at_most(SECONDS_FOR_CURVES), proof=False))
        return spot_checked(query, lowdim.search(query, replace(settings, proof=False), budget))

    def _region(self, block: _Block) -> Region:
        ends = np.array([edges[[span.start, span.stop]] for edges, span in zip(self.edges, block, strict=True)])
        return Region(ends[:, 0].copy(), ends[:, 1].copy())

    def _enqueue(self, queue: list[tuple[float, tuple[int, int], _Block]], block: _Block, side: int) -> None:
        """Add the block's squares of that side, by their distance from the original light."""
        pieces = ([range(*ends) for ends in pairwise([*span[::side], span.stop])] for span in block)
        for columns, rows in product(*pieces):
            region = self._region((columns, rows))
            nearest = np.clip(ORIGINAL, region.lower, region.upper)
            heapq.heappush(queue, (distance(nearest, self.query.region), (columns.start, rows.start), (columns, rows)))


def distance(light: Floats, region: Region) -> float:
    """From the original light, with each side of the region as a unit."""
    widths = region.upper - region.lower
    return float(np.linalg.norm((light - ORIGINAL) / np.where(widths > 0, widths, np.inf)))


def _spans_holding(edges: Floats, value: float) -> list[range]:
    starts, stops = np.flatnonzero(edges <= value).tolist(), np.flatnonzero(edges >= value).tolist()
    return [range(start, stop) for start in starts for stop in stops if start < stop]
