"""Plans among real people, against brute force and the definition of the distance."""

import json

import numpy as np
import pandas as pd
import pytest

from surefoot import InputError, Model, verify
from surefoot.inputs.people import peers_of, with_people
from tests.networks import save_onnx
from tests.plans.worlds import World, _values, build, linear, numbers, random_world


def crowd(world, seed, size=40):
    """People from the features' own grids, codes included."""
    rng, features = np.random.default_rng(seed), world.model.features.features
    options = {item.name: _values(item, 0) for item in features}
    return [{name: own[rng.integers(len(own))] for name, own in options.items()} for _ in range(size)]


def metric(model, people):
    def exact(item, value):
        return not item.is_number or value is None or value in item.codes

    features = model.features.features
    spread = {
        item.name: np.std([one[item.name] for one in people if not exact(item, one[item.name])])
        for item in features
        if item.is_number
    }

    def term(item, one, other):
        return float(one != other) if exact(item, one) or exact(item, other) else abs(one - other) / spread[item.name]

    return lambda one, other: sum(term(item, one[item.name], other[item.name]) for item in features)


@pytest.mark.parametrize("seed", range(40))
def test_the_least_cost_near_a_peer_is_that_of_brute_force(folder, seed):
    world = random_world(folder, seed // 2, mixed=seed % 2 == 1)
    people, within, most = crowd(world, seed, 60), (0.6, 1.2, 2.0)[seed % 3], (None, None, 2, 1, None)[seed % 5]
    peers, apart = [one for one in people if world.model.decide(one) == "yes"], metric(world.model, people)
    asked = {"like": people, "within": within, "max_changes": most, "noise": world.noise}
    if not peers:
        with pytest.raises(InputError, match="to nobody"):
            world.model.generate(world.person, 0.01, **asked)
        return

    def allowed(point):
        few = most is None or sum(point[name] != world.person[name] for name in point) <= most
        return few and min(apart(point, peer) for peer in peers) <= within

    least = world.least_cost(0.01, allowed=allowed)
    for optimal in (False, True):
        result = world.model.generate(world.person, 0.01, optimal=optimal, **asked)
        assert result.within == within
        if least == np.inf:
            assert result.status == "none_exists"
            continue
        world.assert_is_plan(result)
        assert allowed(result.point) and result.cost_lower_bound <= least + 1e-9
        assert result.distance == pytest.approx(min(apart(result.point, peer) for peer in peers))
        assert not optimal or (result.optimal and result.cost == pytest.approx(least, rel=1e-3))


@pytest.mark.parametrize("seed", [1, 2, 3, 5])
def test_the_usual_distance_and_the_typical_peer_follow_their_definitions(folder, seed):
    world = random_world(folder, seed, mixed=True)
    people = crowd(world, seed, 150)
    peers, apart = [one for one in people if world.model.decide(one) == "no"], metric(world.model, people)
    nearest = [min(apart(one, other) for other in peers if other is not one) for one in peers]
    ours = peers_of(with_people(world.model.classifier, pd.DataFrame(people)), 0)
    assert ours.usual_distance == pytest.approx(np.percentile(nearest, 95))
    codes, jobs = world.model.features.feature("a").codes, [one["job"] for one in peers]
    assert ours.typical["a"] == np.median([one["a"] for one in peers if one["a"] not in codes])
    assert jobs.count(ours.typical["job"]) == max(map(jobs.count, jobs))


PEOPLE = [
    {"id": f"secret{at}", "a": a, "b": b} for at, (a, b) in enumerate([(1, 1), (4.3217, 6.7891), (5.4321, 7.6543)])
]


def test_a_plan_in_real_numbers_stops_at_the_edge_and_tells_nothing_of_a_peer(tmp_path, back_end):
    world = World(build(tmp_path, linear([3, 1], -9), numbers("ab")), {"a": 0, "b": 0})
    result = world.model.generate(world.person, 0.01, like=PEOPLE, within=1, optimal=True, certificate=True, **back_end)
    world.assert_is_plan(result)
    spread = np.std([one["b"] for one in PEOPLE])  # The larger one: the distance is best spent on it.
    assert result.cost == pytest.approx((4.3217 + 6.7891 - spread) / 10, rel=1e-3)
    assert result.distance <= 1 and result.optimal
    assert result.certificate is None or verify(tmp_path / "model.onnx", result.certificate).valid
    said = json.dumps([result.to_dict(), result.certificate])
    assert "secret" not in said and "6.7891" not in said and "5.4321" not in said


def test_the_bound_is_named_when_it_is_in_the_way(tmp_path):
    model = build(tmp_path, linear([3, 1], -9), [*numbers("a"), *numbers("b", change="none")])
    result = model.generate([0, 0], 0.01, like=PEOPLE)
    assert (result.status, result.blocking_limit["limit"], result.distance) == ("none_exists", "within", None)
    assert result.blocking_limit["point"]["b"] == 0


def test_budgets_choices_and_frontiers_keep_near(tmp_path):
    model = build(tmp_path, linear([3, 1], -9), numbers("ab", step=0.5))
    asked = {"like": PEOPLE, "within": 2.5}
    first = model.generate([0, 0], 0.01, count=2, **asked)
    plans = [
        first,
        *first.alternatives,
        model.generate([0, 0], budget=0.8, **asked),
        *model.frontier([0, 0], [0, 0.1], **asked),
    ]
    apart = metric(model, PEOPLE)
    assert all(min(apart(plan.point, peer) for peer in PEOPLE[1:]) <= 2.5 for plan in plans)


def test_the_most_changes_are_certified_and_named(tmp_path):
    model = build(tmp_path, linear([1, 1], -12.5), numbers("ab", type="integer"))
    assert model.generate([0, 0], 0.0, max_changes=1).blocking_limit["limit"] == "max_changes"
    certificate = model.generate([0, 0], 0.0, max_changes=2, certificate=True).certificate
    assert verify(tmp_path / "model.onnx", certificate).valid
    certificate["claim"]["max_changes"] = 1
    assert not verify(tmp_path / "model.onnx", certificate).valid


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"within": 1}, "needs a table"),
        ({"like": PEOPLE, "within": -1}, "within must be"),
        ({"like": PEOPLE[:2]}, "just one peer"),
        ({"like": PEOPLE[:1]}, "to nobody"),
        ({"like": [*PEOPLE, {"id": "secret", "a": 1, "b": "secret"}]}, "row 4: its b is"),
        ({"like": "nowhere.csv"}, "no file"),
        ({"like": 3}, "must be a path"),
        ({"like": PEOPLE, "kind": "semifactual"}, "not to semi-factuals"),
        ({"max_changes": 1.5}, "whole number"),
    ],
)
def test_bad_input_is_named_without_a_cell(tmp_path, asked, message):
    with pytest.raises(InputError, match=message) as error:
        build(tmp_path, linear([3, 1], -9), numbers("ab")).generate([0, 0], 0.01, **asked)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Total;4321;9", "a spreadsheet's summary"),
        ("4321;9", "2 cells, but the header has 3"),
        ("x;4.321;9", "two read"),
    ],
)
def test_a_bad_row_of_a_file_has_its_cause_named_without_a_cell(tmp_path, row, message):
    (tmp_path / "people.csv").write_text(f"id;a;b\np;1;1\n{row}\n")
    with pytest.raises(InputError, match=f"row 2: .*{message}") as error:
        with_people(
            build(tmp_path, linear([3, 1], -9), [{"name": "a"}, {"name": "b"}]).classifier, tmp_path / "people.csv"
        )
    assert "321" not in str(error.value).partition("row 2")[2]


