import paddle
import pytest
import torch
from paddle.distribution import Categorical, Dirichlet, Laplace, Normal

from apitest.paddle2torch import convert
from tests.ops.distributions.cases import case
from tests.support import assert_status


@pytest.mark.parametrize(
    "text",
    [
        "Normal(f[3], f[3]).rsample(list[4,])",
        "Normal(0.5, 2.0).sample()",
        "Uniform(f[3], f[3]).sample(shape=list[100,], seed=7)",
        "Beta(f[3], f[3]).sample(list[2000,])",
        "Categorical(f[2, 5]).sample(list[4,])",
        "TransformedDistribution(Normal(f[3], f[3]), list[TanhTransform(),]).rsample(list[2000,])",
        "n = Normal(f[3], f[3]); z = n.rsample(list[4,]); tuple(n.log_prob(z), paddle.tanh(z))",
    ],
)
def test_a_right_sampler_passes(text):
    assert_status(case(text), "pass")


@pytest.mark.parametrize(("shape", "factors"), [(4, [1.1] * 3), (200, [0.9] * 3), (2000, [1, 1.1, 1])])
def test_a_spread_that_is_wrong_by_a_tenth_is_caught(monkeypatch, shape, factors):
    def sample(self, shape):
        return self.loc + self.scale * paddle.to_tensor(factors) * paddle.randn([*shape, 3])

    monkeypatch.setattr(Normal, "sample", sample)
    assert "wrong distribution" in assert_status(case(f"Normal(f[3], f[3]).sample(list[{shape},])"), "mismatch").message


@pytest.mark.parametrize("fault", [lambda z: z.detach(), lambda z: z + 0.01 * (z - z.detach())])
def test_a_missing_or_slightly_wrong_gradient_of_rsample_is_caught(monkeypatch, fault):
    right = Laplace.rsample
    monkeypatch.setattr(Laplace, "rsample", lambda self, shape: fault(right(self, shape)))
    assert "gradient" in assert_status(case("Laplace(f[3], f[3]).rsample(list[2000,])"), "mismatch").message


def test_a_sampler_that_reads_its_parameters_otherwise_is_caught(monkeypatch):
    right = Categorical.sample
    monkeypatch.setattr(Categorical, "sample", lambda self, shape: right(Categorical(self.logits.log()), shape))
    assert_status(case("Categorical(list[0.5,1.0,3.5,]).sample(list[4000,])"), "mismatch")


def test_a_value_outside_the_support_is_caught(monkeypatch):
    right = Dirichlet.sample
    monkeypatch.setattr(Dirichlet, "sample", lambda self, shape: right(self, shape) * 1.001)
    assert "outside the support" in assert_status(case("Dirichlet(f[3]).sample(list[4,])"), "mismatch").message


def test_underflow_at_a_small_concentration_is_met_under_special(monkeypatch):
    def sample(self, shape):
        draws = paddle.standard_gamma(self.concentration.expand([*shape, 3])).clip(min=1e-37)
        return draws / draws.sum(-1, keepdim=True)

    monkeypatch.setattr(Dirichlet, "sample", sample)
    result = assert_status(case("Dirichlet(f[3]).sample(list[2000,])"), "mismatch", "special")
    assert "small parameters" in result.message


def test_the_reference_draws_corners_at_a_small_concentration():
    torch.manual_seed(0)
    reference = convert("paddle.distribution.Dirichlet")(torch.full([3], 0.001))
    assert reference.sample([20000]).var(0).tolist() == pytest.approx([0.2216] * 3, abs=0.005)


def test_every_correlation_of_the_lkj_reference_has_the_same_spread():
    torch.manual_seed(0)
    factors = convert("paddle.distribution.LKJCholesky")(4, 1.5).sample([20000])
    variances = (factors @ factors.mT).var(0)[tuple(torch.tril_indices(4, 4, -1))]
    assert variances.tolist() == pytest.approx([1 / 6] * 6, abs=0.005)


def test_the_gradient_of_a_gamma_sample_is_that_of_its_mean():
    torch.manual_seed(0)
    concentration = torch.tensor(2.0, requires_grad=True)
    convert("paddle.distribution.Gamma")(concentration, 0.5).rsample([20000]).mean().backward()
    assert concentration.grad.item() == pytest.approx(2.0, rel=0.02)
