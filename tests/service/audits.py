"""Following an audit through the API."""

import json

from tests.service.lender import audit_files
from tests.service.waiting import wait_for


def submit(client, model, rows, **options):
    """Starts an audit of lender.py's explanations, and gives its URL."""
    response = client.post("/v1/audits", data={"model": model, "delta": "0.02"} | options, files=audit_files(rows))
    assert response.status_code == 202, response.text
    return response.headers["location"]


def progress(client, url, beyond):
    """Waits until more than `beyond` rows are done, with the audit still running. Gives their number."""
    audit = _wait(client, url, lambda audit: audit["done"] > beyond or audit["finished_at"])
    assert audit["state"] == "running", audit
    return audit["done"]


def finished(client, url):
    return _wait(client, url, lambda audit: audit["state"] not in ("queued", "running"))


def verdicts(client, url, **query):
    rows = map(json.loads, client.get(f"{url}/results", params=query).text.splitlines())
    return [(str(row["id"]), row["verdict"]) for row in rows]


def _wait(client, url, condition):
    return wait_for(lambda: condition(audit := client.get(url).json()) and audit)
