"""In a worker: sparing a crash the names that glog looks up for its stack, which take most of the time to die.

After a signal Paddle discards them and prints a stack of its own. Only a failed `CHECK` shows them.
"""

import ctypes
import sys
from functools import cache
from typing import Any

# google::InstallSymbolizeOpenObjectFileCallback
_HOOK = "_ZN6google38InstallSymbolizeOpenObjectFileCallbackEPFimRmS0_PciE"


def name_frames(enabled: bool) -> None:
    if (install := _hook()) is not None:
        # glog gives up on a frame if the callback returns -1, as this harmless function does when given an address.
        install(None if enabled else ctypes.CDLL(None).sched_get_priority_max)


@cache
def _hook() -> Any:
    library = getattr(sys.modules.get("paddle.base.libpaddle"), "__file__", None)
    return getattr(ctypes.CDLL(library), _HOOK, None) if library else None
