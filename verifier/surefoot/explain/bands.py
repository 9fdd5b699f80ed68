"""Room on the safe side: a band around each change of a plan, as wide as can be proved for all at once.

The few unchanged numbers that matter most get a band too. Ends are values that print short, and are proved as printed.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from surefoot.choices import Noise
from surefoot.claims.bands import Bands, band_box
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.claims.semifactual import path_box
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.explain.results import PlanResult
from surefoot.features.actions import changed, distance
from surefoot.features.feature import Feature, Point, Value, as_printed
from surefoot.graph.query import Proved, Region

MOST_WATCHED = 3
"""How many unchanged features get a band. A change that noise covers, and so is only kept, takes the place of one."""

PROBE = 0.1
"""An unchanged feature matters as much as the margin falls when it moves by this share of its range."""

PATIENCE, SLOWER = 0.1, 3
"""A wider band gets this many seconds, or that many times what the plan's own proof takes. It must be checked too."""

UNBOUNDED = 10
"""Without a range, a band reaches at most this many times the feature's size."""


@dataclass
class _End:
    """One end of a band, on a ladder of values that leads outwards. Rung `proved` is in hand, and `failed` is not."""

    name: str
    side: int
    value: Callable[[int], Value]
    proved: int
    failed: int


def with_bands(
    plan: PlanResult, models: Sequence[Classifier], original: Point, noise: Noise, settings: Settings
) -> PlanResult:
    """The plan with its `bands`, which its draft then claims. A semi-factual's are just what it covers already."""
    if plan.status != "found":
        return plan
    assert plan.point is not None and plan.delta is not None and plan.target is not None
    model, point = models[0], plan.point
    moves = {
        one: int(distance(one, original[one.name], point[one.name]) > 0)
        for one in changed(model.features, original, point)
        if one.type != "category" and not one.protected
    }
    if plan.kind == "semifactual":
        box = path_box(model, original, point, plan.delta, noise)
    else:
        box = noise_box(model, point, plan.delta, noise, original)
    start = model.space.encode(original)
    covered = (box.lower <= start) & (start <= box.upper)
    needless = sum(covered[model.space.slots[one.name]].all() for one in moves) * (plan.kind == "counterfactual")
    watched = list(_watched(model, original, point, model.class_index(plan.target)).items())
    safe_sides = moves | dict(watched[: max(MOST_WATCHED - needless, 1)])
    ends = {one: [_end(model, one, side, box, original, point) for side in (0, 1)] for one in safe_sides}
    narrow = {one.name: [end.value(end.proved) for end in pair] for one, pair in ends.items()}
    if plan.kind == "semifactual":
        return replace(plan, bands=narrow)

    def prove(bands: Bands, seconds: float) -> list[Proved] | None:
        proofs = []
        for each in models:
            query = each.query(band_box(model, box, point, bands), each.class_index(plan.target or ""))
            outcome = solve(query, settings.at_most(seconds))
            if not isinstance(outcome, Proved) or outcome.evidence not in ("proof", plan.evidence):
                return None
            proofs.append(outcome)
        return proofs

    started, plain = time.monotonic(), _claiming(plan, narrow, [])
    if prove(narrow, settings.remaining / 2) is None:
        return plain
    patience = max(PATIENCE, SLOWER * (time.monotonic() - started))
    bands, proofs = narrow, list[Proved]()
    for turn in (
        [ends[one][side] for one, side in moves.items()],
        [ends[one][side] for one, side in safe_sides.items() if one not in moves],
        [ends[one][1 - side] for one, side in moves.items()],
    ):
        whole_way = True  # Then the ends take turns at bisection. The region only grows, so what failed stays failed.
        while (turn := [end for end in turn if end.failed - end.proved > 1]) and settings.remaining > 0:
            for end in turn:
                rung = end.failed - 1 if whole_way else (end.proved + end.failed) // 2
                wider = bands | {end.name: list(bands[end.name])}
                wider[end.name][end.side] = end.value(rung)
                if found := prove(wider, patience):
                    bands, proofs, end.proved = wider, found, rung
                else:
                    end.failed = rung
            whole_way = False
    return replace(_claiming(plan, bands, proofs), _fallback=plain._draft and plain) if proofs else plain


def _claiming(plan: PlanResult, bands: Bands, proofs: Sequence[Proved]) -> PlanResult:
    """`proofs` take the place of the plan's own, which serve for bands inside its noise box."""
    if (draft := plan._draft) is not None:
        hints = [*(proved.proof for proved in proofs), *draft.proofs[len(proofs) :]]
        draft = replace(draft, claim=draft.claim.model_copy(update={"bands": bands}), proofs=hints)
    weaker = None if proofs or plan._fallback is None else _claiming(plan._fallback, bands, [])
    return replace(plan, bands=bands, _draft=draft, _fallback=weaker)


def _watched(model: Classifier, original: Point, point: Point, target: int) -> dict[Feature, int]:
    """The unchanged numbers that could cost the most margin, each with its safer side: 0 for lower, 1 for higher."""
    kept = [
        (one, at)
        for one, at in model.scales.numbers
        if point[one.name] == original[one.name] and not (one.protected or one.holds_code(point[one.name]))
    ]
    probes = np.tile(model.space.encode(point), (2 * len(kept) + 1, 1))
    for row, (one, at) in enumerate(kept):
        low, high = _reach(one, original, point)
        step = max(PROBE * (high - low), one.grid[1] if one.grid else 0)
        probes[2 * row : 2 * row + 2, at] = np.clip(probes[-1, at] + np.array([-step, step]), low, high)
    margins = model.margins(probes, target)
    falls = (margins[-1] - margins[:-1]).reshape(-1, 2)
    worst = np.argsort(-falls.max(axis=1), kind="stable")[:MOST_WATCHED]
    return {kept[row][0]: int(falls[row].argmin()) for row in worst if falls[row].max() > 0}


def _reach(feature: Feature, original: Point, point: Point) -> tuple[float, float]:
    value = feature.number(point[feature.name])
    size = UNBOUNDED * (max(abs(value), abs(feature.number(original[feature.name]))) or 1)
    low, high = feature.range or (value - size, value + size)
    return min(low, value), max(high, value)


def _end(model: Classifier, feature: Feature, side: int, box: Region, original: Point, point: Point) -> _End:
    """An end at the edge of what `box` covers, rounded inwards. Rungs count outwards, whichever the side."""
    outwards, slot = 2 * side - 1, model.space.slots[feature.name]
    if not feature.is_number:
        level = int(np.flatnonzero(box.upper[slot])[-side])
        beyond = len(feature.values) if side else 1
        return _End(feature.name, side, lambda rung: feature.values[outwards * rung], outwards * level, beyond)
    reach, own = _reach(feature, original, point), feature.number(point[feature.name])
    grid = feature.grid or (0.0, 10.0 ** (math.floor(math.log10(reach[1] - reach[0] or 1)) - 2))
    anchor, step = as_printed(grid[0]), outwards * as_printed(grid[1])

    def rung_at(value: float) -> Fraction:
        return (as_printed(value) - anchor) / step

    def value(rung: int) -> Value:
        ends = sorted([own, reach[side]])
        return feature.typed(min(max(float(anchor + rung * step), ends[0]), ends[1]))

    last = (math.ceil if feature.range and not feature.grid else math.floor)(rung_at(reach[side]))
    edge = float(np.clip((box.upper if side else box.lower)[slot.start], *reach))
    return _End(feature.name, side, value, last if edge == reach[side] else math.floor(rung_at(edge)), last + 1)
