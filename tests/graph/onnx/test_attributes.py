"""Operators over all their attributes, odd ones too: a file is refused, or onnxruntime and the specification agree."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from surefoot.errors import InputError
from tests.graph.onnx.graphs import assert_covered


def windows(g):
    attributes = {"kernel_shape": g.whole(1, 3, 2), "strides": g.whole(1, 4, 2)}
    mode = g.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    attributes |= {"pads": g.whole(0, 2, 4)} if mode == "NOTSET" else {"auto_pad": mode}
    return attributes | g.pick({}, {"dilations": g.whole(1, 2, 2)})


def padded(g):
    return g.pick(lambda: "x", lambda: g.Pad("x", [0, 0, *g.whole(0, 1, 2), 0, 0, *g.whole(0, 1, 2)]))()


def far(g):
    return g.pick(*range(-7, 8), 2**31 - 1, 2**63 - 1, -(2**63))


WINDOWS = {
    "Conv": lambda g: g.Conv(padded(g), g.normal(2, 4, *(a := windows(g))["kernel_shape"]), **a),
    "MaxPool": lambda g: g.MaxPool(padded(g), ceil_mode=g.pick(0, 1), **windows(g)),
    "AveragePool": lambda g: g.AveragePool(
        padded(g), ceil_mode=g.pick(0, 1), count_include_pad=g.pick(0, 1), **windows(g)
    ),
}
MOVERS = {
    "Pad": lambda g: g.Pad("x", g.whole(0, 7, 4), 1.5, [-2, 3], mode=g.pick("constant", "edge", "reflect", "wrap")),
    # The reference follows NumPy, and not the specification, where a backward slice starts before the axis.
    "Slice": lambda g: g.Slice("x", [max(far(g), -4)], [far(g)], [g.pick(1, -2, 2)], [g.pick(1, 2, -1, -3)]),
    "Split": lambda g: g.Split("x", axis=g.pick(1, 2, -1), num_outputs=(n := g.pick(2, 3)), results=n)[-1],
    "Gather": lambda g: g.Gather("x", g.rng.integers(-4, 4, g.pick((), (2,), (2, 2))), axis=g.pick(1, -1, -2)),
    "GatherElements": lambda g: g.GatherElements("x", g.rng.integers(-4, 4, (1, 4, 4, 6)), axis=g.pick(1, 2, -1)),
    "GatherND": lambda g: g.GatherND("x", g.rng.integers(-1, 1, (1, 2, g.pick(1, 2))), batch_dims=g.pick(0, 1)),
    "Transpose": lambda g: g.Transpose("x", **g.pick({}, {"perm": g.rng.permutation(4).tolist()})),
    "DepthToSpace": lambda g: g.DepthToSpace("x", blocksize=2, mode=g.pick("DCR", "CRD")),
    "SpaceToDepth": lambda g: g.SpaceToDepth("x", blocksize=g.pick(1, 2)),
    "Tile": lambda g: g.Tile("x", g.whole(1, 2, 4)),
    "Expand": lambda g: g.Expand("x", g.pick([1], [2, 1, 1, 1], [2, 1, 4, 1, 6])),
    "Flatten": lambda g: g.Mul(g.Flatten("x", axis=g.pick(*range(-4, 5))), g.normal(2, 1, 1)),
}


def readable(graph_of, build, count):
    for seed in range(count):
        graph = graph_of([1, 4, 4, 6], seed=seed, opset=[19, 22][seed % 2])
        graph.Neg(build(graph))
        try:
            yield graph, graph.read()
        except InputError as error:
            assert "node '" in str(error) or "no floating-point scores" in str(error)


@pytest.mark.parametrize("operator", WINDOWS)
def test_windows_that_load_are_onnxruntimes(graph_of, operator):
    assert sum(bool(assert_covered(graph)) for graph, _ in readable(graph_of, WINDOWS[operator], 40)) > 10


@pytest.mark.parametrize("operator", MOVERS)
def test_movers_that_load_follow_the_specification(graph_of, operator):
    point, loaded = np.arange(1, 97, dtype=np.float32), 0
    for graph, model in readable(graph_of, MOVERS[operator], 40 if operator in ("Pad", "Slice") else 6):
        [expected] = ReferenceEvaluator(graph.model()).run(None, {"x": point.reshape(graph.shape)})
        assert model.network(point) == pytest.approx(expected.ravel()), graph.constants
        loaded += 1
    assert loaded > 3
