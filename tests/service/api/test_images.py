import base64

import numpy as np
import pytest

from tests.pictures import file_of, save_light_meter

GREY = file_of(np.full((8, 8, 3), 102, dtype=np.uint8))


@pytest.fixture(scope="module")
def body(upload, tmp_path_factory):
    """The meter gives the picture class 0 while 0.4·α + β < 0.5."""
    model = upload(save_light_meter(tmp_path_factory.mktemp("meter") / "meter.onnx"))
    return {"model": model, "image": base64.b64encode(GREY).decode()}


def test_a_proof_and_its_certificate(client, body):
    row = client.post("/v1/images/check", json=body | {"contrast": [0.9, 1.1], "certificate": True, "id": "a"}).json()
    assert (row["id"], row["verdict"], row["picture"]["source_size"]) == ("a", "robust", [8, 8])
    assert client.get(f"/v1/certificates/{row['certificate_id']}").json()["claim"]["kind"] == "photometric"


@pytest.mark.parametrize("brightness", [["-0.16", "0.32"], "-0.16 0.32", "[-0.16, 0.32]"])
def test_a_form_gives_what_json_gives(client, body, brightness):
    expected = client.post("/v1/images/check", json=body | {"brightness": [-0.16, 0.32]}).json()
    form = {"model": body["model"], "brightness": brightness, "timeout": "30", "map": "true", "target": ""}
    row = client.post("/v1/images/check", data=form, files={"image": ("grey.png", GREY)}).json()
    assert row | {"seconds": 0} == expected | {"seconds": 0}
    assert (row["verdict"], row["counterexample"]["brightness"]) == ("not_robust", 0.11)


def test_a_bundled_sign_in_another_light(client):
    signs = {sign["id"]: sign["image"] for sign in client.get("/v1/images/signs").json()}
    view = client.post("/v1/images/relight", json={"model": "gtsrb", "image": signs["stop"], "contrast": 0.9}).json()
    assert (view["contrast"], view["class"], view["saved_class"]) == (0.9, "Stop", "Stop")


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"image": "not base64!"}, "image"),
        ({"image": base64.b64encode(GREY[:-30]).decode()}, "image"),
        ({"image": base64.b64encode(b"P6 9000 9000 255\n").decode()}, "image"),
        ({"contrast": [1.2, 0.8]}, "contrast"),
        ({"brightness": [0.1]}, "brightness"),
        ({"model": "heloc"}, "model"),
    ],
)
def test_bad_input_names_its_field(client, body, change, field):
    response = client.post("/v1/images/check", json=body | change)
    assert (response.status_code, response.json()["field"]) == (422, field)
