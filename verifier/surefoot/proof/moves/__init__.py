"""Replays a proof that no plan of some `Moves` is robust.

The checker keeps a stack of parts, each a set of plans, and every step works on a *hand* of them at once. A part holds
what is left of each piece, with NaN for nothing, and some cuts: rows that all its robust plans meet. A robust plan wins
wherever its noise takes it, so each choice of noise gives such a row. Any sum of rows, with weights of 0 or more, is
one too, and plans that break it are dropped. When every part is empty, no plan is robust. docs/bounds.md defines the
steps. Every field of a proof is untrusted.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.claims.claim import FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.claims.moves import Moves, NoneWithin, on_grid
from surefoot.errors import InputError
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Relu
from surefoot.graph.query import Region
from surefoot.proof.checker import ProofMalformed, ProofRejected, check_proof
from surefoot.proof.moves.arrays import unpacked
from surefoot.proof.moves.forests import ForestCuts
from surefoot.proof.moves.networks import NetworkCuts

MAX_HAND_VALUES, MAX_STACKED_VALUES, MAX_MARKS = 2**25, 2**27, 2**16
KEEP, CLOSE = -1, -2


def check_none_within(models: Sequence[Classifier], case: NoneWithin, proofs: Any, deadline: float = math.inf) -> None:
    """Return if the proofs, one for each wait, show that no plan of the case is robust in all the models."""
    if not isinstance(proofs, list) or len(proofs) != len(waits := case.waits):
        raise ProofRejected("a bound needs one proof for each wait")
    for wait, proof in zip(waits, proofs, strict=True):
        match proof:
            case {"marks": dict(marks), "hand": int(hand), "steps": list(steps), **more} if set(more) <= {"ceiling"}:
                try:
                    replay = Replay(models, case, wait, marks, hand, deadline, more.get("ceiling"))
                except OverflowError:
                    raise ProofRejected("values in the model or the rules may overflow") from None
            case _:
                raise ProofMalformed("the proof of a bound is an object with 'marks', 'hand' and 'steps'")
        for number, step in enumerate(steps, start=1):
            if time.monotonic() > deadline:
                raise TimeoutError
            try:
                replay.take(step)
            except (ProofMalformed, ProofRejected) as error:
                raise type(error)(f"step {number} of the bound's proof: {error}") from None
        if len(replay.ends):
            raise ProofRejected("the bound's proof ends before it has ruled out every plan")
        for model in {one.space: one for one in models}.values():
            _spot_check(model, replay.moves)


def _spot_check(model: Classifier, moves: Moves) -> None:
    """The last test of our reading, where the claim is made: onnxruntime may not win where we read a sure loss."""
    points, target = moves.hull.samples(), model.class_index(moves.case.target)
    won = np.array([model.decide_scores(scores) == target for scores in model.space.run(points)], dtype=bool)
    for point in filter(model.space.runnable, points[won & (model.margins(points, target, exact=True) < 0)]):
        with suppress(ProofRejected):
            check_proof(
                model.reach_query(Region(point, point), target),
                {"neurons": [], "steps": [["backward"], ["sweep"], ["close"]]},
            )
            raise FalseClaim("onnxruntime gives the target where the proof denies it, so it runs the file otherwise")


class Replay:
    """The hand's `ends` and `cuts`, with the rest of the stack `below`. `notes` go with each part, for a search to use.

    A part's first cut sums up its earlier ones. Then comes the latest for each model. A proof may work under any
    `ceiling` from that of the case upwards, since that only lets in more plans.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        models: Sequence[Classifier],
        case: NoneWithin,
        wait: int,
        marks: dict[str, Any],
        hand: int,
        deadline: float = math.inf,
        ceiling: object = None,
    ) -> None:
        self.claimed = case.ceiling
        case = case if ceiling is None else replace(case, ceiling=self._ceiling(ceiling))
        places = {name: unpacked(text, "<f8", -1).tolist() for name, text in marks.items()}
        if sum(map(len, places.values())) > MAX_MARKS:
            raise ProofMalformed(f"a proof has at most {MAX_MARKS:,} marks")
        self.moves = moves = Moves(models, case, wait, places, deadline)
        self.classifiers = models
        cuts = {space: _cuts_for(model, moves) for space, model in {one.space: one for one in models}.items()}
        self.models = [cuts[model.space] for model in models]
        self.footprint = max(
            len(moves.rows) + moves.rows.shape[1] * (len(models) + 8), *(m.footprint for m in self.models)
        )
        if not 1 <= hand <= MAX_HAND_VALUES / self.footprint:
            raise ProofMalformed("the hand is too large for this model")
        self.hand, self.below = hand, list[list[Floats]]()
        self.ends, self.cuts = moves.ends[None], np.zeros((1, 1 + len(models), moves.rows.shape[1]))
        self.notes, self.row = np.zeros((1, 0)), self.cuts[:, 0].copy()

    @np.errstate(all="ignore")
    def take(self, step: object) -> None:
        if not (count := len(self.ends)):
            raise ProofRejected("every plan is already ruled out")
        match step:
            case ["narrow", weights]:
                self._narrow(unpacked(weights, "<f4", count, self.cuts.shape[1] + len(self.moves.rows), least=0))
            case ["cut", int(model), *hints] if 0 <= model < len(self.models):
                cut = self.models[model].cut(self.ends, self.prices, hints)
                self.cuts[:, 1 + model] = np.where(np.isfinite(cut[:, -1:]), cut, 0.0)
            case ["refute", int(model), int(part), values] if 0 <= model < len(self.models) and 0 <= part < count:
                if not self.refutes(model, int(part), unpacked(values, "<f8", len(self.moves.features))):
                    raise ProofRejected("the counterexample does not break every plan of its part in onnxruntime")
                self.ends = np.where(np.arange(count)[:, None, None] == part, np.nan, self.ends)
            case ["ceiling", ceiling]:
                self.moves.rows[0] = self.moves.within(self._ceiling(ceiling))
            case ["split", pieces, places]:
                chosen = unpacked(pieces, "<i4", count, least=CLOSE, most=len(self.moves.owner) - 1)
                self._split(chosen, unpacked(places, "<f8", int(np.sum(chosen >= 0))))
            case _:
                raise ProofMalformed("not a known step")

    def _ceiling(self, given: object) -> float:
        return max(self.claimed, float(unpacked(given, "<f8", 1)[0]))

    @property
    def empty(self) -> np.ndarray:
        return np.asarray(np.logical_and.reduceat(np.isnan(self.ends[:, 0]), self.moves.first[:-1], axis=1).any(axis=1))

    def refutes(self, model: int, part: int, values: Floats) -> bool:
        """Whether the noise of every plan in a part reaches these values, and onnxruntime fails them."""
        moves, ends, classifier = self.moves, self.ends[part], self.classifiers[model]
        left = np.flatnonzero((ends[0] <= ends[1]) & (moves.owner < len(values)))
        (low, high), own, vector = self.models[model].reached(ends), values[moves.owner[left]], np.zeros(moves.inputs)
        vector[moves.feeds[left]] = own
        reached = len(set(moves.feeds[left])) == len(set(moves.owner[left])) == len(values) and np.all(
            (low[left] <= own) & (own <= high[left])
        )
        return bool(reached) and classifier.misses(vector, classifier.class_index(moves.case.target))

    def prices(self) -> Floats:
        """A price for each end of each piece, by the latest row. Those of a robust plan sum to 1 or less."""
        terms, best, spare = self._terms()
        return (best[:, None] - terms) / spare[:, None, None]

    def _terms(self) -> tuple[Floats, Floats, Floats]:
        """The row's term at each end of each piece; the best term of that piece's variable; and the row's most."""
        terms = self.moves.terms(self.row, self.ends)
        best = np.fmax.reduceat(np.fmax(terms[:, 0], terms[:, 1]), self.moves.first[:-1], axis=1)
        return terms, best[:, self.moves.owner], best.sum(axis=1) + self.row[:, -2]

    def _narrow(self, weights: Floats) -> None:
        """Each sum is raised by more than the rounding of all that is done with it, underflow included."""
        moves, own, pieces = self.moves, self.cuts.shape[1], len(self.moves.owner)
        summed = (weights[:, None, :own] @ self.cuts)[:, 0]
        self.row = summed + weights[:, own:] @ moves.rows
        if not np.all(np.abs(self.row) < 1e200):
            raise ProofRejected("the weights are too large")
        for row in (summed, self.row):
            row[:, -2:] += row[:, -1:] * (weights.shape[1] + len(moves.first) + 16) * 2.0**-49 + 1e-150
        self.cuts[:, 0] = summed
        terms, best, spare = self._terms()
        needed = best - spare[:, None]
        crossing = (needed - self.row[:, :pieces]) / self.row[:, pieces:-2]
        enough = terms >= needed[:, None]
        inside = np.clip(crossing, self.ends[:, 0], self.ends[:, 1])[:, None]
        self.ends = self._snapped(np.where(enough, self.ends, np.where(enough[:, ::-1], inside, np.nan)))

    def _snapped(self, ends: Floats) -> Floats:
        ends = on_grid(ends, self.moves.anchor, self.moves.spacing)
        return np.where(ends[:, :1] <= ends[:, 1:], ends, np.nan)

    def _split(self, chosen: np.ndarray, places: Floats) -> None:
        """Part a variable after a place on one of its pieces. The kept parts, the upper ones and the lower go back."""
        if np.any((chosen == CLOSE) & ~self.empty):
            raise ProofRejected("the rows do not rule out every plan of a part")
        kept, parted, owner = np.flatnonzero(chosen == KEEP), np.flatnonzero(chosen >= 0), self.moves.owner
        piece, each = chosen[parted], np.arange(len(parted))
        side = np.sign(np.arange(len(owner)) - piece[:, None]) * (owner == owner[piece, None])
        upper, lower = (np.where(side[:, None] == other, np.nan, self.ends[parted]) for other in (-1, 1))
        upper[each, 0, piece] = np.maximum(upper[each, 0, piece], np.nextafter(places, np.inf))
        lower[each, 1, piece] = np.minimum(lower[each, 1, piece], places)
        parents = np.concatenate([kept, parted, parted])
        parts = [
            self._snapped(np.concatenate([self.ends[kept], upper, lower])),
            self.cuts[parents],
            self.notes[parents],
        ]
        while len(parts[0]) < self.hand and self.below:
            parts = list(map(np.concatenate, zip(self.below.pop(), parts, strict=True)))
        if len(parts[0]) > self.hand:
            self.below.append([column[: -self.hand].copy() for column in parts])
        if len(self.below) * self.hand * (1 + len(self.models) + 1) * self.row.shape[1] > MAX_STACKED_VALUES:
            raise ProofMalformed("too many parts are open at once")
        self.ends, self.cuts, self.notes = (column[-self.hand :] for column in parts)
        self.row = np.zeros((len(self.ends), self.row.shape[1]))


def _cuts_for(model: Classifier, moves: Moves) -> NetworkCuts | ForestCuts:
    """Two sigmoids that saturate can be misordered, but a plan must win in real arithmetic too."""
    network, target = model.space.network, model.class_index(moves.case.target)
    if len(sides := model.decision.winning(target)) > 1:
        sides = model.unsafe(1 - target, exact=True)
    if len(sides) != 1 or not (network.kinds <= {Relu} or network.kinds == {Forest}):
        raise FalseClaim("bounds on plans are proved for ReLU networks and tree ensembles only")
    try:
        model.space.require_numbers(moves.hull)
    except InputError as error:
        raise FalseClaim(str(error)) from None
    return (NetworkCuts if network.kinds <= {Relu} else ForestCuts)(network, sides[0], moves)
