import json
from contextlib import ExitStack

import pytest

from surefoot_service.api.limits import MAX_BATCH_ROWS, MAX_BATCHES
from tests.service.api.problems import problem
from tests.service.lender import APPLICANT, surplus
from tests.service.waiting import wait_for


def rows(client, **body):
    response = client.post("/v1/batch", json=body)
    assert (response.status_code, response.headers["content-type"]) == (200, "application/x-ndjson"), response.text
    return [json.loads(line) for line in response.text.splitlines()]


def test_answers_come_in_order_and_a_bad_point_costs_its_row(client, lender):
    points = [[55 + number % 20, 50, 37] for number in range(300)]
    points[7], points[8], points[9] = APPLICANT | {"id": "x", "debt": "much"}, None, APPLICANT | {"id": "y"}
    answers = rows(client, job="check", model=lender, points=points, delta=0.02)
    assert [row["id"] for row in answers] == [*range(1, 8), "x", 9, "y", *range(11, 301)]
    assert "debt" in answers[7]["error"] and "error" in answers[8]
    assert [row["verdict"] == "robust" for row in answers[10:]] == [number % 20 >= 10 for number in range(10, 300)]


def test_a_row_is_what_the_jobs_own_route_gives(client, lender):
    asked = {"model": lender, "delta": 0.02, "certificate": True, "letter": True}
    (row,) = rows(client, job="generate", points=[APPLICANT], **asked)
    assert row.keys() == client.post("/v1/generate", json=asked | {"point": APPLICANT}).json().keys()
    assert (
        surplus(row["point"]) == 15
        and client.post("/v1/verify", json={"certificate": row["certificate_id"]}).json()["valid"]
    )
    assert rows(client, job="radius", model=lender, points=[]) == []


@pytest.mark.parametrize(
    "fault",
    [
        {"job": "chek"},
        {"delta": -1},
        {"target": "Aproved"},
        {"dleta": 1},
        {"point": []},
        {"points": [0] * (MAX_BATCH_ROWS + 1)},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_fault_of_the_whole_batch_is_refused_before_it_starts(client, lender, fault):
    body = {"job": "check", "model": lender, "points": [APPLICANT], "delta": 0.02}
    problem(client.post("/v1/batch", json=body | fault), 422, next(iter(fault)))


def test_rows_are_streamed_and_a_client_that_leaves_frees_its_place(client, lender):
    body = {"job": "radius", "model": lender, "points": [[70, 50, 37]] * MAX_BATCH_ROWS}
    with ExitStack() as stack:
        first, *_, last = (
            stack.enter_context(client.stream("POST", "/v1/batch", json=body)) for _ in range(MAX_BATCHES + 1)
        )
        assert last.status_code == 429 and json.loads(next(first.iter_lines()))["id"] == 1
    wait_for(lambda: client.post("/v1/batch", json=body | {"points": []}).is_success, seconds=60)
