"""Comparisons, choices, look-ups and encoders; and arithmetic on their results. All give piecewise tensors.

An operand that was read as an affine expression is read again, piece by piece, from the wires that led to it. So a
bin behind a scaler is cut at the very input where the file's comparison turns.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from onnx import helper

from surefoot.graph.curves import MAX_EXPONENT
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.node import Node, Wire
from surefoot.graph.onnx.operators import arithmetic, categories
from surefoot.graph.onnx.piecewise import operations
from surefoot.graph.onnx.piecewise.cells import Argument, Block, Unfit, itself, made
from surefoot.graph.onnx.piecewise.tensor import Piecewise, along_last, gathered, mapped, of_blocks, of_constant
from surefoot.graph.onnx.tensor import Indices, Tensor
from surefoot.graph.onnx.values import Codes

Operands: TypeAlias = Callable[[int], Piecewise]
Rule: TypeAlias = Callable[[Node, Operands], Piecewise]

FLOAT32 = np.dtype(np.float32)


def read(node: Node, afresh: bool = False) -> Piecewise:
    """The node's result. Raises Unfit if that is not piecewise. Read `afresh`, its operands are new arguments."""
    return RULES[node.proto.op_type](node, _operands(node, partial(_as_arguments if afresh else followed, node)))


def _operands(node: Node, view: Callable[[Wire], Piecewise | None]) -> Operands:
    def operand(place: int) -> Piecewise:
        found = view(node.sources[place]) if place in node.sources else of_constant(node.constant(place))
        if found is None:
            raise Unfit
        return found

    return operand


def _again(wire: Wire, view: Callable[[Wire], Piecewise | None]) -> Piecewise | None:
    """The result of the wire's node, from a view of its operands."""
    assert wire.node
    node, operand = wire.node, _operands(wire.node, view)
    try:
        if node.moves:
            places, indices = node.moves[wire.place]
            return gathered(list(map(operand, places)), indices) if np.all(indices >= 0) else None
        return RULES[node.proto.op_type](node, operand) if node.proto.op_type in RULES else None
    except Unfit:
        return None


def traced(node: Node, wire: Wire) -> Piecewise | None:
    """The wire, if elementwise steps alone lead to it from the inputs, or from what is piecewise already."""
    views = node.context.views
    if isinstance(wire.value, Piecewise) or not isinstance(wire.value, Tensor):
        return wire.value if isinstance(wire.value, Piecewise) else None
    if wire not in views:
        views[wire] = _again(wire, partial(traced, node)) if wire.node else _itself(wire.value)
    return views[wire]


def followed(node: Node, wire: Wire) -> Piecewise:
    """The wire, as a function of the inputs if it can be; else of a computed value.

    A runtime may fuse a sum or a factor with the product before it, so that what lies between is never rounded on its
    own. So the way back leads only through exact steps, and through a sum that spreads one value over many results.
    """
    found = traced(node, wire)
    if found is None and wire.node and isinstance(wire.value, Tensor):
        operator, shapes = wire.node.proto.op_type, [getattr(each.value, "shape", ()) for each in wire.sources.values()]
        spreads = operator in ("Add", "Sub") and sum(map(math.prod, shapes)) == 1 < wire.value.size
        if wire.node.moves or spreads or operator in ("Abs", "Clip", "Neg", "Identity"):
            found = node.context.views[wire] = _again(wire, partial(followed, node))
    return found or _itself(node.builder.whole(node.context.numbers(wire.value)))


def _as_arguments(node: Node, wire: Wire) -> Piecewise:
    found = traced(node, wire)
    if found and found.is_steps:
        return found
    return _itself(node.builder.whole(node.context.numbers(wire.value)))


def _itself(tensor: Tensor) -> Piecewise:
    """Each element as an argument. A whole number counts as real, and a truth value turns at one half."""
    limits.ARGUMENTS.check(tensor.size)
    copied = tensor.copied_from()
    assert copied
    source, units = copied
    arguments = [Argument(source, unit, 32 if tensor.dtype == FLOAT32 else 64) for unit in units.tolist()]
    result = of_blocks(list(map(itself, arguments)), tensor.shape, tensor.dtype)
    return _compared(np.greater_equal, result, _number(0.5, np.float64)) if tensor.dtype == bool else result


def _number(numbers: Any, dtype: Any) -> Piecewise:
    return of_constant(np.asarray(numbers, dtype))


