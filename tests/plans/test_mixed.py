"""Plans under networks with curves, against brute force through onnxruntime."""

from itertools import product

import numpy as np
import onnx
import pytest

from surefoot import Model, verify
from surefoot.plans.networks.incumbent import Incumbent
from tests.plans.test_trees import save_trees
from tests.plans.worlds import World, build, linear, numbers, random_world


def curved(model, folder, name, operator="Tanh"):
    """The model that was saved under this name, with another activation."""
    graph = onnx.load(folder / f"{name}.onnx")
    for node in graph.graph.node:
        node.op_type = operator if node.op_type == "Relu" else node.op_type
    onnx.save(graph, folder / f"{name}-curved.onnx")
    return Model.load(folder / f"{name}-curved.onnx", model.features)


class Sampled(World):
    """Its margins are the least that onnxruntime gives on a grid over the noise box."""

    def margin(self, point, delta):
        space, options = self.model.classifier.space, []
        for feature in self.model.features.features:
            value = point[feature.name]
            still = not feature.is_number or value in feature.codes
            if still or (self.noise == "changed" and value == self.person[feature.name]):
                options.append([value])
            else:
                (least, most), width = feature.range, delta * feature.noise_scale
                low, high = min(value, max(value - width, least)), max(value, min(value + width, most))
                options.append(np.linspace(low, high, 5))
        names = self.model.features.names
        scores = space.run(np.array([space.encode(dict(zip(names, each, strict=True))) for each in product(*options)]))
        return (scores[:, -1:] - scores[:, :-1]).min()


@pytest.mark.parametrize("seed", range(24))
def test_the_least_cost_is_that_of_brute_force(tmp_path, monkeypatch, seed):
    mixed = seed % 2 == 1
    if seed % 4 > 1:  # The local search finds most optima at once, which would hide a tree that drops plans.
        monkeypatch.setattr(Incumbent, "search_from", lambda *_: None)
    plain = random_world(tmp_path, seed, mixed)
    world = Sampled(curved(plain.model, tmp_path, f"{seed}-{mixed}", "Elu"), plain.person, plain.noise)
    result, least = world.model.generate(world.person, 0.02, optimal=True, noise=world.noise), world.least_cost(0.02)
    if least == np.inf:
        assert result.status == "none_exists"
    else:
        world.assert_is_plan(result)
        assert result.optimal
        assert result.cost == pytest.approx(least)


@pytest.mark.parametrize(("threshold", "expected"), [(3.5, {"a": 4, "b": 3}), (10.5, None)])
def test_a_plan_holds_in_trees_and_a_network_at_once(tmp_path, threshold, expected):
    network = build(tmp_path, linear([1, 2], -9.5), numbers("ab", type="integer"))
    trees = Model.load(save_trees(tmp_path / "t.onnx", [(0, threshold, [0, -1], [0, 1])], [0, 0], 2), network.features)
    result = network.generate([0, 0], 0.01, also=[trees], optimal=True)
    assert (result.status, result.point) == ("found" if expected else "none_exists", expected)
    assert result.optimal or not expected


def saturating(folder):
    """Yes where tanh(a / 4) + tanh(b / 4) > 1.2."""
    weights = [(np.eye(2) / 4, np.zeros(2)), *linear([1, 1], -1.2)]
    return curved(build(folder, weights, numbers("ab")), folder, "model")


def test_real_features_reach_the_optimum_that_calculus_gives(tmp_path):
    model, least = saturating(tmp_path), 2 * (4 * np.arctanh(0.6) + 0.1) / 10
    quick, best = (model.generate([0, 0], 0.01, optimal=optimal, certificate=True) for optimal in (False, True))
    assert least / 2 < quick.cost_lower_bound <= least < quick.cost < least * 1.02
    assert best.optimal
    assert best.cost_lower_bound <= least < best.cost
    assert verify(tmp_path / "model-curved.onnx", best.certificate).valid


def test_no_plan_is_proved_where_the_curves_saturate(tmp_path):
    result = saturating(tmp_path).generate([0, 0], 0.01, limits={"a": {"change": "none"}})
    assert (result.status, result.evidence) == ("none_exists", "proof")


def test_a_plan_holds_in_a_smooth_and_a_relu_model_at_once(tmp_path):
    smooth, plain = saturating(tmp_path), build(tmp_path, linear([1, 0], -6), numbers("ab"), name="plain")
    least = (6.1 + 4 * np.arctanh(1.2 - np.tanh(1.5)) + 0.1) / 10
    result = plain.generate([0, 0], 0.01, also=[smooth], optimal=True)
    assert result.optimal
    assert result.cost_lower_bound <= least < result.cost
