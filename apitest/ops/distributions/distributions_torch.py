"""What the references of distributions share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from apitest.ops.random.sampling_torch import expect
from apitest.ops.rule_arguments import Ints, Tensor, require, to_ints
from apitest.ops.rules import InvalidCall, MissingReference, choice_rule, rule

C = TypeVar("C", bound=Callable[..., Any])

# Paddle's docs allow a float for most parameters, and only for some an integer or a list too.
NUMBERS: tuple[type, ...] = (int, float)
NUMBERS_OR_LISTS: tuple[type, ...] = (int, float, list, tuple)


def distribution(name: str) -> Callable[[C], C]:
    def register(reference: C) -> C:
        choice_rule(f"distribution.{name}.sample")(_sample_as_drawn)
        choice_rule(f"distribution.{name}.rsample")(_rsample_as_drawn)
        return rule(f"distribution.{name}")(reference)

    return register


def _sample_as_drawn(answer: list[Tensor], expected: list[Tensor], owner: "Distribution") -> Tensor:
    expect(owner.could_draw(answer[0]), answer[0], f"the values that {type(owner).__name__} can take")
    return answer[0].to(expected[0].dtype)


def _rsample_as_drawn(
    answer: list[Tensor], expected: list[Tensor], owner: "Distribution", args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Tensor:
    """The answer's values, with the gradient of the same noise."""
    expect(owner.could_rsample(answer[0]), answer[0], f"the values that {type(owner).__name__} can take")
    drawn = answer[0].to(expected[0].dtype)
    if not expected[0].requires_grad:
        return drawn
    rebuilt = owner.from_noise_of(drawn, *args, **kwargs)
    return drawn + torch.where(rebuilt.isfinite(), rebuilt - rebuilt.detach(), 0)


@rule("distribution.kl_divergence")
def kl_divergence(p: "Distribution", q: "Distribution") -> Tensor:
    require(isinstance(p, Distribution), "a divergence is between two distributions")
    return p.kl_divergence(q)


