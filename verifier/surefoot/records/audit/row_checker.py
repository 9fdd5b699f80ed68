"""Checks each row of an audit: its facts against the model, and its answers against their certificates."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from surefoot.choices import Kind
from surefoot.claims.claim import exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.robustness import RadiusClaim
from surefoot.features.actions import cost, unreachable
from surefoot.inputs.explanations import facts
from surefoot.inputs.explanations.item import Item, Json
from surefoot.inputs.explanations.repeats import Twins
from surefoot.proof.certificate import Draft
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import read_document
from surefoot.proof.verify import Verifier
from surefoot.records.audit.record import AuditRecord
from surefoot.records.audit.statement import statement
from surefoot.records.audit.summary import CHECKS
from surefoot.records.manifest import read_results

_WORDING = ("problems", "obstacles")
"""Facts whose sentences may change between releases. Only their number is compared."""

_UNJUDGED = dict.fromkeys(("verdict", "evidence", "counterexample", "radius", "rounded", "changes", "cost", "at_fault"))
_UNJUDGED |= dict.fromkeys(CHECKS) | {name: [] for name in _WORDING}


class Mismatch(Exception):
    """The record says something that is false, or that its evidence does not show."""


def expect(found: Json, expected: Json, fault: str) -> None:
    """`fault` says what is wrong with a field that differs, and has `{}` for its name."""
    for name, value in expected.items():
        if name not in found or found[name] != value:
            raise Mismatch(fault.format(name))


class RowChecker:
    """`counts` has the `certificates` that were verified, and the answers that rest on a solver's word alone.

    Those are `unproved` where they say that something is robust, and `unrefuted` where they say that no plan exists.
    It also has the judged rows of each kind, and those with `no original` or with a `given group`.
    """

    def __init__(self, folder: Path, head: Json, classifier: Classifier, verifier: Verifier) -> None:
        self._folder, self._head, self._base, self._verifier = folder, head, classifier, verifier
        self.record, self.counts, self._twins = AuditRecord(classifier, head["delta"]), Counter[str](), Twins()

    def check(self, row: Json) -> None:
        """Raises `Mismatch`, or `TimeoutError` if a proof takes too long."""
        head, item = self._head, facts.item_of(row)
        expect(row, {"delta": head["delta"], "by": head["by"]}, "its {} is not the manifest's")
        classifier = self._classifier(item)
        for point in filter(None, (item.point, item.original)):
            exact_point(classifier, point, "row")
        self._twins.add(classifier.features, item)
        self._check_labels(item, row)
        unused = set(row["certificates"])
        if item.point is None or row.get("error"):
            expect(row, _UNJUDGED, "it was not judged, and yet has a value for {}")
        else:
            self._check_facts(classifier, item, row)
            unused -= self._check_verdict(classifier, item, row) | self._check_radius(classifier, item, row)
        if row["repair"] is not None:
            unused -= self._check_repair(classifier, item, row)
        if unused:
            raise Mismatch(f"it lists a {min(unused)} certificate, but gives no answer that this could show")
        expect(
            row,
            {"outcome": facts.outcome_of(row), "causes": facts.causes_of(row)},
            "its {} does not follow from the rest",
        )

    def faults_across_rows(self) -> Iterator[tuple[int, str]]:
        for row in read_results(self._folder):
            item = facts.item_of(row)
            key = self._twins.add(self._classifier(item).features, item)
            if (row.get("shared_by"), row["same_for_everyone"]) != self._twins.sharing(key):
                yield item.row, "it miscounts the applicants who share it"

    def statement(self) -> list[str]:
        return statement(self._head, self._base.features, self.counts)

    def close(self) -> None:
        self._twins.close()

    def _classifier(self, item: Item) -> Classifier:
        return self._base.read(known)[0] if (known := item.point or item.original) else self._base

    def _check_labels(self, item: Item, row: Json) -> None:
        head, by = self._head, self._head["by"]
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
        found = facts.point_facts(*given, format_1=self._head["version"] == 1)
        if item.original and row["reachable"] is None and facts.point_facts(*given)["reachable"] is False:
            raise Mismatch(
                "it leaves out that it is not reachable. Being a semi-factual is no excuse if its applicant is refused"
            )
        counted = {name: len(found.pop(name)) for name in _WORDING}
        fault = "its {} is not what the model and the features give"
        expect(row | {name: len(row[name]) for name in _WORDING}, found | counted, fault)

    def _check_verdict(self, classifier: Classifier, item: Item, row: Json) -> set[str]:
        """Like its two siblings, gives the part whose certificate it used, if it used one."""
        verdict, evidence = row["verdict"], row["evidence"]
        if evidence not in {"robust": ("proof", "solver"), "not_robust": (None,), "unknown": (None,)}[verdict]:
            raise Mismatch("its evidence does not fit its verdict")
        if verdict == "unknown" or evidence == "solver":
            expect(row, {"counterexample": None}, "it has a {}, but is not refuted")
            self.counts["unproved"] += evidence == "solver"
            return set()
        claim = {"kind": "check", "verdict": verdict, "delta": row["delta"], **self._around(item, row)}
        return self._tie(classifier, row, "check", claim, row["counterexample"])

    def _check_radius(self, classifier: Classifier, item: Item, row: Json) -> set[str]:
        if (bracket := row["radius"]) is None:
            return set()
        proved, refuted, around = bracket["proved"], bracket["refuted"], self._around(item, row)
        if proved is not None and bracket["evidence"] != ("proof" if "radius" in row["certificates"] else "solver"):
            raise Mismatch("its radius has no certificate, or misstates its evidence")
        stated = {"target": row["target"]} | ({"counterexample": None} if refuted is None else {})
        expect(bracket, stated, "its radius's {} does not fit the row")
        if "radius" in row["certificates"]:
            claim = {"kind": "radius", "proved": proved, "refuted": refuted, **around}
            return self._tie(classifier, row, "radius", claim, bracket["counterexample"])
        self.counts["unproved"] += proved is not None
        if refuted is not None:
            upper_end = RadiusClaim(proved=None, refuted=refuted, **around)
            self._verify(Draft([classifier], upper_end, (), bracket["counterexample"]).document(), "its radius")
        return set()

    def _check_repair(self, classifier: Classifier, item: Item, row: Json) -> set[str]:
        repair, original, noise = row["repair"], row["original"], self._head["noise"]
        if not self._head["repair"] or original is None:
            raise Mismatch("it has a repair, but none was asked for, or it has no original")
        shared = {name: row[name] for name in ("kind", "target", "delta")} | {
            "extra_cost": facts.extra_cost(row, repair)
        }
        expect(repair, shared, "its repair's {} does not fit the row")
        claim = {"target": row["target"], "delta": row["delta"], "noise": noise, "original": original}
        if repair["status"] == "found":
            point = exact_point(classifier, repair["point"], "repair")
            changes = {name: {"from": original[name], "to": to} for name, to in point.items() if to != original[name]}
            made = {"changes": changes, "cost": cost(classifier.features, original, point)}
            expect(repair, made, "its repair's {} is not that of its point")
            bound = item.kind == "semifactual" and facts.has_limits(
                classifier, item, classifier.class_index(row["target"])
            )
            if bound and unreachable(classifier.features, original, point):
                raise Mismatch("its repair asks for changes that the rules forbid")
            claim |= {"kind": "plan" if row["kind"] == "counterfactual" else "semifactual", "point": point}
            claim |= {"ranges": repair["ranges"]} if row["kind"] == "semifactual" else {}
        else:
            expect(repair, {"point": None, "cost": None}, "its repair was not found, and yet has a {}")
            if repair["status"] == "unknown":
                return set()
            expect(repair, {"status": "none_exists"}, "its repair has no valid {}")
            if row["kind"] == "counterfactual":
                claim = {"kind": "none_exists", "target": row["target"], "original": original, "limits": None}
            else:
                claim |= {"kind": "check", "verdict": "not_robust", "point": claim.pop("original")}
        if repair["evidence"] == "solver":
            self.counts["unproved" if repair["status"] == "found" else "unrefuted"] += 1
            return set()
        expect(repair, {"evidence": "proof"} if repair["status"] == "found" else {}, "its repair misstates its {}")
        return self._tie(classifier, row, "repair", claim, repair.get("counterexample"))

    def _around(self, item: Item, row: Json) -> Json:
        noise = self._head["noise"]
        original = facts.unchanged_as_given(item) if noise == "changed" else None
        return {"target": row["target"], "point": item.point, "noise": noise, "original": original}

    def _tie(self, classifier: Classifier, row: Json, part: str, claim: Json, counterexample: Json | None) -> set[str]:
        """The row's certificate for that part must be true, and must claim just what the row says."""
        if (name := row["certificates"].get(part)) is None:
            raise Mismatch(f"it has no certificate for its {part}")
        try:
            document = read_document(self._folder / name)
        except ProofMalformed as error:
            raise Mismatch(f"{name}: {error}") from None
        self._verify(document, name)
        fault = name.replace("{", "{{").replace("}", "}}") + " is not for this row: its {} differs"
        expect(document["claim"], claim | {"features": classifier.definitions}, fault)
        stated = {"counterexample": None, "also": []} | document | {"drift": document["claim"].get("drift", 0)}
        expect(stated, {"counterexample": counterexample, "also": [], "drift": 0}, fault)
        self.counts["certificates"] += 1
        return {part}

    def _verify(self, document: object, name: str) -> None:
        finding = self._verifier.check(document if isinstance(document, dict) else {})
        if finding.status == "unknown":
            raise TimeoutError(f"{name}: {finding.reason}")
        if not finding:
            raise Mismatch(f"{name}: {finding.reason}")
