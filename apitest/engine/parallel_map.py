"""Running a function over many items in workers, for jobs other than checking cases."""

import importlib
import math
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, TimeoutError
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

import pebble

from apitest.core.errors import IncompleteError
from apitest.core.settings import Settings
from apitest.engine.deaths import FATAL_SIGNALS
from apitest.engine.launching import Launcher
from apitest.engine.resources import available_memory, data_size, default_workers, limit_data
from apitest.system.parent_death import become_disposable


def parallel_map(
    task: str, items: Sequence[Any], *, preload: str, chunk: int = 50, seconds: float = 120, fresh: bool = False
) -> Iterator[Any]:
    """Yields what `task`, written `module:function`, returns for each chunk of the items, in order.

    A chunk that kills or hangs its worker is halved until the item at fault is alone, and that one is left out.
    `preload` is the mode whose frameworks the task needs. With `fresh`, each chunk gets a new process.
    """
    workers = max(1, min(default_workers(), math.ceil(len(items) / chunk)))
    budget = available_memory() // (2 * workers)
    context: Any = Launcher(Settings(preload))
    with _polling_often(), pebble.ProcessPool(workers, int(fresh), become_disposable, context=context) as pool:

        def submit(part: Sequence[Any]) -> "tuple[Sequence[Any], Future[Any]]":
            return part, pool.schedule(_perform, (task, list(part), budget), timeout=seconds)

        waiting = [submit(items[start : start + chunk]) for start in range(0, len(items), chunk)][::-1]
        try:
            while waiting:
                part, future = waiting.pop()
                try:
                    yield future.result()
                except (pebble.ProcessExpired, TimeoutError):
                    if len(part) > 1:
                        waiting += [submit(part[len(part) // 2 :]), submit(part[: len(part) // 2])]
        except BrokenProcessPool as error:
            raise IncompleteError(f"the workers stopped: {error}") from error
        finally:
            pool.stop()


@contextmanager
def _polling_often() -> Iterator[None]:
    """pebble notices deaths at this pace, and its default would dominate the cost of a restart."""
    usual, pebble.CONSTS.sleep_unit = pebble.CONSTS.sleep_unit, 0.01
    try:
        yield
    finally:
        pebble.CONSTS.sleep_unit = usual


def _perform(task: str, items: list[Any], memory_budget: int) -> Any:
    module, _, function = task.partition(":")
    perform = getattr(importlib.import_module(module), function)
    limit_data(data_size() + memory_budget)
    # No stack is wanted here, and Paddle's handler can hang.
    for number in FATAL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    return perform(items)


run_errands = parallel_map
