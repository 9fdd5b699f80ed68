"""What follows the logits: probabilities, maps from class to score, and labels."""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from surefoot.errors import InputError
from surefoot.graph.file import Head
from surefoot.graph.onnx.node import Node, Reader, describe
from surefoot.graph.onnx.operators import categories
from surefoot.graph.onnx.operators.linear import linear_model
from surefoot.graph.onnx.tensor import converted, negated
from surefoot.graph.onnx.values import Label, Scores, Total, Value, as_scores, in_order, unmirrored

POST_TRANSFORMS: dict[str, Head] = {"NONE": "none", "LOGISTIC": "sigmoid", "SOFTMAX": "softmax"}


def read_sigmoid(node: Node) -> Scores:
    logits = node.tensor(0)
    return Scores(logits, "sigmoid", logits.indices, describe(node.proto))


def read_softmax(node: Node) -> Scores:
    """Before opset 13, a softmax runs over `axis` and all later axes; since then, over `axis` alone."""
    logits = node.tensor(0)
    axis = node.attribute("axis", 1 if node.opset < 13 else -1)
    _check_spans_all(math.prod(logits.shape[axis:]) if node.opset < 13 else logits.shape[axis], logits.size)
    head: Head = "softmax" if node.proto.op_type == "Softmax" else "log_softmax"
    return Scores(logits, head, logits.indices, describe(node.proto))


def read_linear_classifier(node: Node) -> list[Value]:
    node.ignore("multi_class")  # it records how the model was trained
    head = POST_TRANSFORMS[node.choice("post_transform", *POST_TRANSFORMS)]
    texts = node.attribute("classlabels_strings")
    classes = np.array(texts, dtype=object) if texts else np.array(node.attribute("classlabels_ints", []))
    intercepts = node.listed_weights("intercepts")
    if len(intercepts) != len(classes) or len(classes) < 2:
        raise InputError("it needs coefficients and an intercept for each class, as skl2onnx writes them.")
    logits = linear_model(node, node.listed_weights("coefficients"), intercepts)
    scores = Scores(logits, head, logits.indices, describe(node.proto))
    return [Label(scores, node.proto.output[1], classes), logits if head == "none" else scores]


def read_in_head(node: Node) -> Scores | Total | None:
    """The node's result, if that is still a head's own probabilities, or the sum that they are to be divided by."""
    operator, scores, second = node.proto.op_type, node.operand(0), node.operand(1)
    if operator == "Reciprocal" or (operator == "Div" and _is_one(scores)):
        return _spelt_sigmoid(node)
    if operator == "Sub" and _is_one(scores) and isinstance(second, Scores) and second.head == "sigmoid":
        inexact = second.normalised or np.any(second.layout < 0)  # 1 − (1 − p) is not p
        return None if inexact else replace(second, layout=~second.layout + np.zeros_like(scores, np.int64))
    if not isinstance(scores, Scores) or scores.keys:
        return None
    if scores.head == "log_softmax":
        return replace(scores, head="softmax", from_log=True) if operator == "Exp" else None
    if operator == "Abs":
        return scores
    if scores.normalised:  # each further division would round them again
        return None
    whole = scores.layout.size >= max(scores.logits.size, 2)
    if operator == "ReduceSum" and whole and node.attribute("keepdims", 1) and node.axes():
        node.ignore("noop_with_empty_axes")
        axes = normalize_axis_tuple(node.axes(), len(scores.shape))
        return Total(scores) if math.prod(scores.shape[at] for at in axes) == scores.layout.size else None
    if operator == "Normalizer" and node.attribute("norm") == "L1":
        _check_spans_all(scores.shape[-1], max(scores.layout.size, scores.logits.size))
        scores = replace(scores, logits=converted(scores.logits, np.dtype(np.float32)))  # all that it can give
    elif not (operator == "Div" and isinstance(second, Total) and second.scores is scores):
        return None
    if scores.head == "softmax" and sorted(scores.layout.ravel()) != list(range(scores.logits.size)):
        raise InputError("it does not sum each class once. Export all of them.")
    paired = unmirrored(in_order(scores)).size == 1
    if not paired and np.any(scores.layout < 0):
        raise InputError("it divides by a sum of 1 − σ, which rounding can make negative. Export it as σ of −z.")
    pair = tuple(scores.layout.ravel().tolist()) if paired else ()
    return replace(scores, normalised=True, pair=pair)  # a softmax stays as it is, and sigmoids keep their order


