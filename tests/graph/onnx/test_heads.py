"""Heads, labels and categories."""

import numpy as np
import pytest
from onnx import TensorProto
from scipy.special import expit, log_softmax, softmax

from surefoot import Model
from surefoot.errors import InputError
from surefoot.graph.file import Column
from tests.graph.onnx.graphs import session_for, worst_error

HEADS = {
    "none": lambda logits: logits,
    "sigmoid": expit,
    "softmax": lambda logits: softmax(logits, axis=1),
    "log_softmax": lambda logits: log_softmax(logits, axis=1),
}


def pair(g, logit):
    probability = g.Sigmoid(logit)
    return [g.Sub(1.0, probability), probability]


def classifier(g, transform, rows=((-0.5, 1.0, -2.0), (0.5, -1.0, 2.0)), labels=("no", "yes")):
    rows = np.array(rows)
    attributes = {"coefficients": rows[:, :2].ravel().tolist(), "intercepts": rows[:, 2].tolist()}
    return g.LinearClassifier("x", classlabels_strings=labels, post_transform=transform, results=2, **attributes)


ONE_OR_MORE_LOGITS = {
    "sigmoid": (lambda g: g.Sigmoid(g.dense("x", 2, 1)), "sigmoid", [0]),
    "two sigmoids": (lambda g: g.Sigmoid(g.dense("x", 2, 2)), "sigmoid", [0, 1]),
    "1 - p": (lambda g: pair(g, g.dense("x", 2, 1))[0], "sigmoid", [0]),
    "1 - p, p": (lambda g: g.Concat(*pair(g, g.dense("x", 2, 1)), axis=1), "sigmoid", [1]),
    "p, 1 - p": (lambda g: g.Concat(*pair(g, g.dense("x", 2, 1))[::-1], axis=1), "sigmoid", [1]),
    "z, -z": (lambda g: g.Sigmoid(g.Concat(z := g.dense("x", 2, 1), g.Neg(z), axis=1)), "sigmoid", [1]),
    "softmax": (lambda g: g.Flatten(g.Softmax(g.dense("x", 2, 3))), "softmax", [0, 1, 2]),
    "reordered": (lambda g: g.Gather(g.Softmax(g.dense("x", 2, 3)), [2, 0, 1], axis=1), "softmax", [0, 1, 2]),
    "one of two": (lambda g: g.Gather(g.Softmax(g.dense("x", 2, 2)), 0, axis=1), "sigmoid", [0]),
    "log softmax": (lambda g: g.LogSoftmax(g.dense("x", 2, 3), axis=1), "log_softmax", [0, 1, 2]),
    "linear logistic": (lambda g: g.Normalizer(classifier(g, "LOGISTIC")[1], norm="L1"), "sigmoid", [1]),
    "linear softmax": (lambda g: classifier(g, "SOFTMAX")[1], "softmax", [0, 1]),
    "linear none": (lambda g: classifier(g, "NONE")[1], "none", [0, 1]),
}


@pytest.mark.parametrize("case", ONE_OR_MORE_LOGITS)
def test_the_head_of_the_logits_is_the_files_own_score(graph_of, case):
    build, head, columns = ONE_OR_MORE_LOGITS[case]
    graph = graph_of(["N", 2])
    model, points = graph.read(build(graph)), graph.normal(20, 2)
    expected = graph.run(points)
    assert (model.head, model.mirrored) == (head, columns == [1])
    assert expected.shape[1] == model.network.outputs + model.mirrored
    assert np.allclose(HEADS[head](model.network(points)), expected[:, columns], atol=1e-5)
    assert np.allclose(model.run(points), expected[:, columns], atol=1e-5)


def test_one_against_the_rest_keeps_its_order(graph_of):
    graph = graph_of(["N", 2])
    label, scores = classifier(graph, "LOGISTIC", graph.normal(3, 3), ["a", "b", "c"])
    model, points = graph.read(label, graph.Normalizer(scores, norm="L1")), graph.normal(30, 2)
    assert model.normalised
    assert [model.classes[best] for best in model.network(points).argmax(axis=1)] == graph.run(points)[:, 0].tolist()


