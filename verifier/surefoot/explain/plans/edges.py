"""Rules are decided on printed decimals, and the searches work in floats. This takes a near miss onto the edge."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import permutations

from surefoot.features.feature import Point, as_printed
from surefoot.features.rules import Comparison, Exact, Rule

FURTHEST = 1000
"""How far a number may be nudged, in units of its last decimal place."""

ATTEMPTS = 64


def onto_edges(rules: Sequence[Rule], original: Point, point: Point, places: Mapping[str, int]) -> Point | None:
    """A point nearby that obeys the rules; None if `point` does, or if none is found.

    `places` has the features that may be nudged, with the decimals that each was rounded to. Each is nudged once.
    """
    waiting = [(point, {name: Fraction(10) ** -last for name, last in places.items()})]
    for _ in range(ATTEMPTS):
        if not waiting:
            break
        near, units = waiting.pop()
        broken = next((rule for rule in rules if not rule.holds(near, original)), None)
        if broken is None:
            return None if near is point else near
        tests = [test for test in broken.require if not test.holds(near, original)][:1] + list(broken.when)
        waiting += [
            (near | nudge, {name: unit for name, unit in units.items() if name not in nudge})
            for test in tests
            for nudge in _nudges(test, original, near, units)
        ][::-1]
    return None


def _nudges(test: Comparison, original: Point, point: Point, units: Mapping[str, Fraction]) -> Iterator[Point]:
    """Small changes, to one feature or else to two, that turn the comparison from false to true or the reverse."""
    total, before = test.total(point, original), test.holds(point, original)
    weights: dict[str, Exact] = {}
    for term in test.terms:
        weights[term.feature.name] = weights.get(term.feature.name, 0) + term.weight
    free = [name for name, weight in weights.items() if weight and name in units]

    def first_that_turns(*options: dict[str, Fraction]) -> Iterator[Point]:
        for shifts in options:
            if all(abs(shift) <= FURTHEST * units[name] for name, shift in shifts.items()):
                nudge: Point = {name: float(as_printed(float(point[name])) + shifts[name]) for name in shifts}
                if test.holds(point | nudge, original) != before:
                    yield nudge
                    return

    for name in free:
        shift, unit = -Fraction(total, weights[name]), units[name]
        whole = round(shift / unit)
        yield from first_that_turns({name: shift}, *({name: (whole + side) * unit} for side in (0, 1, -1)))
    for name, other in permutations(free[:4], 2) if test.relation in ("==", "!=") else ():
        step = Fraction(weights[name] * units[name], weights[other])
        count = _steps_to_a_decimal(Fraction(total, weights[other]), step)
        shift = -Fraction(total, weights[other]) - count * step
        yield from first_that_turns({name: count * units[name], other: shift}) if count else ()


def _steps_to_a_decimal(start: Fraction, step: Fraction) -> int:
    """The k nearest to 0 for which start + k · step is a decimal that ends; 0 if none is found."""
    common = math.lcm(start.denominator, step.denominator)
    recurring = common // math.gcd(common, 10 ** common.bit_length())
    if math.gcd(int(step * common), recurring) != 1:
        return 0
    count = -int(start * common) * pow(int(step * common), -1, recurring) % recurring
    return min(count, count - recurring, key=abs)
