"""What it takes to come near each peer, whatever the model says there."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surefoot.features.actions import Room, room_in_time
from surefoot.features.feature import Feature, Point
from surefoot.graph.layers import Floats
from surefoot.plans.task import Task

ROUNDING = 1e-9
"""The share by which a bound is eased, so that its own arithmetic rules out no plan."""


@np.errstate(over="ignore", invalid="ignore")
def cost_bounds(task: Task, start: Point) -> Floats:
    """For each peer, a cost that no move from `start` to within reach of them undercuts; infinite if there is none.

    It is a fractional knapsack: each feature can take off some of the distance, at a price for each unit of that.
    """
    peers = task.peers
    assert peers is not None
    terms = peers.terms(list(start.values()))
    excess = terms.sum(axis=0) * (1 - ROUNDING) - task.within
    gains, prices = np.zeros_like(terms), np.zeros(len(terms))
    for at, (feature, free) in enumerate(_rooms(task)):
        values = peers.values[at]
        if free.fixed:
            continue
        if feature.is_number:
            here = feature.number(free.value)
            outside = np.abs(values - values.clip(min(free.low, here), max(free.high, here)))
            gains[at] = np.where(peers.coded[at], 0.0, terms[at] - outside * peers.weights[at]).clip(0)
            prices[at] = 0.0 if feature.with_time else feature.unit_cost / peers.weights[at]
        else:
            gains[at] = terms[at] * np.array([value in free.choices for value in feature.values])[values.astype(int)]
            prices[at] = feature.unit_cost
    possible = np.flatnonzero(~(gains.sum(axis=0) < excess))
    if (most := task.features.max_features_changed) is not None:
        ages = np.array([bool(feature.with_time) for feature in task.features.features])
        steps = np.vstack([gains[~ages][:, possible], gains[ages][:, possible].sum(axis=0)])
        possible = possible[~(np.sort(steps, axis=0)[::-1][:most].sum(axis=0) < excess[possible])]
    bounds, costs, left = np.full(len(peers), math.inf), np.zeros(len(possible)), excess[possible].clip(0)
    for at in np.argsort(prices):
        taken = np.minimum(left, gains[at, possible])
        costs, left = costs + prices[at] * taken, left - taken
    bounds[possible] = np.nan_to_num(costs * (1 - ROUNDING), posinf=0.0)
    return bounds


def ranked(task: Task, bounds: Floats, start: Point) -> np.ndarray:
    """The peers within reach, the most promising first: those near both the person and a plan at `start`."""
    possible = np.flatnonzero(bounds < math.inf)
    assert task.peers is not None
    free = replace(task, peers=task.peers.only(possible), features=replace(task.features, max_features_changed=None))
    return possible[np.argsort(cost_bounds(free, task.original) + cost_bounds(free, start), kind="stable")]


def towards(task: Task, start: Point) -> Point:
    """`start` with the values of the task's one peer, where they are not codes. The search brings it within reach."""
    assert task.peers is not None
    cells = zip(task.features.features, task.peers.values[:, 0].tolist(), task.peers.coded[:, 0], strict=True)
    return {
        item.name: item.values[int(value)] if not item.is_number else start[item.name] if coded else value
        for item, value, coded in cells
    }


def _rooms(task: Task) -> Iterator[tuple[Feature, Room]]:
    for feature in task.features.features:
        yield feature, room_in_time(task.features, feature, task.original[feature.name])
