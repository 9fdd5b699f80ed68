"""What a back end is asked. Each is a module with `solve(problem: Scaled, limits: Limits) -> Solution`.

A back end answers in the scaled units, prints nothing, and gives a solver's error as the status `unknown`.
"""

from dataclasses import dataclass

ABSOLUTE_GAP = 1e-7
"""A scaled objective this close to its bound is optimal, whatever the relative gap."""


@dataclass(frozen=True)
class Limits:
    """Stop after `seconds`, within the relative `gap` of the optimum or, if `first`, at the first feasible point."""

    seconds: float
    gap: float
    first: bool
    threads: int
