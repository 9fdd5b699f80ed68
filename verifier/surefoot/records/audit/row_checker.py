"""Checks each row of an audit: its facts against the model, and its answers against their certificates."""

from collections.abc import Iterator
from functools import cached_property
from typing import get_args

from surefoot.choices import Kind
from surefoot.claims.claim import exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.robustness import RadiusClaim
from surefoot.features.actions import unreachable
from surefoot.inputs.explanations import facts
from surefoot.inputs.explanations.item import Item, Json
from surefoot.inputs.explanations.repeats import Twins
from surefoot.proof.certificate import Draft
from surefoot.records.audit.statement import statement
from surefoot.records.audit.summary import CHECKS
from surefoot.records.checker import Checker, Mismatch, expect
from surefoot.records.manifest import read_results

_WORDING = ("problems", "obstacles")
"""Facts whose sentences may change between releases. Only their number is compared."""

_UNJUDGED = dict.fromkeys(("verdict", "evidence", "counterexample", "radius", "rounded", "changes", "cost", "at_fault"))
_UNJUDGED |= dict.fromkeys(CHECKS) | {name: [] for name in _WORDING}


class AuditChecker(Checker):
    """`counts` also has the judged rows of each kind, and those with `no original` or with a `given group`."""

    @cached_property
    def _twins(self) -> Twins:
        return Twins()

    def check_row(self, row: Json) -> None:
        head, item = self.head, facts.item_of(row)
        expect(row, {"delta": head["delta"], "by": head["by"]}, "its {} is not the manifest's")
        classifier = self._classifier(item)
        for point in filter(None, (item.point, item.original)):
            exact_point(classifier, point, "row")
        self._twins.add(classifier.features, item)
        self._check_labels(item, row)
        if item.point is None or row.get("error"):
            expect(row, _UNJUDGED, "it was not judged, and yet has a value for {}")
        else:
            self._check_facts(classifier, item, row)
            self.check_verdict(classifier, row, "check", row, self._around(item, row))
            self._check_radius(classifier, item, row)
        if row["repair"] is not None:
            self._check_repair(classifier, item, row)
        expect(
            row,
            {"outcome": facts.outcome_of(row), "causes": facts.causes_of(row)},
            "its {} does not follow from the rest",
        )

    def faults_across_rows(self) -> Iterator[tuple[int, str]]:
        for row in read_results(self.folder):
            item = facts.item_of(row)
            key = self._twins.add(self._classifier(item).features, item)
            if (row.get("shared_by"), row["same_for_everyone"]) != self._twins.sharing(key):
                yield item.row, "it miscounts the applicants who share it"

    def statement(self) -> list[str]:
        return statement(self.head, self.main.features, self.counts)

    def close(self) -> None:
        self._twins.close()

    def _classifier(self, item: Item) -> Classifier:
        return self.main.read(known)[0] if (known := item.point or item.original) else self.main

    def _check_labels(self, item: Item, row: Json) -> None:
        head, by = self.head, self.head["by"]
        if item.kind not in get_args(Kind) or (row["group"] is None) != (by is None):
            raise Mismatch("its kind or its group is not one that this audit can have")
        if not row.get("error"):
            asked = {"kind": head["explanation_kind"], "target": head["target"]}
            expect(row, {name: one for name, one in asked.items() if one is not None}, "its {} is not the manifest's")
        if by is not None and (group := facts.own_group(by, item)) is not None:
            expect(row, {"group": group}, "its {} is not its applicant's own value")
        elif by is not None:
            self.counts["given group"] += 1

    def _check_facts(self, classifier: Classifier, item: Item, row: Json) -> None:
        assert item.point is not None
        self.counts.update([item.kind, *["no original"] * (item.original is None)])
        given = classifier, item, item.point, classifier.class_index(row["target"]), row["counterexample"]
        found = facts.point_facts(*given, format_1=self.head["version"] == 1)
        if item.original and row["reachable"] is None and facts.point_facts(*given)["reachable"] is False:
            raise Mismatch(
                "it leaves out that it is not reachable. Being a semi-factual is no excuse if its applicant is refused"
            )
        counted = {name: len(found.pop(name)) for name in _WORDING}
        fault = "its {} is not what the model and the features give"
        expect(row | {name: len(row[name]) for name in _WORDING}, found | counted, fault)

    def _check_radius(self, classifier: Classifier, item: Item, row: Json) -> None:
        if (bracket := row["radius"]) is None:
            return
        proved, refuted, around = bracket["proved"], bracket["refuted"], self._around(item, row)
        if proved is not None and bracket["evidence"] != ("proof" if "radius" in row["certificates"] else "solver"):
            raise Mismatch("its radius has no certificate, or misstates its evidence")
        stated = {"target": row["target"]} | ({"counterexample": None} if refuted is None else {})
        expect(bracket, stated, "its radius's {} does not fit the row")
        if "radius" in row["certificates"]:
            claim = {"kind": "radius", "proved": proved, "refuted": refuted, **around}
            return self.tie(classifier, row, "radius", claim, bracket["counterexample"])
        self.counts["unproved"] += proved is not None
        if refuted is not None:
            upper_end = RadiusClaim(proved=None, refuted=refuted, **around)
            self.verify(
                classifier, Draft([classifier], upper_end, (), bracket["counterexample"]).document(), "its radius"
            )

    def _check_repair(self, classifier: Classifier, item: Item, row: Json) -> None:
        repair, original = row["repair"], row["original"]
        if not self.head["repair"] or original is None:
            raise Mismatch("it has a repair, but none was asked for, or it has no original")
        shared = {name: row[name] for name in ("kind", "target", "delta")} | {
            "extra_cost": facts.extra_cost(row, repair)
        }
        expect(repair, shared, "its repair's {} does not fit the row")
        if repair["status"] == "found" and item.kind == "semifactual":
            bound = facts.has_limits(classifier, item, classifier.class_index(row["target"]))
            if bound and unreachable(classifier.features, original, exact_point(classifier, repair["point"], "repair")):
                raise Mismatch("its repair asks for changes that the rules forbid")
        self.check_plan(classifier, row, "repair", repair, original)

    def _around(self, item: Item, row: Json) -> Json:
        noise = self.head["noise"]
        original = facts.unchanged_as_given(item) if noise == "changed" else None
        return {"target": row["target"], "point": item.point, "noise": noise, "original": original}
