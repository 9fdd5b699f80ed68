"""Results as people read them, and the exit status that each stands for."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from surefoot.claims.classifier import Classifier
from surefoot.claims.words import number, point_words
from surefoot.explain.results import (
    BadRow,
    CheckResult,
    FrontierResult,
    NoticeResult,
    PlanResult,
    RadiusResult,
    ReasonsResult,
    Result,
)
from surefoot.explain.steps import step_words
from surefoot.features.feature import Point
from surefoot.features.file import FeatureSet
from surefoot.features.points import named_after
from surefoot.features.waiting import aged, wait_words
from surefoot.jobs.points import decide
from surefoot_service.cli.common import STATUSES, Status
from surefoot_service.cli.screen import Entry

LISTED_MOVES = 3
DRIFTED = "in a drifted model, whose changes are in the JSON"
SOLVERS_WORD = "this rests on the solver's word"


HEADINGS = {
    "Check": ("Checking", {"verdict": 10, "δ": 9, "target": 8}),
    "Radius": ("Measuring", {"radius": 10, "proved": 9, "refuted": 9, "target": 8}),
    **dict.fromkeys(("Generate", "Frontier"), ("Planning", {"status": 7, "δ": 7, "cost": 7})),
    "Reasons": ("Explaining", {"decision": 10}),
    "Notice": ("Writing", {"notice": 8, "decision": 10}),
}
"""For each job: what its progress bar says, and the table's headings with their widths."""


def rows_of(result: Result) -> list[Result]:
    if isinstance(result, FrontierResult):
        return [*result.plans] or [PlanResult(status="unknown", reason=result.reason)]
    return [result]


def status_of(result: Result) -> Status:
    """Every radius ends at a counterexample, so it counts as refuted only if the point itself misses the target."""
    if isinstance(result, BadRow):
        return Status.BAD_INPUT
    if isinstance(result, CheckResult):
        return STATUSES[result.verdict]
    if isinstance(result, ReasonsResult | NoticeResult) and result.depends_on_protected is not False:
        return Status.REFUTED if result.depends_on_protected else Status.UNKNOWN
    if isinstance(result, ReasonsResult):
        return Status.UNKNOWN if result.reason else Status.OK
    if isinstance(result, NoticeResult) and result.kind == "counterfactual" and result.decision == result.target:
        return Status.OK
    if isinstance(result, PlanResult):
        return STATUSES[result.status]
    assert isinstance(result, RadiusResult)
    return Status.UNKNOWN if result.reason else Status.REFUTED if result.proved is None else Status.OK


def entry_for(result: Result, model: Classifier, point: Point) -> Entry:
    if isinstance(result, BadRow):
        return Entry(Status.BAD_INPUT, ["error"], [result.error])
    status, features = status_of(result), named_after(model.features, point)
    if isinstance(result, CheckResult):
        cells = [result.verdict.replace("_", " "), number(result.delta), result.target]
        return Entry(status, cells, _check_lines(result, model, point))
    if isinstance(result, ReasonsResult):
        return Entry(status, [result.decision or "-"], _reason_lines(result, features, point))
    if isinstance(result, NoticeResult):
        plan = {"found": [], "none_exists": ["there is no plan"], "unknown": [f"no plan was found: {result.reason}"]}
        lines = [result.withheld] if result.withheld else [] if status == Status.OK else plan[result.status]
        return Entry(status, ["withheld" if result.withheld else "written", result.decision or "-"], lines)
    if isinstance(result, PlanResult):
        word: str = "none" if result.status == "none_exists" else result.status
        return Entry(status, [word, _down(result.delta), _near(result.cost)], _plan_lines(result, features))
    assert isinstance(result, RadiusResult)
    word = {Status.OK: "measured", Status.REFUTED: "none", Status.UNKNOWN: "unknown"}[status]
    cells = [word, _down(result.proved), _up(result.refuted), result.target]
    return Entry(status, cells, _radius_lines(result, model, point))


def _check_lines(result: CheckResult, model: Classifier, point: Point) -> list[str]:
    lines = [result.reason] if result.reason else []
    if result.verdict == "robust":
        lines.append(SOLVERS_WORD if result.evidence == "solver" else "proved")
    if result.counterexample is not None:
        lines.append(_flip_words(result.counterexample, result.target, model, point))
        lines += [DRIFTED] if result.model_changes else []
    return lines + [f"not feasible: {problem}" for problem in result.problems]


def _radius_lines(result: RadiusResult, model: Classifier, point: Point) -> list[str]:
    lines = [result.reason] if result.reason else []
    if result.counterexample is not None:
        lines.append(_flip_words(result.counterexample, result.target, model, point))
        lines += [DRIFTED] if result.model_changes else []
    elif not result.reason:
        lines.append(f"no counterexample up to δ = {_down(result.proved)}, where the search ends")
    return [*lines, SOLVERS_WORD] if result.evidence == "solver" else lines


