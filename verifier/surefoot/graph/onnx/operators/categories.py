"""Encoders inside the graph. A column that one reads as it is becomes a category, which the network takes one-hot."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from surefoot.errors import InputError
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.node import Node
from surefoot.graph.onnx.piecewise.cells import Argument, Array, Block, Grid, Mask, Unfit
from surefoot.graph.onnx.piecewise.tensor import Piecewise, along_last, gathered, of_blocks
from surefoot.graph.onnx.values import Codes, IsMissing

DEFAULTS = {
    TensorProto.FLOAT: "default_float",
    TensorProto.INT64: "default_int64",
    TensorProto.STRING: "default_string",
}


def _category(node: Node, column: int, values: Iterable[Any]) -> tuple[Grid, tuple[Any, ...]]:
    """The grid and the values of a column. The first node to read it as a category says which it takes."""
    known = node.builder.categories.setdefault(column, tuple(values))
    if not known or len(set(known)) < len(known) or not all(isinstance(each, str | int) for each in known):
        raise InputError("its categories must be distinct texts or whole numbers, and there must be some.")
    if any(isinstance(each, int) and abs(each) >= 2**53 for each in known):
        raise InputError("one of its categories is a whole number of 2^53 or more, which is not supported.")
    if any((column, str(each)) in node.builder.imputed for each in known):
        raise InputError("one of its categories is what an imputer takes for a missing value.")
    return {Argument(-1 - column): np.arange(len(known))}, known


def _texts(node: Node, codes: Codes, keys: list[Any]) -> Piecewise:
    blocks, numbers = [], [int(key) for key in keys if re.fullmatch(r"-?\d{1,18}", str(key))]
    for column in codes.layout.ravel().tolist():
        grid, known = _category(node, column, numbers if column in node.builder.spelt else keys)
        blocks.append(Block(grid, np.array([[str(each)] for each in known], object), np.zeros((len(known), 1), bool)))
    return of_blocks(blocks, codes.shape, np.dtype(object))


def declared(node: Node, operand: Piecewise, values: Callable[[int], Iterable[Any]]) -> Piecewise:
    """The operand, with the columns of the input that it holds as categories, of the `values` for each element.

    A whole number that is moved or clipped on its way takes the values that lead to those.
    """
    indices, blocks = np.arange(operand.layout.size), list[Block]()
    for own, block in operand.parts:
        moved = operand.dtype.kind == "i" and block.lines is not None
        for place, element in enumerate(own) if (block.copy or moved) and not block.argument.source else ():
            one, wanted = block.chosen(np.array([place])), list(values(element))
            if not block.copy:
                shifts = np.unique(one.as_lines()[1][one.varies]).astype(np.int64)
                tried = np.unique(np.subtract.outer(wanted, shifts))
                wanted = tried[np.isin(_at(one, tried)[0], wanted)].tolist()
            grid, known = _category(node, block.argument.unit, wanted)
            if 0 < block.copy <= max(abs(int(each)) for each in known):
                raise InputError("its categories are too large for a cast on their way. Encode the column as it is.")
            level, wild = (np.array(known)[:, None], np.zeros((len(known), 1), bool)) if block.copy else _at(one, known)
            indices[element] = len(indices) + len(blocks)
            blocks.append(Block(grid, level.astype(operand.dtype).reshape(-1, 1), wild.reshape(-1, 1)))
    return gathered([operand, of_blocks(blocks, (len(blocks),), operand.dtype)], indices.reshape(operand.shape))


def _at(block: Block, numbers: Any) -> tuple[Array, Mask]:
    """One function's results for some numbers, and which of them are not known."""
    ranks = block.argument.rank(numbers)
    unknown = block.wild | np.isnan(block.as_lines()[4])
    return block.at(ranks, np.zeros_like(ranks)), unknown[
        block.grid[block.argument].searchsorted(ranks, "right") - 1, 0
    ]


