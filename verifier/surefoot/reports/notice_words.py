"""What a notice says: the decision, the reasons, what to do, and what must stay. No protected feature gets in here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.claims.words import number
from surefoot.explain.results import NoticeResult
from surefoot.explain.steps import step_words
from surefoot.features.actions import changed, distance
from surefoot.features.feature import Feature, Point, Value
from surefoot.features.waiting import aged, wait_words

_CHECKED_BY = {"proof": "A mathematical proof covers", "solver": "An optimisation solver has checked"}
_LIMITS = (
    "This notice is about one version of one automated model. It is not an offer or a promise of a decision, and it is "
    "not legal or financial advice. If the model is replaced, or other checks apply, the result may differ."
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")
"""What would let a label, class or value start a line of its own, or turn the text after it around."""


@dataclass(frozen=True)
class Line:
    """A sentence, which is what it prints as, and its parts for a template that words it otherwise."""

    text: str
    label: str = ""
    now: str = ""
    to: str = ""
    low: str = ""
    high: str = ""

    def __post_init__(self) -> None:
        for name, text in vars(self).items():
            object.__setattr__(self, name, _one_line(text))

    def __str__(self) -> str:
        return self.text[:1].upper() + self.text[1:]


@dataclass(frozen=True)
class Section:
    heading: str
    lead: str
    points: Sequence[Line] = ()
    numbered: bool = False


def notice_words(result: NoticeResult, model: Classifier, person: Point) -> dict[str, Any]:
    """All that a template is given."""
    favourable = model.features.favourable
    sought = result.target if result.kind == "counterfactual" else favourable
    granted = sought is not None and result.decision == sought
    decision, goal = _one_line(result.decision or ""), "approval" if sought == favourable else f'"{_one_line(sought)}"'
    opening = f'gives the result "{decision}"' if result.decision is not None else "gives no clear result"
    if favourable is not None:
        verb = "approves" if result.decision == favourable else "does not approve"
        opening = f"{verb} your application (it {opening})"
    sections = [Section("The decision", f"With your details as they are, our automated model {opening}.")]
    reasons = [_reason(model.features.by_name[one["feature"]], one) for one in result.reasons or ()]
    if reasons:
        peers = "approves" if sought == favourable else f"gives {goal}"
        lead = f"These counted most against you, compared with people whom the model {peers}:"
        sections.append(Section("The main reasons", lead, reasons, numbered=True))
    advised = result.status == "found" and (result.bands is not None or not granted)
    steps, stays = _advice(result, model, person) if advised else ([], [])
    sections += _advice_sections(result, steps, stays, granted, goal)
    evidence = ""
    if steps or stays:
        evidence = f"{_CHECKED_BY[result.evidence or 'solver']} every combination of the figures that we allow above. "
        evidence += "Anyone who has the model can check its certificate. " if result.certificate else ""
    sections.append(Section("About this notice", evidence + _LIMITS))
    facts = {"id": _one_line(result.id), "model": model.file.sha256, "decision": decision, "approved": granted}
    return facts | {"status": result.status, "reasons": reasons, "steps": steps, "stays": stays, "sections": sections}


def _advice_sections(
    result: NoticeResult, steps: list[Line], stays: list[Line], granted: bool, goal: str
) -> list[Section]:
    rest = "Your other details must stay as they are" + (", apart from the room given here:" if stays else ".")
    if result.kind == "semifactual":
        even = Section("What could change", "The result would be the same even if you did this:", steps)
        return [even, Section("What must stay", rest, stays)] if steps else []
    if granted:
        room = " These details matter most, and the result holds within the room given, if the others stay as they are:"
        return [Section("What to do", "You need not change anything." + room * bool(stays), stays)]
    if steps:
        these = "this" if len(steps) == 1 else "both of these" if len(steps) == 2 else f"all {len(steps)} of these"
        lead = f"The model's result changes to {goal} if you do {these}:"
        return [
            Section("What to change", lead, steps, numbered=len(steps) > 1),
            Section("What must stay", rest, stays),
        ]
    none = f"Among the changes that we count as within your reach, we found none that would reliably lead to {goal}."
    unfinished = " Our search did not finish, so there may be some." * (result.status == "unknown")
    return [Section("What you can do", none + unfinished)]


def _reason(feature: Feature, reason: dict[str, Any]) -> Line:
    def words(value: Value) -> str:
        if feature.holds_code(value):
            return "not on record"
        return number(float(f"{value:.7g}") if isinstance(value, float) else value)

    usual = "most common" if feature.type == "category" else "typical"
    now, typical = words(reason["value"]), words(reason["typical"])
    return Line(f"{feature.label}: yours is {now}; {usual} is {typical}.", feature.label, now, typical)


def _advice(plan: NoticeResult, model: Classifier, person: Point) -> tuple[list[Line], list[Line]]:
    """What to do, and what must stay. A change whose band holds the present value is of the second kind."""
    point, bands, features = plan.point or person, plan.bands or {}, model.features
    moved = [one for one in changed(features, person, point) if not one.protected]
    to_do = [one for one in moved if plan.kind == "semifactual" or not _holds(one, bands.get(one.name), person)]
    after_wait = aged(features, person, plan.wait or 0)
    waited = [one for one in moved if point[one.name] == after_wait[one.name]]
    waited = waited if set(waited) & set(to_do) else []

    def line(feature: Feature, text: str) -> Line:
        values = person[feature.name], point[feature.name], *bands.get(feature.name, ())
        return Line(text, feature.label, *map(number, values))

    def room(feature: Feature) -> str | None:
        band = bands.get(feature.name)
        return _band_words(feature, *band) if band and band[0] != band[1] else None

    steps, stays = [], []
    if waited:
        grown = "; ".join(
            f"{one.label} from {number(person[one.name])} to {number(point[one.name])}"
            + (f", where {room(one)} will do" if room(one) else "")
            for one in waited
        )
        text = f"{wait_words(features, plan.wait or 0)}. That takes {grown}."
        steps.append(Line(text, features.time.unit, "0", str(plan.wait)))
    for one in (one for one in to_do if one not in waited):
        step = step_words(one, person[one.name], point[one.name])
        if plan.kind == "semifactual":
            steps.append(line(one, f"{step}. This covers {room(one) or 'just that'}."))
        elif room(one):
            steps.append(line(one, f"{step}. It is enough to reach {room(one)}."))
        else:
            steps.append(line(one, f"{step}{', exactly' * one.is_number}."))
    for one in map(features.feature, bands):
        if one not in to_do and one not in waited:
            now = number(person[one.name])
            leeway = f"may be {room(one)}" if room(one) else "must not change"
            stays.append(line(one, f"{one.label}, now {now}, {leeway}."))
    return steps, stays


def _holds(feature: Feature, band: Sequence[Value] | None, person: Point) -> bool:
    value = person[feature.name]
    return band is not None and distance(feature, band[0], value) >= 0 <= distance(feature, value, band[1])


def _band_words(feature: Feature, low: Value, high: Value) -> str:
    """An open end is named too, unless it is 0 or the last level: nothing is proved beyond a range."""
    first, last = feature.values[:: len(feature.values) - 1] if feature.values else feature.range or (None, None)
    if low == first and high != last:
        end = "" if feature.values or low == 0 else f" (down to {number(low)})"
        return f"{number(high)} or {'less' if feature.is_number else 'lower'}{end}"
    if high == last and low != first:
        return f"{number(low)} or " + (f"more (up to {number(high)})" if feature.is_number else "higher")
    return f"anything from {number(low)} to {number(high)}"


def _one_line(text: object) -> str:
    return _CONTROLS.sub(" ", str(text))
