"""Declaring a layer that only calls a function."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, Signature
from typing import Any, TypeVar

from apitest.ops.objects import Arguments, Forwarding
from apitest.ops.registry import describes

C = TypeVar("C", bound=Callable[..., Forwarding])

# The default data format, by the number of spatial axes.
CHANNELS_FIRST = {1: "NCL", 2: "NCHW", 3: "NCDHW"}

# By short name, each with its function.
FORWARDING: dict[str, tuple[str, Callable[..., Forwarding]]] = {}


def forwards(function: str, *names: str, **fields: Any) -> Callable[[C], C]:
    """Declares layers that call `function`. The class has Paddle's whole signature, since it is the reference too."""

    def register(make: C) -> C:
        describes(*names, forwards_to=f"paddle.{function}", **fields)(make)
        FORWARDING.update(dict.fromkeys(names, (f"paddle.{function}", make)))
        return make

    return register


class Passing(Forwarding):
    """Gives its function the call's arguments as they are, and by keyword its own state and `options`."""

    options: Mapping[str, Any] = {}
    with_training = False
    # The position and the name of an optional argument of the call, which the function takes at another position.
    optional_argument: tuple[int, str] | None = None

    @property
    def is_random(self) -> bool:
        """Fractional pooling draws its windows, unless it is given them."""
        return super().is_random or ("random_u" in self.options and not self.options["random_u"])

    def call(self, state: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Arguments:
        if self.optional_argument and len(args) == self.optional_argument[0] + 1:
            args, kwargs = args[:-1], {**kwargs, self.optional_argument[1]: args[-1]}
        mode = {"training": self.training} if self.with_training else {}
        return args, {**state, **self.options, **mode, **kwargs}


class PassingOptions(Passing):
    def __init__(
        self,
        defaults: Mapping[str, Any],
        renamed: Mapping[str, str],
        fixed: Mapping[str, Any],
        with_training: bool,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        given = dict(zip(defaults, args, strict=False))
        options = {**defaults, **given, **kwargs}
        if len(args) > len(defaults) or len(options) > len(defaults) or given.keys() & kwargs.keys():
            raise TypeError(f"the options are {list(defaults)}, each given once")
        if missing := [name for name, value in options.items() if value is ...]:
            raise TypeError(f"{missing} must be given")
        self.options = {renamed.get(name, name): value for name, value in options.items()} | dict(fixed)
        self.with_training = with_training


def passes_options(
    function: str,
    /,
    *names: str,
    renamed: Mapping[str, str] | None = None,
    fixed: Mapping[str, Any] | None = None,
    with_training: bool = False,
    **defaults: Any,
) -> None:
    """Declares layers without state, which give `function` their inputs and then their options by keyword.

    `defaults` is the constructor's signature, in order and less `name`, with `...` for a required option. `renamed`
    has the function's names for options, and `fixed` the arguments that the class itself decides. With
    `with_training`, the function is told the layer's mode.
    """
    make: Any = partial(PassingOptions, defaults, renamed or {}, fixed or {}, with_training)
    make.__signature__ = Signature(
        [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=Parameter.empty if default is ... else default)
            for name, default in defaults.items()
        ]
    )
    forwards(function, *names)(make)


def spellings(name: str) -> tuple[str, str]:
    """Paddle's and torch's, for a class whose name ends with its number of axes: `Conv2D` and `Conv2d`."""
    return name, name.removesuffix("D") + "d"


def dtype_named(dtype: Any) -> Any:
    """A constructor's `dtype` argument, as that of a `State`."""
    return getattr(dtype, "name", dtype) or ""
