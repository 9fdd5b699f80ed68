"""A comparison's totals: who is lost and gained, where that is concentrated, and whose decision holds in both."""

from collections import Counter
from collections.abc import Mapping

from surefoot.inputs.explanations.item import Json
from surefoot.records.comparison.segments import DIRECTIONS, find_segments
from surefoot.records.groups import SMALL_GROUP, grouping
from surefoot.records.record import Record, Rows

OUTCOMES = {
    "lost": "Lost: had the favourable decision, and no longer",
    "gained": "Gained: now has the favourable decision",
    "changed": "Another change of class, or a tie",
    "same": "The same decision",
    "unreadable": "Unreadable",
}
HOLDS = {"robust": "Proved to hold in both", "not_robust": "Noise can change it in at least one", "unknown": "Unknown"}
SIDES = ("old", "new")
EXAMPLES = 3


def outcome_of(old: str | None, new: str | None, target: str) -> str:
    if old == new is not None:
        return "same"
    return "lost" if old == target else "gained" if new == target else "changed"


def holds(checks: Json) -> str:
    """From the checks in each model. One refutation settles it, so the other check may be missing."""
    verdicts = [checks[side]["verdict"] if side in checks else "unknown" for side in SIDES]
    return "not_robust" if "not_robust" in verdicts else "unknown" if "unknown" in verdicts else "robust"


class ComparisonRecord(Record):
    @property
    def parts(self) -> Mapping[str, str]:
        return {side: f".{side}" for side in SIDES}

    def headline(self) -> tuple[int, int]:
        return self.head["summary"]["lost"], self.head["summary"]["rows"]

    def summary(self, rows: Rows) -> Json:
        columns, examples = self.head["by"], {direction: list[Json]() for direction in DIRECTIONS}
        names = {by: grouping(by, Counter(row["groups"][by] for row in rows()), self.features) for by in columns}
        everyone, groups = (
            Counter[object](),
            {(by, name): Counter[object]() for by in columns for name in names[by].values()},
        )
        for row in rows():
            marks = ["rows", row["outcome"], ("holds", row.get("holds"))]
            marks += [side for side in SIDES if row.get(side) == self.head["target"]]
            marks += ["on_solver"] * (
                row.get("holds") == "robust" and any(one["evidence"] == "solver" for one in row["checks"].values())
            )
            for counts in (everyone, *(groups[by, names[by][row["groups"][by]]] for by in columns)):
                counts.update(marks)
            if row["outcome"] in DIRECTIONS and len(examples[row["outcome"]]) < EXAMPLES:
                examples[row["outcome"]].append({name: row[name] for name in ("row", "id", *SIDES, "original")})
        return {"delta": self.head["delta"], "target": self.head["target"], **self._totals(everyone)} | {
            "segments": find_segments(rows, self.features),
            "examples": examples,
            "groups": [
                {"by": by, "group": name, **self._totals(counts), "small": counts["rows"] < SMALL_GROUP}
                for (by, name), counts in groups.items()
            ],
        }

    def _totals(self, counts: Counter[object]) -> Json:
        held = {verdict: counts["holds", verdict] for verdict in HOLDS} | {"on_solver": counts["on_solver"]}
        return {name: counts[name] for name in ("rows", *OUTCOMES)} | {
            "favourable": {side: counts[side] for side in SIDES},
            "holds": None if self.head["delta"] is None else held,
        }
