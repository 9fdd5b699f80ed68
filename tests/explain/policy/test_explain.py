import csv
import json
from itertools import product

import numpy as np
import onnxruntime
import pytest

from surefoot import Model, verify
from surefoot.claims.contrast import SAME
from surefoot.errors import InputError
from surefoot.explain.policy import explain, refine
from surefoot_models import locate, maze
from tests.classifiers import CLASSES, linear, make_model, random_case, scores_of
from tests.networks import save_onnx
from tests.policies import MIXED_POINTS, MIXED_RULES, covers, leaf_of, mixed_model, mixed_rule

GRID = [{"name": name, "type": "integer", "range": [0, 29]} for name in "ab"]


def assert_exact(tree, points, classes, known=None):
    """Each point lies in one leaf, the one that its path leads to, and that leaf is right about it."""
    assert tree["exact"]
    assert tree["fidelity"] == tree["proved_share"] == 1
    for point, expected, contrast in zip(points, classes, known or classes, strict=True):
        (leaf,) = (leaf for leaf in tree["leaves"] if covers(leaf, point))
        assert leaf is leaf_of(tree, point)
        assert leaf["label"] == (SAME if known and contrast == expected else expected)


def test_both_trees_of_the_maze_are_exact():
    model, path = Model.load("maze"), locate("maze")[0]
    states = list(product(range(20), range(20), *[range(2)] * 4))
    scores = onnxruntime.InferenceSession(path).run(None, {"state": np.float32(states)})[0]
    actions = [("up", "down", "left", "right", "stay")[index] for index in scores.argmax(axis=1)]
    known = [("stay" if up else "up") if y < 10 else ("stay" if down else "down") for _, y, up, down, _, _ in states]
    points = [dict(zip(model.classifier.features.names, state, strict=True)) for state in states]

    result = model.explain_policy(maze.CONTRAST).to_dict()
    assert list(result).index("complete") < list(result).index("contrastive")
    assert_exact(result["complete"], points, actions)
    assert_exact(result["contrastive"], points, actions, known)
    assert len(result["contrastive"]["leaves"]) < len(result["complete"]["leaves"]) <= 20
    assert all(verify(path, leaf["certificate"]) for leaf in result["contrastive"]["leaves"])


@pytest.mark.parametrize(("seed", "outputs"), [(2, 1), (2, 2), (5, 3)])
@pytest.mark.parametrize("by_model", [False, True])
def test_leaves_cover_codes_and_categories(tmp_path, seed, outputs, by_model):
    model, classes = mixed_model(tmp_path / "m.onnx", seed, outputs)
    other, other_classes = mixed_model(tmp_path / "other.onnx", seed + 1, outputs)
    result = json.loads(json.dumps(model.explain_policy(other if by_model else MIXED_RULES).to_dict()))
    assert len(result["complete"]["leaves"]) > 2
    assert_exact(result["complete"], MIXED_POINTS, classes)
    assert_exact(
        result["contrastive"], MIXED_POINTS, classes, other_classes if by_model else [*map(mixed_rule, MIXED_POINTS)]
    )


def test_a_model_against_itself_is_proved_where_it_never_ties(tmp_path, monkeypatch):
    monkeypatch.setattr(explain, "TIE_SECONDS", 0)
    result = make_model(tmp_path / "m.onnx", linear([1, 0], -7.5), GRID).explain_policy(tmp_path / "m.onnx")
    (leaf,) = result.contrastive.leaves
    assert (leaf.label, leaf.verdict, result.warnings) == (SAME, "proved", [explain.ITSELF])
    assert verify(tmp_path / "m.onnx", leaf.certificate, also=[tmp_path / "m.onnx"])


def test_a_model_against_itself_needs_no_time_out(monkeypatch):
    monkeypatch.setattr(explain, "TIE_SECONDS", 0.1)
    result = Model.load("heloc-trees").explain_policy("heloc-trees", max_leaves=1, timeout=None)
    (leaf,) = result.contrastive.leaves
    assert (leaf.label, leaf.verdict, leaf.reason, result.reason) == (SAME, "unknown", explain.TIES_OPEN, None)
    assert explain.ITSELF in result.warnings


