"""Spreads and 95% confidence intervals. None draws random numbers, so `verify` finds the very same ones."""

import math
from collections.abc import Sequence

import numpy as np

from surefoot.inputs.explanations.item import Json

Z = 1.96
FEWEST_COSTS = 6
"""Fewer values give no 95% interval for their median."""


def percent(part: float, whole: float) -> str:
    """Only none shows as 0%, and only all as 100%."""
    share = 100 * part / whole if whole else None
    if share is not None and (0 < share < 0.05 or 99.95 <= share < 100):
        return "<0.1%" if share < 1 else ">99.9%"
    return "–" if share is None else f"{share:.1f}%".replace(".0%", "%")


def median(costs: Sequence[float]) -> float | None:
    return float(np.median(costs)) if len(costs) else None


def spread(costs: Sequence[float]) -> Json | None:
    """Each is one of the costs, apart from the median."""
    if not len(costs):
        return None
    low, lower, upper, high = np.quantile(costs, [0.1, 0.25, 0.75, 0.9], method="inverted_cdf").tolist()
    return {"p10": low, "p25": lower, "median": median(costs), "p75": upper, "p90": high}


def share_gap(ours: tuple[int, int, int], theirs: tuple[int, int, int]) -> Json | None:
    """Our share minus theirs, each from (proved, unknown, all), by Newcombe's method on Wilson's intervals.

    An unknown case might count or not, so each end of the interval takes the reading that puts it further out.
    """
    if not ours[2] or not theirs[2]:
        return None
    least, most = ([_wilson(found + open_ * up, of) for found, open_, of in (ours, theirs)] for up in (0, 1))
    gap = _difference(*least) | {"low": _difference(least[0], most[1])["low"]}
    return gap | {"high": _difference(most[0], least[1])["high"]}


def median_gap(ours: Sequence[float], theirs: Sequence[float]) -> Json | None:
    """Our median minus theirs. Each has an interval from its order statistics, and those combine as Newcombe's do."""
    return None if min(len(ours), len(theirs)) < FEWEST_COSTS else _difference(_middle(ours), _middle(theirs))


def _wilson(part: int, whole: int) -> tuple[float, float, float]:
    centre, reach = part + Z * Z / 2, Z * math.sqrt(part * (whole - part) / whole + Z * Z / 4)
    return (centre - reach) / (whole + Z * Z), part / whole, (centre + reach) / (whole + Z * Z)


def _middle(costs: Sequence[float]) -> tuple[float, float, float]:
    rising = np.sort(costs)
    outside = max(math.floor((len(rising) + 1 - Z * math.sqrt(len(rising))) / 2) - 1, 0)
    return float(rising[outside]), float(np.median(rising)), float(rising[-1 - outside])


def _difference(ours: tuple[float, float, float], theirs: tuple[float, float, float]) -> Json:
    gap = ours[1] - theirs[1]
    low = gap - math.hypot(ours[1] - ours[0], theirs[2] - theirs[1])
    high = gap + math.hypot(ours[2] - ours[1], theirs[1] - theirs[0])
    return {name: round(value, 9) for name, value in (("gap", gap), ("low", low), ("high", high))}
