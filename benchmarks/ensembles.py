"""The HELOC ensembles with known answers, or fresh ones of the same sizes from a seed."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx

from benchmarks.common import out_folder, shared_folder
from surefoot_models.heloc.data import load

BOOSTED = {
    "xgb_small": {"n_estimators": 50, "max_depth": 3, "learning_rate": 0.2},
    "lgbm_medium": {"n_estimators": 200, "num_leaves": 16, "learning_rate": 0.05, "verbose": -1},
    "xgb_large": {"n_estimators": 500, "max_depth": 6, "learning_rate": 0.03},
}


@cache
def split(seed: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Four fifths of the applicants with their classes, and the rest."""
    inputs, labels = load(shared_folder() / "data/heloc/heloc.csv")
    rest, training = np.split(np.random.default_rng(seed or 0).permutation(len(inputs)), [len(inputs) // 5])
    return inputs[training], labels[training], inputs[rest]


def ensemble(name: str, seed: int | None) -> Path:
    if seed is None:
        return shared_folder() / "cases" / "trees" / f"{name}.onnx"
    if not (path := out_folder() / f"{name}-{seed}.onnx").exists():
        from lightgbm import LGBMClassifier
        from onnxmltools import convert_lightgbm, convert_xgboost
        from onnxmltools.convert.common.data_types import FloatTensorType
        from xgboost import XGBClassifier

        inputs, labels, _ = split(seed)
        kind, convert = (XGBClassifier, convert_xgboost) if "xgb" in name else (LGBMClassifier, convert_lightgbm)
        trees = kind(**BOOSTED[name], n_jobs=1).fit(inputs, labels)
        onnx.save(convert(trees, name, [("x", FloatTensorType([None, inputs.shape[1]]))]), path)
    return path
