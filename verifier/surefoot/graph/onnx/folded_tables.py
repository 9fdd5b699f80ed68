"""What folding a table's entries into other numbers does to their drift.

Drift is measured by reading the file again with all its weights grown. That bounds a number which is one entry times a
factor plus a constant, once their rounding is allowed for. It does not bound a sum of two entries, which may cancel, or
a clipped or compared entry.
"""

import math
from typing import NamedTuple

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Context, Node, Wire, describe
from surefoot.graph.onnx.operators import arithmetic
from surefoot.graph.onnx.operators.steps import ENCODERS, LOOK_UPS, RULES
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Constant

DRIFTED = " (drifted)"
"""Ends the name of each tensor of weights in a file that is read again."""

MOST_BLUR = 2.0**-8
"""Beyond this share of an entry, rounding would drown the growth that measures its drift."""


class _Held(NamedTuple):
    """Numbers that each hold one entry's part, which is 0 or from `least` to `most`.

    In any drifted model, such a number is at most `size` times its part, and rounded by at most `blur` times it.
    """

    least: float
    most: float
    size: float = 1.5
    blur: float = 0.0

    def rounded(self) -> "_Held":
        """There is no bound where a number may underflow or overflow."""
        normal = self.least > 2.0**-120 and self.most * self.size < 2.0**120
        return self._replace(blur=self.blur + 2.0**-24 * (self.size + self.blur) if normal else math.inf)

    def plus(self, constant: Constant) -> "_Held":
        most = float(np.abs(constant).max())
        return self._replace(size=self.size + most / max(self.least, 1e-300)).rounded() if most else self

    def times(self, factors: Constant) -> "_Held":
        least, most = _sizes(factors)
        return self._replace(least=self.least * least, most=self.most * most).rounded()


def blur_of_tables(context: Context) -> float:
    """The largest share of an entry that rounding may add to its drift. Raises InputError where there is no bound."""
    held, drifted = dict[Wire, _Held](), _drifted_constants(context)
    _refuse_weights_in_cuts(context, drifted)
    for wire in context.made:
        assert wire.node
        node, operator = wire.node, wire.node.proto.op_type
        given = {place: held[source] for place, source in wire.sources.items() if source in held}
        folded = isinstance(wire.value, Piecewise) or context.views.get(wire) or operator in LOOK_UPS + ENCODERS
        if given and (folded or node.moves):
            least, *others = zip(*given.values(), strict=True)
            worst = _Held(min(least), *map(max, others))
            result = _after(node, list(given), worst) if operator in RULES and not node.moves else worst
            if result is None or not result.blur <= MOST_BLUR:
                raise InputError(
                    f"drift cannot be bounded, as {describe(node.proto)} merges, clips or compares the entries of "
                    "score tables, or rounds them away. Export it with one table for each feature, or leave drift out."
                )
            held[wire] = result
        elif operator in LOOK_UPS and node.proto.input[0] in drifted:
            smallest, largest = _sizes(node.constant(0))
            held[wire] = _Held(smallest / 1.5, largest * 2)
    return max((each.blur for each in held.values()), default=0.0)


def _drifted_constants(context: Context) -> set[str]:
    """The weights, and what the graph makes of them before they meet the input."""
    found = {each.name for each in context.model.graph.initializer if each.name.endswith(DRIFTED)}
    for node, results in context.read:
        if found.intersection(node.proto.input) and node.proto.op_type not in ("Shape", "Size"):
            made = zip(node.proto.output, results, strict=False)
            found.update(name for name, each in made if isinstance(each, np.ndarray))
    return found


def _refuse_weights_in_cuts(context: Context, drifted: set[str]) -> None:
    """A weight must not decide where a step turns, or which categories go which way in a tree.

    Only some changes of the weight would then change how the graph is read, and no one reading need show that.
    """
    moved = set[Wire]()
    for wire in context.made:
        assert wire.node
        node, weighted = wire.node, not drifted.isdisjoint(wire.node.proto.input)
        if weighted or moved.intersection(wire.sources.values()):
            moved.add(wire)
        folded = isinstance(wire.value, Piecewise) or context.views.get(wire)
        origins = (context.layered.get(each.value, each.value) for each in moved.intersection(node.origins))
        exact = (each for each in origins if isinstance(each, Tensor) and not each.roundings)
        by_category = any(source < 0 for each in exact for source, _ in each.terms)
        in_steps = weighted and folded and node.proto.op_type not in LOOK_UPS and not node.moves
        if by_category or in_steps or drifted & node.absorbed:
            raise InputError(
                f"drift cannot be bounded, as weights decide where {describe(node.proto)} is cut. Leave drift out."
            )


def _after(node: Node, places: list[int], held: _Held) -> _Held | None:
    """If each result is linear in one entry, when the operands at these places hold entries."""
    alone = len(node.sources) == 1
    match node.proto.op_type:
        case "Where" if 0 not in places:
            return held
        case "Identity" | "Neg":
            return held
        case "Cast" if node.attribute("to") in (1, 11):
            return held.rounded()
        case "Scaler":
            offset, scale = arithmetic.scaling(node, getattr(node.operand(0), "shape", ()))
            return held.plus(offset).times(scale).rounded()
        case "Add" | "Sub" | "Sum" if alone:
            return held.plus(node.constant(1 - places[0])) if len(node.operands) > 1 else held
        case "Mul" if len(places) == 1 and (factors := _levels(node, 1 - places[0])) is not None:
            return held.times(factors)
        case "Div" if places == [0] and (divisors := _levels(node, 1)) is not None:
            return held.times(1 / divisors)
    return None


def _levels(node: Node, place: int) -> Constant | None:
    """All numbers of an operand that is a constant, or steps."""
    if node.is_constant(place):
        return node.constant(place).astype(np.float64)
    wire = node.sources[place]
    steps = wire.value if isinstance(wire.value, Piecewise) else node.context.views.get(wire)
    if not (steps and steps.is_steps):
        return None
    return np.concatenate([block.level[~block.wild] for _, block in steps.parts], dtype=np.float64)


def _sizes(numbers: Constant) -> tuple[float, float]:
    """The least and the greatest of those that are finite, and not 0."""
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    return float(sizes.min(initial=math.inf)), float(sizes.max(initial=0))
