"""Asks the engine about each leaf of a tree, cheap leaves first."""

import time
from collections.abc import Hashable, Iterable
from dataclasses import replace

from surefoot.claims.classifier import Classifier
from surefoot.claims.contrast import SAME, Contrast, ModelContrast
from surefoot.claims.leaf import LeafClaim, leaf_queries, leaf_replay
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.engine.solve import solve
from surefoot.explain.policy.tree import Leaf, Tree
from surefoot.graph.layers import Floats
from surefoot.graph.query import Proved, Refuted
from surefoot.proof.certificate import Draft

FIRST_PATIENCE = 0.05
"""Seconds that a query gets at first, so that one hard leaf cannot starve the rest."""

GROWTH = 4

ON_BORDER = "the model changes class on the very border between two of the contrast's rules"


class Prover:
    """Remembers every answer, as a refitted tree keeps many of its leaves."""

    def __init__(self, classifier: Classifier, contrast: Contrast | None, settings: Settings) -> None:
        self._classifier, self._contrast, self._settings = classifier, contrast, settings
        self._answers: dict[Hashable, tuple[Leaf, float]] = {}

    def refute(self, tree: Tree, suspects: Iterable[tuple[int, Floats]]) -> Tree:
        """Try a point against each of some leaves, given by number, without asking the engine."""
        leaves = list(tree.leaves)
        for index, vector in suspects:
            if leaves[index].verdict == "unknown":
                leaves[index] = self._refuted(leaves[index], vector) or leaves[index]
        return replace(tree, leaves=tuple(leaves))

    def examine(self, tree: Tree, *, until_refuted: bool = False) -> Tree:
        """Go over the open leaves with growing patience, until all are answered or time is up.

        With `until_refuted`, stop after any pass that leaves the tree with a refuted leaf.
        """
        patience = FIRST_PATIENCE
        while True:
            leaves = tuple(self._answer(leaf, patience) if leaf.verdict == "unknown" else leaf for leaf in tree.leaves)
            tree, patience = replace(tree, leaves=leaves), patience * GROWTH
            finished = not any(leaf.reason == TIMED_OUT for leaf in leaves) or self._settings.remaining <= 0
            if finished or (until_refuted and tree.count("refuted")):
                return tree

    def _contrast_of(self, leaf: Leaf) -> Contrast | None:
        return self._contrast if leaf.label == SAME else None

    def _answer(self, leaf: Leaf, patience: float) -> Leaf:
        key = leaf.cell.key, leaf.label
        known, tried = self._answers.get(key, (replace(leaf, reason=TIMED_OUT), 0.0))
        if known.reason == TIMED_OUT and tried < patience and self._settings.remaining > 0:
            known = self._solved(replace(leaf, reason=None), patience)
            self._answers[key] = known, patience
        return known

    def _solved(self, leaf: Leaf, patience: float) -> Leaf:
        proved, reasons = [], []
        for query in leaf_queries(self._classifier, self._contrast_of(leaf), leaf.cell, leaf.label):
            deadline = min(self._settings.deadline, time.monotonic() + patience)
            outcome = solve(query, replace(self._settings, deadline=deadline))
            if isinstance(outcome, Proved):
                proved.append(outcome)
            elif not isinstance(outcome, Refuted):
                reasons.append(TIMED_OUT if time.monotonic() >= deadline else outcome.reason)
            elif refuted := self._refuted(leaf, outcome.witness):
                return refuted
            else:
                reasons.append(ON_BORDER)
        if reasons:
            return replace(leaf, reason=TIMED_OUT if TIMED_OUT in reasons else reasons[0])
        if any(outcome.evidence == "solver" for outcome in proved):
            return replace(leaf, verdict="proved", evidence="solver")
        proofs = tuple(outcome.proof for outcome in proved if outcome.proof is not None)
        return replace(leaf, verdict="proved", evidence="proof", proofs=proofs)

    def _refuted(self, leaf: Leaf, vector: Floats) -> Leaf | None:
        if not leaf_replay(self._classifier, self._contrast_of(leaf), leaf.cell, leaf.label).replay(vector):
            return None
        return replace(leaf, verdict="refuted", counterexample=self._classifier.space.decode(vector), reason=None)

    def with_draft(self, leaf: Leaf) -> Leaf:
        """The leaf with a draft, if it can have a certificate."""
        if leaf.verdict == "unknown" or leaf.evidence == "solver":
            return leaf
        contrast = self._contrast_of(leaf)
        stated = contrast.stated if contrast else None
        claim = LeafClaim(verdict=leaf.verdict, label=leaf.label, contrast=stated, **leaf.cell.to_dict())
        models = [self._classifier, contrast.other] if isinstance(contrast, ModelContrast) else [self._classifier]
        return replace(leaf, _draft=Draft(models, claim, leaf.proofs, leaf.counterexample))
