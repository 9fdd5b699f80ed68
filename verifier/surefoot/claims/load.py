"""From paths, or a bundled name, to a classifier."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.features.file import FeatureSet, read_features
from surefoot.graph.file import ModelFile

FilePath: TypeAlias = str | PathLike[str]

_BUNDLE = "surefoot_models"
"""The package of bundled models. It is built on this one, so it is looked up by name, and only when needed."""


def locate(model: FilePath) -> tuple[Path, Path | None]:
    """The ONNX file that a path or a bundled name stands for, and the feature file that is bundled with it."""
    if not isinstance(model, str) or Path(model).suffix:
        return Path(model), None
    return import_module(_BUNDLE).locate(model)


def read_model(model: FilePath | ModelFile) -> ModelFile:
    """The parser is imported only here, so that a server, whose workers read its models, never loads it."""
    from surefoot.graph.onnx import read_onnx

    return model if isinstance(model, ModelFile) else read_onnx(locate(model)[0])


def load_classifier(model: FilePath, features: FilePath | FeatureSet | None = None) -> Classifier:
    path, bundled = locate(model)
    return Classifier(read_model(path), load_features(bundled if features is None else features))


def load_features(features: FilePath | FeatureSet | None, check_rules: bool = True) -> FeatureSet | None:
    if features is None or isinstance(features, FeatureSet):
        return features
    return read_features(features, check_rules=check_rules)
