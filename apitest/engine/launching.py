"""Starting processes for pebble: forked from a server that has the frameworks loaded, or spawned for a card.

It imports only the standard library, so that the server can be started before anything else is loaded.
"""

import array
import fcntl
import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import sys
import tempfile
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import forkserver, resource_tracker, spawn
from pathlib import Path
from types import ModuleType
from typing import Any

from apitest.core.settings import Settings
from apitest.engine.environment import SETTINGS_VARIABLE, can_fork, worker_environment

START_SECONDS = 300
# The server listens on a socket under the temporary folder, and a socket's path must be short.
_LONGEST_TEMPORARY_PATH = 70


class _Server:
    """multiprocessing has one fork server for the whole process, and no public way to stop it."""

    # Also held while the coordinator's environment is on loan to a starting process.
    lock = threading.Lock()
    preloaded: Settings | None = None
    handle: Any = forkserver._forkserver

    @classmethod
    def ensure_running(cls, settings: Settings) -> None:
        if cls.preloaded not in (None, settings):
            cls.kill()
            with suppress(OSError):
                cls.handle._stop()
        cls.preloaded = settings
        forkserver.set_forkserver_preload(["apitest.engine.preload"])
        usual = tempfile.gettempdir()
        try:
            if len(usual) > _LONGEST_TEMPORARY_PATH:
                tempfile.tempdir = "/tmp"
            forkserver.ensure_running()
        finally:
            tempfile.tempdir = usual

    @classmethod
    def kill(cls) -> None:
        if pid := cls.handle._forkserver_pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class Launcher:
    """What pebble takes as its multiprocessing context."""

    def __init__(self, settings: Settings, pinning: dict[str, str] | None = None, wrapper: Path | None = None) -> None:
        """`wrapper` is a program that stands in for the interpreter."""
        self.forks = can_fork(settings)
        self._context: Any = multiprocessing.get_context("forkserver" if self.forks else "spawn")
        self.Pipe, self.RLock = self._context.Pipe, self._context.RLock
        first_mode = next(iter(settings.preloaded_modes), settings.mode)
        # Without what no import depends on, so that one server does for runs that differ only in that.
        self._preloaded = replace(settings, mode=first_mode, explain=False, seed=0, tolerances={})
        self._environment = worker_environment(settings) | (pinning or {})
        self._environment[SETTINGS_VARIABLE] = pickle.dumps(self._preloaded).hex()
        # Workers then import what the coordinator would, whatever lies in the working folder.
        self._environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONSAFEPATH": "1"}
        self._wrapper = wrapper
        self._is_cancelled = self._is_waiting_for_server = False

    def Process(self, **keywords: Any) -> "Child":
        return Child(self, self._context.Process(**keywords))

    def start_server(self) -> None:
        """Returns at once; the server goes on importing."""
        if self.forks:
            with self._lending_environment():
                _Server.ensure_running(self._preloaded)

    def start(self, process: Any) -> None:
        with self._lending_environment(), _hiding_main():
            if self.forks:
                self._fork(process)
            else:
                self._spawn(process)
            # Its `Child` alone reads its exit status: of two threads that try, one gets a wrong one.
            multiprocessing.process._children.discard(process)  # type: ignore[attr-defined]

    def cancel(self) -> None:
        """From another thread: ends a wait for the server's imports."""
        self._is_cancelled = True
        if self._is_waiting_for_server:
            _Server.kill()

    def _fork(self, process: Any) -> None:
        alarm = threading.Timer(START_SECONDS, _Server.kill)
        self._is_waiting_for_server = True
        try:
            _Server.ensure_running(self._preloaded)
            if self._is_cancelled:
                raise InterruptedError
            alarm.start()
            process.start()
        except (EOFError, ConnectionError):
            if alarm.finished.wait(0.1):
                raise TimeoutError(f"importing the frameworks took over {START_SECONDS} s") from None
            raise
        finally:
            alarm.cancel()
            self._is_waiting_for_server = False

    def _spawn(self, process: Any) -> None:
        interpreter = os.fsdecode(spawn.get_executable())
        try:
            spawn.set_executable(str(self._wrapper or interpreter))
            process.start()
        finally:
            spawn.set_executable(interpreter)

    @contextmanager
    def _lending_environment(self) -> Iterator[None]:
        """multiprocessing gives a process the coordinator's environment and signal mask, and takes no other."""
        with _Server.lock:
            resource_tracker.ensure_running()
            before = {name: os.environ.get(name) for name in self._environment}
            # Ctrl-C is for the coordinator alone, even while a new interpreter is starting.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                os.environ.update(self._environment)
                yield
            finally:
                for name, value in before.items():
                    if value is None:
                        os.environ.pop(name, None)
                    else:
                        os.environ[name] = value
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Child:
    """A process as pebble uses one. A thread waits for its end, and then ends whatever it started."""

    def __init__(self, launcher: Launcher, process: Any) -> None:
        self._launcher = launcher
        self._process = process
        self._ended = threading.Event()
        self.daemon = False
        self.pid = 0
        # The worker's own id, which differs from `pid` under a wrapper.
        self.group: int | None = None
        self.exitcode: int | None = None
        self.on_exit: Callable[[], None] = lambda: None

    def start(self) -> None:
        self._launcher.start(self._process)
        self.pid = self._process.pid
        threading.Thread(target=self._await_exit, daemon=True).start()

    def is_alive(self) -> bool:
        return not self._ended.is_set()

    def terminate(self) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def join(self, timeout: float | None = None) -> None:
        self._ended.wait(timeout)

    def _await_exit(self) -> None:
        has_lost_its_server = self._launcher.forks and not _await_bytes(self._process.sentinel)
        self._process.join()
        self.exitcode = -signal.SIGKILL if has_lost_its_server else self._process.exitcode
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.group or self.pid, signal.SIGKILL)
        self._process.close()
        self._ended.set()
        self.on_exit()


@contextmanager
def _hiding_main() -> Iterator[None]:
    """multiprocessing would have each worker run the coordinator's script, of which no task needs anything."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _await_bytes(pipe: int) -> bool:
    """False if the pipe closes with nothing in it."""
    multiprocessing.connection.wait([pipe])
    count = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, count)
    return count[0] > 0


def start_early(settings: Settings) -> None:
    """Lets the frameworks load while the coordinator does its own imports and counting."""
    Launcher(settings).start_server()
