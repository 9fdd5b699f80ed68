"""Tiny models with feature files, and the truth about them by brute force and by onnxruntime alone."""

import numpy as np
import onnxruntime
from scipy.optimize import linprog

from surefoot import Model
from surefoot.features.file import FeatureSet
from tests.networks import as_network, random_weights, save_onnx
from tests.oracles import linear_pieces

CLASSES = ["no", "yes", "maybe"]


def make_model(path, pairs, features=None, head=None, rules=(), **settings):
    """Save the network and load it. Unless `features` lists them, the inputs are x0, x1, ... within [-1, 1]."""
    inputs, outputs = np.shape(pairs[0][0])[1], len(pairs[-1][1])
    features = features or [{"name": f"x{index}", "range": [-1, 1]} for index in range(inputs)]
    mapping = {"model": {"classes": CLASSES[: max(outputs, 2)], **settings}, "feature": features, "rule": list(rules)}
    return Model.load(save_onnx(path, pairs, head), FeatureSet.from_mapping(mapping))


def linear(weights, bias):
    """Weights for the one logit `weights · x + bias`."""
    return [(np.float32([weights]), np.float32([bias]))]


def random_case(seed, sizes=(3, 5, 4, 2)):
    """(weights, point) with a decision boundary somewhere in [-1, 1]ⁿ, and a point that is not on it."""
    rng = np.random.default_rng(seed)
    pairs = random_weights(seed, sizes)
    outputs = as_network(pairs)(rng.uniform(-1, 1, (64, sizes[0])))
    pairs[-1] = pairs[-1][0], np.float32(pairs[-1][1] - outputs.mean(axis=0))
    return pairs, rng.uniform(-0.9, 0.9, sizes[0]).round(3).tolist()


def scores_of(path, values):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    return session.run(None, {"x": np.float32(np.atleast_2d(values))})[0]


def true_radius(pairs, point, target):
    """The least δ at which another class ties with `target`, in [-1, 1]ⁿ: one LP over (δ, x) for each linear piece."""
    size, least = len(point), np.inf
    within = np.c_[np.full(2 * size, -2.0), np.vstack([np.eye(size), -np.eye(size)]), np.r_[-np.array(point), point]]
    for cuts, outputs in linear_pieces(as_network(pairs), -np.ones(size), np.ones(size)):
        for rival in set(range(len(outputs))) - {target}:
            piece = np.vstack([cuts, outputs[target] - outputs[rival]])
            rows = np.vstack([np.c_[np.zeros(len(piece)), piece], within])
            found = linprog(np.eye(size + 1)[0], rows[:, :-1], -rows[:, -1], bounds=[(0, None)] + [(-1, 1)] * size)
            least = min(least, found.fun if found.status == 0 else np.inf)
    return least