def _computed(operation: Any, a: Piecewise, b: Piecewise) -> Piecewise:
    """Floats that depend on different arguments are better summed by a layer. Whole numbers must not wrap around."""
    if a.dtype.kind == "f":
        return mapped(partial(operations.arithmetic, operation, a.dtype), a.dtype, a, b, most=1)
    if operation is np.divide or (a.is_steps and b.is_steps):
        return mapped(partial(operations.arithmetic, operation, a.dtype), a.dtype, a, b)
    levels = np.concatenate([block.level.ravel() for each in (a, b) for _, block in each.parts], dtype=np.float64)
    if np.any(np.abs(levels[np.isfinite(levels)]) >= 2**52):
        raise Unfit  # a small result would then come from an argument at which float64 skips whole numbers
    real = _computed(operation, _cast(a, np.float64), b)
    outside = [
        _compared(test, real, _number(end, np.float64)) for test, end in ((np.less, -(2**31)), (np.greater, 2**31 - 1))
    ]
    return mapped(lambda own, low, high: _unless(own, low.level | high.level), a.dtype, real, *outside)


def _compared(test: Any, a: Piecewise, b: Piecewise) -> Piecewise:
    return mapped(partial(operations.compared, test), bool, a, b)


def _selected(condition: Piecewise, a: Piecewise, b: Piecewise) -> Piecewise:
    return mapped(operations.selected, b.dtype, condition, a, b)


def _cast(a: Piecewise, dtype: Any) -> Piecewise:
    if a.dtype == dtype or (a.dtype == np.int32 and dtype == np.int64):
        return replace(a, dtype=np.dtype(dtype))
    if a.dtype == object or np.dtype(dtype).kind not in "fib":
        raise Unfit
    if np.dtype(dtype) == bool:
        return _not(_compared(np.equal, a, _number(0, a.dtype)))
    return mapped(partial(operations.cast, np.dtype(dtype)), dtype, a)


def _not(a: Piecewise) -> Piecewise:
    return _compared(np.equal, a, _number(False, bool))


def _negated(a: Piecewise) -> Piecewise:
    return _computed(np.multiply, a, _number(-1, a.dtype))


def _extreme(test: Any, a: Piecewise, b: Piecewise) -> Piecewise:
    """The one that passes the test against the other."""
    return mapped(_unless_nan, a.dtype, _selected(_compared(test, b, a), b, a), a, b, most=1)


def _unless_nan(result: Block, *operands: Block) -> Block:
    """For an operator that ONNX leaves open on NaN."""
    return _unless(result, np.any([np.isnan(each.level) for each in operands], axis=0))


def _unless(block: Block, wild: Any) -> Block:
    return made(block, block.level, block.wild | wild, block.varies, block.as_lines(), block.exact, block.steps)


def _equal(node: Node, operand: Operands) -> Piecewise:
    """torch spells a one-hot encoding as a comparison with 0, 1, 2 and so on."""
    a, places = operand(0), node.constant(1).ravel().tolist() if node.is_constant(1) else []
    if a.dtype.kind == "i" and a.shape[-1:] == (1,) and len(places) > 1 and places == list(range(len(places))):
        a = categories.declared(node, a, lambda _: places)
    return _compared(np.equal, a, operand(1))


def _is_inf(node: Node, operand: Operands) -> Piecewise:
    a, ends = (
        operand(0),
        [end for name, end in (("detect_negative", -np.inf), ("detect_positive", np.inf)) if node.attribute(name, 1)],
    )
    return mapped(lambda own: Block(own.grid, np.isin(own.level, ends), own.wild), bool, a)


def _sign(_: Node, operand: Operands) -> Piecewise:
    a = operand(0)
    above, below = (_cast(_compared(test, a, _number(0, a.dtype)), a.dtype) for test in (np.greater, np.less))
    return mapped(_unless_nan, a.dtype, _computed(np.subtract, above, below), a)


def _count(node: Node, operand: Operands) -> Piecewise:
    """A sum of whole numbers along one axis, such as that of the edges which a value has passed."""
    a, axes = operand(0), node.axes()
    node.ignore("noop_with_empty_axes")
    if a.dtype.kind != "i" or len(axes) != 1 or not a.is_steps:
        raise Unfit

    def total(block: Block) -> Block:
        runs = len(block.level), -1, a.shape[axes[0]]
        terms, wild = block.level.reshape(runs), block.wild.reshape(runs).any(axis=2)
        large = np.abs(terms.astype(np.float64)).sum(axis=2) >= 2**31  # onnxruntime sums floats, and saturates
        return Block(block.grid, terms.sum(axis=2).astype(a.dtype), wild | large)

    return _reduced(node, total, a.dtype, axes[0], a)


