"""An object in a worker process, whose methods the coordinator calls.

pebble runs a supervisor, which forks a slot's workers one after another and reports how each ended. Asking
multiprocessing for the status would not do: it gives 255 to one of two threads that ask at once, and starting any
process is such a question.
"""

import multiprocessing
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from pebble import concurrent

from apitest.engine.launching import Launcher
from apitest.system.parent_death import become_worker, dying_with_the_parent

# A process inside a driver that has failed may be beyond SIGKILL.
_DYING_SECONDS = 30
_MESSAGE_BYTES = 16


class WorkerDied(Exception):
    def __init__(self, exit_code: int) -> None:
        # Negative for a signal.
        self.exit_code = exit_code


def start_supervisor(launcher: Launcher, wrapper: Sequence[str], log: Path) -> socket.socket:
    """It ends when the socket is closed. Workers run under the command `wrapper`, which prints to `log`."""
    ours, theirs = socket.socketpair()
    with theirs, launcher.starting() as context:
        # pebble's documentation and code call it `context`, and its type hints `mp_context`.
        in_a_process = concurrent.process(context=context)  # type: ignore[call-overload]
        in_a_process(_supervise)(theirs, wrapper, log)
    return ours


class Remote:
    """The first answer comes unasked, and is for `pid`. The first call makes the object, and the others are on it."""

    def __init__(self, supervisor: socket.socket) -> None:
        self.pid = 0
        self._supervisor = supervisor
        # The kernel kills a worker whose supervisor is lost.
        self._exit_code: int = -signal.SIGKILL
        self._connection, theirs = multiprocessing.Pipe()
        # If the supervisor is lost, the answer says so.
        with theirs, suppress(ConnectionError):
            socket.send_fds(supervisor, [b"fork"], [theirs.fileno()])

    def call(self, function: Callable[..., object], *args: object) -> None:
        # If the worker is dead, the answer says so.
        with suppress(ConnectionError):
            self._connection.send((function, args))

    def poll(self, seconds: float) -> bool:
        """Whether `answer` need not wait."""
        # A child of the worker can hold the connection open after its death.
        return bool(wait([self._connection, self._supervisor], seconds))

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
        """Ends the worker, and gives its exit code. A supervisor that does not report it is closed too."""
        if not self._connection.closed:
            self.kill()
            self._connection.close()
            report = b""
            with suppress(ConnectionError):
                # One that is still starting ends when it finds the connection closed.
                if wait([self._supervisor], _DYING_SECONDS if self.pid else 0):
                    report = self._supervisor.recv(_MESSAGE_BYTES)
            if report:
                self._exit_code = int(report)
            else:
                self._supervisor.close()
            self.pid = 0
        return self._exit_code


def _supervise(coordinator: socket.socket, wrapper: Sequence[str], log: Path) -> None:
    while descriptors := socket.recv_fds(coordinator, _MESSAGE_BYTES, 1)[1]:
        with Connection(descriptors[0]) as connection:
            if not (pid := os.fork()):
                try:
                    coordinator.close()
                    _work(connection, wrapper, log)
                finally:
                    os._exit(1)
        coordinator.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _work(connection: Connection, wrapper: Sequence[str], log: Path) -> None:
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    coordinator = multiprocessing.parent_process()
    assert coordinator is not None
    with dying_with_the_parent():
        if wrapper:
            descriptors = connection.fileno(), coordinator.sentinel
            for descriptor in descriptors:
                os.set_inheritable(descriptor, True)
            os.execv(wrapper[0], [*wrapper, sys.executable, "-m", __name__, *map(str, descriptors)])
        _serve(connection, coordinator.sentinel)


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
