import socket
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import count, islice

import distributed
import psutil
import pytest

from surefoot.claims.load import load_classifier
from surefoot.errors import InputError
from surefoot.jobs.options import Options
from surefoot.run.calls import BATCH_SECONDS
from surefoot.run.pool import Overran, WorkerLost
from surefoot.run.rows import ROWS_AHEAD, open_runner
from tests.run.errands import Errand

MODEL = load_classifier("maze")
WORKER_DIED, OVERRAN = WorkerLost.reason, Overran.reason


def mapped(items, workers=2, seconds=60, like=None, scheduler=None):
    with closing(open_runner([MODEL], Errand(item=like, options=Options(seconds)), workers, scheduler)) as runner:
        for number, (key, answer) in enumerate(runner.map(enumerate(Errand(item=item) for item in items))):
            assert key == number
            yield answer


@pytest.mark.parametrize("workers", [None, 1, 2])
def test_order_is_kept_behind_a_slow_row(workers):
    items = [0.3, *range(300)]
    assert list(mapped(items, workers, seconds=None)) == items


def test_an_endless_input_is_read_only_a_little_ahead_and_closing_ends_the_workers():
    numbers, before = count(), set(psutil.Process().children())
    with closing(mapped(numbers)) as answers:
        assert list(islice(answers, 10)) == list(range(10))
        assert next(numbers) <= 10 + 2 * ROWS_AHEAD
        assert len(set(psutil.Process().children()) - before) == 2
    assert set(psutil.Process().children()) <= before


def test_a_row_whose_worker_dies_is_tried_again(tmp_path):
    unlucky = tmp_path / "crashes the first time"
    assert list(mapped([1, "crash", unlucky, 2])) == [1, WORKER_DIED, unlucky, 2]


def test_an_overrun_costs_that_row():
    assert list(mapped([1, "hang", 2], workers=1, seconds=0)) == [1, OVERRAN, 2]


@pytest.mark.parametrize(("fault", "reason"), [("crash", WORKER_DIED), ("hang", OVERRAN)])
def test_a_fault_within_a_batch_costs_no_other_row(fault, reason):
    before, after = list(range(50)), list(range(50, 120))
    assert list(mapped([*before, fault, *after], workers=1, seconds=0)) == [*before, reason, *after]


def assert_faults_cost_one_row(**where):
    *before, refused, failed, classes, last = mapped([*range(50), "refuse", "fail", "classes", 7], **where)
    assert (before, classes, last) == (list(range(50)), MODEL.classes, 7)
    assert isinstance(refused, InputError) and refused.field == "age"
    assert "KeyError" in failed


@pytest.mark.parametrize("workers", [None, 1])
def test_bad_input_and_a_fault_of_our_own_each_cost_one_row(workers):
    assert_faults_cost_one_row(workers=workers)


def test_a_cluster_answers_alike():
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster:
        assert_faults_cost_one_row(workers=None, scheduler=cluster.scheduler_address)


def test_closing_does_not_wait_for_a_scheduler_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        runner = open_runner([MODEL], Errand(), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        with silent.accept()[0]:
            runner.close()
    assert isinstance(runner._ended.exception(), CancelledError)  # Waiting it out would have ended in an InputError.


def test_workers_are_stopped_where_there_are_no_process_groups(monkeypatch):
    monkeypatch.delattr("os.killpg")
    assert list(mapped([1, "hang", 2], workers=1, seconds=0)) == [1, OVERRAN, 2]


def test_rows_that_a_batch_had_no_time_for_are_answered_later():
    items = [*range(40), *[1.1 * BATCH_SECONDS] * 3, *range(70)]
    assert list(mapped(items, workers=1)) == items


def test_a_few_rows_are_spread_over_the_workers(tmp_path):
    pair = tmp_path / "one", tmp_path / "other"
    assert list(mapped([pair, pair[::-1]], seconds=20)) == ["met", "met"]


def test_a_worker_that_cannot_start_raises_its_error():
    with pytest.raises(InputError, match="age is missing"):
        list(mapped([1], like="cannot start"))
