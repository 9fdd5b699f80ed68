"""What a client needs to know about a model. This runs in a worker, as it parses the model's files."""

import base64
import math
import tomllib
from itertools import islice
from pathlib import Path
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.claims.load import load_features, read_model
from surefoot.errors import InputError, blaming
from surefoot.features.feature import Feature
from surefoot.features.text import guesses_heard
from surefoot.run.models import ModelFiles, load

EXAMPLES_TABLE = "applicants.csv"
EXAMPLES_PICTURES = "signs/*.png"
MAX_LISTED_FEATURES = 2000


def describe(model: ModelFiles) -> dict[str, Any]:
    """Loads the files afresh, and keeps nothing: an upload lies in a folder that is about to go."""
    from surefoot.inputs.people import with_people

    with blaming("onnx"):
        file = read_model(model.onnx)
    with blaming("features" if model.features else "onnx"), guesses_heard() as guesses:
        classifier = Classifier(file, load_features(model.features))
    with blaming("like"):
        with_people(classifier, model.like, name="The table of people")
    uploaded = {"like": model.like is not None, "feature_file": model.features is not None}
    return _description(classifier) | uploaded | {"warnings": list(guesses.values())}


def draft(onnx: Path, table: Path, encoding: str | None) -> dict[str, Any]:
    from surefoot.inputs.draft import draft_features

    with blaming("onnx"):
        file = read_model(onnx)
    with blaming("points"), guesses_heard() as guesses:
        drafted = draft_features(file, table, table.name, encoding)
    tables = tomllib.loads(drafted.text, parse_float=lambda text: float(text) if math.isfinite(float(text)) else None)
    return {"text": drafted.text, "tables": tables, "warnings": [*guesses.values(), *drafted.warnings]}


def table_rows(model: ModelFiles, table: Path, encoding: str | None, most: int) -> list[dict[str, Any]]:
    from surefoot.inputs.tables import read_rows

    features = load(model).features
    with blaming("points"), guesses_heard() as guesses:
        rows = list(islice(read_rows(table, features, table.name, encoding), most + 1))
    if len(rows) > most:
        raise InputError(f"{table.name} has more than the limit of {most:,} rows. Split it.", "points")
    first, *rest = ({"id": row.id, "point": row.point, "error": row.error} for row in rows)
    return [first | ({"warning": guesses[str(table)]} if guesses else {}), *rest]


def describe_bundled(model: ModelFiles) -> dict[str, Any]:
    classifier = load(model)
    return _description(classifier) | {"examples": _examples(classifier, model.onnx.parent)}


def _description(classifier: Classifier) -> dict[str, Any]:
    file, features = classifier.file, classifier.features
    is_image = features.image is not None or (features.unnamed and sum(size > 1 for size in file.shape) > 1)
    listed = () if is_image or len(features.features) > MAX_LISTED_FEATURES else features.features
    return {
        "kind": "image" if is_image else "tabular",
        "sha256": file.sha256,
        "external": dict(file.external),
        "shape": list(file.shape),
        "classes": list(classifier.classes),
        "favourable": features.favourable,
        "threshold": features.threshold,
        "target_range": features.to_mapping()["model"].get("target_range"),
        "regressor": file.regressor,
        "time_unit": features.time.unit,
        "max_features_changed": features.max_features_changed,
        "features": [_feature(feature) for feature in listed],
        "rules": [rule.describe() for rule in features.rules],
        "examples": [],
    }


def _feature(feature: Feature) -> dict[str, Any]:
    keys = (
        "name",
        "label",
        "type",
        "range",
        "step",
        "values",
        "codes",
        "change",
        "max_change",
        "protected",
        "with_time",
    )
    derived = {"noise": feature.noise_scale, "cost": feature.unit_cost, "missing": feature.filler is not None}
    return {key: getattr(feature, key) for key in keys} | derived


def _examples(classifier: Classifier, folder: Path) -> list[dict[str, Any]]:
    from surefoot.inputs.tables import read_rows

    table = folder / EXAMPLES_TABLE
    rows = read_rows(table, classifier.features) if table.exists() else ()
    pictures = {path.stem: base64.b64encode(path.read_bytes()) for path in sorted(folder.glob(EXAMPLES_PICTURES))}
    return [
        *({"id": row.id, "point": row.point} for row in rows),
        *({"id": name, "image": f"data:image/png;base64,{text.decode()}"} for name, text in pictures.items()),
    ]
