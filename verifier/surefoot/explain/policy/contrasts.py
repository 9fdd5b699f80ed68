"""From what a user gives as the contrast to one that fits the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.claims.contrast import Contrast, ModelContrast, RuleContrast
from surefoot.claims.load import FilePath, load_features, locate, read_model
from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import shown
from surefoot.features.file import FeatureSet, default_features
from surefoot.features.text import read_toml
from surefoot.graph.file import ModelFile

MAX_RULE_FILE_BYTES = 2**18

ContrastSource: TypeAlias = FilePath | Classifier | Mapping[str, Any]
"""A rule file (*.toml) or its parsed form; or a model, as a path, a bundled name or a classifier."""


def load_contrast(classifier: Classifier, source: ContrastSource) -> Contrast:
    if isinstance(source, Mapping):
        return RuleContrast.from_mapping(classifier, source, "the contrast's rules")
    if isinstance(source, Classifier):
        has_own = source.features.to_mapping() != default_features(source.file).to_mapping()
        return _model_contrast(classifier, source.file, source.features if has_own else None)
    if Path(source).suffix.lower() == ".toml":
        try:
            with Path(source).open("rb") as stream:
                rules = parse_rules(stream.read(MAX_RULE_FILE_BYTES + 1), Path(source).name)
        except OSError as error:
            raise InputError(f"Cannot read the contrast {source}: {error.strerror}.", "contrast") from None
        return RuleContrast.from_mapping(classifier, rules, Path(source).name)
    try:
        path, bundled = locate(source)
        file = read_model(path)
    except InputError as error:
        raise InputError(f"The contrast must be a model or a rule file (*.toml). {error}", "contrast") from None
    return _model_contrast(classifier, file, load_features(bundled))


def parse_rules(text: str | bytes, name: str) -> dict[str, Any]:
    if len(text) > MAX_RULE_FILE_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_RULE_FILE_BYTES >> 10} kB for rules.", "contrast")
    advice = 'Write each rule as [[rule]], with when = "x < 3" and then = "a class" on lines of their own.'
    return read_toml(text, name, "contrast", advice)


def _model_contrast(classifier: Classifier, file: ModelFile, own: FeatureSet | None) -> ModelContrast:
    """The contrast is read under the model's features, so its `own`, where it has some, must mean the same."""
    if difference := _other_inputs(classifier, file, own) or _other_classes(classifier, file, own):
        message = f"The contrast {file.name} has {difference}."
        raise InputError(f"{message} Give one with the same inputs and classes as {classifier.file.name}.", "contrast")
    with fields.within("The contrast", "contrast"):
        return ModelContrast(classifier, Classifier(file, classifier.features))


def _other_inputs(classifier: Classifier, file: ModelFile, own: FeatureSet | None) -> str | None:
    columns = classifier.file.columns
    if len(file.columns) != len(columns):
        return f"other inputs: {len(file.columns)}, where the model has {len(columns)}"
    names = [(ours.name, theirs.name) for ours, theirs in zip(columns, file.columns, strict=True)]
    pairs = list(zip(classifier.features.features, own.features, strict=False)) if own else []
    for ours, theirs in [*names, *((first.name, second.name) for first, second in pairs)]:
        if ours and theirs and ours != theirs:
            return f"other inputs: {shown(theirs)}, where the model has {shown(ours)}"
    for first, second in pairs:
        for key in ("values", "encoding", "offset", "scale"):
            if getattr(first, key) != getattr(second, key):
                return f"other inputs: its feature file gives {shown(first.name)} another `{key}`"
    return None


def _other_classes(classifier: Classifier, file: ModelFile, own: FeatureSet | None) -> str | None:
    if (count := max(file.network.outputs, 2)) != len(classifier.classes):
        return f"other classes: {count}, where the model has {len(classifier.classes)}"
    named = [(classifier.file.classes, file.classes), (classifier.classes, own.classes if own else None)]
    for ours, theirs in named:
        if ours and theirs and ours != theirs:
            return f"other classes: {shown(list(theirs))}, where the model has {shown(list(ours))}"
    features = classifier.features
    if own and (own.threshold != features.threshold or (own.threshold and own.favourable != features.favourable)):
        return "another threshold between its classes"
    return None
