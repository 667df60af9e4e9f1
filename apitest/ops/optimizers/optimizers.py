"""Each optimizer's arguments, in Paddle's order, and valid values for the tensors among them."""

from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from apitest.ops.input_arguments import operands_in
from apitest.ops.objects import Info
from apitest.ops.operand import Operand
from apitest.ops.optimizers.schedules import Schedule
from apitest.ops.registry import describes, op

T = TypeVar("T", bound=type["OptimizerInfo"])

OPTIMIZERS: dict[str, type["OptimizerInfo"]] = {}

# Rounding grows with a parameter, so it is drawn only so many steps large. In float32, 0.1% of a step then shows.
_STEPS_IN_A_PARAMETER = 64
_LARGEST_PARAMETER = 4.0
# The ranges of the options that may be tensors. They hold no default, so that an option which is ignored shows.
_RANGES = {
    "learning_rate": (0.02, 0.05),
    "beta1": (0.5, 0.8),
    "beta2": (0.6, 0.9),
    "epsilon": (0.01, 0.1),
    "weight_decay": (0.05, 0.2),
}
CONVENTIONS = {
    "nan": "whether a NaN passes through a sign, a maximum or a clip, and so spreads to the state, is not documented",
    "large": "the square of such a gradient overflows the state or the norm that is documented to hold it",
    "inf": "an infinite gradient or parameter gives inf - inf or inf / inf, depending on the order of the terms",
}

op(
    "optimizer.Optimizer",
    "optimizer.lr.LRScheduler",
    "regularizer.WeightDecayRegularizer",
    left_out="it is a base class",
)


class OptimizerInfo(Info):
    learning_rate: Any
    parameters: Any
    # About how far a step moves a parameter, in learning rates.
    stride: ClassVar[float] = 1.0
    # The options that the documents allow to be tensors.
    tensor_options: ClassVar[tuple[str, ...]] = ()
    takes_sparse_gradients: ClassVar[bool] = True

    @property
    def groups(self) -> list[dict[str, Any]]:
        """Each with `params` as a list."""
        given = list(self.parameters) if isinstance(self.parameters, (list, tuple)) else []
        groups = given if given and all(isinstance(group, dict) for group in given) else [{"params": given}]
        return [group | {"params": _as_list(group.get("params", []))} for group in groups]

    def constrain(self) -> None:
        for options in (vars(self), *self.groups):
            for name, (low, high) in _RANGES.items():
                for operand in operands_in(options.get(name)):
                    operand.uniform(low, high).fix().no_grad()
        for group in self.groups:
            step = self.stride * _size_of(self.learning_rate) * _size_of(group.get("learning_rate"))
            reach = min(_STEPS_IN_A_PARAMETER * step, _LARGEST_PARAMETER)
            for operand in operands_in(group["params"]):
                # The values that a layer or an earlier step has chosen stay.
                if operand.parameter().origin is None and operand.is_inexact:
                    operand.uniform(-reach, reach)

    def step(self) -> None:
        for operand in operands_in(self.parameters):
            operand.mutated()

    minimize = step


def _as_list(parameters: Any) -> list[Any]:
    return list(parameters) if isinstance(parameters, (list, tuple)) else [parameters]


def _size_of(rate: Any) -> float:
    if isinstance(rate, Operand):
        return _RANGES["learning_rate"][1]
    size = rate.typical_rate if isinstance(rate, Schedule) else rate
    return size if isinstance(size, (int, float)) and size > 0 else 1.0


def _why_undocumented(call: Any) -> str:
    return "before Paddle 3.0, weight_decay could not be an int" if type(call.kwargs.get("weight_decay")) is int else ""


def optimizer(cls: T) -> T:
    name = f"optimizer.{cls.__name__}"
    OPTIMIZERS[name] = describes(name, no_special=CONVENTIONS, undocumented=_why_undocumented)(cls)
    return cls


@optimizer
@dataclass
class SGD(OptimizerInfo):
    learning_rate: Any = 0.001
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None
    multi_precision: bool = False


@optimizer
@dataclass
class Momentum(OptimizerInfo):
    learning_rate: Any = 0.001
    momentum: float = 0.9
    parameters: Any = None
    use_nesterov: bool = False
    weight_decay: Any = None
    grad_clip: Any = None
    multi_precision: bool = False
    rescale_grad: float = 1.0
    use_multi_tensor: bool = False

    tensor_options = ("learning_rate",)


