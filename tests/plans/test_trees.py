"""Plans under small random tree ensembles, against every allowed move and every cell of its noise, in onnxruntime."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from surefoot import Model, verify
from surefoot.features.file import FeatureSet
from surefoot.plans.trees.incumbent import Incumbent
from tests.forests import listed, random_trees
from tests.plans.test_brute_force import DELTAS, assert_matches
from tests.plans.test_near_peers import crowd, metric
from tests.plans.worlds import World, build, linear, numbers, random_world


def save_trees(path, trees, base, inputs, mode="BRANCH_LT", double=False):
    """A tree is a list of scores, one for each class; or (input, threshold, tree if true, tree if false); or as
    `random_trees` gives it.
    """

    def full(tree):
        if not isinstance(tree, tuple):  # Two classes have a single logit, as XGBoost writes them.
            return [float(tree[1] - tree[0])] if len(tree) == 2 else list(map(float, tree))
        return tree if len(tree) == 6 else (tree[0], mode[7:], float(tree[1]), 0, full(tree[2]), full(tree[3]))

    given = listed(list(map(full, trees)), "class", double)
    given |= {"classlabels_int64s": range(len(base)), "base_values": full(list(base))}
    given["post_transform"] = "LOGISTIC" if len(base) == 2 else "SOFTMAX"
    node = helper.make_node("TreeEnsembleClassifier", ["x"], ["label", "scores"], domain="ai.onnx.ml", **given)
    takes = helper.make_tensor_value_info("x", TensorProto.DOUBLE if double else TensorProto.FLOAT, [None, inputs])
    gives = [("label", TensorProto.INT64, [None]), ("scores", TensorProto.FLOAT, [None, len(base)])]
    graph = helper.make_graph([node], "trees", [takes], [helper.make_tensor_value_info(*each) for each in gives])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def _columns(scores):
    return np.c_[1 - scores, scores] if scores.shape[1] == 1 else scores


@dataclass(frozen=True, eq=False)
class Wood(World):
    """Every threshold lies within 0.01 of a multiple of 0.5, in the user's units. Plans must hold in `others` too."""

    others: tuple = ()

    def margin(self, point, delta):
        space = self.model.classifier.space
        sides = [[value] for value in space.encode(point)]
        for feature in self.model.features.features:
            value, still = (
                point[feature.name],
                self.noise == "changed" and point[feature.name] == self.person[feature.name],
            )
            if feature.is_number and not feature.holds_code(value) and not still:
                low = min(value, max(value - delta * feature.noise_scale, feature.range[0]))
                high = max(value, min(value + delta * feature.noise_scale, feature.range[1]))
                between = np.arange(np.floor(low), high, 0.25)
                sides[space.slots[feature.name].start] = {low, high, *between[between > low]}
        inputs = space.inputs(np.array(list(product(*sides))))
        scores = [_columns(model.classifier.file.run(inputs)) for model in (self.model, *self.others)]
        return min((each[:, -1:] - each[:, :-1]).min() for each in scores)


@cache
def random_wood(folder, seed, mixed=False, salt=0):
    """The people and rules of the networks' worlds. In every third, the caller scales the inputs, some downwards."""
    world, rng = random_world(folder, seed, mixed), np.random.default_rng([seed, salt])
    table, cuts, scaled = world.model.features.to_mapping(), [], seed % 3 == 1
    for feature in table["feature"]:
        if "range" in feature:
            feature["offset"], feature["scale"] = (1.0, -2.0 if feature["name"] == "a" else 3.0) if scaled else (0, 1)
            cuts.append(
                (np.arange(0.5, feature["range"][1] + 0.1, 0.5) + 0.007 * scaled - feature["offset"]) / feature["scale"]
            )
        else:
            cuts += [[0.5]] * 3 if feature["encoding"] == "one_hot" else [[0.5, 1.0, 1.5]]
    classes = len(table["model"]["classes"])

    def grown(depth):
        if not depth or rng.random() < 0.1:
            return list(rng.normal(0, 0.2, classes))
        at = int(rng.integers(len(cuts)))
        return at, rng.choice(cuts[at]), grown(depth - 1), grown(depth - 1)

    trees, base = [grown(3) for _ in range(8)], np.zeros(classes)

    def wood():
        path = folder / f"trees-{seed}-{mixed}-{salt}-{base[-1]}.onnx"
        save_trees(path, trees, base, len(cuts), ["BRANCH_LT", "BRANCH_LEQ"][seed % 2])
        return Wood(Model.load(path, FeatureSet.from_mapping(table)), world.person, world.noise)

    space = wood().model.classifier.space
    logits = np.log(
        _columns(space.run(np.array([space.encode(at) for _, at in [(0, world.person), *world.reachable()]])))
    )
    lead = logits[:, -1] - logits[:, :-1].max(axis=1)
    base[-1] -= lead[0] + rng.choice([0.1, 0.3, 0.5] if not salt else [-0.2]) * (lead.max() - lead[0]) + 0.003
    return wood()


