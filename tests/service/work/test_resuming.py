"""What the auditor makes of an unfinished audit that it finds in the database."""

import asyncio
import shutil

import pytest
import sqlalchemy as sa

from surefoot.jobs.audit.settings import AuditSettings
from surefoot.run.pool import Pool
from surefoot_service.store import audits
from surefoot_service.store.database import open_database
from surefoot_service.work import auditing
from surefoot_service.work.auditor import Auditor
from surefoot_service.work.catalog import Catalog, ModelFiles
from tests.service.lender import FEATURES, audit_files, save_lender


class InProcess(Pool):
    """A pool without workers."""

    size = 1

    def __init__(self):
        pass

    def start(self):
        pass

    async def persist(self, function, *arguments, **_):
        return function(*arguments)


@pytest.fixture
def bundled(tmp_path, lender_file, monkeypatch):
    """The files behind the name `heloc`."""
    files = shutil.copy(lender_file, tmp_path / "model.onnx"), tmp_path / "features.toml"
    files[1].write_text(FEATURES)
    monkeypatch.setattr("surefoot_service.work.catalog.locate", lambda _: files)
    return ModelFiles(*files)


@pytest.fixture
def resume(tmp_path, bundled):
    """Stores an audit. Calling the result runs it, with the inputs' hashes named `without` not on record."""
    (tmp_path / "plans.csv").write_text(audit_files(2)["explanations"][1])
    items, database = tmp_path / "items.jsonl", open_database(tmp_path)
    settings, inputs = auditing.read_inputs(
        [bundled], AuditSettings(delta=0), {"explanations": tmp_path / "plans.csv"}, None, items, 2
    )

    async def run(without=None):
        known = {role: file for role, file in inputs.items() if role != without}
        id = audits.create(database, "heloc", settings, known, auditing.read_lines(items)).id
        auditor = Auditor(database, Catalog(database, tmp_path), InProcess())
        await auditor.start()
        while auditor.unfinished:
            await asyncio.sleep(0.01)
        return audits.get(database, id)

    return lambda **options: asyncio.run(run(**options))


@pytest.mark.parametrize("changed", ["model", "features"])
def test_an_audit_does_not_go_on_with_other_files_under_its_models_name(resume, bundled, changed):
    if changed == "model":
        save_lender(bundled.onnx, cut_off=30.5)
    else:
        bundled.features.write_text(FEATURES.replace("[0, 100]", "[0, 200]"))
    audit = resume()
    assert (audit.state, audit.done) == ("failed", 0) and "has changed" in audit.error


def test_an_audit_stored_without_its_models_hash_goes_on(resume):
    assert resume(without="model").state == "done"


def test_a_swamped_database_is_waited_for(resume, monkeypatch):
    def record(*arguments):
        monkeypatch.setattr(audits, "record", really)
        raise sa.exc.TimeoutError

    really = audits.record
    monkeypatch.setattr(audits, "record", record)
    monkeypatch.setattr("surefoot_service.work.auditor.RETRY_SECONDS", 0)
    audit = resume()
    assert (audit.state, audit.done) == ("done", 2)
