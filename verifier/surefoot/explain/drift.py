"""Looks for a drifted model that misses the target. Its own weights are then as plain as any other model's."""

from dataclasses import dataclass, replace

import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.engine.solve import attack
from surefoot.explain.counterexamples import prove_or_flip
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.weights import spelled, weighted
from surefoot.graph.query import Outcome, Refuted, Region, Unknown

ROUNDS = 2
FIRST_PATIENCE = 0.25
"""Seconds for a proof before a drifted model is looked for, which takes a run for each weight."""


@dataclass(frozen=True, eq=False)
class Drifted:
    """One model within the drift of `family`, by the `signs` of its weights' changes."""

    family: Classifier
    signs: dict[str, np.ndarray]

    @property
    def changes(self) -> dict[str, str]:
        return spelled(self.signs)

    def worse(self, vector: Floats, target: int, settings: Settings) -> "Drifted":
        """The model with each weight at the end that is worse for the target at this vector."""
        family, logits = self.family, self.family.space.network(vector)
        part = min(family.unsafe(target), key=lambda part: (part.rows @ logits - part.limits).max())
        row, inputs = part.rows[(part.rows @ logits - part.limits).argmax()], family.space.inputs(vector)[0]
        signs = weighted(family.file).worst(inputs, row.dot, self.signs, family.drift, lambda: settings.remaining <= 0)
        return replace(self, signs=signs)

    def model(self, push: float = 1.0) -> Classifier:
        """With a `push` above 1 it lies outside the family."""
        file = weighted(self.family.file).read(self.signs, min(self.family.drift * push, 0.9))
        return Classifier(file, self.family.features)

    def misses(self, vector: Floats, target: int) -> bool:
        """As a certificate's checker will run it."""
        return self.family.changed(self.changes).misses(vector, target)


def prove_or_flip_drifted(
    family: Classifier, region: Region, target: int, settings: Settings
) -> tuple[Outcome, dict[str, str] | None]:
    """Does every drifted model give all of the region the target? A refutation comes with that model's changes."""
    outcome = prove_or_flip(family, region, target, settings.share(0.25).at_most(FIRST_PATIENCE))
    if not isinstance(outcome, Unknown):
        return outcome, {} if isinstance(outcome, Refuted) else None
    drifted, spot = Drifted(family, {}), attack(family.query(region, target))[0]
    for _ in range(ROUNDS if np.isfinite(spot).all() else 0):
        drifted = drifted.worse(spot, target, settings.share(0.3))
        if region.contains(spot) and drifted.misses(spot, target):
            return Refuted(spot), drifted.changes
        if settings.remaining <= 0:
            break
        model = drifted.model()
        own = prove_or_flip(model, region, target, replace(settings.share(0.15), proof=False), spot)
        if isinstance(own, Refuted) and drifted.misses(own.witness, target):
            return own, drifted.changes
        spot = attack(model.query(region, target), spot)[0]
    if outcome.reason == TIMED_OUT:
        outcome = prove_or_flip(family, region, target, settings)
    return outcome, {} if isinstance(outcome, Refuted) else None
