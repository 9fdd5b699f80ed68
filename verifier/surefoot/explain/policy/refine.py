"""Fits a tree, proves its leaves, and refits it to the counterexamples."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.cell import States, states_of
from surefoot.claims.classifier import Classifier
from surefoot.claims.contrast import SAME, Classes, Contrast, decide_all
from surefoot.engine.settings import Settings
from surefoot.errors import InputError
from surefoot.explain.policy.fit import TEST_SHARE, Fitter
from surefoot.explain.policy.prove import Prover
from surefoot.explain.policy.results import TreeResult
from surefoot.explain.policy.tree import Tree
from surefoot.graph.layers import Floats

STALLED_ROUNDS = 6
FEW = 32
"""Refitting gives up after so many rounds in a row that leave over `FEW` leaves unproved, and set no new low."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Points with the class that the model gives each, and whether the contrast `agrees`."""

    vectors: Floats
    states: States
    classes: Classes
    agrees: NDArray[np.bool_]

    @classmethod
    def label(cls, classifier: Classifier, contrast: Contrast | None, vectors: Floats) -> Examples:
        classes = decide_all(classifier, vectors)
        agrees = (contrast.decide(vectors) == classes) & (classes >= 0) if contrast else np.zeros(len(classes), bool)
        return cls(vectors, states_of(classifier.space, vectors), classes, agrees)

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> Examples:
        return Examples(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: Examples) -> Examples:
        return Examples(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Refinement:
    """The search for one tree: contrastive if there is a contrast, and else complete.

    The last tenth of the examples measures fidelity. It is never fitted to, and never picks among trees.
    """

    def __init__(
        self,
        classifier: Classifier,
        contrast: Contrast | None,
        examples: Examples,
        max_leaves: int | None,
        settings: Settings,
    ) -> None:
        self._classifier, self._contrast, self._max_leaves, self._settings = classifier, contrast, max_leaves, settings
        self._all = examples if contrast else replace(examples, agrees=np.zeros(len(examples), bool))
        cut = len(examples) - round(len(examples) * TEST_SHARE)
        self._first, self._test = self._all[:cut], self._all[cut:]
        self._training = self._first[self._first.classes >= 0]
        if not len(self._training):
            raise InputError(f"{classifier.file.name} gives no state a class: its scores all tie or overflow.", "model")
        self._seen = {vector.tobytes() for vector in self._training.vectors}
        self._names = (*classifier.classes, SAME)
        self._prover = Prover(classifier, contrast, settings)
        self._fit_seconds = self._prove_seconds = 0.0

    def run(self, on_round: Callable[[], None]) -> TreeResult:
        """Of all rounds' trees, the one whose proved leaves hold the most states, with the time left spent on it."""
        best, best_score, fewest, stalled, rounds = None, (False, 0.0, 0), np.inf, 0, 0
        while True:
            tree, rounds = self._round(), rounds + 1
            on_round()
            unproved = len(tree.leaves) - tree.count("proved")
            proved = np.array([leaf.verdict == "proved" for leaf in tree.leaves])
            score = tree.exact, float(proved[tree.route(self._first.states)].mean()), -unproved
            if best is None or score > best_score:
                best, best_score = tree, score
            stalled, fewest = 0 if unproved < max(fewest, FEW + 1) else stalled + 1, min(fewest, unproved)
            if stalled == STALLED_ROUNDS or self._settings.remaining <= 0 or not self._learn(tree):
                break
        best = self._examined(best, self._test, until_refuted=False)
        if self._settings.proof:
            best = replace(best, leaves=tuple(map(self._prover.with_draft, best.leaves)))
        return TreeResult(
            best.root,
            best.leaves,
            fidelity=float(np.mean(~self._wrong(best, self._test)[1])),
            states=tuple(np.bincount(best.route(self._all.states), minlength=len(best.leaves)).tolist()),
            rounds=rounds,
            fit_seconds=self._fit_seconds,
            prove_seconds=self._prove_seconds,
        )

    def _round(self) -> Tree:
        start, training = time.perf_counter(), self._training
        labels = np.where(training.agrees, len(self._names) - 1, training.classes)
        tree = Fitter(self._classifier.features.features, training.states).fit(labels, self._names, self._max_leaves)
        self._fit_seconds += time.perf_counter() - start
        return self._examined(tree, training, until_refuted=True)

    def _examined(self, tree: Tree, examples: Examples, until_refuted: bool) -> Tree:
        """Refute leaves with the examples that they get wrong, and ask the engine about the rest."""
        start, (ends, wrong) = time.perf_counter(), self._wrong(tree, examples)
        tree = self._prover.refute(tree, zip(ends[wrong].tolist(), examples.vectors[wrong], strict=True))
        tree = self._prover.examine(tree, until_refuted=until_refuted)
        self._prove_seconds += time.perf_counter() - start
        return tree

    def _learn(self, tree: Tree) -> bool:
        """Add the tree's new counterexamples to the training states. A tie has no class, and teaches nothing."""
        found = (self._classifier.space.encode(leaf.counterexample) for leaf in tree.leaves if leaf.counterexample)
        new = {key: vector for vector in found if (key := vector.tobytes()) not in self._seen}
        if not new:
            return False
        self._seen |= new.keys()
        examples = Examples.label(self._classifier, self._contrast, np.array(list(new.values())))
        self._training += examples[examples.classes >= 0]
        return bool(np.any(examples.classes >= 0))

    def _wrong(self, tree: Tree, examples: Examples) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The leaf of each example, and whether it says something else than the model."""
        ends = tree.route(examples.states)
        said = np.array([self._names.index(leaf.label) for leaf in tree.leaves])[ends]
        return ends, ~np.where(said == len(self._names) - 1, examples.agrees, said == examples.classes)
