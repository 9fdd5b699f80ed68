"""Replays a proof: a list of steps that split a region into parts, and show that no part holds an unsafe run.

The checker keeps a stack of parts, starting with the whole region. A split replaces the top part by two that cover
it; `close` removes the top part, and only once it is shown to be safe. So when the stack is empty, the region is safe.
docs/proofs.md defines the steps. Every field of a proof is untrusted.
"""

from __future__ import annotations

import base64
import math
import time
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.graph.curves import Curve
from surefoot.graph.layers import Floats, Relu
from surefoot.graph.query import Polyhedron, Query, Region
from surefoot.graph.stages import rest_of
from surefoot.proof.bounds import Bounds, ByLayer, Hints
from surefoot.proof.forest import Tolls
from surefoot.proof.linear import Linear, clip_box, lowered, snap_box
from surefoot.proof.packed import MAX_NUMBER, Packed, array_of

if TYPE_CHECKING:
    from surefoot.proof.folded import Folded

MAX_DEPTH = 4096
MAX_STACKED_VALUES = 2**25
MAX_FORWARD_ENTRIES = 2**26
MAX_FOLDED_ENTRIES = 2**27
MAX_SQUARED_COLUMNS = 2048
NOT_SHOWN = "the bounds do not show that this part of the region is safe"


class ProofRejected(Exception):
    """The proof can be read, and does not show what is claimed."""


class ProofMalformed(Exception):
    """The proof does not follow the format, or is beyond its limits."""


def check_proof(query: Query, proof: object, deadline: float = math.inf) -> None:
    """Return if the proof shows that no run from the query's region is unsafe; raise otherwise.

    Raises `TimeoutError` once `time.monotonic()` passes the deadline.
    """
    if not (isinstance(proof, dict) and set(proof) == {"neurons", "steps"} and isinstance(proof["steps"], list)):
        raise ProofMalformed("a proof is an object with the lists 'neurons' and 'steps'")
    match steps := proof["steps"]:
        case [["start_at", value], *steps]:
            try:
                query = query_after(query, _index(value, len(query.network.sizes)), deadline)
            except OverflowError:
                raise ProofRejected("values in the network may overflow") from None
    replay = Replay(query, proof["neurons"], deadline)
    with np.errstate(all="ignore"):
        for number, step in enumerate(steps, start=1 + len(proof["steps"]) - len(steps)):
            if time.monotonic() > deadline:
                raise TimeoutError
            try:
                replay.take(step)
            except (ProofMalformed, ProofRejected) as error:
                raise type(error)(f"step {number} of the proof: {error}") from None
            except OverflowError:
                raise ProofRejected(f"step {number} of the proof: values in the network may overflow") from None
    if replay.stack:
        raise ProofRejected("the proof ends before it has covered the whole region")


@np.errstate(all="ignore")
def query_after(query: Query, value: int, deadline: float) -> Query:
    """The query for the layers after a value, over a box that holds all that they read in any run."""
    if (rest := rest_of(query.network, value)) is None:
        raise ProofMalformed("only affine layers may read a value from before the start")
    bounds = Bounds(query.network, query.region, query.covered, deadline)
    for earlier in range(1, value + 1):
        bounds.intervals(earlier)
    lower, upper = (np.concatenate(ends[: value + 1])[rest[1]] for ends in (bounds.low, bounds.high))
    return replace(query, network=rest[0], region=Region(lower, upper))


@dataclass
class _Part:
    """The runs within `bounds` that end in one of the `open` polyhedra. With none open, the part is safe.

    `passed` is what the bounds were after the last forward or backward step.
    """

    bounds: Bounds
    open: frozenset[int]
    passed: Bounds | None = None

    def settle(self) -> None:
        bounds = self.bounds
        if not snap_box(bounds.low[0], bounds.high[0], bounds.region) or bounds.empty():
            self.open = frozenset()


