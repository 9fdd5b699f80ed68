"""An audit's inputs as files that can be read twice, and their hashes."""

import hashlib
import json
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from inspect import signature
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.file import as_claimed, default_features, read_features
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import MANIFEST, RESULTS, UNFINISHED, sha256_of
from surefoot.inputs.tables.frames import is_frame, opened_frame


def as_file(source: Any, role: str, scratch: Path) -> Path:
    """A path as it is. Standard input, a pipe, a data frame or JSON values are first saved in `scratch`."""
    copy = scratch / role
    if isinstance(source, str | PathLike):
        path = Path(source)
        if not (piped := fspath(source) == "-") and (path.is_file() or path.is_dir()):
            return path
        if not (piped or path.exists()):
            raise InputError(f"Cannot read the {role}: there is no file {fspath(source)}.", role)
        with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as given, copy.open("wb") as saved:
            shutil.copyfileobj(given, saved)
    elif hasattr(source, "to_csv") and hasattr(source, "columns"):
        source.to_csv(copy, index=source.index.name is not None)
    elif is_frame(source):
        opened_frame(source).write_parquet(copy)
    elif isinstance(source, Iterable) or hasattr(source, "to_json"):
        values = [source] if isinstance(source, dict) or hasattr(source, "to_json") else source
        with copy.open("w") as stream:
            stream.writelines(_as_json(value, role) + "\n" for value in values)
    else:
        raise InputError(f"The {role} must be a path, a data frame or a list of rows, not {shown(source)}.", role)
    return copy


def _as_json(value: Any, role: str) -> str:
    """Alibi's and DiCE's objects write themselves. DiCE's examples must be told in which version."""
    if hasattr(value, "to_json"):
        return value.to_json(*["2.0"] * ("serialization_version" in signature(value.to_json).parameters))
    try:
        return json.dumps(value, default=lambda part: part.to_dict() if hasattr(part, "to_dict") else part.tolist())
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"The {role} hold {shown(value)}, which is not a row of values.", role) from None


def explanation_files(path: Path) -> list[Path]:
    """The file itself; the results of an audit's folder; or the JSON files of any other, as CEM leaves them."""
    if not path.is_dir():
        return [path]
    if (path / UNFINISHED).exists():
        raise InputError(f"The audit in {path} is unfinished. Run it again to finish it first.")
    if (path / MANIFEST).exists():
        return [path / RESULTS]
    if files := sorted(path.glob("*.json"), key=lambda file: (len(file.name), file.name)):
        return files
    raise InputError(f"The folder {path} holds neither an audit nor JSON files. Give a file of explanations.")


def hashed(path: Path, guesses: Mapping[str, str], parts: list[Path] | None = None) -> Json:
    """A record's entry for an input, with any guess at its encoding. Several files get the hash of their hashes."""
    parts = parts or [path]
    hashes = [sha256_of(part) for part in parts]
    entry = {"name": parts[0].name, "sha256": hashes[0]}
    if len(parts) > 1:
        entry = {"name": path.name, "sha256": hashlib.sha256(("\n".join(hashes) + "\n").encode()).hexdigest()}
    doubts = [guesses[name] for name in map(str, parts) if name in guesses]
    return entry | ({"warning": doubts[0]} if doubts else {})


def feature_file(classifier: Classifier) -> Path | None:
    """The file that the classifier's features came from, if it still says the same."""
    path = Path(classifier.features.source)
    try:
        stated = as_claimed(read_features(path, check_rules=False), classifier.features) if path.is_file() else None
        features = stated and default_features(classifier.file, stated)
    except InputError:
        return None
    return path if features and features.to_mapping() == classifier.features.to_mapping() else None
