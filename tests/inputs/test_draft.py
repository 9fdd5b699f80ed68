import io

import numpy as np
import onnx
import pandas as pd
import pytest

from surefoot.errors import InputError
from surefoot.features.file import parse_features
from surefoot.graph.onnx import read_onnx
from surefoot.inputs.draft import draft_features
from tests.networks import random_weights, save_onnx

RANDOM = np.random.default_rng(0)
RAW = pd.DataFrame({"income": RANDOM.uniform(2e4, 9e4, 300).round(2), "age": RANDOM.integers(18, 80, 300)})
SCALED = (RAW - RAW.mean()) / RAW.std()


@pytest.fixture
def draft(tmp_path):
    def run(frame, inputs=None, pairs=None, **saving):
        file = read_onnx(save_onnx(tmp_path / "m.onnx", pairs or random_weights(1, [inputs or frame.shape[1], 16, 2])))
        drafted = draft_features(file, io.BytesIO(frame.to_csv(**saving).encode()), "data.csv")
        return parse_features(drafted.text), " ".join(drafted.warnings)

    return run


def test_types_ranges_and_classes(draft):
    data = RAW.assign(customer_id=range(300), decision=["refused", "approved"] * 150)
    features, _ = draft(data, inputs=2, sep=";", decimal=",")
    assert [(one.name, one.type, one.range) for one in features.features] == [
        ("income", "real", (RAW.income.min(), RAW.income.max())),
        ("age", "integer", (18, 79)),
    ]
    assert (features.classes, features.favourable) == (("approved", "refused"), "approved")


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9, -9, -8, -7, *range(300)], (-9, -8, -7)),
        ([-9, 0, 20, 21, 100], (-9,)),
        ([*range(30), 999, 999], (999,)),
        ([-999, *np.linspace(-3, 3, 40)], (-999,)),
        ([-1] * 20 + list(range(40)), (-1,)),
        ([-2, -1, 0, 1, 2] * 5, ()),
        ([*range(100), 99], ()),
        ([-0.5, 0.5, 1.5], ()),
    ],
)
def test_likely_codes(draft, values, codes):
    (feature,) = draft(pd.DataFrame({"a": values}))[0].features
    amounts = [value for value in values if value not in codes]
    assert (feature.codes, feature.range) == (codes, (min(amounts), max(amounts)))


@pytest.mark.parametrize(("inputs", "encoding"), [(3, "index"), (5, "one_hot")])
def test_words_get_the_encoding_that_fits_and_stay_text(draft, inputs, encoding):
    words = ['a "b"', "c\\d\n[model]", "é\x1b[2J"]
    features, warnings = draft(SCALED.assign(**{'x"#y': words * 100}), inputs)
    assert (features.feature('x"#y').values, features.feature('x"#y').encoding) == (tuple(words), encoding)
    assert encoding in warnings


def test_the_scale_is_judged_against_the_model(draft):
    (weights, bias), last = random_weights(1, [2, 16, 2])
    last = last[0], last[1] - (np.maximum(SCALED.values @ weights.T + bias, 0) @ last[0].T + last[1]).mean(axis=0)
    with_scaler = [(weights / RAW.std().values, bias - weights @ (RAW.mean() / RAW.std())), last]
    assert draft(SCALED, pairs=[(weights, bias), last])[1] == draft(RAW, pairs=with_scaler)[1] == ""
    assert "scale looks too large" in draft(RAW, pairs=[(weights, bias), last])[1]
    assert "scale looks too small" in draft(SCALED, pairs=with_scaler)[1]


def test_empty_cells_are_not_zeros(draft):
    features, warnings = draft(RAW.assign(age=RAW.age.where(RAW.index > 4)))
    assert features.feature("age").range == (18, 79)
    assert "age has no number in 5 rows" in warnings


def test_a_table_that_does_not_fit_is_refused(draft):
    with pytest.raises(InputError, match=r"data\.csv: .*takes 7 inputs, but the table has 2 columns"):
        draft(RAW, inputs=7)


def test_heloc(shared):
    data = shared / "data/heloc/heloc.csv"
    drafted = draft_features(read_onnx(shared / "cases/heloc/small.onnx"), data)
    frame = pd.read_csv(data)
    assert drafted.warnings == ()
    for feature in parse_features(drafted.text).features:
        assert set(feature.codes) == {value for value in frame[feature.name] if value < 0}
    (warning,) = draft_features(read_onnx(shared / "data/tabular/outside/heloc.onnx"), data).warnings
    assert "scale looks too large" in warning


def test_one_hot_without_the_first_value_leaves_the_label_out(draft):
    data = SCALED.assign(job=["none", "clerk", "pilot"] * 100, default=[0, 1] * 150)
    features, _ = draft(data, inputs=4)
    assert (features.names, features.feature("job").encoding) == (("income", "age", "job"), "one_hot_drop_first")
    features, _ = draft(data.rename(columns={"default": "owner"}), inputs=4)
    assert (features.names[-1], features.feature("job").encoding) == ("owner", "index")


