import asyncio
import io
import json
import re
import zipfile
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from surefoot_service.api.context import Context
from surefoot_service.api.limits import MAX_AUDIT_ROWS, MAX_UNFINISHED_AUDITS
from surefoot_service.api.problems import Problem
from surefoot_service.api.records import _turn_to_read
from surefoot_service.cli.app import app
from tests.service.api.problems import problem
from tests.service.audits import finished, progress, submit, verdicts
from tests.service.lender import audit_files, audit_verdicts, surplus

LONG = 3000


def test_an_audit_gives_results_a_report_and_a_bundle_that_verifies(client, lender, lender_file, tmp_path):
    url = submit(client, lender, 20, repair="true")
    audit = finished(client, url)
    assert (audit["state"], audit["done"], audit["total"], audit["error"]) == ("done", 20, 20, None)
    assert audit["summary"] and audit["id"] in [entry["id"] for entry in client.get("/v1/audits").json()]
    assert verdicts(client, url) == audit_verdicts(20)
    results = client.get(f"{url}/results")
    assert surplus(json.loads(results.text.splitlines()[0])["repair"]["point"]) == 15
    report = client.get(f"{url}/report")
    assert report.headers["content-type"].startswith("text/html") and "<html" in report.text
    zipfile.ZipFile(io.BytesIO(client.get(f"{url}/bundle").content)).extractall(tmp_path)
    assert (tmp_path / "results.jsonl").read_bytes() == results.content
    verified = CliRunner().invoke(app, ["verify", str(lender_file), str(tmp_path)])
    assert verified.exit_code == 0, verified.output
    problem(client.post(f"{url}/cancel"), 409)


def test_a_long_audit_holds_up_nothing_and_can_be_cancelled_and_deleted(client, lender):
    url = submit(client, lender, LONG)
    progress(client, url, beyond=0)
    assert client.post("/v1/check", json={"model": lender, "point": [70, 50, 37], "delta": 0.02}).is_success
    assert finished(client, submit(client, lender, 2))["state"] == "done"
    assert "running" in problem(client.get(f"{url}/bundle"), 409)
    problem(client.delete(f"/v1/models/{lender}"), 409)
    cancelled = client.post(f"{url}/cancel").json()
    assert cancelled["state"] == "cancelled" and 0 < cancelled["done"] < LONG
    so_far = verdicts(client, url, partial=True)
    assert len(so_far) == cancelled["done"] and set(so_far) <= set(audit_verdicts(LONG))
    assert client.delete(url).status_code == 204
    for part in ("", "/results", "/report", "/bundle"):
        problem(client.get(url + part), 404)


@pytest.mark.parametrize(
    ("form", "files", "field", "words"),
    [
        ({"delta": "nan"}, {}, "delta", "finite"),
        ({"timeout": "601"}, {}, "timeout", "600"),
        ({"target": "Aproved"}, {}, "target", "Did you mean 'Approved'"),
        ({"repiar": "true"}, {}, "repiar", "Did you mean 'repair'"),
        ({}, {"explanations": ("plans.csv", "incom,debt,age\n1,2,30\n")}, "explanations", "plans.csv"),
        ({}, {"explanations": ("plans.csv", "")}, "explanations", "plans.csv"),
        ({}, {"originals": ("people.csv", "name,town\nAda,London\n")}, "originals", "people.csv"),
        ({"repair": "true"}, {"originals": ("", "")}, "originals", "originals"),
        ({}, audit_files(MAX_AUDIT_ROWS + 1), "explanations", "100,000"),
        ({}, {"explanations": ("plans.json", json.dumps([{}] * (MAX_AUDIT_ROWS + 1)))}, "explanations", "100,000"),
    ],
    ids=range(10),
)
def test_bad_input_is_refused_before_a_job_exists(client, server, lender, form, files, field, words):
    before = len(client.get("/v1/audits").json())
    response = client.post("/v1/audits", data={"model": lender, "delta": "0.02"} | form, files=audit_files(2) | files)
    detail = problem(response, 422, field)
    assert words in detail and str(server.log.parent) not in detail
    assert len(client.get("/v1/audits").json()) == before


def test_audits_that_wait_to_be_read_fill_the_queue():
    service = Context(None, None, None, SimpleNamespace(unfinished=MAX_UNFINISHED_AUDITS - 2))

    async def arrive():
        try:
            async with _turn_to_read(service):
                await asyncio.sleep(0)
        except Problem as refusal:
            return refusal.status_code, refusal.headers["Retry-After"]

    async def burst():
        return [*await asyncio.gather(arrive(), arrive(), arrive()), await arrive()]

    assert asyncio.run(burst()) == [None, None, (429, "30"), None]


def test_an_upload_may_name_its_encoding(client, lender):
    files = {"explanations": ("polish.csv", "id,income,debt,age\nŁódź,70,50,37".encode("cp1250"))}
    form = {"model": lender, "delta": "0.02"}
    [row] = client.post("/v1/points", data=form, files={"points": files["explanations"]}).json()
    assert re.match(r"polish.csv is not Unicode.*'£ódŸ'.*--encoding", row["warning"])
    url = client.post("/v1/audits", data=form, files=files).headers["location"]
    assert finished(client, url)["inputs"]["explanations"]["warning"] == row["warning"]
    assert "£ódŸ&#39;. Are its letters wrong?" in client.get(f"{url}/report").text
    url = client.post("/v1/audits", data=form | {"encoding": "cp1250"}, files=files).headers["location"]
    assert finished(client, url)["state"] == "done" and verdicts(client, url)[0][0] == "Łódź"


def test_values_that_look_scaled_are_judged_if_the_units_are_trusted(client, lender):
    form, files = {"model": lender, "delta": "0.02"}, {"explanations": ("a.csv", "income,debt,age\n0.7,0.5,0.2\n")}
    assert "look scaled" in problem(client.post("/v1/audits", data=form, files=files), 422, "scaler")
    url = client.post("/v1/audits", data=form | {"trust_units": "true"}, files=files).headers["location"]
    assert finished(client, url)["summary"]["outcomes"]["not_robust"] == 1
