"""Curves as read, against onnxruntime's kernels."""

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.graph.curves import Curve, Smooth
from tests.curves import POSITIVE, PRODUCTS, SPELLINGS
from tests.graph.onnx.graphs import Graph, session_for

WIDTH = 37


def arguments():
    """Dense where kernels change their formula, and of every size."""
    rng = np.random.default_rng(0)
    sizes = 10.0 ** rng.uniform(-38, 30, 2000 * WIDTH) * rng.choice([-1, 1], 2000 * WIDTH)
    spans = [rng.uniform(-reach, reach, 4000 * WIDTH) for reach in (1, 6, 20, 110)]
    return np.concatenate([*spans, sizes, np.zeros(WIDTH)]).astype(np.float32).reshape(-1, WIDTH)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_onnxruntime_keeps_within_half_of_the_allowance(tmp_path, spelling):
    graph = Graph(tmp_path, ["n", WIDTH], opset=20)
    graph.Neg(graph.Neg(SPELLINGS[spelling](graph, "x")))  # at the very end, it might be a head
    network, points = graph.read().network, arguments()
    [curve] = [layer for layer in network.layers if isinstance(layer, Curve)]
    assert curve.name == spelling.split(",")[0]
    read = points.astype(float)
    scale = {"elu, selu": 1.05070102214813232, "power, quotient": 3}.get(spelling, 1)
    exact, allowed = scale * curve(read), scale * curve.allowance(read)
    bounded = np.isfinite(allowed)
    assert bounded.mean() > 0.4
    for optimise in (False, True):
        [computed] = session_for(graph.path, optimise).run(None, {"x": points})
        assert np.all(np.abs(computed[bounded] - exact[bounded]) <= allowed[bounded] / 2)


@pytest.mark.parametrize("spelling", PRODUCTS)
def test_a_product_that_is_no_known_curve_is_read_as_it_stands(tmp_path, spelling):
    graph = Graph(tmp_path, [1, 5], opset=20)
    PRODUCTS[spelling](graph, "x")
    network, points = graph.read().network, 3 * graph.normal(20, 5)
    assert not {"gelu", "silu"} & {layer.name for layer in network.layers if isinstance(layer, Smooth)}
    assert np.allclose(network(points), graph.run(points), atol=1e-5)


def test_a_float64_softplus_is_refused(tmp_path):
    graph = Graph(tmp_path, [1, 1], opset=18, dtype=np.float64)
    graph.Softplus("x")
    with pytest.raises(InputError, match="which overflows"):
        graph.read()
    assert graph.run(np.array([[750.0]])) == np.inf


def test_each_element_may_have_its_own_exponent(tmp_path):
    graph = Graph(tmp_path, [1, 3])
    graph.Pow("x", [0.5, -1.0, 2.5])
    assert np.allclose(graph.read().network(np.array([4.0, 4.0, 4.0])), [2, 0.25, 32])


@pytest.mark.parametrize("spelling", sorted(POSITIVE))
def test_nothing_is_allowed_outside_the_domain(tmp_path, spelling):
    graph = Graph(tmp_path, [1, 1])
    SPELLINGS[spelling](graph, "x")
    [curve] = [layer for layer in graph.read().network.layers if isinstance(layer, Curve)]
    with np.errstate(all="ignore"):
        outline = curve.outline(np.array([-1e-3]), np.ones(1), np.ones(1), covered=True)
        assert not np.isfinite(outline.most - outline.least).any()


@pytest.mark.parametrize(
    ("words", "write"), [("exponents beyond", lambda g: g.Pow("x", 100.0)), ("alpha", lambda g: g.Elu("x", alpha=9.0))]
)
def test_parameters_beyond_the_tested_ones_are_refused(tmp_path, words, write):
    graph = Graph(tmp_path, [1, 2])
    write(graph)
    with pytest.raises(InputError, match=words):
        graph.read()
