import hashlib
import json

import pytest

import surefoot
from tests.service.api.problems import problem
from tests.service.lender import APPLICANT, FEATURES, save_lender


@pytest.fixture
def plan(client, lender):
    return client.post("/v1/generate", json={"model": lender, "point": APPLICANT, "delta": 0.02, "certificate": True})


def verify(client, **body):
    return client.post("/v1/verify", json=body)


def test_a_certificate_is_kept_until_it_is_deleted(client, plan, lender_file):
    url = f"/v1/certificates/{plan.json()['certificate_id']}"
    fetched = client.get(url)
    assert fetched.json() == plan.json()["certificate"]
    assert url.endswith(hashlib.sha256(fetched.content).hexdigest())
    assert surefoot.verify(lender_file, fetched.content).valid
    assert client.delete(url).status_code == 204
    problem(client.get(url), 404)
    problem(client.get("/v1/certificates/%00%0d%0a"), 404)


def test_a_certificate_verifies_inline_by_id_and_on_its_own(client, lender, plan):
    certificate, id = plan.json()["certificate"], plan.json()["certificate_id"]
    for body in ({"model": lender, "certificate": certificate, "features": True}, {"certificate": id}, certificate):
        finding = client.post("/v1/verify", json=body).json()
        assert (finding["valid"], finding["status"]) == (True, "verified")
        assert "Approved" in " ".join(finding["statement"])


def test_a_false_certificate_is_rejected(client, lender, upload, plan, lender_file, tmp_path):
    certificate = plan.json()["certificate"]
    bolder = certificate | {"claim": certificate["claim"] | {"delta": 0.2}}
    for body in (
        {"certificate": bolder, "model": lender},
        {"certificate": certificate, "model": upload(save_lender(tmp_path / "other.onnx", 9.5), FEATURES)},
        {"certificate": certificate, "model": upload(lender_file, FEATURES.replace("99", "98")), "features": True},
    ):
        finding = verify(client, **body).json()
        assert (finding["valid"], finding["status"]) == (False, "rejected") and finding["reason"]


def test_what_cannot_be_checked_is_bad_input(client, lender, plan, tmp_path):
    certificate = plan.json()["certificate"]
    assert "cut short" in problem(client.post("/v1/verify", content=json.dumps(certificate)[:-9]), 422, "certificate")
    assert "later version" in problem(verify(client, **certificate | {"version": 99}), 422, "certificate")
    stranger = certificate | {"model": {"sha256": "0" * 64, "external": {}}}
    assert "Upload it" in problem(verify(client, certificate=stranger), 422, "model")
    problem(verify(client, model=lender), 422, "certificate")
    problem(verify(client, model=lender, certificate=[1]), 422, "certificate")
    problem(verify(client, model=lender, certificate=certificate, timeout=1e9), 422, "timeout")
    (tmp_path / "true.json").write_text(json.dumps(certificate))
    problem(verify(client, model=lender, certificate=str(tmp_path / "true.json")), 404)
