"""Finds the study's eight policies, each with its two trees and its question.

Fewer than one random policy in 10,000 has a large complete tree and a small contrastive one. So each search starts
from a random policy and redraws one or two of its parts at a time, by the Metropolis rule, until both trees fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.cell import as_states
from surefoot.claims.contrast import SAME
from surefoot.explain.policy.fit import SAMPLES, TEST_SHARE, Fitter
from surefoot.explain.policy.tree import FAITHFUL, Tree
from surefoot.features.feature import Feature
from surefoot_models.maze.grid import ACTIONS, MOVES, Maze, Place
from surefoot_models.study.design import CONDITIONS, DEPTH, ENDINGS, KINDS, LEAVES, Ending, Kind, Size
from surefoot_models.study.policies import Policy, contrast_move

WALK_STEPS = 800
TEMPERATURE = 0.2
FIDELITY_WEIGHT = 25
"""A fidelity that is short by 1/25 is as bad as one leaf or one level too few."""

_NAMES = (*ACTIONS, SAME)


@dataclass(frozen=True)
class Question:
    """What the policy does at `place`, where its contrastive tree `ends_in` a contrast leaf or an action."""

    policy: Policy
    sizes: tuple[Size, Size]
    ends_in: Ending
    place: Place


@dataclass(frozen=True, eq=False)
class Item:
    """A question with its answer, and the trees that go with it."""

    question: Question
    answer: str
    trees: dict[Kind, Tree]
    fidelity: dict[Kind, float]


def place_features(maze: Maze) -> list[Feature]:
    return [Feature(name, type="integer", range=(0, maze.size - 1)) for name in "xy"]


class Sampler:
    """Fits trees to 10,000 states drawn among the maze's free cells, which it holds as a count for each cell."""

    def __init__(self, maze: Maze, seed: int) -> None:
        self._maze, self._places, self._rng = maze, maze.free_places(), np.random.default_rng(seed)
        xs, ys = zip(*self._places, strict=True)
        self._states = as_states({"x": xs, "y": ys})
        self._contrast = np.array([ACTIONS.index(contrast_move(y, maze.size)) for y in ys])
        drawn = np.split(self._rng.integers(len(xs), size=SAMPLES), [round(SAMPLES * (1 - TEST_SHARE))])
        self._training, self._test = (np.bincount(part, minlength=len(xs)).astype(float) for part in drawn)
        self._fitter = Fitter(place_features(maze), self._states, self._training)
        self._misfits: dict[tuple[bytes, Size], float] = {}
        self._met: set[bytes] = set()

    def sample(self) -> Iterator[Item]:
        """For each condition, an item that ends in a contrast leaf and one that ends in an action."""
        for sizes in CONDITIONS:
            found: dict[Ending, Question] = {}
            while wanted := [ends_in for ends_in in ENDINGS if ends_in not in found]:
                if question := self._search(sizes, wanted):
                    found[question.ends_in] = question
            yield from (self.item(found[ends_in]) for ends_in in ENDINGS)

    def item(self, question: Question) -> Item:
        trees, right = self._fit(question.policy, question.sizes)
        answer = ACTIONS[question.policy.moves(self._states)[self._places.index(question.place)]]
        return Item(question, answer, trees, {kind: np.average(right[kind], weights=self._test) for kind in KINDS})

    def fair_places(self, policy: Policy, sizes: tuple[Size, Size], ends_in: Ending) -> list[Place]:
        """Where a question may be asked; nowhere if the policy's trees do not have those sizes.

        Such a cell has nothing blocked, so it is off the border. It is not beside the contrast's line. Both trees are
        right about it, by a path within one of their depth.
        """
        if self._distance(policy, sizes, np.inf):
            return []
        trees, right = self._fit(policy, sizes)
        fair = (policy.moves(self._states) == self._contrast) == (ends_in == "contrast")
        fair &= np.abs(self._states["y"] - (self._maze.size - 1) / 2) > 1
        for kind, tree in trees.items():
            lengths = np.array([len(path) for path in tree.paths])
            fair &= right[kind] & (lengths[tree.route(self._states)] >= tree.depth - 1)
        places = (self._places[index] for index in np.flatnonzero(fair))
        return [(x, y) for x, y in places if all(self._maze.is_free(x + dx, y + dy) for dx, dy in MOVES.values())]

    def _search(self, sizes: tuple[Size, Size], wanted: list[Ending]) -> Question | None:
        """The first policy on a new walk that allows one of the wanted questions, and that no walk has met before."""
        for policy in self._walk(sizes):
            if (behaviour := policy.moves(self._states).tobytes()) in self._met:
                continue
            self._met.add(behaviour)
            for ends_in in wanted:
                if places := self.fair_places(policy, sizes, ends_in):
                    return Question(policy, sizes, ends_in, places[self._rng.integers(len(places))])
        return None

    def _walk(self, sizes: tuple[Size, Size]) -> Iterator[Policy]:
        """The policies along a random walk whose trees have these sizes."""
        rng, size = self._rng, self._maze.size
        genes, distance = Policy.random_genes(rng, size), np.inf
        for _ in range(WALK_STEPS):
            changed, redrawn = genes.copy(), rng.integers(len(genes), size=rng.integers(1, 3))
            changed[redrawn] = Policy.random_genes(rng, size)[redrawn]
            policy, limit = Policy.from_genes(changed), distance + rng.exponential(TEMPERATURE)
            if (found := self._distance(policy, sizes, limit)) <= limit:
                genes, distance = changed, found
            if found == 0:
                yield policy

    def _distance(self, policy: Policy, sizes: tuple[Size, Size], limit: float) -> float:
        """How far both trees are from their sizes; or some number above `limit`, if it is."""
        labels = self._labels(policy)
        distance = self._misfit(labels["contrastive"], sizes[1])
        return distance if distance > limit else distance + self._misfit(labels["complete"], sizes[0])

    def _misfit(self, labels: NDArray[np.int64], size: Size) -> float:
        key = labels.astype(np.int8).tobytes(), size
        if key not in self._misfits:
            outline, (fewest, most) = self._fitter.outline(labels, DEPTH[size]), LEAVES[size]
            shape = DEPTH[size] - outline.depth + max(fewest - outline.leaves, outline.leaves - most, 0) + outline.idle
            fidelity = min(np.average(outline.said == labels, weights=one) for one in (self._training, self._test))
            self._misfits[key] = shape + FIDELITY_WEIGHT * max(FAITHFUL - fidelity, 0)
        return self._misfits[key]

    def _labels(self, policy: Policy) -> dict[Kind, NDArray[np.int64]]:
        moves = policy.moves(self._states)
        return {"complete": moves, "contrastive": np.where(moves == self._contrast, _NAMES.index(SAME), moves)}

    def _fit(self, policy: Policy, sizes: tuple[Size, Size]) -> tuple[dict[Kind, Tree], dict[Kind, NDArray[np.bool_]]]:
        """Both trees, and the cells that each is right about."""
        trees, right = {}, {}
        for (kind, labels), size in zip(self._labels(policy).items(), sizes, strict=True):
            trees[kind] = self._fitter.fit(labels, _NAMES, max_depth=DEPTH[size])
            right[kind] = self._fitter.outline(labels, DEPTH[size]).said == labels
        return trees, right
