import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from surefoot import verify
from tests.audit.bank import MIXED, Bank
from tests.service.cli.running import PROGRAM, REFUSED, json_rows
from tests.service.waiting import wait_for
from tests.test_imports import ENGINE, HEAVY, SOLVERS, command, loaded_by

READABLE = [row for row in MIXED if not row.startswith("typo")]
MANY = [f"{number},{55 + number % 20},50,37" for number in range(240)]
VERDICTS = [(number, "robust" if number % 20 >= 10 else "not_robust") for number in range(240)]


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def finished_rows(bank):
    path = bank.out / "results.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def verdicts(bank):
    return [(row["id"], row["verdict"]) for row in json_rows((bank.out / "results.jsonl").read_text())]


@contextmanager
def running(*arguments):
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("rows", "options", "status"),
    [
        (MIXED[:1], [], 0),
        (READABLE, [], 1),
        (MIXED, [], 2),
        (MIXED[:1], ["--timeout", 0], 3),
        (READABLE, ["--require", 0.42], 0),
        (READABLE, ["--require", 0.43], 1),
        (MIXED, ["--require", 0], 2),
        (MIXED[:1], ["--timeout", 0, "--require", 1], 3),
        (MIXED[:1], ["--require", 95], 2),
    ],
)
def test_exit_statuses(bank, rows, options, status):
    result = bank.run(*bank.command(rows, *options))
    assert result.exit_code == status, result.output


@pytest.mark.parametrize("originals", [True, False])
def test_the_summary_names_the_decision_and_what_was_not_tested(bank, originals):
    arguments = bank.command(MIXED[:1])
    said = bank.run(*(arguments if originals else arguments[:2] + arguments[4:])).stdout
    assert f"held to {bank.loaded.features.favourable!r}" in said
    assert ("reachability not tested" in said) != originals


def test_json_is_the_record_and_verify_checks_it_without_the_engine(bank):
    result = bank.run(*bank.command(MIXED, "--json", "--repair", "--certificates", bank.folder / "copies"))
    assert result.stdout == (bank.out / "results.jsonl").read_text() and "row 7" in result.stderr
    assert (bank.folder / "copies/sound-2.json").exists()
    assert bank.run("verify", bank.out).exit_code == 0
    assert not loaded_by(command(bank.arguments("verify", bank.out))) & (HEAVY | SOLVERS | ENGINE)
    (bank.out / "certificates/sound.json").unlink()
    rejected = bank.run("verify", bank.out)
    assert rejected.exit_code == 1 and "row 1: rejected" in rejected.stdout


def test_a_letter_comes_from_an_audit_or_from_a_table(bank):
    bank.audit(*MIXED, repair=True)
    assert "Raise yearly income from 40 to 70." in bank.run("letter", bank.out, "--id", "sound").stdout
    statuses = [bank.run("letter", bank.out, "--id", name).exit_code for name in ("fragile", "typo", "nobody")]
    assert statuses == [0, 1, 2] and bank.run("letter", bank.out).exit_code == 2
    rows = (bank.out / "results.jsonl").read_text()
    (bank.out / "results.jsonl").write_text(rows.replace('"income": 70', '"income": 61'))
    assert bank.run("letter", bank.out, "--id", "sound").exit_code == 1
    assert "What to change" in bank.run("letter", bank.table(f"a,{REFUSED}"), "--delta", 0.02).stdout


def test_an_audit_goes_on_after_kill_9(bank):
    with running(*PROGRAM, *bank.arguments(*bank.command(MANY))):
        wait_for(lambda: finished_rows(bank) >= 5)
    kept = (bank.out / "results.jsonl").read_bytes().rpartition(b"\n")[0]
    result = bank.run(*bank.command(MANY, "--workers", 2))
    assert "Resumed after" in result.stderr and (bank.out / "results.jsonl").read_bytes().startswith(kept)
    assert verdicts(bank) == VERDICTS and verify(bank.model, bank.out)


def test_a_dask_cluster_loses_a_worker_and_no_row(bank):
    pytest.importorskip("distributed")
    found = bank.folder / "scheduler.json"
    shared = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", found
    dask = sys.executable, "-m", "dask"
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", 0, *shared))
        worker = *dask, "worker", "--no-nanny", "--nthreads", 2, "--local-directory", bank.folder, *shared
        first = stack.enter_context(running(*worker))
        wait_for(lambda: found.exists() and found.read_text().endswith("}"))
        options = bank.command(MANY, "--scheduler", json.loads(found.read_text())["address"])
        audit = stack.enter_context(running(*PROGRAM, *bank.arguments(*options)))
        wait_for(lambda: finished_rows(bank) >= 5 or audit.poll() is not None)
        stack.enter_context(running(*worker))
        first.kill()
        assert 5 <= finished_rows(bank) < len(MANY)
        assert audit.wait(300) == 1
    assert verdicts(bank) == VERDICTS and verify(bank.model, bank.out)
