"""The table from ONNX operator to the function that reads it."""

from contextlib import suppress
from functools import partial
from importlib import import_module

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from surefoot.errors import InputError
from surefoot.graph.onnx.node import STANDARD_DOMAINS, Node, Reader
from surefoot.graph.onnx.operators import (
    activations,
    arithmetic,
    categories,
    constants,
    heads,
    linear,
    steps,
    structure,
)
from surefoot.graph.onnx.piecewise.cells import Unfit
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Codes, IsMissing, Label, Value

FAMILIES = (linear, arithmetic, activations, structure, heads)
ON_DEMAND = {
    "curves": "Tanh Erf Softplus Exp Log Sqrt Reciprocal Pow Gelu Elu Selu Mul Div",
    "pooling": "MaxPool AveragePool GlobalMaxPool GlobalAveragePool ReduceSum ReduceMean ReduceMax ReduceMin",
    "trees": "TreeEnsembleClassifier TreeEnsembleRegressor TreeEnsemble",
}
"""Families that load only for a file with one of their operators, so that no other file's proof rests on them."""


def _read_on_demand(family: str, node: Node) -> Value | list[Value]:
    return import_module(f"{__name__}.{family}").READERS[node.proto.op_type](node)


READERS: dict[str, Reader] = {name: read for family in FAMILIES for name, read in family.READERS.items()}
READERS |= {name: partial(_read_on_demand, family) for family, names in ON_DEMAND.items() for name in names.split()}

SUPPORTED = (
    "Surefoot supports linear models, networks, tree ensembles and score tables, with their encoders, transforms and "
    "calibration."
)

ADVICE = {
    ("SVM",): "A linear kernel works as LinearSVC or LogisticRegression.",
    ("Normaliz", "LpNorm"): "BatchNormalization and scalers work, as they treat every sample alike.",
    ("LSTM", "GRU", "RNN", "Attention", "Einsum"): "Gemm, MatMul and Conv with constant weights work.",
    (
        "Floor",
        "Ceil",
        "Round",
        "Mod",
        "Sign",
    ): "Bins work as comparisons with their edges, as KBinsDiscretizer has them.",
    ("String", "TfIdf", "DictVec"): "Text works through OneHotEncoder, LabelEncoder or CategoryMapper.",
}
"""What would work instead, by parts of an operator's name."""


def read_node(node: Node) -> Value | list[Value]:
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
        raise InputError(f"loops, and branches that depend on the input, are not supported. Where works. {SUPPORTED}")
    if operator != "Dropout" and not node.sources:
        return [*constants.folded(node)]
    if any(isinstance(each, Label) for each in node.operands):
        return heads.read_relabelling(node)
    if operator != "Slice":
        _refuse_large_numbers(node)
    if found := heads.read_in_head(node) or categories.missing_text(node):
        return found
    if operator == "Cast" and node.attribute("to") == onnx.TensorProto.STRING:
        first = node.operand(0)
        return first if isinstance(first, Codes) else categories.spelt(node, steps.traced(node, node.sources[0]))
    if operator in steps.RULES and _is_piecewise(node):
        return _read_piecewise(node)
    if operator not in READERS:
        advice = (text for marks, text in ADVICE.items() if any(mark in operator for mark in marks))
        otherwise = "If it comes before or after the model, export the model without it."
        raise InputError(f"this operator is not supported. {next(advice, otherwise)} {SUPPORTED}")
    return READERS[operator](node)


def _refuse_large_numbers(node: Node) -> None:
    """Whole numbers are read as float64, which skips some from 2⁵³ on."""
    own = [each for each in node.proto.attribute if "int64" in each.name or each.t.data_type == each.t.INT64]
    listed = (np.asarray(to_array(each.t) if each.HasField("t") else [each.i, *each.ints]) for each in own)
    for numbers in (each for each in (*node.operands, *listed) if isinstance(each, np.ndarray)):
        if numbers.dtype.kind in "iu" and np.abs(numbers.astype(np.float64)).max(initial=0) >= 2**53:
            raise InputError("it holds a whole number of 2^53 or more, which is not supported.")


def _is_piecewise(node: Node) -> bool:
    """Whether the node makes steps, or goes on from some."""
    operator, first = node.proto.op_type, node.operand(0)
    if isinstance(first, IsMissing):
        return False
    if operator in steps.LOOK_UPS:
        return 1 in node.sources
    if operator == "Where":
        return 0 in node.sources
    if operator == "ArgMax":
        return isinstance(first, Piecewise) and node.proto.output[0] not in node.context.labels
    if operator not in READERS or any(isinstance(each, Piecewise) for each in node.operands):
        return True
    if operator == "Cast":
        return structure.cuts_to_whole(node)
    if operator == "Imputer":
        return not np.isnan(node.attribute("replaced_value_float", 0.0))
    whole = (
        isinstance(first, Tensor | np.ndarray) and first.dtype.kind == "i" and operator not in ("Identity", "Scaler")
    )
    return whole or (operator == "Div" and len(set(node.proto.input)) == 1)


def _read_piecewise(node: Node) -> Value | list[Value]:
    from surefoot.graph.onnx.piecewise.layers import on_one_category

    operator = node.proto.op_type
    for afresh in (False, True):
        with suppress(Unfit):
            result = steps.read(node, afresh)
            plain = result.dtype != object and all(on_one_category(block) for _, block in result.parts)
            return node.context.numbers(result) if plain and operator in steps.LOOK_UPS + steps.ENCODERS else result
        if operator in READERS and operator not in ("Where", "Imputer", "Cast", *steps.LOOK_UPS):
            return READERS[operator](node)
    raise InputError(
        "its result is not a piecewise function of one value, or a table over a few bins or categories. "
        "Compare with constants, and encode or look up only the input's own columns, bins or categories."
    )
