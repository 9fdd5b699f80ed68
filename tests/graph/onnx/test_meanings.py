"""One output that is no logit is never cut at 0."""

import numpy as np
import onnx
import pytest

from surefoot import InputError, Model
from tests.forests import classifier, ensemble

STUMPS = [(0, "LEQ", 0, 0, [0.05], [0.6]), (0, "LEQ", 0, 0, [0.05], [0.3])]

PROBABILITIES = {
    "clipped": lambda g, p: g.Clip(p, 1e-7, 1 - 1e-7),
    "floored": lambda g, p: g.Max(p, 1e-7),
    "floored by a choice": lambda g, p: g.Where(g.Less(p, 0.05), 0.05, p),
    "binned": lambda g, p: g.Where(g.Less(p, 0.5), 0.1, 0.9),
    "linear": lambda g, _: g.Clip(g.Add(g.Mul("x", 0.2), 0.5), 0.01, 0.99),
    "a root": lambda g, p: g.Sqrt(p),
    "a vote of clipped ones": lambda g, p: g.MatMul(g.Concat(g.Min(p, 0.99), p, axis=1), [[0.3], [0.7]]),
    "a mean of tanh": lambda g, _: g.Mean(*(g.Add(g.Mul(g.Tanh(g.Mul("x", k)), 0.5), 0.5) for k in (1.0, 2.0))),
    "a mean of probits": lambda g, _: g.Mean(*(g.Add(g.Mul(g.Erf(g.Mul("x", k)), 0.5), 0.5) for k in (1.0, 2.0))),
    "a reciprocal": lambda g, _: g.Reciprocal(g.Add(g.Mul(g.Exp(g.Neg("x")), 2.0), 1.0)),
    "a forest's column": lambda g, _: g.Gather(classifier(g, "x", STUMPS, 2, "NONE")[1], [1], axis=1),
    "a sum of trees": lambda g, _: ensemble(g, "x", STUMPS),
}

AMOUNTS = {
    "by a product": lambda g, p: g.MatMul(p, [[100.0]]),
    "a mean": lambda g, p: g.Mul(g.Mean(p, g.Sigmoid(g.Mul("x", 2.0))), 100.0),
    "moved afterwards": lambda g, p: g.Gather(g.Mul(p, 100.0), [0], axis=1),
    "clipped first": lambda g, p: g.Mul(g.Clip(p, 0.01, 0.99), 100.0),
    "a quotient": lambda g, _: g.Div(odds := g.Exp("x"), g.Add(odds, 1.0)),
    "a softsign": lambda g, _: g.Mul(g.Add(g.Div("x", g.Add(g.Abs("x"), 9.0)), 1.0), 50.0),
    "a double exponential": lambda g, _: g.Sub(1.0, g.Exp(g.Neg(g.Exp(g.Mul("x", 0.3))))),
    "a logarithm undone": lambda g, p: g.Exp(g.Log(p)),
    "a softplus undone": lambda g, _: g.Exp(g.Neg(g.Softplus(g.Neg("x")))),
    "a clipped line": lambda g, _: g.Mul(g.Clip(g.Add(g.Mul("x", 0.1), 0.5), 0.0, 1.0), 1000.0),
    "two ReLUs": lambda g, _: g.MatMul(g.Relu(g.Gemm("x", [[0.125, 0.125]], [0.5, -0.5])), [[1.0], [-1.0]]),
    "points": lambda g, _: g.Where(g.Less("x", 0.5), g.Where(g.Less("x", -1.0), 300.0, 600.0), 850.0),
    "a logarithm": lambda g, p: g.Log(g.Clip(p, 0.01, 0.99)),
}


def loaded(graph, *outputs, **keywords):
    onnx.save(graph.model(*outputs), graph.path)
    return Model.load(graph.path, **keywords)


@pytest.mark.parametrize("case", PROBABILITIES)
def test_one_probability_is_cut_at_one_half(graph_of, case):
    graph = graph_of(["N", 1])
    model = loaded(graph, PROBABILITIES[case](graph, graph.Sigmoid("x")))
    assert (graph.run(np.array([[-2.0], [2.0]])) > 0.5).tolist() == [[False], [True]]
    assert [model.check([2.0], delta, target=1).verdict for delta in (1, 4)] == ["robust", "not_robust"]


@pytest.mark.parametrize("case", AMOUNTS)
def test_a_rescaled_probability_needs_a_range(graph_of, case):
    graph = graph_of(["N", 1])
    model = loaded(graph, AMOUNTS[case](graph, graph.Sigmoid("x")))
    with pytest.raises(InputError, match="needs a range"):
        model.check([2.0], 4)
    ranged = loaded(graph, target_range=[graph.run(np.zeros((1, 1))).item(), np.inf])
    assert [ranged.check([2.0], delta).verdict for delta in (1, 4)] == ["robust", "not_robust"]


