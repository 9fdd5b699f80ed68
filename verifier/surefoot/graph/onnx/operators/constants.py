"""Nodes whose operands are all constants. They have the value that onnxruntime gives them, rounding included."""

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Node
from surefoot.graph.onnx.operators import arithmetic, structure
from surefoot.graph.onnx.operators.windows import read_windows
from surefoot.graph.onnx.values import Constant

PLAIN = {
    *structure.MOVERS,
    *("Constant", "ConstantOfShape", "Identity", "Shape", "Size", "Cast", "CastLike", "Concat", "Slice", "Where"),
    *("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Sqrt", "Reciprocal", "MatMul", "Gemm", "Equal", "Not"),
}
"""What exporters leave unfolded. On any other operator, onnxruntime must agree with ONNX's reference."""

SLOW, MOST_SLOW_NUMBERS = ("Pool", "Conv", "Resize", "Sample", "Tree", "Roi", "Scatter", "Col2Im"), 2**12
"""Parts of the names of operators for which the reference loops over the numbers."""

OF_EACH, OF_MIDDLE = 1e-4, 1e-5
"""Tolerances, as shares of a result and of the results' median size. Only another meaning is looked for."""


def folded(node: Node) -> list[Constant]:
    operator = node.proto.op_type
    if operator in ("Add", "Sub", "Mul", "Div"):
        arithmetic.check_kept(node, int(operator in ("Mul", "Div")))
    structure.check_move(node)
    if node.attribute("auto_pad", "").startswith("SAME") and operator in ("Conv", "MaxPool", "AveragePool", "LpPool"):
        kernel = node.constant(1).shape[2:] if operator == "Conv" else tuple(node.attribute("kernel_shape"))
        read_windows(node, node.constant(0).shape[2:], kernel)
    operands = [each if isinstance(each, np.ndarray) else None for each in node.operands]
    results = node.run(operands)
    if operator not in PLAIN and not _as_specified(node, operands, results):
        raise InputError("onnxruntime and ONNX's reference do not agree on it. Export it with its constants folded.")
    return results


def _as_specified(node: Node, operands: list[Constant | None], results: list[Constant]) -> bool:
    from onnx.reference import ReferenceEvaluator

    proto, feeds = node.proto, {name: each for name, each in zip(node.proto.input, operands, strict=True) if name}
    numbers = sum(each.size for each in (*operands, *results) if each is not None)
    if numbers > MOST_SLOW_NUMBERS and any(mark in proto.op_type for mark in SLOW):
        raise InputError("it is too large to be checked. Export it with its constants folded.")
    opsets = {each.domain: each.version for each in node.context.model.opset_import}
    inputs, outputs = ([onnx.ValueInfoProto(name=each) for each in own if each] for own in (feeds, proto.output))
    graph = onnx.GraphProto(node=[proto], input=inputs, output=outputs)
    try:
        expected = ReferenceEvaluator(graph, opsets=opsets).run(None, feeds)
    except Exception:  # its errors share no base class
        return False
    named = (each for name, each in zip(proto.output, results, strict=True) if name)
    return all(_alike(own, np.asarray(other)) for own, other in zip(named, expected, strict=True))


def _alike(own: Constant, other: Constant) -> bool:
    if own.shape != other.shape or own.dtype.kind != "f":
        return np.array_equal(own, other)
    sizes = np.abs(own[np.isfinite(own)])
    middle = np.quantile(sizes, 0.5, method="lower") if sizes.size else 0
    return np.allclose(own, other, OF_EACH, OF_MIDDLE * middle, equal_nan=True)
