"""What a request gets when its worker misbehaves."""

import asyncio
from dataclasses import replace

import pytest
from starlette.requests import ClientDisconnect, Request

from surefoot.errors import InputError
from surefoot.jobs.options import Options
from surefoot.run.pool import Busy, Pool
from surefoot_service.api.context import Context
from surefoot_service.api.problems import as_problem
from surefoot_service.work.catalog import Catalog, ModelFiles
from tests.run import chores
from tests.run.errands import Errand, Stuck, in_seconds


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
        for fate, reason in [(chores.hang, "ran out of time"), (chores.crash, "the worker process died")]:
            job = Stuck(fate=fate, id=7, delta=0.1, options=Options(0.1))
            result = await service.answer(job, [ModelFiles(lender_file)])
            assert (
                result.items() >= {"id": 7, "verdict": "unknown", "delta": 0.1}.items() and reason in result["reason"]
            )

    with_service(tmp_path, scenario)


def test_a_client_that_goes_frees_its_worker(tmp_path, lender_file):
    async def scenario(service):
        async def receive():
            while not service.pool.busy:
                await asyncio.sleep(0.01)
            return {"type": "http.disconnect"}

        job = Stuck(fate=chores.hang, delta=0.1, options=Options(600))
        with pytest.raises(ClientDisconnect):
            await replace(service, request=Request({"type": "http"}, receive)).answer(job, [ModelFiles(lender_file)])
        await service.read(chores.nothing, field="model")

    with_service(tmp_path, scenario)


def test_an_upload_is_not_kept_if_its_client_went_while_it_was_read(tmp_path):
    async def scenario(service):
        async def receive():
            return {"type": "http.disconnect"}

        left = replace(service, request=Request({"type": "http"}, receive))
        with pytest.raises(ClientDisconnect):
            await left.unless_withdrawn(asyncio.sleep(0))

    with_service(tmp_path, scenario)


def test_waiting_counts_against_the_timeout_and_a_full_queue_is_a_429(tmp_path, lender_file):
    async def scenario(service):
        def ask():
            return service.answer(Errand(item="seconds", options=Options(100)), [ModelFiles(lender_file)], in_seconds)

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
