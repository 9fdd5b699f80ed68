from contextlib import closing
from itertools import count, islice

import psutil
import pytest

from surefoot.errors import InputError
from surefoot_service.batch import BATCH_SECONDS, OVERRAN, ROWS_AHEAD, WORKER_DIED, map_rows
from tests.service import errands
from tests.service.jobs import chores


def mapped(items, workers=2, seconds=60, start=errands.start):
    return map_rows(start, items, workers=workers, seconds=seconds, lost=lambda item, reason: reason)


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


def test_an_error_within_a_batch_comes_after_the_rows_before_it():
    with closing(mapped([*range(50), "refuse", *range(70)], workers=1)) as answers:
        assert list(islice(answers, 50)) == list(range(50))
        with pytest.raises(InputError, match="age is missing"):
            next(answers)


def test_rows_that_a_batch_had_no_time_for_are_answered_later():
    items = [*range(40), *[1.1 * BATCH_SECONDS] * 3, *range(70)]
    assert list(mapped(items, workers=1)) == items


def test_a_few_rows_are_spread_over_the_workers(tmp_path):
    pair = tmp_path / "one", tmp_path / "other"
    assert list(mapped([pair, pair[::-1]], seconds=20)) == ["met", "met"]


def test_a_worker_that_cannot_start_raises_its_error():
    with pytest.raises(InputError, match="age is missing"):
        list(mapped([1], start=chores.refuse))
