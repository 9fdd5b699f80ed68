"""Encoders inside the graph. The column that one reads becomes a category, which the network takes one-hot."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Node, Reader
from surefoot.graph.onnx.tensor import Tensor, constant, joined, value
from surefoot.graph.onnx.values import Codes, IsMissing


def as_codes(node: Node) -> Codes:
    """The first operand as columns of the input."""
    operand = node.operand(0)
    if isinstance(operand, Codes):
        return operand
    copied = node.numbers(0).copied_from()
    if copied is None or copied[0] != 0:
        raise InputError("only a column of the input can become a whole number or a category, not a computed value.")
    return Codes(copied[1].reshape(node.numbers(0).shape))


def _one_hot(node: Node, categories: list[str] | list[int]) -> list[Tensor]:
    """For each column that the node reads, which of the categories it holds."""
    if not categories or len(set(categories)) < len(categories):
        raise InputError("its categories must be distinct texts or whole numbers, and there must be some.")
    columns = as_codes(node).layout.ravel().tolist()
    for column in columns:
        if node.builder.categories.setdefault(column, tuple(categories)) != tuple(categories):
            raise InputError("it reads a column that another encoder gives other categories.")
        if any((column, category) in node.builder.imputed for category in categories):
            raise InputError("one of its categories is what an imputer takes for a missing value.")
    return [value(-1 - column, (len(categories),), np.dtype(np.float32)) for column in columns]


def read_one_hot_encoder(node: Node) -> Tensor:
    node.ignore("zeros")  # it says what an unknown category does, and no claim covers one
    categories = node.attribute("cats_strings", []) + node.attribute("cats_int64s", [])
    parts = _one_hot(node, categories)
    return joined(parts, np.arange(len(parts) * len(categories)).reshape(*as_codes(node).shape, -1))


def imputed(node: Node, condition: IsMissing) -> Codes:
    """The Where that fills in missing text. It changes no category that the graph knows."""
    if node.operand(2) is not condition.codes or node.constant(1).size != 1:
        raise InputError("a choice that depends on the input is supported only as an imputer of missing text.")
    node.builder.imputed.update((column, condition.marker) for column in condition.codes.layout.ravel().tolist())
    return condition.codes


def read_label_encoder(node: Node) -> Tensor | IsMissing:
    """Σ number[k] · hot[k], which is exact because only one category is hot."""
    node.ignore("default_int64", "default_float", "default_string")
    keys = node.attribute("keys_strings", []) + node.attribute("keys_int64s", [])
    if node.attribute("values_int64s") == [1] and node.attribute("default_int64") == 0:
        return IsMissing(as_codes(node), keys[0])
    whole = node.attribute("values_int64s") is not None
    numbers = node.listed_weights("values_int64s" if whole else "values_floats")
    if len(numbers) != len(keys):
        raise InputError("it must map texts or whole numbers to numbers.")
    zero, row = constant(np.zeros(1, dtype=np.int64 if whole else np.float32)), sparse.csr_array(numbers[None])
    parts = [replace(zero, terms=((hot.terms[0][0], row),)) for hot in _one_hot(node, keys)]
    return joined(parts, np.arange(len(parts)).reshape(as_codes(node).shape))


READERS: dict[str, Reader] = {"OneHotEncoder": read_one_hot_encoder, "LabelEncoder": read_label_encoder}