def _reduced(node: Node, operation: Callable[..., Block], dtype: Any, axis: int, *operands: Piecewise) -> Piecewise:
    result = along_last(operation, dtype, [each.picked(np.moveaxis(each.layout, axis, -1)) for each in operands], ())
    return result.picked(np.expand_dims(result.layout, axis)) if node.attribute("keepdims", 1) else result


def _binarizer(node: Node, operand: Operands) -> Piecewise:
    above = _compared(np.greater, a := operand(0), _number(node.attribute("threshold", 0.0), FLOAT32))
    return mapped(_unless_nan, a.dtype, _cast(above, a.dtype), a)


def _arithmetic(operation: Any, node: Node, operand: Operands) -> Piecewise:
    arithmetic.check_kept(node, int(operation in (np.multiply, np.divide)))
    if operation in (np.subtract, np.divide) and len(set(node.proto.input)) == 1 and operand(0).dtype.kind == "f":
        return mapped(partial(operations.with_itself, operation), operand(0).dtype, operand(0))
    if len(node.operands) > 2 or node.may_divide:  # the order of a longer sum is the runtime's choice
        raise Unfit
    operands = list(map(operand, range(len(node.operands))))
    products = [at for at, each in node.sources.items() if isinstance(each.value, Tensor) and each.value.weighted]
    if products and len(node.sources) == 2 and operands[0].arguments.isdisjoint(operands[1].arguments):
        raise Unfit  # nothing else reads the product, so a runtime may start its sum from the other operand
    return reduce(partial(_computed, operation), operands)


def _scaler(node: Node, operand: Operands) -> Piecewise:
    """onnxruntime computes in float32, unless the operand is float64."""
    a = operand(0) if operand(0).dtype == np.float64 else _cast(operand(0), FLOAT32)
    offset, scale = (_number(each, a.dtype) for each in arithmetic.scaling(node, a.shape))
    return _cast(_computed(np.multiply, _computed(np.subtract, a, offset), scale), FLOAT32)


def _imputer(node: Node, operand: Operands) -> Piecewise:
    a = operand(0)
    replaced, filling = arithmetic.imputing(node, a.shape)
    if not np.isnan(replaced):
        return _selected(_compared(np.equal, a, _number(replaced, type(replaced))), _number(filling, a.dtype), a)

    def filled(own: Block, fill: Block) -> Block:
        return replace(operations.selected(operations.is_nan(own), fill, own), copy=own.copy)

    return mapped(filled, a.dtype, a, _number(filling, a.dtype))


def _clip(node: Node, operand: Operands) -> Piecewise:
    """A limit that is left out is the end of the type's range."""
    a = operand(0)
    ends = np.finfo(a.dtype) if a.dtype.kind == "f" else np.iinfo(a.dtype)
    for place, name, test in ((1, "min", np.greater), (2, "max", np.less)):
        given = node.operand(place) is not None
        limit = operand(place) if given else _number(node.attribute(name, getattr(ends, name)), a.dtype)
        a = _extreme(test, a, limit) if given or a.dtype.kind == "f" else a
    return a


def _bent(name: str, node: Node, operand: Operands) -> Piecewise:
    parameter = node.weights(1) if name == "power" else np.zeros(())
    if operand(0).dtype.kind != "f" or np.abs(parameter).max() > MAX_EXPONENT:
        raise Unfit
    return mapped(partial(operations.bent, name), operand(0).dtype, operand(0), of_constant(parameter))


def _best(sign: int, node: Node, operand: Operands) -> Piecewise:
    a, axis, last = operand(0), node.attribute("axis", 0), bool(node.attribute("select_last_index", 0))
    twins = of_constant(_twins(node.sources[0]).reshape(a.shape))
    return _reduced(node, partial(operations.best, sign, a.shape[axis], last), np.int64, axis, a, twins)


def _twins(wire: Wire, depth: int = 4) -> Indices:
    """A number for each element. Those share one that the same elementwise steps make of the same operands."""
    node, shape = wire.node, getattr(wire.value, "shape", ())
    if not (node and depth and node.proto.op_type in (*_OPERATIONS, "Abs", "Neg", "Cast", "Identity")):
        return np.arange(math.prod(shape)).reshape(shape)
    parts = [
        _twins(node.sources[at], depth - 1) if at in node.sources else np.unique_inverse(node.constant(at))[1]
        for at in range(len(node.operands))
    ]
    rows = np.column_stack([np.broadcast_to(each, shape).ravel() for each in parts])
    return np.unique(rows, axis=0, return_inverse=True)[1].reshape(shape)


