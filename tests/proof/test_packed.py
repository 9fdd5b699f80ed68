"""Packed steps: the folded network, the steps on many parts at once, and the reading of their arrays."""

import base64
import json
import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.engine.networks import brief_steps
from surefoot.engine.networks.brief_steps import in_brief
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.graph.curves import Smooth
from surefoot.graph.layers import Network, Relu
from surefoot.graph.query import Polyhedron
from surefoot.jobs import certify
from surefoot.proof import batches, folded, packed
from surefoot.proof.bounds import Bounds
from surefoot.proof.checker import MAX_DEPTH, ProofMalformed, ProofRejected, check_proof
from surefoot.proof.folded import Folded
from surefoot.proof.linear import Linear
from tests.oracles import least_margin, make_query
from tests.packed import TYPES, Step, arrays_of, edits, pack, text_of, unpack, without_each_leaf
from tests.proof.test_checker import noisy_run
from tests.queries import KINDS, near_the_edge, random_case, shifted


def points_of(region, rng, count):
    points = rng.uniform(region.lower, region.upper, (20 * count, len(region.lower)))
    points = np.where(rng.random(points.shape) < 0.3, np.where(points > 0, region.upper, region.lower), points)
    points = points if region.whole is None else np.where(region.whole, np.rint(points), points)
    return list(filter(region.contains, points))[:count]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
@np.errstate(all="ignore")
def test_no_step_loses_a_run_from_any_part(kind, seed, monkeypatch):
    """Any of the neurons are listed. Each part starts as a box around a few runs, and gets its own random hints."""
    monkeypatch.setattr(folded, "BATCH_ENTRIES", 2**21 if seed else 20)
    rng, (network, region, _) = np.random.default_rng(seed), random_case(kind, seed)
    relus = {at: layer.source for at, layer in enumerate(network.layers, start=1) if isinstance(layer, Relu)}
    marked = {at: rng.random(network.sizes[at]) < (0.6 if seed == 1 else 1) for at in relus}
    runs = [noisy_run(rng, network, point) for point in points_of(region, rng, 60)]
    rows = rng.normal(size=(2, 3))
    polyhedron = Polyhedron(rows, np.max([rows @ run[-1] for run in runs], axis=0))
    bounds = Bounds(network, region, covered=True)
    bounds.backward()
    small, n = Folded(bounds, marked), network.inputs
    goal = small.rows_of(len(network.layers), rows, polyhedron.limits)

    read = np.array([np.concatenate([run[0], *(run[relus[at]][marked[at]] for at in relus)]) for run in runs])
    z = np.hstack([read[:, n:], [rows @ run[-1] - polyhedron.limits for run in runs]])
    v = np.hstack([read[:, :n], np.maximum(read[:, n:], 0)])
    for own, (weights, bias, noise) in [*small.layers, (slice(-2, None), goal)]:
        assert np.all(np.abs(z[:, own] - v[:, : weights.shape[1]] @ weights.T - bias) <= noise)
        assert seed == 1 or noise.max() < 1e-3

    owned, listed = read.reshape(20, 3, -1), read.shape[1] - n
    low, high = owned.min(axis=1), owned.max(axis=1)
    low[::2, n:], high[::2, n:] = small.low[n:], small.high[n:]
    parts = batches._Parts(small, np.hstack([low, high, np.zeros((20, n + 1))]))
    for brief in (False, True) * 3:
        numbers = np.hstack([rng.normal(size=(20, n + listed)) / 20, rng.random((20, 2))])
        parts.cut(goal, numbers, *rng.random((2 - brief, 20, listed)))
        parts.tighten(rng.integers(2, size=(20, listed)), *rng.random((0 if brief else 2, 20, listed)))
        for run in owned.swapaxes(0, 1):
            assert np.all((np.hstack([parts.lower, parts.low]) <= run) & (run <= np.hstack([parts.upper, parts.high])))
            assert np.all(np.vecdot(parts.own_cut.rows, run[:, :n]) + parts.own_cut.constants <= 0)
    assert (parts.high - parts.low).sum() < (high - low)[:, n:].sum()
    halves = parts.halved()
    lower, upper = halves.lower.reshape(2, 20, 1, n), halves.upper.reshape(2, 20, 1, n)
    assert ((lower <= owned[..., :n]) & (owned[..., :n] <= upper)).all(axis=3).any(axis=0).all()