def test_counterexamples_teach_what_the_data_lack(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1, 3], -70.5), GRID)
    tree = model.explain_policy(data=[[0, row] for row in range(12)], certificate=False).complete
    points = [{"a": a, "b": b} for a, b in product(range(30), repeat=2)]
    assert tree.rounds > 2
    assert_exact(tree.to_dict(), points, [CLASSES[point["a"] + 3 * point["b"] > 70.5] for point in points])


def test_fidelity_is_measured_on_states_that_are_never_fitted(tmp_path, monkeypatch):
    fitted, real = [], refine.Fitter
    monkeypatch.setattr(refine, "FEW", 0)
    monkeypatch.setattr(refine, "Fitter", lambda features, states: fitted.append(states) or real(features, states))
    rows = np.random.default_rng(0).uniform(-1, 1, (100, 3))
    make_model(tmp_path / "m.onnx", random_case(0)[0]).explain_policy(data=rows, certificate=False)
    assert len(fitted) > 1
    assert {len({*states.tolist()} & {*map(tuple, rows.tolist())}) for states in fitted} == {90}


def test_real_leaves_share_borders_and_their_verdicts_are_true(tmp_path, monkeypatch):
    monkeypatch.setattr(refine, "FEW", 0)
    path = tmp_path / "m.onnx"
    result = make_model(path, linear([1, 0.3], 0.1)).explain_policy()
    assert not result.complete.exact
    assert 0 < result.complete.count("proved") < len(result.complete.leaves)
    assert sum(np.diff([*leaf.box.values()]).prod() for leaf in result.complete.leaves) == pytest.approx(4)
    for leaf in result.complete.leaves:
        assert verify(path, leaf.certificate)
        sign = 1 if leaf.label == "yes" else -1
        if leaf.verdict == "proved":
            grid = list(product(*(np.linspace(*ends, 30) for ends in leaf.box.values())))
            assert np.all(sign * scores_of(path, grid) > 0)
        else:
            assert covers(leaf.to_dict(), leaf.counterexample)
            assert sign * scores_of(path, list(leaf.counterexample.values())) <= 0


@pytest.mark.parametrize("max_leaves", [1, 2])
def test_low_fidelity_is_flagged(tmp_path, max_leaves):
    result = make_model(tmp_path / "m.onnx", linear([1, 1], -29.5), GRID).explain_policy(max_leaves=max_leaves)
    assert len(result.complete.leaves) == max_leaves
    assert result.complete.fidelity == pytest.approx(0.25 + 0.25 * max_leaves, abs=0.05)
    assert result.complete.low_fidelity
    assert "under 0.99" in result.warnings[0]


def test_a_tie_is_nobodys_class_even_against_the_same_model(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1, 0], -7), GRID)
    for tree in model.explain_policy(model).trees.values():
        assert [leaf.counterexample["a"] for leaf in tree.leaves if leaf.verdict != "proved"] == [7]


def test_tiny_ranges_split_as_well_as_any(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1e9], -3), [{"name": "farads", "range": [0, 1e-8]}])
    tree = model.explain_policy(max_leaves=2).complete
    assert tree.root.condition.bound == pytest.approx(3e-9, rel=1e-2)


def test_without_time_the_leaves_come_back_open(tmp_path):
    result = mixed_model(tmp_path / "m.onnx", 2)[0].explain_policy(MIXED_RULES, timeout=0)
    assert result.reason == "ran out of time"
    for tree in result.trees.values():
        assert {(leaf.verdict, leaf.reason, leaf.certificate) for leaf in tree.leaves} == {
            ("unknown", result.reason, None)
        }
        assert (tree.exact, tree.fidelity, tree.proved_share) == (False, 1, 0)


