"""Running a task in a worker, inside a build."""

from typing import Any

from apitest.engine.pool import Pool
from apitest.engine.worker_slot import WorkerSlot

# For a whole model, unless --timeout says otherwise.
DEFAULT_SECONDS = 600


def in_worker(pool: Pool, task: str, argument: Any, seconds: float, is_fresh: bool = True) -> Any:
    """What `module:function` returns for `[argument]`, or a `Death`."""

    def apply(slot: WorkerSlot) -> Any:
        if is_fresh:
            slot.process.retire()
        # This kind of worker has the device ready.
        slot.process.start()
        host = slot.resources.host
        return slot.process.apply(f"apitest.{task}", [argument], host.grant(host.share), seconds)

    return pool.submit(apply).result()
