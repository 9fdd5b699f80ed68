"""For each part: the cells that hurt its candidate most, and tolls that make the cut in those cells tight."""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import Ints, helper, inner, kernel
from surefoot.graph.layers import Floats

PASSES, SWEEPS = 6, 20
"""The most times that an attack, and the search for tolls, go through the features."""

KEPT, LAST_KEPT = 0.1, 0.9
"""What a feature keeps of its cells' differences. At the end it keeps most, so that the cut tells its pieces apart."""


class Leaves(NamedTuple):
    """The arrays of `ForestCuts`. Feature f has the cells from first_cell[f] and the pieces from first_piece[f].

    Its conditions are those of `order` from first_condition[f] on. Condition k has the `cells` from first_met[k].
    """

    constants: Floats
    values: Floats
    tree: Ints
    leaf: Ints
    order: Ints
    first_condition: Ints
    first_met: Ints
    cells: Ints
    first_cell: Ints
    first_piece: Ints
    window: Ints


@helper
def _meets(leaves: Leaves, k: int, cell: int) -> bool:
    start, end = leaves.first_met[k], leaves.first_met[k + 1]
    if start == end or not leaves.cells[start] <= cell <= leaves.cells[end - 1]:
        return False
    met = leaves.cells[end - 1] - leaves.cells[start] == end - 1 - start
    for at in range(start, start if met else end):
        met |= leaves.cells[at] == cell
    return met


@inner
def _descend(leaves: Leaves, row: int, piece: Ints, cell: Ints, unmet: Ints, profile: Floats) -> float:
    """Move one feature at a time to the worst cell of its piece's window, and return the margin.

    `profile` gets the margin in every cell of each feature, up to a constant, with the other features where they end.
    """
    features, values = len(cell), leaves.values[row]
    for leaf in range(len(unmet)):
        unmet[leaf] = 0
    for f in range(features):
        cell[f] = min(max(cell[f], leaves.window[0, piece[f]]), leaves.window[1, piece[f]])
        for k in leaves.order[leaves.first_condition[f] : leaves.first_condition[f + 1]]:
            unmet[leaves.leaf[k]] += not _meets(leaves, k, cell[f])
    settled = 0
    for turn in range(PASSES * features):
        f = turn % features
        own, worst = leaves.order[leaves.first_condition[f] : leaves.first_condition[f + 1]], cell[f]
        for c in range(leaves.first_cell[f], leaves.first_cell[f + 1]):
            profile[c] = 0.0
        for k in own:
            if unmet[leaves.leaf[k]] == 0 or (unmet[leaves.leaf[k]] == 1 and not _meets(leaves, k, cell[f])):
                for c in leaves.cells[leaves.first_met[k] : leaves.first_met[k + 1]]:
                    profile[c] += values[leaves.leaf[k]]
        for c in range(leaves.window[0, piece[f]], leaves.window[1, piece[f]] + 1):
            worst = c if profile[c] < profile[worst] - 1e-12 else worst
        for k in own[: len(own) * (worst != cell[f])]:
            unmet[leaves.leaf[k]] += int(_meets(leaves, k, cell[f])) - int(_meets(leaves, k, worst))
        settled, cell[f] = (settled + 1 if worst == cell[f] else 1), worst
        if settled == features:
            break
    margin = leaves.constants[row]
    for leaf in range(len(unmet)):
        margin += values[leaf] * (unmet[leaf] == 0)
    return margin


@kernel
def attack_parts(leaves: Leaves, pieces: Ints, cells: Ints, pool: Ints) -> tuple[Floats, Ints, Ints]:
    """Each candidate's lowest margin that is found, its row, and every piece's pick. `cells` are renewed.

    A candidate that survives is attacked from the cells of `pool` too.
    """
    count, features = cells.shape
    lowest, rows, picks = (
        np.full(count, np.inf),
        np.zeros(count, np.int64),
        np.zeros((count, leaves.window.shape[1]), np.int64),
    )
    unmet, profile = np.empty(len(leaves.tree), np.int64), np.empty(leaves.first_cell[-1])
    for part in range(count):
        for start in range(-1, len(pool)):
            for row in range(len(leaves.constants)):
                cell = cells[part].copy() if start < 0 else pool[start].copy()
                margin = _descend(leaves, row, pieces[part], cell, unmet, profile)
                if margin < lowest[part]:
                    lowest[part], rows[part] = margin, row
                    for f in range(features):
                        cells[part, f] = cell[f]
                        for p in range(leaves.first_piece[f], leaves.first_piece[f + 1]):
                            pick = min(max(cell[f], leaves.window[0, p]), leaves.window[1, p])
                            for c in range(leaves.window[0, p], leaves.window[1, p] + 1):
                                pick = c if profile[c] < profile[pick] - 1e-12 and p != pieces[part, f] else pick
                            picks[part, p] = pick
            if lowest[part] < 0:
                break
    return lowest, rows, picks


