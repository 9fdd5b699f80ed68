import itertools

import numpy as np
import pytest

from surefoot import InputError, Model, verify
from surefoot.graph.query import Region
from tests.classifiers import linear, make_model, random_case
from tests.networks import as_network, save_onnx
from tests.oracles import least_margin, other_class_wins

FEATURES = [
    {"name": "income", "type": "integer", "range": [0, 100], "codes": [-9], "change": "up", "max_change": 20},
    {"name": "debt", "range": [0, 50], "max_change": 5},
    {"name": "age", "type": "integer", "range": [0, 100], "change": "none"},
    {"name": "degree", "type": "ordinal", "values": ["none", "school", "college", "doctor"], "encoding": "index"},
    {"name": "town", "type": "category", "values": ["a", "b"], "encoding": "one_hot"},
]
WEIGHTS = linear([1, -1, 0.25, 6, 0, 0], -50.5)
REFUSED = {"income": 30, "debt": 20, "age": 40, "degree": "none", "town": "a"}  # The logit is −30.5.
APPROVED = REFUSED | {"income": 80, "degree": "college"}  # The logit is 31.5.


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "m.onnx", WEIGHTS, FEATURES, favourable="yes")


def even_if(model, person, vary=None, delta=0, **options):
    return model.generate(person, delta, kind="semifactual", vary=vary, **options)


def test_a_refused_person_has_the_room_that_the_features_allow(model):
    result = even_if(model, REFUSED, ["income", "debt"])
    assert (result.status, result.target, result.fraction) == ("found", "no", 1)
    assert result.ranges == {"income": [30, 50], "debt": [15, 20]}
    assert result.point == REFUSED | {"income": 50, "debt": 15}


def test_an_approved_person_has_the_whole_range_and_moves_towards_refusal(model):
    assert even_if(model, APPROVED, "income").ranges == {"income": [49, 80]}
    assert even_if(model, APPROVED, "income:up").ranges == {"income": [80, 100]}
    assert even_if(model, APPROVED, "age").ranges == {"age": [0, 40]}


def test_noise_comes_on_top_of_the_whole_box(model):
    assert even_if(model, APPROVED, "income", 0.1).ranges == {"income": [67, 80]}  # Noise takes 17.5, and 66 would tie.
    assert even_if(model, APPROVED, "income", 0.1, noise="changed").ranges == {"income": [59, 80]}


def test_features_go_the_same_fraction_of_their_room(model):
    result = even_if(model, APPROVED, ["income", "debt"])
    share = (result.point["debt"] - 20) / 30
    assert result.point["income"] == 80 - int(80 * share) == 58
    assert share == pytest.approx(23 / 80, abs=2e-4)


def test_without_vary_each_changeable_feature_goes_alone_and_the_longest_move_wins(model, tmp_path):
    result = even_if(model, APPROVED, certificate=True)
    found = [result, *result.alternatives]
    assert [item.ranges for item in found] == [
        {"degree": ["none", "college"]},
        {"debt": [20, 50]},
        {"income": [49, 80]},
    ]
    assert all(verify(tmp_path / "m.onnx", item.certificate) for item in found)


def test_a_code_does_not_move_and_a_persons_limits_narrow_the_room(model):
    assert even_if(model, REFUSED | {"income": -9}, "income").ranges == {"income": [-9, -9]}
    assert even_if(model, APPROVED, "income", limits={"income": {"max_change": 7}}).ranges == {"income": [73, 80]}


def test_a_person_with_no_room_stays_where_they_are(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1], 0), [{"name": "x", "range": [0, 9], "codes": [-9]}])
    result = even_if(model, [-9], delta=0.1, certificate=True)
    assert (result.status, result.ranges, result.alternatives) == ("found", {}, [])
    assert verify(tmp_path / "m.onnx", result.certificate)


def test_the_far_end_is_never_a_code(tmp_path):
    features = [{"name": "x", "type": "integer", "range": [0, 20], "codes": [9, 10]}]
    assert even_if(make_model(tmp_path / "m.onnx", linear([1], -10.5), features), [2], "x").ranges == {"x": [2, 8]}


