"""Running a function over many items in the pool's workers, for jobs other than checking cases."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from apitest.core.settings import Capacity, Settings
from apitest.core.wording import render
from apitest.engine.deaths import Death
from apitest.engine.pool import open_pool
from apitest.engine.worker_slot import WorkerSlot

T = TypeVar("T")

_LONGEST_ITEM_SHOWN = 200


def _warn(item: object, cause: str) -> None:
    shown = " ".join(str(item).split())[:_LONGEST_ITEM_SHOWN]
    print(f"apitest: left out, since it ends its worker ({cause}): {shown}", file=sys.stderr)


def parallel_map(
    task: str,
    items: Sequence[T],
    *,
    preload: str,
    chunk: int = 50,
    seconds: float = 120,
    fresh: bool = False,
    on_death: Callable[[T, str], None] = _warn,
) -> Iterator[Any]:
    """Yields what `task`, written `module:function`, returns for each chunk of the items, in order.

    A chunk that kills its worker, or takes over `seconds`, is halved until the item at fault is alone. `on_death` gets
    that item and the cause. `preload` is the mode whose frameworks the task needs. With `fresh`, each chunk gets a new
    process.
    """
    chunks = [list(items[start : start + chunk]) for start in range(0, len(items), chunk)]
    with open_pool(Settings(preload), Capacity(), len(chunks)) as pool:

        def submit(part: list[T]) -> "tuple[list[T], Future[Any]]":
            def apply(slot: WorkerSlot) -> Any:
                if fresh:
                    slot.process.retire()
                host = slot.resources.host
                return slot.process.apply(task, part, host.grant(host.share), seconds)

            return part, pool.submit(apply)

        waiting = deque(map(submit, chunks))
        while waiting:
            part, future = waiting.popleft()
            answer = future.result()
            if not isinstance(answer, Death):
                yield answer
            elif len(part) == 1:
                on_death(part[0], render(answer.reason(seconds)))
            else:
                waiting.extendleft([submit(part[len(part) // 2 :]), submit(part[: len(part) // 2])])
