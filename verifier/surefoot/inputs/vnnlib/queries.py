"""What a VNN-LIB property means: one query for each box of inputs, over the real numbers unless it names a float type.

The property is violated (sat) if some input meets all assertions. X_i is the i-th number of the file's input, and Y_i
the i-th of its output, after the head if it has one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.curves import Table
from surefoot.graph.file import ModelFile
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Network
from surefoot.graph.query import Polyhedron, Query, Region
from surefoot.inputs.vnnlib.network import showing, with_live_neurons
from surefoot.inputs.vnnlib.syntax import Cases, Comparison, at_line, parse_assertions, read_text

_LOG_ERROR = 2.0**-40
"""Relative error granted to our own logarithms."""

_ROUNDS = 3

_Way = tuple[tuple[Comparison, ...], Polyhedron]
"""One way to be unsafe: as written over the outputs, and as a polyhedron over the logits that contains it."""


def read_property(path: str | Path, model: ModelFile) -> tuple[Query, ...]:
    """The property holds (unsat) when every query is proved. Raises InputError, naming the file and the line."""
    path = Path(path)
    if any(column.categories for column in model.columns):
        raise InputError(f"{model.name} encodes categories, which VNN-LIB cannot speak of. Use `surefoot check`.")
    try:
        return _queries(*parse_assertions(read_text(path)), model)
    except InputError as error:
        raise InputError(f"{path.name or path}: {error}", field="property") from None


def outputs_at(model: ModelFile, point: Floats) -> Floats:
    """Y, as onnxruntime computes it."""
    scores = model.run(point[None])[0]
    return model.gain * (np.array([1 - scores[0], scores[0]]) if model.mirrored else scores) + model.shift


def _queries(declared: Mapping[str, int], cases: Cases, real: bool, model: ModelFile) -> tuple[Query, ...]:
    _check_declared(declared, "X", model.network.inputs, model.name)
    _check_declared(declared, "Y", model.network.outputs + model.mirrored, model.name)
    by_bounds: dict[tuple[Comparison, ...], list[tuple[Comparison, ...]]] = {}
    for case in cases:
        others = tuple(each for each in case if not _is_bound(each))
        ways = with_live_neurons(others, model) if real else [others]
        by_bounds.setdefault(tuple(filter(_is_on_inputs, case)), []).extend(ways)
    names = {name for ways in by_bounds.values() for way in ways for each in way for name in each.coefficients}
    extra = sorted(name for name in names if name[0] != "Y")
    network, by_box = showing(model.network, extra), dict[bytes, tuple[Region, list[_Way]]]()
    for bounds, ways in by_bounds.items():
        parts = [(way, _polyhedron(way, model, extra)) for way in ways]
        if (box := _box(bounds, model.network.inputs, declared)) and parts:
            if box.lower.min() <= -1e30 and model.network.kinds & {Forest, Table}:
                raise InputError(f"inputs of -1e30 or less are beyond the limit of {model.name}. Raise their bounds.")
            by_box.setdefault(box.lower.tobytes() + box.upper.tobytes(), (box, []))[1].extend(parts)
    return tuple(
        Query(network, box, tuple(part for _, part in ways), partial(_violates, model, network, ways), covered=not real)
        for box, ways in by_box.values()
    )


def _check_declared(declared: Mapping[str, int], letter: str, count: int, model_name: str) -> None:
    kind = "inputs" if letter == "X" else "outputs"
    advice = f"{model_name} has {count} {kind}, {letter}_0 to {letter}_{count - 1}. Is this its property?"
    for name, line in declared.items():
        if name[0] == letter and _index(name) >= count:
            raise at_line(line, f"{name} is declared, but {advice}")
    for index in range(count):
        if f"{letter}_{index}" not in declared:
            last = max(declared.values(), default=1)
            raise at_line(last, f"the declarations end without {letter}_{index}, but {advice}")


def _index(name: str) -> int:
    return int(name[2:])


def _is_on_inputs(comparison: Comparison) -> bool:
    return all(name[0] == "X" for name in comparison.coefficients)


def _is_bound(comparison: Comparison) -> bool:
    return len(comparison.coefficients) == 1 and _is_on_inputs(comparison)


def _box(bounds: Sequence[Comparison], inputs: int, declared: Mapping[str, int]) -> Region | None:
    """The box that the bounds leave; None if it is empty. `Region.widened` covers the rounding of its ends."""
    tightest: dict[tuple[str, int], tuple[Fraction, bool]] = {}  # sign · name ≤ end, and whether it may be equal
    for bound in filter(_is_bound, bounds):
        [(name, coefficient)] = bound.coefficients.items()
        side, end = (name, 1 if coefficient > 0 else -1), (_divided(bound, coefficient), not bound.strict)
        tightest[side] = min(end, tightest.get(side, end))
    joint = [bound for bound in bounds if not _is_bound(bound)]
    for bound in joint * _ROUNDS * (len(tightest) < 2 * inputs):  # An end may follow from others, as in a simplex.
        sides = {(name, 1 if number > 0 else -1): abs(number) for name, number in bound.coefficients.items()}
        known = ((name, sign) for name, sign in sides if (name, -sign) in tightest)
        least = {(name, sign): -sides[name, sign] * tightest[name, -sign][0] for name, sign in known}
        total = sum(least.values())
        for side in sides.keys() - tightest.keys():
            if len(least) - (side in least) == len(sides) - 1:
                left = replace(bound, limit=bound.limit - total + least.get(side, 0))
                tightest[side] = _divided(left, sides[side]), True

    for name, sign in product((f"X_{index}" for index in range(inputs)), (-1, 1)):
        if (name, sign) not in tightest:
            missing = "an upper" if sign > 0 else "a lower"
            raise at_line(declared[name], f"{name} needs {missing} bound in every case of the property.")
    below, above = ([tightest[f"X_{index}", sign] for index in range(inputs)] for sign in (-1, 1))
    if any((low + high, a and b) < (Fraction(0), True) for (low, a), (high, b) in zip(below, above, strict=True)):
        return None
    ends = [end if closed else math.nextafter(end, -math.inf) for end, closed in below + above]
    negated, upper = np.array(ends, dtype=np.float64).reshape(2, -1)
    return Region(np.minimum(0.0 - negated, upper), upper)


def _divided(comparison: Comparison, size: Fraction) -> Fraction:
    limit = comparison.limit / abs(size)
    if abs(limit) > 1e300:
        raise at_line(comparison.line, "numbers beyond ±1e300 are not supported.")
    return limit


def _polyhedron(comparisons: Sequence[Comparison], model: ModelFile, extra: Sequence[str]) -> Polyhedron:
    """Over the logits, and then the `extra` variables."""
    outputs = model.network.outputs
    halves = [] if comparisons else [(np.zeros(outputs + len(extra)), 1.0)]
    for each in comparisons:
        letters = {name[0] for name in each.coefficients}
        if letters == {"Y"}:
            row, limit = _half_space(each, model)
            halves.append((np.pad(row, (0, len(extra))), limit))
            continue
        if "Y" in letters and (model.head != "none" or model.mirrored or (model.gain, model.shift) != (1, 0)):
            raise at_line(each.line, f"{model.name} ends in a head, so its outputs cannot be compared with inputs.")
        largest, names = max(map(abs, each.coefficients.values())), [*(f"Y_{at}" for at in range(outputs)), *extra]
        row = np.array([each.coefficients.get(name, 0) / largest for name in names], dtype=np.float64)
        halves.append((row, _upwards(_divided(each, largest))))
    return Polyhedron(*map(np.array, zip(*halves, strict=True)))


def _upwards(limit: Fraction) -> float:
    return float(limit) if float(limit) >= limit else math.nextafter(float(limit), math.inf)


def _half_space(comparison: Comparison, model: ModelFile) -> tuple[Floats, float]:
    """The logits z with row · z ≤ limit, which are those whose outputs meet the comparison."""
    largest = max(map(abs, comparison.coefficients.values()))
    weights = {_index(name): number / largest for name, number in comparison.coefficients.items()}
    limit = (_divided(comparison, largest) - Fraction(model.shift) * sum(weights.values())) / Fraction(model.gain)
    row = np.zeros(model.network.outputs)
    if model.mirrored or (model.head == "softmax" and len(row) == 2):  # Y_1 = σ(logit) and Y_0 = 1 − Y_1
        first, second = (weights.get(index, Fraction(0)) for index in (0, 1))
        return _on_sigmoid(np.array([1.0] if model.mirrored else [-1.0, 1.0]), second - first, limit - first)
    row[list(weights)] = [float(number) for number in weights.values()]
    if model.head == "none" or (limit == 0 and sorted(weights.values()) == [-1, 1]):  # every head keeps the order
        return row, _upwards(limit)
    if model.head == "sigmoid" and len(weights) == 1 and not model.normalised:
        return _on_sigmoid(np.abs(row), sum(weights.values(), Fraction(0)), limit)
    raise at_line(
        comparison.line,
        f"{model.name} ends in a {model.head}, so this comparison is not linear in its logits. "
        "Compare one output with another, or export the model without that step.",
    )


def _on_sigmoid(logit: Floats, weight: Fraction, limit: Fraction) -> tuple[Floats, float]:
    """weight · σ(logit · z) ≤ limit, as a half-space. σ(t) ≤ p when t ≤ log(p / (1 − p)), and σ(−t) = 1 − σ(t)."""
    if weight == 0:
        return 0 * logit, 1.0 if limit >= 0 else -1.0
    row, most = (logit, limit / weight) if weight > 0 else (-logit, 1 - limit / weight)
    if not 0 < most < 1:
        return 0 * logit, 1.0 if most >= 1 else -1.0
    odds = most / (1 - most)
    above, below = math.log(odds.numerator), math.log(odds.denominator)
    return row, above - below + _LOG_ERROR * (above + below)


def _violates(model: ModelFile, network: Network, ways: Sequence[_Way], point: Floats) -> bool:
    """Whether the point is unsafe both in onnxruntime and in float64, which stands for the real numbers."""
    outputs, logits = outputs_at(model, point), network(point)

    def met(one: Comparison) -> bool:
        values = {"X": point, "Y": outputs}
        terms = (size * Fraction(values[name[0]][_index(name)]) for name, size in one.coefficients.items())
        return "Z_" in "".join(one.coefficients) or one.admits(sum(terms))

    finite = bool(np.isfinite(outputs).all())
    return finite and any(np.all(part.rows @ logits <= part.limits) and all(map(met, way)) for way, part in ways)
