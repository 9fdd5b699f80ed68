"""A network cut down to what is still undecided over one region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.graph.layers import Floats


@dataclass(frozen=True, eq=False)
class Circuit:
    """The n inputs that can move, the m ReLUs that can be on or off, and the outputs. All else is folded away.

    With v = (x, h), the n free inputs followed by the m ReLUs' results, row j gives

        z[j] = weights[j] · v + bias[j] + e[j],    |e[j]| ≤ noise[j],    low[j] ≤ z[j] ≤ high[j].

    For j < m, h[j] = max(z[j], 0), and row j reads only the ReLUs before it. The rows after those are the network's
    outputs. `noise` is the float cover. `free` gives each x's place among the network's inputs, and `lower` and `upper`
    its range. `neurons` numbers each ReLU as proofs do.
    """

    free: NDArray[np.int64]
    lower: Floats
    upper: Floats
    neurons: NDArray[np.int64]
    weights: Floats
    bias: Floats
    noise: Floats
    low: Floats
    high: Floats
