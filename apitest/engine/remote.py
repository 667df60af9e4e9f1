"""An object in a worker process, whose methods the coordinator calls.

pebble runs a supervisor, which forks the worker and returns its exit status. Asking multiprocessing for the status
would not do: it gives 255 to one of two threads that ask at once, and starting any process is such a question.
"""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
from pebble import concurrent

from apitest.engine.launching import Launcher
from apitest.system.parent_death import become_worker, dying_with_the_parent

# A process inside a driver that has failed may be beyond SIGKILL.
_DYING_SECONDS = 30


class WorkerDied(Exception):
    def __init__(self, exit_code: int) -> None:
        # Negative for a signal.
        self.exit_code = exit_code


class Remote:
    """The first answer comes unasked, and is for `pid`. The first call makes the object, and the others are on it."""

    def __init__(self, launcher: Launcher, wrapper: Sequence[str], log: Path) -> None:
        """`wrapper` is a command under which the worker's interpreter is to run. What that prints goes to `log`."""
        self.pid = 0
        self._connection, theirs = multiprocessing.Pipe()
        with theirs, launcher.starting() as context:
            # pebble's documentation and code call it `context`, and its type hints `mp_context`.
            in_a_process = concurrent.process(context=context)  # type: ignore[call-overload]
            self._exit: Future[int] = in_a_process(_supervise)(theirs, wrapper, log)

    def call(self, function: Callable[..., object], *args: object) -> None:
        # If the worker is dead, the answer says so.
        with suppress(ConnectionError):
            self._connection.send((function, args))

    def poll(self, seconds: float) -> bool:
        """Whether `answer` need not wait."""
        # A child of the worker can hold the connection open after its death.
        return self._connection.poll(seconds) or self._exit.done() or not psutil.pid_exists(self.pid or os.getpid())

    def answer(self) -> Any:
        """What the latest call returned. Raises what it raised, or `WorkerDied`."""
        try:
            if not self._connection.poll():
                raise EOFError
            value, error, stack = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerDied(self.close()) from None
        if error is not None:
            raise error from ChildProcessError(stack)
        return value

    def kill(self) -> None:
        """With all that it has started. Any thread may call this."""
        if group := self.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)

    def close(self) -> int:
        """Ends the worker, and gives its exit code."""
        if not self._connection.closed:
            self.kill()
            self._connection.close()
            # One that is still starting ends when it finds the connection closed.
            wait([self._exit], _DYING_SECONDS if self.pid else 0)
            self.pid = 0
        # The kernel kills a worker whose supervisor is lost.
        return self._exit.result() if self._exit.done() and not self._exit.exception() else -signal.SIGKILL


def _supervise(connection: Connection, wrapper: Sequence[str], log: Path) -> int:
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if pid := os.fork():
        connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        coordinator = multiprocessing.parent_process()
        assert coordinator is not None
        with dying_with_the_parent():
            if wrapper:
                descriptors = connection.fileno(), coordinator.sentinel
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, True)
                os.execv(wrapper[0], [*wrapper, sys.executable, "-m", __name__, *map(str, descriptors)])
            _serve(connection, coordinator.sentinel)
    finally:
        os._exit(1)


def _serve(connection: Connection, coordinator_pipe: int) -> None:
    become_worker(coordinator_pipe)
    # A daemon may start no process, and Paddle's data loader does.
    multiprocessing.current_process().daemon = False
    connection.send((os.getpid(), None, ""))
    instance = None
    while True:
        value = None
        try:
            function, args = connection.recv()
            if instance is None:
                instance = function(*args)
            else:
                value = function(instance, *args)
            connection.send((value, None, ""))
        except BaseException as error:
            # If the coordinator has closed the connection, this fails too, and ends the worker.
            connection.send((None, error, traceback.format_exc()))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
