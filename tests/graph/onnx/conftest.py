from functools import partial

import pytest

from tests.graph.onnx.graphs import Graph


@pytest.fixture
def graph_of(tmp_path):
    return partial(Graph, tmp_path)
