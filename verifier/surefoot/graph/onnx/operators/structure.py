"""Operators that only move numbers, or change their type.

onnxruntime itself says where each number goes: the node is run on tensors that hold their own indices. So every
attribute of every opset has the meaning that it has when the file is run.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import helper

from surefoot.errors import InputError
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.inputs import INPUT_TYPES, type_name
from surefoot.graph.onnx.node import Node, Reader
from surefoot.graph.onnx.operators.categories import imputed
from surefoot.graph.onnx.operators.steps import traced
from surefoot.graph.onnx.piecewise.tensor import Piecewise, gathered, of_constant
from surefoot.graph.onnx.tensor import Indices, Tensor, constant, converted, joined
from surefoot.graph.onnx.values import Codes, Constant, IsMissing, Scores, Value


def moved(node: Node, places: Sequence[int] = (0,)) -> list[Value]:
    """The node's results, when the operands at `places` hold its data and the others are constants."""
    check_move(node)
    places = [place for place in places if node.operand(place) is not None]
    operands = [
        None if place in places or operand is None else node.constant(place)
        for place, operand in enumerate(node.operands)
    ]
    count = 0
    for place in places:
        shape = _data(node, place).shape
        limits.ELEMENTS.check(count + math.prod(shape))  # so float32 holds every index exactly
        operands[place] = np.arange(count + 1, count + 1 + math.prod(shape), dtype=np.float32).reshape(shape)
        count += math.prod(shape)
    # Counting from 1 lets the zeros of padding come out as NOTHING.
    node.moves.extend((places, np.asarray(result.astype(np.int64) - 1)) for result in node.run(operands))
    return [_piecewise(node, *move) or _picked(node, *move) for move in node.moves]


def _data(node: Node, place: int) -> Constant | Tensor | Piecewise | Codes | Scores:
    operand = node.operand(place)
    return operand if isinstance(operand, np.ndarray | Piecewise | Codes | Scores) else node.numbers(place)


def _piecewise(node: Node, places: Sequence[int], indices: Indices) -> Piecewise | None:
    """What is piecewise stays so, unless it is joined with numbers that vary with something else."""
    own = [each for each in node.operands if isinstance(each, Piecewise)]
    if not own or np.any(indices < 0):
        return None
    views = [traced(node, node.sources[at]) if at in node.sources else of_constant(node.constant(at)) for at in places]
    arguments = set().union(*(each.arguments for each in own))
    parts = [
        each for each in views if each and (each.arguments <= arguments or each.is_steps or each.dtype.kind != "f")
    ]
    return gathered(parts, indices) if len(parts) == len(places) else None


def _picked(node: Node, places: Sequence[int], indices: Indices) -> Value:
    parts = [_data(node, place) for place in places]
    alike = [part for part in parts if isinstance(part, Codes | Scores)]
    kinds = {part.computation if isinstance(part, Scores) else None for part in alike}
    shares = any(isinstance(each, Scores) and each.shares for each in parts)
    whole = not shares or (len(parts) == 1 and sorted(indices.ravel()) == list(range(alike[0].layout.size)))
    if len(alike) == len(parts) and len(kinds) == 1 and whole and np.all(indices >= 0):
        return replace(alike[0], layout=np.asarray(np.concatenate([part.layout.ravel() for part in alike])[indices]))
    return joined([node.numbers(place) for place in places], indices)


def read_dropout(node: Node) -> Value:
    node.ignore("ratio", "seed")
    computed = (name for each, _ in node.context.read if each.proto.op_type != "Constant" for name in each.proto.output)
    if set(computed).intersection(filter(None, node.proto.input[1:])) or node.sources.keys() - {0}:
        raise InputError("onnxruntime may take its computed ratio or mode for its data. Export those as constants.")
    if node.operand(2) is not None and node.constant(2).any():
        raise InputError("it is in training mode. Export the model in evaluation mode.")
    return _data(node, 0)


def for_one_sample(node: Node) -> Node:
    """A file with a fixed batch size may spell that size out in a new shape, but one sample is being read."""
    batch = node.context.batch
    if node.proto.op_type != "Reshape" or node.is_constant(0) or batch <= 1:
        return node
    shape = node.constant(1).copy()
    if shape.size and shape[0] > 0 and shape[0] % batch == 0:
        shape[0] //= batch
    return replace(node, operands=(node.operand(0), shape))


