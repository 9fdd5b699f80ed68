"""Replays packed steps on many parts at once, since NumPy takes little longer for twenty parts than for one.

A part is a row of a table: the `low` and the `high` ends of the folded network's ranges, and its cut. It leaves the
table only when it is empty, or for two parts that cover it. So when none is left, no run ends in the polyhedron.
"""

from heapq import heappop, heappush

import numpy as np

from surefoot.graph.layers import STEEP, Floats
from surefoot.proof.bounds import chord
from surefoot.proof.folded import Folded, Rows
from surefoot.proof.linear import Linear, clip_box, snap_box
from surefoot.proof.packed import CLOSE, CUT, SPLIT, TIGHTEN, Packed

BATCH_ENTRIES, MOST_PARTS = 2**19, 64
"""A batch has as many parts as keep its arrays in the processor's cache."""

MOST_WAITING = 2**24
"""Numbers in the parts that wait. Beyond that they go one by one, so that only the depth of the splits adds more."""

LAST_ROUNDS, LAST_PARTS = 32, 32
"""Brief steps do not repeat the search exactly, so a part in a hundred needs more rounds than they list."""


def all_close(folded: Folded, goal: Rows, steps: Packed) -> bool:
    """Whether every part is empty at its `close`. Those that are earliest in the steps go first, so that few wait."""
    n, width, columns = folded.inputs, len(folded.low), len(folded.low) + len(goal.bias)
    whole = np.concatenate([folded.low, folded.high, np.zeros(n + 1)])
    waiting = [(0, whole, np.zeros_like(steps.changes[0]))]
    most, needed = min(MOST_PARTS, _fitting(folded)), steps.brief and _needed(folded, goal, steps)
    while waiting:
        folded.mind_the_clock()
        batch = [
            heappop(waiting) for _ in range(min(len(waiting), most if len(waiting) * len(whole) < MOST_WAITING else 1))
        ]
        at, table, hints = map(np.array, zip(*batch, strict=True))
        _Parts(folded, table).snap()
        for kind in (TIGHTEN, CUT):
            if len(due := (steps.kinds[at] == kind).nonzero()[0]):
                hints[due] = own = hints[due] + steps.changes[at[due]]
                parts = _Parts(folded, table[due])
                if kind == CUT:
                    parts.cut(goal, steps.by_column(at[due], columns), *own[:, -2:].swapaxes(0, 1) / 255)
                elif steps.brief:
                    parts.tighten((parts.low < 0) & (parts.high > 0) & needed)
                else:
                    parts.tighten(own[:, 0] & 1, own[:, 0] >> 1 & 1, own[:, 2] / 255)
                table[due] = parts.table
                at[due] += 1
        left = _Parts(folded, table).left()
        for step, part, given in zip(at[left].tolist(), table[left], hints[left], strict=True):
            if steps.kinds[step] == SPLIT:
                column, cutoff = int(steps.columns[steps.first[step]]), steps.numbers[steps.first[step]]
                first, second = part.copy(), part.copy()
                first[width + column], second[column] = min(part[width + column], cutoff), max(part[column], cutoff)
                heappush(waiting, (step + 1, first, given))
                heappush(waiting, (steps.second[step], second, given))
            elif steps.kinds[step] != CLOSE:
                heappush(waiting, (step, part, given))
            elif not (last := _Parts(folded, part[None])).are_cut_off() and not (
                steps.brief and last.run_out(goal, steps.by_column(np.array([step]), columns), given / 255)
            ):
                return False
    return True


def _fitting(folded: Folded) -> int:
    return 1 + BATCH_ENTRIES // (len(folded.low) * (len(folded.low) - folded.inputs) + 1)


def _needed(folded: Folded, goal: Rows, steps: Packed) -> np.ndarray:
    """The neurons whose ranges can matter: the goal falls with them, a step names them, or another reads them."""
    n, width = folded.inputs, len(folded.low)
    needed = (goal.weights[:, n:] < 0).any(axis=0) | np.isin(np.arange(n, width), steps.columns)
    for _, (weights, _, _) in folded.layers:
        needed[: weights.shape[1] - n] |= weights[:, n:].any(axis=0)
    return np.asarray(needed)


