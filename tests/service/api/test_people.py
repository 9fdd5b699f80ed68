"""A table of real people is kept with its model, and never served."""

import pytest

from tests.service.lender import APPLICANT, FEATURES

PEOPLE = "id,income,debt,age\nsecret1,90.125,60,36\nsecret2,93.125,62,38\nsecret3,10.125,80,60\n"


@pytest.fixture
def send(client, lender_file):
    files = {"onnx": ("m.onnx", lender_file.read_bytes()), "features": ("f.toml", FEATURES)}
    return lambda people: client.post("/v1/models", files=files | {"like": ("people.csv", people)})


def test_plans_are_near_people_who_never_show(client, send, lender):
    model = send(PEOPLE)
    name = model.json()["id"]
    assert model.json()["like"] and name not in (lender, send(PEOPLE + "4,1,1,20\n").json()["id"])
    body = {"model": name, "point": APPLICANT, "delta": 0.01, "certificate": True, "letter": True}
    near = client.post("/v1/generate", json=body | {"like": True, "within": 1.5, "max_changes": 1})
    assert (
        near.json()["distance"] <= 1.5 and near.json()["cost"] > client.post("/v1/generate", json=body).json()["cost"]
    )
    for response in (model, near, client.get(f"/v1/models/{name}"), client.get("/v1/models")):
        assert "secret" not in response.text and "90.125" not in response.text


def test_a_bad_table_is_refused_without_its_cells(send):
    response = send(PEOPLE + "secret4,secret,1,20\n")
    assert response.status_code == 422 and "row 4" in response.text and "secret" not in response.text


@pytest.mark.parametrize("asked", [{"like": True}, {"like": "people.csv"}, {"within": 0}])
def test_like_is_never_a_path_and_needs_a_table(client, lender, asked):
    body = {"model": lender, "point": APPLICANT, "delta": 0.01}
    assert client.post("/v1/generate", json=body | asked).status_code == 422
