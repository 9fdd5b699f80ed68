"""Bounds a set of options, by passing messages between the trees and the variables.

A scenario picks, for each option, one cell of each of its windows. A robust plan has margins of at least 0 in every
scenario. Now let each tree t hand an amount m[t, a](c) to each of its axes a, for each cell c. Whatever the amounts,

    margin ≤ constant + Σ_t max over leaves (value − Σ_a min of m[t, a] over the leaf's cells) + Σ_a Σ_t m[t, a](c_a).

The right side is a sum of terms, one for each variable, as the cost and the rules are. So is any sum of these rows at
prices of 0 or more. No plan has an option with which such a sum stays below 0.

The amounts are chosen axis by axis: all its trees pool their best values for each cell, and take equal shares back.
That is exact block descent on the dual of the linear relaxation (the star update of Sontag, Globerson and Jaakkola).
"""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, helper, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.trees.kernels.attack import Problem, attack, fill_profile, spot_at, worst_cell
from surefoot.plans.trees.kernels.options import narrow
from surefoot.plans.trees.kernels.pruning import CUT, Trees, grouped, prune

UNREACHED = -1e290
"""Finite, so that a cell that has been dropped gives no NaN."""

PATIENCE = cast(int, np.int64(3))
"""Of the attack that chooses the scenario."""

LEAST_WEIGHT = 0.02
"""The least price of a margin, where the prices of all margins sum to 1."""


class Links(NamedTuple):
    """Axis a has the links first[a] ≤ i < first[a + 1], one for each `tree` that cuts it.

    Link i parts its tree's leaves into the runs from first_run[i] up to first_run[i + 1]. A run (leaf, end, from,
    until) is a stretch of leaves to which the same cells lead, and `added` is what its values have had from the axis.
    """

    first: Ints
    tree: Ints
    first_run: Ints
    runs: NDArray[np.uint32]
    added: Floats


@kernel
def links_of(trees: Trees, turns: Ints) -> Links:
    axes = len(trees.cells) - 1
    first_turn, order = grouped(turns[:, 0].copy(), axes)
    first, tree, first_run = (
        np.zeros(axes + 1, np.int64),
        np.empty(len(turns), np.int64),
        np.zeros(len(turns) + 1, np.int64),
    )
    runs, links, count = np.empty((2 * len(turns), 4), np.uint32), 0, 0
    for a in range(axes):
        at = first_turn[a]
        while at < first_turn[a + 1]:
            t = tree[links] = turns[order[at], 1]
            leaf, start, end, more = trees.first_leaf[t], trees.cells[a], trees.cells[a + 1], True
            while more:
                more = at < first_turn[a + 1] and turns[order[at], 1] == t
                until = turns[order[at], 2] if more else trees.first_leaf[t + 1]
                runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = leaf, until, start, end
                count += leaf < until
                if more:
                    leaf, start, end, at = until, turns[order[at], 3], turns[order[at], 4], at + 1
            links += 1
            first_run[links] = count
        first[a + 1] = links
    return Links(first, tree, first_run, runs, np.zeros(count))


@inner
def _gather(links: Links, axis: int, start: int, end: int, values: Floats, bests: Floats, pooled: Floats) -> None:
    """Each link's best value for each cell, without what this axis has added; and their sum."""
    runs, cells, base = links.runs, np.uint64(end - start), np.uint64(0) - np.uint64(start)
    for cell in range(start, end):
        pooled[cell] = 0.0
    for link in range(links.first[axis], links.first[axis + 1]):
        for cell in range(np.uint64(start), np.uint64(end)):
            bests[base + cell] = UNREACHED
        for run in range(np.uint64(links.first_run[link]), np.uint64(links.first_run[link + 1])):
            if links.added[run] > -np.inf:
                best = -np.inf
                for leaf in range(runs[run, 0], runs[run, 1]):
                    best = max(best, values[leaf])
                best -= links.added[run]
                for cell in range(runs[run, 2], runs[run, 3]):
                    bests[base + cell] = max(bests[base + cell], best)
        for cell in range(np.uint64(start), np.uint64(end)):
            pooled[cell] += bests[base + cell]
        base += cells


@inner
def _scatter(links: Links, axis: int, start: int, end: int, values: Floats, bests: Floats, share: Floats) -> None:
    """Change the leaves' values, so that each link's best value for each cell is that cell's share."""
    runs, cells, base = links.runs, np.uint64(end - start), np.uint64(0) - np.uint64(start)
    for link in range(links.first[axis], links.first[axis + 1]):
        for run in range(np.uint64(links.first_run[link]), np.uint64(links.first_run[link + 1])):
            if links.added[run] > -np.inf:
                added = -np.inf
                for cell in range(runs[run, 2], runs[run, 3]):
                    added = max(added, share[cell] - bests[base + cell])
                change, links.added[run] = added - links.added[run], added
                for leaf in range(runs[run, 0], runs[run, 1]):
                    values[leaf] += change
        base += cells


@helper
def _priced(terms: Floats, prices: Floats, option: int) -> float:
    total = 0.0
    for row in range(len(prices)):
        total += prices[row] * terms[option, row]
    return total