def _flip_words(counterexample: Point, target: str, model: Classifier, point: Point) -> str:
    """The counterexample's largest moves. All of it, unrounded, is in the JSON."""
    if (own := decide(model, point)["class"]) != target:
        return f"{own or 'a tie'} even without noise"
    moves = {
        feature: feature.number(counterexample[feature.name]) - feature.number(point[feature.name])
        for feature in named_after(model.features, point).features
        if feature.is_number and counterexample[feature.name] != point[feature.name]
    }
    largest = sorted(moves, key=lambda feature: -round(abs(moves[feature]) / (feature.noise_scale or 1), 6))
    listed = "; ".join(f"{feature.label} {moves[feature]:+.3g}" for feature in largest[:LISTED_MOVES])
    return f"flips with {listed or 'no noise'}" + (
        f"; and {len(moves) - LISTED_MOVES} more" if len(moves) > LISTED_MOVES else ""
    )


def _reason_lines(result: ReasonsResult, features: FeatureSet, point: Point) -> list[str]:
    lines = [
        f"{features.by_name[one['feature']].label}: {number(one['value'])}, "
        f"typically {number(one['typical'])} ({one['points']:.3g} points)"
        for one in result.reasons
    ]
    if result.enough is not None:
        labels = "; ".join(features.by_name[name].label for name in result.enough) or "no change"
        lines.append(f"enough at δ = {number(result.delta)}, at typical values: {labels}")
    elif not result.reason:
        lines.append(f"no four features at typical values are enough at δ = {number(result.delta)}")
    if other := result.counterexample:
        differing = point_words({name: value for name, value in other.items() if value != point[name]})
        lines.append(f"depends on a protected feature: the decision would differ with {differing}")
    elif result.protected.reason:
        lines.append(f"unknown whether it depends on a protected feature: {result.protected.reason}")
    lines += [SOLVERS_WORD] if "solver" in (result.evidence, result.protected.evidence) else []
    return [*lines, result.reason] if result.reason else lines


def _plan_lines(result: PlanResult, features: FeatureSet) -> list[str]:
    if result.status == "found":
        lines = _steps(result, features) + _qualities(result)
        for name, (low, high) in (result.bands or {}).items():
            lines.append(f"{features.by_name[name].label} may be from {number(low)} to {number(high)}")
    elif result.status == "none_exists":
        lines = _no_plan_lines(result)
    else:
        lines = [f"no plan costs less than {_down(result.cost_lower_bound)}"] if result.cost_lower_bound else []
    lines += [SOLVERS_WORD] if result.evidence == "solver" else []
    lines += [result.reason] if result.reason else []
    for other in (other for other in result.alternatives or () if other.status == "found"):
        if other.kind == "semifactual":
            lines += [f"or if {move}" for move in _moves(other, features)]
        else:
            lines += [f"or, at a cost of {_near(other.cost)}:", *(f"  {step}" for step in _steps(other, features))]
    return lines


def _steps(result: PlanResult, features: FeatureSet) -> list[str]:
    if result.kind == "semifactual":
        if not (moves := _moves(result, features)):
            return [f"{result.target} holds here, but no move could be proved"]
        return [f"still {result.target} even if {moves[0]}", *(f"and {move}" for move in moves[1:])]
    start = aged(
        features, (result.point or {}) | {name: move["from"] for name, move in result.changes.items()}, result.wait
    )
    own = ((name, start[name], move["to"]) for name, move in result.changes.items())
    steps = [wait_words(features, result.wait)] if result.wait else []
    steps += [step_words(features.by_name[name], old, new) for name, old, new in own if old != new]
    return steps or [f"no change needed: {result.target} already holds"]


def _moves(result: PlanResult, features: FeatureSet) -> list[str]:
    return [
        f"{features.by_name[name].label} went from {number(move['from'])} to {number(move['to'])}"
        for name, move in result.changes.items()
    ]


def _resting_on(evidence: str | None) -> str:
    return {"solver": ", on the solver's word", "proof": ", proved"}.get(evidence or "", "")


def _qualities(result: PlanResult) -> list[str]:
    notes = []
    if result.kind == "counterfactual" and result.changes:
        if result.optimal:
            notes.append(f"the least cost{_resting_on(result.optimality_evidence)}")
        elif result.cost_lower_bound:
            notes.append(
                f"no plan costs less than {_down(result.cost_lower_bound)}{_resting_on(result.optimality_evidence)}"
            )
    if result.distance is not None:
        notes.append(f"{_near(result.distance)} from the nearest peer, of {_near(result.within)} allowed")
    if result.delta_upper_bound is not None:
        upper = f"{_up(result.delta_upper_bound)}{_resting_on(result.upper_bound_evidence)}"
        notes.append(f"no plan within the budget goes beyond δ = {upper}")
    if result.radius is not None and result.radius.proved is not None:
        notes.append(f"robust up to δ = {_down(result.radius.proved)}")
    return [f"({'; '.join(notes)})"] if notes else []


def _no_plan_lines(result: PlanResult) -> list[str]:
    if result.kind == "semifactual":
        return []
    lines = [f"no allowed plan reaches {result.target} at this δ"]
    if result.blocking_limit:
        lines.append(f"there is one without this limit: {result.blocking_limit['description']}")
    return lines


def _near(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _down(value: float | None) -> str:
    """For what holds up to `value`: rounding must not claim more."""
    return _rounded(value, ROUND_FLOOR)


def _up(value: float | None) -> str:
    return _rounded(value, ROUND_CEILING)


def _rounded(value: float | None, rounding: str) -> str:
    return "-" if value is None else number(float(Context(prec=4, rounding=rounding).create_decimal(str(value))))
