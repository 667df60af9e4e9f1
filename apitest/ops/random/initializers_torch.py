"""`paddle.nn.init`. Each rule fills its tensor outside autograd, and returns it."""

import math
from collections.abc import Callable
from functools import partial

import torch

from apitest.ops.linalg.matrix_checks_torch import widened
from apitest.ops.random.sampling_torch import draw_normal, draw_uniform, expect_normal, expect_within
from apitest.ops.rule_arguments import Number, Tensor, is_inexact, require
from apitest.ops.rules import WrongAnswer, choice_rule, rename, rule

_CONVOLUTIONS = [
    form.format(rank) for form in ("conv{}d", "conv{}d_transpose", "conv_transpose{}d") for rank in (1, 2, 3)
]
_GAINS: dict[str, float] = {
    **dict.fromkeys(("sigmoid", "linear", *_CONVOLUTIONS), 1),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def _fill(tensor: Tensor, values: Tensor) -> Tensor:
    with torch.no_grad():
        return tensor.copy_(values)


@rule("nn.init.calculate_gain")
def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    require(nonlinearity in _GAINS, f"there is no gain for {nonlinearity!r}")
    return _GAINS[nonlinearity]


# Fixed values


@rule("nn.init.constant_")
def constant_(tensor: Tensor, val: Number) -> Tensor:
    return _fill(tensor, torch.full_like(tensor, val))


rename("nn.init.zeros_", partial(constant_, val=0), "tensor")
rename("nn.init.ones_", partial(constant_, val=1), "tensor")


@rule("nn.init.eye_")
def eye_(tensor: Tensor) -> Tensor:
    require(tensor.ndim == 2, "eye_ takes a matrix")
    return _fill(tensor, torch.eye(*tensor.shape))


@rule("nn.init.dirac_")
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    require(tensor.ndim in (3, 4, 5), "dirac_ takes 3, 4 or 5 dimensions")
    require(groups > 0 and len(tensor) % groups == 0, "groups must divide the first dimension")
    return torch.nn.init.dirac_(tensor, groups) if tensor.numel() else tensor


# Independent draws


@rule("nn.init.uniform_")
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    return _fill(tensor, draw_uniform(tensor.shape, tensor.dtype, a, b))


@rule("nn.init.normal_")
def normal_(tensor: Tensor, mean: complex = 0.0, std: float = 1.0) -> Tensor:
    return _fill(tensor, draw_normal(tensor.shape, tensor.dtype, mean, std))


@choice_rule("nn.init.normal_")
def normal_as_drawn(answer: list[Tensor], mean: complex, std: float) -> Tensor:
    return expect_normal(answer[0], mean, std)


@rule("nn.init.trunc_normal_")
def trunc_normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0) -> Tensor:
    require(a < b and std > 0, "a truncated normal needs a < b and a positive std")
    # The normal CDF keeps its precision only in the lower tail, so a range above the mean is mirrored.
    step = -std if a > mean else std
    low, high = sorted(math.erfc((mean - bound) / step / math.sqrt(2)) / 2 for bound in (a, b))
    quantiles = draw_uniform(tensor.shape, torch.float64, low, high)
    return _fill(tensor, (torch.special.ndtri(quantiles) * step + mean).clamp(a, b))


@choice_rule("nn.init.uniform_", "nn.init.trunc_normal_")
def bounded_as_drawn(answer: list[Tensor], a: float, b: float) -> Tensor:
    return expect_within(answer[0], a, b)


# Scaled by the fans


def _fans(tensor: Tensor) -> tuple[int, int]:
    """Paddle stores a linear weight as [in, out], and a convolution's as [out, in, ...]."""
    if tensor.ndim < 2:
        return tensor.numel(), tensor.numel()
    if tensor.ndim == 2:
        return tensor.shape[0], tensor.shape[1]
    field = math.prod(tensor.shape[2:])
    return tensor.shape[1] * field, tensor.shape[0] * field


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    require(mode in ("fan_in", "fan_out"), f"{mode!r} is not a fan")
    return calculate_gain(nonlinearity, a) / math.sqrt(_fans(tensor)[mode == "fan_out"] or 1)


def _xavier_std(tensor: Tensor, gain: float, fan_in: float | None, fan_out: float | None) -> float:
    fans = [own if given is None else given for own, given in zip(_fans(tensor), (fan_in, fan_out), strict=True)]
    return abs(gain) * math.sqrt(2 / sum(fans)) if all(fans) else 0.0


