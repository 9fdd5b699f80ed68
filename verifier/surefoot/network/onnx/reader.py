"""Read a chain of fully connected layers."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from scipy import sparse

from surefoot.errors import InputError
from surefoot.network.file import Column, Head, ModelFile
from surefoot.network.layers import Affine, Floats, Layer, Network, Relu


def read_onnx(path: str | Path) -> ModelFile:
    path = Path(path)
    try:
        data = path.read_bytes()
        model = onnx.load(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except Exception as error:
        raise InputError(f"{path.name} cannot be read as an ONNX file: {error}") from error
    constants = {each.name: numpy_helper.to_array(each).astype(np.float64) for each in model.graph.initializer}
    entry = session.get_inputs()[0]
    shape = tuple(entry.shape[1:])
    size = inputs = int(np.prod(shape))
    layers: list[Layer] = []
    head: Head = "none"
    for node in model.graph.node:
        kind, attributes = node.op_type, {each.name: helper.get_attribute_value(each) for each in node.attribute}
        operands = [constants[name] for name in node.input[1:] if name in constants]
        if kind in ("Gemm", "MatMul") and operands:
            weights = np.ascontiguousarray(operands[0] if attributes.get("transB") else operands[0].T)
            bias = operands[1].ravel() if len(operands) > 1 else np.zeros(len(weights))
            layers.append(Affine(((len(layers), weights),), bias, np.abs(bias), size + 2))
            size = len(bias)
        elif kind in ("Add", "Sub", "Mul", "Div") and operands:
            if not layers or isinstance(layers[-1], Relu):
                same = sparse.eye_array(size, format="csr")
                layers.append(Affine(((len(layers), same),), np.zeros(size), np.zeros(size), 1))
            last, value = layers.pop(), np.broadcast_to(operands[0].ravel(), size)
            assert isinstance(last, Affine)
            if kind in ("Add", "Sub"):
                bias = last.bias + (value if kind == "Add" else -value)
                last = replace(last, bias=bias, bias_size=last.bias_size + np.abs(value))
            else:
                scale = value if kind == "Mul" else 1 / value
                terms = tuple((at, sparse.diags_array(scale, format="csr") @ each) for at, each in last.terms)
                last = replace(last, terms=terms, bias=last.bias * scale, bias_size=last.bias_size * np.abs(scale))
            layers.append(replace(last, roundings=last.roundings + 2))
        elif kind == "Relu":
            layers.append(Relu(len(layers)))
        elif kind in ("Sigmoid", "Softmax") and node == model.graph.node[-1]:
            head = "sigmoid" if kind == "Sigmoid" else "softmax"
        elif kind not in ("Flatten", "Identity"):
            raise InputError(f"{path.name}: node {node.name!r} uses the unsupported operator {kind}.")

    def run(points: Floats) -> Floats:
        rows = np.asarray(points, dtype=np.float32).reshape(-1, 1, *shape)
        return np.array([session.run(None, {entry.name: row})[0].ravel() for row in rows], dtype=np.float64)

    network, digest = Network(inputs, tuple(layers)), hashlib.sha256(data).hexdigest()
    return ModelFile(path.name, network, head, (Column(),) * inputs, shape, None, digest, {}, run)
