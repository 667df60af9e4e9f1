"""Calling functions in one process, which has a pebble pool to itself.

Workers of one pool share a lock, which a killed one can take with it.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import pebble

from apitest.engine.launching import Child, Launcher

T = TypeVar("T")

# A process inside a driver that has failed may be beyond SIGKILL.
_DYING_SECONDS = 30


class _NoLock:
    """A lone worker needs none, and a real one is a named semaphore, of which a killed run leaves a warning."""

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        return True

    def release(self) -> None:
        pass


class Remote:
    """pebble polls for a death, and takes exit status 0 for a hang. Here a result or any exit sets `news` at once."""

    def __init__(self, launcher: Launcher, news: threading.Event) -> None:
        self._launcher = launcher
        self._news = news
        self.Pipe, self.RLock = launcher.Pipe, _NoLock
        self.child: Child | None = None
        context: Any = self
        self._pool = pebble.ProcessPool(max_workers=1, context=context)

    def Process(self, **keywords: Any) -> Child:
        if self.child is not None:
            raise ChildProcessError("the lane decides when and where a worker is replaced")
        self.child = self._launcher.Process(**keywords)
        self.child.on_exit = self._news.set
        return self.child

    @property
    def is_alive(self) -> bool:
        return self.child is not None and self.child.is_alive()

    def call(self, task: Callable[..., T], *args: Any) -> "Future[T]":
        """The first call starts the process. Raises `BrokenProcessPool` if there is none to be had."""
        try:
            future: Future[T] = self._pool.schedule(task, args)
        except RuntimeError as error:
            raise BrokenProcessPool from error.__cause__
        future.add_done_callback(lambda _: self._news.set())
        return future

    def kill(self) -> None:
        if self.child is not None and self.child.pid:
            self.child.terminate()

    def close(self) -> None:
        self._pool.stop()
        self.kill()
        if self.child is not None and self.child.pid:
            self.child.join(_DYING_SECONDS)
        # pebble's threads take a round of their polling to end, and nothing need wait for that.
        threading.Thread(target=self._pool.join, daemon=True).start()


def has_answer(future: "Future[Any]") -> bool:
    """Whether the task returned or raised, rather than lost its process."""
    return future.done() and not isinstance(future.exception(), (pebble.ProcessExpired, BrokenProcessPool))
