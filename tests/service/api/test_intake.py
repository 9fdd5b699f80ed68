import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot_service.api.intake import Nesting
from surefoot_service.api.limits import MIB
from tests.service.api.problems import problem

JSON = {"content-type": "application/json"}
TEXT = st.text('[]{}"\\é', max_size=6)
DOCUMENTS = st.recursive(TEXT, lambda part: st.lists(part, max_size=3) | st.dictionaries(TEXT, part, max_size=3))


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(DOCUMENTS, st.integers(1, 9))
def test_nesting_is_measured_exactly_however_the_text_is_cut(document, size):
    text, nesting = json.dumps(document, ensure_ascii=False).encode(), Nesting()
    assert max(nesting.deepest(text[start : start + size]) for start in range(0, len(text), size)) == depth(document)


@pytest.mark.parametrize("content", [b" " * (MIB + 1), iter([b" " * MIB, b" "])], ids=["announced", "chunked"])
def test_a_large_body_is_refused(client, content):
    assert "1 MiB" in problem(client.post("/v1/check", content=content, headers=JSON), 413)


@pytest.mark.parametrize("route", ["/v1/check", "/v1/verify"])
def test_a_deep_body_is_refused(client, route):
    assert "64 levels" in problem(client.post(route, content=b"[" * 100_000, headers=JSON), 422)


def test_what_is_not_json_is_explained(client):
    assert "not valid JSON" in problem(client.post("/v1/check", content=b'{"model": ', headers=JSON), 422)
    assert "Content-Type" in problem(client.post("/v1/check", data={"model": "heloc"}), 422)
    problem(client.post("/v1/check", content=b'{"\xff": 1}', headers=JSON), 400)
    assert "UTF-8" in problem(client.post("/v1/check", content="{}".encode("utf-16"), headers=JSON), 422)
    problem(client.get("/v1/check"), 405)
    problem(client.get("/v2/check"), 404)
