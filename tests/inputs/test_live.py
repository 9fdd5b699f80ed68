"""Fitted objects. Only scikit-learn's exporter is among the test requirements; the others run where installed."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from surefoot import InputError, Model, verify
from surefoot.features.file import parse_features

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"net-income": RANDOM.integers(10, 100, 300), "open debt": RANDOM.uniform(0, 60, 300).round(1)})
PEOPLE = NUMBERS.assign(home=RANDOM.choice(["own", "rent", "free"], 300))
SURPLUS = NUMBERS["net-income"] - NUMBERS["open debt"]
GOOD = (SURPLUS > 25).astype(int)
REFUSED = int(np.argmin(np.abs(SURPLUS - 10)))


def proved_plan(model, frame, folder):
    plan = model.generate(frame.iloc[REFUSED], delta=0.01, certificate=True)
    model.save(folder / "m.onnx", folder / "f.toml")
    assert plan.status == "found" and plan.changes and model.differing == ()
    assert verify(folder / "m.onnx", plan.certificate, features=folder / "f.toml")
    return pd.DataFrame([plan.point])


def test_a_pipeline_with_words_and_gaps(tmp_path):
    frame = PEOPLE.assign(**{"open debt": PEOPLE["open debt"].where(PEOPLE.index % 50 != 1)})
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((numbers, list(NUMBERS)), (OneHotEncoder(), ["home"]))
    labels = GOOD.map({0: "refused", 1: "approved"})
    pipeline = make_pipeline(steps, LogisticRegression()).fit(frame, labels)
    model = Model.load(pipeline, data=frame.assign(label=labels).iloc[:, ::-1])
    assert model.features.names == tuple(frame) and model.features.feature("open debt").missing
    assert list(pipeline.predict(proved_plan(model, frame, tmp_path))) == ["approved"]


def test_a_regressor_on_a_matrix():
    fitted = LinearRegression().fit(NUMBERS.values, SURPLUS)
    model = Model.load(fitted, data=NUMBERS.values, target_range=[30, 40])
    assert 30 < fitted.predict([list(model.generate([20, 20], delta=0.01).point.values())])[0] < 40


def test_rows_on_which_the_export_differs_are_reported():
    class Lenient(LogisticRegression):
        def predict(self, rows):
            return super().predict(rows) | (rows["net-income"] == 11).to_numpy()

    fitted = LogisticRegression().fit(NUMBERS, GOOD)
    fitted.predict = Lenient().fit(NUMBERS, GOOD).predict
    with pytest.warns(UserWarning, match="differs from the object"):
        model = Model.load(fitted, data=NUMBERS)
    assert model.differing == tuple(np.flatnonzero(NUMBERS["net-income"] == 11)) != ()


def test_features_in_the_wrong_order_show_as_differences():
    swapped = parse_features('feature = [{name = "open debt"}, {name = "net-income"}]')
    with pytest.warns(UserWarning, match="differs from the object"):
        assert len(Model.load(LogisticRegression().fit(NUMBERS, GOOD), swapped, data=NUMBERS).differing) > 100


@pytest.mark.parametrize(
    ("module", "name", "options"),
    [
        ("xgboost", "XGBClassifier", {"n_estimators": 10, "n_jobs": 1}),
        ("lightgbm", "LGBMClassifier", {"n_estimators": 10, "verbose": -1, "n_jobs": 1}),
        ("catboost", "CatBoostClassifier", {"iterations": 10, "verbose": 0, "allow_writing_files": False}),
        ("interpret.glassbox", "ExplainableBoostingClassifier", {"outer_bags": 1, "max_rounds": 50, "n_jobs": 1}),
    ],
)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_boosters(tmp_path, module, name, options, in_pipeline):
    pytest.importorskip("ebm2onnx" if "interpret" in module else "onnxmltools")
    fitted = getattr(pytest.importorskip(module), name)(**options)
    fitted = (make_pipeline(StandardScaler(), fitted) if in_pipeline else fitted).fit(NUMBERS, GOOD)
    if in_pipeline and module not in ("xgboost", "lightgbm"):
        with pytest.raises(InputError, match="skl2onnx cannot export"):
            Model.load(fitted, data=NUMBERS)
    else:
        assert list(fitted.predict(proved_plan(Model.load(fitted, data=NUMBERS), NUMBERS, tmp_path))) == [1]


def test_torch(tmp_path):
    torch = pytest.importorskip("torch")
    network = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.Dropout(), torch.nn.Sigmoid())
    network.load_state_dict({"0.weight": torch.tensor([[0.1, -0.1]]), "0.bias": torch.tensor([-2.5])})
    plan = proved_plan(Model.load(network, data=NUMBERS), NUMBERS, tmp_path)
    assert network.training and network.eval()(torch.tensor(plan.values, dtype=torch.float32)) > 0.5


def test_what_cannot_be_loaded_is_named(monkeypatch):
    fitted = LogisticRegression().fit(NUMBERS, GOOD)
    for model, data, message in [
        (object(), NUMBERS, "fitted object of scikit-learn"),
        (fitted, None, "data=frame"),
        (fitted, NUMBERS[["open debt"]], "no column 'net-income'"),
        (LogisticRegression(), NUMBERS, "Check that it is fitted"),
    ]:
        with pytest.raises(InputError, match=message):
            Model.load(model, data=data)
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(InputError, match=r"surefoot\[export\]"):
        Model.load(fitted, data=NUMBERS)


def test_a_file_is_saved_only_as_it_was_read(tmp_path):
    Model.load(LogisticRegression().fit(NUMBERS, GOOD), data=NUMBERS).save(path := tmp_path / "m.onnx")
    model = Model.load(path, data=NUMBERS)
    model.save(tmp_path / "copy.onnx")
    assert model.features.names == tuple(NUMBERS) and (tmp_path / "copy.onnx").read_bytes() == path.read_bytes()
    path.write_bytes(b"")
    with pytest.raises(InputError, match="has changed"):
        model.save(tmp_path / "copy.onnx")