class Links(NamedTuple):
    """What a part leaves undecided. Feature f has the links from first[f], one for each tree that still tests it.

    Link i has the entries from first_entry[i], one for each leaf of that tree that is left. Entry e has its `leaf`, its
    `condition` (−1 if it has none that matters), and the picked `cells` from first_met[e].
    """

    first: Ints
    first_entry: Ints
    leaf: Ints
    condition: Ints
    first_met: Ints
    cells: Ints


@inner
def _link(leaves: Leaves, worth: Floats, values: Floats, met: Ints, roots: Ints, links: Links) -> None:
    """Only the cells of finite `worth` are picked. The `values` of leaves that they cannot reach become −∞."""
    for k in range(len(met)):
        met[k] = 0
        for c in leaves.cells[leaves.first_met[k] : leaves.first_met[k + 1] * (values[leaves.leaf[k]] > -np.inf)]:
            met[k] += worth[c] > -np.inf
        values[leaves.leaf[k]] = values[leaves.leaf[k]] if met[k] else -np.inf
    link = entry = cell = 0
    for f in range(len(links.first) - 1):
        picked, at, end = 0, leaves.first_condition[f], leaves.first_condition[f + 1]
        for c in range(leaves.first_cell[f], leaves.first_cell[f + 1]):
            picked += worth[c] > -np.inf
        while at < end and picked > 1:
            tree, first_entry, matters = leaves.tree[leaves.leaf[leaves.order[at]]], entry, False
            for leaf in range(roots[tree], roots[tree + 1]):
                k = leaves.order[at] if at < end and leaves.leaf[leaves.order[at]] == leaf else -1
                at += k >= 0
                if values[leaf] > -np.inf:
                    k = k if k >= 0 and met[k] < picked else -1
                    for c in leaves.cells[leaves.first_met[k] : leaves.first_met[k + 1] * (k >= 0)]:
                        links.cells[cell] = c
                        cell += worth[c] > -np.inf
                    links.leaf[entry], links.condition[entry], links.first_met[entry + 1] = leaf, k, cell
                    entry, matters = entry + 1, matters or k >= 0
            link, entry = link + matters, entry if matters else first_entry
            links.first_entry[link] = entry
        links.first[f + 1] = link


class Pool(NamedTuple):
    """By cell: its `worth` in the cost and the rules, each link's best value, the `total` of both, and its `refund`."""

    worth: Floats
    bests: Floats
    total: Floats
    refund: Floats


@inner
def _share(links: Links, f: int, first: int, end: int, pool: Pool, kept: float, values: Floats, tolls: Floats) -> None:
    """Renew the tolls on one feature's cells. Its trees pool their best value for each, and take equal shares.

    The feature keeps the share `kept`. This is exact block descent on the dual of the linear relaxation (the star
    update of Sontag, Globerson and Jaakkola).
    """
    trees, cells, bests = links.first[f + 1] - links.first[f], end - first, pool.bests
    worth, pooled, refund = pool.worth[first:end], pool.total[first:end], pool.refund[first:end]
    for c in range(cells):
        pooled[c], refund[c] = worth[c], 0.0
    for t in range(trees):
        link, best, untested = links.first[f] + t, bests[t], -np.inf
        for c in range(cells):
            best[c] = -np.inf
        for e in range(links.first_entry[link], links.first_entry[link + 1]):
            if links.condition[e] < 0:
                untested = max(untested, values[links.leaf[e]])
            else:
                values[links.leaf[e]] += tolls[links.condition[e]]
                for c in links.cells[links.first_met[e] : links.first_met[e + 1]]:
                    best[c - first] = max(best[c - first], values[links.leaf[e]])
        for c in range(cells):
            best[c] = max(best[c], untested)
            pooled[c] += best[c]
    for t in range(trees):
        link, message, least = links.first[f] + t, bests[t], np.inf
        for c in range(cells):
            if pooled[c] > -np.inf:
                message[c] -= (1 - kept) * pooled[c] / trees
                least = min(least, message[c])
        for c in range(cells):
            refund[c] += message[c] - least if pooled[c] > -np.inf else 0.0
        for e in range(links.first_entry[link], links.first_entry[link + 1]):
            if links.condition[e] >= 0:
                toll = np.inf
                for c in links.cells[links.first_met[e] : links.first_met[e + 1]]:
                    toll = min(toll, message[c - first] - least)
                tolls[links.condition[e]] = toll
                values[links.leaf[e]] -= toll


