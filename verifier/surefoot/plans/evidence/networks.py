"""Hints for a network's cuts: the noise that hurts each part's candidate most, and the ReLUs' states there."""

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, kernel
from surefoot.engine.networks.reduce import reduce
from surefoot.graph.layers import Floats, Relu
from surefoot.plans.evidence.adviser import Advice, packed
from surefoot.plans.evidence.relaxation import Relaxed
from surefoot.plans.networks.kernels.margins import Margins, evaluate, margins_of, worst_case
from surefoot.proof.bounds import chord
from surefoot.proof.moves import KEEP, Replay
from surefoot.proof.moves.networks import NetworkCuts

MIXED = 0.3
"""The relaxation chooses the split where rounding its solution costs this share of what it has to spare."""

FINEST = 1e-9
"""The share of its size below which a real feature is not split."""

THIN = 1e-3
"""A candidate counts as surviving an attack that finds no margin below minus this."""

POOL = 12
"""The latest scenarios that had to be found by the engine or by chance. A candidate that survives meets them all."""


class NetworkAdviser:
    """A part's notes are its last scenario: a share θ for each input of the circuit, and one for all others."""

    def __init__(self, cuts: NetworkCuts) -> None:
        self.cuts, self.moves, self.rng = cuts, cuts.moves, np.random.default_rng(0)
        if (circuit := reduce(cuts.network, self.moves.hull, covered=False)) is None:
            raise OverflowError
        self.circuit, self.margins = circuit, margins_of(circuit, -cuts.side.rows, -cuts.side.limits)
        self.place = np.full(cuts.network.inputs, len(circuit.free))
        self.place[circuit.free] = np.arange(len(circuit.free))
        self.first_notes = np.full(len(circuit.free) + 1, 0.5)
        self.pool = np.vstack([self.first_notes[:-1], self._corners(3)])

    def advise(self, replay: Replay, candidates: Relaxed, notes: Floats) -> Advice:
        places, low, high, boxes = self._boxes(candidates.piece, candidates.value)
        scenarios, states = notes[:, :-1].copy(), np.zeros((len(notes), self.cuts.network.neurons), dtype=bool)
        guesses, neurons = self._corners(len(notes)), self.circuit.neurons
        margins, rows = attack_parts(self.margins, boxes, scenarios, guesses, self.pool, neurons, states)
        notes[:, :-1] = scenarios
        shares = np.rint(255 * np.take_along_axis(notes, places, axis=1))
        hints = [packed(rows, "<u2"), packed(shares, "u1"), packed(np.packbits(states, axis=1), "u1")]
        return Advice(hints, low + shares / 255 * (high - low), margins)

    def learn(self, piece: Ints, value: Floats, witness: Floats, notes: Floats) -> None:
        (low, width), vector = self._boxes(piece[None], value[None])[-1][0], witness[self.circuit.free]
        notes[:-1] = np.clip(np.divide(vector - low, width, out=np.full(len(low), 0.5), where=width > 0), 0, 1)
        self.pool = np.vstack([notes[:-1], self.pool[:POOL]])

    def allowance(self) -> Floats:
        values, held = self.cuts.values, self.cuts.held
        return sum((np.abs(held[at]) * values[at].noise).sum(axis=1) for at in self.cuts.dust) + np.zeros(len(held[0]))

    def split(self, replay: Replay, relaxed: Relaxed) -> tuple[Ints, Floats]:
        piece, place = self._halves(replay)
        mixed = (relaxed.split >= 0) & ((relaxed.mixed > MIXED * relaxed.spare) | (piece == KEEP))
        return np.where(mixed, relaxed.split, piece), np.where(mixed, relaxed.place, place)

    def _halves(self, replay: Replay) -> tuple[Ints, Floats]:
        """The piece and place that halve the variable with most blame; KEEP where none can be split."""
        moves, ends, blame = self.moves, replay.ends, self._blame(replay)
        starts, left, each = moves.first[:-1], ends[:, 0] <= ends[:, 1], np.arange(len(ends))
        low, high = np.fmin.reduceat(ends[:, 0], starts, axis=1), np.fmax.reduceat(ends[:, 1], starts, axis=1)
        count = np.add.reduceat(left, starts, axis=1, dtype=np.int64)
        finest = np.maximum.reduceat(np.maximum(moves.spacing / 2, FINEST * moves.reach), starts)
        scores = 1e-15 * (count + (high - low) / np.maximum.reduceat(moves.reach + 1e-300, starts))
        scores[:, : blame.shape[1]] += np.fmax(blame, 0.0)
        scores = np.where((count > 1) | (high - low > finest), scores, -1.0)
        variable = scores.argmax(axis=1)
        own, low, high = left & (moves.owner == variable[:, None]), low[each, variable], high[each, variable]
        middle = np.minimum((low + high) / 2, np.nextafter(high, -np.inf))
        lower = np.where(
            (low < high)[:, None], ends[:, 0] <= middle[:, None], 2 * own.cumsum(axis=1) <= count[each, variable, None]
        )
        piece = len(moves.owner) - 1 - (own & lower)[:, ::-1].argmax(axis=1)
        return np.where(scores[each, variable] < 0, KEEP, piece), np.nan_to_num(np.where(low < high, middle, high))

    def _blame(self, replay: Replay) -> Floats:
        """A ReLU loosens the cut by |coefficient| · s · (1 − s) for each unit by which its input can vary."""
        cuts, blame = self.cuts, np.zeros((len(replay.ends), len(self.cuts.free), 1))
        for index, layer in enumerate(cuts.network.layers, start=1):
            if isinstance(layer, Relu):
                source = cuts.values[layer.source]
                slope = chord(source.low, source.high)
                blame += np.abs(source.forms) @ (np.abs(cuts.held[index]) * slope * (1 - slope))[..., None]
        ends, runs = replay.ends[..., : len(cuts.feeds)], cuts.runs
        widths = np.fmax.reduceat(ends[:, 1], runs, axis=1) - np.fmin.reduceat(ends[:, 0], runs, axis=1)
        hot = np.array([not self.moves.features[owner].is_number for owner in cuts.owner[runs]])
        by_run = np.zeros(widths.shape)
        by_run[:, cuts.free] = blame[..., 0]
        return np.fmax.reduceat(by_run * (widths + hot), np.searchsorted(runs, cuts.first[:-1]), axis=1)

    def _corners(self, count: int) -> Floats:
        return self.rng.integers(2, size=(count, self.margins.inputs)).astype(np.float64)

    def _boxes(self, piece: Ints, value: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """By feature, its input of the circuit and the ends of its noise; and by input, lower ends and widths."""
        moves, piece, value = self.moves, piece[:, : len(self.moves.features)], value[:, : len(self.moves.features)]
        low = np.minimum(np.maximum(value - moves.width[piece], moves.least[piece]), value)
        high = np.maximum(np.minimum(value + moves.width[piece], moves.most[piece]), value)
        each, places = np.arange(len(piece))[:, None], self.place[moves.feeds[piece]]
        boxes = np.zeros((len(piece), 2, self.margins.inputs + 1))
        boxes[each, 0, places], boxes[each, 1, places] = low, high - low
        return places, low, high, boxes[..., :-1].copy()


@kernel
def attack_parts(
    margins: Margins,
    boxes: Floats,
    scenarios: Floats,
    guesses: Floats,
    pool: Floats,
    neurons: Ints,
    on: NDArray[np.bool_],
) -> tuple[Floats, Ints]:
    """Each box's lowest margin found, and its row. Its scenario is renewed, and its ReLUs' states go to `on`."""
    lowest, rows = np.empty(len(boxes)), np.empty(len(boxes), np.int64)
    for part in range(len(boxes)):
        box, scenario = boxes[part], scenarios[part]
        margin, rows[part] = worst_case(margins, box, scenario, guesses[part : part + 1], -np.inf)
        if margin >= -THIN:
            rows[part] = worst_case(margins, box, scenario, pool, -THIN)[1]
        for i in range(len(scenario)):
            scenario[i] = np.rint(255 * scenario[i]) / 255
        values = evaluate(margins, box, scenario)
        lowest[part] = values[margins.inputs + margins.relus + rows[part]]
        for k in range(len(neurons)):
            on[part, neurons[k]] = values[margins.inputs + k] > 0.0
    return lowest, rows


def warm_up() -> None:
    margins = Margins(0, 0, np.zeros((1, 0)), np.zeros(1), np.zeros(1), np.zeros(1, np.int64))
    none = np.zeros((0, 0))
    attack_parts(margins, np.zeros((0, 2, 0)), none, none, none, np.zeros(0, np.int64), np.zeros((0, 0), bool))
