"""Tasks other than cases, on the same workers."""

import multiprocessing
import os
import signal
import time

import pytest

from apitest.engine.parallel_map import parallel_map

TASK = "tests.engine.test_parallel_map:perform"


def perform(items):
    for item in items:
        if item == "segfault":
            signal.raise_signal(signal.SIGSEGV)
        elif item == "hang":
            time.sleep(1000)
        elif item == "raise":
            raise LookupError("the task's own error")
        elif item == "fork":
            multiprocessing.get_context("fork").Process(target=time.sleep, args=[0]).start()
        elif isinstance(item, int):
            os._exit(item)
    return os.getpid(), items


def test_the_caller_hears_of_each_item_that_ends_its_worker_and_the_others_are_done_in_order():
    deaths = {}
    items = ["a", "segfault", "b", "c", 0, "fork", 255, "d", "hang"]
    answers = parallel_map(TASK, items, preload="paddle-only", chunk=4, seconds=2, on_death=deaths.__setitem__)
    assert [item for _, part in answers for item in part] == ["a", "b", "c", "fork", "d"]
    assert deaths == {
        "segfault": "SIGSEGV",
        0: "the process exited with status 0",
        255: "the process exited with status 255",
        "hang": "no answer within 2 s",
    }


def test_a_death_is_printed_unless_the_caller_takes_it(capsys):
    assert list(parallel_map(TASK, ["segfault"], preload="paddle-only")) == []
    assert capsys.readouterr().err == "apitest: left out, since it ends its worker (SIGSEGV): segfault\n"


def test_each_fresh_chunk_has_a_process_of_its_own():
    assert len({pid for pid, _ in parallel_map(TASK, "abcdef", preload="paddle-only", chunk=1, fresh=True)}) == 6


def test_a_tasks_error_reaches_the_caller_with_its_stack():
    with pytest.raises(LookupError, match="own error") as caught:
        list(parallel_map(TASK, ["raise"], preload="paddle-only"))
    assert "in perform" in str(caught.value.__cause__)
