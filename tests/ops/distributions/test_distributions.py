import math

import numpy as np
import paddle
import pytest
import torch

from apitest.cases.parser import parse_case
from apitest.ops.distributions.sizes import implied_elements
from apitest.paddle2torch import convert
from tests.ops.distributions.cases import case
from tests.support import assert_status, draw_of


def make(name, *args, **kwargs):
    return convert(f"paddle.distribution.{name}")(*args, **kwargs)


def tensor(*values, **options):
    return torch.tensor(values, dtype=torch.float64, **options)


@pytest.mark.parametrize(
    "text",
    [
        "Normal(1, list[0.5,2.0,]).log_prob(f[3, 2])",
        "Beta(f[3], f[2, 1]).log_prob(f[4, 2, 3])",
        "Uniform(f[3], f[2, 1]).probs(f[3])",
        "Gamma(d[3], d[3]).entropy()",
        "Normal(c[3], f[3]).log_prob(c[2, 3])",
        "Normal(c[3], f[3]).entropy()",
        "kl_divergence(Normal(c[3], f[3]), Normal(c[3], f[3]))",
        "Binomial(10, 0.3).log_prob(l[4])",
        "Multinomial(7, f[2, 4]).log_prob(f[3, 2, 4])",
        "LKJCholesky(4, f[2]).log_prob(f[2, 4, 4])",
        "Independent(Dirichlet(f[2, 4, 3]), 1).event_shape",
        "kl_divergence(Dirichlet(d[2, 1, 3]), Dirichlet(d[4, 3]))",
        "kl_divergence(MultivariateNormal(f[3], f[3, 3]), MultivariateNormal(f[3], scale_tril=f[3, 3]))",
        "s = f[3]; n = Normal(f[3], paddle.exp(s)); tuple(n.log_prob(f[3]), n.entropy())",
    ],
)
def test_a_right_class_passes_on_finite_values(text):
    assert not assert_status(case(text), "pass").remark


def test_extreme_parameters_raise_no_false_alarm():
    assert_status(case("Gamma(f[6], f[6]).log_prob(f[2, 6])"), "pass", "special")


@pytest.mark.parametrize(
    "text",
    [
        "Normal(0.0, -1.0).entropy()",
        "Bernoulli(1.5).mean",
        "Exponential(f[3]).log_prob(-1.0)",
        "Uniform(2.0, 1.0).entropy()",
        "Cauchy(0.0, 1.0).mean",
        "Normal(f[6], paddle.neg(paddle.exp(f[6]))).entropy()",
        "kl_divergence(Normal(0.0, 1.0), Cauchy(0.0, 1.0))",
    ],
)
def test_a_call_without_meaning_is_invalid(text):
    assert_status(case(text), "invalid")


def test_a_value_lies_in_every_support_that_it_meets():
    low, high, value = (item.values for item in draw_of(case("Uniform(f[3], f[2, 1]).log_prob(f[3])")).operands)
    assert ((low < value) & (value < high)).all()


def test_a_tensor_that_is_two_parameters_suits_both():
    assert (draw_of(case("s = f[40]; Normal(0.0, 1.0).kl_divergence(Normal(s, s))")).operands[0].values > 0).all()


def test_a_wrong_normalising_constant_is_caught(monkeypatch):
    right = paddle.distribution.Gamma.log_prob
    monkeypatch.setattr(paddle.distribution.Gamma, "log_prob", lambda self, x: right(self, x) + math.log(1.01))
    assert_status(case("Gamma(f[3], f[3]).log_prob(f[3])"), "mismatch")


def test_the_density_at_the_low_end_is_met_under_special(monkeypatch):
    def log_prob(self, x):
        inside = (self.low < x) & (x < self.high)
        return paddle.log(inside.astype(x.dtype)) - paddle.log(self.high - self.low)

    monkeypatch.setattr(paddle.distribution.Uniform, "log_prob", log_prob)
    text = case("Uniform(0.0, 2.0).log_prob(f[6])")
    assert_status(text, "pass")
    assert "edges of the support" in assert_status(text, "mismatch", "special").message


@pytest.mark.parametrize(
    ("compute", "right"),
    [
        (lambda: make("Uniform", 0.0, 2.0).log_prob(tensor(0, 2)), [-math.log(2), -math.inf]),
        (lambda: make("Uniform", 0.5, 1.0).kl_divergence(make("Uniform", 0.0, 2.0)), math.log(4)),
        (lambda: make("Categorical", tensor(0, math.log(3))).probs(torch.tensor([0, 1])), [0.25, 0.75]),
        (lambda: make("Beta", tensor(1), tensor(2)).log_prob(tensor(0)), [math.log(2)]),
        (lambda: make("Binomial", 5, 0.3).prob(tensor(6)), [0]),
        (lambda: make("Poisson", 2.0).prob(tensor(-1)), [0]),
        (lambda: make("Geometric", 0.5).kl_divergence(make("Geometric", 0.1)), math.log(25 / 9)),
        (lambda: make("Geometric", 0.5).log_pmf(200), 201 * math.log(0.5)),
        (lambda: make("Geometric", 1.0).entropy(), 0),
        (lambda: make("Gumbel", 0.0, 1.0).log_prob(torch.tensor(-6.0)), 6 - math.exp(6)),
        (lambda: make("Multinomial", 2, tensor(0, 0.5, 0.5)).entropy(), 1.5 * math.log(2)),
        (lambda: make("Normal", torch.zeros(3), torch.ones(2, 1)).mean, np.zeros((2, 3))),
    ],
)
def test_the_reference_is_right_where_paddle_is_not(compute, right):
    assert np.shape(compute()) == np.shape(right)
    np.testing.assert_allclose(compute(), right, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("compute", "at", "slope"),
    [
        (lambda p: make("Bernoulli", p).entropy(), 0.25, math.log(3)),
        (lambda p: make("Geometric", p).variance, 0.5, -12),
        (lambda df: make("StudentT", df, 0.0, 1.0).variance, 4.0, -0.5),
        (lambda x: make("Laplace", tensor(1), tensor(2)).cdf(x), 1.0, 0.25),
    ],
)
def test_the_reference_has_the_gradients_that_paddle_loses(compute, at, slope):
    x = tensor(at, requires_grad=True)
    assert torch.autograd.grad(compute(x), x)[0].item() == pytest.approx(slope)


@pytest.mark.parametrize(
    "text",
    [
        "Normal(f[100000], f[100000]).sample(list[100000,])",
        "Normal(f[100000], f[100000, 1]).entropy()",
        "LKJCholesky(1000).sample(sample_shape=list[10000,])",
        "Multinomial(1000000000, f[10]).sample()",
        "Poisson(1e10).entropy()",
    ],
)
def test_implied_sizes_are_counted(text):
    assert implied_elements(parse_case(case(text))) == 10**10
