import random
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from surefoot_service.store import audits
from surefoot_service.store.database import is_disk_full, open_database
from surefoot_service.store.tables import audit_files, audit_rows


def create(database, rows):
    return audits.create(database, "heloc", {"delta": 0.02}, {}, ({"row": row} for row in range(1, rows + 1))).id


def test_rows_that_are_recorded_twice_at_once_count_once_and_come_back_in_order(database):
    total = audits.PAGE_ROWS + 20
    id = create(database, total)
    numbers = random.Random(0).sample(2 * list(range(1, total + 1)), 2 * total)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda number: audits.record(database, id, number, {"id": number}, {}), numbers))
    assert (audits.get(database, id).done, audits.get(database, id).total) == (total, total)
    assert [finding["result"]["id"] for finding in audits.findings(database, id)] == list(range(1, total + 1))


def test_pending_rows_are_those_without_a_result(database):
    id = create(database, 4)
    audits.record(database, id, 2, {}, {})
    assert audits.pending(database, id) == [(1, {"row": 1}), (3, {"row": 3}), (4, {"row": 4})]
    assert audits.pending(database, id, after=3) == [(4, {"row": 4})]


def test_an_audit_that_has_ended_never_changes(database):
    id, other = create(database, 2), create(database, 1)
    assert audits.cancel(database, id)
    ended = audits.get(database, id)
    assert not audits.start(database, id)
    assert not audits.record(database, id, 1, {}, {})
    assert not audits.fail(database, id, "late")
    assert not audits.finish(database, id, {}, {})
    assert audits.get(database, id) == ended
    assert (ended.state, ended.done) == ("cancelled", 0)
    assert [audit.id for audit in audits.unfinished(database)] == [other]
    assert [audit.id for audit in audits.listing(database, 10)] == [other, id]


def test_an_audit_is_stored_whole_or_not_at_all(database, tmp_path):
    def items():
        yield from [{}] * (audits.PAGE_ROWS + 1)
        raise OSError

    with pytest.raises(OSError):
        audits.create(database, "heloc", {}, {}, items())
    assert audits.listing(database, 10) == []
    id = create(database, 1)
    with pytest.raises(OSError):
        audits.finish(database, id, {}, {"report.html": tmp_path / "missing"})
    assert audits.get(database, id).state == "queued"


def test_deleting_an_audit_deletes_its_rows_and_files(database, tmp_path):
    id = create(database, 3)
    (tmp_path / "report").write_bytes(b"<p>")
    audits.finish(database, id, {"rows": 3}, {"report.html": tmp_path / "report"})
    download = audits.read_output(database, id, "report.html")
    assert next(download) == b"<p>"
    assert audits.delete(database, id)
    with pytest.raises(LookupError):
        next(download)
    with database.connect() as connection:
        assert connection.execute(audit_rows.select()).all() == connection.execute(audit_files.select()).all() == []


def test_deleted_data_is_gone_from_the_sqlite_files(tmp_path):
    def on_disk():
        return any(b"Ada Lovelace" in path.read_bytes() for path in (tmp_path / "data").iterdir())

    database = open_database(tmp_path / "data")
    (tmp_path / "results").write_bytes(b"Ada Lovelace\n" * 5000)
    audits.finish(database, id := create(database, 1), {}, {"results.jsonl": tmp_path / "results"})
    assert on_disk()
    audits.delete(database, id)
    assert not on_disk()


def test_deleted_data_is_gone_when_several_audits_are_deleted_at_once(tmp_path):
    def stored(name):
        (tmp_path / "results").write_text(name * 50_000)
        audits.finish(database, id := create(database, 1), {}, {"results.jsonl": tmp_path / "results"})
        return id

    def gone(id, name):
        audits.delete(database, id)
        # In another process: closing one of the files in this one would drop SQLite's locks on it.
        return subprocess.run(["grep", "-rqF", name, tmp_path / "data"]).returncode == 1

    database, names = open_database(tmp_path / "data"), [f"<applicant {number}>" for number in range(24)]
    ids = [stored(name) for name in names]
    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(gone, ids, names))


def test_a_database_too_large_to_rebuild_is_warned_of(tmp_path, monkeypatch, caplog):
    database = open_database(tmp_path)
    assert audits.delete(database, create(database, 1)) and not caplog.text
    monkeypatch.setattr("surefoot_service.store.database.MAX_REBUILT_BYTES", 0)
    assert audits.delete(database, create(database, 1)) and "vacuumed" in caplog.text


def test_a_reader_that_keeps_deleted_data_on_disk_is_warned_of(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("surefoot_service.store.database.BUSY_SECONDS", 0)
    database = open_database(tmp_path)
    id = create(database, 1)
    with closing(sqlite3.connect(tmp_path / "surefoot.db")) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM audits").fetchall()
        assert audits.delete(database, id)
    assert "deleted data stays" in caplog.text
    with database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA busy_timeout").scalar() == 30_000


def test_a_full_sqlite_file_is_recognised_and_stays_sound(tmp_path):
    database = open_database(tmp_path)
    id = create(database, 2)
    audits.record(database, id, 1, {"id": 1}, {})
    database.dispose()
    sa.event.listen(database, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(sa.exc.OperationalError) as failure:
        audits.record(database, id, 2, {"value": 4711}, {"proof": random.Random(0).randbytes(10**5).hex()})
    assert is_disk_full(failure.value)
    assert "parameters hidden" in str(failure.value)
    assert audits.get(database, id).done == 1
    assert audits.pending(database, id) == [(2, {"row": 2})]
