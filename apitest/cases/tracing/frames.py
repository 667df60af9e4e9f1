"""Where in the traced program a call is made."""

import os
import re
import sys
from functools import lru_cache
from types import FrameType

_HERE = os.path.dirname(__file__) + os.sep
# Decorators stand between Paddle's functions.
_PLUMBING = re.compile(r"<decorator-gen|.*/(decorator(/__init__)?|contextlib|functools)\.py$")
_UPDATES = ("optimizer/", "incubate/optimizer/", "nn/clip.py", "nn/utils/clip_grad", "regularizer.py", "amp/grad_scal")
_USERS, _PADDLES, _UPDATE = range(3)


def caller() -> tuple[FrameType, bool]:
    """The innermost frame that is not Paddle's, and whether it called an optimizer or a gradient clip."""
    frame, is_update = sys._getframe(1), False
    while (kind := _kind_of(frame.f_code.co_filename)) and frame.f_back:
        is_update |= kind == _UPDATE
        frame = frame.f_back
    return frame, is_update


def path_to(frame: FrameType | None) -> tuple[int, ...]:
    """The same at each turn of a loop, and at no other place."""
    path: list[int] = []
    while frame is not None:
        path += id(frame.f_code), frame.f_lasti
        frame = frame.f_back
    return tuple(path)


@lru_cache(maxsize=4096)
def _kind_of(file: str) -> int:
    home = os.path.dirname(sys.modules["paddle"].__file__ or "") + os.sep
    if file.startswith(home):
        return _UPDATE if file.removeprefix(home).startswith(_UPDATES) else _PADDLES
    return _PADDLES if file.startswith(_HERE) or _PLUMBING.match(file) else _USERS


@lru_cache(maxsize=4096)
def full_name(file: str) -> str:
    return file if file.startswith("<") else os.path.abspath(file)
