import asyncio

from surefoot_service.jobs import auditing
from surefoot_service.jobs.catalog import ModelRef
from surefoot_service.jobs.pool import ATTEMPTS, Pool
from surefoot_service.jobs.rows import Rows
from tests.service.jobs import chores
from tests.service.lender import FEATURES, audit_files


def test_a_row_that_keeps_killing_its_worker_is_unknown(tmp_path, lender_file, monkeypatch):
    (tmp_path / "features.toml").write_text(FEATURES)
    (tmp_path / "plans.csv").write_text(audit_files(1)["explanations"][1])
    model, items = ModelRef(lender_file, tmp_path / "features.toml"), tmp_path / "items.jsonl"
    settings, _ = auditing.read_inputs(model, {"explanations": tmp_path / "plans.csv"}, {"delta": 0.02}, items, 1)
    monkeypatch.setattr(auditing, "audit_row", chores.crash)
    monkeypatch.setattr(auditing, "prepare", chores.nothing)
    pool = Pool("test", 1, chores.nothing)

    async def run():
        try:
            async with Rows(pool, model, settings).runner(scheduler=None) as runner:
                return await runner.run(next(auditing.read_lines(items)))
        finally:
            await pool.stop()

    result = asyncio.run(run())["result"]
    assert (str(result["id"]), result["verdict"], pool.replaced) == ("0", "unknown", ATTEMPTS)
    assert "died" in result["reason"]
