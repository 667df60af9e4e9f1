"""Ctrl-C and SIGTERM, which end a command with one line and status 3 at whatever moment they come."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from apitest.core.errors import ApitestError, Exit, IncompleteError


class _Interrupt(KeyboardInterrupt):
    """If the plain one has passed through an `exec`, as in a dataclass, Python dies of SIGINT though it was caught."""


def _quit(*_: object) -> NoReturn:
    with suppress(OSError):
        os.write(2, b"apitest: interrupted\n")
    os._exit(Exit.INCOMPLETE)


def quit_on_interrupt() -> None:
    """For the time before and after a command's work, when there is nothing to save."""
    _handle_with(_quit)


@contextmanager
def unwinding_on_interrupt() -> Iterator[None]:
    """In the block an interrupt is a `KeyboardInterrupt`, and out of it comes an `IncompleteError`."""
    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        # A native module prints what it meets while it is imported, and Python drops what a finaliser meets.
        sys.excepthook, sys.unraisablehook = lambda *_: None, _interrupt_again
        raise _Interrupt

    try:
        _handle_with(interrupt)
        yield
    except BaseException as error:
        # An import that is cut short can raise anything in its place.
        if is_interrupted and not isinstance(error, ApitestError):
            raise IncompleteError("interrupted") from None
        raise
    finally:
        quit_on_interrupt()


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    if dropped.exc_type is _Interrupt:
        threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGTERM]).start()


def _handle_with(handler: Callable[..., None]) -> None:
    signal.signal(signal.SIGTERM, handler)
    # A shell starts background jobs with Ctrl-C ignored.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler)
