"""Rules are decided on printed decimals, and the searches work in floats. This takes a near miss onto the edge."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import permutations

from surefoot.features.feature import Point, as_printed
from surefoot.features.rules import Comparison, Rule

FURTHEST = 1000
"""How far a number may be nudged, in its units."""

ATTEMPTS = 16


def onto_edges(rules: Sequence[Rule], original: Point, point: Point, units: Mapping[str, Fraction]) -> Iterator[Point]:
    """Points nearby that obey the rules, unless `point` does.

    `units` has the features that may be nudged, each once, with its step or the decimal place that it was rounded to.
    """
    waiting = [(point, units)]
    for _ in range(ATTEMPTS):
        if not waiting:
            break
        near, units = waiting.pop()
        broken = next((rule for rule in rules if not rule.holds(near, original)), None)
        if broken is None:
            yield from [] if near is point else [near]
            continue
        tests = [test for test in broken.require if not test.holds(near, original)][:1] + list(broken.when)
        waiting += [
            (near | nudge, {name: unit for name, unit in units.items() if name not in nudge})
            for test in tests
            for nudge in _nudges(test, original, near, units)
        ][::-1]


def _nudges(test: Comparison, original: Point, point: Point, units: Mapping[str, Fraction]) -> Iterator[Point]:
    """Small changes, to one feature or else to two, that turn the comparison from false to true or the reverse."""
    total, before = test.total(point, original), test.holds(point, original)
    weights = {one.feature.name: sum(t.weight for t in test.terms if t.feature == one.feature) for one in test.terms}
    free = [name for name, weight in weights.items() if weight and name in units]
    reals = [name for name in free if not any(term.feature.grid for term in test.terms if term.feature.name == name)]

    def first_that_turns(*options: dict[str, Fraction], reach: float = FURTHEST) -> Iterator[Point]:
        for shifts in options:
            if all(abs(shift) <= reach * units[name] for name, shift in shifts.items()):
                nudge: Point = {name: float(as_printed(float(point[name] or 0)) + shifts[name]) for name in shifts}
                if test.holds(point | nudge, original) != before:
                    yield nudge
                    return

    for name in reals:
        shift, unit = -Fraction(total, weights[name]), units[name]
        whole = round(shift / unit)
        yield from first_that_turns({name: shift}, *({name: (whole + side) * unit} for side in (0, 1, -1)))
    for name, other in permutations(free[:4], 2) if test.relation in ("==", "!=") else ():
        step = Fraction(weights[name] * units[name], weights[other])
        start = Fraction(total, weights[other])
        for count in _steps_to_a_decimal(start, step) if other in reals else ():
            yield from first_that_turns({name: count * units[name], other: -start - count * step}, reach=math.inf)


def _steps_to_a_decimal(start: Fraction, step: Fraction) -> list[int]:
    """The nearest k on either side of 0 for which start + k · step is a decimal that ends, if start is none."""
    common = math.lcm(start.denominator, step.denominator)
    recurring = common // math.gcd(common, 10 ** common.bit_length())
    if math.gcd(int(step * common), recurring) != 1:
        return []
    count = -int(start * common) * pow(int(step * common), -1, recurring) % recurring
    return [k for k in sorted([count, count - recurring], key=abs) if count and abs(k) <= FURTHEST]
