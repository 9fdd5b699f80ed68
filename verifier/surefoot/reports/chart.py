"""The geometry of the report's charts of share robust against δ, in the units of their SVG."""

from surefoot.inputs.explanations.item import Json


def curve_chart(tally: Json, delta: float, width: int, height: int) -> Json:
    """`line` is the share that is proved, `area` lies under it, and `band` above it holds the undecided share."""
    left, right, top, bottom = 44.0, width - 18.0, 24.0, height - 42.0
    curve, end = tally["curve"], tally["curve"][-1]["delta"]

    def x(value: float) -> float:
        return round(left + (right - left) * value / end, 1)

    def y(rows: float) -> float:
        return round(bottom - (bottom - top) * rows / tally["rows"], 1)

    lower = [(x(at["delta"]), y(at["robust"])) for at in curve]
    upper = [(x(at["delta"]), y(at["robust"] + at["unknown"])) for at in curve]
    return {
        **{"width": width, "height": height, "left": left, "right": right, "top": top, "bottom": bottom},
        "line": _points(lower),
        "area": _points([*lower, (right, bottom), (left, bottom)]),
        "band": _points([*lower, *reversed(upper)]),
        "mark": (x(delta), y(tally["outcomes"]["robust"])),
        "x_ticks": [(x(point["delta"]), f"{point['delta']:.4g}") for point in curve[:: len(curve) // 5]],
        "y_ticks": [(y(tally["rows"] * part / 4), f"{25 * part}%") for part in range(5)],
    }


def _points(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)