def _is_one(value: Value | None) -> bool:
    return isinstance(value, np.ndarray) and value.size == 1 and value.item() == 1


def _spelt_sigmoid(node: Node) -> Scores | None:
    """1 / (1 + exp(z)) is σ(−z), and its three roundings are within the error of a sigmoid's kernel."""
    [wire] = node.sources.values()
    total = wire.node
    if not total or total.proto.op_type != "Add" or not any(map(_is_one, total.operands)):
        return None
    power = next(iter(total.sources.values())).node
    if not power or power.proto.op_type != "Exp" or isinstance(power.operand(0), Scores):
        return None
    shape = np.broadcast_shapes(*(getattr(each, "shape", ()) for each in node.operands))
    logits = negated(power.tensor(0))
    return Scores(logits, "sigmoid", logits.indices.reshape(shape), describe(node.proto))


def read_zip_map(node: Node) -> Scores:
    scores = _scores(node)
    keys = tuple(node.attribute("classlabels_strings", []) + node.attribute("classlabels_int64s", []))
    if len(keys) != scores.layout.size:
        raise InputError(f"it has {len(keys)} labels for {scores.layout.size} scores. Export the model again.")
    if scores.logits.dtype == np.float64 and scores.logits.precision == np.float64:
        raise InputError("onnxruntime cannot run a ZipMap of float64. Export with options={'zipmap': False}.")
    return replace(scores, keys=keys)


def read_arg_max(node: Node) -> Label:
    node.ignore("keepdims", "select_last_index")  # a tie is nobody's class, whichever the file names
    scores = _scores(node)
    _check_spans_all(scores.shape[node.attribute("axis", 0)], scores.layout.size)
    return Label(scores, node.proto.input[0], np.arange(scores.layout.size))


def read_relabelling(node: Node) -> Label:
    """A look-up or a cast of the label, found by running the node on each class. One label has no order to change."""
    place, label = next((place, each) for place, each in enumerate(node.operands) if isinstance(each, Label))
    operator = node.proto.op_type
    if operator not in ON_LABELS:
        raise InputError("this operator is not supported on a label. Votes work as soft ones, which sum the scores.")
    if operator in RESHAPES and len(node.sources) == 1 and not place:
        node.ignore(*node.unhandled())
        return label
    if operator in RESHAPES or (len(node.operands) > 1 and (place != 1 or node.constant(0).ndim != 1)):
        raise InputError("a label can only choose from a list of classes.")
    if operator in ("LabelEncoder", "CategoryMapper"):
        categories.keys_of(node, label.classes.dtype == object)
    each = label.classes[:, None] if operator == "GatherND" else label.classes
    [classes] = node.run([each if at == place else node.constant(at) for at in range(len(node.operands))])
    return replace(label, classes=classes.reshape(label.classes.shape))


def _scores(node: Node) -> Scores:
    operand = node.operand(0)
    return operand if isinstance(operand, Scores) else as_scores(node.tensor(0))


def _check_spans_all(spanned: int, size: int) -> None:
    if spanned != size or size < 2:
        raise InputError(
            f"it runs over {spanned} of a sample's {size} scores, not over all of two or more. Check its axis."
        )


READERS: dict[str, Reader] = {
    "Sigmoid": read_sigmoid,
    "Softmax": read_softmax,
    "LogSoftmax": read_softmax,
    "LinearClassifier": read_linear_classifier,
    "ZipMap": read_zip_map,
    "ArgMax": read_arg_max,
}

RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
ON_LABELS = (*RESHAPES, "Cast", "Gather", "GatherND", "ArrayFeatureExtractor", "LabelEncoder", "CategoryMapper")
