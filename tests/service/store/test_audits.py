import random
from concurrent.futures import ThreadPoolExecutor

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