@pytest.mark.filterwarnings("error")
def test_a_guess_at_the_encoding_quotes_no_cell(tmp_path):
    model = build(tmp_path, linear([3, 1], -9), [{"name": "a"}, {"name": "b"}]).classifier
    (table := tmp_path / "people.csv").write_bytes("id;a;b\nMüller;1;1\n".encode("cp1252"))
    assert with_people(model, table).people
    table.write_bytes("id;a;b\np;Müller;1\n".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding") as error:
        with_people(model, table)
    assert "Müller" not in str(error.value)


def test_a_table_that_changes_is_read_again(tmp_path):
    model, frame = build(tmp_path, linear([3, 1], -9), numbers("ab")), pd.DataFrame(PEOPLE)
    before = model.generate([0, 0], 0.01, like=frame).within
    frame.loc[2, "a"] = 9.0
    assert model.generate([0, 0], 0.01, like=frame).within != before


def test_the_peers_of_a_regressor_follow_the_range_that_is_asked_for(tmp_path):
    model = Model.load(save_onnx(tmp_path / "sum.onnx", [([[1.0, 1.0]], [0.0])]))
    kept = with_people(model.classifier, [[1, 1], [2, 2], [9, 9]])
    assert [len(peers_of(kept.aimed(ends), 1)) for ends in ([0, 5], [10, 20])] == [2, 1]