@pytest.fixture
def no_local_search(monkeypatch):
    """The local search finds most optima at once, which would hide a complete search that drops plans."""
    monkeypatch.setattr(Incumbent, "search_from", lambda *_: None)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_branch_and_bound_alone_finds_the_cheapest(folder, no_local_search, seed, mixed):
    assert_matches(random_wood(folder, seed, mixed), DELTAS[seed // 3 % 3])


@pytest.mark.parametrize("seed", range(6))
def test_each_back_end_alone_finds_the_cheapest(folder, no_local_search, monkeypatch, back_end, seed):
    monkeypatch.setattr("surefoot.plans.trees.search_stages.BRIEF_NODES", (0, 0))
    assert_matches(random_wood(folder, seed, seed > 2), DELTAS[seed % 3], **back_end)


@pytest.mark.parametrize("seed", range(12))
def test_a_quick_answer_brackets_the_least_cost_and_has_a_certificate(folder, seed):
    wood = random_wood(folder, seed, mixed=True)
    least, result = wood.least_cost(0.05), wood.model.generate(wood.person, 0.05, noise=wood.noise, certificate=True)
    if least == np.inf:
        assert result.status == "none_exists"
    else:
        wood.assert_is_plan(result)
        assert result.cost_lower_bound <= least + 1e-9
        assert verify(wood.model.classifier.file, result.certificate).valid


@pytest.mark.parametrize("seed", range(8))
def test_a_plan_holds_in_a_second_ensemble(folder, no_local_search, seed):
    wood, other = (random_wood(folder, seed, seed > 3, salt) for salt in (0, 1))
    assert_matches(Wood(wood.model, wood.person, wood.noise, (other.model,)), 0.03, also=[other.model])


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_plan_holds_in_a_network_too(folder, seed):
    wood = random_wood(folder, seed)
    ((weights, bias),), rivals = linear([1.0, 1.0, -1.0], -3.1), [0] * (len(wood.model.classes) - 1)
    features = wood.model.features.to_mapping()["feature"]
    network = build(folder, [(weights[[*rivals, 1]], bias[[*rivals, 1]])], features, name=f"line-{seed}")
    assert_matches(Wood(wood.model, wood.person, wood.noise, (network,)), 0.03, also=[network])


@pytest.mark.parametrize("seed", [0, 3, 5, 9])
def test_a_budget_buys_the_largest_delta(folder, seed):
    wood = random_wood(folder, seed, mixed=seed == 9)
    budget = wood.least_cost(0.0) + 0.4
    result = wood.model.generate(wood.person, budget=budget, noise=wood.noise)
    wood.assert_is_plan(result)
    assert result.cost <= budget + 1e-9
    assert 0 < result.delta_upper_bound - result.delta <= 1e-4
    assert wood.least_cost(result.delta_upper_bound, budget) == np.inf


def test_the_frontier_has_the_least_cost_at_each_delta(folder):
    wood, deltas = random_wood(folder, 2), [0.0, 0.03, 0.1, 0.3]
    plans = wood.model.frontier(wood.person, deltas, optimal=True, noise=wood.noise)
    assert [np.inf if plan.cost is None else plan.cost for plan in plans] == pytest.approx(
        [*map(wood.least_cost, deltas)]
    )


def wood_of(folder, name, trees, logit, features, person, **table):
    path = save_trees(folder / f"{name}.onnx", trees, [0, logit], len(features))
    table |= {"model": {"classes": ["no", "yes"], "favourable": "yes"}, "feature": features}
    return Wood(Model.load(path, FeatureSet.from_mapping(table)), person)


@pytest.mark.parametrize("seed", range(12))
def test_every_kind_of_split_with_shared_nodes_and_a_missing_value(folder, no_local_search, seed):
    trees = random_trees(np.random.default_rng(seed), [np.arange(0, 6.1, 0.5)] * 3, 6, 3, takes_nan=True)
    features = [*numbers("ab", type="integer", range=[0, 6]), *numbers("c", range=[0, 6], missing=True, change="none")]
    wood = wood_of(folder, f"modes-{seed}", trees, -1.0, features, {"a": seed % 7, "b": 3, "c": [None, 2][seed % 2]})
    points = [wood.person | {"a": a, "b": b} for a, b in product(range(7), repeat=2)]
    costs = [(abs(at["a"] - seed % 7) + abs(at["b"] - 3)) / 6 for at in points if wood.margin(at, DELTAS[seed % 3]) > 0]
    result = wood.model.generate(wood.person, DELTAS[seed % 3], optimal=True)
    assert (result.status, result.cost) == (("found", pytest.approx(min(costs))) if costs else ("none_exists", None))


@pytest.mark.parametrize("seed", range(8))
def test_waiting_costs_what_brute_force_says(folder, seed):
    from tests.plans import test_waiting  # It imports this module.

    trees, shared = random_trees(np.random.default_rng(seed), [np.arange(9)] * 3, 6, 3, modes=["LT"]), {"range": [0, 8]}
    features = [
        {"name": "a", "type": "integer", **shared, "with_time": 1, **({"change": "any"} if seed % 2 else {})},
        {"name": "b", "type": "integer", **shared, "with_time": 2},
        {"name": "c", "type": "integer", **shared},
    ]
    wood = wood_of(folder, f"wait-{seed}", trees, -1.5, features, {"a": 1, "b": 0, "c": 4}, time=test_waiting.TIME)
    costs = (price for price, _, point in test_waiting.moves(wood.model, wood.person) if wood.margin(point, 0.03) > 0)
    result, least = wood.model.generate(wood.person, 0.03, optimal=True), next(costs, None)
    assert (result.status, result.cost) == (("none_exists", None) if least is None else ("found", pytest.approx(least)))


@pytest.mark.parametrize("seed", [0, 2, 3, 5, 6])
def test_a_plan_near_a_peer_costs_what_brute_force_says(folder, seed):
    wood = random_wood(folder, seed, mixed=seed > 2)
    people = crowd(wood, seed, 60)
    peers, apart = [one for one in people if wood.model.decide(one) == "yes"], metric(wood.model, people)
    least = wood.least_cost(0.01, allowed=lambda point: min(apart(point, peer) for peer in peers) <= 1.2)
    result = wood.model.generate(wood.person, 0.01, optimal=True, like=people, within=1.2, noise=wood.noise)
    assert (result.status, result.cost) == (
        ("found", pytest.approx(least)) if least < np.inf else ("none_exists", None)
    )


@pytest.mark.parametrize(("logit", "status"), [(1.0, "found"), (-1.0, "none_exists")])
def test_trees_that_all_say_the_same(folder, logit, status):
    wood = wood_of(folder, f"flat{logit}", [(0, 3, [0, -0.5], [0, -0.5])], logit, numbers("ab"), {"a": 0, "b": 0})
    assert wood.model.generate(wood.person, 0.02).status == status


def test_leaves_that_may_overflow_rule_nothing_out(folder):
    trees = [(0, 3, [0, -1], [0, 1]), *[(1, 9.99, [0, 0], [0, 3e38])] * 2]
    wood = wood_of(folder, "huge", trees, 0.0, numbers("ab"), {"a": 0, "b": 0})
    result = wood.model.generate(wood.person, 0.0, timeout=2)
    assert result.status != "none_exists"
    assert result.cost_lower_bound <= 0.3


def test_a_feature_without_a_range_goes_as_far_as_it_must(folder):
    result = stumps(folder, "far", [5000], 1, [{"name": "a", "type": "integer"}]).generate([0], 2.5, optimal=True)
    assert (result.point, result.optimal) == ({"a": 5003}, True)


def stumps(folder, name, cuts, needed, features, rules=(), **options):
    """Yes if input i is at least cuts[i] for `needed` of them."""
    trees = [(at, cut, [1, 0], [0, 1]) for at, cut in enumerate(cuts)]
    path = save_trees(folder / f"{name}.onnx", trees, [0, len(cuts) + 1 - 2 * needed], len(cuts), **options)
    table = {"model": {"classes": ["no", "yes"], "favourable": "yes"}, "feature": features, "rule": list(rules)}
    return Model.load(path, FeatureSet.from_mapping(table))


@pytest.mark.parametrize(
    ("mode", "delta", "first"), [("BRANCH_LT", 0, 3), ("BRANCH_LEQ", 0, 3.0001), ("BRANCH_LT", 0.05, 3.5)]
)
def test_a_real_feature_goes_just_past_its_threshold_in_a_short_decimal(folder, mode, delta, first):
    result = stumps(folder, mode, [3, 7], 1, numbers("ab"), mode=mode).generate([1, 1], delta, optimal=True)
    assert (result.point, result.optimal) == ({"a": first, "b": 1}, True)


@pytest.mark.parametrize(
    ("cut", "mode", "wanted"), [(0.3, "BRANCH_LT", 0.3), (0.3, "BRANCH_LEQ", 0.4), (0.7, "BRANCH_LT", 0.7)]
)
def test_a_step_that_lands_on_a_float64_threshold_is_decided_exactly(folder, cut, mode, wanted):
    model = stumps(folder, f"{cut}{mode}", [cut], 1, numbers("a", step=0.1, range=[0, wanted]), mode=mode, double=True)
    result = model.generate([0], 0, optimal=True)
    assert (result.point, result.optimal) == ({"a": wanted}, True)


@pytest.mark.parametrize(("rule", "cost"), [("b >= 2 * a + 0.123", 0.8623), ("3 * change(a) == change(b)", 1.0)])
def test_real_features_move_together_under_a_rule(folder, back_end, rule, cost):
    model = stumps(folder, "ruled", [3, 2], 2, numbers("ab"), [{"require": rule}])
    result = model.generate([0.5, 0], 0, optimal=True, **back_end)
    assert result.optimal
    assert result.cost_lower_bound <= cost <= result.cost * (1 + 1e-6)


def test_other_plans_and_the_limit_that_blocks(folder):
    model = stumps(folder, "three", [3, 5, 8], 1, numbers("abc", type="integer"))
    result = model.generate([0, 0, 0], 0.01, count=3)
    assert [plan.changes for plan in (result, *result.alternatives)] == [
        {name: {"from": 0, "to": to}} for name, to in [("a", 4), ("b", 6), ("c", 9)]
    ]
    limits = {"a": {"max_change": 3}, "b": {"change": "none"}, "c": {"change": "none"}}
    blocked = model.generate([0, 0, 0], 0.01, limits=limits)
    assert (blocked.status, blocked.blocking_limit["feature"]) == ("none_exists", "a")


def test_an_audit_repairs_a_plan_on_a_threshold_and_a_letter_tells_it(folder, tmp_path):
    model = stumps(folder, "audited", [3, 5], 1, numbers("ab", type="integer"))
    audit = model.audit([[3, 0]], [[0, 0]], delta=0.01, repair=True, out=tmp_path / "out")
    (row,) = audit.rows()
    assert (row["verdict"], row["repair"]["point"]) == ("not_robust", {"a": 4, "b": 0})
    assert verify(folder / "audited.onnx", audit.folder)
    assert "from 0 to 4" in model.letter([0, 0], 0.01)


def test_a_tie_is_no_plan(folder):
    assert stumps(folder, "tie", [3, 5], 2.5, numbers("ab", type="integer")).generate([0, 0], 0).status == "none_exists"


def test_the_known_optima(shared):
    import pandas as pd

    model = Model.load(shared / "cases/trees/xgb_small.onnx", shared / "cases/heloc/features.toml")
    for row in pd.read_csv(shared / "cases/trees/recourse_xgb_small.csv").to_dict("records"):
        result = model.generate({name: row[name] for name in model.features.names}, 0.02, optimal=True)
        if row["expected"] == "optimal":
            assert (result.cost, result.optimal) == (pytest.approx(row["expected_cost"], abs=1e-6), True)
        else:
            assert result.status == "none_exists"