class Replay:
    """The stack of parts, as the steps taken so far have left it."""

    def __init__(self, query: Query, neurons: object, deadline: float) -> None:
        self.query = query
        network = query.network
        if not (np.all(np.isfinite(query.region.lower)) and np.all(np.isfinite(query.region.upper))):
            raise ProofRejected("the region is not bounded")
        bounds = Bounds(network, query.region, query.covered, deadline)
        self.stack = [_Part(bounds, frozenset(range(len(query.unsafe))))]
        self.stack[0].settle()
        self._folded: Folded | None = None
        self._folded_pass: Folded | None = None
        self.depth_limit = min(MAX_DEPTH, max(64, MAX_STACKED_VALUES // sum(network.sizes)))
        self.bent = [(value, a) for value, a in enumerate(network.layers, start=1) if isinstance(a, Relu | Curve)]
        self.starts = list(accumulate((network.sizes[value] for value, _ in self.bent), initial=0))
        if not isinstance(neurons, list) or len(neurons) > self.starts[-1]:
            raise ProofMalformed("'neurons' must list some of the network's ReLUs")
        self.neurons = np.array([_index(neuron, self.starts[-1]) for neuron in neurons], dtype=np.int64)

    def take(self, step: object) -> None:
        if not self.stack:
            raise ProofRejected("the region is already covered")
        part, folded, self._folded = self.stack[-1], self._folded, None  # Only packed steps in a row share it.
        match step:
            case ["close"]:
                if part.open:
                    raise ProofRejected(NOT_SHOWN)
                self.stack.pop()
            case ["split_input", dimension, at]:
                self._split(part, 0, _index(dimension, self.query.network.inputs), _number(at))
            case ["split_relu", neuron]:
                self._split(part, *self._place(neuron), 0.0)
            case ["split_value", value, unit, at]:
                value = _index(value, len(sizes := self.query.network.sizes))
                self._split_value(part, value, _index(unit, sizes[value]), _number(at))
            case ["split_unsafe", polyhedron]:
                chosen = {_index(polyhedron, len(self.query.unsafe))}
                first = self._push(part)
                first.open, part.open = part.open & chosen, part.open - chosen
            case ["forward" | "backward" as way]:
                self._pass(part, way == "forward")
            case ["tighten", chosen, below, above]:
                hints = Hints(self._slopes(below, packed=True), self._slopes(above), {})
                self._tighten(part, self._slopes(chosen, packed=True), hints)
            case ["sweep"]:
                self._sweep(part)
            case ["cut", polyhedron, weights, slopes, multipliers, *tolls]:
                hints = replace(self._hints(slopes, multipliers), tolls=dict(map(self._tolls, tolls)))
                self._cut(part, _index(polyhedron, len(self.query.unsafe)), weights, hints)
            case ["bound", neuron, "low" | "high" as side, slopes, multipliers]:
                self._bound(part, *self._place(neuron), side, self._hints(slopes, multipliers))
            case ["squares", polyhedron, row, factors]:
                self._squares(part, _index(polyhedron, len(self.query.unsafe)), row, factors)
            case ["packed" | "brief" as form, polyhedron, *texts]:
                index = _index(polyhedron, len(self.query.unsafe))
                self._folded = self._packed(part, index, texts, form == "brief", folded)
            case _:
                raise ProofMalformed("not a known step")

    def _push(self, part: _Part) -> _Part:
        if len(self.stack) >= self.depth_limit:
            raise ProofMalformed(f"splits are nested more than {self.depth_limit} deep")
        self.stack.append(replace(part, bounds=part.bounds.copy()))
        return self.stack[-1]

    def _split(self, part: _Part, value: int, unit: int, at: float) -> None:
        first = self._push(part)
        first.bounds.narrow_some(value, unit, -np.inf, at)
        part.bounds.narrow_some(value, unit, at, np.inf)
        first.settle()
        part.settle()

    def _split_value(self, part: _Part, value: int, unit: int, at: float) -> None:
        for side, below in ((self._push(part), True), (part, False)):
            side.bounds.confine(value, unit, at, below, clip=bool(value and side.open and side.passed))
            side.settle()

    def _pass(self, part: _Part, forward: bool) -> None:
        free = np.count_nonzero(part.bounds.low[0] < part.bounds.high[0])
        if forward and free * sum(self.query.network.sizes) > MAX_FORWARD_ENTRIES:
            raise ProofMalformed("too many inputs can move for a forward step")
        if part.open:
            (part.bounds.forward if forward else part.bounds.backward)()
            part.passed = part.bounds.copy()
            part.settle()

    def _tighten(self, part: _Part, chosen: ByLayer, hints: Hints) -> None:
        if _workable(part):
            for value, relu in self.bent:
                part.bounds.tighten(relu.source, np.flatnonzero(chosen[value] == 1), hints)
            part.settle()

    def _sweep(self, part: _Part) -> None:
        """Rule out each polyhedron that has a row which the outputs always exceed: by their ranges, or linearly."""
        bounds = part.bounds
        for by_substitution in (False, True):
            if not _workable(part):
                return
            owners = [index for index in part.open for _ in self.query.unsafe[index].limits]
            rows = np.concatenate([self.query.unsafe[index].rows for index in part.open])
            limits = np.concatenate([self.query.unsafe[index].limits for index in part.open])
            if by_substitution:
                least = bounds.minimum(bounds.substitute(len(bounds.low) - 1, rows))
            else:
                least = Linear(rows, np.zeros(len(rows))).minimum(bounds.low[-1], bounds.high[-1])
            part.open -= {owner for owner, exceeds in zip(owners, least > limits, strict=True) if exceeds}

    def _cut(self, part: _Part, index: int, weights: object, hints: Hints) -> None:
        """In an unsafe run, weights · (rows · y − limits) ≤ 0. So is any linear function that lies below it."""
        polyhedron, bounds = self.query.unsafe[index], part.bounds
        if not isinstance(weights, list) or len(weights) != len(polyhedron.limits):
            raise ProofMalformed("a cut needs a weight for each row of its polyhedron")
        mix = np.array([_number(weight) for weight in weights])
        if np.any(mix < 0):
            raise ProofRejected("a weight is negative")
        if index not in part.open or not _workable(part):
            return
        cut = _mixed(bounds, polyhedron, mix, hints).levelled(bounds.region, bounds.high[0])
        if cut.minimum(bounds.low[0], bounds.high[0])[0] > 0:
            part.open -= {index}
        elif part.open == {index}:
            bounds.cut = cut
            clip_box(bounds.low[0], bounds.high[0], cut)
            part.settle()

    def _bound(self, part: _Part, source: int, unit: int, side: str, hints: Hints) -> None:
        if not _workable(part):
            return
        row = np.zeros((1, self.query.network.sizes[source]))
        row[0, unit] = 1.0 if side == "low" else -1.0
        [least] = part.bounds.minimum(part.bounds.substitute(source, row, hints))
        part.bounds.narrow_some(source, unit, *((least, np.inf) if side == "low" else (-np.inf, -least)))
        part.settle()

    def _packed(self, part: _Part, index: int, texts: list[Any], brief: bool, folded: Folded | None) -> Folded | None:
        """Close one polyhedron by a whole tree of steps. The part's bounds stay, so the next one can use the fold."""
        inputs, listed, polyhedron = self.query.network.inputs, len(self.neurons), self.query.unsafe[index]
        marked = self._marked("packed steps")
        if listed * (inputs + listed) > MAX_FOLDED_ENTRIES:
            raise ProofMalformed("too many neurons are listed for packed steps")
        try:
            steps = Packed.read(texts, inputs, listed, len(polyhedron.limits), self.depth_limit, brief)
        except (TypeError, ValueError) as error:
            raise ProofMalformed(f"the packed steps cannot be read: {error}") from None
        if index in part.open and _workable(part):
            from surefoot.proof.batches import all_close
            from surefoot.proof.folded import Folded

            folded = folded or Folded(part.bounds, marked)
            goal = folded.rows_of(len(self.query.network.layers), polyhedron.rows, polyhedron.limits)
            if not all_close(folded, goal, steps):
                raise ProofRejected(NOT_SHOWN)
            part.open -= {index}
        return folded

    def _squares(self, part: _Part, index: int, given: object, text: object) -> None:
        """Close one polyhedron by one of its rows. All the parts that come from one pass share that pass's fold."""
        from surefoot.proof.folded import Folded
        from surefoot.proof.squares import least

        marked, polyhedron = self._marked("squares"), self.query.unsafe[index]
        row, columns = [_index(given, len(polyhedron.limits))], self.query.network.inputs + len(self.neurons)
        if columns > MAX_SQUARED_COLUMNS:
            raise ProofMalformed("there are too many inputs and neurons for squares")
        try:
            factors = array_of(text, "<f4", 12 * columns + 1).reshape(3, columns)
        except (TypeError, ValueError) as error:
            raise ProofMalformed(f"the factors cannot be read: {error}") from None
        if not np.all((factors >= 0) & (factors < np.inf)):
            raise ProofMalformed("a factor must be finite, and 0 or more")
        if index in part.open and _workable(part) and part.passed:
            if self._folded_pass is None or self._folded_pass.bounds is not part.passed:
                self._folded_pass = Folded(part.passed, marked)
            folded = self._folded_pass
            goal = folded.rows_of(len(self.query.network.layers), polyhedron.rows[row], polyhedron.limits[row])
            if least(folded.layers, goal, *folded.ranges_in(part.bounds), factors.astype(float)) > 0:
                part.open -= {index}

    def _marked(self, steps: str) -> ByLayer:
        if not self.query.network.kinds <= {Relu} or np.any(np.diff(self.neurons) <= 0):
            raise ProofMalformed(f"{steps} need a network of ReLUs, with 'neurons' in rising order")
        return self._by_layer(np.bincount(self.neurons, minlength=self.starts[-1]) > 0)

    def _place(self, given: object) -> tuple[int, int]:
        """The value and the position in it of a neuron's input."""
        neuron = _index(given, self.starts[-1])
        layer = bisect_right(self.starts, neuron) - 1
        return self.bent[layer][1].source, neuron - self.starts[layer]

    def _by_layer(self, numbers: np.ndarray) -> ByLayer:
        return {value: numbers[self.starts[i] : self.starts[i + 1]] for i, (value, _) in enumerate(self.bent)}

    def _slopes(self, text: Any, packed: bool = False) -> ByLayer:
        count = len(self.neurons)
        try:
            raw = np.frombuffer(base64.b64decode(text, validate=True), dtype=np.uint8)
        except (TypeError, ValueError):
            raise ProofMalformed("slopes must be base64 text") from None
        if len(raw) != ((count + 7) // 8 if packed else count):
            raise ProofMalformed("there must be one slope for each of the proof's neurons")
        slopes = np.full(self.starts[-1], np.nan)
        slopes[self.neurons] = np.unpackbits(raw, count=count) if packed else raw / 255
        return self._by_layer(slopes)

    def _hints(self, text: object, pairs: object) -> Hints:
        if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            raise ProofMalformed("multipliers must be a list of [neuron, number]")
        multipliers = np.zeros(self.starts[-1])
        for neuron, number in pairs:
            multipliers[_index(neuron, len(multipliers))] = _number(number)
        slopes = self._slopes(text)
        return Hints(slopes, slopes, self._by_layer(multipliers))

    def _tolls(self, given: Any) -> tuple[int, Tolls]:
        try:
            value, sides, amounts = given
            sides = np.frombuffer(base64.b64decode(sides, validate=True), "<u4").astype(np.int64)
            amounts = np.frombuffer(base64.b64decode(amounts, validate=True), "<f4").astype(np.float64)
        except (TypeError, ValueError):
            raise ProofMalformed("tolls must be [value, sides, amounts], the last two in base64") from None
        if len(sides) != len(amounts) or np.any(np.diff(sides) <= 0) or not np.all((amounts >= 0) & (amounts < np.inf)):
            raise ProofMalformed("tolls need sides in rising order, and a finite amount of 0 or more for each")
        return _index(value, len(self.query.network.sizes)), (sides, amounts)


def _workable(part: _Part) -> bool:
    if part.open and not part.passed:
        raise ProofRejected("a forward or backward step must come first")
    return bool(part.open)


def _mixed(bounds: Bounds, polyhedron: Polyhedron, mix: Floats, hints: Hints) -> Linear:
    """A linear function of the input that is at most mix · (rows · y − limits)."""
    output = len(bounds.low) - 1
    below = bounds.substitute(output, (mix @ polyhedron.rows)[None], hints)
    size = np.abs(below.constants) + mix @ (np.abs(polyhedron.rows) @ bounds.reach(output) + np.abs(polyhedron.limits))
    return Linear(below.rows, lowered(below.constants - mix @ polyhedron.limits, size, len(mix)))


def _index(value: object, count: int) -> int:
    if type(value) is not int or not 0 <= value < count:
        raise ProofMalformed(f"an index must be a whole number from 0 to {count - 1}")
    return value


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= MAX_NUMBER:
        raise ProofMalformed(f"a number must be finite, and at most {MAX_NUMBER:g} in size")
    return float(value)
