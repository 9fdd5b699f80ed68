"""FICO's HELOC data set, which is not shipped with Surefoot, as both training scripts take it."""

from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray

from surefoot.errors import InputError
from surefoot.features.file import read_features
from surefoot.inputs.tables import read_rows

LABEL = "RiskPerformance"
NO_BUREAU_RECORD = -9
TEST_SHARE = 0.2


def load(path: Path) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The inputs and class indices of every applicant who has a bureau record."""
    features = read_features(Path(__file__).with_name("features.toml"))
    classes = features.classes or ()
    inputs, labels = [], []
    try:
        for row in read_rows(path, features):
            if row.point is None:
                raise InputError(str(row.error))
            if row.extra.get(LABEL) not in classes:
                raise InputError(f"{path}, row {row.number}: the column {LABEL} must hold {' or '.join(classes)}.")
            if row.point["ExternalRiskEstimate"] != NO_BUREAU_RECORD:
                inputs.append(list(row.point.values()))
                labels.append(classes.index(row.extra[LABEL]))
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    return np.array(inputs, dtype=np.float32), np.array(labels)