@pytest.mark.parametrize("inputs", [6, 120])
def test_the_minimum_over_each_of_many_corners_is_that_of_a_linear_programme(inputs):
    from scipy.optimize import linprog

    rng = np.random.default_rng(0)
    lower, slopes, rows = *rng.normal(size=(2, 4, inputs)), rng.normal(size=(3, 4, inputs))
    upper, slopes[0, :2], slopes[1] = lower + rng.random((4, inputs)), 0.0, 0.0
    limits = np.vecdot(slopes, (lower + upper) / 2) + np.array([0, 0, 0, 99])
    found = Linear(rows, np.zeros((3, 4))).minimum(lower, upper, Linear(slopes[None], -limits[None]))
    for (row, box), least in np.ndenumerate(found):
        exact = linprog(rows[row, box], slopes[[box]], limits[[box]], bounds=np.transpose([lower[box], upper[box]])).fun
        assert exact - 1e-9 < least <= exact


@pytest.fixture(scope="module")
def proved():
    query = near_the_edge(0, [6, 16, 12, 2], gap=1e-3)
    proof = solve(query, Settings(proof=True)).proof
    assert sum(step.kind == "close" for step in unpack(proof["steps"][1])) > 8
    return query, proof


@pytest.fixture(scope="module")
def briefly_proved(proved):
    return proved[0], in_brief(proved[1])


@pytest.fixture(params=["proved", "briefly_proved"])
def in_each_form(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(("parts", "waiting"), [(1, 2**24), (3, 2**24), (32, 2**24), (32, 300)])
def test_batches_of_any_size_prove_as_much_and_no_more(in_each_form, parts, waiting, monkeypatch):
    monkeypatch.setattr(batches, "MOST_WAITING", waiting)
    monkeypatch.setattr(batches, "MOST_PARTS", parts)
    query, proof = in_each_form
    check_proof(query, proof)
    with pytest.raises(ProofRejected):
        check_proof(replace(query, unsafe=shifted(query.unsafe, 1.001e-3)), proof)


def test_no_leaf_can_be_left_out_of_the_proof_of_a_false_claim(in_each_form):
    """The claim is false in one spot only, so this is the leaf that a forger would drop."""
    query, proof = in_each_form
    forged = list(edits(proof, without_each_leaf))
    assert len(forged) > 8
    for one in forged[:: len(forged) // 8]:
        with pytest.raises(ProofRejected):
            check_proof(replace(query, unsafe=shifted(query.unsafe, 1.001e-3)), one)


def test_a_brief_close_goes_on_until_its_part_is_empty(briefly_proved, monkeypatch):
    check_proof(*briefly_proved)
    monkeypatch.setattr(batches, "LAST_ROUNDS", 0)
    with pytest.raises(ProofRejected):
        check_proof(*briefly_proved)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "conjunction"])
def test_a_brief_close_alone_tells_a_true_claim_from_a_barely_false_one(kind):
    network, region, unsafe = random_case(kind, 0)
    least, neurons = least_margin(network, region, unsafe[:1])[0], network.neurons
    close = Step("close", [(network.inputs + neurons, 1.0)], np.zeros((1, neurons)))
    proof = {"neurons": list(range(neurons)), "steps": [["backward"], pack(0, [close], "brief"), ["close"]]}
    check_proof(make_query(network, region, shifted(unsafe[:1], least - 1e-3)), proof)
    with pytest.raises(ProofRejected):
        check_proof(make_query(network, region, shifted(unsafe[:1], least + 1e-12)), proof)


def test_a_long_proof_is_issued_in_brief_or_else_in_full(format1, monkeypatch):
    path, claim = format1 / "branching/model.onnx", json.loads((format1 / "branching/packed.json").read_text())["claim"]
    ask = partial(Model.load(path).check, claim["point"], claim["delta"], certificate=True)
    monkeypatch.setattr(certify, "LONG", 0)
    brief = ask().certificate
    monkeypatch.setattr(brief_steps, "DIGITS", -8)
    full = ask().certificate
    for certificate, form in ((brief, "brief"), (full, "packed")):
        assert {step[0] for step in certificate["proofs"][0]["steps"]} & {"brief", "packed"} == {form}
        assert verify(path, certificate).status == "verified"
    assert len(json.dumps(brief)) < len(json.dumps(full))


