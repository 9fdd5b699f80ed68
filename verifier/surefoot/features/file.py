"""The feature file: what a model's inputs mean, and what a person can do about them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from dataclasses import fields as dataclass_fields
from functools import cached_property
from itertools import islice
from operator import is_
from os import PathLike
from typing import Annotated, Any

from pydantic import Field

from surefoot.errors import InputError, suggestion
from surefoot.features import fields
from surefoot.features.feature import Change, Encoding, Feature, FeatureType, shown
from surefoot.features.rule_parser import RuleParser
from surefoot.features.rules import Rule
from surefoot.graph.file import MISSING, Column, ModelFile

MAX_FILE_BYTES = 4 * 2**20
MAX_FEATURES = 200_000
MAX_CLASSES = 100_000
MAX_CODES = 100
MAX_RULES = 1000
MAX_RULE_TEXT = 50_000
"""Characters in all rules together."""

_MODEL_KEYS = ("classes", "favourable", "threshold", "max_features_changed")
RANGE_CLASSES = ("outside", "inside")
"""The classes of a regressor."""

_FILE = fields.table(
    version=fields.Version,
    model=Any,
    time=Any,
    feature=fields.listed(Any, MAX_FEATURES),
    rule=fields.listed(Any, MAX_RULES),
    image=Annotated[Any, fields.must(lambda entry: isinstance(entry, Mapping), "must be a table, written [image].")],
)
_MODEL = fields.table(
    classes=fields.words(MAX_CLASSES),
    favourable=fields.Name,
    threshold=Annotated[float, fields.must(lambda p: 0 < p < 1, "is a probability strictly between 0 and 1, not {}.")],
    max_features_changed=Annotated[int, Field(ge=0)],
    target_range=fields.OpenInterval,
)
_TIME = fields.table(unit=fields.Text, max=Annotated[int, Field(ge=0, le=100_000)], cost=fields.Amount)
_RULE = fields.table(require=str, when=str)
Values = fields.words(10_000)
_FEATURE = fields.table(
    name=fields.Text,
    label=fields.Text,
    type=FeatureType,
    range=fields.Interval,
    step=Annotated[fields.Amount, fields.NOT_ZERO],
    values=Values,
    codes=fields.listed(fields.Number, MAX_CODES),
    change=Change,
    max_change=fields.Amount,
    noise=fields.Amount,
    cost=fields.Amount,
    offset=fields.Number,
    scale=Annotated[fields.Number, fields.NOT_ZERO],
    encoding=Encoding,
    plan_range=fields.Interval,
    plan_values=Values,
    missing=bool,
    protected=bool,
    with_time=Annotated[fields.Amount, fields.NOT_ZERO],
)
_FOR_NUMBERS = ("range", "step", "codes", "noise", "plan_range", "missing", "with_time")
_FOR_WORDS = ("values", "encoding", "plan_values")
_DEFAULTS = {field.name: field.default for field in dataclass_fields(Feature) if field.compare}


@dataclass(frozen=True)
class Time:
    """The `[time]` table: what waiting is counted in, the longest wait, and the cost of one unit."""

    unit: str = "month"
    max: int = 24
    cost: float = 0.01


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features in the model's input order, with the `[model]` table and the rules.

    `source` names the file in messages. `unnamed` says that the names are placeholders, which a table's may replace.
    """

    features: tuple[Feature, ...]
    classes: tuple[str, ...] | None = None
    favourable: str | None = None
    threshold: float | None = None
    max_features_changed: int | None = None
    rules: tuple[Rule, ...] = ()
    image: Mapping[str, Any] | None = None
    source: str = "the feature file"
    unnamed: bool = False
    target_range: tuple[float, float] | None = None
    time: Time = Time()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def by_name(self) -> Mapping[str, Feature]:
        return dict(zip(self.names, self.features, strict=True))

    @cached_property
    def ageing(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.with_time)

    def feature(self, name: str) -> Feature:
        """The feature that a user named."""
        if name not in self.by_name:
            raise InputError(f"There is no feature {shown(name)}.{suggestion(str(name), self.names)}", str(name))
        return self.by_name[name]

    @classmethod
    def from_mapping(cls, mapping: object, name: str = "the feature file") -> FeatureSet:
        """Validate a parsed feature file, or the copy of one in a certificate."""
        with fields.within(name, "features"):
            given = _FILE(mapping)
            features = _read_features(given.get("feature", ()))
            with fields.within("[model]"):
                model = _read_model(given.get("model", {}))
            with fields.within("[time]"):
                model["time"] = Time(**_TIME(given.get("time", {})))
            rules = _read_rules(given.get("rule", ()), features)
            return cls(features, rules=rules, image=given.get("image"), source=name, **model)

    def to_mapping(self) -> dict[str, Any]:
        """Plain JSON in the layout of the file. Sets that mean the same give equal mappings."""
        model = {key: getattr(self, key) for key in _MODEL_KEYS} | {"classes": self.classes and list(self.classes)}
        if self.target_range:
            model["target_range"] = [end if math.isfinite(end) else None for end in self.target_range]
        return _present(
            {
                "model": _present(model),
                "time": None if self.time == Time() else asdict(self.time),
                "feature": [_write_feature(feature) for feature in self.features],
                "rule": [_present({"require": rule.require_text, "when": rule.when_text}) for rule in self.rules],
                "image": None if self.image is None else dict(self.image),
            }
        )


