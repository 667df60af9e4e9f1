"""Counting the kernel launches of a user's script from inside it. It needs only the standard library."""

import _thread
import atexit
import importlib
import importlib.abc
import importlib.machinery
import json
import multiprocessing.util
import os
import signal
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

FORMAT_VERSION = 1
# The profiler keeps every event until it is stopped.
_SECONDS_BETWEEN_READINGS = 1.0
# Never sent: it only names the handler that the main thread is asked to run.
_UNUSED_SIGNAL = signal.SIGIO


@dataclass
class ScriptLaunches:
    kernels: Counter[str] = field(default_factory=Counter)
    # The versions of Paddle that the script's processes loaded.
    versions: set[str] = field(default_factory=set)
    # Why the counts may be short.
    gaps: set[str] = field(default_factory=set)


def read_launches(folder: Path) -> ScriptLaunches:
    total = ScriptLaunches()
    for path in folder.glob("*.json"):
        own = json.loads(path.read_bytes())
        total.kernels.update(own["kernels"])
        total.versions.add(own["paddle"])
        total.gaps.update(filter(None, [own["gap"]]))
    return total


def count_into(folder: str) -> None:
    """From when this process imports Paddle. Each process writes a file of its own."""
    sys.meta_path.insert(0, _AfterImport(Path(folder)))


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, folder: Path) -> None:
        self._folder, self._is_searching = folder, False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        # The tracer's finder asks all the others in turn, as this one does.
        if name != "paddle" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in sys.meta_path)), None)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_count(module: ModuleType) -> None:
                execute(module)
                _Count(self._folder, module).install()

            loader.exec_module = execute_and_count
        return spec


class _Count:
    def __init__(self, folder: Path, paddle: Any) -> None:
        self._folder, self._paddle = folder, paddle
        self._new_counter = importlib.import_module("apitest.backends.paddle.launches").LaunchCounter
        self._counter: Any = None
        self._lock = threading.Lock()
        self._begin("a process of the script ended abruptly, before its last kernel launches were counted")

    def install(self) -> None:
        atexit.register(self._finish)
        os.register_at_fork(after_in_child=self._after_fork)
        # The children of `multiprocessing` skip `atexit`.
        multiprocessing.util.register_after_fork(
            self, lambda _: multiprocessing.util.Finalize(None, self._finish, exitpriority=0)
        )
        profiler = self._paddle.profiler.Profiler
        construct = profiler.__init__

        def give_way(*args: Any, **kwargs: Any) -> None:
            self._finish("the script uses Paddle's profiler itself, so its later kernel launches were not counted")
            construct(*args, **kwargs)

        profiler.__init__ = give_way
        # Only the main thread may set a handler.
        with suppress(ValueError):
            signal.signal(_UNUSED_SIGNAL, self._take_reading)
            threading.Thread(target=self._ask_for_readings, daemon=True).start()

    def _begin(self, gap: str) -> None:
        """`gap` is what stands in the file if the count is never finished."""
        self._path, self._kernels = self._folder / f"{uuid.uuid4().hex}.json", Counter[str]()
        self._gap, self._counter = gap, self._new_counter()
        self._write()

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
        if self._counter is not None:
            # Those are the parent's launches. A data loader's workers are ended abruptly as a matter of course.
            self._counter.stop()
            self._begin("")
            threading.Thread(target=self._ask_for_readings, daemon=True).start()

    def _ask_for_readings(self) -> None:
        """The main thread takes them, since it must not be inside a kernel meanwhile."""
        while self._counter is not None and signal.getsignal(_UNUSED_SIGNAL) == self._take_reading:
            _thread.interrupt_main(_UNUSED_SIGNAL)
            time.sleep(_SECONDS_BETWEEN_READINGS)

    def _take_reading(self, *_: object) -> None:
        if self._lock.acquire(blocking=False):
            try:
                if self._counter is not None:
                    self._kernels.update(self._counter.stop())
                    self._counter = self._new_counter()
                    self._write()
            finally:
                self._lock.release()

    def _finish(self, gap: str = "") -> None:
        with self._lock:
            if self._counter is not None:
                self._kernels.update(self._counter.stop())
                self._gap, self._counter = gap, None
                self._write()

    def _write(self) -> None:
        facts = {
            "version": FORMAT_VERSION,
            "paddle": self._paddle.__version__,
            "kernels": self._kernels,
            "gap": self._gap,
        }
        # The script goes on, and the file keeps saying that it is short.
        with suppress(OSError):
            partial = self._path.with_suffix(".partial")
            partial.write_text(json.dumps(facts))
            partial.replace(self._path)
