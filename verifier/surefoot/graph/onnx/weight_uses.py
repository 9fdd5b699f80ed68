"""Which constants of a graph are weights, and so drift.

They are the constants of a matrix product, a convolution, a linear model, a table or a PRelu, a constant added to a
product or to a sum that holds one, the scale and shift of a batch normalisation, and a tree's leaf values. First
products that only feed a tree ensemble are preprocessing. So is a plain list, such as quantiles, that is looked up
before other weights; and one that is looked up after them is calibration.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.onnx.graph import names_read, needed_nodes
from surefoot.graph.onnx.node import describe
from surefoot.graph.onnx.operators.steps import ENCODERS, LOOK_UPS
from surefoot.graph.onnx.operators.structure import MOVERS
from surefoot.graph.onnx.source import defined, inside
from surefoot.graph.onnx.values import Constant


class Use(NamedTuple):
    """A constant enters at this place of the node, as a weight of the `operator`: a later one, if it is `fitted`."""

    node: onnx.NodeProto
    at: int
    operator: str
    fitted: bool

    @property
    def name(self) -> str:
        return self.node.input[self.at]


_PRODUCTS = ("Gemm", "MatMul", "Conv")
_OPERANDS = dict.fromkeys(_PRODUCTS, (0, 1, 2)) | {
    "BatchNormalization": (1, 2),
    "PRelu": (1,),
    **dict.fromkeys(LOOK_UPS, (0,)),
}
_LIST_LOOK_UPS = ("Gather", "ArrayFeatureExtractor")
_WEIGHTED = (*_PRODUCTS, "Linear", "TreeEnsemble")
_FITTING = (*MOVERS, "Identity", "Slice", "Cast", "CastLike")
_PASSING = (*_FITTING, "Concat", "Pad", "Dropout", "Neg", "If")
_HANDING_ON = (*_PASSING, "Where", "FeatureVectorizer")
_SUMS, _FACTORS = ("Add", "Sub", "Sum", "Mean"), ("Mul", "Div")
_IN_BRANCHES = ("Identity", "Squeeze", "Unsqueeze", "Constant", "If")
_FOLD = "Export it with its constants folded, or leave drift out."
_MODELS = ("Linear", "TreeEnsemble")
_WHOLE = (*_PASSING, *_SUMS, *_FACTORS, "ReduceSum", "Where", "Abs", "Clip", "Min", "Max", "Relu", "Imputer")
"""What makes whole numbers of whole numbers, without comparing them in a way that shows."""


def drop_unused_nodes(graph: onnx.GraphProto) -> None:
    needed = {name for node in needed_nodes(graph) for name in node.output if name}
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]


def _numbers_read(node: onnx.NodeProto) -> list[str]:
    """The names of which the node takes more than the shape or the type."""
    if node.op_type in ("Shape", "Size", "CastLike"):
        return list(node.input[: node.op_type == "CastLike"])
    own = set().union(*map(defined, inside(node, onnx.GraphProto)))
    return [name for name in names_read(node) if name not in own]


def drifting_tensors(
    graph: onnx.GraphProto, uses: Sequence[Use], arrays: Mapping[str, Constant]
) -> dict[str, Constant]:
    """Those of the `arrays` that enter at the `uses` which are neither indices nor plain lists beside other weights."""
    chained = _chained_to_weights(graph)
    kept = [use for use in uses if use.fitted or use.node.output[0] not in chained or not _is_list(use, arrays)]
    others = [use for use in kept if arrays[use.name].dtype not in (np.float32, np.float64)]
    if cast := [use.node for use in others if use.fitted or use.operator not in LOOK_UPS]:
        raise InputError(
            f"drift cannot move the whole numbers, texts or float16 of {describe(cast[0])}. {_FOLD}", "drift"
        )
    _refuse_whole_weights(graph, {use.node.output[0] for use in others})
    tables = {use.name for use in kept} - {use.name for use in others}
    return {name: own for name, own in arrays.items() if name in tables}


def _is_list(use: Use, arrays: Mapping[str, Constant]) -> bool:
    operator, table = use.operator, arrays[use.name]
    one_row = table.ndim <= 1 or (operator != "Gather" and table.size == table.shape[-1])
    return operator in _LIST_LOOK_UPS and one_row


def weights_in_use(graph: onnx.GraphProto) -> tuple[list[onnx.NodeProto], list[Use]]:
    """The nodes that compute constants; and each node and place at which a constant enters as a weight.

    A constant may first be `fitted` to the shape or the type of a tensor, and then drifts where it enters that node.
    """
    constant, fitted = {"", *(tensor.name for tensor in graph.initializer)}, dict[str, onnx.NodeProto]()
    products, unbiased, drifting = set[str](), set[str](), set[str]()
    only_trees, folded, uses = _only_for_trees(graph), [], list[Use]()
    readers = Counter(name for node in graph.node for name in _numbers_read(node))
    later = {name for node in graph.node for name in node.output if name}
    for node in graph.node:
        if later.intersection(names_read(node)):
            raise InputError("drift needs each node listed after those that it reads. Export it again.", "drift")
        later.difference_update(node.output)
        operator, given = node.op_type, constant | fitted.keys()
        read = set(_numbers_read(node))
        if (operator.startswith(_MODELS) and given >= read) or not _only_reshapes(node, given):
            raise InputError(f"drift cannot reach into {describe(node)}. {_FOLD}", "drift")
        if constant.issuperset(node.input) and constant >= read:
            constant.update(node.output)
            folded.append(node)
        elif given >= read:
            fitted |= dict.fromkeys(node.output, node)
        elif drifting & read or operator.startswith((*_MODELS, "PRelu")) or not only_trees.issuperset(node.output):
            if operator in _PRODUCTS and not given.intersection(node.input[:2]):
                raise InputError(f"drift needs weights that are plain constants. {_FOLD}", "drift")
            after_product = bool(products & read) and operator in _HANDING_ON + _SUMS
            awaits_bias = bool(unbiased & read) and operator in _HANDING_ON + _FACTORS
            if operator in (*_PRODUCTS, "LinearRegressor", "LinearClassifier") or after_product or awaits_bias:
                products.update(node.output)
            if (operator in _PRODUCTS and not any(node.input[2:])) or awaits_bias:
                unbiased.update(node.output)
            if operator.startswith(_WEIGHTED) or drifting & read:
                drifting.update(node.output)
            chosen = range(len(node.input)) if after_product and operator in _SUMS else _OPERANDS.get(operator, ())
            places = (at for at, name in enumerate(node.input) if at in chosen and name and name in given)
            uses += (_entering(node, at, fitted, readers) for at in places)
    return folded, uses


def _only_reshapes(node: onnx.NodeProto, given: set[str]) -> bool:
    """Whether all branches of the node, if it has any, hand on the same one tensor; or only what is `given`."""
    if any(inner.op_type not in _IN_BRANCHES for inner in inside(node, onnx.NodeProto)):
        return False
    branches, handed = list(inside(node, onnx.GraphProto)), set[frozenset[str]]()
    outer = set(_numbers_read(node)) - given
    for branch in branches:
        read = {name for inner in needed_nodes(branch) for name in names_read(inner)}
        handed.add(frozenset(outer & read.union(each.name for each in branch.output)))
    return not branches or not outer or (len(node.output) == len(outer) == 1 and handed == {frozenset(outer)})


def _only_for_trees(graph: onnx.GraphProto) -> set[str]:
    """The names that lead nowhere but into ensembles, and by affine steps alone."""
    elsewhere = {output.name for output in graph.output}
    for node in reversed(graph.node):
        affine = node.op_type in (*_PRODUCTS, *_PASSING, *_SUMS, *_FACTORS, "Scaler", "Imputer", "FeatureVectorizer")
        if not node.op_type.startswith("TreeEnsemble") and (not affine or elsewhere.intersection(node.output)):
            elsewhere.update(_numbers_read(node))
    return {name for node in graph.node for name in node.output} - elsewhere


def _refuse_whole_weights(graph: onnx.GraphProto, whole: set[str]) -> None:
    """Whole numbers that become floats or are compared, as a scorecard's points are, cannot be moved by a share."""
    for node in graph.node:
        operator = node.op_type
        read = [] if operator in ENCODERS else node.input[:1] if operator in LOOK_UPS else _numbers_read(node)
        to_floats = operator == "CastLike" or any(each.name == "to" and each.i in (1, 11) for each in node.attribute)
        keeps = operator in _WHOLE and not to_floats
        if whole.intersection(read) and not keeps:
            raise InputError(
                f"drift cannot move the whole numbers of {describe(node)}. Export them as floats.", "drift"
            )
        if whole.intersection(read):
            whole.update(node.output)


