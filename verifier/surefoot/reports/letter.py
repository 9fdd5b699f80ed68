"""A letter that tells one applicant, in plain words, what has been proved about their plan."""

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.claims.semifactual import path_box
from surefoot.claims.words import number
from surefoot.errors import InputError
from surefoot.explain.results import PlanResult
from surefoot.explain.steps import step_words
from surefoot.features.actions import changed
from surefoot.features.feature import Feature, Point
from surefoot.graph.query import Region

_EVIDENCE = {
    "proof": "A mathematical proof covers every combination of the figures above, not only a sample of them.",
    "solver": "An optimisation solver has checked every combination of the figures above, not only a sample of them.",
}
_LIMITS = (
    "This letter is evidence about one version of one automated model. It is not an offer or a promise of a decision, "
    "and it is not legal or financial advice. If the model is replaced, or other checks apply, the result may differ."
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
"""What would let a label, class or value start a line of its own, or turn the text after it around."""


def letter(classifier: Classifier, original: Point, plan: PlanResult, noise: Noise = "changed") -> str:
    """Plain text, one paragraph or item a line. `noise` is that of the plan; the default is true of either kind."""
    if plan.status != "found" or plan.point is None or plan.target is None or plan.delta is None:
        why = "none exists" if plan.status == "none_exists" else f"none was found ({plan.reason})"
        raise InputError(f"A letter needs a proved plan, but {why}.", "point")
    moved = changed(classifier.features, original, plan.point)
    if plan.kind == "semifactual":
        box = path_box(classifier, original, plan.point, plan.delta, noise)
    else:
        box = noise_box(classifier, plan.point, plan.delta, noise, original)
    spans = {one.name: _span(classifier, one, box, plan.point) for one in classifier.features.features}
    steps = [_step(one, original, plan.point, spans[one.name], plan.kind) for one in moved]
    others = [_kept(one, original, spans[one.name]) for one in classifier.features.features if one not in moved]
    sections = [
        ["Dear applicant,"],
        [_opening(classifier, original, plan, len(moved))],
        ["What could change" if plan.kind == "semifactual" else "What to change", *steps] if steps else [],
        ["What is assumed to stay put", *others] if others else [],
        ["The evidence", _evidence(classifier, plan)],
        [_LIMITS],
    ]
    return "\n\n".join("\n".join(_CONTROLS.sub(" ", line) for line in lines) for lines in sections if lines) + "\n"


def _opening(classifier: Classifier, original: Point, plan: PlanResult, changes: int) -> str:
    decided = classifier.decide(original)
    now = "no clear result" if decided is None else f'the result "{classifier.classes[decided]}"'
    start = f"With your details as they are, our model gives {now}."
    if not changes:
        return f"{start} You need not change anything to keep it, as long as your details stay as listed below."
    if plan.kind == "semifactual":
        return f"{start} It would give the same result even after the changes below."
    these = "the change below" if changes == 1 else f"all {changes} changes below"
    return f'{start} It gives "{plan.target}" if you make {these}, and your other details stay as listed.'


def _step(feature: Feature, original: Point, point: Point, span: tuple[str, str] | None, kind: str) -> str:
    words = step_words(feature, original[feature.name], point[feature.name])
    words = f"- {words[0].upper()}{words[1:]}."
    if kind == "semifactual":
        return f"{words} Anything from {span[0]} to {span[1]} is covered." if span else words
    if span is None:
        return f"{words} This target must be met exactly."
    return f"{words} You may miss this target a little: anything from {span[0]} to {span[1]} will do."


def _kept(feature: Feature, original: Point, span: tuple[str, str] | None) -> str:
    value = original[feature.name]
    label = feature.label[0].upper() + feature.label[1:] if feature.label != feature.name else feature.name
    if feature.holds_code(value):
        return f"- {label}: still nothing on record" + ("." if value is None else f" (code {number(value)}).")
    return f"- {label}: {number(value)}" + (f" (anything from {span[0]} to {span[1]} will do)." if span else ".")


def _span(classifier: Classifier, feature: Feature, box: Region, point: Point) -> tuple[str, str] | None:
    """The ends of what is proved, rounded inwards to values that a person could hold. None if only one is left."""
    at = classifier.space.slots[feature.name].start
    low, high, value = float(box.lower[at]), float(box.upper[at]), point[feature.name]
    if value is None or not feature.is_number or not 0 < high - low < math.inf:
        return None
    anchor, step = feature.grid or (0.0, 10.0 ** (math.floor(math.log10(high - low)) - 2))
    ends = min(_on_steps(low, anchor, step, ROUND_CEILING), float(value)), _on_steps(high, anchor, step, ROUND_FLOOR)
    first, last = ends[0], max(ends[1], float(value))
    return (number(first + 0.0), number(last + 0.0)) if first < last else None


def _on_steps(value: float, anchor: float, step: float, rounding: str) -> float:
    start, size = Decimal(repr(anchor)), Decimal(f"{step:.15g}")
    return float(start + ((Decimal(repr(value)) - start) / size).to_integral_value(rounding) * size)


def _evidence(classifier: Classifier, plan: PlanResult) -> str:
    words = _EVIDENCE[plan.evidence or "solver"]
    words += f" It is about the model whose fingerprint (SHA-256) is {classifier.file.sha256}."
    if plan.certificate is None:
        return words
    return f"{words} The proof is recorded in a certificate, which anyone who has that model can check."
