"""Audits against kill -9, a full disk and a cluster."""

import os
import resource
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress

import distributed
import psutil
import pytest

from benchmarks.server import serving
from surefoot.jobs.audit.row import AuditRow
from tests.service.api.problems import problem
from tests.service.audits import finished, progress, submit, verdicts
from tests.service.lender import FEATURES, audit_files, audit_verdicts
from tests.service.waiting import has_ended, wait_for

ROWS = 200


def register(server, lender_file):
    return server.client.post("/v1/models", files={"onnx": lender_file.read_bytes(), "features": FEATURES}).json()["id"]


@contextmanager
def unable_to_write(server):
    before = server.rlimit(resource.RLIMIT_FSIZE)
    server.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        server.rlimit(resource.RLIMIT_FSIZE, before)
        for worker in server.children():  # One that was started meanwhile inherited the limit.
            with suppress(psutil.NoSuchProcess):
                worker.rlimit(resource.RLIMIT_FSIZE, before)


def test_an_audit_goes_on_after_kill_9_of_its_worker_and_of_the_server(tmp_path, lender_file):
    with serving(tmp_path, "--workers", "1") as server:
        url = submit(server.client, register(server, lender_file), ROWS)
        progress(server.client, url, beyond=5)
        (worker,) = [event["pid"] for event in server.events("worker ready") if event["pool"] == "audits"]
        os.kill(worker, signal.SIGKILL)
        done = progress(server.client, url, beyond=server.client.get(url).json()["done"] + 5)
        workers = psutil.Process(server.process.pid).children()
        server.process.kill()
    assert len(workers) == 2
    wait_for(lambda: all(has_ended(worker.pid) for worker in workers), seconds=10)

    with serving(tmp_path, "--workers", "1") as server:
        audit = finished(server.client, url)
        assert done <= server.events("audit started")[0]["done"] < ROWS
        assert (audit["state"], audit["done"]) == ("done", ROWS)
        assert verdicts(server.client, url) == audit_verdicts(ROWS)
        workers = psutil.Process(server.process.pid).children()
    assert server.process.returncode == 0
    assert all(has_ended(worker.pid) for worker in workers)
    assert not any((tmp_path / "data" / "scratch").iterdir())


@pytest.mark.skipif(not psutil.LINUX, reason="limits the file size of a running process")
def test_a_full_disk_fails_the_audit_with_a_message_and_corrupts_nothing(server, client, lender):
    url = submit(client, lender, ROWS)
    progress(client, url, beyond=5)
    with unable_to_write(psutil.Process(server.process.pid)):
        audit = finished(client, url)
        assert audit["state"] == "failed" and "disk is full" in audit["error"]
        refused = client.post("/v1/audits", data={"model": lender, "delta": 0}, files=audit_files(2))
        assert "disk is full" in problem(refused, 507)

    audit = wait_for(lambda: (audit := client.get(url).json())["finished_at"] and audit)
    so_far = verdicts(client, url, partial=True)
    assert audit["state"] == "failed" and len(so_far) == audit["done"] and set(so_far) < set(audit_verdicts(ROWS))
    assert finished(client, submit(client, lender, 2))["error"] is None
    with closing(sqlite3.connect(server.log.with_name("data") / "surefoot.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_rows_run_on_a_dask_cluster(tmp_path, lender_file, monkeypatch):
    here, answer = [], AuditRow.answer  # The cluster's worker is a thread of this process, and the server is not.
    monkeypatch.setattr(AuditRow, "answer", lambda job, model: here.append(job.item.row) or answer(job, model))
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as cluster,
        serving(tmp_path, "--workers", "1", "--scheduler", cluster.scheduler_address) as server,
    ):
        url = submit(server.client, register(server, lender_file), 20)
        assert finished(server.client, url)["state"] == "done"
        assert verdicts(server.client, url) == audit_verdicts(20)
        assert sorted(here) == list(range(1, 21))
