"""Small image models, and what onnxruntime alone says about them."""

import io

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from surefoot.claims.load import load_classifier
from surefoot.features.file import FeatureSet


def _save(path, nodes, constants, shape, outputs):
    graph = helper.make_graph(
        nodes,
        "pictures",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", *shape])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", outputs])],
        [numpy_helper.from_array(np.float32(array), name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def save_linear(path, shape, weights, bias):
    """Scores weights · flattened input + bias."""
    nodes = [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("Gemm", ["f", "w", "b"], ["y"], transB=1)]
    return _save(path, nodes, {"w": weights, "b": bias}, shape, len(bias))


def save_light_meter(path, shape=(3, 4, 4)):
    """Class 1 when the mean input is above 0.5, and else class 0."""
    size = np.prod(shape)
    return save_linear(path, shape, [np.zeros(size), np.full(size, 1 / size)], [0.5, 0])


def save_cnn(path, seed):
    """Three classes from 3 × 6 × 6 inputs: a convolution, max pooling and two dense layers."""
    rng = np.random.default_rng(seed)
    shapes = {"k": (4, 3, 3, 3), "c": (4,), "w": (8, 36), "b": (8,), "v": (3, 8), "d": (3,)}
    constants = {name: rng.normal(size=shape) * 0.3 for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Conv", ["x", "k", "c"], ["z"], pads=[1] * 4),
        helper.make_node("Relu", ["z"], ["h"]),
        helper.make_node("MaxPool", ["h"], ["p"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Flatten", ["p"], ["f"]),
        helper.make_node("Gemm", ["f", "w", "b"], ["g"], transB=1),
        helper.make_node("Relu", ["g"], ["r"]),
        helper.make_node("Gemm", ["r", "v", "d"], ["y"], transB=1),
    ]
    grey = scores(_save(path, nodes, constants, (3, 6, 6), 3), np.full((1, 3, 6, 6), 0.3))[0]
    return _save(path, nodes, constants | {"d": constants["d"] - grey}, (3, 6, 6), 3)


def classifier_of(path, **image):
    return load_classifier(path, FeatureSet.from_mapping({"image": image}) if image else None)


def scores(path, inputs):
    session = onnxruntime.InferenceSession(str(path))
    return session.run(None, {session.get_inputs()[0].name: np.float32(inputs)})[0]


def classes_under(path, levels, lights):
    """The class of an 8-bit picture under each (α, β), for an NCHW model."""
    planes = levels.transpose(2, 0, 1) / 255
    return scores(path, [np.clip(alpha * planes + beta, 0, 1) for alpha, beta in lights]).argmax(axis=1)


def file_of(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, kind, **options)
    return buffer.getvalue()
