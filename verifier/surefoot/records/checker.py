"""What the checkers of all kinds of record share: tying a row's answer to a true certificate of just that answer."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from surefoot.choices import OPTIMAL_WITHIN
from surefoot.claims.claim import exact_point
from surefoot.claims.classifier import Classifier
from surefoot.features.actions import cost
from surefoot.features.feature import Point
from surefoot.graph.file import ModelFile
from surefoot.inputs.applicants import group_of
from surefoot.inputs.explanations.facts import column_named
from surefoot.inputs.explanations.item import Json
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import read_document
from surefoot.proof.verify import Verifier

_UNSTATED = {"drift": 0, "limits": None, "max_changes": None, "wait": None, "budget": None}
"""What a claim means by leaving a field out."""


class Mismatch(Exception):
    """The record says something that is false, or that its evidence does not show."""


def expect(found: Json, expected: Json, fault: str) -> None:
    """`fault` says what is wrong with a field that differs, and has `{}` for its name."""
    for name, value in expected.items():
        if name not in found or found[name] != value:
            raise Mismatch(fault.format(name))


def decision_of(model: Classifier, point: Point) -> str | None:
    """The class that onnxruntime gives a point, which may be under another model's features."""
    model, point = model.read(point)
    return None if (decided := model.decide(point)) is None else model.classes[decided]


def finding_key(file: ModelFile, document: object) -> str:
    """Names just this certificate as checked against just this model, whatever happens to the files meanwhile."""
    return hashlib.sha256(json.dumps([file.sha256, dict(file.external), document]).encode()).hexdigest()


