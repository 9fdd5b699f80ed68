"""A region's discrete conditions, and linear functions over its boxes, for compiled code.

`surefoot.proof.linear` does the same arithmetic with care. Proofs rely on the checker's bounds being as tight as these.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, helper, inner
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region


class Domain(NamedTuple):
    """Group g holds the dimensions members[first_member[g] : first_member[g + 1]]. A row of `gaps` is a gap's ends."""

    discrete: bool
    whole: NDArray[np.bool_]
    first_member: Ints
    members: Ints
    gap_dimension: Ints
    gaps: Floats


_CONTINUOUS = Domain(
    False, np.zeros(0, bool), np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 2))
)


def domain_of(region: Region, free: Ints | None = None) -> Domain:
    """The conditions on the dimensions `free`, renumbered from 0. The others must be fixed by a snapped box."""
    if region.whole is None and not region.groups and not region.gaps:
        return _CONTINUOUS
    kept = np.arange(len(region.lower)) if free is None else free
    place = {dimension: index for index, dimension in enumerate(kept.tolist())}
    groups = [members for group in region.groups if (members := [place[d] for d in group if d in place])]
    gaps = [gap for gap in region.gaps if gap[0] in place]
    return Domain(
        True,
        np.zeros(len(kept), bool) if region.whole is None else region.whole[kept],
        np.cumsum([0, *map(len, groups)]),
        np.array([member for group in groups for member in group], dtype=np.int64),
        np.array([place[gap[0]] for gap in gaps], dtype=np.int64),
        np.array([gap[1:] for gap in gaps], dtype=float).reshape(-1, 2),
    )


@inner
def snap_box(domain: Domain, lower: Floats, upper: Floats) -> bool:
    """Shrink the box by the discrete conditions. False if it is empty."""
    for gap, dimension in enumerate(domain.gap_dimension):
        start, end = domain.gaps[gap, 0], domain.gaps[gap, 1]
        if start < lower[dimension] < end:
            lower[dimension] = end
        if start < upper[dimension] < end:
            upper[dimension] = start
    for dimension, whole in enumerate(domain.whole):
        if whole:
            lower[dimension], upper[dimension] = np.ceil(lower[dimension]), np.floor(upper[dimension])
    for group in range(len(domain.first_member) - 1):
        members = domain.members[domain.first_member[group] : domain.first_member[group + 1]]
        least = most = 0.0
        for member in members:
            least, most = least + lower[member], most + upper[member]
        for member in members:
            low, high = lower[member], upper[member]
            lower[member], upper[member] = max(low, 1 - (most - high)), min(high, 1 - (least - low))
    empty = False
    for dimension in range(len(lower)):
        empty |= lower[dimension] > upper[dimension]
    return not empty


@helper
def snap_point(domain: Domain, lower: Floats, upper: Floats, point: Floats) -> None:
    """Move a point to a near one of the snapped box that meets the discrete conditions."""
    for dimension in range(len(lower)):
        point[dimension] = min(max(point[dimension], lower[dimension]), upper[dimension])
    for group in range(len(domain.first_member) - 1):
        members = domain.members[domain.first_member[group] : domain.first_member[group + 1]]
        chosen = members[0]
        for member in members:
            if point[member] + upper[member] > point[chosen] + upper[chosen]:
                chosen = member
        for member in members:
            point[member] = member == chosen
    for dimension, whole in enumerate(domain.whole):
        if whole:
            point[dimension] = np.rint(point[dimension])
    for gap, dimension in enumerate(domain.gap_dimension):
        start, end = domain.gaps[gap, 0], domain.gaps[gap, 1]
        if start < point[dimension] < end:
            point[dimension] = start if point[dimension] - start < end - point[dimension] else end


@helper
def level(domain: Domain, upper: Floats, row: Floats) -> float:
    """Take each category's least coefficient out of `row`, and return their sum: the function stays the same."""
    moved = 0.0
    for group in range(len(domain.first_member) - 1):
        members = domain.members[domain.first_member[group] : domain.first_member[group + 1]]
        least = np.inf
        for member in members:
            if upper[member] >= 1:
                least = min(least, row[member])
        for member in members:
            if upper[member] >= 1:
                row[member] -= least
        moved += least
    return moved


@helper
def box_minimum(row: Floats, lower: Floats, upper: Floats) -> float:
    total = 0.0
    for dimension in range(len(lower)):
        total += min(row[dimension] * lower[dimension], row[dimension] * upper[dimension])
    return total