@pytest.mark.parametrize(("kind", "expected"), [("integer", 8), ("real", pytest.approx(9.999, abs=8e-4))])
def test_a_code_at_the_end_of_the_range_is_not_the_far_end(tmp_path, kind, expected):
    features = [{"name": "x", "type": kind, "range": [0, 10], "codes": [9, 10]}]
    result = even_if(make_model(tmp_path / "m.onnx", linear([1], -20), features), [2], "x:up")
    assert (result.point, result.fraction) == ({"x": expected}, 1)


def test_the_far_end_keeps_to_a_persons_own_range_and_values(model):
    nearly = REFUSED | {"income": 45}  # The logit is −15.5, so income can rise to 60, and degree to college.
    assert even_if(model, nearly, "income", limits={"income": {"range": [58, 65]}}).ranges == {"income": [45, 60]}
    assert even_if(model, nearly, "income", limits={"income": {"range": [62, 65]}}).ranges == {"income": [45, 45]}
    result = even_if(model, nearly, "degree:up", limits={"degree": {"values": ["school", "doctor"]}})
    assert result.ranges == {"degree": ["none", "school"]}


def test_an_approved_person_is_not_held_to_where_plans_may_go(tmp_path):
    features = [{"name": "x", "type": "integer", "range": [0, 10], "plan_range": [7, 9]}]
    model = make_model(tmp_path / "m.onnx", linear([1], -4.5), features, favourable="yes")
    assert even_if(model, [9], "x").ranges == {"x": [5, 9]}


def test_none_exists_when_noise_alone_changes_the_decision(model, tmp_path):
    result = even_if(model, APPROVED, "income", 0.3, certificate=True)
    assert (result.status, result.point, model.decide(result.counterexample)) == ("none_exists", None, "no")
    assert verify(tmp_path / "m.onnx", result.certificate)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("incom", "Did you mean 'income'"),
        ("incom:up", "Did you mean 'income'"),
        ("income:upp", "up or down"),
        ("town", "category"),
        (["debt:up", "debt:down"], "twice"),
        ([3], "NAME:up"),
    ],
)
def test_a_bad_vary_is_refused(model, vary, message):
    with pytest.raises(InputError, match=message):
        even_if(model, REFUSED, vary)


@pytest.mark.parametrize("vary", [None, "x0"])
def test_room_needs_a_range(tmp_path, vary):
    with pytest.raises(InputError, match="range"):
        even_if(Model.load(save_onnx(tmp_path / "m.onnx", linear([1], 0))), [1], vary)


@pytest.mark.parametrize("seed", range(10))
def test_the_far_end_matches_brute_force_on_mixed_domains(tmp_path, seed):
    features = [
        {"name": "a", "range": [-1, 1], "step": 0.125},
        {"name": "b", "type": "ordinal", "values": list("pqrs"), "encoding": "index", "offset": 1.5, "scale": 1.5},
        {"name": "c", "range": [-1, 1]},
    ]
    pairs, (*_, fixed) = random_case(seed, (3, 4, 2))
    model, network, delta = make_model(tmp_path / "m.onnx", pairs, features), as_network(pairs), 2**-6
    unsafe = other_class_wins(2, int(network([-0.75, -1, fixed]).argmax()))

    def robust(steps, levels):
        lower = np.array([[-0.75 - 2 * delta, level / 1.5 - 1, fixed - 2 * delta] for level in range(levels + 1)])
        upper = np.minimum(lower + np.array([steps / 8 + 4 * delta, 0, 4 * delta]), 1)
        return all(least_margin(network, Region(*ends), unsafe)[0] > 0 for ends in zip(lower, upper, strict=True))

    moves = sorted({(14 * part // 42, 3 * part // 42) for part in range(43)})
    reached = list(itertools.takewhile(lambda move: robust(*move), moves))
    result = even_if(model, [-0.75, "p", fixed], ["a:up", "b:up"], delta, certificate=True)
    if reached:
        assert result.ranges == {"a": [-0.75, -0.75 + reached[-1][0] / 8], "b": ["p", "pqrs"[reached[-1][1]]]}
    assert result.status == ("found" if reached else "none_exists")
    assert verify(tmp_path / "m.onnx", result.certificate)
