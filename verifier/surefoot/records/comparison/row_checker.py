"""Checks each row of a comparison: its decisions against the two models, and its checks against their certificates."""

from surefoot.claims.claim import exact_point
from surefoot.claims.words import noise_gaps, number
from surefoot.inputs.explanations.item import Json
from surefoot.records.checker import Checker, decision_of, expect
from surefoot.records.comparison.record import SIDES, holds, outcome_of
from surefoot.records.figures import percent


class ComparisonChecker(Checker):
    def check_row(self, row: Json) -> None:
        if not self.is_person(row):
            return
        outcome = outcome_of(row["old"], row["new"], self.head["target"])
        checked = outcome == "same" and self.head["delta"] is not None
        follows: Json = {"holds": holds(row["checks"])} if checked else {"holds": None, "checks": {}}
        expect(row, follows | {"outcome": outcome}, "its {} does not follow from the rest")
        for side, model in zip(SIDES, self.models, strict=True):
            if model is None:
                self.pass_over(side)
                continue
            model, point = model.read(row["original"])
            if side == "old":
                exact_point(model, row["original"], "applicant")
            expect(row, {side: decision_of(model, point)}, "its decision is not the one that the {} model gives")
            if side in row["checks"]:
                around = {"target": row[side], "point": point, "noise": "all", "original": None}
                self.check_verdict(model, row, side, row["checks"][side], around)

    def statement(self) -> list[str]:
        head, summary = self.head, self.head["summary"]
        source, rows, held = head["inputs"]["points"], summary["rows"], summary["holds"]
        given = {side: model for side, model in zip(SIDES, self.models, strict=True) if model}
        lines = [
            f"Comparison: of {rows} people, {summary['lost']} lose {head['target']!r} and {summary['gained']} gain it.",
            f"Counted, by running the {' and the '.join(given)} model again: each person's decision.",
            *(
                f"NOT checked: the {side} model's decisions and proofs, which those figures rest on."
                for side in SIDES
                if side not in given
            ),
            "Worked out again from the rows: the totals and the segments. They describe these people, and prove "
            "nothing of others.",
        ]
        if held is None:
            lines.append("Nothing is proved about noise, as no δ was given.")
        else:
            lines += [
                f"{'Proved' if len(given) == 2 and not held['on_solver'] else 'Claimed'}: "
                f"the decision of {held['robust']} people "
                f"({percent(held['robust'], rows)}) holds in both models under noise δ = {number(head['delta'])}. "
                f"That of {held['not_robust']} more can flip, and {held['unknown']} are unknown.",
                *dict.fromkeys(
                    f"NOT checked: full noise. {gap}"
                    for one in given.values()
                    for gap in noise_gaps(one.features.features)
                ),
                f"The {self.counts['certificates']} certificates checked are true, and claim what their rows say.",
            ]
        return [
            *lines,
            f"That these rows are all those of {source['name']} (SHA-256 {source['sha256']}) is the author's word. "
            "So are each row's id and values, and its groups by columns that are not features.",
            "Also the author's word: that a row is unknown or unreadable; timings; the files' names; the settings of "
            "the search; the date and the versions.",
        ]
