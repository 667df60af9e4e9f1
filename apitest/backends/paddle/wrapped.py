"""Eager Paddle with a plug-in's function around each call that computes."""

import copy
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import paddle

from apitest.backends.interpreter import Function
from apitest.backends.paddle import eager
from apitest.backends.paddle.objects import read_property
from apitest.cases.classes import is_property, kind_of
from apitest.core.outcome import Failure
from apitest.core.program import owner_of
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.ops.builtins import is_builtin
from apitest.ops.registry import op_for

Wrap = Callable[[Function], Function]

_BOOKKEEPING = re.compile(r".*\.((flatten_)?parameters|__setattr__|backward|grad|retain_grads|clear_grad\w*)")


def takes_wrapper(api: str) -> bool:
    """Whether it is a function of tensors: an API, a layer, or a method of a layer, a distribution or a transform."""
    if is_builtin(api) or is_property(api) or op_for(api).is_opaque or _BOOKKEEPING.fullmatch(api):
        return False
    return kind_of(owner_of(api)) in (None, "layer", "distribution", "transform")


class Run(eager.Run):
    def __init__(self, draw: Draw, wrap: Wrap) -> None:
        super().__init__(draw)
        apis = [api for api in self.functions if takes_wrapper(api) and (owner_of(api) or draw.form == "steps")]
        if not (apis or draw.is_one_call):
            raise Failure(Status.UNSUPPORTED, Stage.FORWARD, "it calls no API, layer or method that a plug-in can take")
        for api in apis or self.functions:
            name = api.rpartition(".")[2]
            self.functions[api] = partial(_call_wrapped, wrap, name) if owner_of(api) else wrap(self.functions[api])


def _call_wrapped(wrap: Wrap, name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_layer = name == "__call__" and isinstance(owner, paddle.nn.Layer)
    return wrap(in_present_mode(owner) if is_layer else read_property(name, owner))(*args, **kwargs)


def in_present_mode(layer: Any) -> Any:
    """A layer with the same parameters and buffers, which a later `eval()` leaves alone: a backend may run it late."""
    twin = copy.copy(layer)
    twin._sub_layers = {name: in_present_mode(child) for name, child in layer._sub_layers.items()}
    # A backend for functions may ask for it.
    twin.__name__ = type(layer).__name__
    return twin
