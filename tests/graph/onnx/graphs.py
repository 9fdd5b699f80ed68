"""Small ONNX graphs, written node by node, and their comparison with onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from surefoot.graph.cover import cover_of
from surefoot.graph.layers import Relu
from surefoot.graph.onnx import read_onnx

ML_OPERATORS = {
    *("Scaler", "Imputer", "LinearClassifier", "LinearRegressor", "Normalizer", "ZipMap", "OneHotEncoder"),
    *("LabelEncoder", "ArrayFeatureExtractor", "FeatureVectorizer", "CategoryMapper", "Binarizer"),
    *("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble"),
}


class Graph:
    """`graph.Relu("x")` adds a node and returns its result's name. Operands that are not names become constants."""

    def __init__(self, folder, shape, opset=17, dtype=np.float32, seed=0):
        self.path, self.shape, self.opset, self.dtype = folder / "model.onnx", shape, opset, dtype
        self.ml = 2
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs = [], [], []
        self.input("x", shape, dtype)

    def __getattr__(self, operator):
        def add(*operands, results=1, domain="ai.onnx.ml" if operator in ML_OPERATORS else "", **attributes):
            name = f"{operator.lower()}{len(self.nodes)}"
            outputs = [f"{name}_{place}" for place in range(results)]
            inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
            self.nodes.append(helper.make_node(operator, inputs, outputs, name, domain=domain, **attributes))
            return outputs if results > 1 else outputs[0]

        return add

    def input(self, name, shape, dtype):
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(self.dtype) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def normal(self, *shape):
        return self.rng.normal(size=shape)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def whole(self, low, high, count):
        return self.rng.integers(low, high + 1, count).tolist()

    def dense(self, operand, inputs, outputs):
        return self.Gemm(operand, self.normal(inputs, outputs), self.normal(outputs))

    def model(self, *outputs):
        names = outputs or self.nodes[-1].output[:1]
        results = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", self.ml)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def read(self, *outputs):
        onnx.save(self.model(*outputs), self.path)
        return read_onnx(self.path)

    def run(self, points, optimise=True, output=0):
        """onnxruntime's own result for each row, on the file as last read."""
        session = session_for(self.path, optimise)
        shape = [1 if isinstance(length, str) else length for length in self.shape]
        rows = [session.run(None, {"x": row.astype(self.dtype).reshape(shape)})[output] for row in points]
        return np.array([np.ravel(row) for row in rows])


def session_for(path, optimise=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def worst_error(network, points):
    """How far the float cover lets each output of a run be from the real one."""
    values, errors = network.values(points), [np.zeros_like(points)]
    for layer in network.layers:
        if isinstance(layer, Relu):
            errors.append(errors[layer.source] * (values[layer.source] + errors[layer.source] > 0))
            continue
        cover = cover_of(layer, covered=True)
        error = cover.rate * layer.bias_size + cover.underflow
        for source, weights in layer.terms:
            sizes = np.abs(values[source]) + errors[source]
            error = error + (abs(weights) @ (cover.rate * sizes + errors[source]).T).T
            error = error + cover.underflow * (sizes.sum(axis=1)[:, None] + abs(weights).sum(axis=1))
        errors.append(error)
    return errors[-1]


def assert_covered(graph, points=None):
    """onnxruntime, with and without its optimisations, stays within the float cover of the network as read."""
    model = graph.read()
    if points is None:
        points = graph.normal(12, model.network.inputs) * 10.0 ** graph.rng.integers(-2, 3, size=(12, 1))
    exact, allowed = model.network(points), worst_error(model.network, points)
    for computed in (graph.run(points), graph.run(points, optimise=False), model.run(points)):
        assert computed.shape == exact.shape
        assert np.all(np.abs(computed - exact) <= allowed)
    return model
