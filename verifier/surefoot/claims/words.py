"""The sentences that claims share."""

from collections.abc import Iterable, Sequence

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.features.feature import Feature, Point, Value
from surefoot.graph.layers import Floats

MAX_LISTED = 100
"""Of the lists that have an entry for each input. All that narrows a claim, such as a rule, is listed in full."""


def number(value: Value) -> str:
    """A value in full, as rounding it would state another claim."""
    return "missing" if value is None else value if isinstance(value, str) else repr(value).removesuffix(".0")


def listing(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"


def abridged(items: Iterable[str]) -> str:
    listed = list(items)
    return listing(listed[:MAX_LISTED]) + (f", and {len(listed) - MAX_LISTED} more" if len(listed) > MAX_LISTED else "")


def point_words(point: Point) -> str:
    return abridged(f"{name} = {number(value)}" for name, value in point.items())


def noise_words(classifier: Classifier, scales: Floats, noise: Noise) -> list[str]:
    """What noise does to each feature under these `noise_scales`, naming those that it leaves alone."""
    moving = {feature.name: feature for feature, dimension in classifier.scales.numbers if scales[dimension]}
    exact = [name for name in classifier.features.names if name not in moving]
    lines = [] if noise == "all" else ["Noise applies only to the features that differ from the original."]
    if not moving:
        return [*lines, f"No feature gets any noise, whatever δ is: {abridged(exact)}."]
    kinds: dict[str, list[str]] = {}
    for name, feature in moving.items():
        ends = "" if feature.range is None else f" ({number(feature.range[0])} to {number(feature.range[1])})"
        kinds.setdefault(_reach(feature), []).append(name + ends)
    lines += [f"Noise moves these by up to {reach}: {abridged(names)}." for reach, names in kinds.items()]
    return lines + noise_gaps(classifier.features.features, exact)


def noise_gaps(features: Sequence[Feature], exact: Sequence[str] | None = None) -> list[str]:
    """Name the features that get no noise (those in `exact`, if given), or less than their range implies."""
    exact = [one.name for one in features if not one.noise_scale] if exact is None else exact
    less = [
        f"{one.name} (δ × {number(one.noise_scale)}, in a range of {one.range[1] - one.range[0]:.12g})"
        for one in features
        if one.range and one.noise_scale < (one.range[1] - one.range[0]) * (1 - 1e-12) and one.name not in exact
    ]
    gaps = {"no noise": exact, "less noise than their range implies": less}
    return [f"These get {what}: {listing(names)}." for what, names in gaps.items() if names]


def decision_words(classifier: Classifier) -> list[str]:
    """How inputs reach the model and its outputs become a class, as the feature definitions have it."""
    features = classifier.features
    classes = abridged(map(repr, classifier.classes))
    if features.target_range:
        rule = "'inside' means an output from {} to {}".format(*map(number, features.target_range))
    elif features.threshold is not None:
        rule = f"{features.favourable!r} needs a probability above {number(features.threshold)}"
    elif classifier.file.network.outputs == 1:
        rule = "the second needs a probability above 0.5"
    else:
        rule = "the strictly largest output wins"
    lines = [f"The classes are {classes}, in the model's order, and {rule}."]
    if not features.unnamed:
        lines.append(f"The model's inputs, in order: {abridged(map(_input_words, features.features))}.")
    scaled = [
        f"({item.name} − {number(item.offset)}) / {number(item.scale)}"
        for item, _ in classifier.scales.numbers
        if (item.offset, item.scale) != (0, 1)
    ]
    return [*lines, f"The model is given {abridged(scaled)}."] if scaled else lines


def _input_words(feature: Feature) -> str:
    return feature.name if feature.is_number else f"{feature.name} ({' / '.join(map(number, feature.values))})"


def _reach(feature: Feature) -> str:
    if feature.range is None:
        return f"δ × {number(feature.noise_scale)}"
    if feature.noise_scale == feature.range[1] - feature.range[0]:
        return "δ × their range, and not out of it"
    return f"δ × {number(feature.noise_scale)}, and not out of their range"