def _look_up(node: Node, operand: Operands) -> Piecewise:
    """Gather, GatherND or ArrayFeatureExtractor, from a constant table. Only the last takes no index from the end."""
    operator, table, index = node.proto.op_type, node.constant(0), operand(1)
    axis = (-1 if operator == "ArrayFeatureExtractor" else node.attribute("axis", 0)) % table.ndim
    node.choice("batch_dims", 0)
    if operator == "ArrayFeatureExtractor":
        index = index.picked(index.layout.reshape((1, -1) if table.ndim == 1 else -1))
    if operator != "GatherND":
        table, index = np.moveaxis(table, axis, 0), index.picked(index.layout[..., None])
    lengths, rest = np.array(table.shape[: index.shape[-1]]), table.shape[index.shape[-1] :]
    index = categories.declared(node, index, lambda element: range(lengths[element % len(lengths)]))

    def entries(block: Block) -> Block:
        at: Indices = block.level.astype(np.int64).reshape(len(block.level), -1, len(lengths))
        outside = (at >= lengths) | (at < -lengths * (operator != "ArrayFeatureExtractor"))
        wild = ((block.wild | block.varies).reshape(at.shape) | outside).any(axis=-1)
        limits.WEIGHTS.check(wild.size * math.prod(rest))
        level = table[tuple(np.moveaxis(at % lengths, -1, 0))].reshape(len(at), -1)
        return Block(block.grid, level, wild.repeat(math.prod(rest), axis=1))

    result, rank = along_last(entries, table.dtype, [index], rest), len(index.shape) - 1
    return result.picked(np.moveaxis(result.layout, range(rank, rank + axis), range(axis)))


def _encoder(node: Node, operand: Operands) -> Piecewise:
    codes = node.operand(0)
    return categories.encoded(node, codes if isinstance(codes, Codes) else operand(0))


def _of_all(combine: Callable[[Piecewise, Piecewise], Piecewise]) -> Rule:
    return lambda node, operand: reduce(combine, map(operand, range(len(node.operands))))


_TESTS = {"Less": np.less, "LessOrEqual": np.less_equal, "Greater": np.greater, "GreaterOrEqual": np.greater_equal}
_OPERATIONS = {"Add": np.add, "Sum": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}

LOOK_UPS = ("Gather", "GatherND", "ArrayFeatureExtractor")
ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper", "OneHot")

RULES: dict[str, Rule] = {
    **{name: _of_all(partial(_compared, test)) for name, test in _TESTS.items()},
    **{name: partial(_arithmetic, operation) for name, operation in _OPERATIONS.items()},
    **dict.fromkeys(LOOK_UPS, _look_up),
    **dict.fromkeys(ENCODERS, _encoder),
    "And": _of_all(lambda a, b: _selected(a, b, a)),
    "Or": _of_all(lambda a, b: _selected(a, a, b)),
    "Xor": _of_all(partial(_compared, np.not_equal)),
    "Max": _of_all(partial(_extreme, np.greater)),
    "Min": _of_all(partial(_extreme, np.less)),
    "Not": lambda _, operand: _not(operand(0)),
    "Neg": lambda _, operand: _negated(operand(0)),
    "Abs": lambda _, operand: _extreme(np.greater, operand(0), _negated(operand(0))),
    "Relu": lambda _, operand: _extreme(np.greater, operand(0), _number(0, operand(0).dtype)),
    "IsNaN": lambda _, operand: mapped(operations.is_nan, bool, operand(0)),
    "Where": lambda _, operand: _selected(operand(0), operand(1), operand(2)),
    "Identity": lambda _, operand: operand(0),
    "Cast": lambda node, operand: _cast(operand(0), helper.tensor_dtype_to_np_dtype(node.attribute("to"))),
    "Binarizer": _binarizer,
    "Equal": _equal,
    "IsInf": _is_inf,
    "Sign": _sign,
    "ReduceSum": _count,
    "Scaler": _scaler,
    "Imputer": _imputer,
    "Clip": _clip,
    "Log": partial(_bent, "log"),
    "Pow": partial(_bent, "power"),
    "ArgMin": partial(_best, 1),
    "ArgMax": partial(_best, -1),
}
