import hashlib

import numpy as np
import onnx
import pytest

from tests.networks import random_weights, save_onnx
from tests.service.api.problems import problem
from tests.service.lender import FEATURES, save_lender


def test_bundled_models_come_with_examples(client):
    listed = {model["id"]: model["kind"] for model in client.get("/v1/models").json() if model["bundled"]}
    assert listed == {"heloc": "tabular", "heloc-trees": "tabular", "gtsrb": "image", "maze": "tabular"}
    heloc, gtsrb = client.get("/v1/models/heloc").json(), client.get("/v1/models/gtsrb").json()
    assert [feature["name"] for feature in heloc["features"]] == list(heloc["examples"][0]["point"])
    assert gtsrb["examples"][0]["image"].startswith("data:image/png;base64,iVBOR")


def test_an_upload_is_described(client, lender, lender_file):
    model = client.get(f"/v1/models/{lender}").json()
    assert model["sha256"] == hashlib.sha256(lender_file.read_bytes()).hexdigest()
    assert (model["classes"], model["favourable"]) == (["Refused", "Approved"], "Approved")
    assert model["features"][0].items() >= {"label": "yearly income", "range": [0, 100], "noise": 100}.items()
    assert lender in [entry["id"] for entry in client.get("/v1/models").json()]


def test_a_feature_file_that_is_not_unicode_brings_a_warning(client, lender_file):
    files = {"onnx": lender_file.read_bytes(), "features": FEATURES.replace("yearly", "£").encode("cp1252")}
    [warning] = client.post("/v1/models", files=files).json()["warnings"]
    assert warning.startswith("features.toml is not Unicode")


def test_a_model_is_immutable_under_its_hash_until_it_is_deleted(client, upload, tmp_path):
    path = save_lender(tmp_path / "first.onnx", 3.5)
    first, again = (client.post("/v1/models", files={"onnx": (name, path.read_bytes())}) for name in ("a.onnx", "b"))
    assert (first.status_code, again.status_code, first.json()) == (201, 200, again.json())
    assert upload(path, FEATURES) != first.json()["id"]
    question = {"model": first.json()["id"], "point": [5, 1, 0]}
    assert client.post("/v1/decide", json=question).json()["class"] == "1"
    assert client.delete(first.headers["location"]).status_code == 204
    problem(client.get(first.headers["location"]), 404)
    problem(client.post("/v1/decide", json=question), 422, "model")
    problem(client.delete("/v1/models/heloc"), 409)


@pytest.mark.parametrize("seed", [0, 1])
def test_external_data_is_uploaded_beside_the_graph_and_tells_models_apart(client, tmp_path, seed):
    (weights, bias), path = random_weights(seed, [40, 9])[0], tmp_path / "net.onnx"
    graph = onnx.load(save_onnx(path, [(weights, bias)]))
    onnx.save(graph, path, save_as_external_data=True, location="net.onnx.data", size_threshold=0)
    files = {"onnx": ("net.onnx", path.read_bytes())}
    assert "net.onnx.data" in problem(client.post("/v1/models", files=files), 422, "onnx")
    files["data"] = ("net.onnx.data", (tmp_path / "net.onnx.data").read_bytes())
    model = client.post("/v1/models", files=files).json()["id"]
    result = client.post("/v1/check", json={"model": model, "point": [1] * 40, "delta": 0, "certificate": True}).json()
    assert result["target"] == str(np.argmax(weights.sum(axis=1) + bias))
    finding = client.post("/v1/verify", json=result["certificate"]).json()
    assert (finding["valid"], finding["model"]) == (True, model)


@pytest.mark.parametrize(
    ("sent", "kept"), [("../../<b>x.onnx", "_b_x.onnx"), ("C:\\nets\\größe.onnx", "größe.onnx"), ("..", "model.onnx")]
)
def test_a_file_name_is_never_a_path(client, tmp_path, sent, kept):
    content = save_lender(tmp_path / "net.onnx", len(sent) + 0.25).read_bytes()
    assert client.post("/v1/models", files={"onnx": (sent, content)}).json()["name"] == kept


def test_bad_uploads_are_blamed_by_name_and_not_stored(client, server, lender_file, tmp_path):
    before = client.get("/v1/models").json()
    sine = save_onnx(tmp_path / "sine.onnx", random_weights(0, [3, 2]), head="Sin").read_bytes()
    for files, field, words in [
        ({"onnx": ("notes.onnx", b"just text")}, "onnx", "notes.onnx"),
        ({"onnx": ("sine.onnx", sine)}, "onnx", "Sin"),
        ({"onnx": lender_file.read_bytes(), "features": b"[[feature"}, "features", "TOML"),
        ({"onnx": lender_file.read_bytes(), "features": b"[[feature]]\nname = 'a'"}, "features", "3"),
        ({"features": FEATURES}, "onnx", "required"),
    ]:
        detail = problem(client.post("/v1/models", files=files), 422, field)
        assert words in detail and str(server.log.parent) not in detail
    assert client.get("/v1/models").json() == before
