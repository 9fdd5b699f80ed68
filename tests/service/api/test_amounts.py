"""A regressor that imputes, over HTTP: its output is income − debt − 10.5, with a missing debt of 25."""

import io
import zipfile

import pytest

from surefoot import verify
from tests.features.test_missing import save_imputing
from tests.service.audits import finished, verdicts

FEATURES = 'feature = [{name = "income", type = "integer", range = [0, 100]}, {name = "debt", range = [0, 100]}]'


@pytest.fixture
def model(upload, tmp_path):
    return upload(save_imputing(tmp_path / "m.onnx"), FEATURES)


def test_a_request_gives_its_range_and_null(client, model):
    body = {"model": model, "point": {"income": 40, "debt": None}, "target_range": [20, None]}
    assert client.post("/v1/decide", json=body).json()["class"] == "outside"
    plan = client.post("/v1/generate", json=body | {"delta": 0.02, "optimal": True, "certificate": True}).json()
    assert (plan["target"], plan["point"]) == ("inside", {"income": 58, "debt": None})
    assert plan["certificate"]["claim"]["features"]["model"]["target_range"] == [20, None]
    swapped = client.post("/v1/check", json=body | {"delta": 0, "target_range": [2, 1]})
    assert swapped.status_code == 422 and "Swap" in swapped.text


def test_an_audit_gives_its_range(client, model, tmp_path):
    files = {"explanations": ("e.csv", "id,income,debt\na,58,\nb,57,\n")}
    form = {"model": model, "delta": "0.02", "target_range": "20 inf"}
    url = client.post("/v1/audits", data=form, files=files).headers["location"]
    assert finished(client, url)["state"] == "done" and verdicts(client, url) == [("a", "robust"), ("b", "not_robust")]
    zipfile.ZipFile(io.BytesIO(client.get(f"{url}/bundle").content)).extractall(tmp_path / "bundle")
    assert verify(tmp_path / "m.onnx", tmp_path / "bundle")
