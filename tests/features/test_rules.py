import itertools
import json
import random

import pytest

from surefoot.errors import InputError
from surefoot.features.actions import unreachable
from surefoot.features.file import FeatureSet, parse_features
from surefoot.features.rule_parser import RuleParser
from surefoot.inputs.feasibility import problems

SMALL = """feature = [
    {name = "a", type = "integer", range = [0, 3]},
    {name = "b", type = "integer", range = [0, 3]},
    {name = "c", type = "category", values = ["x", "y", "z"]},
    {name = "d", type = "ordinal", values = [10, 20, 40]},
]
"""
POINTS = [
    dict(zip("abcd", values, strict=True)) for values in itertools.product(range(4), range(4), "xyz", [10, 20, 40])
]


def rules_text(*rules):
    return "".join(
        "[[rule]]\n"
        + "".join(f"{key} = {json.dumps(text)}\n" for key, text in zip(["require", "when"], rule, strict=False))
        for rule in rules
    )


def random_comparison(draw, changes=True):
    """Text that means the same to Python, which serves as the oracle."""
    if draw.random() < 0.25:
        return f"c {draw.choice(['==', '!='])} '{draw.choice('xyz')}'"
    atoms = ["a", "b", "-a", "2 * b", "(a - b) / 2", "d / 10", "3 * (b + 1)"] + ["change(a)", "change(c)"] * changes
    relation = draw.choice(["<=", "<", ">=", ">", "==", "!="])
    return f"{draw.choice(atoms)} {draw.choice('+-')} {draw.randint(0, 3)} {relation} {draw.choice(atoms)}"


def by_python(text, point, original):
    moves = {"change(a)": point["a"] - original["a"], "change(c)": int(point["c"] != original["c"])}
    for name, move in moves.items():
        text = text.replace(name, f"({move})")
    return eval(text, {}, dict(point))


@pytest.mark.parametrize("seed", range(60))
def test_a_comparison_and_its_ways_agree_with_python(seed):
    draw = random.Random(seed)
    text, original = random_comparison(draw), draw.choice(POINTS)
    (comparison,) = RuleParser(parse_features(SMALL).features).rule(text).require
    for point in POINTS:
        expected = by_python(text, point, original)
        assert comparison.holds(point, original) == expected
        total = comparison.total(point, original)
        for negated in (False, True):
            ways = comparison.ways(negated)
            met = any(all(sign * total > 0 if strict else sign * total >= 0 for sign, strict in way) for way in ways)
            assert met == (expected != negated)


@pytest.mark.parametrize(
    ("rule", "a", "b", "holds"),
    [
        (["a + b == 0.3"], 0.1, 0.2, True),
        (["a == 0.1 + 0.2"], 0.30000000000000004, 0, False),
        (["a / 3 == b"], 0.3, 0.1, True),
        (["3 * a == 1"], 1 / 3, 0, False),
        (["4 * a == 27"], 6.749999999999999, 0, False),
        (["b >= 1", "a > 40000000"], 40000000.00000001, 0, False),
        (["b >= 1", "a > 40000000"], 40000000.0, 0, True),
        (["1e10 * a <= b"], -1e308, 0, True),
    ],
)
def test_rules_are_decided_on_the_printed_decimals(rule, a, b, holds):
    features = parse_features('feature = [{name = "a"}, {name = "b"}]\n' + rules_text(rule))
    assert (not unreachable(features, {"a": 0.0, "b": 0.0}, {"a": a, "b": b})) == holds


def test_other_tools_points_are_forgiven_their_float_dust():
    features = parse_features('feature = [{name = "a"}]\n' + rules_text(["a == 0.3"]))
    assert [bool(problems(features, {"a": a})) for a in (0.3001, 0.2999, 0.30011)] == [False, False, True]
    reached = [not unreachable(features, {"a": 0.0}, {"a": a}, foreign=True) for a in (0.1 + 0.2, 0.3 + 1e-12)]
    assert reached == [True, False]


