"""Hints for an ensemble's cuts."""

import numpy as np

from surefoot.engine.compiled import Ints
from surefoot.graph.layers import Floats
from surefoot.plans.evidence.adviser import Advice, packed
from surefoot.plans.evidence.forest_kernels import Leaves, attack_parts, toll_parts
from surefoot.plans.evidence.relaxation import Relaxed
from surefoot.proof.moves import KEEP, Replay
from surefoot.proof.moves.forests import ForestCuts

POOL = 8
"""The latest cells that the engine had to find. A candidate that survives its attack is attacked from them all."""


class ForestAdviser:
    """A part's notes are the cells of its last attack, then the prices of the cost and the rules."""

    def __init__(self, cuts: ForestCuts) -> None:
        self.cuts, self.moves, self.features = cuts, cuts.moves, len(cuts.moves.features)
        order, each = np.argsort(cuts.variable, kind="stable"), np.arange(self.features + 1)
        first_condition, first_cell = np.searchsorted(cuts.variable[order], each), np.searchsorted(cuts.owner, each)
        met = cuts.conditions.indptr.astype(np.int64), cuts.conditions.indices.astype(np.int64)
        self.first = self.moves.first[: self.features + 1]
        self.leaves = Leaves(
            cuts.constants,
            cuts.values,
            cuts.tree,
            cuts.leaf.copy(),
            order,
            first_condition,
            *met,
            first_cell,
            self.first,
            cuts.window,
        )
        self.roots, self.pool = np.append(cuts.roots, len(cuts.tree)), np.array([first_cell[:-1], first_cell[1:]])
        terms, first = self.moves.terms(self.moves.rows, self.moves.ends), self.moves.first[:-1]
        spans = np.maximum.reduceat(terms.max(axis=1), first, axis=1) - np.minimum.reduceat(
            terms.min(axis=1), first, axis=1
        )
        self.scale = np.maximum(spans.max(axis=1), 1e-100)
        self.first_notes: Floats = np.concatenate([first_cell[:-1], np.zeros(len(self.moves.rows))])

    def advise(self, replay: Replay, candidates: Relaxed, notes: Floats) -> Advice:
        cells, prices = notes[:, : self.features].astype(np.int64), notes[:, self.features :].copy()
        margins, rows, picks = attack_parts(self.leaves, candidates.piece, cells, self.pool)
        terms = self._terms(replay.ends)
        prices[:, 0] = np.where(prices.any(axis=1), prices[:, 0], np.abs(margins))
        tolls = toll_parts(self.leaves, self.roots, rows, picks, terms, prices)
        notes[:] = np.hstack([cells, prices])
        tolled = np.flatnonzero((tolls > 1e-9) & (tolls < np.inf))
        picked = packed(picks - self.cuts.window[0], "<u2")
        hints = [packed(rows, "<u2"), picked, packed(tolled, "<u4"), packed(tolls.ravel()[tolled], "<f4")]
        return Advice(hints, self.cuts.floor[cells], margins)

    def _terms(self, ends: Floats) -> Floats:
        """By part and piece, its best term in each row, over that row's `scale`. A choice of ways takes its best."""
        rows, first = self.moves.rows, self.moves.first
        terms = self.moves.terms(rows, ends[:, None]).max(axis=2)
        tops = np.fmax.reduceat(terms, first[:-1], axis=2)
        terms[..., : first[1]] += (rows[:, -2] + tops[..., self.features :].sum(axis=2))[..., None]
        return np.ascontiguousarray((terms[..., : self.first[-1]] / self.scale[:, None]).transpose(0, 2, 1))

    def learn(self, piece: Ints, value: Floats, witness: Floats, notes: Floats) -> None:
        cuts = self.cuts
        reached = np.where(witness[cuts.dimension] >= cuts.floor, np.arange(len(cuts.floor)), 0)
        notes[: self.features] = cells = np.maximum.reduceat(reached, self.leaves.first_cell[:-1])
        self.pool = np.vstack([cells, self.pool[:POOL]])

    def allowance(self) -> Floats:
        return np.zeros(1)

    def split(self, replay: Replay, relaxed: Relaxed) -> tuple[Ints, Floats]:
        """Where the relaxation mixes pieces; or else in the middle of the variable with most that are left."""
        first, owner, left = self.moves.first, self.moves.owner, replay.ends[:, 0] <= replay.ends[:, 1]
        counts = np.add.reduceat(left, first[:-1], axis=1, dtype=np.int64)
        own, most = left & (owner == counts.argmax(axis=1)[:, None]), counts.max(axis=1)
        middle = np.where(most > 1, (own.cumsum(axis=1) >= most[:, None] // 2).argmax(axis=1), KEEP)
        mixed = relaxed.split >= 0
        return np.where(mixed, relaxed.split, middle), np.where(mixed, relaxed.place, self.moves.ends[1, middle])
