import json
from itertools import product

import pytest

from surefoot.errors import InputError
from surefoot_models.maze import MAP
from surefoot_models.maze.grid import Maze
from surefoot_models.study.materials import Materials
from tests.policies import STUDY_POLICIES, leaf_of

MAZE = Maze.read(MAP)
SHAPES = {"small": [(3, 4), (3, 5)], "large": [(5, 9), (5, 10)]}


def move_of(policy, x, y):
    def below(threshold):
        return {"x": x, "y": y}[threshold["feature"]] < threshold["value"]

    c1, c2, c3 = (
        {"and": all, "or": any}[clause["join"]](
            below(clause[side]) == (clause[side]["operator"] == "<") for side in ("first", "second")
        )
        for clause in policy["conditions"]
    )
    a1, a2, a3, a4 = policy["actions"]
    return (a1 if c2 else a2) if c1 else (a3 if c3 else a4)


def said(tree, x, y):
    label = leaf_of(tree, {"x": x, "y": y})["label"]
    return ("up" if y < 10 else "down") if label == "same as contrast" else label


def path_length(node, point):
    if "leaf" in node:
        return 0
    return 1 + path_length(node["true" if point[node["feature"]] <= node["threshold"] else "false"], point)


def test_sampled_policies_meet_the_design_and_read_back(tmp_path):
    (tmp_path / "policies.json").write_text(text := json.dumps(Materials.sample(MAZE, seed=0).to_dict()))
    policies = json.loads(text)["policies"]
    assert [(*one["sizes"], one["ends_in"]) for one in policies] == list(
        product(SHAPES, SHAPES, ["contrast", "action"])
    )
    assert len({one["text"] for one in policies}) == 8
    for one in policies:
        x, y = one["place"]
        assert 0 < x < 19
        assert 0 < y < 9 or 10 < y < 19
        assert not {(x, y), (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)} & MAZE.obstacles
        ending = leaf_of(one["contrastive"], {"x": x, "y": y})["label"]
        assert (ending == "same as contrast") == (one["ends_in"] == "contrast")
        for tree, size in zip([one["complete"], one["contrastive"]], one["sizes"], strict=True):
            assert (tree["depth"], len(tree["leaves"])) in SHAPES[size]
            assert path_length(tree["root"], {"x": x, "y": y}) >= tree["depth"] - 1
            assert said(tree, x, y) == move_of(one["policy"], x, y) == one["answer"]
            wrong = [place for place in MAZE.free_places() if said(tree, *place) != move_of(one["policy"], *place)]
            assert tree["fidelity"] >= 0.99
            assert len(wrong) <= 4
    assert json.dumps(Materials.read(MAZE, tmp_path / "policies.json").to_dict()) == text


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda stored: stored.update(version=2), "version"),
        (lambda stored: stored["policies"].pop(), "two policies for each condition"),
        (lambda stored: stored["policies"][0].update(place=[0, 0]), "policy 1 do not meet"),
        (lambda stored: stored["policies"][1]["policy"].update(actions=["up"] * 4), "policy 2 do not meet"),
        (lambda stored: stored["policies"][1]["policy"].update(actions=["fly"] * 4), "each action must be"),
    ],
)
def test_a_bad_file_of_policies_is_named(tmp_path, edit, words):
    edit(stored := json.loads(STUDY_POLICIES.read_text()))
    (tmp_path / "edited.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=rf"edited\.json.*{words}"):
        Materials.read(MAZE, tmp_path / "edited.json")
