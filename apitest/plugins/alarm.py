"""In the helper: ending the process when a plug-in takes too long to load."""

import faulthandler
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

_COMPILERS = ("apitest.plugins.operators", "paddle.utils.cpp_extension")
_LIBRARIES = ("apitest", "paddle", "torch")
# How long after its start a plug-in may still be compiling operators, or importing those libraries.
_COMPILE_SECONDS, _IMPORT_SECONDS = 3600, 300
_POLL_SECONDS = 0.25


@contextmanager
def alarm(name: str, seconds: float, record: Path) -> Iterator[None]:
    """Meanwhile `record` has the name, and then the stack if the time ran out.

    faulthandler's timer needs no interpreter lock, so it also ends a hang in native code.
    """
    began, is_done = time.monotonic(), threading.Event()
    with record.open("w", encoding="utf-8", errors="surrogateescape") as file:
        print(name, file=file, flush=True)

        def restart() -> None:
            faulthandler.dump_traceback_later(seconds, file=file, exit=True)

        def extend_for_slow_work(thread: int) -> None:
            while not is_done.wait(_POLL_SECONDS):
                stack = traceback.walk_stack(sys._current_frames()[thread])
                if any(time.monotonic() - began < _allowance(frame) for frame, _ in stack):
                    restart()

        restart()
        watcher = threading.Thread(target=extend_for_slow_work, args=[threading.get_ident()])
        watcher.start()
        try:
            yield
        finally:
            is_done.set()
            watcher.join()
            faulthandler.cancel_dump_traceback_later()


def _allowance(frame: FrameType) -> float:
    module = str(frame.f_globals.get("__name__"))
    if frame.f_code.co_name == "<module>":
        return _IMPORT_SECONDS if module.partition(".")[0] in _LIBRARIES else 0
    return _COMPILE_SECONDS if module.startswith(_COMPILERS) else 0
