"""What makes a record an audit: its terms, its certificates and its totals."""

from collections.abc import Mapping

from surefoot.claims.classifier import Classifier
from surefoot.inputs.explanations.facts import causes_of, item_of, point_facts
from surefoot.inputs.explanations.item import Json
from surefoot.records.audit.summary import Summary
from surefoot.records.manifest import FORMAT, VERSION


def terms_of(classifier: Classifier, settings: Json, inputs: Json) -> Json:
    """All that makes an audit the one that it is."""
    file = classifier.file
    settings = {name: value for name, value in settings.items() if name != "target_range"}  # The features hold it.
    return {
        "format": FORMAT,
        "version": VERSION,
        "kind": "audit",
        "model": {"name": file.name, "sha256": file.sha256, "external": dict(file.external)},
        "inputs": inputs,
        **{"explanation_kind" if name == "kind" else name: value for name, value in settings.items()},
        "threshold": classifier.features.threshold,
        "features": classifier.definitions,
    }


class AuditRecord:
    def __init__(self, classifier: Classifier, delta: float) -> None:
        self.parts: Mapping[str, str] = {"check": "", "radius": ".radius", "repair": ".repair"}
        self._classifier, features = classifier, classifier.features.features
        self._summary = Summary(delta, {feature.name: feature.label for feature in features})
        self._has_steps = any(feature.step for feature in features)

    def add(self, row: Json) -> None:
        self._summary.add(row)

    def summary(self) -> Json:
        return self._summary.to_dict()

    def refreshed(self, row: Json) -> Json:
        """The facts of format 1 differ only for semi-factuals and for features with a step."""
        if row["verdict"] is None or not (self._has_steps or row["kind"] == "semifactual"):
            return row
        classifier = self._classifier.read(row["point"])[0]
        target = classifier.class_index(row["target"])
        row = row | point_facts(classifier, item_of(row), row["point"], target, row["counterexample"])
        return row | {"causes": causes_of(row)}
