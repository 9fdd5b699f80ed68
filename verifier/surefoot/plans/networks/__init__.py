"""The search for plans under networks of affine maps and ReLUs."""

from functools import cache

import numpy as np

from surefoot.engine.compiled import padded
from surefoot.plans.networks.kernels.bounds import neuron_bounds
from surefoot.plans.networks.kernels.descent import cheapest_under, descend
from surefoot.plans.networks.kernels.margins import Margins, evaluate, noise_ends, worst_case
from surefoot.plans.networks.kernels.nodes import empty_nodes, examine, split_nodes
from surefoot.plans.networks.kernels.relaxation import meets, most_fractional, relax, rows_of
from surefoot.plans.networks.kernels.shrinking import prices_of, shrink
from surefoot.plans.networks.search_stages import search
from surefoot.plans.networks.tableau import Tableau
from surefoot.plans.piecewise_moves import Pieces, cost_of, is_empty, snap, stops_of

__all__ = ["search", "warm_up"]


@cache
def warm_up() -> None:
    """Run every kernel that Python calls, on one variable that cannot move."""
    zero, none = np.zeros(1), np.zeros(0, dtype=np.int64)
    table, pool, box = np.zeros((3, 1)), np.zeros((1, 1)), np.zeros((2, 1))
    pieces = Pieces(np.arange(2), np.ones(1, dtype=bool), zero, zero, zero, np.arange(1), table, table)
    margins = Margins(1, 0, np.eye(1, padded(1)), zero, zero, np.ones(1, dtype=np.int64))
    stops, nodes = stops_of(pieces, zero, zero), empty_nodes(1, 1, 1)
    snap(pieces, stops, zero)
    evaluate(margins, noise_ends(stops, 1), zero)
    worst_case(margins, box, zero.copy(), pool, 0.0)
    shrink(stops, prices_of(stops, np.zeros((0, 1)), np.zeros(0), 1.0), 1.0, zero, zero)
    neuron_bounds(margins, stops, zero, zero)
    no_cuts = np.zeros((0, 1))
    most_fractional(stops, relax(stops, no_cuts), stops, rows_of(stops, no_cuts))
    meets(no_cuts), is_empty(stops), cost_of(stops)
    cheapest_under(pieces, box, np.zeros((1, 3)), 1.0)
    descend(pieces, margins, box, zero, pool, 1.0, 1.0)
    examine(pieces, margins, nodes, none, pool, pool, (1.0, 0.0))
    split_nodes(nodes, none, none)
    Tableau.over(np.arange(2), np.arange(1)).solve()