def read_features(path: str | PathLike[str], *, check_rules: bool = True) -> FeatureSet:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the feature file {path}: {error.strerror}.", "features") from None
    return parse_features(content, str(path), check_rules=check_rules)


def parse_features(text: str | bytes, name: str = "the feature file", *, check_rules: bool = True) -> FeatureSet:
    """Read TOML. With `check_rules`, refuse rules that nobody could obey; finding those may load a solver."""
    from surefoot.features.text import read_toml  # A certificate brings its features as JSON.

    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MB for feature files.", "features")
    mapping = read_toml(text, name, "features", "`surefoot init` drafts a valid one.")
    features = FeatureSet.from_mapping(mapping, name)
    if check_rules and features.rules:
        from surefoot.features.contradictions import refuse_contradictions  # It is no part of what verifying trusts.

        with fields.within(name, "features"):
            refuse_contradictions(features.rules)
    return features


def default_features(model_file: ModelFile, given: FeatureSet | None = None) -> FeatureSet:
    """What the graph itself says: unbounded numbers, its categories, its classes, and its names or else x0, x1, ...

    Whatever `given` states is kept, so a feature file may leave out its classes, or all of its features.
    """
    classes = model_file.classes or tuple(map(str, range(max(model_file.network.outputs, 2))))
    if given is None:
        given = FeatureSet((), source=model_file.name)
    if given.classes is None:
        given = replace(given, classes=classes)
        with fields.within(f"{given.source}: [model]", "features"):
            _check_classes(classes, given.favourable, given.threshold)
    if given.features:
        return _with_fillers(given, model_file)
    names = [column.name or "" for column in model_file.columns]
    unnamed = not all(names) or len(set(names)) < len(names)
    names = [f"x{at}" for at in range(len(names))] if unnamed else names
    features = tuple(
        Feature(name, type="category", values=column.categories) if column.categories else Feature(name)
        for name, column in zip(names, model_file.columns, strict=True)
    )
    return _with_fillers(replace(given, features=features, unnamed=unnamed), model_file)


def _with_fillers(given: FeatureSet, model_file: ModelFile) -> FeatureSet:
    """A missing value counts as the number that the graph imputes, or else as `MISSING`."""
    columns, filled = iter(model_file.columns), []
    for feature in given.features:
        column, filler = next(iter(list(islice(columns, feature.width))), Column()), None
        if feature.is_number and feature.missing is not False and column.imputed is not None:
            filler = feature.offset + column.imputed * feature.scale
        elif feature.missing and column.missing and (feature.offset, feature.scale) == (0, 1):
            filler = MISSING
        elif feature.missing:
            untaken = "neither imputes it everywhere alike, nor branches on it in a way that runtimes agree on"
            fault = "takes one only without offset and scale" if column.missing else untaken
            advice = f"{model_file.name} {fault}. Remove missing = true, or use codes."
            raise InputError(f"{given.source}: {feature.name} may have a missing value, but {advice}", "features")
        filled.append(feature if filler == feature.filler else replace(feature, filler=filler))
    return given if all(map(is_, filled, given.features)) else replace(given, features=tuple(filled))


def with_target_range(features: FeatureSet, ends: object) -> FeatureSet:
    """The features of a regressor that is held to this range, in place of any other."""
    with fields.within(features.source, "target_range"):
        return replace(features, threshold=None, **_read_model({"target_range": ends}))


def as_claimed(given: FeatureSet, claimed: FeatureSet) -> FeatureSet:
    """A feature file that names neither classes nor a range leaves the range to each request."""
    return with_target_range(given, claimed.target_range) if claimed.target_range and not given.classes else given


