"""Running torch's `relu` with other conventions, which are as valid as its own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class RisingHinges(TorchFunctionMode):
    """The slope at exactly 0 is 1."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return torch.where(args[0] < 0, 0, args[0]) if func is torch.relu else func(*args, **(kwargs or {}))


class HingesWithoutNan(TorchFunctionMode):
    """NaN gives 0."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return torch.where(args[0] > 0, args[0], 0) if func is torch.relu else func(*args, **(kwargs or {}))
