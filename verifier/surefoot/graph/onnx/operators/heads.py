"""What follows the logits: probabilities, maps from class to score, and labels."""

import math
from dataclasses import replace

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.file import Head
from surefoot.graph.onnx.node import Node, Reader, describe, misplaced_head
from surefoot.graph.onnx.operators.linear import linear_model
from surefoot.graph.onnx.values import Label, Scores, Total, Value, as_scores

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


def read_complement(node: Node) -> Scores:
    """1 − p, for the probability of a sigmoid."""
    scores, one = _probabilities(node, 1), node.weights(0)
    if scores.head != "sigmoid" or scores.normalised or one.size != 1 or one.item() != 1:
        raise misplaced_head(scores)
    return replace(scores, layout=~scores.layout + np.zeros(one.shape, dtype=np.int64))


def read_shares(node: Node) -> Scores:
    """Dividing by the sum leaves a softmax as it is, and keeps the order of sigmoids."""
    scores, total = _probabilities(node), node.operand(1)
    if total is None:
        if node.attribute("norm") != "L1":
            raise InputError("only norm = 'L1' is supported.")
        _check_spans_all(scores.shape[-1], max(scores.layout.size, scores.logits.size))
    elif not isinstance(total, Total) or total.scores is not scores:
        raise misplaced_head(scores)
    return replace(scores, normalised=True)


def read_total(node: Node) -> Total:
    """The first half of a Normalizer, as float64 exports spell it out."""
    scores = _probabilities(node)
    node.choice("keepdims", 1)
    node.choice("noop_with_empty_axes", 0)
    _check_spans_all(math.prod(scores.shape[at] for at in node.axes()), max(scores.layout.size, scores.logits.size))
    return Total(scores)


def _probabilities(node: Node, place: int = 0) -> Scores:
    scores = node.operand(place)
    if not isinstance(scores, Scores) or scores.head not in ("sigmoid", "softmax"):
        raise misplaced_head(next(each for each in node.operands if isinstance(each, Scores)))
    return scores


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
    if node.proto.op_type in RESHAPES:
        node.ignore(*node.unhandled())
        return label
    if node.proto.op_type in ("Gather", "ArrayFeatureExtractor") and (place != 1 or node.constant(0).ndim != 1):
        raise InputError("a label can only choose from a list of classes.")
    [classes] = node.run([label.classes if at == place else node.constant(at) for at in range(len(node.operands))])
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

SCORE_READERS: dict[str, Reader] = {
    "Sub": read_complement,
    "Normalizer": read_shares,
    "Abs": _probabilities,
    "ReduceSum": read_total,
    "Div": read_shares,
}

RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
ON_LABELS = (*RESHAPES, "Cast", "Gather", "ArrayFeatureExtractor", "LabelEncoder")
