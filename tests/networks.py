"""Small networks for tests, as layers and as ONNX files."""

from itertools import pairwise

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from surefoot.graph.layers import Affine, Network, Relu


def random_weights(seed, sizes):
    """A (weights, bias) pair for each layer of a fully connected network, exact in float32."""
    rng = np.random.default_rng(seed)
    return [
        (np.float32(rng.normal(size=(rows, columns)) / np.sqrt(columns)), np.float32(rng.normal(size=rows) * 0.3))
        for columns, rows in pairwise(sizes)
    ]


def as_network(pairs):
    layers = []
    for weights, bias in pairs:
        if layers:
            layers.append(Relu(len(layers)))
        weights, bias = np.array(weights, dtype=float), np.array(bias, dtype=float)
        layers.append(Affine(((len(layers), weights),), bias, np.abs(bias), roundings=weights.shape[1] + 2))
    return Network(np.shape(pairs[0][0])[1], tuple(layers))


def save_onnx(path, pairs, head=None):
    """Write Gemm and Relu nodes, then the operator `head` if one is named. Returns the path."""
    nodes, constants, value = [], [], "x"
    for index, (weights, bias) in enumerate(pairs):
        if index:
            nodes.append(helper.make_node("Relu", [value], [value := f"h{index}"]))
        constants += [
            numpy_helper.from_array(np.asarray(weights, dtype=np.float32), f"w{index}"),
            numpy_helper.from_array(np.asarray(bias, dtype=np.float32), f"b{index}"),
        ]
        nodes.append(helper.make_node("Gemm", [value, f"w{index}", f"b{index}"], [value := f"z{index}"], transB=1))
    if head:
        nodes.append(helper.make_node(head, [value], [value := "p"]))
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", np.shape(pairs[0][0])[1]])],
        [helper.make_tensor_value_info(value, TensorProto.FLOAT, ["N", len(pairs[-1][1])])],
        constants,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
