"""What produced a run, and whether two runs may share a folder."""

from dataclasses import dataclass, field
from typing import Any

# Results that differ in any of these are not results of the same experiment.
_IDENTITY = ("paddle", "paddle_commit", "torch", "numpy", "device", "flags", "seed", "tolerances")


@dataclass
class Provenance:
    paddle: str
    paddle_commit: str
    # None in a mode that does not load torch.
    torch: str | None
    numpy: str
    python: str
    apitest: str
    device: str
    hardware: str
    # Paddle's FLAGS_* environment variables.
    flags: dict[str, str]
    seed: int
    # One for a run; a merged folder may hold several.
    modes: list[str]
    tolerances: dict[str, dict[str, Any]] = field(default_factory=dict)
    # As "I/N". Empty if the run was not sharded.
    shards: list[str] = field(default_factory=list)
    # False from the start of a run until every case has its result.
    complete: bool = False

    @property
    def title(self) -> str:
        return f"Paddle {self.paddle} ({self.paddle_commit[:8]}) on {self.device}"

    @property
    def missing_shards(self) -> list[str]:
        counts = sorted({int(shard.partition("/")[2]) for shard in self.shards})
        gaps = [[f"{i}/{n}" for i in range(1, n + 1) if f"{i}/{n}" not in self.shards] for n in counts]
        return min(gaps, key=len, default=[])

    def conflicts_with(self, other: "Provenance") -> list[str]:
        values = ((name, getattr(self, name), getattr(other, name)) for name in _IDENTITY)
        return [
            f"{name.replace('_', ' ')} is {theirs}, not {ours}"
            for name, ours, theirs in values
            if ours != theirs and None not in (ours, theirs)
        ]
