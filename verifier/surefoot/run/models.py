"""Models as runners pass them around, and the one cache from which a worker takes them."""

import pickle
import threading
import uuid
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from surefoot.claims.classifier import Classifier

CACHED_MODELS = 16


@dataclass(frozen=True)
class ModelFiles:
    """Where a model lies. A server passes this around, and only its workers read the files."""

    onnx: Path
    features: Path | None = None
    like: Path | None = None
    target_range: tuple[float | None, ...] | None = None


@dataclass(frozen=True)
class Parcel:
    """A loaded model, for workers that share no disk with us. Only our own code ever makes one."""

    content: bytes = field(compare=False, repr=False)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


ModelSource: TypeAlias = Classifier | ModelFiles | Parcel


def load(source: ModelSource) -> Classifier:
    if isinstance(source, ModelFiles) and source.target_range:
        return load(replace(source, target_range=None)).aimed(source.target_range)
    return source if isinstance(source, Classifier) else _cached(source, threading.get_ident())


def pack(source: ModelSource) -> Parcel:
    return source if isinstance(source, Parcel) else Parcel(pickle.dumps(load(source)))


@lru_cache(CACHED_MODELS)
def _cached(source: ModelFiles | Parcel, _thread: int) -> Classifier:
    """Each thread has a model of its own, as the engine keeps buffers with it."""
    from surefoot.claims.load import load_classifier
    from surefoot.inputs.people import with_people

    if isinstance(source, Parcel):
        return pickle.loads(source.content)
    return with_people(load_classifier(source.onnx, source.features), source.like, name="The table of people")
