"""Reasons and notices for tree ensembles on a small grid, where every point can be tried."""

from itertools import combinations, product

import numpy as np
import pytest
from onnx import TensorProto, helper, save
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier

from surefoot import Model, verify
from surefoot.features.file import FeatureSet

GRID = np.array(list(product(range(7), repeat=4)), dtype=np.float32)


def load(path, features):
    return Model.load(path, FeatureSet.from_mapping({"model": {"favourable": "1"}, "feature": features}))


@pytest.mark.parametrize("seed", range(3))
def test_enough_protection_and_bands_match_the_grid(tmp_path, seed):
    """Noise reaches the next whole number and no threshold beyond it. The last feature is protected."""
    rng, path = np.random.default_rng(seed), tmp_path / "trees.onnx"
    score = GRID @ [1, 1, -1, 0.3] + rng.normal(0, 1, len(GRID))
    trees = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(GRID, (score > 3).astype(int))
    path.write_bytes(to_onnx(trees, GRID[:1]).SerializeToString())
    features = [{"name": f"x{at}", "type": "integer", "range": [0, 6], "protected": at == 3} for at in range(4)]
    model, approved = load(path, features), trees.predict(GRID) == 1
    people, typical = (
        [dict(zip(model.features.names, row, strict=True)) for row in GRID.tolist()],
        np.median(GRID[approved], 0),
    )

    def decisions(low, high):
        return set(approved[((low <= GRID) & (high >= GRID)).all(axis=1)])

    for person in rng.permutation(GRID[~approved])[:6]:
        mixtures = (
            (size, np.where(np.isin(range(4), chosen), typical, person))
            for size in range(4)
            for chosen in combinations(range(3), size)
        )
        smallest = next((size for size, point in mixtures if decisions(point - 1, point + 1) == {True}), None)
        result = model.reasons(person, people, 1 / 6, certificate=True)
        assert (result.enough and len(result.enough), result.reason) == (smallest, None)
        assert result.depends_on_protected is (True in decisions([*person[:3], 0], [*person[:3], 6]))
        assert verify(path, result.protected.certificate) and (smallest is None or verify(path, result.certificate))
        plan = model.generate(person, 0.05, bands=True, certificate=True)
        ends = np.array([plan.bands.get(name, [value, value]) for name, value in plan.point.items()])
        assert decisions(*ends.T) == {True} and plan.certificate["claim"]["bands"] == plan.bands


@pytest.mark.parametrize("missing_is_refused", [True, False])
@pytest.mark.parametrize("age", [40, None])
def test_a_missing_value_is_one_of_a_protected_features_values(tmp_path, age, missing_is_refused):
    """One split refuses ages up to 10, which lie outside the range, and may send a missing age that way too."""
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        **{"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3},
        **{"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [10.0, 0.0, 0.0]},
        **{"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]},
        nodes_missing_value_tracks_true=[int(missing_is_refused), 0, 0],
        **{"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0], "target_weights": [-1.0, 1.0]},
    )
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1])] for name in "xy"]
    opsets, path = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)], tmp_path / "tree.onnx"
    save(helper.make_model(helper.make_graph([node], "tree", *ends), opset_imports=opsets, ir_version=8), path)
    feature = {"name": "age", "range": [18, 99], "protected": True, "missing": True}
    model = Model.load(path, FeatureSet.from_mapping({"model": {"target_range": [0, 2]}, "feature": [feature]}))
    result = model.reasons([age], [{"age": 30}], certificate=True)
    assert result.depends_on_protected is missing_is_refused and verify(path, result.protected.certificate)
    assert not missing_is_refused or (result.counterexample["age"] is None) is (age is not None)
