"""The claim of one leaf of a policy's tree: a label holds throughout a cell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from surefoot.claims.cell import Cell, interval_of
from surefoot.claims.claim import Claim, FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.claims.contrast import SAME, Contrast, ModelContrast, RuleContrast, disagreement
from surefoot.features.feature import Value
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query


class LeafClaim(Claim):
    """Every point of the cell gets the class `label`, or the same class as from the contrast; or one does not.

    `contrast` is the list of its rules, or "model" for the certificate's further model. A class has no contrast.
    """

    kind: Literal["leaf"] = "leaf"
    verdict: Literal["proved", "refuted"]
    label: str
    box: dict[str, Annotated[list[int | float], Field(min_length=2, max_length=2)]]
    values: dict[str, list[Value]]
    contrast: list[dict[str, str]] | Literal["model"] | None = None

    @property
    def other_models(self) -> int:
        return int(self.contrast == "model")

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        if self.verdict != "proved":
            return []
        return leaf_queries(classifier, self._contrast(classifier, others), self._cell(classifier), self.label)

    def to_refute(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Query | None:
        if self.verdict != "refuted":
            return None
        return leaf_replay(classifier, self._contrast(classifier, others), self._cell(classifier), self.label)

    def describe(self, classifier: Classifier) -> list[str]:
        label = repr(self.label) if self.contrast is None else "the same class from the model as from the contrast"
        cell = self._cell(classifier)
        lines = [
            f"Leaf proved: every point of the leaf gets {label}."
            if self.verdict == "proved"
            else f"Leaf refuted: the counterexample lies in the leaf and does not get {label}.",
            f"The leaf: {'; '.join(map(cell.words, classifier.features.features))}.",
        ]
        if isinstance(self.contrast, list):
            rules = (f"if {rule['when']}, {rule['then']!r}; else " for rule in self.contrast[:-1])
            return [*lines, f"The contrast: {''.join(rules)}{self.contrast[-1]['then']!r}."]
        return [*lines, "The contrast is the second model below."] if self.contrast else lines

    def _contrast(self, classifier: Classifier, others: Sequence[Classifier]) -> Contrast | None:
        if self.contrast is None:
            return None
        if self.label != SAME:
            raise FalseClaim(f"a leaf with a contrast must have the label {SAME!r}")
        if self.contrast == "model":
            if others[0].classes != classifier.classes:
                raise FalseClaim("the contrast has other classes than the model")
            return ModelContrast(classifier, others[0])
        return RuleContrast.from_mapping(classifier, {"rule": self.contrast}, "the contrast")

    def _cell(self, classifier: Classifier) -> Cell:
        features, box = classifier.features, {}
        for name, (low, high) in self.box.items():
            if not features.feature(name).is_number or not max(abs(low), abs(high)) < 1e100:
                raise FalseClaim(f"the leaf gives {name!r} an interval that it cannot have")
            box[name] = interval_of(features.feature(name), float(low), float(high))
        for name, values in self.values.items():
            feature = features.feature(name)
            if len(set(values)) < len(values) or not set(values) <= {*feature.values, *feature.codes}:
                raise FalseClaim(f"the leaf repeats a value of {name!r}, or lists one that is no category or code")
        if missing := [name for name in features.names if name not in box and not self.values.get(name)]:
            raise FalseClaim(f"the leaf allows no value of {missing[0]!r}")
        return Cell(box, {name: tuple(values) for name, values in self.values.items()})


def leaf_queries(classifier: Classifier, contrast: Contrast | None, cell: Cell, label: str) -> list[Query]:
    """The queries whose proofs together prove a leaf: that it agrees with the contrast, or without one, its class."""
    if contrast:
        return contrast.agreement(cell)
    return [classifier.query(cell.region(classifier.space), classifier.class_index(label, "label"))]


def leaf_replay(classifier: Classifier, contrast: Contrast | None, cell: Cell, label: str) -> Query:
    """A query whose `replay` says whether a point refutes the leaf.

    A piece of a leaf includes its border, where the rules may give another class. So a witness against one of
    `leaf_queries` refutes the leaf only if it passes here too.
    """
    query = disagreement(classifier, contrast, cell) if contrast else leaf_queries(classifier, None, cell, label)[0]
    models = [classifier, contrast.other] if isinstance(contrast, ModelContrast) else [classifier]

    def refutes(vector: Floats) -> bool:
        inside = cell.contains(classifier.space.decode(vector), classifier.features.features)
        return inside and all(model.space.runnable(vector) for model in models) and query.replay(vector)

    return replace(query, replay=refutes)
