"""One applicant's plan out of an audit's folder, for a letter. It is proved again, in case of edits."""

from dataclasses import replace
from pathlib import Path

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.claims.semifactual import path_box
from surefoot.engine.solve import solve, warm_up
from surefoot.errors import InputError
from surefoot.explain.results import PlanResult, changes_between
from surefoot.features.actions import unreachable, waited
from surefoot.features.feature import Point, shown
from surefoot.features.file import FeatureSet
from surefoot.features.points import read_point
from surefoot.graph.query import Proved, Unknown
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.explanations.rounding import fingerprint
from surefoot.inputs.record_files import MANIFEST
from surefoot.jobs.options import Options
from surefoot.proof.checker import ProofMalformed
from surefoot.records.manifest import read_results
from surefoot.records.stored import read_manifest


def recall_plan(
    classifier: Classifier, folder: Path, name: str | None, timeout: float | None, given: bool = False
) -> tuple[Classifier, Point, PlanResult, Noise]:
    """The cheapest sound explanation or repair of that id, as `letter` takes it.

    Counterfactuals come before semi-factuals. The features are the audit's own, and must equal any that are `given`.
    """
    try:
        if (head := read_manifest(folder)[0])["kind"] != "audit":
            raise InputError(f"{folder} holds a {head['kind']}. For a letter, give an audit or a table of applicants.")
        stated = Classifier(classifier.file, FeatureSet.from_mapping(head["features"], MANIFEST))
        if given and stated.definitions != classifier.definitions:
            raise InputError(f"{folder} was made under another feature file. Leave out --features.", "features")
        offers = [(offer, row) for row in _rows_of(folder, name) if (offer := _offer(row))]
        offers.sort(key=lambda pair: (pair[1]["kind"] == "semifactual", pair[0]["cost"]))
        if len({fingerprint(stated.read(row["original"])[0].features, row["original"]) for _, row in offers}) > 1:
            raise InputError(f"In {folder}, applicants with different values share this id. A letter is for one.", "id")
        plans = [_read(stated, head["delta"], offer, row) for offer, row in offers]
    except InputError:
        raise
    except (ProofMalformed, LookupError, TypeError, ValueError, AttributeError, OSError):
        raise InputError(f"{folder} does not hold a finished audit. `surefoot verify` says what is wrong.") from None
    reason = "the audit has no sound explanation for this applicant, and no repair"
    failure = PlanResult(status="none_exists", reason=reason + ("" if head["repair"] else " (see --repair)"))
    for named, original, plan in plans:
        plan = _proved(named, original, plan, Options(timeout, noise=head["noise"]))
        if plan.status == "found":
            return named, original, plan, head["noise"]
        failure = failure if failure.status == "unknown" else plan
        if plan.kind == "counterfactual":
            break  # The audit proved just this. A semi-factual may fail only because a letter claims its whole path.
    return stated, {}, failure, head["noise"]


def _read(classifier: Classifier, delta: float, offer: Json, row: Json) -> tuple[Classifier, Point, PlanResult]:
    classifier, original = classifier.read(row["original"])
    point = read_point(classifier.features, offer["point"])
    plan = PlanResult(id=row["id"], status="found", kind=row["kind"], target=row["target"], point=point, delta=delta)
    wait = waited(classifier.features, original, point) if plan.kind == "counterfactual" else None
    return classifier, original, replace(plan, changes=changes_between(original, point), wait=wait)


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
        refused = replace(refused, reason="the decision is not the same all the way to the audit's semi-factual")
        region = path_box(classifier, original, plan.point, plan.delta, options.noise)
    elif unreachable(classifier.features, original, plan.point):
        return refused
    else:
        region = noise_box(classifier, plan.point, plan.delta, options.noise, original)
    warm_up(classifier.space.network)
    outcome = solve(classifier.query(region, classifier.class_index(plan.target)), options.start())
    if isinstance(outcome, Unknown):
        return replace(plan, status="unknown", reason=outcome.reason)
    return replace(plan, evidence=outcome.evidence) if isinstance(outcome, Proved) else refused
