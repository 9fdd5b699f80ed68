"""The geometry of the reports' charts against δ, in the units of their SVG."""

import math
from collections.abc import Sequence

from surefoot.inputs.explanations.item import Json

_Series = Sequence[tuple[float, float]]


def robust_chart(tally: Json, delta: float, width: int, height: int) -> Json:
    """An audit's share that is robust."""
    rows, curve = tally["rows"], tally["curve"]
    lower = [(at["delta"], at["robust"] / rows) for at in curve]
    upper = [(at["delta"], (at["robust"] + at["unknown"]) / rows) for at in curve]
    ticks = [at["delta"] for at in curve[:: len(curve) // 5]]
    return _chart(lower, upper, [], (delta, tally["outcomes"]["robust"] / rows), ticks, None, width, height)


def plan_chart(curve: list[Json], delta: float, width: int, height: int) -> Json:
    """A portfolio's share with a plan, and for each later model the share of those plans that it approves."""
    lower = [(at["delta"], at["found"] / at["refused"]) for at in curve]
    upper = [(at["delta"], (at["found"] + at["unknown"]) / at["refused"]) for at in curve]
    later = [
        [(at["delta"], at["later"][model] / at["found"]) for at in curve if at["found"]]
        for model in range(len(curve[0]["later"]))
    ]
    return _chart(lower, upper, later, (delta, dict(lower)[delta]), [at["delta"] for at in curve], None, width, height)


def cost_chart(curve: list[Json], delta: float, width: int, height: int) -> Json:
    """The median cost of the plans that were found."""
    costs = [(at["delta"], at["median_cost"]) for at in curve if at["found"]]
    most = max((cost for _, cost in costs), default=0) or 1
    unit = 10 ** math.floor(math.log10(most))
    top = next(unit * step for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10, 12) if unit * step >= most)
    return _chart(costs, [], [], (delta, dict(costs).get(delta)), [at["delta"] for at in curve], top, width, height)


def _chart(
    lower: _Series,
    upper: _Series,
    others: Sequence[_Series],
    mark: tuple[float, float | None],
    ticks: Sequence[float],
    most: float | None,
    width: int,
    height: int,
) -> Json:
    """`line` is what is proved, `area` lies under it, and `band` holds the undecided. No `most` means shares."""
    left, right, top, bottom = 44.0, width - 18.0, 24.0, height - 42.0

    def x(value: float) -> float:
        return round(left + (right - left) * value / (ticks[-1] or 1), 1)

    def y(value: float) -> float:
        return round(bottom - (bottom - top) * value / (most or 1), 1)

    def points(series: _Series) -> str:
        return " ".join(f"{x(delta):g},{y(value):g}" for delta, value in series)

    spaced = [tick for place, tick in enumerate(ticks) if place == 0 or x(tick) - x(ticks[place - 1]) > 32]
    return {
        **{"width": width, "height": height, "left": left, "right": right, "top": top, "bottom": bottom},
        "line": points(lower),
        "dots": [(x(delta), y(value)) for delta, value in lower if len(lower) <= len(ticks)],
        "area": points([*lower, (lower[-1][0], 0), (lower[0][0], 0)] if upper else []),
        "band": points([*lower, *reversed(upper)] if upper else []),
        "others": list(map(points, others)),
        "mark": (x(mark[0]), None if mark[1] is None else y(mark[1])),
        "x_ticks": [(x(tick), f"{tick:.4g}") for tick in spaced],
        "y_ticks": [
            (y((most or 1) * part / 4), f"{most * part / 4:.3g}" if most else f"{25 * part}%") for part in range(5)
        ],
    }
