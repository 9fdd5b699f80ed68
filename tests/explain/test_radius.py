import csv
import time
from importlib import import_module

import numpy as np
import pytest

from surefoot import InputError, Model, verify
from surefoot.claims.noise import noise_box
from surefoot.engine.settings import TIMED_OUT
from surefoot.engine.solve import solve
from surefoot.graph.query import Proved, Refuted, Unknown
from surefoot.jobs.options import Options
from surefoot.jobs.points import Radius
from tests.classifiers import linear, make_model, random_case, scores_of, true_radius
from tests.networks import save_onnx
from tests.oracles import needle_weights


@pytest.mark.parametrize("seed", range(12))
def test_the_bracket_holds_the_true_radius_and_its_counterexample(tmp_path, seed):
    pairs, point = random_case(seed, (3, 4, 3, 2 + seed % 2))
    model = make_model(path := tmp_path / "m.onnx", pairs)
    target = int(scores_of(path, point).argmax())
    result = model.radius(point, certificate=True, engine="milp" if seed == 0 else "auto")
    assert result.proved < true_radius(pairs, point, target) <= result.refuted + 1e-6
    assert result.refuted - result.proved <= 1e-4 and result.reason is None
    found = np.array(list(result.counterexample.values()))
    assert np.all((np.array(point) - 2 * result.refuted <= found) & (found <= np.array(point) + 2 * result.refuted))
    scores = scores_of(path, found)[0]
    assert scores[target] <= np.delete(scores, target).max()
    assert result.evidence == "solver" or verify(path, result.certificate)


def test_a_needle_that_no_attack_finds_still_ends_the_radius(tmp_path):
    model = make_model(tmp_path / "m.onnx", needle_weights([0.375, -0.25], 2**-6))
    result = model.radius([0, 0])
    assert result.proved < (0.375 - 2**-7) / 2 <= result.refuted <= result.proved + 1e-4


def test_a_point_that_misses_the_target_has_no_proved_radius(tmp_path):
    result = make_model(path := tmp_path / "m.onnx", linear([1], 0)).radius([-0.5], target="yes", certificate=True)
    assert (result.proved, result.refuted, result.counterexample, result.reason) == (None, 0, {"x0": -0.5}, None)
    assert verify(path, result.certificate)


def test_nothing_is_refuted_when_the_whole_range_is_robust(tmp_path):
    result = make_model(tmp_path / "m.onnx", linear([1], 2)).radius([0.5])
    assert (result.proved, result.refuted, result.counterexample, result.reason) == (1, None, None, None)


def test_without_ranges_the_search_stops_at_a_stated_cap(tmp_path):
    flat = Model.load(save_onnx(tmp_path / "flat.onnx", linear([0], 1))).radius([3])
    assert (flat.proved, flat.refuted, flat.cap) == (3000, None, 3000)
    sloped = Model.load(save_onnx(tmp_path / "sloped.onnx", linear([1], 0))).radius([7])
    assert sloped.proved < 7 <= sloped.refuted <= sloped.proved + 1e-4


def test_changed_noise_has_its_own_radius(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1, 1], 0))
    assert model.radius([0.25, 0.25]).refuted == pytest.approx(0.125, abs=1e-4)
    assert model.radius([0.25, 0.25], noise="changed", original=[0, 0.25]).refuted == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize("tolerance", [1e-12, 1e-300])
def test_a_tolerance_finer_than_float32_gives_the_best_bracket_and_the_reason(tmp_path, tolerance):
    result = make_model(tmp_path / "m.onnx", linear([1, 1], -0.5)).radius([0.5, 0.5], tolerance)
    assert 0.125 - 1e-5 < result.proved < 0.125 <= result.refuted + 1e-7 < 0.125 + 1e-5
    assert "too thin" in result.reason