def test_a_ramp_that_no_sample_reaches_is_no_logit(graph_of):
    graph = graph_of(["N", 2])
    z = graph.Gemm("x", [[1.0], [1.0]], [-2000.0])
    graph.Div(graph.Sub(graph.Relu(graph.Add(z, 3.0)), graph.Relu(graph.Sub(z, 3.0))), 6.0)
    with pytest.raises(InputError, match="needs a range"):
        loaded(graph).check([999, 999], 0.1)


def test_a_range_that_ends_where_the_cut_would_absorb_it_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.Exp("x")
    assert loaded(graph, target_range=[1e-3, np.inf]).check([-60], 0.1, target="outside").verdict == "robust"
    with pytest.raises(InputError, match="too near 0"):
        loaded(graph, target_range=[1e-20, np.inf]).check([-60], 0.1, target="outside")


def test_a_sum_over_one_axis_twice_is_no_sum_of_all(graph_of):
    graph = graph_of([1, 2, 2])
    graph.Div(chances := graph.Sigmoid("x"), graph.ReduceSum(chances, [1, -2]))
    with pytest.raises(InputError, match="repeated axis"):
        graph.read()


def test_a_scaler_leaves_the_cut_where_it_was(graph_of):
    graph = graph_of(["N", 1])
    model = loaded(graph, graph.Scaler(graph.Sigmoid("x"), offset=[0.25], scale=[100.0]))
    assert [model.check([2.0], delta).verdict for delta in (1.9, 2.1)] == ["robust", "not_robust"]


def test_a_network_of_sigmoids_gives_a_logit_even_if_that_keeps_its_sign(graph_of):
    graph = graph_of(["N", 2])
    model = loaded(graph, graph.Gemm(graph.Sigmoid("x"), [[1.0], [-1.0]], [3.0]))
    assert model.check([0, 0], 100, target=1).verdict == "robust"


def test_two_percentages_of_a_vote_take_no_threshold(graph_of, tmp_path):
    graph, features = graph_of(["N", 2]), tmp_path / "features.toml"
    graph.Mul(graph.Mean(graph.Softmax("x"), graph.Softmax(graph.Mul("x", 2.0))), 100.0)
    assert loaded(graph).check([0, 1], 0.1, target=1).verdict == "robust"
    listed = "".join(f'[[feature]]\nname = "{name}"\nrange = [-5, 5]\n' for name in "ab")
    features.write_text(f'[model]\nclasses = ["no", "yes"]\nfavourable = "yes"\nthreshold = 0.9\n{listed}')
    with pytest.raises(InputError, match="no threshold fits"):
        loaded(graph, features=features).check([0, 1], 0.01)


@pytest.mark.parametrize("curve", ["Exp", "Softplus", "Erf", "Log"])
def test_a_curved_logit_takes_no_other_threshold_than_one_half(graph_of, tmp_path, curve):
    graph, features = graph_of(["N", 1]), tmp_path / "features.toml"
    getattr(graph, curve)(graph.Sigmoid("x") if curve == "Log" else "x")
    text = '[[feature]]\nname = "x"\nrange = [-5, 5]\n[model]\nclasses = ["no", "yes"]\nfavourable = "yes"\n'
    features.write_text(f"{text}threshold = 0.5")
    assert [loaded(graph, features=features).check([1], each).verdict for each in (0.09, 0.11)] == [
        "robust",
        "not_robust",
    ]
    features.write_text(f"{text}threshold = 0.7")
    with pytest.raises(InputError, match="no threshold fits"):
        loaded(graph, features=features).check([1], 0.01)


def with_threshold(graph, folder, threshold):
    text = '[[feature]]\nname = "x"\nrange = [-9000, 9000]\n[model]\nclasses = ["no", "yes"]\nfavourable = "yes"\n'
    (folder / "features.toml").write_text(f"{text}threshold = {threshold}")
    return loaded(graph, features=folder / "features.toml")


@pytest.mark.parametrize("weight", [0.1, 30.0])
def test_a_softmax_that_is_spelt_out_gives_probabilities_though_samples_overflow(graph_of, tmp_path, weight):
    graph = graph_of(["N", 1])
    graph.Div(powers := graph.Exp(graph.MatMul("x", [[-weight, weight]])), graph.ReduceSum(powers, [1]))
    model, point = with_threshold(graph, tmp_path, 0.3), np.array([[-0.75 / weight]])
    assert 0.15 < graph.run(point)[0, 1] < 0.2
    assert model.check(point[0], 0).verdict == "not_robust"


@pytest.mark.parametrize("curve", ["Tanh", "Erf"])
@pytest.mark.parametrize("move", [lambda g, z: g.Dropout(z), lambda g, z: g.Gather(z, [0], axis=1)])
def test_a_curve_that_is_moved_afterwards_keeps_its_cut_and_takes_no_threshold(graph_of, tmp_path, curve, move):
    graph = graph_of(["N", 1])
    move(graph, getattr(graph, curve)("x"))
    assert [loaded(graph).check([1], delta).verdict for delta in (0.9, 1.1)] == ["robust", "not_robust"]
    with pytest.raises(InputError, match="no threshold fits"):
        with_threshold(graph, tmp_path, 0.2).check([0], 0.001)


