"""Files from real exporters."""

import warnings

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from surefoot.errors import InputError
from surefoot.graph.file import MISSING
from surefoot.graph.onnx import read_onnx
from tests.graph.onnx.graphs import session_for, worst_error
from tests.graph.onnx.test_heads import HEADS


def encoded(model, table):
    """The network's inputs for a table with the graph's column names, or else in the graph's order."""
    parts = []
    for place, column in enumerate(model.columns):
        values = (table[column.name] if column.name else table.iloc[:, place]).to_numpy()[:, None]
        parts.append(values == np.array(column.categories, dtype=object) if column.categories else values)
        if column.missing:
            parts[-1] = np.nan_to_num(values.astype(float), nan=MISSING if column.imputed is None else column.imputed)
    return np.hstack(parts).astype(float)


def assert_gives(model, table, expected, within=2e-5):
    points = encoded(model, table)
    expected = expected[:, 1:] if model.mirrored else expected
    assert np.allclose(HEADS[model.head](model.network(points)), expected, rtol=1e-4, atol=within)
    assert np.allclose(model.run(points), expected, rtol=1e-4, atol=2e-5)


def exported(path, estimator, table, labels, as_array=None, **options):
    data = table.to_numpy(as_array) if as_array else table
    with warnings.catch_warnings(action="ignore"):
        onnx.save(to_onnx(estimator.fit(data, labels), data[:1], options=options or None), path)
    return read_onnx(path), estimator.predict_proba(data)


def mlp():
    return MLPClassifier((6,), max_iter=10, random_state=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "steps",
    [
        lambda: [LogisticRegression()],
        lambda: [StandardScaler(), mlp()],
        lambda: [MinMaxScaler(clip=True), mlp()],
        lambda: [RobustScaler(), PCA(2), LogisticRegression()],
    ],
)
def test_scikit_learn_pipelines(tmp_path, dtype, classes, steps):
    table = pd.DataFrame(np.random.default_rng(0).normal(20, 9, size=(60, 3)))
    labels = np.array(["low", "high", "mid"])[np.arange(60) % classes]
    model, expected = exported(
        tmp_path / "m.onnx", make_pipeline(*steps()), table, labels, dtype, zipmap=dtype is np.float32
    )
    assert model.classes == ("high", "low", "mid")[:classes]
    assert_gives(model, table, expected)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder,
        lambda: OneHotEncoder(drop="first"),
        OrdinalEncoder,
        lambda: make_pipeline(SimpleImputer(missing_values="?", strategy="most_frequent"), OneHotEncoder()),
    ],
)
def test_scikit_learn_column_transformers(tmp_path, encoder):
    rng = np.random.default_rng(0)
    texts = {"home": rng.choice(["own", "rent", "free"], 60), "phone": rng.choice(["no", "yes"], 60)}
    table = pd.DataFrame({"debt": np.float32(rng.normal(size=60)), **texts, "age": rng.integers(18, 80, 60)})
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = [("text", encoder(), ["phone", "home"]), ("debt", numbers, ["debt"]), ("age", StandardScaler(), ["age"])]
    pipeline = make_pipeline(ColumnTransformer(steps), mlp())
    model, expected = exported(tmp_path / "m.onnx", pipeline, table, np.arange(60) % 2)
    assert [column.name for column in model.columns] == list(table)
    assert_gives(model, table, expected)


def voters():
    forest = RandomForestClassifier(3, max_depth=2, random_state=0)
    return [("linear", LogisticRegression()), ("network", mlp()), ("forest", forest)]


FAMILIES = {
    "scorecard": lambda: [SimpleImputer(), KBinsDiscretizer(4, encode="onehot-dense"), LogisticRegression()],
    "bins for trees": lambda: [StandardScaler(), KBinsDiscretizer(4, encode="ordinal"), voters()[2][1]],
    "quantiles": lambda: [QuantileTransformer(n_quantiles=9), mlp()],
    "Yeo-Johnson": lambda: [PowerTransformer(), mlp()],
    "Box-Cox": lambda: [MinMaxScaler((2, 3)), PowerTransformer("box-cox"), LogisticRegression()],
    "sigmoid calibration": lambda: [StandardScaler(), CalibratedClassifierCV(mlp(), cv=2)],
    "isotonic calibration": lambda: [CalibratedClassifierCV(LogisticRegression(), cv=2, method="isotonic")],
    "soft vote": lambda: [StandardScaler(), VotingClassifier(voters(), voting="soft", flatten_transform=False)],
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_transforms_calibration_and_votes_mean_what_onnxruntime_computes(tmp_path, family, classes):
    rng, path = np.random.default_rng(classes), tmp_path / "m.onnx"
    data = rng.normal(3, 4, size=(120, 2)).round(0)
    labels = (data.sum(axis=1) + rng.normal(size=120) * 3).argsort().argsort() * classes // 120
    model, _ = exported(path, make_pipeline(*FAMILIES[family]()), pd.DataFrame(data), labels, np.float32, zipmap=False)
    points = np.float32(np.vstack([data, data + rng.normal(size=data.shape)]))
    expected = session_for(path).run(None, {"X": points})[1]
    assert_gives(model, pd.DataFrame(points), expected, 2e-4)


def test_deployed_models_give_their_recorded_outputs(shared):
    paths = list((shared / "data/deployed").glob("*.onnx"))
    assert len(paths) == 18
    for path in paths:
        model, outputs = read_onnx(path), pd.read_csv(path.with_suffix(".outputs.csv"))
        scores = outputs[[name for name in outputs if name != "label"]].to_numpy()
        assert_gives(model, pd.read_csv(path.with_suffix(".inputs.csv")), scores)
        assert model.regressor == (path.stem == "gradient_boosting_regressor")


def test_a_float64_map_which_onnxruntime_cannot_run_gets_advice(tmp_path):
    with pytest.raises(InputError, match="'zipmap': False"):
        exported(tmp_path / "m.onnx", mlp(), pd.DataFrame(np.eye(4)), [0, 1, 0, 1], np.float64)


def test_real_exports_give_their_recorded_outputs(shared):
    paths = [path for path in (shared / "data/exports").glob("*.onnx") if not path.name.startswith("refuse_")]
    assert len(paths) >= 11
    for path in paths:
        outputs = pd.read_csv(path.with_suffix(".outputs.csv"))
        scores = outputs[[name for name in outputs if "label" not in name]].to_numpy()
        assert_gives(read_onnx(path), pd.read_csv(path.with_suffix(".inputs.csv"), keep_default_na=False), scores)


def test_networks_of_other_authors(shared):
    paths = [*shared.glob("data/*/outside/*.onnx"), *shared.glob("data/vnncomp/[cov]*/*.onnx")]
    assert len(paths) >= 19
    for path in paths:
        model, session = read_onnx(path), session_for(path)
        point = np.random.default_rng(0).random((1, model.network.inputs))
        [expected] = session.run(None, {session.get_inputs()[0].name: np.float32(point).reshape(1, *model.shape)})
        assert np.allclose(HEADS[model.head](model.network(point)), expected, rtol=1e-4, atol=1e-4)
        if model.head == "none":
            assert np.all(np.abs(model.network(point) - expected) <= worst_error(model.network, point))
