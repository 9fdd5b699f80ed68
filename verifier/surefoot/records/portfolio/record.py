"""A portfolio's totals, overall and by group. Found, none exists and unknown are counted apart everywhere."""

from array import array
from collections import Counter
from collections.abc import Mapping

from surefoot.inputs.explanations.item import Json
from surefoot.records.figures import median, median_gap, share_gap, spread
from surefoot.records.groups import SMALL_GROUP, grouping
from surefoot.records.record import Record, Rows

STATUSES = {"found": "A plan is proved", "none_exists": "No plan exists", "unknown": "Unknown"}

SAMPLED_SHARE, FEWEST_SAMPLED, MOST_SAMPLED = 40, 50, 500
"""By default the curve is of one refused person in `SAMPLED_SHARE`, within these two numbers."""

LISTED_LIMITS = 50


def sampled_ranks(refused: int, asked: int | None) -> list[int]:
    """Which of the refused, counted from 0 in the table's order, the curve is of: evenly spaced ones."""
    size = min(refused, min(max(refused // SAMPLED_SHARE, FEWEST_SAMPLED), MOST_SAMPLED) if asked is None else asked)
    return [(2 * place + 1) * refused // (2 * size) for place in range(size)]


class PortfolioRecord(Record):
    @property
    def parts(self) -> Mapping[str, str]:
        curve = {f"curve-{place}": f".curve-{place}" for place in range(1, len(self.head["deltas"]) + 1)}
        return {"plan": "", "protected": ".protected", **curve}

    def headline(self) -> tuple[int, int]:
        return self.head["summary"]["found"], self.head["summary"]["refused"]

    def summary(self, rows: Rows) -> Json:
        columns = self.head["by"]
        names = {by: grouping(by, Counter(row["groups"][by] for row in rows()), self.features) for by in columns}
        everyone, groups = (
            _Tally(self),
            {by: {name: _Tally(self) for name in dict.fromkeys(names[by].values())} for by in columns},
        )
        for row in rows():
            for tally in (everyone, *(groups[by][names[by][row["groups"][by]]] for by in columns)):
                tally.add(row)
        listed = []
        for by, tallies in groups.items():
            largest = max(tallies, key=lambda name: tallies[name].plans.people)
            for name, tally in tallies.items():
                gap = None if name == largest else {"against": largest} | tally.plans.gaps(tallies[largest].plans)
                small = tally.plans.people < SMALL_GROUP
                listed.append({"by": by, "group": name} | tally.to_dict() | {"small": small, "gap": gap})
        return {"delta": self.head["delta"], "target": self.head["target"]} | everyone.to_dict() | {"groups": listed}


class _Plans:
    """The answers at one δ. `later` counts, for each later model, the plans that it still approves."""

    def __init__(self, models: int) -> None:
        self.statuses, self.on_solver, self.costs, self.later = Counter[str](), Counter[str](), array("d"), [0] * models

    @property
    def people(self) -> int:
        return self.statuses.total()

    def add(self, plan: Json) -> None:
        self.statuses[plan["status"]] += 1
        self.on_solver[plan["status"]] += plan["evidence"] == "solver"
        if plan["status"] == "found":
            self.costs.append(plan["cost"])
            self.later = [count + approves for count, approves in zip(self.later, plan["later"], strict=True)]

    def gaps(self, other: "_Plans") -> Json:
        ours, theirs = ((one.statuses["found"], one.statuses["unknown"], one.people) for one in (self, other))
        return {"share": share_gap(ours, theirs), "cost": median_gap(self.costs, other.costs)}

    def to_dict(self) -> Json:
        return {
            "refused": self.people,
            **{status: self.statuses[status] for status in STATUSES},
            "median_cost": median(self.costs),
            "on_solver": {status: self.on_solver[status] for status in ("found", "none_exists")},
            "later": self.later,
        }


class _Tally:
    def __init__(self, record: Record) -> None:
        self._record, models = record, len(record.head["others"])
        self.plans = _Plans(models)
        self._curve = {delta: _Plans(models) for delta in sorted({record.head["delta"], *record.head["deltas"]})}
        self._outcomes, self._features, self._limits = Counter[str](), Counter[str](), Counter[str]()
        self._protected = Counter[bool | None]()

    def add(self, row: Json) -> None:
        self._outcomes[row["outcome"]] += 1
        if row["outcome"] != "unreadable":
            self._protected[row["depends_on_protected"]] += 1
        if row["outcome"] in STATUSES:
            self.plans.add(row)
            self._features.update(row["changes"].keys())
            self._limits.update([row["blocking_limit"]["description"]] if row["blocking_limit"] else [])
            for plan in [] if row["curve"] is None else [row, *row["curve"]]:
                self._curve[plan["delta"]].add(plan)

    def to_dict(self) -> Json:
        protected = {
            word: self._protected[answer] for word, answer in (("yes", True), ("no", False), ("unknown", None))
        }
        return {
            "rows": self._outcomes.total(),
            "approved": self._outcomes["approved"],
            "unreadable": self._outcomes["unreadable"],
            **self.plans.to_dict(),
            "cost": spread(self.plans.costs),
            "features": [
                {"name": name, "label": self._record.label(name), "plans": plans}
                for name, plans in _ranked(self._features)
            ],
            "limits": [{"limit": words, "people": people} for words, people in _ranked(self._limits)[:LISTED_LIMITS]],
            "no_limit_found": self.plans.statuses["none_exists"] - self._limits.total(),
            "depends_on_protected": protected if any(one.protected for one in self._record.features.values()) else None,
            "curve": [{"delta": delta} | plans.to_dict() for delta, plans in self._curve.items() if plans.people],
        }


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
