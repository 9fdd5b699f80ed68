"""What a kind of record adds to the folder: the names of its certificates, and its totals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.features.file import FeatureSet
from surefoot.graph.file import ModelFile
from surefoot.inputs.explanations.item import Json
from surefoot.records.manifest import FORMAT, VERSION

Rows: TypeAlias = Callable[[], Iterable[Json]]
"""Reads the rows once more. Totals take several passes, so that they need not hold the rows."""


def terms_of(kind: str, models: Sequence[Classifier], settings: Json, inputs: Json) -> Json:
    """All that makes a record the one that it is. Further models come with their own features."""
    main, *others = models
    settings = {name: value for name, value in settings.items() if name != "target_range"}  # The features hold it.
    return {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "model": _named(main.file),
        **({"others": [_named(one.file) | {"features": one.definitions} for one in others]} if kind != "audit" else {}),
        "inputs": inputs,
        **{"explanation_kind" if name == "kind" else name: value for name, value in settings.items()},
        "threshold": main.features.threshold,
        "features": main.definitions,
    }


def _named(file: ModelFile) -> Json:
    return {"name": file.name, "sha256": file.sha256, "external": dict(file.external)}


class Record(ABC):
    """`head` is the manifest, or just its terms."""

    def __init__(self, head: Json) -> None:
        self.head = head
        self.features = {one.name: one for one in FeatureSet.from_mapping(head["features"], "features").features}

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, str]:
        """The certificates that a row may have, with what each adds to the name of its file."""

    @abstractmethod
    def summary(self, rows: Rows) -> Json: ...

    @abstractmethod
    def headline(self) -> tuple[int, int]:
        """The count that every release's report leads with, and what it is out of."""

    def refreshed(self, row: Json, model: Classifier) -> Json:
        """A row that an earlier release may have made, as this one has it."""
        return row

    def label(self, name: str) -> str:
        return self.features[name].label if name in self.features else name