def _chained_to_weights(graph: onnx.GraphProto) -> set[str]:
    """The names that lead to a product, a linear model or an ensemble, or come from one."""
    before, after, weighing = set[str](), set[str](), set[str]()
    varying = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    for node in graph.node:
        if varying.intersection(read := _numbers_read(node)):
            varying.update(node.output)
            weighing.update(node.output if node.op_type.startswith(_WEIGHTED) else ())
        if weighing.intersection(node.output) or after.intersection(read):
            after.update(node.output)
    for node in reversed(graph.node):
        if weighing.intersection(node.output) or before.intersection(node.output):
            before.update(_numbers_read(node))
    return before | after


def _entering(node: onnx.NodeProto, at: int, fitted: Mapping[str, onnx.NodeProto], readers: Counter[str]) -> Use:
    """Where the plain constant behind this operand enters. From there it has no other use, and stays a float."""
    user, cast = node, False
    while node.input[at] in fitted:
        shared, node, at = readers[node.input[at]] > 1, fitted[node.input[at]], 0
        rounds = any(each.name == "to" and each.i not in (1, 11) for each in node.attribute)
        rounds |= cast and node.op_type == "CastLike"  # to a type that is not known here, and then to another
        cast |= node.op_type.startswith("Cast")
        if shared or rounds or node.op_type not in _FITTING:
            raise InputError(f"drift needs plain constants as the weights of {describe(user)}. {_FOLD}", "drift")
    return Use(node, at, user.op_type, node is not user)