def test_a_file_that_gives_only_a_label(graph_of):
    graph = graph_of(["N", 2])
    graph.Gather([30, 10, 20], graph.ArgMax(graph.dense("x", 2, 3), axis=1))
    model, points = graph.read(), graph.normal(30, 2)
    assert model.classes == ("30", "10", "20")
    assert [int(model.classes[best]) for best in model.run(points).argmax(axis=1)] == graph.run(points)[:, 0].tolist()


def test_logits_beside_probabilities_give_the_head(graph_of):
    graph = graph_of(["N", 2])
    logits = graph.dense("x", 2, 3)
    assert graph.read(logits, graph.Softmax(logits), graph.ArgMax(logits, axis=1)).head == "softmax"


def test_a_map_is_read_in_the_order_of_the_scores(graph_of):
    graph = graph_of(["N", 2])
    graph.ZipMap(graph.dense("x", 2, 3), classlabels_strings=["z", "a", "m"])
    model, points = graph.read(), graph.normal(4, 2)
    assert model.classes == ("z", "a", "m")
    assert np.allclose(model.run(points), model.network(points), atol=1e-5)


@pytest.mark.parametrize(("opset", "readable"), [(11, True), (13, False)])
def test_the_axis_of_a_softmax_follows_the_opset(graph_of, opset, readable):
    graph = graph_of([1, 2, 2], opset=opset)
    graph.Softmax("x", axis=1)
    if readable:
        assert graph.read().network.outputs == 4
    else:
        with pytest.raises(InputError, match="over 2 of a sample's 4 scores"):
            graph.read()


DOUBTFUL = {
    "same decision": lambda g: [g.Softmax(z := g.dense("x", 2, 3)), g.ArgMax(g.Add(z, [0.0, 0.0, 1e-4]), axis=1)],
    "do not stand": lambda g: [g.dense("x", 2, 2), g.dense("x", 2, 2)],
    "not stand for": lambda g: [g.Gather(z := g.dense("x", 2, 2), [1], axis=1), g.Gather(g.Softmax(z), [1], axis=1)],
    "differently": lambda g: [(both := classifier(g, "NONE"))[0], g.ZipMap(both[1], classlabels_strings=["yes", "no"])],
    "each class of": lambda g: [g.Gather(g.Softmax(g.dense("x", 2, 3)), [0, 1], axis=1)],
    "one label": lambda g: [g.Gather([1, 0, 1], g.ArgMax(g.dense("x", 2, 3), axis=1))],
    "for each class": lambda g: classifier(g, "LOGISTIC", [[1.0, 2.0, 3.0]]),
    "post_transform = 'PROBIT'": lambda g: classifier(g, "PROBIT"),
    "unrelated sigmoids": lambda g: [g.Normalizer(g.Sigmoid("x"), norm="L1")],
    "over 1 of": lambda g: [g.ArgMax("x")],
    r"result of node 'logsoftmax0'": lambda g: [g.dense(g.LogSoftmax("x"), 2, 2)],
    "rounding blurs it": lambda g: [g.Add(g.Sigmoid(g.dense("x", 2, 1)), 1e4)],
    "not supported on a label": lambda g: [g.Add(g.ArgMax("x", axis=1), 1)],
}


@pytest.mark.parametrize("message", DOUBTFUL)
def test_outputs_in_doubt_are_refused(graph_of, message):
    graph = graph_of(["N", 2])
    with pytest.raises(InputError, match=message):
        graph.read(*DOUBTFUL[message](graph))


def test_text_and_whole_numbers_become_categories_in_the_order_of_the_inputs(graph_of):
    graph = graph_of(["N", 1])
    for name, dtype in (("colour", object), ("unused", object), ("rooms", np.int64), ("size", object)):
        graph.input(name, ["N", 1], dtype)
    parts = [
        graph.LabelEncoder("size", keys_strings=["s", "l"], values_floats=[0.0, 5.0]),
        graph.Cast("rooms", to=TensorProto.FLOAT),
        graph.Flatten(graph.OneHotEncoder(graph.Cast("x", to=TensorProto.INT64), cats_int64s=[7, 3])),
        graph.Flatten(graph.OneHotEncoder("colour", cats_strings=["red", "grün", "blue"])),
    ]
    graph.dense(graph.Concat(*parts, axis=1), 7, 2)
    model = graph.read()
    colours = ("red", "grün", "blue")
    assert model.columns == (
        Column("x", (7, 3)),
        Column("colour", colours),
        Column("rooms", bits=64),
        Column("size", ("s", "l")),
    )

    texts = {name: np.array([[text]], object) for name, text in (("colour", "grün"), ("unused", "?"), ("size", "l"))}
    [expected] = session_for(graph.path).run(None, texts | {"x": np.float32([[3]]), "rooms": np.array([[4]])})
    point = np.array([[0, 1, 0, 1, 0, 4, 0, 1.0]])
    assert np.array_equal(model.run(point), expected)
    assert np.allclose(model.network(point), expected, atol=1e-5)


