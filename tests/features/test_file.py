import copy
import json
import random

import pytest

from surefoot.errors import InputError
from surefoot.features.file import MAX_FILE_BYTES, FeatureSet, default_features, parse_features, read_features
from surefoot.graph.onnx import read_onnx
from tests.networks import random_weights, save_onnx


def test_defaults_follow_from_the_range(loan):
    assert [feature.noise_scale for feature in loan.features] == [200000, 10, 2, 0, 0]
    assert [feature.unit_cost for feature in loan.features] == [1 / 200000, 0.1, 0.5, 1, 0.5]
    assert loan.feature("income").label == "income"


def test_a_mapping_survives_json(loan_with):
    features = loan_with(
        'threshold = 0.7\nmax_features_changed = 2\n[[rule]]\nrequire = "accounts < 9"\nwhen = "city == Köln"'
    )
    again = FeatureSet.from_mapping(json.loads(json.dumps(features.to_mapping())))
    assert (again.features, again.rules) == (features.features, features.rules)
    assert (again.classes, again.favourable, again.threshold, again.max_features_changed) == (
        ("no", "yes"),
        "yes",
        0.7,
        2,
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rnage = [0, 1]", "unknown key 'rnage'. Did you mean 'range'"),
        ('type = "interger"', "Did you mean 'integer'"),
        ("range = [3, 1]", "3 is above 1"),
        ("range = [0, inf]", "finite"),
        ("range = [0, 1, 2]", r"\[min, max\]"),
        ("noise = -1", "noise must be 0 or more"),
        ("cost = nan", "finite"),
        ("cost = true", "must be a number"),
        ("scale = 0", "must not be 0"),
        ("step = 0", "must not be 0"),
        ('type = "integer", step = 0.5', "must be whole"),
        ('values = ["a"]', "does not apply to type 'real'"),
        ('type = "category"', "needs its values"),
        ('type = "category", values = ["a", "a"]', "twice"),
        ('type = "category", values = ["a", "b"], change = "up"', "no order"),
        ('type = "ordinal", values = ["a", "b"], range = [0, 1]', "range does not apply"),
    ],
)
def test_a_bad_feature_is_named(keys, message):
    with pytest.raises(InputError, match=f"f.toml: feature 'age': .*{message}"):
        parse_features(f'feature = [{{name = "age", {keys}}}]', "f.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[features]]", "Did you mean 'feature'"),
        ("[[feature]]", "feature 1: it has no name"),
        ('[feature]\nname = "a"', "must be a list"),
        ('feature = [{name = "a"}, {name = "a"}]', "2 features are named 'a'"),
        ('[model]\nclasses = ["Bad", "Good"]\nfavourable = "god"', "Did you mean 'Good'"),
        ('[model]\nfavorable = "a"', "Did you mean 'favourable'"),
        ("[model]\nclasses = [1, 2, 3]\nfavourable = 1\nthreshold = 0.5", "needs two classes"),
        ('[model]\nfavourable = "a"\nthreshold = 1', "between 0 and 1"),
        ("[model]\nthreshold = 0.6", "Name that class"),
        ("[model]\nmax_features_changed = 1.5", "whole number"),
        ("version = 2", "version 1"),
        ("name = ", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "deeper than the limit of 16", id="deep"),
        pytest.param("a = " + "{b = " * 17 + "1" + "}" * 17, "deeper than the limit of 16", id="inline"),
        pytest.param("b." * 200_000 + "b = 1", "limit is 100 dots", id="dotted"),
        pytest.param("[" + "'#' . \"b\"." * 100_000 + "b]", "limit is 100 dots", id="dotted header"),
        pytest.param('a = """\n\'#""""\n' + "b." * 200_000 + "b = 1", "limit is 100 dots", id="after a string"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "limit of 4 MB", id="large"),
    ],
)
def test_a_bad_file_is_named(text, message):
    with pytest.raises(InputError, match=f"f.toml.*{message}"):
        parse_features(text, "f.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore:.* is not Unicode")
