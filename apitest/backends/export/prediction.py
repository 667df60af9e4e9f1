"""What a worker is asked to do with a user's exported model. The process that asks loads no framework."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from apitest.core.dtypes import Array


class Nudge(NamedTuple):
    """Each input and weight moves up or down by so many ulps."""

    ulps: float
    seed: int


class Operator(NamedTuple):
    # In the model's file.
    position: int
    name: str
    # Each format keeps one of these.
    layer: str = ""
    source: str = ""


@dataclass(frozen=True)
class Prediction:
    model: Path
    inputs: dict[str, Array]
    is_optimised: bool = True
    uses_onednn: bool = True
    deleted_pass: str = ""
    # The position of the operator after which the model is cut off.
    end: int | None = None
    nudge: Nudge | None = None
