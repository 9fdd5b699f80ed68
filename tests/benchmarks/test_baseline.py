import numpy as np
import pytest

from benchmarks import baseline
from benchmarks.cases import Case, Suite
from benchmarks.check import Record, disagreements
from surefoot import Model
from surefoot.graph.query import Region
from tests.networks import as_network, random_weights
from tests.oracles import least_margin, other_class_wins
from tests.service.cli.running import Desk


@pytest.mark.parametrize("seed", range(3))
def test_worst_case_matches_brute_force(seed):
    network, region = as_network(random_weights(seed, [3, 4, 3, 2])), Region(-np.ones(3), np.ones(3))
    unsafe = other_class_wins(2, 0)
    solution, _ = baseline.worst_case(network, region, unsafe[0], 60)
    assert solution.objective == pytest.approx(least_margin(network, region, unsafe)[0], abs=1e-4)


def test_bisection_brackets_the_true_radius(tmp_path):
    desk = Desk(tmp_path)
    low, high = baseline.radius(Model.load(desk.model, desk.features), {"income": 70, "debt": 50, "age": 37}, 1e-4, 60)
    assert low < 0.0475 <= high <= low + 1e-4


def test_only_opposite_answers_disagree():
    suite = Suite("s", None, None, [Case("1", {}, 0.1, "robust"), Case("2", {}, 0.1), Case("3", {}, 0.1, "robust")])
    records = {
        "a": Record(0, verdicts=["robust", "robust", "not_robust"]),
        "b": Record(0, verdicts=["unknown", "not_robust", "unknown"]),
    }
    assert [fault.split(", ")[1] for fault in disagreements(suite, records)] == ["id 2", "id 3"]
