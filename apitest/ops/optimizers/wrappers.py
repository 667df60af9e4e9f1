"""The objects that drive another optimizer: `LookAhead` and `GradScaler`."""

from dataclasses import dataclass
from typing import Any

from apitest.ops.objects import Info
from apitest.ops.optimizers.optimizers import CONVENTIONS, OptimizerInfo
from apitest.ops.registry import describes, op

op("incubate.ModelAverage", left_out="its averages can be read only inside a `with` block")


@describes("incubate.LookAhead", no_special=CONVENTIONS)
@dataclass
class LookAhead(OptimizerInfo):
    inner_optimizer: Any
    alpha: float = 0.5
    k: int = 5

    def __post_init__(self) -> None:
        self.parameters, self.learning_rate = self.inner_optimizer.parameters, self.inner_optimizer.learning_rate

    def constrain(self) -> None:
        """The inner optimizer has done so."""


@describes("amp.GradScaler", left_out="it switches itself off on the CPU, and outside float16 autocast")
class GradScaler(Info):
    def step(self, optimizer: Any) -> None:
        if isinstance(optimizer, OptimizerInfo):
            optimizer.step()

    minimize = step
