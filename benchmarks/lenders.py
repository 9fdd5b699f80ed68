"""Lenders' models for benchmarks: scikit-learn pipelines on three data sets, under the unedited draft of `init`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import shared_folder
from surefoot import Model
from surefoot.claims.load import read_model
from surefoot.features.file import parse_features
from surefoot.inputs.draft import draft_features

DATA = {
    "heloc": ("heloc/heloc.csv", "RiskPerformance", "Good"),
    "adult": ("tabular/adult.csv", "income", ">50K"),
    "german": ("tabular/german_credit.csv", "credit_risk", "good"),
}
"""The file, its label and the favourable class."""

KINDS = ("network", "trees")


def table(name: str, rows: int = 12_000) -> tuple[pd.DataFrame, pd.Series]:
    """People in a seeded order, and their labels."""
    path, label, _ = DATA[name]
    frame = pd.read_csv(shared_folder() / "data" / path).sample(frac=1, random_state=0)[:rows].reset_index(drop=True)
    frame = frame[frame["ExternalRiskEstimate"] != -9] if name == "heloc" else frame
    return frame.drop(columns=label), frame[label]


def train(kind: str, people: pd.DataFrame, labels: pd.Series, seed: int = 0) -> Pipeline:
    numbers = list(people.select_dtypes("number"))
    columns = make_column_transformer(
        (StandardScaler() if kind == "network" else "passthrough", numbers),
        (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), [one for one in people if one not in numbers]),
    )
    learner: Any = GradientBoostingClassifier(n_estimators=60, subsample=0.7, random_state=seed)
    if kind == "network":
        learner = MLPClassifier((20, 10), alpha=0.01, max_iter=min(200_000 // len(people), 100), random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(columns, learner).fit(people, labels)


def save(pipeline: Pipeline, people: pd.DataFrame, path: Path) -> Path:
    sample = people[:1].astype({name: "float32" if people[name].dtype.kind in "if" else object for name in people})
    path.write_bytes(to_onnx(pipeline, sample, options={"zipmap": False}, target_opset=17).SerializeToString())
    return path


def drafted(name: str, path: Path, people: pd.DataFrame) -> Model:
    """Only the favourable class is filled in, where the draft leaves it open."""
    people.to_csv(data := path.with_suffix(".csv"), index=False)
    features = parse_features(draft_features(read_model(path), data).text)
    return Model.load(path, replace(features, favourable=DATA[name][2]))