@dataclass
class _WithMoments(OptimizerInfo):
    learning_rate: Any = 0.001
    beta1: Any = 0.9
    beta2: Any = 0.999
    epsilon: Any = 1e-8
    parameters: Any = None
    weight_decay: Any = None

    tensor_options: ClassVar[tuple[str, ...]] = ("beta1", "beta2", "epsilon")


@optimizer
@dataclass
class Adam(_WithMoments):
    grad_clip: Any = None
    lazy_mode: bool = False
    multi_precision: bool = False
    use_multi_tensor: bool = False
    amsgrad: bool = False


@optimizer
@dataclass
class AdamW(_WithMoments):
    weight_decay: Any = 0.01
    use_lowprecision_moment: bool = False
    lr_ratio: Any = None
    apply_decay_param_fun: Any = None
    grad_clip: Any = None
    lazy_mode: bool = False
    multi_precision: bool = False
    amsgrad: bool = False

    tensor_options = ("beta1", "beta2", "epsilon", "weight_decay")
    takes_sparse_gradients = False


@optimizer
@dataclass
class Adamax(_WithMoments):
    grad_clip: Any = None

    takes_sparse_gradients = False


@optimizer
@dataclass
class RAdam(_WithMoments):
    grad_clip: Any = None

    # The rectification shrinks the first adaptive steps.
    stride = 0.25
    tensor_options = ("beta1", "beta2", "weight_decay")
    takes_sparse_gradients = False


@optimizer
@dataclass
class NAdam(OptimizerInfo):
    learning_rate: Any = 0.002
    beta1: Any = 0.9
    beta2: Any = 0.999
    epsilon: float = 1e-8
    momentum_decay: float = 0.004
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None

    tensor_options = ("beta1", "beta2", "weight_decay")
    takes_sparse_gradients = False


@optimizer
@dataclass
class Adagrad(OptimizerInfo):
    learning_rate: Any
    epsilon: float = 1e-6
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None
    name: str | None = None
    initial_accumulator_value: float = 0.0

    tensor_options = ("learning_rate",)


@optimizer
@dataclass
class Adadelta(OptimizerInfo):
    learning_rate: Any = 0.001
    epsilon: float = 1e-6
    rho: float = 0.95
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None

    # The first step is sqrt(epsilon / (1 - rho)) rates long.
    stride = 0.005
    tensor_options = ("learning_rate",)
    takes_sparse_gradients = False


@optimizer
@dataclass
class RMSProp(OptimizerInfo):
    learning_rate: Any
    rho: float = 0.95
    epsilon: float = 1e-6
    momentum: float = 0.0
    centered: bool = False
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None


@optimizer
@dataclass
class Lamb(OptimizerInfo):
    learning_rate: Any = 0.001
    lamb_weight_decay: float = 0.01
    beta1: Any = 0.9
    beta2: Any = 0.999
    epsilon: Any = 1e-6
    parameters: Any = None
    grad_clip: Any = None
    exclude_from_weight_decay_fn: Any = None
    multi_precision: bool = False
    always_adapt: bool = False

    # Its steps are in proportion to the parameter, and its decay shows only in one that is large.
    stride = 64.0
    tensor_options = ("learning_rate", "beta1", "beta2", "epsilon")


@optimizer
@dataclass
class ASGD(OptimizerInfo):
    learning_rate: Any = 0.001
    batch_num: int = 1
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None
    multi_precision: bool = False

    tensor_options = ("learning_rate",)


@optimizer
@dataclass
class Rprop(OptimizerInfo):
    learning_rate: Any = 0.001
    learning_rate_range: Any = (1e-5, 50)
    parameters: Any = None
    etas: Any = (0.5, 1.2)
    grad_clip: Any = None
    multi_precision: bool = False

    tensor_options = ("learning_rate",)


@optimizer
@dataclass
class LBFGS(OptimizerInfo):
    learning_rate: float = 1.0
    max_iter: int = 20
    max_eval: int | None = None
    tolerance_grad: float = 1e-7
    tolerance_change: float = 1e-9
    history_size: int = 100
    line_search_fn: str | None = None
    parameters: Any = None
    weight_decay: Any = None
    grad_clip: Any = None
