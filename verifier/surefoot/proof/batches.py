"""Replays packed steps on many parts at once, since NumPy takes little longer for twenty parts than for one.

A part is a row of a table: the `low` and the `high` ends of the folded network's ranges, and its cut. It leaves the
table only when it is empty, or for two parts that cover it. So when none is left, no run ends in the polyhedron.
"""

from heapq import heappop, heappush

import numpy as np

from surefoot.graph.forest import Ints
from surefoot.graph.layers import Floats
from surefoot.proof.folded import Folded, Rows
from surefoot.proof.linear import Linear, clip_box, snap_box
from surefoot.proof.packed import CLOSE, CUT, SPLIT, TIGHTEN, Packed

BATCH_ENTRIES, MOST_PARTS = 2**18, 32
"""A batch has as many parts as keep its arrays in the processor's cache."""

MOST_WAITING = 2**24
"""Numbers in the parts that wait. Beyond that they go one by one, so that only the depth of the splits adds more."""


def all_close(folded: Folded, goal: Rows, steps: Packed) -> bool:
    """Whether every part is empty at its `close`. Those that are earliest in the steps go first, so that few wait."""
    n, width = folded.inputs, len(folded.low)
    whole = np.concatenate([folded.low, folded.high, np.zeros(n + 1)])
    waiting = [(0, whole, np.zeros_like(steps.changes[0]))]
    most = min(MOST_PARTS, 1 + BATCH_ENTRIES // (width * (width - n) + 1))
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
                if kind == TIGHTEN:
                    parts.tighten(own[:, 0] & 1, own[:, 0] >> 1 & 1, own[:, 2] / 255)
                else:
                    parts.cut(goal, steps.by_column(at[due], width + len(goal.bias)), own[:, 1] / 255, own[:, 2] / 255)
                table[due] = parts.table
                at[due] += 1
        left = ~(table[:, :width] > table[:, width : 2 * width]).any(axis=1)
        for step, part, given in zip(at[left].tolist(), table[left], hints[left], strict=True):
            if steps.kinds[step] == SPLIT:
                column, cutoff = int(steps.columns[steps.first[step]]), steps.numbers[steps.first[step]]
                first, second = part.copy(), part.copy()
                first[width + column], second[column] = min(part[width + column], cutoff), max(part[column], cutoff)
                heappush(waiting, (step + 1, first, given))
                heappush(waiting, (steps.second[step], second, given))
            elif steps.kinds[step] != CLOSE:
                heappush(waiting, (step, part, given))
            elif not _Parts(folded, part[None]).are_cut_off():
                return False
    return True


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

    def are_cut_off(self) -> bool:
        return bool((self.own_cut.minimum(self.lower, self.upper) > 0).all())

    def tighten(self, chosen: Ints, below: Floats, above: Floats) -> None:
        """Each part narrows as many neurons of a layer as the part that has chosen the most."""
        folded, each, signs = self.folded, np.arange(len(chosen)), np.array([1.0, -1.0])[:, None, None]
        ranges = self.low, self.high
        for layer, (weights, bias, noise) in folded.layers:
            if count := int(chosen[:, layer].sum(axis=1).max()):
                folded.mind_the_clock()
                units = chosen[:, layer].argsort(kind="stable")[:, -count:].T
                held, neurons = weights[units], layer.start + units
                constants = (signs * bias[units] - noise[units]).reshape(-1, len(each))
                functions = folded.substitute(np.concatenate([held, -held]), constants, ranges, below, above)
                least = functions.levelled(folded.region, self.upper).minimum(self.lower, self.upper, self.own_cut)
                self.low[each, neurons] = np.fmax(self.low[each, neurons], least[:count])
                self.high[each, neurons] = np.fmin(self.high[each, neurons], -least[count:])

    def cut(self, goal: Rows, numbers: Floats, below: Floats, above: Floats) -> None:
        """In an unsafe run, mix · (rows · y − limits) ≤ 0, and multiplier · z is at most its value at an end."""
        folded, width = self.folded, len(self.folded.low)
        multipliers, mix = numbers[:, folded.inputs : width], numbers[:, width:]
        held, constants = mix @ goal.weights, mix @ (goal.bias - goal.noise)
        constants -= np.maximum(multipliers * self.low, multipliers * self.high).sum(axis=1)
        cut = folded.substitute(held[None], constants[None], (self.low, self.high), below, above, multipliers)
        cut = cut.levelled(folded.region, self.upper)
        self.own_cut.rows[:], self.own_cut.constants[:] = cut.rows, cut.constants
        clip_box(self.lower, self.upper, cut)
        self.snap()