def test_a_column_may_be_both_category_and_number(graph_of):
    graph = graph_of(["N", 1])
    graph.Concat("x", graph.Flatten(graph.OneHotEncoder("x", cats_int64s=[7, -2])), axis=1)
    model = graph.read()
    assert model.network(np.eye(2)).tolist() == model.run(np.eye(2)).tolist() == [[7, 1, 0], [-2, 0, 1]]


ORDER_KEEPERS = {
    "percent": (lambda g, z: g.Mul(g.Sigmoid(z), 100.0), 50),
    "points": (lambda g, z: g.Add(300.0, g.Mul(g.Sigmoid(z), 550.0)), 575),
    "points that fall": (lambda g, z: g.Sub(850.0, g.Mul(g.Sigmoid(g.Neg(z)), 550.0)), 575),
    "tanh": (lambda g, z: g.Tanh(z), 0),
    "tanh as a share": (lambda g, z: g.Div(g.Add(g.Tanh(z), 1.0), 2.0), 0.5),
    "spelt sigmoid": (lambda g, z: g.Reciprocal(g.Add(g.Exp(g.Neg(z)), 1.0)), 0.5),
    "odds": (lambda g, z: g.Exp(z), 1),
    "softplus": (lambda g, z: g.Mul(g.Softplus(z), 2.0), np.log(4)),
    "log of a probability": (lambda g, z: g.Log(g.Sigmoid(z)), np.log(0.5)),
}


@pytest.mark.parametrize("case", ORDER_KEEPERS)
def test_a_head_that_keeps_the_order_leaves_the_cut_where_it_was(graph_of, case):
    (head, cut), graph = ORDER_KEEPERS[case], graph_of(["N", 2])
    head(graph, graph.MatMul("x", [[1.0], [-2.0]]))
    model, points = graph.read(), graph.normal(50, 2)
    scores, logits = graph.run(points), model.network(points)
    assert np.array_equal(logits > 0, points @ [[1], [-2]] > 0)
    assert np.array_equal(logits > 0, scores > cut)
    for read in (HEADS[model.head](logits), model.run(points)):
        assert np.allclose(model.gain * read + model.shift, scores, rtol=1e-5, atol=1e-5)


def test_the_exponential_of_a_log_softmax_is_a_softmax(graph_of):
    graph = graph_of(["N", 2])
    percent = graph.Mul(graph.Exp(graph.LogSoftmax(graph.dense("x", 2, 3))), 100.0)
    model, points = graph.read(percent, graph.ArgMax(percent, axis=1)), graph.normal(9, 2)
    assert (model.head, model.gain, model.network.kinds) == ("softmax", 100, set())
    assert np.allclose(100 * HEADS["softmax"](model.network(points)), graph.run(points), atol=1e-3)


