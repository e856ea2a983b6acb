import math

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.special import gammaln, xlogy
from numpy import inf

import refprior as rp


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"mu": (1, 0), "sigma": 1}, "range of mu is reversed"),
        ({"mu": (0, np.nan), "sigma": 1}, "two numbers"),
        ({"mu": [0, 1], "sigma": 1}, "mu is a list"),
        ({"mu": (0, 1), "sigm": 1}, "did you mean 'sigma'"),
        ({"mu": (0, 1)}, "'sigma' needs a range"),
        ({"mu": 0, "sigma": 1}, "needs an unknown parameter"),
        ({"mu": lambda sigma: (0, sigma), "sigma": lambda mu: (mu, 2)}, "in a circle"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        rp.Model(rp.Normal, **parameters)


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        (lambda m: m, "must return a distribution"),
        (lambda m: rp.Poisson(math.exp(m)), "use jax.numpy"),
        (lambda m: rp.Categorical([m / 3, 0.5]), "must sum to 1"),
        (lambda m: rp.Normal(m * np.ones(2), np.ones(3)), r"shapes \(2,\) and \(3,\)"),
        (lambda m: rp.Density(lambda x: -jnp.abs(x - m)), "integrates to 2, not 1, at m="),
        (lambda m: rp.Density(lambda x: jnp.log(m * x) - x), "NaN .* at m="),
        (lambda m: rp.Mass(lambda k: -k * m), "sums to .* at m="),
    ],
)
def test_bad_likelihoods(likelihood, message):
    with pytest.raises(ValueError, match=message):
        rp.solve(rp.Model(likelihood, m=(1, 2)))


def test_any_name_but_weight():
    model = rp.Model(lambda n, model: rp.Normal(n, model), n=(0, 1), model=(1, 2))
    assert rp.cramer_rao(model, 4, n=0.5, model=2) == pytest.approx(np.diag([1, 0.5]))
    with pytest.raises(ValueError, match="weight"):
        rp.Model(lambda weight: rp.Poisson(weight), weight=(0, 1))


def test_a_model_sees_changes_to_the_arrays_that_it_reads():
    scale = np.ones(1)
    model = rp.Model(lambda m: rp.Normal(m * scale, 1), m=(-1, 1))
    assert rp.solve(model).information == pytest.approx(0.3368308203, abs=1e-9)
    scale[:] = 5
    assert rp.solve(model).information == pytest.approx(1.2188311884, abs=1e-9)


def poisson_mass(t):
    return rp.Mass(lambda k: xlogy(k, t) - t - gammaln(k + 1), (0, inf))


@pytest.mark.parametrize(
    ("rewritten", "family", "n"),
    [
        (poisson_mass, rp.Poisson, 5),
        (lambda t: rp.Density(lambda x: jnp.log(t) - t * x, (0, inf)), rp.Exponential, 1),
        (lambda t: rp.Density(lambda x: -((x - t) ** 2 + np.log(2 * np.pi)) / 2), lambda t: rp.Normal(t, 1), 2),
        (lambda t: rp.Censored(rp.Exponential(t), above=200), rp.Exponential, 1),
        (lambda t: dist.Gumbel(jnp.log(t), 1.0), rp.Exponential, 1),
        (lambda t: dist.Geometric(1 / t / 3), lambda t: rp.NegativeBinomial(1, 1 / t / 3), 1),
        (lambda t: dist.Normal(t, 1.0).expand([4]), lambda t: rp.Normal(t, 0.5), 3),
        (lambda t: dist.OrderedLogistic(t, jnp.array([3.0])), lambda t: dist.Bernoulli(logits=t - 3), 5),
        (lambda t: dist.Poisson(t), rp.Poisson, 1000),
        (lambda t: rp.StudentT(1, t, 1), lambda t: rp.Cauchy(t, 1), 1),
        (lambda t: rp.Beta(t, 1), rp.Exponential, 1),
    ],
)
def test_a_family_rewritten_gives_the_same_answer(rewritten, family, n):
    first, second = (rp.solve(rp.Model(lambda t, f=f: f(t), t=(0.5, 6)), n) for f in (rewritten, family))
    assert first.standard_error == 0
    assert first.information == pytest.approx(second.information, abs=2e-9)


def test_a_mass_that_is_slightly_off_is_still_summed():
    """NumPyro's log beta function is only good to 1e-7."""
    first, second = (
        rp.Model(f, t=(0.5, 3)) for f in (lambda t: dist.GammaPoisson(t, 1.0), lambda t: rp.NegativeBinomial(t, 0.5))
    )
    assert rp.solve(first).information == pytest.approx(rp.solve(second).information, abs=1e-6)


def test_a_posterior_for_a_transformed_distribution():
    data = np.array([0.2, 0.5, 0.9, 0.3, 0.6])
    post = rp.posterior(rp.Model(lambda a: dist.Kumaraswamy(a, 1.0), a=(0, inf)), data)
    assert post.marginal().mean() == pytest.approx(-5 / np.log(data).sum(), rel=1e-5)