@rule("distribution.Distribution", "distribution.ExponentialFamily")
class Distribution:
    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self.batch_shape, self.event_shape = tuple(batch_shape), tuple(event_shape)

    def sample(self, shape: Ints = ()) -> Tensor:
        with torch.no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Ints = ()) -> Tensor:
        raise self.missing("rsample")

    def log_prob(self, value: Any) -> Tensor:
        raise self.missing("log_prob")

    def prob(self, value: Any) -> Tensor:
        return self.log_prob(value).exp()

    def kl_divergence(self, other: Any) -> Tensor:
        raise InvalidCall(f"no divergence is documented between {type(self).__name__} and {type(other).__name__}")

    def could_draw(self, drawn: Tensor) -> Tensor:
        """For each element. The ends of the support count, since rounding may reach them."""
        return ~drawn.isnan()

    def could_rsample(self, drawn: Tensor) -> Tensor:
        return self.could_draw(drawn)

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Has the derivatives that `rsample(*args, **kwargs)` has where it gives `drawn`."""
        raise self.missing("gradient of rsample")

    def missing(self, what: str) -> MissingReference:
        return MissingReference(f"the reference of {type(self).__name__} has no {what}")


class Standard(Distribution):
    """One that torch has too, with the same meaning."""

    # Whether a value of another dtype is converted to that of the parameters, as the docs or a warning say.
    converts_values = True
    takes_integer_tensors = False
    # Whether a number is documented as a value.
    takes_numbers = False
    has_divergence = True

    def __init__(self, kind: Callable[..., Any], *parameters: Any, **named: Any) -> None:
        self.inner = kind(*parameters, **named, validate_args=False)
        self.dtype = next(item.dtype for item in (*parameters, *named.values()) if isinstance(item, Tensor))
        super().__init__(self.inner.batch_shape, self.inner.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._inner("mean")

    @property
    def variance(self) -> Tensor:
        return self._inner("variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, shape: Ints = ()) -> Tensor:
        return self._inner("sample", to_sample_shape(shape))

    def rsample(self, shape: Ints = ()) -> Tensor:
        return self._inner("rsample", to_sample_shape(shape))

    def log_prob(self, value: Any) -> Tensor:
        return self._inner("log_prob", self.to_value(value))

    def cdf(self, value: Any) -> Tensor:
        return self._inner("cdf", self.to_value(value))

    def icdf(self, value: Any) -> Tensor:
        return self._inner("icdf", self.to_value(value))

    def entropy(self) -> Tensor:
        return self._inner("entropy")

    def kl_divergence(self, other: Any) -> Tensor:
        if not (self.has_divergence and isinstance(other, Standard) and type(other.inner) is type(self.inner)):
            return super().kl_divergence(other)
        require(self.dtype == other.dtype, "the two distributions have different dtypes")
        require(self.event_shape == other.event_shape, "the two distributions have different event shapes")
        return self.divergence(other)

    def divergence(self, other: Any) -> Tensor:
        return torch.distributions.kl_divergence(self.inner, other.inner)

    def could_draw(self, drawn: Tensor) -> Tensor:
        inside: Tensor = self.inner.support.check(drawn)
        return inside

    def to_value(self, value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            require(self.takes_numbers and isinstance(value, NUMBERS), "the value must be a tensor")
            return torch.tensor(value, dtype=self.dtype)
        if value.is_floating_point() or value.is_complex():
            require(value.dtype == self.dtype or self.converts_values, "the value has not the parameters' dtype")
        else:
            require(self.takes_integer_tensors, "the value must be a float tensor")
        return value.to(self.dtype)

    def require_same_batch(self, other: Distribution) -> None:
        require(self.batch_shape == other.batch_shape, "the two distributions must have the same batch shape")

    def _inner(self, name: str, *args: Any) -> Tensor:
        try:
            member = getattr(self.inner, name)
            result: Tensor = member(*args) if callable(member) else member
        except NotImplementedError:
            raise self.missing(name) from None
        return result


def to_parameters(*values: Any, plain: tuple[type, ...] = (float,)) -> list[Tensor]:
    """Broadcast. What is no tensor must be of a `plain` type, and gets the dtype of the tensors."""
    dtypes = {value.dtype for value in values if isinstance(value, Tensor)}
    require(dtypes <= {torch.float32} or dtypes == {torch.float64}, "the parameters must be all float32 or all float64")
    require(all(isinstance(value, (Tensor, *plain)) for value in values), "a parameter is of an undocumented type")
    if dtypes:
        tensors = [torch.as_tensor(value, dtype=next(iter(dtypes))) for value in values]
    else:
        # A float64 run is to start from the same rounded numbers.
        tensors = [torch.tensor(value, dtype=torch.float32).to(torch.get_default_dtype()) for value in values]
    return list(torch.broadcast_tensors(*tensors))


def at_least_1d(value: Any) -> Tensor:
    """For a parameter of which a number is documented to become a vector."""
    (parameter,) = to_parameters(value, plain=NUMBERS)
    return parameter if isinstance(value, Tensor) else parameter[None]


def clamped(probs: Tensor) -> Tensor:
    """Paddle, as torch, keeps a probability one rounding error away from 0 and 1 where it takes a logarithm."""
    eps = torch.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def to_sample_shape(shape: Ints) -> torch.Size:
    require(isinstance(shape, (list, tuple)), "the sample shape must be a sequence")
    sizes = to_ints(shape)
    require(min(sizes, default=0) >= 0, "the sample shape has a negative size")
    return torch.Size(sizes)


def log_of_gamma_draws(concentration: Tensor) -> Tensor:
    """In float64. The draws themselves underflow even there if the concentration is small."""
    concentration = concentration.detach().double()
    return torch._standard_gamma(concentration + 1).log() + (1 - torch.rand_like(concentration)).log() / concentration


def sum_last(values: Tensor, count: int) -> Tensor:
    return values.sum(list(range(-count, 0))) if count else values
