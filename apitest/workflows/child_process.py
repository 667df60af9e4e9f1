"""Giving a run its right exit status, even if a library ends the process from native code."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from apitest.core.errors import IncompleteError
from apitest.system.parent_death import dying_with_the_parent


@contextmanager
def in_child_process(message: str) -> Iterator[None]:
    """The block runs in a child. This process exits as that does, or raises `message` if the block was cut off."""
    sys.stdout.flush()
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        status = _wait_for(child)
        if status < 0 or not os.read(reader, 1):
            raise IncompleteError(message)
        sys.exit(status)
    # Ctrl-C reaches both processes, and a second interrupt would cut the clean-up short.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with dying_with_the_parent():
            yield
    finally:
        os.write(writer, b"!")


def _wait_for(child: int) -> int:
    def pass_on(*_: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGTERM)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