def _register_scaled(
    distribution: str,
    fill: Callable[[Tensor, float, float], Tensor],
    expect: Callable[[Tensor, float, float], Tensor],
    parameters: Callable[[float], tuple[float, float]],
) -> None:
    """`parameters` gives the arguments with which `fill` and `expect` have a certain standard deviation."""

    @rule(f"nn.init.kaiming_{distribution}_")
    def kaiming_(tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Tensor:
        return fill(tensor, *parameters(_kaiming_std(tensor, a, mode, nonlinearity)))

    @choice_rule(f"nn.init.kaiming_{distribution}_")
    def kaiming_as_drawn(answer: list[Tensor], a: float, mode: str, nonlinearity: str) -> Tensor:
        return expect(answer[0], *parameters(_kaiming_std(answer[0], a, mode, nonlinearity)))

    @rule(f"nn.init.xavier_{distribution}_")
    def xavier_(tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None) -> Tensor:
        return fill(tensor, *parameters(_xavier_std(tensor, gain, fan_in, fan_out)))

    @choice_rule(f"nn.init.xavier_{distribution}_")
    def xavier_as_drawn(answer: list[Tensor], gain: float, fan_in: float | None, fan_out: float | None) -> Tensor:
        return expect(answer[0], *parameters(_xavier_std(answer[0], gain, fan_in, fan_out)))


_register_scaled("uniform", uniform_, expect_within, lambda std: (-math.sqrt(3) * std, math.sqrt(3) * std))
_register_scaled("normal", normal_, expect_normal, lambda std: (0.0, std))


# Structured matrices


@rule("nn.init.orthogonal_")
def orthogonal_(tensor: Tensor, gain: float = 1) -> Tensor:
    require(tensor.ndim >= 2, "orthogonal_ takes at least 2 dimensions")
    require(is_inexact(tensor), f"{tensor.dtype} cannot hold an orthogonal matrix")
    rows, columns = len(tensor), math.prod(tensor.shape[1:])
    # Torch's own initializer has no complex form, in which the matrix is unitary.
    q, r = torch.linalg.qr(torch.randn(max(rows, columns), min(rows, columns), dtype=widened(tensor).dtype))
    q = q * r.diagonal().sgn()
    return _fill(tensor, gain * (q.T if rows < columns else q).reshape(tensor.shape))


@choice_rule("nn.init.orthogonal_")
def orthogonal_as_drawn(answer: list[Tensor], gain: float) -> Tensor:
    matrix = widened(answer[0]).flatten(1)
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    error = (wide @ wide.mH - gain**2 * torch.eye(len(wide), dtype=torch.float64)).abs()
    allowed = 8 * (1 + math.sqrt(wide.shape[1])) * torch.finfo(answer[0].dtype).eps * gain**2
    if not (error <= allowed).all():
        raise WrongAnswer(f"the matrix is not orthogonal with gain {gain}: its Gram matrix is off by {error.max():.2g}")
    return answer[0]


@rule("nn.init.sparse_")
def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01) -> Tensor:
    require(tensor.ndim == 2, "sparse_ takes a matrix")
    require(0 <= sparsity <= 1, "sparsity is outside [0, 1]")
    zeroed_rows = torch.rand(tensor.shape, dtype=torch.float64).argsort(0)[: math.ceil(sparsity * len(tensor))]
    return _fill(tensor, draw_normal(tensor.shape, tensor.dtype, 0.0, std).scatter(0, zeroed_rows, 0))


@choice_rule("nn.init.sparse_")
def sparse_as_drawn(answer: list[Tensor], sparsity: float, std: float) -> Tensor:
    matrix = expect_normal(answer[0], 0.0, std)
    wanted = math.ceil(sparsity * len(matrix))
    zeros = (matrix == 0).sum(0)
    # A normal draw is itself zero now and then: by underflow, or once in 2**23 from a float32 generator.
    info = torch.finfo(matrix.dtype)
    by_chance = matrix.numel() * (2.0**-22 + info.tiny * info.eps / std) if std else math.inf
    if (zeros < wanted).any() or (zeros - wanted).sum() > _most_events(by_chance):
        count = int(zeros[(zeros - wanted).abs().argmax()])
        raise WrongAnswer(f"a column has {count} zeros, expected {wanted}")
    return matrix


def _most_events(mean: float) -> float:
    """A count that rare events with this mean exceed less than once in 1e10."""
    if mean >= 1:
        return mean + 7 * math.sqrt(mean) + 16
    return next(count for count in range(16) if mean ** (count + 1) / math.factorial(count + 1) < 1e-10)