INNER = {
    "both of a pair": lambda g: g.Concat(*pair(g, g.dense("x", 2, 1)), axis=1),
    "normalised pair": lambda g: g.Normalizer(classifier(g, "LOGISTIC")[1], norm="L1"),
    "softmax of two": lambda g: classifier(g, "SOFTMAX")[1],
    "softmax of five": lambda g: g.Gather(g.Softmax(g.dense("x", 2, 5)), [3, 0], axis=1),
    "some of the shares": lambda g: g.Gather(g.Normalizer(g.Sigmoid(g.dense("x", 2, 3)), norm="L1"), [2, 0], axis=1),
    "a sum": lambda g: g.ReduceSum(g.Sigmoid(g.dense("x", 2, 3)), [1]),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", INNER)
def test_probabilities_that_are_mixed(graph_of, case, seed):
    graph = graph_of(["N", 2], seed=seed)
    graph.Mean(INNER[case](graph), graph.Softmax(graph.dense("x", 2, 2)))
    model, points = graph.read(), graph.normal(50, 2)
    assert np.allclose(model.network(points), graph.run(points), atol=2e-6)


def decisions(graph, lines, points):
    features = graph.path.with_name("features.toml")
    features.write_text(f'[model]\n{lines}\n[[feature]]\nname = "z"\nrange = [-10, 10]\n')
    model = Model.load(graph.path, features=features)
    return [model.check([point], delta=0.001).verdict == "robust" for point in points]


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize(("favourable", "threshold"), [("yes", 0.5), ("yes", 0.7), ("no", 0.8)])
def test_a_threshold_applies_to_the_probability_that_a_vote_gives(graph_of, both, favourable, threshold):
    graph, points = graph_of(["N", 1]), np.linspace(-3.1, 3.3, 9)
    votes = [pair(graph, each) for each in ("x", graph.Mul("x", 3.0))]
    graph.Mean(*(graph.Concat(*each, axis=1) if both else each[1] for each in votes))
    assert graph.read(graph.nodes[-1].output[0]).probabilities
    chances = (expit(points) + expit(3 * points)) / 2
    lines = f'classes = ["no", "yes"]\nfavourable = "{favourable}"\nthreshold = {threshold}'
    assert decisions(graph, lines, points) == list((chances if favourable == "yes" else 1 - chances) > threshold)


@pytest.mark.parametrize("case", ["points", "tanh", "odds"])
def test_a_range_is_in_the_units_of_the_files_own_output(graph_of, case):
    graph, points = graph_of(["N", 1]), np.linspace(-2, 2, 9)
    ORDER_KEEPERS[case][0](graph, "x")
    graph.read()
    low, high = graph.run(np.array([[-0.75], [1.25]]))[:, 0]
    assert decisions(graph, f"target_range = [{low}, {high}]", points) == list((points > -0.75) & (points < 1.25))


def test_a_label_of_sigmoids_beside_their_logits_is_refused(graph_of):
    graph = graph_of(["N", 1])
    logits = graph.MatMul("x", [[1.0, 2.0]])
    with pytest.raises(InputError, match="tie when they saturate"):
        graph.read(graph.ArgMax(graph.Sigmoid(logits), axis=1), logits)
    assert graph.run(np.array([[20.0]])) == 0


@pytest.mark.parametrize(
    ("dtype", "weights", "ranked"),
    [
        (np.float32, [1e-9, 2e-9], lambda g, z: g.Softmax(z)),
        (np.float32, [-1e-9, 1e-9], lambda g, z: g.Sigmoid(z)),
        (np.float64, [1, 1 + 1e-9], lambda g, z: g.Cast(z, to=TensorProto.FLOAT)),
    ],
)
def test_the_float_cover_holds_the_ties_that_only_the_label_meets(graph_of, dtype, weights, ranked):
    graph, points = graph_of(["N", 1], dtype=dtype), np.array([[1.0], [1e9]])
    logits = graph.MatMul("x", [weights])
    network = graph.read(graph.ArgMax(ranked(graph, logits), axis=1), logits).network
    proved = np.diff(network(points))[:, 0] > worst_error(network, points).sum(axis=1)
    assert graph.run(points)[0] == 0
    assert proved.tolist() == [False, dtype == np.float32]


def test_a_probability_that_underflows_on_its_way_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.Mul(graph.Mul(graph.Mul(graph.Sigmoid("x"), 1e-39), 1e20), 1e19)
    with pytest.raises(InputError, match="rounding blurs it"):
        graph.read()


@pytest.mark.parametrize(("through", "large"), [(TensorProto.FLOAT, 2**24 + 1), (TensorProto.INT32, 2**32 + 1)])
def test_a_category_that_a_cast_changes_is_refused(graph_of, through, large):
    graph, keys = graph_of(["N", 1], dtype=np.int64), [*range(2, 2000), large]
    whole = graph.Cast(graph.Cast("x", to=through), to=TensorProto.INT64)
    graph.LabelEncoder(whole, keys_int64s=keys, values_floats=[1.0] * len(keys), default_float=-1.0)
    with pytest.raises(InputError, match="too large for a cast"):
        graph.read()
    assert graph.run(np.array([[large]])) == -1
