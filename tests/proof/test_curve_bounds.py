"""The checker's case for curves, against dense samples."""

import numpy as np
import pytest

from surefoot.graph.curves import FUNCTIONS, Smooth, Table
from surefoot.graph.layers import Affine, Network, Relu
from surefoot.graph.query import Polyhedron, Region
from surefoot.proof.checker import ProofMalformed, ProofRejected, Replay, check_proof
from surefoot.proof.curves import Band
from tests.curves import random_table
from tests.oracles import make_query

CURVES = [(name, 0.0) for name in FUNCTIONS if name not in ("elu", "power")]
CURVES += [("elu", alpha) for alpha in (1.0, 0.1, 4.0, -2.0)] + [("power", p) for p in (2.0, 3.0, 0.5, -1.0, -0.3, 7.5)]


def affine(rng, source, rows, columns):
    bias = rng.normal(size=rows) / 2
    return Affine(((source, rng.normal(size=(rows, columns)) / 2),), bias, np.abs(bias), roundings=columns + 1)


@pytest.mark.parametrize(("name", "parameter"), [*CURVES, ("table", 0.0)])
def test_any_slope_gives_a_line_that_the_curve_does_not_cross(name, parameter):
    rng, size = np.random.default_rng(0), 600
    curve = random_table(rng, 0, size) if name == "table" else Smooth(0, name, parameter)
    low = rng.normal(size=size) * 10.0 ** rng.uniform(-1, 1, size)
    low = np.abs(low) if name == "log" or (name == "power" and parameter not in (2, 3)) else low
    high = low + 10.0 ** rng.uniform(-9, 1.3, size) * (rng.random(size) < 0.95)
    z = np.clip(np.linspace(low, high, 801), low, high)
    results = np.concatenate([curve(z) - curve.allowance(z), curve(z) + curve.allowance(z)])
    z, band = np.concatenate([z, z]), Band.around(curve.outline(low, high, high, covered=True))
    assert np.all((band.outline.least <= results) & (results <= band.outline.most))
    assert np.all((band.slope * z + band.under <= results) & (results <= band.slope * z + band.over))
    held = rng.normal(size=(1, size))
    passed, least = band.least(held, rng.normal(size=size) * np.abs(band.slope) / 3)
    lowest = (held * results - passed * z).min(axis=0)
    assert np.all(least <= lowest + 1e-15 * (np.abs(held) * band.size + np.abs(passed) * band.reach))
    narrow = (high - low < 0.01) & (np.abs(low) > 0.5) & (name != "table")
    assert np.all((lowest - least[0])[narrow] <= 1e-4 * (1 + band.size[narrow]))


@pytest.mark.parametrize("seed", range(30))
def test_no_step_loses_a_run(seed):
    """Each sample is followed down the side of every split that holds it, through steps with random hints."""
    rng = np.random.default_rng(seed)
    name = ("tanh", "gelu", "silu", "softplus", "sigmoid")[seed % 5]
    layers = [random_table(rng, 0, 3), affine(rng, seed % 2, 5, 3), Smooth(2, name), affine(rng, 3, 4, 5), Relu(4)]
    layers += [affine(rng, 5, 3, 4), random_table(rng, 6, 3), affine(rng, 7, 1, 3)]
    network, points = Network(3, tuple(layers)), rng.uniform(-1, 1, (4000, 3))
    points[::2] = np.round(points[::2] * 4) / 4
    unsafe = Polyhedron(np.ones((1, 1)), np.quantile(network(points), [0.7]))
    query = make_query(network, Region(-np.ones(3), np.ones(3)), [unsafe], covered=True)
    replay, points = Replay(query, [], np.inf), points[network(points)[:, 0] <= unsafe.limits[0]]
    with np.errstate(all="ignore"):
        for _ in range(8):
            replay.take([str(rng.choice(["forward", "backward"]))])
            replay.take(["cut", 0, [1], "", [[at, rng.normal() / 20] for at in range(replay.starts[-1])]])
            values, value = network.values(points), int(rng.choice([0, 0, 2, 4, 6]))
            bounds = replay.stack[-1].bounds
            assert replay.stack[-1].open
            for low, high, own in zip(bounds.low, bounds.high, values, strict=True):
                assert np.all((low <= own) & (own <= high))
            read = values[value][:, unit := int(rng.integers(3))]
            replay.take(["split_value", value, unit, float(at := rng.choice(read))])
            if below := np.mean(read < at) > 0.5:
                del replay.stack[-2]
            else:
                del replay.stack[-1]
            points = points[(read < at) == below]


def step_query(lower, upper, unsafe_from):
    """A step from 0 to 1 at 2, which is unsafe from a height."""
    table = Table(0, np.array([[2.0]]), np.zeros((1, 2)), np.array([[0.0, 1.0]]), np.zeros((1, 2)))
    unsafe = Polyhedron(np.array([[-1.0], [1.0]]), np.array([-unsafe_from, unsafe_from + 0.2]))
    return make_query(Network(1, (table,)), Region(np.array([lower]), np.array([upper])), [unsafe])


def test_only_a_strict_split_parts_a_jump():
    close = [["backward"], ["sweep"], ["close"]]
    check_proof(step_query(0.0, 4.0, 0.4), {"neurons": [], "steps": [["split_value", 0, 0, 2], *close, *close]})
    for query, split in [
        (step_query(0.0, 4.0, 0.4), ["split_input", 0, 2]),
        (step_query(0.0, 2.0, 0.9), ["split_value", 0, 0, 2]),
    ]:
        with pytest.raises(ProofRejected):
            check_proof(query, {"neurons": [], "steps": [split, *close, *close]})


@pytest.mark.parametrize("fields", [(2, 0, 1), (-1, 0, 1), (0, 1, 1), (0, 0, "1"), (0, 0, float("nan")), (0.0, 0, 1)])
def test_a_malformed_split_is_refused(fields):
    with pytest.raises(ProofMalformed):
        check_proof(step_query(0.0, 4.0, 0.4), {"neurons": [], "steps": [["split_value", *fields]]})
