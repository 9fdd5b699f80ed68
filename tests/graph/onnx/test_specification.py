"""ONNX's own node tests: a file is refused, or read as the specification's expected results say."""

import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases

from surefoot.errors import InputError
from surefoot.graph.onnx import read_onnx
from surefoot.graph.onnx.operators import READERS
from tests.graph.onnx.test_heads import HEADS


def cases_of_supported_operators():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in node_cases.collect_testcases(None) if case.model.graph.node[0].op_type in READERS]


def test_the_node_tests_of_onnx(tmp_path):
    agreed, differed = [], []
    for case in cases_of_supported_operators():
        (data, *constants), (expected, *_) = case.data_sets[0] if case.data_sets[0][0] else ([None], [None])
        if not all(isinstance(each, np.ndarray | np.generic) for each in (data, expected, *constants)):
            continue
        if data.size > 1000 and "ceil_mode_is_True" not in case.name:  # the large ones only repeat the small ones
            continue
        graph = case.model.graph
        names = [each.name for each in graph.input[1:]]
        graph.initializer.extend(map(numpy_helper.from_array, map(np.asarray, constants), names))
        del graph.input[1:], graph.output[1:]
        onnx.save(case.model, tmp_path / "m.onnx")
        try:
            model = read_onnx(tmp_path / "m.onnx")
        except InputError:
            continue
        if model.classes:
            logits = model.network(data.reshape(-1, model.network.inputs))
            same = np.array_equal(logits[np.arange(len(logits)), expected.ravel()], logits.max(axis=1))
            (agreed if same else differed).append(case.name)
        elif data.dtype.kind in "fi" and np.isfinite(data).all() and not any(each.categories for each in model.columns):
            read = HEADS[model.head](model.network(data.reshape(-1, model.network.inputs))).ravel()
            read = model.gain * read + model.shift
            same = read.size == expected.size and np.allclose(read, expected.ravel(), rtol=1e-3, atol=1e-4)
            (agreed if same else differed).append(case.name)
    assert not differed
    assert len(agreed) > 200
