"""Fitted objects: exported, given features, and compared with their export, which is what proofs are about."""

import hashlib
import io
import sys
import warnings
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import narwhals as nw
import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath, locate, read_model
from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.file import FeatureSet, parse_features
from surefoot.graph.file import ModelFile
from surefoot.graph.layers import Floats
from surefoot.inputs.draft import draft_features
from surefoot.inputs.live.exporters import Kinds, exported, library_of, torch_call
from surefoot.inputs.tables import read_rows

TOLERANCE = 1e-3
"""Scores differ if they are this far apart: probabilities as they are, and amounts as a share of their spread."""


@dataclass(frozen=True)
class Export:
    """`draft` is the feature file, if it was drafted. `differing` are the positions of the rows that do not agree."""

    classifier: Classifier
    onnx: bytes | Path
    draft: str | None
    differing: tuple[int, ...]


def load_with_data(model: Any, data: Any, features: FeatureSet | None, target_range: Any = None) -> Export:
    """`model` is a fitted object or a path. What the draft doubts, and where the export differs, comes as warnings."""
    is_file, library = isinstance(model, str | PathLike), library_of(model)
    if not (is_file or library):
        kinds = "scikit-learn, XGBoost, LightGBM, CatBoost, InterpretML or torch"
        raise InputError(f"A model is an ONNX file, or a fitted object of {kinds}; not {shown(model)}.", "model")
    if data is None:
        raise InputError("Exporting a model needs rows like those that it was fitted on. Give data=frame.", "data")
    rows, columns, table = _table(model, data)
    onnx, file = _export(model, library, columns) if library else (locate(model)[0], read_model(model))
    draft = None if features else draft_features(file, io.BytesIO(table), "data")
    notes = [note for note in (draft.warnings if draft else ()) if not (target_range and "target_range" in note)]
    classifier = Classifier(file, parse_features(draft.text, "the drafted features") if draft else features)
    differing, findings = _compared(classifier, _answers(model, library, rows), table) if library else ((), [])
    for note in notes + findings:
        warnings.warn(note, stacklevel=3)
    return Export(classifier.aimed(target_range), onnx, draft.text if draft else None, differing)


def save(file: ModelFile, source: Export | Path | None, path: Path, features: FilePath | None) -> None:
    """A file is copied only if it is still the one that was read."""
    onnx, draft = (source.onnx, source.draft) if isinstance(source, Export) else (source, None)
    if onnx is None or file.external:
        raise InputError(f"{file.name} was not read from one file. Copy its files yourself.", "path")
    if features is not None and draft is None:
        raise InputError("These features were not drafted. Copy their file yourself.", "features")
    try:
        content = onnx if isinstance(onnx, bytes) else onnx.read_bytes()
        if hashlib.sha256(content).hexdigest() != file.sha256:
            raise InputError(f"{onnx!s} has changed since it was loaded. Load it again.", "path")
        path.write_bytes(content)
        if features is not None and draft is not None:
            Path(features).write_text(draft, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot save the model: {error.filename}: {error.strerror}.", "path") from None


def _export(fitted: Any, library: str, columns: Kinds) -> tuple[bytes, ModelFile]:
    content = exported(fitted, library, columns)
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"{type(fitted).__name__}.onnx")).write_bytes(content)
        file = read_model(path)
    amounts = hasattr(fitted, "get_params") and not hasattr(fitted, "predict_proba") and not file.classes
    return content, replace(file, regressor=True) if amounts else file


def _table(fitted: Any, data: Any) -> tuple[Any, Kinds, bytes]:
    """The object's own columns of the data: as it takes them, their kinds, and as CSV."""
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        try:
            rows = np.array(data, dtype=np.float64, ndmin=2)
            names = [f"x{place}" for place in range(rows.shape[1])]
            np.savetxt(text := io.BytesIO(), rows, "%.17g", ",", header=",".join(names), comments="")
        except (TypeError, ValueError):
            raise InputError(f"data must be a data frame or a matrix of numbers, not {shown(data)}.", "data") from None
        return rows, dict.fromkeys(names, "float"), text.getvalue()
    known = (getattr(fitted, key, None) for key in ("feature_names_in_", "feature_names_", "feature_names"))
    if (own := list(next((names for names in known if names is not None), ()))) and set(own) <= set(frame.columns):
        frame = frame.select(own)
    elif own and len(own) != len(frame.columns):  # With just as many, it may have respelt them or made them up.
        absent = next(name for name in own if name not in frame.columns)
        raise InputError(f"data has no column {shown(absent)}, which the model was fitted on.", "data")
    kinds = {str(name): _kind(dtype) for name, dtype in frame.schema.items()}
    return frame.to_native(), kinds, frame.write_csv().encode()


def _kind(dtype: Any) -> str:
    return "bool" if dtype == nw.Boolean else "int" if dtype.is_integer() else "float" if dtype.is_numeric() else "str"


def _answers(fitted: Any, library: str, rows: Any) -> tuple[list[str] | None, Floats | None]:
    """The object's classes and its scores, as far as it gives them."""
    try:
        if library == "torch":
            module, argument = torch_call(fitted, rows)
            return None, module(argument).detach().numpy()
        if library == "xgboost" and not hasattr(fitted, "get_booster"):
            return None, fitted.predict(sys.modules["xgboost"].DMatrix(rows))
        if not hasattr(fitted, "predict_proba") and not len(getattr(fitted, "classes_", ())):
            return None, fitted.predict(rows)
        places = {label: str(place) for place, label in enumerate(np.asarray(fitted.classes_).tolist())}
        labels = [places.get(label, "") for label in np.ravel(fitted.predict(rows)).tolist()]
        return labels, fitted.predict_proba(rows) if hasattr(fitted, "predict_proba") else None
    except Exception as error:  # Each library has errors of its own.
        raise InputError(f"The {type(fitted).__name__} cannot be run on data: {str(error)[:300]}", "data") from error


def _compared(
    classifier: Classifier, answers: tuple[list[str] | None, Floats | None], table: bytes
) -> tuple[tuple[int, ...], list[str]]:
    """The rows go through the features, so that a wrong order, scale or encoding shows too."""
    rows = list(read_rows(io.BytesIO(table), classifier.features, "data"))
    unread, (labels, theirs) = [row.error for row in rows if row.point is None], answers
    places = np.array([row.number - 1 for row in rows if row.point is not None], dtype=int)
    notes = [f"{len(unread):,} rows of data were not compared. {unread[0]}"] if unread else []
    if not len(places):
        return (), notes
    file, vectors = classifier.file, [classifier.space.encode(row.point) for row in rows if row.point is not None]
    ours = classifier.space.run(np.array(vectors)).astype(np.float64)
    flipped = apart = np.zeros(len(places), dtype=bool)
    if labels:
        plain = Classifier(file).decision  # The object knows no threshold of ours.
        flipped = np.array([str(plain.decide(scores)) != labels[at] for scores, at in zip(ours, places, strict=True)])
    if theirs is not None:
        theirs = np.reshape(theirs, (len(theirs), -1))[places]
        width = min(ours.shape[1], theirs.shape[1])
        ours, theirs = (ours * file.gain + file.shift)[:, -width:], theirs[:, -width:]
        apart = ~np.all(np.abs(ours - theirs) <= TOLERANCE * (1 if labels else theirs.std() or 1), axis=1)
    differing = tuple(places[flipped | apart].tolist())
    if differing:
        notes.append(
            f"The export differs from the object on {len(differing):,} of {len(rows):,} rows, {flipped.sum()} of them "
            f"in class. Proofs are about the export. `model.differing` has the positions: {shown(differing)}."
        )
    return differing, notes
