"""The HELOC ensembles with known answers, or fresh ones of the same sizes from a seed."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from benchmarks.common import out_folder, shared_folder
from surefoot_models.heloc.data import load

BOOSTED: dict[str, dict[str, Any]] = {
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
        _train(name, seed, path)
    return path


def _train(name: str, seed: int, path: Path) -> None:
    """Each library's model, from its usual exporter."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm, convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    inputs, labels, _ = split(seed)
    if name == "catboost":
        trees = CatBoostClassifier(200, depth=5, random_seed=seed, verbose=0, allow_writing_files=False, thread_count=1)
        trees.fit(inputs, labels.astype(int)).save_model(str(path), format="onnx")
    elif name == "forest":
        trees = RandomForestClassifier(100, max_depth=7, random_state=seed).fit(inputs, labels.astype(int))
        onnx.save(to_onnx(trees, np.float32(inputs[:1])), path)
    else:
        kind, convert = (XGBClassifier, convert_xgboost) if "xgb" in name else (LGBMClassifier, convert_lightgbm)
        trees = kind(**BOOSTED[name], n_jobs=1).fit(inputs, labels)
        onnx.save(convert(trees, name, [("x", FloatTensorType([None, inputs.shape[1]]))]), path)
