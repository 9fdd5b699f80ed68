"""The table from ONNX operator to the function that reads it."""

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.onnx.node import STANDARD_DOMAINS, Node, Reader
from surefoot.graph.onnx.operators import (
    activations,
    arithmetic,
    categories,
    curves,
    heads,
    linear,
    pooling,
    structure,
    trees,
)
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.values import Label, Scores, Value

FAMILIES = (linear, arithmetic, activations, curves, pooling, structure, categories, heads, trees)
READERS: dict[str, Reader] = {name: read for family in FAMILIES for name, read in family.READERS.items()}

SUPPORTED = (
    "Surefoot supports piecewise linear networks: Gemm, MatMul, Conv, pooling, BatchNormalization, Add, Sub, Mul and "
    "Div, operators that only move numbers, Relu, LeakyRelu, PRelu and Clip, and a final Sigmoid or Softmax. "
    "Train the model with ReLU activations."
)


def reader_for(node: Node) -> Reader:
    operator = node.proto.op_type
    if any(mark in operator.lower() for mark in ("quantize", "qlinear", "integer", "nbits")):
        raise InputError("quantised models are not supported. Export the model in float32.")
    if node.proto.domain not in (*STANDARD_DOMAINS, "ai.onnx.ml"):
        raise InputError(
            f"operators of the domain {node.proto.domain!r} are not supported. "
            "Export the model with standard operators, and without optimising it for one runtime."
        )
    if operator.startswith(("Random", "Bernoulli", "Multinomial")):
        raise InputError("its result is random. Export the model in evaluation mode.")
    if any(inside(node.proto, onnx.GraphProto)):
        raise InputError(f"loops, and branches that depend on the input, are not supported. {SUPPORTED}")
    if operator != "Dropout" and all(each is None or isinstance(each, np.ndarray) for each in node.operands):
        return _fold
    if operator in heads.SCORE_READERS and any(isinstance(each, Scores) for each in node.operands):
        return heads.SCORE_READERS[operator]
    on_label = any(isinstance(each, Label) for each in node.operands)
    if operator not in (heads.ON_LABELS if on_label else READERS):
        raise InputError(f"this operator is not supported{' on a label' * on_label}. {SUPPORTED}")
    return heads.read_relabelling if on_label else READERS[operator]


def _fold(node: Node) -> list[Value]:
    """A node of constants has the value that onnxruntime gives it, rounding included."""
    return [*node.run([each if isinstance(each, np.ndarray) else None for each in node.operands])]
