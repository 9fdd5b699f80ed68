"""Every way to write a curve in ONNX, and random tables."""

import math

import numpy as np

from surefoot.graph.curves import Table


def _inner(g, x, cube):
    return g.Add(1.0, g.Tanh(g.Mul(math.sqrt(2 / math.pi), g.Add(x, cube))))


SPELLINGS = {
    "tanh": lambda g, x: g.Tanh(x),
    "sigmoid": lambda g, x: g.Neg(g.Neg(g.Sigmoid(x))),
    "erf": lambda g, x: g.Erf(x),
    "gelu": lambda g, x: g.Gelu(x),
    "gelu, torch": lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0)), 0.5),
    "gelu, keras": lambda g, x: g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Erf(g.Mul(x, math.sqrt(0.5))))),
    "gelu, dynamo": lambda g, x: g.Mul(x, g.Mul(0.5, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0))),
    "gelu_tanh": lambda g, x: g.Gelu(x, approximate="tanh"),
    "gelu_tanh, power": lambda g, x: g.Mul(g.Mul(x, 0.5), _inner(g, x, g.Mul(g.Pow(x, 3.0), 0.044715))),
    "gelu_tanh, products": lambda g, x: g.Mul(0.5, g.Mul(x, _inner(g, x, g.Mul(0.044715, g.Mul(x, g.Mul(x, x)))))),
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "silu, turned": lambda g, x: g.Mul(g.Sigmoid(x), x),
    "elu": lambda g, x: g.Elu(x),
    "elu, steep": lambda g, x: g.Elu(x, alpha=4.0),
    "elu, selu": lambda g, x: g.Selu(x),
    "softplus": lambda g, x: g.Softplus(x),
    "exp": lambda g, x: g.Exp(x),
    "log": lambda g, x: g.Log(x),
    "power, root": lambda g, x: g.Sqrt(x),
    "power, reciprocal": lambda g, x: g.Reciprocal(x),
    "power, quotient": lambda g, x: g.Div(3.0, x),
    "power, square": lambda g, x: g.Pow(x, 2.0),
    "power, cube": lambda g, x: g.Pow(x, 3.0),
    "power, fraction": lambda g, x: g.Pow(x, -0.37),
}
"""By the name of the one curve that each must be read as."""

POSITIVE = {"log", "power, root", "power, reciprocal", "power, quotient", "power, fraction"}

PRODUCTS = {
    "mish": lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))),
    "quick gelu": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))),
    "nearly gelu": lambda g, x: g.Mul(x, g.Add(g.Erf(g.Div(x, 1.4)), 1.0)),
    "softsign": lambda g, x: g.Div(x, g.Add(g.Abs(x), 1.0)),
}


def random_table(rng, source, size, cuts=6):
    """Half of its pieces are level, all of them jump, and its rows have different numbers of cuts."""
    places = np.sort(np.where(rng.random((size, cuts)) < 0.2, np.inf, rng.integers(-8, 9, (size, cuts)) / 4))
    slopes = rng.normal(size=(size, cuts + 1)) * rng.integers(0, 2, (size, cuts + 1))
    return Table(source, places, slopes, rng.normal(size=slopes.shape), np.full(slopes.shape, 1e-7))
