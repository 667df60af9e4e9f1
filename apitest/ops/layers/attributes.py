"""What a layer is told about a parameter: `ParamAttr`, and the initialisers."""

from typing import Any

from apitest.ops.objects import Attributes, Info, Initializer
from apitest.ops.operand import Operand
from apitest.ops.registry import describes

INITIALIZERS = tuple(
    f"nn.initializer.{name}"
    for name in (
        "Assign", "Bilinear", "Constant", "Dirac", "KaimingNormal", "KaimingUniform", "Normal", "Orthogonal",
        "TruncatedNormal", "Uniform", "XavierNormal", "XavierUniform",
    )
)  # fmt: skip

describes("ParamAttr")(Attributes)


@describes(*INITIALIZERS)
def initializer(*args: Any, **kwargs: Any) -> Info:
    for value in (*args, *kwargs.values()):
        if isinstance(value, Operand):
            value.no_grad()
    return Initializer()
