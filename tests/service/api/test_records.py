"""Portfolios and comparisons as durable jobs."""

import io
import zipfile

import distributed
import pytest

from benchmarks.server import serving
from surefoot import verify
from tests.service.api.problems import problem
from tests.service.audits import finished, progress
from tests.service.lender import FEATURES, save_lender


def people(rows):
    return {
        "points": (
            "people.csv",
            "income,debt,age,sex\n" + "".join(f"{50 + n % 20},50,37,{'FM'[n % 2]}\n" for n in range(rows)),
        )
    }


def start(client, kind, lender_file, stricter, rows, **form):
    old = client.post("/v1/models", files={"onnx": lender_file.read_bytes(), "features": FEATURES}).json()["id"]
    new = client.post("/v1/models", files={"onnx": stricter.read_bytes()}).json()["id"]
    form |= {"model": old, "delta": 0.02, "by": ["sex", "age"], "later" if kind == "portfolios" else "new": new}
    response = client.post(f"/v1/{kind}", data=form, files=people(rows))
    assert response.status_code == 202, response.text
    return response.headers["location"]


def verified_summary(client, url, lender_file, stricter, folder):
    job = finished(client, url)
    assert job["state"] == "done" and "models" not in job, job
    assert "<html" in client.get(f"{url}/report").text
    zipfile.ZipFile(io.BytesIO(client.get(f"{url}/bundle").content)).extractall(folder)
    finding = verify(lender_file, folder, also=[stricter])
    assert finding and not finding.unchecked, str(finding)
    return job["summary"]


@pytest.fixture
def stricter(tmp_path):
    return save_lender(tmp_path / "stricter.onnx", 15.5)


def test_a_portfolio_goes_on_after_kill_9_of_the_server(tmp_path, lender_file, stricter):
    with serving(tmp_path, "--workers", "1") as server:
        url = start(server.client, "portfolios", lender_file, stricter, 200, deltas="0,0.03", sample=4)
        done = progress(server.client, url, beyond=3)
        server.process.kill()
    with serving(tmp_path, "--workers", "1") as server:
        summary = verified_summary(server.client, url, lender_file, stricter, tmp_path / "record")
        assert done <= server.events("audit started")[0]["done"] < 200
        assert (summary["refused"], summary["found"], summary["later"]) == (110, 110, [0])
        assert [at["later"] for at in summary["curve"]] == [[0], [0], [4]]
        assert server.client.get("/v1/audits").json() == []
        problem(server.client.get(url.replace("portfolios", "audits")), 404)


def test_both_kinds_run_on_a_dask_cluster(tmp_path, lender_file, stricter):
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as cluster,
        serving(tmp_path, "--workers", "1", "--scheduler", cluster.scheduler_address) as server,
    ):
        for kind, figure, count in (("portfolios", "found", 11), ("comparisons", "lost", 5)):
            before = cluster.workers[0].state.executed_count
            url = start(server.client, kind, lender_file, stricter, 20)
            assert verified_summary(server.client, url, lender_file, stricter, tmp_path / kind)[figure] == count
            assert cluster.workers[0].state.executed_count > before + 1


@pytest.mark.parametrize(
    ("kind", "form", "field"),
    [
        ("portfolios", {"by": "sx"}, "by"),
        ("portfolios", {"later": "0" * 64}, "later"),
        ("portfolios", {"like": "true"}, "like"),
        ("comparisons", {}, "new"),
        ("comparisons", {"new": "heloc"}, "target"),
    ],
)
def test_bad_input_is_refused_before_a_job_exists(client, lender, kind, form, field):
    problem(client.post(f"/v1/{kind}", data={"model": lender, "delta": 0.02} | form, files=people(2)), 422, field)
    assert client.get(f"/v1/{kind}").json() == []
