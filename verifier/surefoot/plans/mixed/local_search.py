"""The local search: measure what each feature alone does to the margin, solve as if those gains added up, and repeat.

It needs no gradient, so it sees steps and categories as well as slopes. What it finds is only a candidate.
"""

import time

import numpy as np

from surefoot.engine.mixed.coordinate_attack import attack
from surefoot.graph.layers import Floats
from surefoot.graph.query import Polyhedron, Query, Region
from surefoot.plans.moves import Moves
from surefoot.plans.networks.kernels.descent import GAIN, cheapest_under
from surefoot.plans.networks.kernels.margins import noise_ends
from surefoot.plans.networks.kernels.relaxation import meets, rows_of
from surefoot.plans.networks.problem import joint_network, margin_rows
from surefoot.plans.piecewise_moves import HIGH, LOW, Pieces, cost_of, stops_of
from surefoot.plans.task import Task

ROUNDS, IDLE_ROUNDS = 24, 4
"""The most rounds; and the most in a row that bring nothing cheaper, once there is a candidate."""
RIVALS = 3
"""The lowest margins that a round attends to."""
ACROSS, AROUND = np.linspace(0, 1, 17)[1:-1], np.outer([-1, 1], 3.0 ** -np.arange(3, 8)).ravel()
"""Where a variable is tried, in shares of its range: all over it, and ever nearer to where it stands."""
HALVINGS = 10
BATCH_ENTRIES = 2**21