@kernel
def toll_parts(leaves: Leaves, roots: Ints, rows: Ints, picks: Ints, terms: Floats, prices: Floats) -> Floats:
    """Each part's tolls.

    `terms` are each piece's in the cost and the rules, with the constants in the first feature's, and NaN where nothing
    is left. Their `prices` are renewed after each sweep.
    """
    features, cells, widest, entries = len(leaves.first_cell) - 1, leaves.first_cell[-1], 0, 2
    for f in range(features):
        widest = max(widest, leaves.first_cell[f + 1] - leaves.first_cell[f])
        entries += len(leaves.tree) * (leaves.first_condition[f + 1] > leaves.first_condition[f])
    space, met_cells = np.zeros((4, entries), np.int64), np.empty(len(leaves.cells) + 1, np.int64)
    links = Links(np.zeros(features + 1, np.int64), space[0], space[1], space[2], space[3], met_cells)
    tolls, met = np.zeros((len(rows), len(leaves.leaf))), np.empty(len(leaves.leaf), np.int64)
    pool, priced = (
        Pool(np.empty(cells), np.empty((len(roots), widest)), np.empty(cells), np.empty(cells)),
        np.empty(picks.shape[1]),
    )
    for part in range(len(rows)):
        values, pick, price = leaves.values[rows[part]].copy(), picks[part], prices[part]
        steps = np.zeros(len(price))
        for sweep in range(SWEEPS):
            _price(terms[part], price, pick, priced, pool.worth)
            if sweep == 0:
                _link(leaves, pool.worth, values, met, roots, links)
            totals, bound = np.zeros(len(price)), leaves.constants[rows[part]]
            for turn in range(features):
                f = features - 1 - turn if sweep % 2 else turn
                kept = LAST_KEPT if sweep == SWEEPS - 1 else KEPT
                _share(links, f, leaves.first_cell[f], leaves.first_cell[f + 1], pool, kept, values, tolls[part])
                likely, top, most = leaves.first_piece[f], -np.inf, -np.inf
                for p in range(leaves.first_piece[f], leaves.first_piece[f + 1]):
                    if priced[p] > -np.inf:
                        merit, most = (
                            pool.total[pick[p]] - pool.worth[pick[p]] + priced[p],
                            max(most, pool.refund[pick[p]] + priced[p]),
                        )
                        likely, top = p if merit > top else likely, max(top, merit)
                bound += most
                for r in range(len(price)):
                    totals[r] += terms[part, likely, r]
            for t in range(len(roots) - 1):
                top = -np.inf
                for leaf in range(roots[t], roots[t + 1]):
                    top = max(top, values[leaf])
                bound += top
            if not bound >= 0 or sweep == SWEEPS - 1:
                break
            _reprice(price, steps, totals, bound)
    return tolls


@inner
def _price(terms: Floats, prices: Floats, pick: Ints, priced: Floats, worth: Floats) -> None:
    """Each piece's terms at these prices, and each cell's best among the pieces that pick it; −∞ for none."""
    for c in range(len(worth)):
        worth[c] = -np.inf
    for p in range(len(pick)):
        priced[p] = 0.0 if terms[p, 0] > -np.inf else -np.inf
        for r in range(len(prices) * (terms[p, 0] > -np.inf)):
            priced[p] += prices[r] * terms[p, r]
        worth[pick[p]] = max(worth[pick[p]], priced[p])


@inner
def _reprice(prices: Floats, steps: Floats, totals: Floats, bound: float) -> None:
    """Raise the price of each row that the likeliest plan breaks, and lower the others, by steps that adapt."""
    for r in range(len(prices)):
        way = 1.0 if totals[r] < 0 else -1.0
        if steps[r] == 0:
            steps[r] = way * (0.15 * prices[r] + 0.05 * bound)
        elif prices[r] > 0 or way > 0:
            steps[r] *= 1.2 if way * steps[r] > 0 else -0.5
        prices[r] = max(prices[r] + way * abs(steps[r]), 0.0)


def warm_up() -> None:
    one, whole, table = np.zeros(1, np.int64), np.zeros((0, 0), np.int64), np.zeros((0, 0))
    leaves = Leaves(np.zeros(0), table, one, one, one, one, one, one, one, one, whole)
    attack_parts(leaves, whole, whole, whole)
    toll_parts(leaves, one, one[:0], whole, np.zeros((0, 0, 0)), table)