@kernel
def scenario_at(problem: Problem, alive: NDArray[np.bool_], choice: Ints, cell: Ints) -> tuple[Ints, float]:
    """For each option and axis, the cell that is worst where the attack on `choice` ends; and the margin there.

    `choice` is first brought to the nearest options that are alive, and `cell` becomes the attack's end.
    """
    first, axes = problem.options.first, problem.options.axes
    for f in range(len(choice)):
        nearest = -len(alive)
        for o in range(first[f], first[f + 1]):
            nearest = o if alive[o] and abs(o - choice[f]) < abs(nearest - choice[f]) else nearest
        choice[f] = nearest
    spot = attack(problem, choice, spot_at(problem, cell), PATIENCE)
    fill_profile(problem, spot)
    picks = np.zeros(problem.options.window.shape[:2], np.int64)
    for f in range(len(choice)):
        for j in range(axes[f + 1] - axes[f]):
            cell[axes[f] + j] = spot.cell[axes[f] + j]
            for o in range(first[f], first[f + 1]):
                picks[o, j] = cell[axes[f] + j] if o == choice[f] else worst_cell(problem, o, j)
    return picks, spot.margins.min()


@kernel
def under(problem: Problem, alive: NDArray[np.bool_], picks: Ints) -> tuple[Trees, Ints]:
    """The trees on the cells that a scenario picks, with their turns. `picks` is renumbered to match."""
    first, axes = problem.options.first, problem.options.axes
    rank = np.zeros(len(problem.profile) + 1, np.int64)
    for f in range(len(first) - 1):
        for o in range(first[f], first[f + 1]):
            for j in range(axes[f + 1] - axes[f]):
                rank[picks[o, j] + 1] |= alive[o]
    for cell in range(len(rank) - 1):
        rank[cell + 1] += rank[cell]
    for o in range(len(picks)):
        for j in range(picks.shape[1]):
            picks[o, j] = rank[picks[o, j]]
    return prune(problem.trees, rank, len(problem.trees.values) + 1)[:2]


@kernel
def examine(
    problem: Problem, alive: NDArray[np.bool_], choice: Ints, cell: Ints, prices: Floats, cutoff: float, sweeps: int
) -> tuple[float, float, float, int, int]:
    """Drop the options of no plan that costs `cutoff` or less, and leave the likeliest `choice` and better `prices`.

    Returns a bound on the cost (infinite if no plan is left), one on the priced sum, the margin that an attack left
    to the earlier choice, and the variable and option before which to split: −1 once each variable has one option.
    Prices are those of the cost, then the rules, then the margins.
    """
    first, axes = problem.options.first, problem.options.axes
    variables, given = len(choice), problem.options.terms.shape[1]
    constants = np.zeros(len(prices))
    constants[0] = cutoff * (1 + 1e-12)
    if not narrow(first, problem.options.terms, constants[:given], alive):
        return np.inf, 0.0, 0.0, -1, -1
    picks, margin = scenario_at(problem, alive, choice, cell)
    trees, turns = under(problem, alive, picks)
    links, values, tops = links_of(trees, turns), trees.values, np.full(len(trees.roots), -np.inf)
    terms, merit, most = np.zeros((len(alive), len(prices))), np.zeros(len(alive)), np.zeros(variables)
    for o in range(len(alive)):
        for row in range(given):
            terms[o, row] = problem.options.terms[o, row]
    for k in range(len(trees.constant)):
        constants[given + k] = trees.constant[k]
    for t in range(len(tops)):
        for leaf in range(trees.first_leaf[t], trees.first_leaf[t + 1]):
            tops[t] = max(tops[t], values[leaf])
        constants[given + trees.adds_to[t]] += tops[t]
    widest = 0
    for a in range(len(cell)):
        widest = max(widest, (links.first[a + 1] - links.first[a]) * (trees.cells[a + 1] - trees.cells[a]))
    bests, pooled, share, held = (
        np.empty(widest),
        np.zeros(trees.cells[-1]),
        np.zeros(trees.cells[-1]),
        np.zeros(trees.cells[-1]),
    )
    steps, least_cost, bound = np.zeros(len(prices)), 0.0, np.inf
    for sweep in range(sweeps):
        before, bound = bound, 0.0
        for row in range(len(prices)):
            bound += prices[row] * constants[row]
        for f in range(variables):
            most[f] = -np.inf
            for o in range(first[f], first[f + 1]):
                merit[o] = _priced(terms, prices, o) if alive[o] else -np.inf
                if merit[o] > most[f]:
                    most[f], choice[f] = merit[o], o
            bound += most[f]
        for turn in range(variables):
            f = variables - 1 - turn if sweep % 2 else turn
            for a in range(axes[f], axes[f + 1]):
                count, row, j = links.first[a + 1] - links.first[a], given + problem.margin[a], a - axes[f]
                if not count:
                    continue
                start, end, weight, others = trees.cells[a], trees.cells[a + 1], prices[row], 0.0
                _gather(links, a, start, end, values, bests, pooled)
                for link in range(links.first[a], links.first[a + 1]):
                    others += tops[links.tree[link]]
                rest, best = bound - most[f] - weight * others, -np.inf
                for c in range(start, end):
                    share[c] = -np.inf
                parts = count + (axes[f + 1] - axes[f] > 1)  # A variable keeps a share for its other axes.
                for o in range(first[f], first[f + 1]):
                    if alive[o]:
                        c = picks[o, j]
                        merit[o] = _priced(terms, prices, o) + weight * (pooled[c] - held[c])
                        alive[o] = rest + merit[o] >= 0
                        if alive[o]:
                            share[c] = max(share[c], merit[o] / (weight * parts))
                            if merit[o] > best:
                                best, choice[f] = merit[o], o
                if best == -np.inf:
                    return np.inf, 0.0, margin, -1, -1
                _scatter(links, a, start, end, values, bests, share)
                top = best / (weight * parts)
                for link in range(links.first[a], links.first[a + 1]):
                    tops[links.tree[link]] = top
                for o in range(first[f], first[f + 1]):
                    if alive[o]:
                        terms[o, row] += pooled[picks[o, j]] - count * share[picks[o, j]] - held[picks[o, j]]
                for c in range(start, end):
                    held[c] = pooled[c] - count * share[c]
                constants[row] += count * top - others
                most[f], bound = best - weight * count * top, rest + best
        if bound < 0 or not narrow(first, terms, constants, alive):
            return np.inf, 0.0, margin, -1, -1
        if prices[0] > 0:
            least_cost = max(least_cost, cutoff - bound / prices[0])
        if sweep >= 3 and (before - bound) * (sweeps - sweep) < 0.3 * bound:
            break
        _reprice(terms, constants, choice, given, prices, steps, (bound + abs(margin)), cutoff)
    variable, option = _split(problem, trees, alive, picks, merit, bound)
    return least_cost, bound, margin, variable, option


