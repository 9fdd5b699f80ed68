"""Explains a whole policy with a complete tree and, given a contrast, a contrastive one."""

from collections.abc import Callable

from surefoot.claims.cell import Cell
from surefoot.claims.classifier import Classifier
from surefoot.claims.contrast import SAME
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.errors import InputError
from surefoot.explain.policy.contrasts import ContrastSource, load_contrast
from surefoot.explain.policy.refine import Examples, Refinement
from surefoot.explain.policy.results import PolicyResult
from surefoot.explain.policy.states import Data, draw_vectors, read_vectors
from surefoot.explain.policy.tree import FAITHFUL

MAX_INPUTS = 1000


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
    if known:
        trees["contrastive"] = Refinement(classifier, known, examples, max_leaves, settings).run(on_round)

    warnings = [f"{outside:,} rows of the data lie outside the features' ranges, and were left out."] if outside else []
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
