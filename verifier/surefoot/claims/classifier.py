"""A model file read together with its feature file: named inputs in, named classes out."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from surefoot.claims.decision import HEAD_ERROR, CutOff, Decision, Inside, Largest
from surefoot.claims.scales import Scales
from surefoot.errors import InputError, suggestion
from surefoot.features.feature import Point
from surefoot.features.file import FeatureSet, default_features, with_target_range
from surefoot.features.points import named_after, read_point
from surefoot.features.space import Space
from surefoot.graph.file import ModelFile
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query, Region


class Classifier:
    """Classes are numbered by their place in `classes`. `favourable` is such a number, where the features name one."""

    people: Any = None
    """A table of real people, where one is kept with the model. No claim reads it."""

    drift = 0.0
    """A `query` is about every model whose weights lie within this share of their own size of the file's."""

    def __init__(self, file: ModelFile, features: FeatureSet | None = None) -> None:
        self.file = file
        self.features = default_features(file, features)
        self.space = Space(self.features, file)
        self.classes = self.features.classes or ()
        named = self.features.favourable
        self.favourable = None if named is None else self.class_index(named, "favourable")
        self.decision = _decision(file, self.favourable, self.features)
        self.unsafe = self.decision.unsafe

    @cached_property
    def scales(self) -> Scales:
        return Scales.of(self.features, self.space)

    @property
    def definitions(self) -> dict[str, Any]:
        """A fresh copy of the features as certificates hold them: placeholders for unnamed inputs are left out."""
        return json.loads(self._definitions)

    @cached_property
    def _definitions(self) -> str:
        return json.dumps(self.features.to_mapping() | ({"feature": []} if self.features.unnamed else {}))

    def read(self, given: Any) -> tuple[Classifier, Point]:
        """A caller's point, with the classifier to use on it: one under the caller's names, if this one has none."""
        features = named_after(self.features, given)
        named = self if features is self.features else classifier_for(self.file, features).drifting(self.drift)
        return named, read_point(features, given)

    def drifting(self, drift: float) -> Classifier:
        if drift == self.drift:
            return self
        other = copy.copy(self)
        other.drift = drift
        return other

    def changed(self, changes: Mapping[str, str] | None) -> Classifier:
        """One model within the drift, for onnxruntime to run. Its network is still the file's."""
        if not changes:
            return self.drifting(0.0)
        from surefoot.graph.onnx.weights import weighted

        weights = weighted(self.file)
        return Classifier(replace(self.file, run=weights.run(weights.signs(changes), self.drift)), self.features)

    def aimed(self, target_range: Any) -> Classifier:
        """The classifier that holds a regressor to a request's own range; this one, if there is none."""
        if target_range is None:
            return self
        return _aimed(self, with_target_range(self.features, target_range).target_range)

    def require_classes(self) -> None:
        """No new question is answered for a regressor without a range. Claims that are already made still stand."""
        if self.file.regressor and not self.features.target_range:
            advice = (
                "Give --target-range LOW HIGH, or set target_range = [low, high] under [model] in the feature file."
            )
            raise InputError(f"{self.file.name} predicts an amount, so it needs a range. {advice}", "target_range")

    def class_index(self, name: str | int, field: str = "target") -> int:
        text = str(name)
        if text not in self.classes:
            listed = ", ".join(map(repr, self.classes[:12])) + (", ..." if len(self.classes) > 12 else "")
            message = f"{field} {text[:80]!r} is not a class of {self.file.name}. Its classes are {listed}."
            raise InputError(message + suggestion(text, self.classes), field)
        return self.classes.index(text)

    def target(self, name: str | int | None, point: Point) -> int:
        """The class named; else the favourable one; else the point's own."""
        if name is not None:
            return self.class_index(name)
        return self.own_class(point) if self.favourable is None else self.favourable

    def own_class(self, point: Point) -> int:
        """The point's class; in a tie, one of those that tie, which the point then misses."""
        scores = self.scores(self.space.encode(point))
        return int(scores.argmax()) if (decided := self.decide_scores(scores)) is None else decided

    def scores(self, vector: Floats) -> Floats:
        """What onnxruntime gives for one vector of the space."""
        return np.asarray(self.space.run(vector[None, :])[0], dtype=np.float64)

    def decide(self, point: Point) -> int | None:
        """The class that onnxruntime gives the point; None for a tie or an overflow."""
        return self.decide_scores(self.scores(self.space.encode(point)))

    def decide_scores(self, scores: Floats) -> int | None:
        return self.decision.decide(scores) if np.isfinite(scores).all() else None

    def misses(self, vector: Floats, target: int) -> bool:
        """Whether onnxruntime gives another class or a tie. An overflow shows nothing, so it is not a miss.

        Nor is a vector that the file's integer inputs cannot hold.
        """
        if not self.space.runnable(vector):
            return False
        scores = self.scores(vector)
        return bool(np.isfinite(scores).all()) and self.decision.decide(scores) != target

    @np.errstate(over="ignore", invalid="ignore")
    def margins(self, vectors: Floats, target: int, exact: bool = False) -> Floats:
        """For each row, how far its logits lie outside `unsafe` in real arithmetic; at most 0 inside."""
        logits, parts = self.space.network(vectors), self.unsafe(target, exact)
        return np.min([(logits @ part.rows.T - part.limits).max(axis=-1) for part in parts], axis=0)

    def query(self, region: Region, target: int) -> Query:
        """Can any point of the region miss `target`?

        Where the file cannot be run, real arithmetic judges. Only a witness that is `runnable` is a counterexample.
        """

        def replay(vector: Floats) -> bool:
            if self.space.runnable(vector):
                return self.misses(vector, target)
            logits = self.space.network(vector)
            return any((part.rows @ logits <= part.limits).all() for part in self.unsafe(target, exact=True))

        def suspects(vectors: Floats) -> Floats:
            return vectors[[self.decide_scores(scores) != target for scores in self.space.run(vectors)]]

        self.space.require_numbers(region)
        network = self.space.network
        if self.drift:
            from surefoot.graph.drift import worst_case

            network = worst_case(
                network, drift_spans(self.file, self.features, self.drift), region, self.unsafe(target)
            )
        return Query(network, region, self.unsafe(target), replay, suspects=suspects)

    def reach_query(self, region: Region, target: int) -> Query:
        """Can any point of the region get `target`?"""
        network, winning = self.space.network, self.decision.winning(target)
        return Query(network, region, winning, lambda vector: self.decide_scores(self.scores(vector)) == target)


