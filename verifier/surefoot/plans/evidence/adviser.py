"""What the search for a bound's proof asks of each kind of model."""

import base64
from typing import NamedTuple, Protocol

import numpy as np

from surefoot.engine.compiled import Ints
from surefoot.graph.layers import Floats
from surefoot.plans.evidence.relaxation import Relaxed
from surefoot.proof.moves import Replay


class Advice(NamedTuple):
    """The `hints` of a cut, and the noise that they choose: each candidate's `inputs` by feature, and its margin."""

    hints: list[str]
    inputs: Floats
    margins: Floats


class Adviser(Protocol):
    first_notes: Floats
    """What it keeps with the first part. Parts hand their notes on."""

    def advise(self, replay: Replay, candidates: Relaxed, notes: Floats) -> Advice:
        """Hints for the hand's next cut. It renews the `notes` in place."""

    def learn(self, piece: Ints, value: Floats, witness: Floats, notes: Floats) -> None:
        """Write to one part's notes that its candidate fails at this input."""

    def allowance(self) -> Floats:
        """What the last cut granted each part for rounding."""

    def split(self, replay: Replay, relaxed: Relaxed) -> tuple[Ints, Floats]:
        """The piece and the place after which to part each part. The piece is `KEEP` where nothing can be parted."""


def packed(array: np.ndarray, kind: str) -> str:
    return base64.b64encode(array.astype(kind).tobytes()).decode()
