"""Running torch's `relu` with the slope 1 at exactly 0, which is as valid as its own 0."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class RisingHinges(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return torch.where(args[0] < 0, 0, args[0]) if func is torch.relu else func(*args, **(kwargs or {}))