def test_both_halves_of_a_split_are_checked(proved):
    """One half is empty, and the other is the whole part."""
    query, proof = proved
    steps, inputs = unpack(proof["steps"][1]), query.network.inputs
    close = steps[-1]
    for column, at in [(0, 9.0), (0, -9.0), (inputs, 1e9), (inputs, -1e9)]:
        split = close._replace(kind="split", pairs=[(column, at)])
        right, wrong = ([split, *steps, close], [split, close, *steps])[:: 1 if at > 0 else -1]
        check_proof(query, proof | {"steps": [["backward"], pack(0, right), ["close"]]})
        with pytest.raises(ProofRejected):
            check_proof(query, proof | {"steps": [["backward"], pack(0, wrong), ["close"]]})


def test_the_fold_of_one_part_does_not_serve_the_next(proved):
    """One cut closes a corner of the region, and nothing wider."""
    query, proof = proved
    nothing = Step("close", [], np.zeros((3, len(proof["neurons"]))))
    weight = query.network.inputs + len(proof["neurons"])
    one_cut = pack(0, [nothing._replace(kind="cut", pairs=[(weight, 1.0)]), nothing])
    splits = [["split_input", dimension, -0.5] for dimension in range(query.network.inputs)]
    steps = [["backward"], *splits, ["backward"], one_cut, ["close"], *[one_cut, ["close"]] * len(splits)]
    with pytest.raises(ProofRejected, match=f"step {len(splits) + 5} "):
        check_proof(query, proof | {"steps": steps})


def test_packed_steps_close_their_own_polyhedron_only(proved):
    query, proof = proved
    with pytest.raises(ProofRejected):
        check_proof(replace(query, unsafe=(*query.unsafe, *shifted(query.unsafe, 1.0))), proof)
    with pytest.raises(ProofRejected, match="first"):
        check_proof(query, proof | {"steps": proof["steps"][1:]})


def test_malformed_packed_steps_are_named(proved, monkeypatch):
    query, proof = proved
    good, weight = proof["steps"][1], query.network.inputs + len(proof["neurons"])
    arrays, close = arrays_of(good), Step("close", [], np.zeros((3, len(proof["neurons"]))))
    split = close._replace(kind="split", pairs=[(0, 0.0)])
    trees = [[], [close, close], [split, close], [close._replace(kind="cut")]]
    trees += [[split] * MAX_DEPTH + [close] * (MAX_DEPTH + 1)]
    trees += [[split._replace(pairs=pairs), close, close] for pairs in ([], [(0, 0), (1, 0)], [(weight, 0)])]
    pairs = [(weight, -1.0), (weight + 1, 1.0), (0, np.nan), (0, np.inf), (0, 1e101)]
    trees += [[close._replace(kind="cut", pairs=[pair]), close] for pair in pairs]
    faults = [good[:-1], [*good, good[-1]], ["brief", *good[1:]]]
    faults += [pack(0, tree, form) for tree in trees for form in ("packed", "brief")]
    for at, (array, kind) in enumerate(zip(arrays, TYPES, strict=True), start=2):
        raw = zlib.compress(array.tobytes())
        texts = [base64.b64encode(data).decode() for data in (raw[:-1], raw + b"0", b"no zlib")]
        texts += [None, 5, "é", text_of(array[:-1], kind), text_of([1, 2, 3], "u1")]
        faults += [[*good[:at], text, *good[at + 1 :]] for text in texts]
    for fault in faults:
        with pytest.raises(ProofMalformed, match="step 2"):
            check_proof(query, proof | {"steps": [["backward"], fault, ["close"]]})
    for neurons in (proof["neurons"][::-1], [proof["neurons"][0], *proof["neurons"][:-1]]):
        with pytest.raises(ProofMalformed, match="rising"):
            check_proof(query, proof | {"neurons": neurons})
    curved = Network(query.network.inputs, (*query.network.layers, Smooth(len(query.network.layers), "tanh")))
    with pytest.raises(ProofMalformed, match="ReLUs"):
        check_proof(replace(query, network=curved), proof)
    monkeypatch.setattr(packed, "MAX_BYTES", (*packed.MAX_BYTES[:3], len(arrays[3]) - 1))
    with pytest.raises(ProofMalformed, match="bytes"):
        check_proof(query, proof)
