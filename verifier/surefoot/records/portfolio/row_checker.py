"""Checks each row of a portfolio: its decisions against the models, and its answers against their certificates."""

from collections.abc import Iterator

from surefoot.claims.claim import exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.words import noise_gaps, number
from surefoot.inputs.explanations.item import Json
from surefoot.records.checker import Checker, Mismatch, decision_of, expect
from surefoot.records.figures import percent
from surefoot.records.manifest import read_results
from surefoot.records.portfolio.record import STATUSES, sampled_ranks


class PortfolioChecker(Checker):
    def check_row(self, row: Json) -> None:
        if not self.is_person(row):
            return
        model, head = self.main.read(row["original"])[0], self.head
        original = exact_point(model, row["original"], "applicant")
        decision = decision_of(model, original)
        outcome = "approved" if decision == head["target"] else row["status"]
        expect(row, {"decision": decision, "outcome": outcome}, "its {} is not what the model and its answer give")
        self._check_protected(model, row)
        if decision == head["target"]:
            if row.keys() & {"status", "point", "curve"}:
                raise Mismatch("it is approved, and yet has a plan")
            return
        curve = [] if row["curve"] is None else zip(head["deltas"], row["curve"], strict=True)
        for place, (delta, plan) in enumerate([(head["delta"], row), *curve]):
            part = f"curve-{place}" if place else "plan"
            asked = {"kind": "counterfactual", "target": head["target"], "delta": delta}
            expect(plan, asked, f"its {part}'s {{}} is not the manifest's")
            self.check_plan(model, row, part, plan, original)
            self._check_extras(plan)

    def faults_across_rows(self) -> Iterator[tuple[int, str]]:
        refused = sum(row["outcome"] in STATUSES for row in read_results(self.folder))
        ranks = set(sampled_ranks(refused, self.head["sample"]))
        for rank, row in enumerate(row for row in read_results(self.folder) if row["outcome"] in STATUSES):
            if (row["curve"] is not None) != (rank in ranks):
                yield row["row"], "the curve's sample is not the evenly spaced one"

    def statement(self) -> list[str]:
        head, summary = self.head, self.head["summary"]
        source, refused, on_solver = head["inputs"]["points"], summary["refused"], summary["on_solver"]
        noise = " and only on changed features" if head["noise"] == "changed" else ""
        drift = f", for every model within a drift of {number(head['drift'])}" if head["drift"] else ""
        sample = summary["curve"][0]["refused"] if summary["curve"] else 0
        lines = [
            f"Portfolio: of {refused} people who do not get {head['target']!r}, {summary['found']} "
            f"({percent(summary['found'], refused)}) have a plan at δ = {number(head['delta'])}{noise}{drift}, "
            f"{summary['none_exists']} have none, and {summary['unknown']} are unknown.",
            *(f"NOT checked: full noise. {gap}" for gap in noise_gaps(self.main.features.features)),
            f"Proved: {summary['found'] - on_solver['found']} of those plans with their costs, and "
            f"{summary['none_exists'] - on_solver['none_exists']} times that there is none. Its "
            f"{self.counts['certificates']} certificates are true, and each claims what its row says.",
            "Counted, by running the models again: each decision, and whether a later model approves each plan.",
            f"Worked out again from the rows: the totals, bands and intervals, and the curve's sample of {sample}.",
        ]
        if protected := summary["depends_on_protected"]:
            lines.append(
                f"Protected features alone can change {protected['yes']} decisions, cannot change {protected['no']}, "
                f"and {protected['unknown']} are unknown."
            )
        if unrefuted := self.counts["unrefuted"]:
            lines.append(
                f"NOT checked: that no plan exists, for {on_solver['none_exists']} people, and "
                f"{unrefuted - on_solver['none_exists']} more answers in the curve. That is a solver's word."
            )
        if head["like"] or head["within"] is not None:
            lines.append("NOT checked: that the plans lie near real people. The record does not hold those.")
        return [
            *lines,
            f"That these rows are all those of {source['name']} (SHA-256 {source['sha256']}) is the author's word. "
            "So are each row's id and values, and its groups by columns that are not features.",
            "Also the author's word: that a row is unknown or unreadable; a row's cost_lower_bound, unless its "
            "optimality_evidence is proof; which limit blocks a person; timings; the files' names; the settings of the "
            "search; the date and the versions.",
        ]

    def _check_extras(self, plan: Json) -> None:
        if plan["status"] != "found":
            unblocked = {"blocking_limit": None} if plan["status"] == "unknown" else {}
            return expect(plan, {"changes": {}, "later": None} | unblocked, "it has no plan, and yet has {}")
        expect(plan, {"blocking_limit": None}, "it has a plan, and yet a {}")
        for model, approves in zip(self.models[1:], plan["later"], strict=True):
            found = bool(approves) if model is None else decision_of(model, plan["point"]) == self.head["target"]
            if approves is not found:
                raise Mismatch("what it says of a later model is not what that model gives")

    def _check_protected(self, model: Classifier, row: Json) -> None:
        depends, shown = row["depends_on_protected"], row["protected"]
        if not any(feature.protected for feature in model.features.features):
            expect(row, {"depends_on_protected": False, "protected": None}, "no feature is protected, but see its {}")
        elif depends is False and shown["evidence"] == "solver":
            self.counts["unproved"] += 1
        elif depends is not None:
            claim = {"kind": "protected", "target": row["decision"], "point": row["original"], "depends": depends}
            self.tie(model, row, "protected", claim, shown["counterexample"])
