"""An audit's totals, from one pass over its rows. Every share is of all rows, found and readable or not."""

import math
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import accumulate

from surefoot.inputs.explanations.facts import CAUSES, OUTCOMES
from surefoot.inputs.explanations.item import Json

CHECKS = {
    "valid": "Gets the decision as given",
    "valid_rounded": "Gets it once rounded to possible values",
    "valid_within_limits": "Gets it when each change is held to its limit",
    "feasible": "Describes a person who could exist",
    "reachable": "Can be reached under the rules",
}
FAULTS = ("noise", "impossible", "forbidden")
REPAIR_STATUSES = ("found", "none_exists", "unknown")

CURVE_STEPS = 100
STEPS_TO_DELTA = 20
DELTA_WHEN_ZERO = 0.01
"""The curve runs to five times δ, or to five times this if δ is 0."""

MAX_GROUPS = 100
OTHER_GROUPS = "(all others)"


class Summary:
    """`labels` are the features' plain names."""

    def __init__(self, delta: float, labels: dict[str, str]) -> None:
        unit = delta or DELTA_WHEN_ZERO
        deltas = [float(f"{unit * (step / STEPS_TO_DELTA):.12g}") for step in range(CURVE_STEPS + 1)]
        deltas = [min(value, sys.float_info.max) for value in deltas]
        deltas[STEPS_TO_DELTA] = unit
        self._delta, self._deltas, self._labels = delta, deltas, labels
        self._all, self._groups = _Tally(deltas), dict[str, _Tally]()

    def add(self, row: Json) -> None:
        self._all.add(row)
        if (group := row["group"]) is not None:
            group = group if group in self._groups or len(self._groups) < MAX_GROUPS else OTHER_GROUPS
            self._groups.setdefault(group, _Tally(self._deltas)).add(row)

    def to_dict(self) -> Json:
        names = sorted(self._groups, key=_group_order)
        groups = [{"group": name} | self._groups[name].to_dict(self._labels) for name in names]
        return {"delta": self._delta} | self._all.to_dict(self._labels) | {"groups": groups}


def _group_order(name: str) -> tuple[bool, float, str]:
    """Numbers by size, then words, then the rows that are left over."""
    is_number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return name.startswith("("), float(name) if is_number else math.inf, name


class _Tally:
    def __init__(self, deltas: list[float]) -> None:
        self._deltas = deltas
        self._counts = Counter[object]()
        self._targets, self._faults = Counter[str](), dict[str, Counter[str]]()
        self._costs = {"cost": 0.0, "extra_cost": 0.0}
        self._proved_until, self._open_until = [0] * (len(deltas) + 1), [0] * (len(deltas) + 1)

    def add(self, row: Json) -> None:
        self._counts.update(["rows", ("outcome", row["outcome"]), *(("cause", cause) for cause in row["causes"])])
        self._counts.update((check, row[check]) for check in CHECKS)
        self._counts.update(sound=not row["causes"], same=row["same_for_everyone"], solver=row["evidence"] == "solver")
        if row["verdict"] is not None:
            self._targets[row["target"]] += 1
            self._add_bracket(row)
            for fault in FAULTS:
                for name in row["at_fault"][fault]:
                    self._faults.setdefault(name, Counter())[fault] += 1
        if repair := row["repair"]:
            self._counts["repair", repair["status"]] += 1
            for name in self._costs:
                self._costs[name] += repair[name] or 0.0
                self._counts[name] += repair[name] is not None

    def _add_bracket(self, row: Json) -> None:
        """A row is robust up to what is proved, and undecided from there to what is refuted. At δ its verdict rules."""
        bracket, delta, verdict = row["radius"] or {}, row["delta"], row["verdict"]
        low = -1.0 if bracket.get("proved") is None else bracket["proved"]
        high = math.inf if bracket.get("refuted") is None else bracket["refuted"]
        low = max(low, delta) if verdict == "robust" else min(low, math.nextafter(delta, -1))
        high = min(high, delta) if verdict == "not_robust" else max(high, math.nextafter(delta, math.inf))
        self._proved_until[bisect_right(self._deltas, low)] += 1
        self._open_until[bisect_left(self._deltas, high)] += 1

    def to_dict(self, labels: dict[str, str]) -> Json:
        counts, rows = self._counts, self._counts["rows"]
        causes = [{"cause": cause, "label": label, "rows": counts["cause", cause]} for cause, label in CAUSES.items()]
        worst = sorted(self._faults.items(), key=lambda pair: (-pair[1].total(), pair[0]))
        return {
            "rows": rows,
            "outcomes": {outcome: counts["outcome", outcome] for outcome in OUTCOMES},
            "share_robust": counts["outcome", "robust"] / rows,
            "sound": counts["sound"],
            "share_sound": counts["sound"] / rows,
            "on_solver": counts["solver"],
            "targets": dict(sorted(self._targets.items())),
            "checks": {
                check: {"passed": counts[check, True], "of": counts[check, True] + counts[check, False]}
                for check in CHECKS
            },
            "same_for_everyone": counts["same"],
            "causes": sorted((cause for cause in causes if cause["rows"]), key=lambda cause: -cause["rows"]),
            "features": [
                {"name": name, "label": labels.get(name, name), **{fault: faults[fault] for fault in FAULTS}}
                for name, faults in worst
            ],
            "curve": self._curve(),
            "repairs": self._repairs(),
        }

    def _curve(self) -> list[Json]:
        judged = sum(self._proved_until)
        ends = zip(self._deltas, accumulate(self._proved_until), accumulate(self._open_until), strict=False)
        return [
            {"delta": delta, "robust": judged - unproved, "unknown": unproved - refuted}
            for delta, unproved, refuted in ends
        ]

    def _repairs(self) -> Json:
        statuses = {status: self._counts["repair", status] for status in REPAIR_STATUSES}
        means = {
            f"mean_{name}": total / self._counts[name] if self._counts[name] else None
            for name, total in self._costs.items()
        }
        return {"tried": sum(statuses.values()), **statuses, **means}
