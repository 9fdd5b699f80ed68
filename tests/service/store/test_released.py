"""released.sql is the database of a 19b1a90 server that was killed in its second audit. All of it must stay usable."""

import io
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.server import serving
from surefoot import verify
from tests.service.audits import finished, verdicts
from tests.service.cli.running import invoke
from tests.service.lender import APPLICANT, audit_verdicts

KEY = "sf_uUcwndbVrU3yrC8wXUP6OnisDngJjE5NbbWn_AjLa_g"
"""An analyst's, and good for this database only."""

MODEL = "3dd8cd2a70a46fa2f0791117465ed3124c01809017690e3818289b90f22aae4d"
CERTIFICATE = "ab3cb07c1e19a9a66e10f40c8ba25742b0faeeff809678df844e06f1fffdb550"
AUDITS = {"53903eb2f3230c664d590610fcb9853e": 2, "ad9ff7cf2936189d3f087aced1605bf5": 12}


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "data").mkdir()
    with closing(sqlite3.connect(folder / "data" / "surefoot.db")) as database:
        database.executescript(Path(__file__).with_name("released.sql").read_text())
    with serving(folder, "--workers", "1") as server:
        server.client.headers["authorization"] = f"Bearer {KEY}"
        server.client.data = folder / "data"
        yield server.client


def test_its_key_model_and_certificate_still_serve(upgraded):
    assert upgraded.get("/v1/models", headers={"authorization": ""}).status_code == 401
    assert upgraded.post("/v1/decide", json={"model": MODEL, "point": APPLICANT}).json()["class"] == "Refused"
    assert upgraded.post("/v1/verify", json={"certificate": CERTIFICATE, "model": MODEL, "features": True}).json()[
        "valid"
    ]


@pytest.mark.parametrize("id", AUDITS, ids=["finished", "interrupted"])
def test_its_audits_end_in_records_that_verify(upgraded, id, lender_file, tmp_path):
    url = f"/v1/audits/{id}"
    assert finished(upgraded, url)["state"] == "done"
    assert verdicts(upgraded, url) == audit_verdicts(AUDITS[id])
    zipfile.ZipFile(io.BytesIO(upgraded.get(f"{url}/bundle").content)).extractall(tmp_path)
    assert verify(lender_file, tmp_path)


@pytest.mark.parametrize(("team", "status"), [("default", 200), ("other", 404)])
def test_all_of_it_belongs_to_the_default_team(upgraded, team, status):
    secret = invoke("keys", "create", "new", "--team", team, "--data-dir", upgraded.data).stdout.strip()
    for url in (f"/v1/models/{MODEL}", f"/v1/certificates/{CERTIFICATE}", *(f"/v1/audits/{id}" for id in AUDITS)):
        assert upgraded.get(url, headers={"authorization": f"Bearer {secret}"}).status_code == status