@pytest.mark.parametrize("with_target", [False, True])
def test_a_regressor_is_noticed(draft, with_target):
    rent = 30 + 4 * SCALED.income - 2 * SCALED.age
    data = pd.concat([rent.rename("rent") + RANDOM.normal(size=300), SCALED], axis=1) if with_target else SCALED
    features, warnings = draft(data, pairs=[([[1, 0], [0, 1]], [3, 3]), ([[4, -2]], [24])])
    assert features.names == ("income", "age") and "predict an amount" in warnings
    assert features.target_range == (pytest.approx(rent.median(), abs=0.06), np.inf)
    assert draft(SCALED, pairs=[([[1, 0], [0, 1]], [3, 3]), ([[4, -2]], [-6])])[0].target_range is None


def test_names_suggest_what_is_protected_fixed_and_ageing(draft):
    names = "Gender maritalStatus Essex age MonthsSinceLastDefault InqLast6M loan_term_months EverBankrupt education"
    features, _ = draft(pd.DataFrame(RANDOM.integers(0, 5, (50, 9)), columns=names.split()))
    assert [one.name for one in features.features if one.protected] == ["Gender", "maritalStatus"]
    assert {one.name: one.with_time for one in features.features if one.with_time} == {names.split()[4]: 12, "age": 1}
    assert [one.change for one in features.features[5:]] == ["any", "any", "none", "up"]
    assert features.time.unit == "year"


def test_orderings_tails_and_costs(draft):
    late = RANDOM.integers(0, 20, 1000)
    opened = late + RANDOM.integers(0, 10, 1000)
    data = pd.DataFrame({"late": late, "open loans": opened, "all": opened + RANDOM.integers(0, 10, 1000)})
    data = data.assign(score=RANDOM.integers(300, 800, 1000), gain=np.where(np.arange(1000) % 20, 0, 5000))
    data.loc[:1, ["late", "gain"]] = [[30, 99000], [-9, 0]]
    features, _ = draft(data)
    assert [rule.require_text for rule in features.rules] == ["late <= `open loans`", "`open loans` <= all"]
    gain, score = features.feature("gain"), features.feature("score")
    assert (gain.range, gain.plan_range) == ((0, 99000), (0, 5000))
    assert 5000 * gain.unit_cost > 4 and 500 * score.unit_cost == pytest.approx(1, abs=0.1)


def test_numbers_that_trees_test_for_equality_are_categories(tmp_path):
    modes = ["BRANCH_EQ", "LEAF", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"]
    stumps = {"nodes_treeids": [0, 0, 0, 1, 1, 1], "nodes_nodeids": [0, 1, 2] * 2, "nodes_values": [2.0, 0.0, 0.0] * 2}
    stumps |= {"nodes_featureids": [0, 0, 0, 1, 0, 0], "nodes_truenodeids": [1, 0, 0] * 2}
    stumps |= {"nodes_falsenodeids": [2, 0, 0] * 2, "nodes_modes": modes}
    stumps |= {"target_treeids": [0, 0, 1, 1], "target_nodeids": [1, 2] * 2, "target_ids": [0] * 4, "n_targets": 1}
    model = onnx.load(save_onnx(tmp_path / "m.onnx", [([[1, 1]], [0])]))
    del model.graph.node[:], model.graph.initializer[:]
    stumps |= {"target_weights": [1.0, 3.0] * 2, "domain": "ai.onnx.ml"}
    model.graph.node.append(onnx.helper.make_node("TreeEnsembleRegressor", ["x"], ["z0"], **stumps))
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, tmp_path / "m.onnx")
    drafted = draft_features(read_onnx(tmp_path / "m.onnx"), io.BytesIO(b"job,cards\n0,0\n2,2\n5,3\n"))
    assert [one.values for one in parse_features(drafted.text).features] == [(0, 2, 5), ()]


def test_a_code_that_is_rare_in_its_column_is_known_from_the_others(draft):
    columns = {
        "plain": [-9, -7, -7, 0, 3, 5],
        "once": [-8, 2, 5, 9, 30, 41],
        "sparse": [-9, 0, 0, 0, 21, 21],
        "balance": [-4, 2, 5, 9, 30, 41],
        "trend": [-8, -3, 0, 1, 4, 7],
    }
    features = draft(pd.DataFrame(columns))[0].features
    assert [one.codes for one in features] == [(-9, -7), (-8,), (-9,), (), ()]
    assert [one.range[0] for one in features] == [0, 2, 0, -4, -8]
    assert draft(pd.DataFrame({"once": columns["once"]}))[0].features[0].codes == ()