def _present(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value is not None}


def _read_features(entries: tuple[Any, ...]) -> tuple[Feature, ...]:
    features = []
    for number, entry in enumerate(entries, 1):
        name = entry.get("name") if isinstance(entry, Mapping) else None
        with fields.within(f"feature {shown(name) if isinstance(name, str) else number}"):
            if "name" not in (given := _FEATURE(entry)):
                raise InputError('it has no name. Add name = "..." with the name of its column.')
            given.setdefault("change", "none" if "with_time" in given else "any")
            features.append(Feature(**given))
            validate(features[-1])
    for name, count in Counter(feature.name for feature in features).items():
        if count > 1:
            raise InputError(f"{count} features are named {shown(name)}. Give each its own name.")
    return tuple(features)


def _write_feature(feature: Feature) -> dict[str, Any]:
    """The table as plain JSON, without the keys that have their default."""
    defaults = _DEFAULTS | {"label": feature.name, "change": "none" if feature.with_time else "any"}
    given = {key: value for key in defaults if (value := getattr(feature, key)) != defaults[key]}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}


def validate(feature: Feature) -> None:
    """Refuse keys that do not go together."""
    for key in _FOR_WORDS if feature.is_number else _FOR_NUMBERS:
        if getattr(feature, key) != _DEFAULTS[key] and not (key in ("noise", "missing") and not getattr(feature, key)):
            types = '"category" or "ordinal"' if feature.is_number else '"real" or "integer"'
            raise InputError(f"{key} does not apply to type {feature.type!r}. Remove it, or set type to {types}.")
    if feature.type == "integer" and feature.grid and not all(float(part).is_integer() for part in feature.grid):
        raise InputError("an integer's step, and the low end of the range that it counts from, must be whole.")
    if feature.protected and feature.with_time:
        raise InputError("a protected feature never changes in a plan, so it cannot grow with_time. Remove one key.")
    if not feature.is_number and not feature.values:
        raise InputError(f'type {feature.type!r} needs its values, such as values = ["rent", "own"].')
    if feature.type == "category" and (feature.change in ("up", "down") or feature.max_change is not None):
        raise InputError('a category has no order, so no up, down or max_change. Use type = "ordinal" for that.')
    for value in feature.plan_values or ():
        if value not in feature.levels:
            raise InputError(f"it has no value {shown(value)}.{suggestion(str(value), map(str, feature.values))}")


def _read_model(entry: object) -> dict[str, Any]:
    model = _MODEL(entry)
    if "target_range" in model:
        if "threshold" in model or set(model.get("classes", RANGE_CLASSES)) != set(RANGE_CLASSES):
            raise InputError(
                'with a target_range the classes are "inside" and "outside". Remove classes and threshold.'
            )
        model = {"favourable": "inside"} | model | {"classes": RANGE_CLASSES}
    if "favourable" in model:
        model["favourable"] = str(model["favourable"])
    elif "threshold" in model:
        raise InputError("threshold is a probability of the favourable class. Name that class with favourable.")
    if "classes" in model:
        model["classes"] = tuple(map(str, model["classes"]))
        _check_classes(model["classes"], model.get("favourable"), model.get("threshold"))
    return model


def _check_classes(classes: tuple[str, ...], favourable: str | None, threshold: float | None) -> None:
    if len(classes) < 2:
        raise InputError("classes needs at least two names, in the order of the model's outputs.")
    if favourable is not None:
        fields.choice("favourable", favourable, classes)
    if threshold is not None and len(classes) != 2:
        raise InputError(f"threshold needs two classes, and there are {len(classes)}. Remove it.")


def _read_rules(entries: tuple[Any, ...], features: tuple[Feature, ...]) -> tuple[Rule, ...]:
    parser, rules, length = RuleParser(features), [], 0
    for number, entry in enumerate(entries, 1):
        with fields.within(f"rule {number}"):
            given = _RULE(entry)
            if "require" not in given:
                raise InputError('it needs require = "a comparison", and may have when = "a comparison".')
        length += sum(map(len, given.values()))
        with fields.within(f"rule {number} ({shown(given['require'])})"):
            if length > MAX_RULE_TEXT:
                raise InputError(f"the rules together are longer than the limit of {MAX_RULE_TEXT:,} characters.")
            rules.append(parser.rule(given["require"], given.get("when")))
    return tuple(rules)
