"""What a request gets when its worker misbehaves."""

import asyncio

import pytest

from surefoot.errors import InputError
from surefoot_service.api.context import Context
from surefoot_service.api.problems import as_problem
from surefoot_service.jobs.catalog import Catalog, ModelRef
from surefoot_service.jobs.pool import Busy, Pool
from tests.service.jobs import chores


def with_service(tmp_path, scenario):
    async def run():
        service = Context(None, Catalog(None, tmp_path), Pool("test", 1, chores.nothing, queue=1), None)
        try:
            await scenario(service)
        finally:
            await service.pool.stop()

    asyncio.run(run())


def test_a_solver_that_overruns_or_dies_gives_unknown(tmp_path, lender_file):
    async def scenario(service):
        for task, reason in [(chores.hang, "ran out of time"), (chores.crash, "the worker process died")]:
            result = await service.solve(task, ModelRef(lender_file), timeout=0.1, unknown={"verdict": "unknown"}, id=7)
            assert result.items() >= {"id": 7, "verdict": "unknown", "reason": reason}.items()

    with_service(tmp_path, scenario)


def test_waiting_counts_against_the_timeout_and_a_full_queue_is_a_429(tmp_path, lender_file):
    async def scenario(service):
        def ask():
            return service.solve(chores.time_given, ModelRef(lender_file), timeout=100, unknown={})

        async with service.pool.lease():
            queued = asyncio.create_task(ask())
            await asyncio.sleep(0.3)
            with pytest.raises(Busy) as refusal:
                await ask()
        assert 50 <= (await queued)["seconds"] <= 99.8
        response = as_problem(refusal.value).response()
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")

    with_service(tmp_path, scenario)


def test_an_upload_that_crashes_the_parser_is_bad_input(tmp_path):
    async def scenario(service):
        with pytest.raises(InputError, match="crashed the parser") as refusal:
            await service.read(chores.crash, field="onnx")
        assert refusal.value.field == "onnx"
        assert await service.read(abs, -3, field="onnx") == 3

    with_service(tmp_path, scenario)
