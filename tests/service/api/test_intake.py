import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from surefoot_service.api.bodies import FrontierBody, GenerateBody
from surefoot_service.api.intake import Nesting
from surefoot_service.api.limits import MAX_CONTAINERS, MAX_VALUES, MIB
from surefoot_service.api.policies import PolicyBody
from tests.service.api.problems import problem

JSON = {"content-type": "application/json"}
TEXT = st.text('[]{}",\\é', max_size=6)
DOCUMENTS = st.recursive(TEXT, lambda part: st.lists(part, max_size=3) | st.dictionaries(TEXT, part, max_size=3))


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


def containers(value):
    if not isinstance(value, str):
        yield value
        for part in value.values() if isinstance(value, dict) else value:
            yield from containers(part)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(DOCUMENTS, st.integers(1, 9))
def test_nesting_is_measured_exactly_however_the_text_is_cut(document, size):
    text, nesting = json.dumps(document, ensure_ascii=False).encode(), Nesting()
    assert max(nesting.deepest(text[start : start + size]) for start in range(0, len(text), size)) == depth(document)
    assert nesting.containers == len(list(containers(document)))
    assert nesting.commas == sum(len(container) - 1 for container in containers(document) if container)


@pytest.mark.parametrize("content", [b" " * (MIB + 1), iter([b" " * MIB, b" "])], ids=["announced", "chunked"])
def test_a_large_body_is_refused(client, content):
    assert "1 MiB" in problem(client.post("/v1/check", content=content, headers=JSON), 413)


@pytest.mark.parametrize("route", ["/v1/check", "/v1/verify"])
def test_a_deep_body_is_refused(client, route):
    assert "64 levels" in problem(client.post(route, content=b"[" * 100_000, headers=JSON), 422)


@pytest.mark.parametrize(("part", "most"), [([], MAX_CONTAINERS), (0, MAX_VALUES)], ids=["lists", "values"])
def test_a_body_of_very_many_parts_is_refused(client, part, most):
    body = {"model": "gtsrb", "image": [part] * most}
    assert f"{most:,}" in problem(client.post("/v1/images/check", json=body), 422)


def test_a_policys_data_may_hold_more_values(client):
    body = {"model": "absent", "data": [[0] * (MAX_VALUES // 1000)] * 1001}
    assert "no model 'absent'" in problem(client.post("/v1/policies/explain", json=body), 422, "model")


@pytest.mark.parametrize(
    ("body", "option", "value"),
    [
        (GenerateBody, "vary", [0] * 1000),
        (GenerateBody, "limits", dict.fromkeys(map(str, range(1000)), 0)),
        (GenerateBody, "also", [0] * 1000),
        (FrontierBody, "deltas", [-1] * 1000),
        (PolicyBody, "contrast_rules", [0] * 1000),
    ],
    ids=range(5),
)
def test_not_every_bad_entry_of_an_option_is_described(body, option, value):
    point = {"point": [0]} if "point" in body.model_fields else {}
    with pytest.raises(ValidationError) as refusal:
        body.model_validate({"model": "heloc", option: value} | point)
    assert refusal.value.error_count() <= 2
    assert {error["loc"][0] for error in refusal.value.errors()} == {option}


def test_what_is_not_json_is_explained(client):
    assert "not valid JSON" in problem(client.post("/v1/check", content=b'{"model": ', headers=JSON), 422)
    assert "Content-Type" in problem(client.post("/v1/check", data={"model": "heloc"}), 422)
    problem(client.post("/v1/check", content=b'{"\xff": 1}', headers=JSON), 400)
    assert "UTF-8" in problem(client.post("/v1/check", content="{}".encode("utf-16"), headers=JSON), 422)
    problem(client.get("/v1/check"), 405)
    problem(client.get("/v2/check"), 404)
