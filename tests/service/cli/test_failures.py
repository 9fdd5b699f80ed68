import os
import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from surefoot.jobs.job import Question
from surefoot_service.cli import rows
from tests.service.cli.running import PROGRAM, SAFE, invoke
from tests.service.waiting import has_ended, wait_for


def broken(*_arguments, **_options):
    raise ZeroDivisionError("oops")


@pytest.mark.parametrize(
    ("command", "options"), [("check", ["--delta", 0]), ("radius", []), ("generate", ["--budget", 1])]
)
def test_a_fault_in_one_row_makes_it_unknown(desk, monkeypatch, command, options):
    monkeypatch.setattr(Question, "answer", broken)
    found = desk.rows(command, desk.table(f"a,{SAFE}", f"b,{SAFE}"), *options, status=3)
    assert [(row["id"], "ZeroDivisionError" in row["reason"]) for row in found] == [("a", True), ("b", True)]


def test_a_fault_elsewhere_does_not_exit_as_refuted(desk, monkeypatch):
    monkeypatch.setattr(rows, "load_model", broken)
    result = desk.run("radius", desk.table(f"a,{SAFE}"))
    assert result.exit_code == 3
    assert "SUREFOOT_DEBUG=1" in result.stderr
    monkeypatch.setenv("SUREFOOT_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        desk.run("radius", desk.table(f"a,{SAFE}"))


def test_files_that_cannot_be_used_are_named(desk):
    table = desk.table(f"a,{SAFE}")
    for model, points, named in [
        (table, table, table),
        (desk.model, "absent.csv", "absent.csv"),
        ("heloq", table, "heloc"),
    ]:
        result = invoke("radius", model, points)
        assert result.exit_code == 2
        assert os.path.basename(named) in result.stderr


@contextmanager
def long_run(desk, *options):
    """A run that has begun to print, and whose output is far more than a pipe holds."""
    arguments = desk.arguments("radius", desk.table(*[f"a,{SAFE}"] * 3000), *options)
    process = subprocess.Popen(
        [*PROGRAM, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_ends_the_run_quietly(desk, options):
    with long_run(desk, *options) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_ends_the_workers_too(desk):
    with long_run(desk, "--json", "--workers", 2) as process:
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=120)[1], process.returncode) == (b"Interrupted.\n", 130)
    assert len(workers) == 2
    assert wait_for(lambda: all(has_ended(worker.pid) for worker in workers))