class Checker(ABC):
    """`models` are the record's, the main one first, with None for any that was not given.

    `counts` has the `certificates` that were verified, and the answers that rest on a solver's word alone. Those are
    `unproved` where they say that something is robust, and `unrefuted` where they say that no plan exists.
    `known` has the status and reason of certificates that were checked ahead, by `finding_key`.
    """

    def __init__(self, folder: Path, head: Json, models: Sequence[Classifier | None], timeout: float | None) -> None:
        self.folder, self.head, self.models, self.counts = folder, head, models, Counter[str]()
        self._verifiers = {model.file: Verifier(model.file, timeout=timeout) for model in models if model}
        self._used: set[str] = set()
        self.known: Mapping[str, Sequence[str | None]] | None = None

    @property
    def main(self) -> Classifier:
        assert self.models[0] is not None
        return self.models[0]

    def check(self, row: Json) -> None:
        """Raises `Mismatch`, or `TimeoutError` if a proof takes too long."""
        self._used = set()
        self.check_row(row)
        if unused := set(row["certificates"]) - self._used:
            raise Mismatch(f"it lists a {min(unused)} certificate, but gives no answer that this could show")

    @abstractmethod
    def check_row(self, row: Json) -> None: ...

    @abstractmethod
    def statement(self) -> list[str]:
        """What a record whose checks all passed shows, and what it does not."""

    def faults_across_rows(self) -> Iterator[tuple[int, str]]:
        yield from ()

    def close(self) -> None:  # noqa: B027
        """Free whatever was kept about the rows."""

    def is_person(self, row: Json) -> bool:
        """Whether the row has an applicant to judge. A group that their own values show must be that one."""
        if list(row["groups"]) != self.head["by"] or not all(isinstance(one, str) for one in row["groups"].values()):
            raise Mismatch("its groups are not those of the manifest's columns")
        if row["outcome"] == "unreadable":
            if row.keys() != {"id", "row", "outcome", "groups", "error", "seconds", "certificates"}:
                raise Mismatch("it could not be read, and yet has findings")
            return False
        cells = {"id": row["id"], **row["original"]}
        own = {by: group_of(cells, by) for by in self.head["by"] if column_named(by, cells)}
        expect(row["groups"], own, "its group by {} is not its applicant's own value")
        return True

    def check_verdict(self, model: Classifier, row: Json, part: str, answer: Json, around: Json) -> None:
        """`answer` is the result of a check, and `around` is what its claim must be about."""
        verdict, evidence = answer["verdict"], answer["evidence"]
        if evidence not in {"robust": ("proof", "solver"), "not_robust": (None,), "unknown": (None,)}[verdict]:
            raise Mismatch("its evidence does not fit its verdict")
        if verdict == "unknown" or evidence == "solver":
            expect(answer, {"counterexample": None}, "it has a {}, but is not refuted")
            self.counts["unproved"] += evidence == "solver"
        else:
            claim = {"kind": "check", "verdict": verdict, "delta": self.head["delta"], **around}
            self.tie(model, row, part, claim, answer["counterexample"])

    def check_plan(self, model: Classifier, row: Json, part: str, plan: Json, original: Point) -> None:
        """`plan` is a result of generate, whose kind, target and δ have been found to be those that were asked for."""
        asked = {"target": plan["target"], "delta": plan["delta"], "noise": self.head["noise"], "original": original}
        narrowed = {name: self.head.get(name, _UNSTATED[name]) for name in ("drift", "max_changes")}
        is_plan, upper = plan["kind"] == "counterfactual", {}
        if bounded := is_plan and plan["optimality_evidence"] == "proof" and plan["cost"] != 0:
            expect(plan, {"evidence": "proof"}, f"its {part}'s bound is called proved, which does not fit its {{}}")
            if plan["status"] == "unknown":
                raise Mismatch(f"its {part} is unknown, and yet its bound is called proved")
        if plan["status"] == "found":
            point = exact_point(model, plan["point"], part)
            changes = {name: {"from": original[name], "to": to} for name, to in point.items() if to != original[name]}
            made = {"changes": changes, "cost": cost(model.features, original, point)}
            expect(plan, made, f"its {part}'s {{}} is not that of its point")
            claim = asked | narrowed | {"kind": "plan" if is_plan else "semifactual", "point": point}
            claim |= {"wait": plan.get("wait") or None} if is_plan else {"ranges": plan["ranges"]}
            if is_plan and plan["optimality_evidence"] == "proof" and (bounded or plan["cost_lower_bound"]):
                if plan["optimal"] and plan["cost"] > plan["cost_lower_bound"] * (1 + OPTIMAL_WITHIN):
                    raise Mismatch(f"its {part} is called optimal, but costs more than its cost_lower_bound allows")
                claim |= {"cost_lower_bound": plan["cost_lower_bound"], "limits": None}
        else:
            expect(plan, {"point": None, "cost": None}, f"its {part} was not found, and yet has a {{}}")
            if plan["status"] == "unknown":
                return
            expect(plan, {"status": "none_exists"}, f"its {part} has no valid {{}}")
            if is_plan:
                claim = {"kind": "none_exists", "target": plan["target"], "original": original}
                claim |= {"limits": None, "budget": None}
                upper = narrowed | {"delta": plan["delta"], "noise": self.head["noise"]}
            else:
                claim = asked | {"kind": "check", "verdict": "not_robust", "point": original}
                del claim["original"]
        if plan["evidence"] == "solver":
            self.counts["unproved" if plan["status"] == "found" else "unrefuted"] += 1
            return
        expect(plan, {"evidence": "proof"} if is_plan or plan["point"] else {}, f"its {part} misstates its {{}}")
        self.tie(model, row, part, claim, plan.get("counterexample"), upper)

    def tie(
        self,
        model: Classifier,
        row: Json,
        part: str,
        claim: Json,
        counterexample: Json | None,
        optional: Json | None = None,
    ) -> None:
        """The row's certificate for that part must be true, and must claim just what the row says.

        It need not state the `optional` fields, as it claims more without them.
        """
        if (name := row["certificates"].get(part)) is None:
            raise Mismatch(f"it has no certificate for its {part}")
        try:
            document = read_document(self.folder / name)
        except ProofMalformed as error:
            raise Mismatch(f"{name}: {error}") from None
        self.verify(model, document, name)
        fault, stated = (
            name.replace("{", "{{").replace("}", "}}") + " is not for this row: its {} differs",
            document["claim"],
        )
        narrower = {key: value for key, value in (optional or {}).items() if stated.get(key) is not None}
        expected = {"drift": 0} | claim | narrower | {"features": model.definitions}
        expect(_UNSTATED | stated | {"wait": stated.get("wait") or None}, expected, fault)
        expect({"counterexample": None, "also": []} | document, {"counterexample": counterexample, "also": []}, fault)
        self.counts["certificates"] += 1
        self._used.add(part)

    def pass_over(self, part: str) -> None:
        """For a certificate about a model that was not given."""
        self._used.add(part)

    def verify(self, model: Classifier, document: object, name: str) -> None:
        if self.known is None or (known := self.known.get(finding_key(model.file, document))) is None:
            finding = self._verifiers[model.file].check(document if isinstance(document, dict) else {})
            known = finding.status, finding.reason
        status, reason = known
        if status != "verified":
            raise (TimeoutError if status == "unknown" else Mismatch)(f"{name}: {reason}")