def test_a_solvers_word_gets_no_certificate(tmp_path):
    tree = mixed_model(tmp_path / "m.onnx", 2)[0].explain_policy(engine="milp").complete
    assert tree.exact
    assert {(leaf.evidence, leaf.certificate) for leaf in tree.leaves} == {("solver", None)}


def test_rows_outside_the_ranges_are_counted_and_dust_is_not(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1, 0], -7.5), GRID)
    table = tmp_path / "rows.csv"
    table.write_text("b,a\n" + "".join(f"1,{a}.00001\n" for a in range(30)) + "1,30\n1,2.5\n")
    assert model.explain_policy(data=table).warnings == [
        "2 rows of the data lie outside the features' ranges, and were left out."
    ]


def test_bad_input_is_named(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1, 0], -7.5), GRID)
    (tmp_path / "broken.toml").write_text("if a < 3: yes")
    renamed = make_model(tmp_path / "renamed.onnx", linear([1, 0], 0), [GRID[1], GRID[0]])
    cases = [
        ({"contrast": save_onnx(tmp_path / "wide.onnx", linear([1, 1, 1], 0))}, "wide.onnx has other inputs: 3, where"),
        ({"contrast": save_onnx(tmp_path / "three.onnx", random_case(0, (2, 3))[0])}, "other classes: 3, where"),
        ({"contrast": renamed}, "other inputs: 'b', where the model has 'a'"),
        (
            {"contrast": make_model(tmp_path / "c.onnx", linear([1, 0], 0), GRID, classes=["yes", "no"])},
            "other classes",
        ),
        ({"contrast": tmp_path / "broken.toml"}, "broken.toml is not valid TOML"),
        ({"contrast": tmp_path / "missing.toml"}, "Cannot read the contrast"),
        ({"contrast": tmp_path / "missing.onnx"}, "missing.onnx"),
        ({"max_leaves": 0}, "max_leaves must be"),
        ({"data": [[1, 2]] * 3}, "has 3 rows"),
    ]
    for options, words in cases:
        with pytest.raises(InputError, match=words) as error:
            model.explain_policy(**options)
        assert [error.value.field] == list(options)
    with pytest.raises(InputError, match="there is none for 'b'"):
        make_model(tmp_path / "open.onnx", linear([1, 0], 0), [GRID[0], {"name": "b"}]).explain_policy()


def test_no_proved_leaf_about_the_retrained_credit_model_holds_a_counterexample(shared):
    folder = shared / "cases" / "heloc"
    model = Model.load(folder / "medium.onnx", folder / "features.toml")
    names, rng = model.classifier.features.names, np.random.default_rng(0)
    sessions = [onnxruntime.InferenceSession(folder / name) for name in ("medium.onnx", "medium_retrained.onnx")]
    with (shared / "data" / "heloc" / "heloc.csv").open() as table:
        people = [{name: int(row[name]) for name in names} for row in csv.DictReader(table)][:100]

    def broken(leaf, rows):
        ours, theirs = (
            one.run(None, {one.get_inputs()[0].name: np.float32(rows)})[0].argmax(axis=1) for one in sessions
        )
        return ours != (theirs if leaf["label"] == SAME else ["Bad", "Good"].index(leaf["label"]))

    result = model.explain_policy(folder / "medium_retrained.onnx", timeout=4, certificate=False).to_dict()
    for tree in (result["complete"], result["contrastive"]):
        assert not tree["exact"]
        assert all(sum(covers(leaf, person) for leaf in tree["leaves"]) == 1 for person in people)
        for leaf in tree["leaves"]:
            if leaf["verdict"] == "refuted":
                assert covers(leaf, leaf["counterexample"])
                assert broken(leaf, [list(leaf["counterexample"].values())]).all()
            elif leaf["verdict"] == "proved":
                corners = [rng.choice(leaf["box"].get(name, []) + leaf["values"][name], 2000) for name in names]
                assert not broken(leaf, np.transpose(corners)).any()