def test_scores_that_sum_to_1_only_on_samples_are_no_probabilities(graph_of, tmp_path):
    graph = graph_of(["N", 1])
    graph.Gemm(graph.Relu(graph.Sub("x", 5000.0)), [[0.01, 0.0]], [0.3, 0.7])
    assert with_threshold(graph, tmp_path, 0.5).check([9000], 0).verdict == "not_robust"
    with pytest.raises(InputError, match="no threshold fits"):
        with_threshold(graph, tmp_path, 0.6).check([9000], 0)


PAIRS = {
    "a product": lambda g, a, _: g.Add(g.MatMul(a, [[-1.0, 1.0]]), [30.0, -30.0]),
    "a negation": lambda g, a, b: g.Concat(g.Neg(z := g.Sub(a, b)), z, axis=1),
    "rounded apart": lambda g, a, b: g.Concat(
        *(g.Sub(g.Sub(g.Add(one, 2.0**30), 2.0**30), other) for one, other in ((b, a), (a, b))), axis=1
    ),
}


@pytest.mark.parametrize("case", PAIRS)
def test_a_pair_of_sigmoids_that_may_sum_to_0_is_not_proved(graph_of, case):
    graph = graph_of(["N", 2])
    chances = graph.Sigmoid(PAIRS[case](graph, *(graph.Gather("x", [at], axis=1) for at in range(2))))
    share = graph.Gather(graph.Div(chances, graph.ReduceSum(chances, [1])), [1], axis=1)
    graph.Sigmoid(graph.Add(share, 3.0))
    verdict = loaded(graph).check([50, 10], 21, target=1).verdict
    assert np.isnan(graph.run(np.array([[30, 30]]))) == (case == "rounded apart") == (verdict != "robust")
    with pytest.raises(InputError, match="all or none"):
        loaded(graph, share, target_range=[-1, 2])


def test_a_label_shows_that_its_one_score_is_a_logit(graph_of):
    graph = graph_of(["N", 1])
    z = graph.Clip("x", 0.1, 0.9)
    model = loaded(graph, z, graph.ArgMax(graph.Concat(graph.Neg(z), z, axis=1), axis=1))
    assert model.check([0.2], 0.05).target == str(graph.run(np.array([[0.2]]), output=1).item()) == "1"


TWICE = {
    "complemented twice": lambda g, z: (p := g.Sigmoid(z), g.Sub(1.0, g.Sub(1.0, p))),
    "through its logarithm": lambda g, z: (g.Softmax(z), g.Exp(g.LogSoftmax(z))),
}


@pytest.mark.parametrize("case", TWICE)
def test_one_probability_that_is_computed_in_two_ways_has_two_errors(graph_of, case):
    graph = graph_of(["N", 1])
    both = graph.Concat(*TWICE[case](graph, graph.MatMul("x", [[1.0, 0.0]])), axis=1)
    graph.Gemm(both, [[1e9], [0], [-1e9], [0]], [0.0])
    graph.read()
    assert 0 < np.abs(graph.run(np.linspace(-16, -15, 50)[:, None])).max() < 100
    verdicts = [Model.load(graph.path, target_range=[-end, end]).check([-15.5], 0).verdict for end in (100, 1e4)]
    assert verdicts == ["unknown", "robust"]


@pytest.mark.parametrize("back", [False, True])
def test_shifted_shares_of_sigmoids_are_refused(graph_of, back):
    graph = graph_of(["N", 20])
    shifted = graph.Add(graph.Normalizer(graph.Sigmoid("x"), norm="L1"), 1.0)
    graph.Sub(shifted, 1.0 * back)
    with pytest.raises(InputError, match="rounding blurs it"):
        graph.read()


@pytest.mark.parametrize("order", [1, -1])
def test_sigmoids_beside_their_shares_are_refused(graph_of, order):
    graph = graph_of(["N", 2])
    chances = graph.Sigmoid("x")
    with pytest.raises(InputError, match="do not stand for the same decision"):
        graph.read(*[chances, graph.Normalizer(chances, norm="L1")][::order])


def test_a_label_is_no_axis(graph_of):
    graph = graph_of([1, 2])
    with pytest.raises(InputError, match="a label can only choose"):
        graph.read(graph.Softmax("x"), graph.Unsqueeze([7], graph.ArgMax("x", axis=1, keepdims=0)))


def test_a_softmax_that_repeats_a_class_does_not_rank_as_its_logits(graph_of):
    """The class that it leaves out can make the others 0."""
    graph, some = graph_of([1, 3]), [0, 0, 1]
    label = graph.ArgMax(graph.Gather(graph.Softmax("x"), some, axis=1), axis=1)
    with pytest.raises(InputError, match="do not stand for the same decision"):
        graph.read(graph.Gather("x", some, axis=1), label)
