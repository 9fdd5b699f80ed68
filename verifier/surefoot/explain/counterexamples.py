"""Proves a region, or finds a flip in it that the user's own file can be run on.

Noise is real, so a region may lose its class only where a file with integer inputs cannot be run. That is no proof,
and no counterexample either.
"""

from dataclasses import replace

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.engine.solve import solve
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Refuted, Region, Unknown

TOO_COARSE = "no drifted model was found to fail, and the bound on them all is too coarse for a proof"
NOT_RUNNABLE = "the decision changes within the noise, but no flip was found that the model's integer inputs can hold"


def prove_or_flip(
    classifier: Classifier, region: Region, target: int, settings: Settings, starts: Floats | None = None
) -> Outcome:
    """Does every point of the region get `target`? A witness is one that onnxruntime was given as it stands."""
    query = classifier.query(region, target)
    outcome = solve(query, settings, starts)
    if classifier.drift and isinstance(outcome, Unknown) and outcome.reason == TOO_THIN:
        return replace(outcome, reason=TOO_COARSE)
    if not isinstance(outcome, Refuted) or classifier.space.runnable(outcome.witness):
        return outcome
    narrowed = replace(
        query, region=classifier.space.runnable_part(region), replay=lambda vector: classifier.misses(vector, target)
    )
    outcome = solve(narrowed, replace(settings, proof=False), outcome.witness)
    timed_out = isinstance(outcome, Unknown) and outcome.reason == TIMED_OUT
    return outcome if timed_out or isinstance(outcome, Refuted) else Unknown(NOT_RUNNABLE)