@pytest.mark.parametrize("tolerance", [0.01, 1, 1e300])
def test_a_coarse_tolerance_still_gives_a_true_bracket(tmp_path, tolerance):
    result = make_model(tmp_path / "m.onnx", linear([1], 0)).radius([0.5], tolerance)
    assert result.proved < 0.25 <= result.refuted <= min(result.proved + tolerance, 1) and result.reason is None


@pytest.mark.parametrize(("bias", "delta"), [(0, 0.24999), (2, 3.0)])
def test_the_lower_end_never_falls_below_a_delta_that_is_already_proved(tmp_path, bias, delta):
    classifier, point = make_model(tmp_path / "m.onnx", linear([1], bias)).classifier, {"x0": 0.5}
    options = Options(certificate=True)
    known = solve(classifier.query(noise_box(classifier, point, delta), 1), options.start())
    result = Radius(point=point, options=options, known=(delta, known)).answer(classifier)
    assert (result.proved, result.reason) == (delta, None) and verify(tmp_path / "m.onnx", result.certificate)


@pytest.mark.parametrize("reach", [0.02, 0.6, 0.97])
def test_a_time_out_near_the_radius_keeps_a_good_lower_end(tmp_path, monkeypatch, reach):
    module = import_module("surefoot.explain.counterexamples")
    clock = [time.monotonic()]

    def slow_beyond_reach(query, settings, starts):
        outcome = solve(query, settings, starts)
        if isinstance(outcome, Proved) and query.region.lower[0] < 0.5 * (1 - reach):
            clock[0] = settings.deadline
            return Unknown(TIMED_OUT)
        return outcome

    monkeypatch.setattr(module, "solve", slow_beyond_reach)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    result = make_model(tmp_path / "m.onnx", linear([1], 0)).radius([0.5], timeout=1000)
    assert result.reason == TIMED_OUT
    assert 0.75 * reach * 0.25 <= result.proved <= reach * 0.25
    assert result.refuted == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize("tolerance", [0, -1, float("nan"), "fine"])
def test_a_bad_tolerance_is_refused(tmp_path, tolerance):
    with pytest.raises(InputError, match="tolerance"):
        make_model(tmp_path / "m.onnx", linear([1], 0)).radius([0.5], tolerance)


@pytest.mark.parametrize("name", ["small", "medium"])
def test_known_brackets_are_not_contradicted(shared, name):
    folder = shared / "cases/heloc"
    model = Model.load(folder / f"{name}.onnx", folder / "features.toml")
    for row in list(csv.DictReader((folder / f"radius_{name}.csv").read_text().splitlines()))[:8]:
        result = model.radius(row, timeout=20)
        assert result.proved < float(row["radius_below"]) and result.refuted >= float(row["radius_at_least"])


def test_the_upper_end_comes_down_where_onnxruntime_flips_well_after_real_arithmetic(tmp_path):
    # Over the reals (x + 2²⁰) − 2²⁰ − 0.2 falls to 0 at x = 0.2. In float32 it does so only below 0.1875.
    pairs = [([[1]], [2.0**20]), ([[1]], [-(2.0**20)]), ([[1]], [-0.2])]
    model = make_model(tmp_path / "m.onnx", pairs, favourable="yes")
    assert model.radius([0.9], 1e-7, timeout=5).refuted == pytest.approx((0.9 - 0.1875) / 2, abs=1e-5)


def test_counterexamples_that_keep_coming_do_not_outlast_the_time_out(tmp_path, monkeypatch):
    clock, probes = [time.monotonic()], []

    def barely_refuted(query, settings, starts):
        clock[0] += 1
        probes.append(query)
        assert len(probes) < 100
        return Refuted(query.region.lower) if query.region.lower[0] < 0.5 else Proved("proof")

    model = make_model(tmp_path / "m.onnx", linear([1], 2))
    monkeypatch.setattr(import_module("surefoot.explain.counterexamples"), "solve", barely_refuted)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    assert model.radius([0.5], timeout=3).reason == TIMED_OUT
    assert len(probes) <= 6