@pytest.mark.parametrize(
    ("text", "fine", "broken"),
    [
        ("debt ratio + 0.2 <= 0.3", {}, {"debt ratio": 0.1001}),
        ("`debt ratio` ≥ 0.1", {}, {"debt ratio": 0.0}),
        ("school-years >= some", {"school-years": "many"}, {"school-years": "few"}),
        ("'some' > school-years", {"school-years": "few"}, {}),
        ("change(accounts) >= 4 * change(school-years)", {}, {"school-years": "many", "accounts": 6}),
        ('city != "New York"', {}, {"city": "New York"}),
        ("1 <= accounts < 4 and city = Köln", {}, {"accounts": 4}),
    ],
)
def test_ways_to_write_a_rule(loan_with, person, text, fine, broken):
    (rule,) = loan_with(rules_text([text])).rules
    assert rule.holds(person | fine, person)
    assert not rule.holds(person | broken, person)


def test_a_condition_is_judged_at_the_plan_and_a_code_lifts_the_rule(loan_with, person):
    (rule,) = loan_with(rules_text(["accounts >= 100", "city == 'New York'"])).rules
    assert rule.describe() == "accounts >= 100 when city == 'New York'"
    assert rule.holds(person, person | {"city": "New York"})
    assert not rule.holds(person | {"city": "New York"}, person)
    assert rule.holds(person | {"city": "New York", "accounts": -9}, person | {"accounts": -9})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("acounts <= 3", "Did you mean 'accounts'"),
        ("change(incme) <= 3", "Did you mean 'income'"),
        ("chnage(income) <= 3", "Did you mean 'change'"),
        ("city == 'Koln'", "Did you mean 'Köln'"),
        ("income * accounts <= 3", "not linear"),
        ("1 / income <= 3", "not linear"),
        ("income ** 2 <= 3", "not linear"),
        ("abs(income) <= 3", "not linear"),
        ("income < 1 or income > 2", "not linear"),
        ("__import__('os').getcwd() == 1", "only function is change"),
        ("income / 0 <= 3", "divides by zero"),
        ("1 <= 2", "names no feature"),
        ("income <= 1e999", "too large"),
        ("income <= 1e-999999999", "over 1,000 decimals"),
        ("income" + " / 7e300" * 200 + " <= 1", "over 1,000 decimals"),
        ("city < 'Köln'", "no order"),
        ("city + 1 <= 2", "is a category"),
        ("income", "expected one of"),
        ("(income <= 3", "expected '\\)'"),
        ("", "expected a feature"),
        pytest.param("(" * 500 + "income", "nests", id="deep"),
        pytest.param("income + " * 300 + "1 < 2", "limit of 2,000 characters", id="long"),
    ],
)
def test_a_bad_rule_is_named(loan_with, text, message):
    with pytest.raises(InputError, match=f"loan.toml: rule 1 .*{message}"):
        loan_with(rules_text([text]))


def test_rules_over_huge_categories_are_refused():
    feature = {"name": "c", "type": "category", "values": list(range(10_000))}
    with pytest.raises(InputError, match="limit of 500,000 values"):
        FeatureSet.from_mapping({"feature": [feature], "rule": [{"require": "c != 5"}] * 1000})


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ([["a <= b"], ["d > 10"], ["b < a"]], r"rule 1 \('a <= b'\) and rule 3 \('b < a'\) contradict each other"),
        ([["change(a) >= 1"], ["change(a) <= 0"]], "rule 1 .* and rule 2 .* contradict"),
        ([["a >= 2", "c == x"], ["a <= 1", "c == x"]], "rule 1 .* and rule 2 .* whenever they apply"),
        ([["a >= 1"], ["b >= 7"]], "rule 2 .* contradicts itself or its features' ranges"),
    ],
)
def test_contradictions_are_named(rules, named):
    with pytest.raises(InputError, match=f"f.toml: {named}"):
        parse_features(SMALL + rules_text(*rules), "f.toml")
    assert len(parse_features(SMALL + rules_text(*rules), check_rules=False).rules) == len(rules)


@pytest.mark.parametrize("seed", range(60))
def test_rules_are_refused_just_when_no_point_obeys_them(seed):
    draw = random.Random(seed)
    rules = [[random_comparison(draw, changes=False) for _ in range(parts)] for parts in (1, 1, 2)]
    sentences = [rule[0] if len(rule) == 1 else f"not ({rule[1]}) or {rule[0]}" for rule in rules]
    if any(all(by_python(sentence, point, point) for sentence in sentences) for point in POINTS):
        assert len(parse_features(SMALL + rules_text(*rules)).rules) == 3
    else:
        with pytest.raises(InputError, match="contradict"):
            parse_features(SMALL + rules_text(*rules))
