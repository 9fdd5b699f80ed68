"""Arrays of hints, as base64 text."""

import base64
from typing import Any

import numpy as np

from surefoot.proof.checker import MAX_NUMBER, ProofMalformed


def unpacked(text: Any, kind: str, *shape: int, least: float = -MAX_NUMBER, most: float = MAX_NUMBER) -> np.ndarray:
    """The array of that type and shape, widened to 64 bits."""
    try:
        array = np.frombuffer(base64.b64decode(text, validate=True), kind).reshape(shape)
    except (TypeError, ValueError):
        raise ProofMalformed("its hints are not base64 text, or do not fit the parts that are open") from None
    array = array.astype(np.float64 if "f" in kind else np.int64)
    if array.size and not least <= array.min() <= array.max() <= most:
        raise ProofMalformed(f"a hint must lie from {least:g} to {most:g}")
    return array
