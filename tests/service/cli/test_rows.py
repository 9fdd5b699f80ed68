import os
import pty
import subprocess
from contextlib import suppress

from surefoot.jobs.points import Check
from tests.service.cli.running import FRAGILE, PROGRAM, SAFE, json_rows


def test_workers_give_the_same_rows_in_the_same_order(desk):
    table = desk.table(*(f"{number},{(SAFE, FRAGILE, 'x,1,1')[number % 3]}" for number in range(300)))
    alone = desk.rows("check", table, "--delta", 0.02, status=2)
    shared = desk.rows("check", table, "--delta", 0.02, "--workers", 2, status=2)
    assert [row | {"seconds": 0} for row in shared] == [row | {"seconds": 0} for row in alone]


def test_with_a_single_row_workers_are_threads(desk, monkeypatch):
    asked, search = [], Check.search
    monkeypatch.setattr(Check, "search", lambda job, *given: asked.append(given[0]) or search(job, *given))
    desk.rows("check", desk.table(f"a,{SAFE}"), "--delta", 0.02, "--workers", 3, status=0)
    assert [settings.threads for settings in asked] == [3]


def test_the_progress_bar_goes_to_the_terminal_and_not_into_the_results(desk):
    reader, terminal = pty.openpty()
    arguments = desk.arguments("check", desk.table(f"a,{SAFE}", f"b,{SAFE}"), "--delta", 0.02, "--json")
    shown, environment = b"", os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen([*PROGRAM, *arguments], stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with open(reader, "rb", buffering=0) as screen, suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
        assert [row["id"] for row in json_rows(process.stdout.read())] == ["a", "b"]
    assert b"Checking" in shown
    assert b"2/2" in shown
