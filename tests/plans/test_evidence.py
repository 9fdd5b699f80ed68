"""Certificates of least cost and of no plan, against brute force, false claims, wild hints and edits."""

import copy
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.claims.moves import Moves, NoneWithin
from surefoot.engine.settings import Settings
from surefoot.features.actions import waited
from surefoot.features.file import FeatureSet
from surefoot.plans import evidence
from surefoot.plans.evidence import optimum, search
from surefoot.plans.evidence.adviser import packed
from surefoot.plans.evidence.marks import marks_for
from surefoot.plans.task import Answer, Effort, prove
from surefoot.proof.checker import ProofMalformed, ProofRejected
from surefoot.proof.moves import KEEP, Replay, check_none_within
from tests.networks import random_weights, save_onnx
from tests.plans.test_trees import random_wood, save_trees
from tests.plans.worlds import RULES, World, build, linear, numbers, random_world

DELTAS = (0.0, 0.03, 0.1)
WORLDS = [("network", seed) for seed in range(12)] + [("trees", seed) for seed in range(14) if seed % 3 != 1]
WORLDS += [("waiting", seed) for seed in range(6)]


@cache
def waiting_world(folder, seed):
    rng = np.random.default_rng(seed)
    shared = {"type": "integer", "range": [0, 6], "offset": 3, "scale": 2}
    features = [
        {"name": "a", **shared, "with_time": 1, "change": ("none", "up", "any")[seed % 3]},
        {"name": "b", **shared, "with_time": 2, "codes": [-7]},
        {"name": "c", **shared, "cost": 0.2},
    ]
    table = {
        "model": {"classes": ["no", "yes"], "favourable": "yes"} | ({"max_features_changed": 2} if seed > 3 else {}),
        "time": {"unit": "month", "max": 4, "cost": 0.07},
        "feature": features,
        "rule": [{"when": "change(c) != 0", "require": "change(a) > 1"}] * (seed % 2),
    }
    person, weights = (
        {"a": int(rng.integers(4)), "b": int(rng.choice([0, 1, -7])), "c": 3},
        random_weights(seed, (3, 6, 2)),
    )

    def world():
        model = Model.load(save_onnx(folder / f"waiting-{seed}.onnx", weights), FeatureSet.from_mapping(table))
        return World(model, person, ("all", "changed")[seed // 2 % 2])

    first = world()
    scores = first.model.classifier.space.network(np.array([list(point.values()) for _, point in first.reachable()]))
    lead = scores[:, 1] - scores[:, 0]
    weights[-1][1][-1] -= lead[0] + 0.4 * (lead.max() - lead[0]) + 0.003
    return world()


def world_of(folder, kind, seed):
    if kind == "waiting":
        return waiting_world(folder, seed), 0.03
    return (random_world if kind == "network" else random_wood)(folder, seed, seed % 4 > 0), DELTAS[seed // 2 % 3]


@cache
def least_cost(world, delta):
    return world.least_cost(delta)


def case_of(world, delta, ceiling=math.inf):
    return NoneWithin(world.model.features, world.person, "yes", delta, world.noise, ceiling)


def on_pieces(moves, point):
    """Each feature's piece and value."""
    found = []
    for variable, feature in enumerate(moves.features):
        value = feature.number(point[feature.name]) if feature.is_number else 1.0
        [place] = [
            place
            for place, piece in enumerate(moves.pieces[variable])
            if piece.start <= value <= piece.end and (feature.is_number or piece.label == point[feature.name])
        ]
        found.append((moves.first[variable] + place, value))
    return tuple(map(np.array, zip(*found, strict=True)))


def holds(replay, point):
    piece, value = on_pieces(replay.moves, point)
    ends = np.concatenate([replay.ends, *(part[0] for part in replay.below)])
    alive = np.logical_or.reduceat(ends[:, 0] <= ends[:, 1], replay.moves.first[:-1], axis=1).all(axis=1)
    return bool((((ends[:, 0, piece] <= value) & (value <= ends[:, 1, piece])).all(axis=1) & alive).any())


@pytest.mark.parametrize(("kind", "seed"), WORLDS)
def test_the_certified_bound_is_that_of_brute_force(folder, kind, seed):
    world, delta = world_of(folder, kind, seed)
    least, file = least_cost(world, delta), world.model.classifier.file
    result = world.model.generate(world.person, delta, optimal=True, noise=world.noise, certificate=True)
    claim, finding = result.certificate["claim"], verify(file, result.certificate)
    assert finding.valid
    assert result.optimality_evidence == "proof"
    if least == math.inf:
        assert (result.status, result.evidence, claim["delta"]) == ("none_exists", "proof", delta)
        assert finding.statement[0].startswith("No plan exists: no allowed move keeps 'yes' under noise")
    else:
        assert result.optimal
        assert least / 1.001 <= result.cost_lower_bound == claim["cost_lower_bound"] <= least
        assert any("costs less than" in line for line in finding.statement)


@pytest.mark.parametrize(("kind", "seed"), WORLDS)
def test_no_proof_rules_out_the_cheapest_plan(folder, monkeypatch, kind, seed):
    """The search is blind to robust plans here, so only the checker's steps stand in its way."""
    world, delta = world_of(folder, kind, seed)
    delta = delta if least_cost(world, delta) < math.inf else 0.0
    monkeypatch.setattr(search._Search, "_refute", lambda *_: None)
    least = least_cost(world, delta)
    proofs = search.rule_out([world.model.classifier], case_of(world, delta, least), Settings())
    assert (proofs is None) == (least < math.inf)


def from_the_dearest_plan(world, delta, monkeypatch):
    """Has the proof's search start from it. False if there is no choice of plans."""
    plans = [(price, point) for price, point in world.reachable() if world.margin(point, delta) > 1e-3]
    point, usual = max(plans, key=lambda pair: pair[0], default=(0, None))[1], optimum.cheapest

    def dearest(task, settings, effort, **more):
        return Answer(prove(task, point, settings)) if effort == Effort.GOOD else usual(task, settings, effort, **more)

    monkeypatch.setattr(optimum, "cheapest", dearest)
    return len({price for price, _ in plans}) > 1 and least_cost(world, delta) > 0


FALLING = [("network", 0), ("network", 1), ("network", 2), ("network", 7), ("waiting", 1), ("waiting", 4)]


@pytest.mark.parametrize(("kind", "seed"), FALLING)
def test_the_ceiling_falls_to_the_cheapest_plan_and_proves_no_more(folder, monkeypatch, kind, seed):
    world, delta = world_of(folder, kind, seed)
    assert from_the_dearest_plan(world, delta, monkeypatch)
    least, file = least_cost(world, delta), world.model.classifier.file
    result = world.model.generate(world.person, delta, optimal=True, noise=world.noise, certificate=True)
    assert (result.cost, result.optimal, result.optimality_evidence) == (pytest.approx(least), True, "proof")
    assert any(step[0] == "ceiling" for proof in result.certificate["bounds"][0] for step in proof["steps"])
    assert verify(file, result.certificate).valid

    models, proofs, false = [world.model.classifier], result.certificate["bounds"][0], case_of(world, delta, least)
    check_none_within(models, replace(false, ceiling=result.cost_lower_bound), proofs)
    for forged in (proofs, [proof | {"ceiling": packed(np.zeros(1), "<f8")} for proof in proofs]):
        with pytest.raises((ProofRejected, ProofMalformed)):
            check_none_within(models, false, (forged * len(false.waits))[: len(false.waits)])


def test_a_ceiling_below_the_claim_lets_no_plan_out(tmp_path):
    """Within a cost of 0 there is no plan, but the claim is about all up to 0.8."""
    model = two_levers(tmp_path)
    models, zero = [model.classifier], packed(np.zeros(1), "<f8")
    true = NoneWithin(model.features, {"a": 1, "b": 1}, "yes", 0.0, "all", 0.0)
    [proof] = search.rule_out(models, true, Settings())
    forged = [proof | {"ceiling": zero, "steps": [["ceiling", zero], *proof["steps"]]}]
    check_none_within(models, true, forged)
    with pytest.raises((ProofRejected, ProofMalformed)):
        check_none_within(models, replace(true, ceiling=0.8), forged)


@pytest.mark.parametrize("settles", [False, True])
def test_short_of_time_a_lower_bound_is_certified_unless_the_cost_is_settled(folder, monkeypatch, settles):
    world, delta = world_of(folder, *FALLING[0])
    monkeypatch.setattr(optimum._UnderTheBest, "used", 0.95)
    monkeypatch.setattr(optimum, "SECOND_OPINION", 0.0 if settles else 1.0)
    result = world.model.generate(world.person, delta, optimal=True, noise=world.noise, certificate=True)
    assert (result.optimal, result.reason) == ((True, None) if settles else (False, "ran out of time"))
    assert result.cost_lower_bound == pytest.approx(result.cost * (1 if settles else 0.75))
    assert result.certificate["claim"]["cost_lower_bound"] == result.cost_lower_bound <= least_cost(world, delta)


@pytest.mark.parametrize(("kind", "seed"), WORLDS[::2])
def test_wild_hints_drop_no_robust_plan(folder, kind, seed):
    world, delta = world_of(folder, kind, seed)
    rng, models = np.random.default_rng(seed), [world.model.classifier]
    reachable = world.reachable()
    sample = [reachable[at] for at in rng.permutation(len(reachable))[:60]]
    robust = [(price, point) for price, point in sample if world.margin(point, delta) > 0][:6]
    for price, point in robust:
        case, wait = case_of(world, delta, price), waited(world.model.features, world.person, point)
        marks = {name: packed(places, "<f8") for name, places in marks_for(models, case, wait).items()}
        replay = Replay(models, case, wait, marks, 8)
        moves, [cuts] = replay.moves, replay.models
        for _ in range(6):
            count, rows = len(replay.ends), len(world.model.classes) - 1
            if kind == "trees":
                tolled = np.flatnonzero(rng.random(count * len(cuts.leaf)) < 0.3)
                hints = [packed(rng.integers(4, size=(count, cuts.window.shape[1])), "<u2"), packed(tolled, "<u4")]
                hints.append(packed(rng.exponential(0.03, len(tolled)), "<f4"))
            else:
                sizes = len(moves.features), (cuts.network.neurons + 7) // 8
                hints = [packed(rng.integers(256, size=(count, size)), "u1") for size in sizes]
            replay.take(["cut", 0, packed(rng.integers(rows, size=count), "<u2"), *hints])
            weights = rng.exponential(size=(count, 2 + len(moves.rows))) ** 4
            replay.take(["narrow", packed(weights * (rng.random(weights.shape) < 0.6), "<f4")])
            if rng.random() < 0.5:
                pieces = rng.integers(KEEP, len(moves.owner), size=count)
                replay.take(["split", packed(pieces, "<i4"), packed(rng.uniform(0, 6, (pieces >= 0).sum()), "<f8")])
            assert holds(replay, point)


@pytest.mark.parametrize("rule", [*RULES, {"require": "change(b) > 0"}, {"when": "b >= 0", "require": "a != 2"}])
def test_the_rows_allow_just_the_moves_that_the_rules_do(folder, rule):
    features = random_world(folder, 1, True).model.features.to_mapping()["feature"]
    person = {"a": 2, "b": 1, "job": "cook", "school": "low"}
    free, ruled = (World(build(folder, random_weights(0, (6, 2)), features, rules), person) for rules in ([], [rule]))
    moves, allowed = Moves([ruled.model.classifier], case_of(ruled, 0.0), 0, {}), [at for _, at in ruled.reachable()]
    ways = np.arange(moves.first[len(moves.features)], len(moves.owner))
    assert len(moves.pieces) <= len(moves.features) + 1
    for _, point in free.reachable():
        piece, value = on_pieces(moves, point)
        totals = (moves.rows[:, piece] + moves.rows[:, len(moves.owner) + piece] * value).sum(axis=1) + moves.rows[
            :, -2
        ]
        totals = totals[:, None] + (moves.rows[:, ways] if len(ways) else 0.0)
        assert (totals >= -1e-9).all(axis=0).any() == (point in allowed), point


def two_levers(tmp_path, rules=(), **keys):
    """Approved where 2a + b > 9.5. Noise of 0.05 costs 1.5 of that."""
    return build(tmp_path, linear([2, 1], -9.5), numbers("ab", type="integer", **keys), rules)


def edited(certificate, **claim):
    return copy.deepcopy(certificate) | {"claim": copy.deepcopy(certificate["claim"]) | claim}


def test_an_edited_bound_is_rejected(tmp_path):
    model = two_levers(tmp_path, [{"require": "a <= 3"}])
    result, file = model.generate([1, 1], 0.05, optimal=True, certificate=True), model.classifier.file
    honest = result.certificate
    assert result.point == {"a": 3, "b": 6}
    assert verify(file, honest).valid
    without_rule = edited(honest, features=honest["claim"]["features"] | {"rule": []})
    without_leaf, without_proof, no_steps = (copy.deepcopy(honest) for _ in range(3))
    del without_leaf["bounds"][0][0]["steps"][-1], without_proof["bounds"]
    no_steps["bounds"][0][0]["steps"] = [["split", packed(np.array([-2]), "<i4"), ""]]
    false = [
        edited(honest, cost_lower_bound=0.71),
        edited(honest, delta=0.01),
        edited(honest, noise="changed", delta=0),
    ]
    for document in (
        *false,
        without_rule,
        without_leaf,
        without_proof,
        no_steps,
        edited(honest, cost_lower_bound=None),
    ):
        assert not verify(file, document).valid


def test_no_plan_is_claimed_of_its_delta_and_its_limits(tmp_path):
    model, limits = two_levers(tmp_path), {"a": {"range": [0, 2]}, "b": {"max_change": 5}}
    result, file = model.generate([1, 1], 0.05, limits=limits, certificate=True), model.classifier.file
    assert (result.status, result.evidence, result.certificate["claim"]["delta"]) == ("none_exists", "proof", 0.05)
    assert verify(file, result.certificate).valid
    assert model.generate([1, 1], 0.01, limits=limits).status == "found"
    for edit in ({"delta": 0.01}, {"limits": None}, {"delta": None}, {"noise": None}, {"target": "no"}):
        assert not verify(file, edited(result.certificate, **edit)).valid


def test_the_bound_on_delta_under_a_budget_is_certified(tmp_path):
    model = two_levers(tmp_path)
    result, file = model.generate([1, 1], budget=0.4, certificate=True), model.classifier.file
    claim = result.certificate["claim"]
    assert result.delta < 0.05 <= result.delta_upper_bound == claim["delta_upper_bound"] < 0.0502
    assert (result.upper_bound_evidence, claim["budget"]) == ("proof", 0.4)
    assert any("0.4 or less is robust at δ" in line for line in verify(file, result.certificate).statement)
    for edit in ({"budget": 0.5}, {"delta_upper_bound": result.delta}, {"budget": None}):
        assert not verify(file, edited(result.certificate, **edit)).valid
    assert model.generate([1, 1], budget=0.4).upper_bound_evidence == "solver"
    short = model.generate([1, 1], budget=0.2, certificate=True)
    assert (short.status, short.evidence, short.certificate["claim"]["budget"]) == ("none_exists", "proof", 0.2)
    assert not verify(file, edited(short.certificate, budget=None)).valid


def test_a_bound_that_needs_two_models_is_checked_only_with_both(tmp_path):
    model = two_levers(tmp_path)
    other = save_trees(tmp_path / "trees.onnx", [(1, 3.2, [0, -1], [0, 1])], [0, 0], 2)
    result = model.generate([1, 1], 0.05, optimal=True, also=[other], certificate=True)
    assert (result.point, result.optimality_evidence) == ({"a": 4, "b": 4}, "proof")
    both, one = (verify(model.classifier.file, result.certificate, also=also) for also in ([other], []))
    assert any("costs less than" in line for line in both.statement)
    assert not any("costs less than" in line for line in one.statement)
    assert "NOT checked: its bounds on other plans, which need every model." in one.statement
    alone = result.certificate | {"also": [], "proofs": result.certificate["proofs"][:1]}
    assert not verify(model.classifier.file, alone).valid
    none = model.generate([1, 1], 0.05, also=[other], limits={"b": {"max_change": 2}}, certificate=True)
    assert verify(model.classifier.file, none.certificate, also=[other]).valid
    assert not verify(model.classifier.file, none.certificate).valid


@pytest.mark.parametrize("trees", [False, True])
def test_real_features_without_a_range_are_certified(tmp_path, trees):
    features = [{"name": "a", "cost": 1.0}, {"name": "b", "cost": 3.0}]
    model = build(tmp_path, linear([1, 2], -4), features)
    if trees:
        path = save_trees(tmp_path / "trees.onnx", [(0, 4.0, [0, -1], [0, 1]), (1, 2.0, [0, 0], [0, 2])], [0, 0], 2)
        model = Model.load(path, model.features)
    result = model.generate([0, 0], 0.1, optimal=True, certificate=True)
    assert (result.optimal, result.optimality_evidence) == (True, "proof")
    assert result.cost_lower_bound == pytest.approx(4.1 if trees else 4.3, rel=1.1e-3)
    assert result.cost_lower_bound <= (4.1 if trees else 4.3)


@pytest.mark.parametrize("trees", [False, True])
def test_a_person_who_cannot_move_has_no_plan(tmp_path, trees):
    model = two_levers(tmp_path, change="none")
    if trees:
        model = Model.load(save_trees(tmp_path / "trees.onnx", [(0, 4.8, [0, -1], [0, 1])], [0, 0], 2), model.features)
    result = model.generate([5, 0], 0.05, certificate=True)
    assert (result.status, result.evidence, result.certificate["claim"]["delta"]) == ("none_exists", "proof", 0.05)
    assert not verify(model.classifier.file, edited(result.certificate, delta=0.01)).valid


def test_a_weak_spot_between_two_shares_of_the_noise_is_ruled_out(tmp_path):
    """Approved except within 0.0001 of 0.3, which the noise of both plans reaches, but no 255th of it."""
    notch = [(np.array([[1.0], [-1.0]]), np.array([-0.3, 0.3])), *linear([1, 1], -1e-4)]
    model = build(tmp_path, notch, numbers("a", type="integer", range=[0, 1]))
    result = model.generate([0], 1.0, certificate=True)
    assert (result.status, result.evidence) == ("none_exists", "proof")
    assert verify(model.classifier.file, result.certificate).valid


def test_a_tie_is_ruled_out_by_onnxruntime_alone(tmp_path):
    path = save_trees(tmp_path / "trees.onnx", [(0, 2.5, [0, -1], [0, 0]), (1, 4.5, [0, 0], [0, 0.5])], [0, 0], 2)
    model = Model.load(path, two_levers(tmp_path).features)
    result = model.generate([1, 1], 0.02, optimal=True, certificate=True)
    assert (result.point, result.optimality_evidence) == ({"a": 3, "b": 5}, "proof")
    false = copy.deepcopy(result.certificate)
    refutation = next(step for step in false["bounds"][0][0]["steps"] if step[0] == "refute")
    refutation[3] = packed(np.zeros(2), "<f8")
    assert "does not break every plan" in verify(path, false).reason


@pytest.mark.parametrize("head", ["Sigmoid", "Softmax"])
def test_a_head_leaves_the_bound_where_it_was(tmp_path, head):
    model = build(tmp_path, linear([2, 1], -9.4), numbers("ab", type="integer"), head=head)
    result = model.generate([1, 1], 0.05, optimal=True, certificate=True)
    assert (result.cost, result.optimal, result.optimality_evidence) == (pytest.approx(0.4), True, "proof")


def test_a_cheaper_plan_too_thin_to_tell_leaves_a_certified_bound_below_it(tmp_path):
    model = build(tmp_path, linear([1, 0], -2.999999), numbers("ab", type="integer"))
    result = model.generate([1, 1], 0.0, optimal=True, certificate=True)
    assert (result.point["a"], result.optimal, result.optimality_evidence) == (4, False, "proof")
    assert 0.1999 < result.cost_lower_bound == result.certificate["claim"]["cost_lower_bound"] < 0.2


def test_what_rests_on_the_search_alone_says_so(folder, tmp_path):
    scaled = random_wood(folder, 1)
    asked = [
        (scaled.model, scaled.person, {"optimal": True}),
        (two_levers(tmp_path), [1, 1], {}),
        (two_levers(tmp_path), [1, 1], {"optimal": True, "drift": 0.01}),
    ]
    for model, person, options in asked:
        result = model.generate(person, 0.02, certificate=True, **options)
        assert (result.status, result.optimality_evidence) == ("found", "solver")
        assert "cost_lower_bound" not in result.certificate["claim"]


def test_a_bound_that_the_checker_rejects_leaves_the_plan_its_certificate(tmp_path, monkeypatch):
    for module in (evidence, optimum):
        monkeypatch.setattr(module, "rule_out", lambda *_: [{"marks": {}, "hand": 1, "steps": []}])
    model = two_levers(tmp_path)
    result = model.generate([1, 1], 0.02, optimal=True, certificate=True)
    assert (result.status, result.optimality_evidence) == ("found", "solver")
    assert "bounds" not in result.certificate
    assert verify(model.classifier.file, result.certificate).valid
    none = model.generate([1, 1], budget=0.1, certificate=True)
    assert (none.status, none.evidence, none.certificate) == ("none_exists", "solver", None)
    assert none.blocking_limit["limit"] == "budget"


def test_a_runtime_that_approves_what_the_proof_denies_stops_it(tmp_path):
    model = two_levers(tmp_path, max_change=1)
    certificate, file = model.generate([1, 1], 0.02, certificate=True).certificate, model.classifier.file
    finding = verify(replace(file, run=lambda inputs: np.add(file.run(inputs), [0, 100])), certificate)
    assert "runs the file otherwise" in finding.reason


@pytest.mark.parametrize("seed", range(4))
def test_garbled_steps_never_crash_the_checker(folder, seed):
    world, delta = world_of(folder, *WORLDS[(1, 2, 13, 14)[seed]])
    honest = world.model.generate(world.person, delta, optimal=True, noise=world.noise, certificate=True).certificate
    rng, junk = np.random.default_rng(seed), [None, -1, 2**70, 1.5, True, "", "AAAA", "////" * 4, "é", [], {}]
    for _ in range(40):
        document = copy.deepcopy(honest)
        proof = document["bounds"][0][0]
        step = proof["steps"][rng.integers(len(proof["steps"]))]
        where, key = [(step, rng.integers(len(step))), (proof, rng.choice(list(proof))), (proof["marks"], "a")][
            rng.integers(3)
        ]
        where[key] = junk[rng.integers(len(junk))]
        assert verify(world.model.classifier.file, document).status in ("verified", "rejected", "unreadable")
