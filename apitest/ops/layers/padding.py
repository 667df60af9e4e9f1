"""Padding layers."""

from functools import partial
from typing import Any

from apitest.ops.layers.forwarding import CHANNELS_FIRST, Passing, forwards, spellings


class Pad(Passing):
    def __init__(
        self, rank: int, /, padding: Any, mode: str = "constant", value: float = 0.0, data_format: str = ""
    ) -> None:
        self.options = {
            "pad": [padding] * (2 * rank) if isinstance(padding, int) else padding,
            "mode": mode,
            "value": value,
            "data_format": data_format or CHANNELS_FIRST[rank],
        }


class ConstantPad(Pad):
    def __init__(self, rank: int, /, padding: Any, value: float, data_format: str = "") -> None:
        super().__init__(rank, padding, "constant", value, data_format)


class PadInMode(Pad):
    def __init__(self, rank: int, mode: str, /, padding: Any, data_format: str = "") -> None:
        super().__init__(rank, padding, mode, 0.0, data_format)


_MODES = {"Zero": "constant", "Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}
for _rank in (1, 2, 3):
    forwards("nn.functional.pad", f"nn.Pad{_rank}D")(partial(Pad, _rank))
    forwards("nn.functional.pad", *spellings(f"nn.ConstantPad{_rank}D"))(partial(ConstantPad, _rank))
    for _kind, _mode in _MODES.items():
        forwards("nn.functional.pad", *spellings(f"nn.{_kind}Pad{_rank}D"))(partial(PadInMode, _rank, _mode))
