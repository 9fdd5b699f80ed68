"""Explains a whole policy with a complete tree and, given a contrast, a contrastive one."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from surefoot.claims.cell import Cell
from surefoot.claims.classifier import Classifier
from surefoot.claims.contrast import SAME, Contrast, ModelContrast
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.errors import InputError
from surefoot.explain.policy.contrasts import ContrastSource, load_contrast
from surefoot.explain.policy.refine import Examples, Refinement
from surefoot.explain.policy.results import PolicyResult, TreeResult
from surefoot.explain.policy.states import Data, draw_vectors, read_vectors
from surefoot.explain.policy.tree import FAITHFUL

MAX_INPUTS = 1000

TIE_SECONDS = 1.0
"""A model differs from itself only in a tie. Unless the complete tree rules ties out, their search gets this long."""

ITSELF = "The contrast is the model itself, so they agree wherever it does not tie."
TIES_OPEN = "the model may tie somewhere"


def explain_policy(
    classifier: Classifier,
    settings: Settings,
    *,
    contrast: ContrastSource | None = None,
    data: Data | None = None,
    encoding: str | None = None,
    max_leaves: int | None = None,
    on_round: Callable[[], None] = lambda: None,
) -> PolicyResult:
    """The two trees share the time. `on_round` is called after each fit and its proofs."""
    if SAME in classifier.classes:
        raise InputError(f"Trees keep the label {SAME!r} for themselves. Rename that class.", "features")
    if classifier.space.size > MAX_INPUTS:
        message = f"{classifier.file.name} has {classifier.space.size:,} inputs, and trees take at most {MAX_INPUTS:,}."
        raise InputError(f"{message} They are meant for models over named features.", "model")
    domain = Cell.domain(classifier.features.features)
    known = None if contrast is None else load_contrast(classifier, contrast)
    space = classifier.space
    vectors, outside = (draw_vectors(space, domain), 0) if data is None else read_vectors(space, domain, data, encoding)
    examples = Examples.label(classifier, known, vectors)
    first = Refinement(classifier, None, examples, max_leaves, settings.share(0.5) if known else settings)
    trees = {"complete": first.run(on_round)}
    itself = _is_itself(known)
    if known:
        brief = itself and not trees["complete"].exact
        second = Refinement(classifier, known, examples, max_leaves, settings.at_most(TIE_SECONDS if brief else inf))
        trees["contrastive"] = _ties_open(second.run(on_round)) if brief else second.run(on_round)

    warnings = [f"{outside:,} rows of the data lie outside the features' ranges, and were left out."] if outside else []
    warnings += [ITSELF] if itself else []
    warnings += [
        f"The {kind} tree's fidelity is {tree.fidelity:.3f}, under {FAITHFUL}: trust only its proved leaves."
        for kind, tree in trees.items()
        if tree.low_fidelity
    ]
    timed_out = any(leaf.reason == TIMED_OUT for tree in trees.values() for leaf in tree.leaves)
    return PolicyResult(
        complete=trees["complete"],
        contrastive=trees.get("contrastive"),
        contrast=known.name if known else None,
        warnings=warnings,
        reason=TIMED_OUT if timed_out else None,
    )


def _is_itself(contrast: Contrast | None) -> bool:
    if not isinstance(contrast, ModelContrast):
        return False
    ours, theirs = contrast.classifier.file, contrast.other.file
    return (ours.sha256, ours.external) == (theirs.sha256, theirs.external)


def _ties_open(tree: TreeResult) -> TreeResult:
    """A longer time-out would not help, so no leaf says that it ran out."""
    leaves = (replace(leaf, reason=TIES_OPEN) if leaf.reason == TIMED_OUT else leaf for leaf in tree.leaves)
    return replace(tree, leaves=tuple(leaves))
