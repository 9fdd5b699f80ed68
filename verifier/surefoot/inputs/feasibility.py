"""Whether a person could be at a point that someone else worked out in floats. No certificate rests on this."""

from surefoot.features.actions import changed, reach_of
from surefoot.features.feature import DUST, Point, shown
from surefoot.features.file import FeatureSet
from surefoot.features.points import off_grid


def problems(features: FeatureSet, point: Point) -> list[str]:
    """Why no person could be at `point`, allowing for float dust. Rules about change need `actions.unreachable`."""
    found = []
    for feature in features.features:
        value = point[feature.name]
        if isinstance(value, str | None) or not feature.is_number or value in feature.codes:
            continue
        if feature.range and not feature.range[0] - DUST <= value <= feature.range[1] + DUST:
            fault = f"outside its range of {shown(feature.range[0])} to {shown(feature.range[1])}"
        elif (type(value) is int and feature.step is None) or abs(value - feature.on_grid(value)) <= DUST:
            continue
        else:
            fault = off_grid(feature)
        if not feature.holds_code(value):
            found.append(f"{feature.name} is {shown(value)}, {fault}")
    for rule in features.rules:
        if not (rule.about_change or rule.holds(point, point, DUST)):
            found.append(f"the rule {rule.describe()} is broken")
    return found


def without_dust(features: FeatureSet, original: Point, point: Point) -> Point:
    """Another tool's point as it was meant, for `unreachable`, which forgives no dust.

    A number within dust of the original, a code, an end of its room or the grid is moved onto it.
    """
    cleaned = dict(point)
    for feature in changed(features, original, point):
        if feature.is_number and None not in (original[feature.name], point[feature.name]):
            old, new = feature.number(original[feature.name]), feature.number(point[feature.name])
            marks = (old, *feature.codes, *reach_of(feature, old), feature.on_grid(new))
            cleaned[feature.name] = feature.typed(next((mark for mark in marks if abs(mark - new) <= DUST), new))
    return cleaned
