"""Smooth functions of one number, and products of two computed ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product as pairs
from typing import TypeAlias

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.curves import MAX_EXPONENT
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.node import Node, Reader, Wire
from surefoot.graph.onnx.operators import arithmetic
from surefoot.graph.onnx.tensor import Tensor, broadcast, exact_sum, negated, rounded, times

Polynomial: TypeAlias = dict[tuple[int, int], float]
"""The coefficient of xⁱ·gʲ by (i, j), where g is a gate: a Sigmoid, Erf or Tanh of a polynomial in x."""

_ROOT = math.sqrt(2 / math.pi)
GATED: dict[str, tuple[str, Polynomial, Polynomial]] = {
    "Sigmoid": ("silu", {(1, 0): 1.0}, {(1, 1): 1.0}),
    "Erf": ("gelu", {(1, 0): 0.5**0.5}, {(1, 0): 0.5, (1, 1): 0.5}),
    "Tanh": ("gelu_tanh", {(1, 0): _ROOT, (3, 0): 0.044715 * _ROOT}, {(1, 0): 0.5, (1, 1): 0.5}),
}
"""By gate: the curve that exporters spell out with it, the gate's argument, and the whole."""

LONGEST_SPELLING = 9
"""Nodes from x to the product. The curves' allowances cover this many roundings."""


def product(builder: Builder, first: Tensor, second: Tensor) -> Tensor:
    """a·b = ((a + b)² − (a − b)²) / 4. The squares' allowances also cover the rounding of a product or a quotient."""
    first, second = builder.exact(first), builder.exact(second)
    plus, minus = (builder.curve(exact_sum(first, each), "power", 2.0) for each in (second, negated(second)))
    return rounded(times(exact_sum(plus, negated(minus)), 0.25), 1)


def read_mul(node: Node) -> Tensor:
    if node.is_constant(0) or node.is_constant(1):
        return arithmetic.read_mul(node)
    return _gated(node) or product(node.builder, node.tensor(0), node.tensor(1))


def read_div(node: Node) -> Tensor:
    if node.is_constant(1):
        return arithmetic.read_div(node)
    inverse = node.builder.curve(node.tensor(1), "power", -1.0)
    if node.is_constant(0):
        return node.builder.scaled(inverse, node.weights(0), 1)
    return product(node.builder, node.tensor(0), inverse)


def read_pow(node: Node) -> Tensor:
    base, exponents = node.tensor(0), node.weights(1)
    if np.abs(exponents).max() > MAX_EXPONENT:
        raise InputError(f"exponents beyond ±{MAX_EXPONENT:.0f} are not supported.")
    base = broadcast(base, np.broadcast_shapes(base.shape, exponents.shape))
    return node.builder.curve(base, "power", np.broadcast_to(exponents, base.shape).ravel())


def read_elu(node: Node, default: float = 1.0) -> Tensor:
    alpha = node.listed_weights("alpha", [float(np.float32(default))]).item()
    if abs(alpha) > 4:
        raise InputError("an alpha beyond ±4 is not supported.")
    return node.builder.curve(node.tensor(0), "elu", alpha)


def read_selu(node: Node) -> Tensor:
    gamma = node.listed_weights("gamma", [float(np.float32(1.05070102214813232))]).reshape(())
    return node.builder.scaled(read_elu(node, 1.67326319217681885), gamma, 1)


def read_softplus(node: Node) -> Tensor:
    if node.tensor(0).dtype == np.float64:
        raise InputError("onnxruntime runs it in float64 as log(1 + exp(x)), which overflows. Export it in float32.")
    return node.builder.curve(node.tensor(0), "softplus")


def read_gelu(node: Node) -> Tensor:
    name = "gelu" if node.choice("approximate", "none", "tanh") == "none" else "gelu_tanh"
    return node.builder.curve(node.tensor(0), name)


