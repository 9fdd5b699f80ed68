import base64
import json

import numpy as np
import pytest

import surefoot
from surefoot import Model
from surefoot.claims.photometric import Lighting
from surefoot.claims.pixels import pixel_format
from surefoot.proof.bounds import Bounds
from tests.pictures import classifier_of, save_light_meter

GREY = np.full((4, 4, 3), 102, dtype=np.uint8)


@pytest.fixture(scope="module")
def meter(tmp_path_factory):
    return save_light_meter(tmp_path_factory.mktemp("meter") / "meter.onnx")


def certificate_of(path, picture, brightest):
    result = Model.load(path).image(picture, (0.9, 1.1), (-0.05, brightest), certificate=True)
    return json.loads(json.dumps(result.certificate))


@pytest.mark.parametrize(("picture", "encoding"), [(GREY, "uint8"), (np.full((4, 4, 3), 0.4001), "float64")])
@pytest.mark.parametrize(("brightest", "opening"), [(0.05, "Robust"), (0.2, "Not robust")])
def test_certificates_verify(meter, picture, encoding, brightest, opening):
    certificate = certificate_of(meter, picture, brightest)
    verification = surefoot.verify(meter, certificate)
    assert verification.valid, verification.reason
    assert certificate["claim"]["encoding"] == encoding
    assert verification.statement[0].startswith(opening)


@pytest.mark.parametrize(
    "change",
    [
        {"contrast": [0.9, 1.2]},
        {"contrast": [1.1, 0.9]},
        {"contrast": [1.0]},
        {"brightness": [-0.05, 0.07]},
        {"target": "1"},
        {"verdict": "not_robust"},
        {"pixels": base64.b64encode(bytes([120] * 48)).decode()},
        {"pixels": base64.b64encode(bytes(47)).decode()},
        {"pixels": "é!"},
        {"shape": [3, 4, 4]},
        {"encoding": "float64"},
        {"encoding": "float64", "pixels": base64.b64encode(np.full(48, np.nan).tobytes()).decode()},
        {"features": {"image": {"scale": 255}}},
    ],
)
def test_a_changed_claim_is_rejected(meter, change):
    certificate = certificate_of(meter, GREY, 0.05)
    certificate["claim"] |= change
    assert surefoot.verify(meter, certificate).status == "rejected"


@pytest.mark.parametrize("change", [{"brightness": 0.0}, {"brightness": 0.3}, {"contrast": "1"}, {"class": "0"}])
def test_a_changed_counterexample_is_rejected(meter, change):
    certificate = certificate_of(meter, GREY, 0.2)
    certificate["counterexample"] |= change
    assert surefoot.verify(meter, certificate).status == "rejected"


def test_the_cover_holds_a_pipeline_that_runs_in_float32(meter):
    """α·x and β nearly cancel, so their rounding dwarfs the pixel that is left."""
    classifier = classifier_of(meter, scale=255, mean=3.3, std=57.1)
    pixels = np.random.default_rng(0).uniform(0.7, 0.7001, (4, 4, 3))
    alpha, beta, single = 900.1, -630.06, np.float32
    lighting = Lighting(classifier, pixel_format(classifier), pixels, (alpha, alpha), (beta, beta))
    bounds = Bounds(lighting.query(0).network, lighting.region, covered=True)
    with np.errstate(all="ignore"):
        bounds.forward()
    lit = np.clip(single(alpha) * single(pixels) + single(beta), 0, 1)
    inputs = ((single(255) * lit - single(3.3)) / single(57.1)).transpose(2, 0, 1).ravel()
    assert np.abs(inputs - lighting.vectors(np.array([[alpha, beta]]))[0]).max() > 1e-5
    assert np.all((bounds.low[3] <= inputs) & (inputs <= bounds.high[3]))