@inner
def _reprice(
    terms: Floats,
    constants: Floats,
    choice: Ints,
    given: int,
    prices: Floats,
    steps: Floats,
    scale: float,
    cutoff: float,
) -> None:
    """Raise the price of each row that the likeliest choice breaks, and lower the others, by steps that adapt."""
    mean = total = 0.0
    for row in range(given, len(prices)):
        mean += prices[row] * _row_at(terms, constants, choice, row)
    for row in range(len(prices)):
        way = 1.0 if _row_at(terms, constants, choice, row) < (mean if row >= given else 0.0) else -1.0
        if steps[row] == 0:
            unit = 1.0 if row >= given else scale / max(cutoff, 1e-30) if row == 0 else scale
            steps[row] = way * (0.15 * prices[row] + 0.05 * unit)
        elif prices[row] > 0 or way > 0:
            steps[row] *= 1.2 if way * steps[row] > 0 else -0.5
        prices[row] = max(prices[row] + way * abs(steps[row]), LEAST_WEIGHT if row >= given else 0.0)
        total += prices[row] * (row >= given)
    for row in range(given, len(prices)):
        prices[row] /= total


@helper
def _row_at(terms: Floats, constants: Floats, choice: Ints, row: int) -> float:
    total = constants[row]
    for f in range(len(choice)):
        total += terms[choice[f], row]
    return total


@kernel
def _split(
    problem: Problem, trees: Trees, alive: NDArray[np.bool_], picks: Ints, merit: Floats, bound: float
) -> tuple[int, int]:
    """The variable whose likely options the trees tell apart most often, and the option that halves its likelihood."""
    first, axes = problem.options.first, problem.options.axes
    uses, mass, chance = np.zeros(trees.cells[-1]), np.zeros(trees.cells[-1]), np.zeros(len(alive))
    for split in range(len(trees.splits)):
        uses[trees.splits[split, CUT]] += 1.0
    best, variable, option = -1.0, -1, -1
    for f in range(len(first) - 1):
        top, total, count = -np.inf, 0.0, 0
        for o in range(first[f], first[f + 1]):
            top, count = (max(top, merit[o]), count + 1) if alive[o] else (top, count)
        if count < 2:
            continue
        for o in range(first[f], first[f + 1]):
            chance[o] = np.exp(max(-30.0, (merit[o] - top) / (0.1 * bound + 1e-300))) if alive[o] else 0.0
            total += chance[o]
        score, below, middle, evenness = 0.0, 0.0, -1, -1.0
        for o in range(first[f], first[f + 1]):
            if alive[o]:
                if below > 0 and below * (1 - below) > evenness:
                    middle, evenness = o, below * (1 - below)
                below += chance[o] / total
                for j in range(axes[f + 1] - axes[f]):
                    mass[picks[o, j]] += chance[o] / total
        for a in range(axes[f], axes[f + 1]):
            below = 0.0
            for cell in range(trees.cells[a], trees.cells[a + 1]):
                score, below = score + uses[cell] * below * (1 - below), below + mass[cell]
        if score + evenness > best:
            best, variable, option = score + evenness, f, middle
    return variable, option
