import pytest

from benchmarks.server import serving
from tests.browser import browser, page  # noqa: F401
from tests.service.lender import FEATURES, save_lender
from tests.web.visitor import Visitor


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One real server for all the views."""
    with serving(tmp_path_factory.mktemp("site"), "--workers", "1") as running:
        yield running


@pytest.fixture(scope="session")
def lender_file(tmp_path_factory):
    return save_lender(tmp_path_factory.mktemp("lender") / "lender.onnx")


@pytest.fixture(scope="session")
def lender(site, lender_file):
    """The id of the model in lender.py, whose answers can be worked out by hand."""
    files = {"onnx": (lender_file.name, lender_file.read_bytes()), "features": ("f.toml", FEATURES)}
    return site.client.post("/v1/models", files=files).raise_for_status().json()["id"]


@pytest.fixture
def visitor(page, site):  # noqa: F811
    """The test also fails if the page asked any other host for anything."""
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    yield Visitor(page, site.url)
    assert [url for url in urls if not url.startswith((f"{site.url}/", "data:", "blob:"))] == []
