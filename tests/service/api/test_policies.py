import pytest

from tests.policies import leaf_of
from tests.service.api.problems import problem

ROUTE = "/v1/policies/explain"


def test_the_maze_comes_with_its_map_and_both_trees(client):
    row = client.post(ROUTE, json={"model": "maze", "id": "a"}).json()
    assert (row["id"], row["maze"]["size"], row["complete"]["exact"], row["contrastive"]["exact"]) == (
        "a",
        20,
        True,
        True,
    )
    assert [2, 17] in row["maze"]["obstacles"]
    state = {"x": 9, "y": 3} | dict.fromkeys(["blocked_up", "blocked_down", "blocked_left", "blocked_right"], 0)
    assert leaf_of(row["complete"], state)["label"] == "up"
    leaf = leaf_of(row["contrastive"], state)
    assert client.get(f"/v1/certificates/{leaf['certificate_id']}").json()["claim"]["label"] == "same as contrast"
    assert row["complete"]["svg"].startswith("<svg")


def test_without_time_the_trees_still_come_back(client):
    row = client.post(ROUTE, json={"model": "maze", "timeout": 0}).json()
    assert {leaf["verdict"] for leaf in row["contrastive"]["leaves"]} == {"unknown"}
    assert row["reason"] == "ran out of time"


@pytest.mark.parametrize("rules", [[{"then": "Good"}], '[[rule]]\nthen = "Good"'])
def test_rules_as_json_or_as_a_file(client, rules):
    row = client.post(ROUTE, json={"model": "heloc", "contrast_rules": rules, "max_leaves": 2}).json()
    assert {leaf["label"] for leaf in row["contrastive"]["leaves"]} <= {"Bad", "same as contrast"}
    assert "maze" not in row


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"contrast": "heloc"}, "contrast"),
        ({"contrast": "maze", "contrast_rules": []}, "contrast"),
        ({"contrast_rules": "rules.toml"}, "contrast"),
        ({"data": [{"x": 1}]}, "data"),
        ({"max_leaves": 0}, "max_leaves"),
    ],
)
def test_bad_input_names_its_field(client, options, field):
    problem(client.post(ROUTE, json={"model": "maze"} | options), 422, field)
