"""One applicant's plan out of an audit's folder, for a letter. It is proved again, in case of edits."""

from dataclasses import replace
from pathlib import Path

from surefoot.audit.item import Json
from surefoot.audit.manifest import MANIFEST, read_results
from surefoot.audit.stored import read_manifest
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import Noise, noise_box
from surefoot.claims.semifactual import path_box
from surefoot.engine.solve import solve
from surefoot.errors import InputError
from surefoot.explain.options import Options
from surefoot.explain.results import PlanResult
from surefoot.features.actions import unreachable
from surefoot.features.feature import Point, shown
from surefoot.features.file import FeatureSet
from surefoot.features.points import read_point
from surefoot.network.query import Proved, Unknown
from surefoot.proof.checker import ProofMalformed


def recall_plan(
    classifier: Classifier, folder: Path, name: str | None, timeout: float | None
) -> tuple[Classifier, Point, PlanResult, Noise]:
    """The cheapest sound explanation or repair of that id, as `letter` takes it: under the audit's own features."""
    try:
        head = read_manifest(folder)[0]
        classifier = Classifier(classifier.file, FeatureSet.from_mapping(head["features"], MANIFEST))
        rows = _rows_of(folder, name)
        offers = [(offer, row) for row in rows if (offer := _offer(row))]
        if not offers:
            reason = "the audit has no sound explanation for this applicant, and no repair (see --repair)"
            return classifier, {}, PlanResult(status="none_exists", reason=reason), head["noise"]
        offer, row = min(offers, key=lambda pair: pair[0]["cost"])
        classifier, original = classifier.read(row["original"])
        point = read_point(classifier.features, offer["point"])
        plan = PlanResult(status="found", kind=row["kind"], target=row["target"], point=point, delta=head["delta"])
    except InputError:
        raise
    except (ProofMalformed, LookupError, TypeError, ValueError, OSError):
        raise InputError(f"{folder} does not hold a finished audit. `surefoot verify` says what is wrong.") from None
    return (
        classifier,
        original,
        _proved(classifier, original, plan, Options(timeout, noise=head["noise"])),
        head["noise"],
    )


def _rows_of(folder: Path, name: str | None) -> list[Json]:
    rows: list[Json] = []
    for row in read_results(folder):
        if name is None and rows and row["id"] != rows[0]["id"]:
            raise InputError(f"{folder} has several applicants. A letter is for one: name them with --id.", "id")
        rows += [row] if name in (None, str(row["id"])) else []
    if not rows:
        raise InputError(f"{folder} has no row with id {shown(name)}.", "id")
    return rows


def _offer(row: Json) -> Json | None:
    if row["repair"] and row["repair"]["status"] == "found":
        return row["repair"]
    return {"point": row["rounded"], "cost": row["cost"]} if row["original"] and not row["causes"] else None


def _proved(classifier: Classifier, original: Point, plan: PlanResult, options: Options) -> PlanResult:
    assert plan.point is not None and plan.delta is not None and plan.target is not None
    refused = replace(plan, status="none_exists", reason="the audit's plan does not hold for this model")
    if plan.kind == "semifactual":
        region = path_box(classifier, original, plan.point, plan.delta, options.noise)
    elif unreachable(classifier.features, original, plan.point):
        return refused
    else:
        region = noise_box(classifier, plan.point, plan.delta, options.noise, original)
    outcome = solve(classifier.query(region, classifier.class_index(plan.target)), options.start())
    if isinstance(outcome, Unknown):
        return replace(plan, status="unknown", reason=outcome.reason)
    return replace(plan, evidence=outcome.evidence) if isinstance(outcome, Proved) else refused
