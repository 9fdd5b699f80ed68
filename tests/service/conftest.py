import pytest

from benchmarks.server import serving
from tests.service.lender import FEATURES, save_lender


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server for all tests that leave it as they found it."""
    with serving(tmp_path_factory.mktemp("server"), "--workers", "1") as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def upload(client):
    """Registers an ONNX file, with the text of a feature file, and gives the model's id."""

    def upload(onnx, features=None):
        files = {"onnx": (onnx.name, onnx.read_bytes())} | ({"features": ("f.toml", features)} if features else {})
        response = client.post("/v1/models", files=files)
        assert response.is_success, response.text
        return response.json()["id"]

    return upload


@pytest.fixture(scope="session")
def lender_file(tmp_path_factory):
    return save_lender(tmp_path_factory.mktemp("lender") / "lender.onnx")


@pytest.fixture(scope="session")
def lender(upload, lender_file):
    """The id of the model in lender.py."""
    return upload(lender_file, FEATURES)