def spelt(node: Node, operand: Piecewise | None) -> Codes:
    """Columns of whole numbers that are cast to text, for an encoder."""
    if (
        not operand
        or operand.dtype.kind != "i"
        or not all(each.copy > 10**18 and not each.argument.source for _, each in operand.parts)
    ):
        raise InputError("a cast to text works only on whole numbers of the input, as they are.")
    columns = np.array([next(iter(block.grid), Argument(0)).unit for block in operand.blocks])[operand.owners]
    node.builder.spelt.update(columns.ravel().tolist())
    return Codes(columns)


def keys_of(node: Node, text: bool) -> list[Any]:
    """The values that an encoder knows. NaN is no category."""
    if node.proto.op_type == "OneHot":
        node.choice("axis", -1)
        limits.ELEMENTS.check(depth := int(node.constant(1).item()))
        return list(range(depth))
    if node.attribute("values_tensor") and node.attribute("default_tensor") is None:
        kind = DEFAULTS.get(node.attribute("values_tensor").data_type)
        if any(each.name.startswith("default_") and each.name != kind for each in node.proto.attribute):
            raise InputError("onnxruntime ignores its default, which has another type. Give it a default_tensor.")
    names = ("cats_strings", "keys_strings", "cats_int64s", "keys_int64s", "keys_floats")
    lists = [*map(node.attribute, names[:: 1 if text else -1]), node.attribute("keys_tensor")]
    if not (keys := next((each for each in lists if each), None)):
        raise InputError("it lists no keys. Export it at ai.onnx.ml opset 2 or later.")
    keys = keys if isinstance(keys, list) else numpy_helper.to_array(keys).tolist()
    if len(set(keys)) < len(keys):
        raise InputError("it lists a key twice, and onnxruntime and the ONNX specification take different ones.")
    return [int(key) if isinstance(key, float) and key % 1 == 0 else key for key in keys if key == key]


def encoded(node: Node, operand: Piecewise | Codes) -> Piecewise:
    """onnxruntime itself encodes every value that the operand can take."""
    keys = keys_of(node, isinstance(operand, Codes) or operand.dtype == object)
    if isinstance(operand, Piecewise) and operand.dtype != object and isinstance(keys[0], str):
        raise InputError("its input cannot hold the categories of its encoder. Export the model again.")
    operand = _texts(node, operand, keys) if isinstance(operand, Codes) else declared(node, operand, lambda _: keys)
    if not operand.is_steps:
        raise Unfit

    def known(block: Block) -> Any:
        return ~block.wild if operand.dtype == object else ~block.wild & np.isfinite(block.level)

    values = np.unique(np.concatenate([block.level[known(block)] for _, block in operand.parts]))
    if node.proto.op_type == "OneHot" and np.any((values % 1 != 0) | (values < 0) & (node.opset < 11)):
        raise InputError("onnxruntime and the ONNX specification differ on a fractional or negative index. Cast it.")
    limits.WEIGHTS.check(len(values) * len(keys) * node.proto.op_type.startswith("OneHot"))
    [results] = node.run([values.astype(operand.dtype), *map(node.constant, range(1, len(node.operands)))])

    def entries(block: Block) -> Block:
        level = results[values.searchsorted(block.level).clip(max=len(values) - 1)].reshape(len(block.level), -1)
        return Block(block.grid, level, ~known(block).repeat(math.prod(results.shape[1:]), axis=1))

    return along_last(entries, results.dtype, [replace(operand, layout=operand.layout[..., None])], results.shape[1:])


def missing_text(node: Node) -> IsMissing | None:
    """The LabelEncoder by which an imputer asks whether a text is missing, if that is what the node is."""
    codes = node.operand(0)
    if not isinstance(codes, Codes) or node.attribute("values_int64s") != [1] or node.attribute("default_int64") != 0:
        return None
    return IsMissing(codes, *node.attribute("keys_strings"))


def imputed(node: Node, condition: IsMissing) -> Codes:
    """The Where that fills in missing text. It changes no category that the graph knows."""
    if node.operand(2) is not condition.codes or node.constant(1).size != 1:
        raise InputError("a choice of text is supported only as an imputer of missing text.")
    for column in condition.codes.layout.ravel().tolist():
        if condition.marker in map(str, node.builder.categories.get(column, ())):
            raise InputError("what it takes for a missing value is one of an encoder's categories.")
        node.builder.imputed.add((column, condition.marker))
    return condition.codes
