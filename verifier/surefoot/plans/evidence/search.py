"""Finds the proof that no plan is robust up to some cost, by branch and bound on the checker's own `Replay`.

So what is written is what the checker will compute, and this search only chooses hints. In each round, every part of
the hand gets a cut for each model, under the noise that hurts its cheapest candidate most. It is then closed, kept for
another round, or split.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefoot.claims.claim import FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.claims.moves import NoneWithin, Piece
from surefoot.claims.noise import noise_box
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.features.feature import Point, as_printed
from surefoot.graph.layers import Floats
from surefoot.graph.query import Proof, Refuted
from surefoot.plans.evidence.adviser import Adviser, packed
from surefoot.plans.evidence.marks import marks_for
from surefoot.plans.evidence.networks import NetworkAdviser
from surefoot.plans.evidence.relaxation import Relaxed, relax
from surefoot.proof.checker import ProofMalformed, ProofRejected
from surefoot.proof.moves import CLOSE, KEEP, MAX_HAND_VALUES, Replay
from surefoot.proof.moves.forests import ForestCuts
from surefoot.proof.moves.networks import NetworkCuts

HAND = 192
"""Enough parts to spread the cost of each call to NumPy, and few enough for their arrays to stay in the cache."""

DAMPING = 0.7
"""Under the full multipliers the variables that the relaxation trades off have no price, and so no limit."""

PROGRESS = 0.4
"""A part is kept whole if the round has taken this share of what its relaxation left to spare."""

MOST_DOUBTS, MOST_TRIES = 400, 4
"""The most rounds in a row with a candidate that survives its attack; and the most for a part that cannot be split."""

TIE = 1e-2
"""A candidate that survives by less may be a tie, which only onnxruntime can settle."""

MOST_BYTES = 100e6


class _GivenUp(Exception):
    """Time or room has run out, or some plan may be robust."""


@dataclass
class Ceiling:
    """The cost up to which plans are ruled out. A subclass may lower it on the way, and the steps so far still hold.

    `checking` counts the seconds that the checker will need for them.
    """

    cost: float
    checking: float = 0.0

    def renew(self) -> None:
        """Called before each round."""

    def yields_to(self, survivor: Point) -> bool:
        """Whether it will fall below this plan, which could not be refuted."""
        return False


def rule_out(
    models: Sequence[Classifier], case: NoneWithin, settings: Settings, ceiling: Ceiling | None = None
) -> list[Proof] | None:
    """A proof for each wait, up to where the `ceiling` ends. None if none is found, or the models have none."""
    ceiling, proofs = ceiling or Ceiling(case.ceiling), list[Proof]()
    try:
        with np.errstate(all="ignore"):
            while len(proofs) < len(waits := (case := replace(case, ceiling=ceiling.cost)).waits):
                proofs.append(_Search(models, case, waits[len(proofs)], settings, ceiling).proof())
        return proofs[: len(waits)]
    except (_GivenUp, FalseClaim, ProofMalformed, ProofRejected, OverflowError, MemoryError):
        return None


class _Search:
    """A part's notes are those of each adviser, and last how often it could not be split."""

    def __init__(
        self, models: Sequence[Classifier], case: NoneWithin, wait: int, settings: Settings, ceiling: Ceiling
    ) -> None:
        self.models, self.case, self.settings, self.ceiling = models, case, settings, ceiling
        self.marks = {name: packed(places, "<f8") for name, places in marks_for(models, case, wait).items()}
        self.replay = replay = Replay(models, case, wait, self.marks, 1)
        replay.claimed, replay.hand = 0.0, min(HAND, MAX_HAND_VALUES // replay.footprint)
        self.advisers = [_adviser(cuts) for cuts in replay.models]
        replay.notes = np.concatenate([*(adviser.first_notes for adviser in self.advisers), [0.0]])[None]
        self.places = np.cumsum([len(adviser.first_notes) for adviser in self.advisers])
        self.steps: list[list[Any]] = []
        self.written = self.doubts = 0

    def proof(self) -> Proof:
        taken = self.case.ceiling
        while len(self.replay.ends):
            if self.settings.remaining <= 0 or self.written > MOST_BYTES or self.doubts > MOST_DOUBTS:
                raise _GivenUp
            self.ceiling.renew()
            if self.ceiling.cost < taken:
                self._take("ceiling", packed(np.array(taken := self.ceiling.cost), "<f8"))
            self._round()
        proof = {"marks": self.marks, "hand": self.replay.hand, "steps": self.steps}
        return proof | (
            {} if type(self.ceiling) is Ceiling else {"ceiling": packed(np.array(self.case.ceiling), "<f8")}
        )

    def _take(self, *step: Any) -> None:
        self.steps.append(list(step))
        began = time.monotonic()
        self.replay.take(self.steps[-1])
        self.ceiling.checking += time.monotonic() - began
        self.written += sum(len(part) for part in step if isinstance(part, str))

    def _round(self) -> None:
        replay, before = self.replay, relax(self.replay)
        damped = (np.arange(before.weights.shape[1]) != replay.cuts.shape[1]) & (before.spare[:, None] >= 0)
        self._take("narrow", packed(before.weights * np.where(damped, DAMPING, 1.0), "<f4"))
        *notes, tries = np.split(replay.notes, self.places, axis=1)
        advice, margins = [], []
        for model, adviser in enumerate(self.advisers):
            advice.append(adviser.advise(replay, before, notes[model]))
            self._take("cut", model, *advice[-1].hints)
            margins.append(advice[-1].margins + adviser.allowance())
        after = relax(replay)
        self._take("narrow", packed(after.weights, "<f4"))
        weakest, margin = np.argmin(margins, axis=0), np.min(margins, axis=0)
        splits = zip(*(adviser.split(replay, after) for adviser in self.advisers), strict=True)
        piece, place = (np.array(own)[weakest, np.arange(len(weakest))] for own in splits)
        stuck = piece == KEEP
        piece[after.spare < (1 - PROGRESS) * before.spare] = KEEP
        doubtful = (stuck | (before.obeys & (margin >= 0))) & ~replay.empty
        for part in np.flatnonzero(doubtful & (margin < TIE)).tolist():
            doubtful[part] = not self._drops(int(weakest[part]), part, advice[weakest[part]].inputs[part])
        self.doubts = (self.doubts + 1) * int(doubtful.any())
        if doubtful.any():
            part = int(np.where(doubtful, margin, -np.inf).argmax())
            tries[part] += stuck[part]
            if tries[part] > MOST_TRIES:
                raise _GivenUp
            self._refute(before, part, [own[part] for own in notes])
        piece[replay.empty] = CLOSE
        self._take("split", packed(piece, "<i4"), packed(place[piece >= 0], "<f8"))

    def _drops(self, model: int, part: int, inputs: Floats) -> bool:
        """Drop the part's plans if onnxruntime fails them all, at inputs as near to these as they share."""
        replay, moves, ends = self.replay, self.replay.moves, self.replay.ends[part]
        low, high = (end[: moves.first[len(inputs)]] for end in replay.models[model].reached(ends))
        left, first = (ends[0] <= ends[1])[: len(low)], moves.first[: len(inputs)]
        shared = (
            np.maximum.reduceat(np.where(left, low, -np.inf), first),
            np.minimum.reduceat(np.where(left, high, np.inf), first),
        )
        if replay.refutes(model, part, values := np.clip(inputs, *shared)):
            self._take("refute", model, part, packed(values, "<f8"))
            return True
        return False

    def _refute(self, candidates: Relaxed, part: int, notes: Sequence[Floats]) -> None:
        """Have the engine find where a candidate fails, since the quick attack has not."""
        moves, case, piece, value = self.replay.moves, self.case, candidates.piece[part], candidates.value[part]
        point = dict(moves.start)
        for variable, feature in enumerate(moves.features):
            if (own := moves.pieces[variable][piece[variable] - moves.first[variable]]).moved:
                point[feature.name] = _on_its_grid(own, float(value[variable])) if feature.is_number else own.label
        region = noise_box(self.models[0], point, case.delta, case.noise, case.original)
        for number, model in enumerate(self.models):
            query = model.drifting(0.0).query(region, model.class_index(case.target))
            if isinstance(outcome := solve(query, Settings(self.settings.deadline)), Refuted):
                self._drops(number, part, outcome.witness[moves.feeds[piece[: len(moves.features)]]])
                return self.advisers[number].learn(piece, value, outcome.witness, notes[number])
        if not self.ceiling.yields_to(point):
            raise _GivenUp


def _on_its_grid(piece: Piece, value: float) -> float:
    """A piece's ends lie a hair outside their steps."""
    if not piece.spacing:
        return value
    return float(as_printed(piece.anchor) + round((value - piece.anchor) / piece.spacing) * as_printed(piece.spacing))


def _adviser(cuts: NetworkCuts | ForestCuts) -> Adviser:
    if isinstance(cuts, NetworkCuts):
        return NetworkAdviser(cuts)
    from surefoot.plans.evidence.forests import ForestAdviser

    return ForestAdviser(cuts)