def _gated(node: Node) -> Tensor | None:
    """A multiple of SiLU or GELU, in any order of its factors. One curve has far tighter bounds than a product."""
    whole = Wire(node.operands[0], node=node)  # type: ignore[arg-type]
    for x in _ancestors(whole, 3):
        spelling = _Spelling(x)
        terms = spelling.expand(whole, LONGEST_SPELLING)
        if terms and spelling.gate and spelling.gate.node and isinstance(x.value, Tensor):
            name, argument, expected = GATED[spelling.gate.node.proto.op_type]
            scale = terms.get((1, 1), 0.0) / expected[1, 1]
            if _close(spelling.argument, argument, 1.0) and _close(terms, expected, scale):
                shape = np.broadcast_shapes(*(getattr(each, "shape", ()) for each in node.operands))
                curve = replace(node.builder.curve(node.builder.latest(x.value), name), shape=shape)
                return curve if scale == 1 else node.builder.scaled(curve, np.array(scale), 1)
    return None


def _ancestors(wire: Wire, depth: int) -> Iterator[Wire]:
    for source in wire.sources.values() if depth else ():
        yield source
        yield from _ancestors(source, depth - 1)


def _close(terms: Polynomial | None, expected: Polynomial, scale: float) -> bool:
    """To within the rounding of a few constants to float32."""
    if terms is None or terms.keys() != expected.keys():
        return False
    return all(math.isclose(terms[power], scale * expected[power], rel_tol=2.0**-22) for power in terms)


def _is_modest(factor: float) -> bool:
    """So that no step overflows or underflows where the curve does not."""
    return 2.0**-8 < abs(factor) < 2.0**8


@dataclass
class _Spelling:
    """Reads wires as polynomials in `x` and one `gate`. Like terms are never added, so no rounding is hidden."""

    x: Wire
    gate: Wire | None = None
    argument: Polynomial | None = None

    def expand(self, wire: Wire, depth: int) -> Polynomial | None:
        if wire is self.x:
            return {(1, 0): 1.0}
        if wire.node is None or not depth:
            return None
        operator = wire.node.proto.op_type
        if operator in GATED and self.gate is None:
            self.gate = wire
            self.argument = self._operand(wire, 0, depth)
            return {(0, 1): 1.0}
        if operator not in ("Add", "Mul", "Div", "Pow"):
            return None
        if not (first := self._operand(wire, 0, depth)) or not (second := self._operand(wire, 1, depth)):
            return None
        if operator == "Add":
            return None if first.keys() & second.keys() else first | second
        if operator == "Pow":
            return {(3, 0): 1.0} if (first, second) == ({(1, 0): 1.0}, {(0, 0): 3.0}) else None
        if operator == "Div":
            second = {(-i, -j): 1 / factor for (i, j), factor in second.items() if second.keys() == {(0, 0)}}
        terms = {(i + k, j + m): a * b for ((i, j), a), ((k, m), b) in pairs(first.items(), second.items())}
        return terms if len(terms) == len(first) * len(second) and all(map(_is_modest, terms.values())) else None

    def _operand(self, wire: Wire, place: int, depth: int) -> Polynomial | None:
        if place in wire.sources:
            return self.expand(wire.sources[place], depth - 1)
        number = wire.node and wire.node.operand(place)
        usable = isinstance(number, np.ndarray) and number.size == 1 and _is_modest(number.item())
        return {(0, 0): float(np.asarray(number).item())} if usable else None


def _plain(name: str, parameter: float = 0.0) -> Reader:
    return lambda node: node.builder.curve(node.tensor(0), name, parameter)


READERS: dict[str, Reader] = {
    **{operator: _plain(operator.lower()) for operator in ("Tanh", "Erf", "Exp", "Log")},
    "Softplus": read_softplus,
    "Sqrt": _plain("power", 0.5),
    "Reciprocal": _plain("power", -1.0),
    "Pow": read_pow,
    "Gelu": read_gelu,
    "Elu": read_elu,
    "Selu": read_selu,
    "Mul": read_mul,
    "Div": read_div,
}