class Landscape:
    """The task's margins as a function of the positions. A scenario has each input's share of its noise."""

    def __init__(self, task: Task, moves: Moves, deadline: float) -> None:
        self.moves, self.deadline = moves, deadline
        self.network, (self.rows, self.limits) = joint_network(task), margin_rows(task)
        self.inputs = self.network.inputs
        self.unsafe = tuple(map(Polyhedron, self.rows[:, None], self.limits[:, None]))

    def noise_ends(self, positions: Floats) -> Floats:
        return noise_ends(stops_of(self.moves.outer, positions, positions), self.inputs)

    def scenario_of(self, positions: Floats, vector: Floats) -> Floats:
        low, width = self.noise_ends(positions)
        return np.clip(np.divide(vector - low, width, out=np.full(len(low), 0.5), where=width > 0), 0, 1)

    def attack(
        self, positions: Floats, pool: Floats, rival: int | None = None, hard: bool = True
    ) -> tuple[float, Floats]:
        """The lowest margin found in the noise box, from the best start in `pool`, and its scenario."""
        low, width = self.noise_ends(positions)
        unsafe = self.unsafe if rival is None else self.unsafe[rival : rival + 1]
        query = Query(self.network, Region(low, low + width), unsafe, replay=lambda _: False)
        spot, margin = attack(query, low + pool * width, restarts=0 if hard else 1)
        return margin if np.isfinite(margin) else -np.inf, self.scenario_of(positions, spot)

    def descend(self, start: Floats, pool: Floats, aim: float, cutoff: float) -> tuple[float, Floats]:
        """The cheapest point met whose margin under attack is at least half of `aim`, after its cost or infinity.

        Gains interact, so after each miss the next point must lie nearer to the last.
        """
        point = best = self.moves.snapped(start)
        least, idle, trust, scenario = np.inf, 0, 2.0, pool[0]
        seen = set[bytes]()
        for _ in range(ROUNDS):
            margin, scenario = self.attack(point, np.vstack([pool, scenario]))
            cost, idle = self._cost(point) if margin >= aim / 2 else np.inf, idle + (least < np.inf)
            if cost < least:
                least, best, idle = cost, point, 0 if cost < GAIN * least else idle
            if idle >= IDLE_ROUNDS or least == 0 or time.monotonic() > self.deadline:
                break
            ahead, met = self._step(point, scenario, aim, trust)
            seen.add(point.tobytes())
            if ahead.tobytes() in seen and (not met or np.array_equal(ahead, point)):
                break
            point, trust = ahead, trust * (0.6 if met else 1.0)
        return self._drawn_in(best, np.vstack([pool, scenario]), aim) if least < 1.25 * cutoff else (least, best)

    def _cost(self, positions: Floats) -> float:
        """Infinite if a rule is broken."""
        stops = stops_of(self.moves.inner, positions, positions)
        return cost_of(stops) if meets(rows_of(stops, np.zeros((0, 1)))) else np.inf

    def _step(self, point: Floats, scenario: Floats, aim: float, trust: float) -> tuple[Floats, bool]:
        """The cheapest point whose gains add up to the aim; or, and False, to as much of the way as can be had."""
        lower, upper = self.moves.box
        low, width = self.noise_ends(point)
        rivals = np.argsort(self.rows @ self.network(low + scenario * width) - self.limits)[:RIVALS]
        spots = [scenario, *(self.attack(point, scenario[None], rival, hard=False)[1] for rival in rivals[1:])]
        pieces, needs = self._parted(point), []
        for rival, spot in zip(rivals, spots, strict=True):
            pieces, margin = self._with_gains(pieces, point, low + spot * width, rival)
            needs.append(aim - margin)
        reach = np.where(pieces.whole, np.maximum(trust * (upper - lower), 1), trust * (upper - lower))
        box, gains = np.clip([point - reach, point + reach], lower, upper), slice(-len(needs), None)
        scales = np.abs(pieces.table[gains]).max(axis=1, keepdims=True) + np.abs(needs)[:, None] + 1e-100
        pieces.slope[gains] /= scales
        for share in (1.0, 0.5, 0.2, 0.05, 0.005):
            table = pieces.table.copy()
            table[gains, : pieces.first[1]] -= np.minimum(needs, share * np.array(needs))[:, None]
            table[gains] /= scales
            found, ahead = cheapest_under(pieces._replace(table=table), box, np.zeros((0, 1)), np.inf)
            if found:
                return ahead, share == 1
        return point, False

    def _parted(self, point: Floats) -> Pieces:
        """The moves in short pieces, along which a gain is taken to be straight."""
        pieces, (lower, upper) = self.moves.inner, self.moves.box[..., None]
        grid = np.hstack([lower + ACROSS * (upper - lower), point[:, None] + np.append(AROUND, 0) * (upper - lower)])
        grid = np.sort(np.where(pieces.whole[:, None], np.rint(grid), grid))
        owners, start, end = _owners(pieces.first), pieces.start[:, None], pieces.end[:, None]
        knots = np.hstack([start, np.clip(grid[owners], start, end), end])
        kept = np.diff(knots) > 0
        kept[:, 0] |= pieces.start == pieces.end
        old, first = np.nonzero(kept)[0], np.append(0, kept.sum(axis=1).cumsum())[pieces.first]
        start, end = knots[:, :-1][kept], knots[:, 1:][kept]
        slope = pieces.slope.take(old, axis=1)
        table = pieces.table.take(old, axis=1) + slope * (start - pieces.anchor[old])
        return Pieces(first, pieces.whole, start, end, start, pieces.feeds[old], table, slope)

    def _with_gains(self, pieces: Pieces, point: Floats, spot: Floats, rival: int) -> tuple[Pieces, float]:
        """The pieces with one more row: what each adds to the margin at `spot`, at the worse end of its own noise."""
        here, owners, lengths = stops_of(pieces, point, point), _owners(pieces.first), pieces.end - pieces.start
        own, count = here.first[:-1], len(owners)
        long = np.flatnonzero((lengths > 0) & (np.append(pieces.start[1:], np.nan) != pieces.end))
        noise = pieces.table[LOW : HIGH + 1]
        noise = np.hstack(
            [noise, (noise + pieces.slope[LOW : HIGH + 1] * lengths)[:, long], here.table[LOW : HIGH + 1, own]]
        )
        feeds = np.concatenate([pieces.feeds, pieces.feeds[long], here.feeds[own]])
        leaves = here.feeds[own][np.concatenate([owners, owners[long], np.arange(len(own))])]
        margins = np.minimum(*(self._margins(spot, leaves, feeds, end, rival) for end in noise))
        at_start, at_long, at_point = np.split(margins, [count, count + len(long)])
        at_end = np.append(at_start[1:], 0.0)
        at_end[long] = at_long
        margin = float(self.rows[rival] @ self.network(spot) - self.limits[rival])
        lost = -abs(margin) - 1  # where the model is undefined
        gains, at_end = np.nan_to_num([at_start, at_end] - at_point[owners], nan=lost, posinf=lost, neginf=lost)
        slopes = np.where(lengths > 0, (at_end - gains) / lengths, 0.0)
        return pieces._replace(table=np.vstack([pieces.table, gains]), slope=np.vstack([pieces.slope, slopes])), margin

    def _margins(self, spot: Floats, leaves: np.ndarray, feeds: np.ndarray, values: Floats, rival: int) -> Floats:
        """Each trial's margin, once the input that it `leaves` is 0, and the one that it `feeds` has its value."""
        margins, size = np.full(len(values), np.nan), max(1, BATCH_ENTRIES // max(self.network.sizes))
        for part in (slice(at, at + size) for at in range(0, len(values), size) if time.monotonic() < self.deadline):
            each, trials = np.arange(len(values[part])), np.tile(np.append(spot, 0.0), (len(values[part]), 1))
            trials[each, leaves[part]] = 0.0
            trials[each, feeds[part]] = values[part]
            margins[part] = self.network(trials[:, :-1]) @ self.rows[rival]
        return margins

    def _drawn_in(self, point: Floats, pool: Floats, aim: float) -> tuple[float, Floats]:
        """Each changed number in turn goes back towards the person, by bisection, as far as the margin allows."""
        cost = self._cost(point)
        for variable, axis in enumerate(self.moves.axes):
            near, far, trial = axis.home, point[variable], point.copy()
            for done in range(HALVINGS if axis.feature.is_number else 0):
                trial[variable] = (
                    near if done == 0 else far + (near - far) / (64 if done == 1 and not axis.whole else 2)
                )
                trial = self.moves.snapped(trial)
                if trial[variable] == far or (done and trial[variable] == near) or time.monotonic() > self.deadline:
                    break
                if (price := self._cost(trial)) < cost and self.attack(trial, pool)[0] >= aim / 2:
                    point, cost, far = trial.copy(), price, trial[variable]
                else:
                    near = trial[variable]
        return cost, point


def _owners(first: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(first) - 1), np.diff(first))
