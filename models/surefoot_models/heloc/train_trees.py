"""Train the bundled boosted trees: python -m surefoot_models.heloc.train_trees heloc.csv trees.onnx"""

from pathlib import Path

import numpy as np
import onnx
import typer
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from xgboost import XGBClassifier

from surefoot_models.heloc.data import TEST_SHARE, load


def main(data: Path, out: Path, seed: int = 1) -> None:
    """Train the trees on DATA, FICO's table of the 23 features and RiskPerformance, and write them to OUT."""
    inputs, labels = load(data)
    test, train = np.split(np.random.default_rng(seed).permutation(len(inputs)), [round(TEST_SHARE * len(inputs))])
    trees = XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.06, min_child_weight=10, n_jobs=1)
    trees.fit(inputs[train], labels[train])
    onnx.save(convert_xgboost(trees, "heloc-trees", [("applicant", FloatTensorType([None, inputs.shape[1]]))]), out)
    print(f"Wrote {out}. Accuracy on {len(test):,} held-out applicants: {trees.score(inputs[test], labels[test]):.1%}")


if __name__ == "__main__":
    typer.run(main)
