"""The public tensor APIs of the installed Paddle, found by looking. Paddle loads only when these are called."""

import importlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from apitest.cases.classes import kind_of
from apitest.cases.names import NAMESPACES, why_refused

_FOREIGN_MODULES = (sys.stdlib_module_names - {"builtins"}) | {"numpy", "PIL", "typing_extensions"}
# Private operators, namespaces that only repeat the public ones, and functions of objects.
_NOT_PUBLIC = ("paddle._C_ops", "paddle.tensor", "paddle.functional", "paddle.distribution")
_CLASS_NAMESPACES = tuple(
    f"paddle.{name}"
    for name in (
        "amp", "audio.features", "compat.nn", "distribution", "incubate", "incubate.nn", "nn", "optimizer",
        "optimizer.lr", "regularizer", "sparse.nn", "vision.ops",
    )
)  # fmt: skip
# Callables that steer autograd, storage or settings, and compute nothing.
_BOOKKEEPING = re.compile(
    r"apply_?|backward|grad|gradient|clear_grad\w*|retain_grads|requires_grad_|data_ptr|value|rows|reconstruct_from_"
    r"|cpu|cuda|pin_memory|create_tensor|create_parameter|check_\w+|get_(?!window)\w+|in_\w+_mode|is_\w+_enabled"
    r"|is_(dense|dist|selected_rows|compiled_with_\w+)|finfo|iinfo|inference|decode_jpeg|stride|is_contiguous"
    r"|(remove_)?weight_norm|spectral_norm|sdp_kernel|from_numpy|\w+_torch_proxy\w*|paddle_triton_fun"
)


@cache
def load_namespace(namespace: str) -> Any:
    if namespace == "paddle.Tensor":
        return importlib.import_module("paddle").Tensor
    return importlib.import_module(namespace)


def is_paddle_function(candidate: object) -> bool:
    """A namespace also holds classes, and whatever it imports for its own use."""
    home = (getattr(candidate, "__module__", None) or "").partition(".")[0]
    return callable(candidate) and not isinstance(candidate, type) and home not in _FOREIGN_MODULES


def is_paddle_class(candidate: object) -> bool:
    return isinstance(candidate, type) and candidate.__module__.partition(".")[0] == "paddle"


def public_apis() -> dict[str, Callable[..., Any]]:
    apis = {}
    for namespace in sorted(NAMESPACES):
        if namespace.startswith(_NOT_PUBLIC):
            continue
        try:
            owner = load_namespace(namespace)
        except ImportError:
            continue
        for name in _names_in(namespace, owner):
            candidate: Any = getattr(owner, name, None)
            api = f"{namespace}.{name}"
            if is_paddle_function(candidate) and not why_refused(api) and not _BOOKKEEPING.fullmatch(name):
                apis[api] = candidate
    return apis


def public_classes() -> list[str]:
    """Those that a case may construct."""
    classes = []
    for namespace in _CLASS_NAMESPACES:
        with suppress(ImportError):
            owner = load_namespace(namespace)
            names = getattr(owner, "__all__", None) or dir(owner)
            classes += [f"{namespace}.{name}" for name in names if is_paddle_class(getattr(owner, name, None))]
    return sorted(api for api in classes if kind_of(api))


def _names_in(namespace: str, owner: Any) -> list[str]:
    """`__all__` misses some documented functions, so those that are defined beside the listed ones count too."""
    if namespace == "paddle.Tensor":
        return dir(owner)
    listed = set(getattr(owner, "__all__", ()))
    home = "paddle.tensor." if namespace == "paddle" else namespace
    for name, value in vars(owner).items():
        is_documented = ">>>" in (getattr(value, "__doc__", None) or "") if callable(value) else False
        if is_documented and str(getattr(value, "__module__", "")).startswith(home):
            listed.add(name)
    return sorted(listed)
