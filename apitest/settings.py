"""What a run is asked to check. Workers get these settings with every batch."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

MODES = ("accuracy", "paddle-only")
DEVICES = ("cpu",)
VARIATIONS = ("plain", "special", "strided", "partial-grad", "device-state")


@dataclass(frozen=True)
class Tolerance:
    """A user's fixed tolerance, in place of the oracle's own."""

    atol: float = 0.0
    rtol: float = 0.0
    bitwise: bool = False


@dataclass(frozen=True)
class Settings:
    mode: str = "accuracy"
    device: str = "cpu"
    seed: int = 0
    # By API pattern; the first that matches applies.
    tolerances: dict[str, Tolerance] = field(default_factory=dict)
    # Paddle's FLAGS_* variables as the user set them, before Paddle adds its own.
    flags: dict[str, str] = field(default_factory=dict)
    # Give a full account of passes too.
    explain: bool = False

    def tolerance_for(self, api: str) -> Tolerance | None:
        return next((fixed for pattern, fixed in self.tolerances.items() if fnmatchcase(api, pattern)), None)
