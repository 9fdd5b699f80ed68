"""The words and defaults of the options that every door shares. Nothing heavy is imported, so `--help` is quick."""

from typing import Literal, TypeAlias

Noise: TypeAlias = Literal["all", "changed"]
Kind: TypeAlias = Literal["counterfactual", "semifactual"]
Engine: TypeAlias = Literal["auto", "milp"]
Solver: TypeAlias = Literal["highs", "gurobi", "pulp"]
"""Each is a module in `engine.milp`."""

MAX_WORKERS = 256
MAX_DRIFT = 0.5
OPTIMAL_WITHIN = 1e-3
DEFAULT_TIMEOUT = 60.0
DEFAULT_TOLERANCE = 1e-4
"""Of a radius: how wide its bracket may be."""
