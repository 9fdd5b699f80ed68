import asyncio
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from surefoot.errors import InputError
from surefoot.run.logs import whereabouts
from surefoot.run.pool import Busy, Overran, Pool, WorkerLost
from surefoot.run.worker import TaskFailed
from tests.run import chores
from tests.service.waiting import has_ended, wait_for


def with_pool(scenario, size=1, queue=8, warm_up=chores.nothing):
    async def run():
        pool = Pool("test", size, warm_up, queue)
        try:
            return await asyncio.wait_for(scenario(pool), 60)
        finally:
            await pool.stop()

    return asyncio.run(run())


async def call(pool, function, *arguments, limit=30, patience=None):
    async with pool.lease(patience=patience) as lease:
        return await lease.worker.call(function, *arguments, limit=limit)


def test_a_worker_is_another_process_that_is_reused_and_ends_with_the_pool():
    async def scenario(pool):
        assert await call(pool, chores.chatter) == "answer"
        return await call(pool, os.getpid), await call(pool, os.getpid)

    first, second = with_pool(scenario)
    assert first == second != os.getpid()
    assert has_ended(first)


def test_an_overrun_kills_the_worker_and_its_children_and_another_takes_its_place(tmp_path):
    async def scenario(pool):
        stuck = await call(pool, os.getpid)
        with pytest.raises(Overran):
            await call(pool, chores.hang_with_a_solver, tmp_path / "pid", limit=1)
        assert await call(pool, os.getpid) != stuck
        assert has_ended(stuck)

    with_pool(scenario)
    wait_for(lambda: has_ended(int((tmp_path / "pid").read_text())))


def test_a_worker_that_dies_in_a_call_fails_that_call_only():
    async def scenario(pool):
        lost, following = await asyncio.gather(call(pool, chores.crash), call(pool, abs, -3), return_exceptions=True)
        assert (type(lost), following, pool.busy, pool.waiting) == (WorkerLost, 3, 0, 0)

    with_pool(scenario)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_died_or_froze_while_idle_fails_no_call(fate):
    async def scenario(pool):
        os.kill(await call(pool, os.getpid), fate)
        assert await call(pool, abs, -3) == 3

    with_pool(scenario)


def test_a_cancelled_call_leaves_no_stale_reply_for_the_next():
    async def scenario(pool):
        await pool.warmed()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call(pool, time.sleep, 0.5), 0.1)
        assert await call(pool, abs, -3) == 3

    with_pool(scenario)


def test_warming_up_and_preparing_count_against_no_deadline():
    async def scenario(pool):
        async with pool.lease(partial(time.sleep, 0.5), patience=0.3) as lease:
            assert lease.waited < 0.3

    with_pool(scenario, warm_up=chores.slow_warm_up)


def test_callers_are_served_in_turn_and_those_beyond_the_queue_are_refused():
    served = []

    async def queue_up(pool, number):
        served.append(await call(pool, abs, number))

    async def scenario(pool):
        async with pool.lease():
            with pytest.raises(Busy):
                await call(pool, abs, 0, patience=0.05)
            waiting = [asyncio.create_task(queue_up(pool, number)) for number in range(3)]
            await asyncio.sleep(0.05)
            with pytest.raises(Busy):
                await call(pool, abs, 0)
        await asyncio.gather(*waiting)

    with_pool(scenario, queue=3)
    assert served == [0, 1, 2]


def test_bad_input_keeps_its_message_and_any_other_error_loses_it():
    async def scenario(pool):
        with pytest.raises(InputError, match="age is missing") as refusal:
            await call(pool, chores.refuse)
        with pytest.raises(TaskFailed) as failure:
            await call(pool, chores.fail, "income 48213")
        assert refusal.value.field == "age"
        assert pool.replaced == 0
        return repr((failure.value, whereabouts(failure.value)))

    logged = with_pool(scenario)
    assert "KeyError" in logged and "in fail" in logged and "48213" not in logged


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker notices only between calls into C")
def test_a_worker_that_holds_the_gil_dies_with_its_killed_owner():
    program = """if True:
        import asyncio
        from surefoot.run.pool import Pool
        from tests.run import chores

        async def main():
            async with Pool("test", 1, chores.nothing).lease() as lease:
                asyncio.get_running_loop().call_later(0.3, lambda: print(lease.worker.process.pid, flush=True))
                await lease.worker.call(chores.hang, limit=600)

        asyncio.run(main())"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, env=environment) as owner:
        worker = int(owner.stdout.readline())
        assert psutil.Process(worker).ppid() == owner.pid
        owner.kill()
    wait_for(lambda: has_ended(worker), seconds=10)


def test_a_pool_stops_while_a_call_is_under_way():
    async def scenario(pool):
        async with pool.lease() as lease:
            running = asyncio.create_task(lease.worker.call(chores.hang, limit=30))
            await asyncio.sleep(0.1)
            await pool.stop()
            with pytest.raises(WorkerLost):
                await running
        assert (pool.ready, pool.replaced) == (0, 0)

    with_pool(scenario)


@pytest.mark.parametrize("turns", range(1, 6))
def test_a_cancelled_call_is_cancelled_however_far_it_got(turns):
    async def scenario(pool):
        await pool.warmed()
        running = asyncio.create_task(call(pool, time.sleep, 0.2))
        for _ in range(turns):
            await asyncio.sleep(0)
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()

    with_pool(scenario)