def test_any_editor_can_save_it(tmp_path, encoding):
    (tmp_path / "f.toml").write_bytes('[[feature]]\r\nname = "größe"\r\n'.encode(encoding))
    assert read_features(tmp_path / "f.toml").names == ("größe",)


def test_dots_and_brackets_in_text_and_numbers_are_no_nesting():
    label, codes = "a.b.[{" * 60, ", ".join(["1.5"] * 99)
    text = "".join(f"# {label}\n[[feature]]\nname = '{n}'\nlabel = \"{label}\"\ncodes = [{codes}]\n" for n in range(3))
    features = parse_features('model.favourable = "a"\n' + text)
    assert (features.favourable, features.feature("2").label) == ("a", label)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml: No such file"):
        read_features(tmp_path / "absent.toml")


def test_a_damaged_mapping_raises_nothing_but_input_errors(loan_with):
    mapping = loan_with('[[rule]]\nrequire = "change(accounts) <= 2"').to_mapping()
    junk = [None, True, -1, 10**400, float("nan"), "", "x" * 9999, [], [[]], [None, None], {}, {"a": {}}, 1e-320]
    draw, refused = random.Random(0), 0
    for _ in range(2000):
        holder = damaged = copy.deepcopy(mapping)
        while True:
            key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not isinstance(holder[key], dict | list) or draw.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = draw.choice(junk)
        try:
            json.dumps(FeatureSet.from_mapping(damaged).to_mapping(), allow_nan=False)
        except InputError as error:
            assert len(str(error)) < 500
            refused += 1
    assert refused > 1500


def test_the_graph_fills_in_what_the_file_leaves_out(tmp_path):
    file = read_onnx(save_onnx(tmp_path / "m.onnx", random_weights(0, [2, 3, 1])))
    features = default_features(file, parse_features("[model]\nfavourable = 1"))
    assert (features.names, features.classes, features.favourable) == (("x0", "x1"), ("0", "1"), "1")
    assert [feature.noise_scale for feature in features.features] == [1, 1]
    with pytest.raises(InputError, match="favourable must be one of"):
        default_features(file, parse_features('[model]\nfavourable = "Good"'))


@pytest.mark.parametrize("label", ["£per month", "x³y", "Ãº", "ÀÉÎÕÜ"])
@pytest.mark.filterwarnings("ignore:.* is not Unicode")
def test_every_file_in_windows_1252_opens(label):
    content = f'feature = [{{name = "é", label = "{label}"}}]'.encode("cp1252")
    assert parse_features(content).features[0].label == label


NEW_KEYS = """model = {target_range = [900, inf]}
time = {unit = "year", max = 5}
feature = [
    {name = "sex", type = "category", values = ["f", "m"], encoding = "one_hot_drop_first", protected = true},
    {name = "age", with_time = 1},
    {name = "tenure", with_time = 1, change = "any", missing = true},
]"""


def test_time_protection_and_ranges_survive_storage():
    stored = json.dumps(parse_features(NEW_KEYS).to_mapping(), allow_nan=False)
    features = FeatureSet.from_mapping(json.loads(stored))
    assert [one.change for one in features.features] == ["none", "none", "any"]
    assert (features.target_range, features.favourable) == ((900, float("inf")), "inside")
    assert (features.time.unit, features.time.max, features.feature("tenure").missing) == ("year", 5, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[900, inf]", "[-inf, inf]", "finite number at one end"),
        ("[900, inf]", "[nan, 3]", "finite number at one end"),
        ("[900, inf]", "[900, 3]", "Swap"),
        ("[900, inf]", "[1, 2], classes = ['a', 'b']", "Remove classes"),
        ("with_time = 1}", "with_time = 1, protected = true}", "never changes"),
        ("protected = true", "missing = true", "does not apply"),
        ("max = 5", "max = 2.5", "whole number"),
    ],
)
def test_keys_that_make_no_sense_are_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_features(NEW_KEYS.replace(old, new))