def check_move(node: Node) -> None:
    operator = node.proto.op_type
    if operator == "Slice" and node.operand(4) is not None:
        if any((node.constant(4) < 0) & np.isin(node.constant(2), [2**31 - 1, 2**63 - 1])):
            raise InputError("onnxruntime and the ONNX specification differ on a backward slice to that end.")
    elif operator == "Squeeze" and (node.operand(1) is not None or node.proto.attribute) and not node.axes():
        raise InputError("onnxruntime and ONNX's reference differ on an empty list of axes. Name the axes.")


def read_where(node: Node) -> list[Value]:
    condition = node.operand(0)
    return [imputed(node, condition)] if isinstance(condition, IsMissing) else moved(node, (1, 2))


def read_pad(node: Node) -> list[Value]:
    """The filling is one more number to move. Before opset 11 it is an attribute, and so stands in for index 0."""
    filling = node.listed_weights("value", [0.0]).item()
    if not filling:
        return moved(node, (0, 2))
    tensor = node.tensor(0)
    if node.choice("mode", "constant", "edge", "reflect") != "constant":
        return moved(node)
    blank = helper.make_node("Pad", node.proto.input, node.proto.output, pads=node.attribute("pads"))
    [indices] = replace(node, proto=blank).run([(tensor.indices + 1).astype(np.float32)])
    return [joined([constant(np.array([filling], dtype=tensor.dtype)), tensor], indices.astype(np.int64))]


def read_feature_vectorizer(node: Node) -> Tensor:
    parts = [converted(node.numbers(place), np.dtype(np.float32)) for place in range(len(node.operands))]
    sizes = [part.size for part in parts]
    if node.attribute("inputdimensions") != sizes:
        raise InputError(f"inputdimensions must be the sizes of its inputs, {sizes}.")
    return joined(parts, np.arange(sum(sizes))[None])


def read_shape(node: Node) -> Constant:
    return np.array(_data(node, 0).shape[node.attribute("start", 0) : node.attribute("end")], dtype=np.int64)


def read_cast_like(node: Node) -> Value:
    """Only the type of its second operand counts, so that must not become a layer."""
    like = node.operand(1)
    like = like.logits if isinstance(like, Scores) else like
    if not isinstance(like, np.ndarray | Tensor | Piecewise):
        raise InputError("it takes its type from text or from a sum of probabilities. Export it as a Cast.")
    if node.is_constant(0):
        return node.run([node.constant(0), np.zeros(1, dtype=like.dtype)])[0]
    return _cast(node, helper.np_dtype_to_tensor_dtype(like.dtype))


def cuts_to_whole(node: Node) -> bool:
    """Whether a Cast gives whole numbers or truth values, and is more than a widening."""
    dtype, operand = np.dtype(INPUT_TYPES.get(node.attribute("to"), object)), node.operand(0)
    return dtype.kind in "ib" and not (isinstance(operand, Tensor) and np.can_cast(operand.dtype, dtype))


def _cast(node: Node, target: int) -> Value:
    node.ignore("saturate", "round_mode")  # both are for 8-bit floats only
    operand, dtype = node.operand(0), np.dtype(INPUT_TYPES.get(target, object))
    if isinstance(operand, IsMissing) and dtype.kind == "b":
        return operand
    if isinstance(operand, Scores) and dtype.kind == "f":
        widened = operand.widened or operand.logits.dtype == np.float32
        return replace(operand, logits=converted(operand.logits, dtype), widened=widened)
    if dtype.kind == "f":
        return converted(node.numbers(0), dtype)
    if dtype.kind == "O" or not np.can_cast(node.numbers(0).dtype, dtype):
        raise InputError(f"a cast to {type_name(target)} is not supported. Export the model in float32 or float64.")
    return replace(node.numbers(0), dtype=dtype)


MOVERS = (
    *("Flatten", "Transpose", "Squeeze", "Unsqueeze", "Split", "Gather", "GatherElements", "GatherND"),
    *("Reshape", "Expand", "Tile", "DepthToSpace", "SpaceToDepth", "ArrayFeatureExtractor"),
)

READERS: dict[str, Reader] = {
    **dict.fromkeys(MOVERS, moved),
    "Identity": lambda node: _data(node, 0),
    "Dropout": read_dropout,
    "Slice": moved,
    "Concat": lambda node: moved(node, range(len(node.operands))),
    "Where": read_where,
    "Pad": read_pad,
    "FeatureVectorizer": read_feature_vectorizer,
    "Shape": read_shape,
    "Size": lambda node: np.array(math.prod(_data(node, 0).shape), dtype=np.int64),
    "Cast": lambda node: _cast(node, node.attribute("to")),
    "CastLike": read_cast_like,
}