class _Parts:
    """Views of a table, which the steps change in place. `low` and `high` are of the neurons, after the box."""

    def __init__(self, folded: Folded, table: Floats) -> None:
        self.folded, self.table, n, width = folded, table, folded.inputs, len(folded.low)
        self.lower, self.upper = table[:, :n], table[:, width : width + n]
        self.low, self.high = table[:, n:width], table[:, width + n : 2 * width]
        self.own_cut = Linear(table[None, :, 2 * width : -1], table[None, :, -1])

    def snap(self) -> None:
        if self.folded.region.is_discrete:
            snap_box(self.lower, self.upper, self.folded.region)

    def left(self) -> np.ndarray:
        return np.asarray(~((self.lower > self.upper).any(axis=1) | (self.low > self.high).any(axis=1)))

    def are_cut_off(self) -> bool:
        return bool((self.own_cut.minimum(self.lower, self.upper) > 0).all())

    def run_out(self, goal: Rows, numbers: Floats, below: Floats) -> bool:
        """Whether more rounds leave nothing. Hints can go stale as ranges narrow, so every other cut does without."""
        parts = self
        for done in range(LAST_ROUNDS):
            parts.tighten((parts.low <= 0) & (parts.high >= 0))
            slopes = parts.high > -parts.low * STEEP if done % 2 else below
            parts.cut(goal, numbers.repeat(len(parts.table), axis=0), slopes)
            if not len(table := parts.table[parts.left()]):
                return True
            parts = _Parts(self.folded, table)
            parts = parts.halved() if 2 * len(table) <= min(LAST_PARTS, _fitting(self.folded)) else parts
        return False

    def halved(self) -> "_Parts":
        """Each part, cut in two across the input that moves the neurons most."""
        pull = sum(np.abs(weights[:, : self.folded.inputs]).sum(axis=0) for _, (weights, _, _) in self.folded.layers)
        each, widest = np.arange(len(self.table)), ((self.upper - self.lower) * pull).argmax(axis=1)
        both, middle = _Parts(self.folded, np.vstack([self.table] * 2)), (self.lower + self.upper)[each, widest] / 2
        both.upper[each, widest] = both.lower[each + len(each), widest] = middle
        return both

    def tighten(self, chosen: np.ndarray, *slopes: Floats) -> None:
        """Each part narrows as many neurons of a layer as the part that has chosen the most.

        Without `slopes` below and above, those follow the ranges, and it narrows just the chosen.
        """
        folded, each, signs = self.folded, np.arange(len(self.table)), np.array([1.0, -1.0])[:, None, None]
        ranges = self.low, self.high
        for layer, (weights, bias, noise) in folded.layers:
            if count := int(chosen[:, layer].sum(axis=1).max()):
                folded.mind_the_clock()
                units = chosen[:, layer].argsort(kind="stable")[:, -count:].T
                held, neurons = weights[units], layer.start + units
                constants = (signs * bias[units] - noise[units]).reshape(-1, len(each))
                below, above = slopes or (self.high > -self.low * STEEP, chord(*ranges))
                functions = folded.substitute(np.concatenate([held, -held]), constants, ranges, below, above)
                least = functions.levelled(folded.region, self.upper).minimum(self.lower, self.upper, self.own_cut)
                least = least if slopes else np.where(np.tile(chosen[each, neurons], (2, 1)), least, -np.inf)
                self.low[each, neurons] = np.fmax(self.low[each, neurons], least[:count])
                self.high[each, neurons] = np.fmin(self.high[each, neurons], -least[count:])

    def cut(self, goal: Rows, numbers: Floats, below: np.ndarray, above: Floats | None = None) -> None:
        """In an unsafe run, mix · (rows · y − limits) ≤ 0, and multiplier · z is at most its value at an end."""
        folded, width = self.folded, len(self.folded.low)
        multipliers, mix = numbers[:, folded.inputs : width], numbers[:, width:]
        held, constants = mix @ goal.weights, mix @ (goal.bias - goal.noise)
        constants -= np.maximum(multipliers * self.low, multipliers * self.high).sum(axis=1)
        above = chord(self.low, self.high) if above is None else above
        cut = folded.substitute(held[None], constants[None], (self.low, self.high), below, above, multipliers)
        cut = cut.levelled(folded.region, self.upper)
        self.own_cut.rows[:], self.own_cut.constants[:] = cut.rows, cut.constants
        clip_box(self.lower, self.upper, cut)
        self.snap()
