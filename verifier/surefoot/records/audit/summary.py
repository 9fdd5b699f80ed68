"""An audit's totals, from its rows. Every share is of all rows, found and readable or not."""

import math
import sys
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from itertools import accumulate

from surefoot.inputs.explanations.facts import CAUSES, OUTCOMES
from surefoot.inputs.explanations.item import Json
from surefoot.records.figures import spread
from surefoot.records.groups import SMALL_GROUP, grouping, pooled
from surefoot.records.record import Record, Rows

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


def summarise(record: Record, rows: Rows) -> Json:
    """Format 1 had no bands, and no costs."""
    delta, by, format_1 = record.head["delta"], record.head["by"], record.head["version"] == 1
    unit = delta or DELTA_WHEN_ZERO
    deltas = [
        min(float(f"{unit * (step / STEPS_TO_DELTA):.12g}"), sys.float_info.max) for step in range(CURVE_STEPS + 1)
    ]
    deltas[STEPS_TO_DELTA] = unit
    values = Counter[str]() if by is None else Counter(str(row["group"]) for row in rows())
    names = pooled(list(values)) if format_1 or by is None else grouping(by, values, record.features)
    everyone, groups = _Tally(deltas), {name: _Tally(deltas) for name in dict.fromkeys(names.values())}
    for row in rows():
        for tally in (everyone, groups[names[str(row["group"])]]) if groups else (everyone,):
            tally.add(row)

    def totals(tally: _Tally) -> Json:
        return tally.to_dict(record.label) | ({} if format_1 else tally.costs())

    return (
        {"delta": delta}
        | totals(everyone)
        | {"groups": [{"group": name} | totals(one) for name, one in groups.items()]}
    )


class _Tally:
    def __init__(self, deltas: list[float]) -> None:
        self._deltas = deltas
        self._counts = Counter[object]()
        self._targets, self._faults = Counter[str](), dict[str, Counter[str]]()
        self._costs = {"cost": 0.0, "extra_cost": 0.0}
        self._asked, self._repaired = array("d"), array("d")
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
        self._asked.extend([] if row["cost"] is None else [row["cost"]])
        if repair := row["repair"]:
            self._repaired.extend([] if repair["cost"] is None else [repair["cost"]])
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

    def to_dict(self, label: Callable[[str], str]) -> Json:
        counts, rows = self._counts, self._counts["rows"]
        causes = [{"cause": cause, "label": words, "rows": counts["cause", cause]} for cause, words in CAUSES.items()]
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
                {"name": name, "label": label(name), **{fault: faults[fault] for fault in FAULTS}}
                for name, faults in worst
            ],
            "curve": self._curve(),
            "repairs": self._repairs(),
        }

    def costs(self) -> Json:
        """Of the explanations as given, robust or not, and of their repairs."""
        small = self._counts["rows"] < SMALL_GROUP
        return {"cost": spread(self._asked), "repair_cost": spread(self._repaired), "small": small}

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
