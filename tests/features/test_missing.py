"""Missing values, through the command line. The model approves when income − debt > 10.5, and imputes a debt of 25."""

import io
import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from surefoot import InputError, Model, verify
from surefoot.features.file import parse_features
from surefoot.inputs.draft import draft_features
from surefoot.inputs.tables import read_rows
from tests.networks import save_onnx
from tests.service.cli.running import invoke, json_rows

FEATURES = """model = {classes = ["no", "yes"], favourable = "yes"}
feature = [{name = "income", range = [0, 100], step = 1}, {name = "debt", range = [0, 100], step = 1}]
rule = [{require = "debt <= 2 * income"}]
"""


def save_imputing(path, debt=25.0):
    model = onnx.load(save_onnx(path, [([[1, -1]], [100]), ([[1]], [-110.5])]))
    model.graph.node[0].input[0] = "filled"
    fill = {"imputed_value_floats": [40.0, debt], "replaced_value_float": np.nan}
    model.graph.node.insert(0, onnx.helper.make_node("Imputer", ["x"], ["filled"], domain="ai.onnx.ml", **fill))
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, path)
    return path


@pytest.fixture
def model(tmp_path):
    (tmp_path / "f.toml").write_text(FEATURES)
    return Model.load(save_imputing(tmp_path / "m.onnx"), tmp_path / "f.toml")


@pytest.mark.parametrize("nothing", [None, np.nan, pd.NA, "", "NA"])
def test_a_missing_value_gets_no_noise(model, nothing):
    assert model.check({"income": 38, "debt": nothing}, 0.02).verdict == "robust"
    assert model.check({"income": 38, "debt": 25}, 0.02).verdict == "not_robust"


def test_a_counterexample_misses_it_too_and_flips_the_file(model, tmp_path):
    result = model.check({"income": 37, "debt": None}, 0.02, certificate=True)
    assert result.counterexample["debt"] is None
    feed = {"x": np.array([[result.counterexample["income"], np.nan]], dtype=np.float32)}
    assert onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feed)[0] <= 0
    assert verify(tmp_path / "m.onnx", json.loads(json.dumps(result.certificate, allow_nan=False)))
    bracket = model.radius({"income": 37, "debt": None})
    assert bracket.proved == pytest.approx(0.015, abs=2e-4) and bracket.counterexample["debt"] is None


def test_a_plan_leaves_it_missing(model, tmp_path):
    plan = model.generate({"income": 10, "debt": None}, 0.02, optimal=True, certificate=True)
    assert (plan.point, plan.cost) == ({"income": 38, "debt": None}, pytest.approx(0.28))
    assert verify(tmp_path / "m.onnx", plan.certificate)
    plan.certificate["claim"]["point"]["debt"] = 25.0
    assert not verify(tmp_path / "m.onnx", plan.certificate)
    stuck = model.generate({"income": 10, "debt": None}, 0, limits={"income": {"max_change": 5}}, certificate=True)
    assert stuck.status == "none_exists" and verify(tmp_path / "m.onnx", stuck.certificate)
    even_if = model.generate({"income": 70, "debt": None}, 0.02, kind="semifactual", certificate=True)
    assert even_if.point == {"income": 38, "debt": None} and verify(tmp_path / "m.onnx", even_if.certificate)


def test_models_that_impute_differently_share_no_plan(model, tmp_path):
    with pytest.raises(InputError, match="fill it in differently"):
        model.generate({"income": 10, "debt": None}, 0.02, also=save_imputing(tmp_path / "other.onnx", 60.0))


def test_it_is_imputed_after_the_callers_scaling(tmp_path):
    scaled = parse_features('feature = [{name = "income"}, {name = "debt", offset = 100, scale = 4}]')
    model = Model.load(save_imputing(tmp_path / "m.onnx"), scaled)
    assert [model.decide([income, None]) for income in (35, 36)] == ["0", "1"]


def test_it_is_refused_unless_both_files_take_it(model, tmp_path):
    strict = replace(model.features, features=tuple(replace(one, missing=False) for one in model.features.features))
    with pytest.raises(InputError, match="debt is empty"):
        Model.load(tmp_path / "m.onnx", strict).decide([1, None])
    wishful = parse_features('feature = [{name = "a", missing = true}]')
    with pytest.raises(InputError, match="neither imputes"):
        Model.load(save_onnx(tmp_path / "plain.onnx", [([[1]], [0])]), wishful)


def test_an_audit(model, tmp_path):
    (tmp_path / "people.csv").write_text("id,income,debt\n1,10,\n2,10,\n3,10,\n4,10,20\n5,10,20\n")
    (tmp_path / "plans.csv").write_text("id,income,debt\n1,38,\n2,37,\n3,60,5\n4,60,\n5,,\n")
    files = tmp_path / "plans.csv", "--originals", tmp_path / "people.csv", "--features", tmp_path / "f.toml"
    run = invoke("audit", tmp_path / "m.onnx", *files, "--delta", 0.02, "--repair", "--out", tmp_path / "out")
    assert run.exit_code == 1, run.output
    rows = json_rows((tmp_path / "out/results.jsonl").read_text())
    assert [row["causes"] for row in rows] == [[], ["fragile"], ["unreachable"], ["unreachable"], ["not_found"]]
    assert rows[1]["repair"]["point"] == {"income": 38, "debt": None}
    assert verify(tmp_path / "m.onnx", tmp_path / "out")


@pytest.mark.parametrize(("table", "rows"), [("income,debt\n,\n1,2\n", 2), ("id,income,debt\n,,\n7,1,2\n", 1)])
def test_a_row_of_empty_cells_is_a_person_unless_it_lacks_its_id(model, table, rows):
    found = list(read_rows(io.BytesIO(table.encode()), model.features))
    assert [row.point["debt"] for row in found] == [None, 2][-rows:]


def test_trees_take_a_missing_value_down_its_own_branch(tmp_path):
    """Approved when income > 50, and debt ≤ 30; a missing debt goes with the low ones."""
    tree = {
        "nodes_treeids": [0] * 5,
        "nodes_nodeids": range(5),
        "nodes_featureids": [0, 0, 1, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [50.0, 0.0, 30.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 3, 0, 0],
        "nodes_falsenodeids": [2, 0, 4, 0, 0],
        "nodes_missing_value_tracks_true": [0, 0, 1, 0, 0],
    }
    leaves = {"target_treeids": [0] * 3, "target_nodeids": [1, 3, 4], "target_ids": [0] * 3}
    leaves |= {"target_weights": [1.0, 9.0, 2.0], "n_targets": 1}
    model = onnx.load(save_imputing(path := tmp_path / "m.onnx"))
    del model.graph.node[:], model.graph.initializer[:]
    model.graph.node.append(
        onnx.helper.make_node("TreeEnsembleRegressor", ["x"], ["z1"], domain="ai.onnx.ml", **tree, **leaves)
    )
    onnx.save(model, path)
    table = io.BytesIO(b"income,debt\n0,\n100,0\n30,100\n70,20\n90,10\n")
    features = parse_features(draft_features(Model.load(path).classifier.file, table).text)
    assert (features.target_range, [one.missing for one in features.features]) == ((9, np.inf), [None, True])
    trees = Model.load(path, features, target_range=[5, np.inf])
    plan = trees.generate([10, None], 0.02, optimal=True, certificate=True)
    assert plan.point == {"income": 53, "debt": None} and verify(path, plan.certificate)
    assert trees.check([51, None], 0.02).counterexample["debt"] is None
    with pytest.raises(InputError, match="limit"):
        trees.check([60, -1e31], 0.02)