@lru_cache(maxsize=16)
def classifier_for(file: ModelFile, features: FeatureSet) -> Classifier:
    """The same classifier for the same two objects, so that the engine prepares its network once."""
    return Classifier(file, features)


@lru_cache(maxsize=16)
def drift_spans(file: ModelFile, features: FeatureSet, drift: float) -> Any:
    """How far each layer of the space's network may drift."""
    from surefoot.graph.onnx.weights import weighted

    return weighted(file).spans(drift, lambda changed: Classifier(changed, features).space.network)


@lru_cache(maxsize=16)
def _aimed(classifier: Classifier, ends: tuple[float, float]) -> Classifier:
    aimed = Classifier(classifier.file, with_target_range(classifier.features, ends))
    aimed.people = classifier.people
    return aimed


def _decision(file: ModelFile, favourable: int | None, features: FeatureSet) -> Decision:
    outputs, threshold = file.network.outputs, features.threshold
    if outputs == 1 and file.head in ("softmax", "log_softmax"):
        raise InputError(f"{file.name} ends in a softmax over one output, which is constant. Use a Sigmoid instead.")
    if features.target_range:
        ends = [(end - file.shift) / file.gain for end in features.target_range]
        if file.head == "sigmoid" and not any(-HEAD_ERROR <= end <= 1 + HEAD_ERROR for end in ends):
            raise InputError(f"target_range holds all or none of what {file.name} can give. Narrow it.", "target_range")
        if file.head == "none" and any(0 < abs(end) < 1e-9 * abs(file.shift) for end in features.target_range):
            raise InputError(f"target_range ends too near 0 for the curve that ends {file.name}.", "target_range")
        return Inside(file.head, *ends)
    if file.rescaled and threshold not in (None, 0.5):
        raise InputError(f"{file.name} gives neither logits nor probabilities, so no threshold fits. Export either.")
    if threshold is not None and favourable is not None:
        return CutOff(file.head, outputs, favourable, threshold, file.probabilities)
    return CutOff(file.head, 1, 1, 0.5, file.probabilities) if outputs == 1 else Largest(file.head, outputs)
