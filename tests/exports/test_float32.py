"""Exports and traced densities under JAX's default precision."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpy import inf
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, init_to_mean, init_to_median, init_to_sample
from numpyro.infer.autoguide import AutoDelta
from numpyro.infer.util import initialize_model
from scipy import stats

import refprior as rp
from refprior.widened import Widened
from tests.helpers import normal, trinomial

COUNT = 10**6
SUCCESSES, TRIALS = 3 * 10**7, 10**8
BETA = stats.beta(SUCCESSES + 0.5, TRIALS - SUCCESSES + 0.5)


@pytest.fixture(scope="module")
def sharp():
    return rp.posterior(rp.Model(lambda p: rp.Binomial(TRIALS, p), p=(0, 1)), [SUCCESSES])


@pytest.fixture(scope="module")
def far():
    """A million normal data near 1000, their posterior, and the exact laws of the mean and the variance."""
    data = np.random.default_rng(0).normal(1000, 2, COUNT)
    variance = stats.invgamma((COUNT - 1) / 2, scale=COUNT * data.var() / 2)
    return rp.posterior(normal(), data, order="mu"), data.mean(), variance


def test_values_and_two_derivatives_survive_every_transformation(sharp):
    points = np.float32(BETA.ppf([0.01, 0.3, 0.99]))
    p = points.astype(float)
    a, b = SUCCESSES - 0.5, TRIALS - SUCCESSES - 0.5

    for f in (sharp.to_numpyro().log_prob, lambda p: sharp.logpdf(p=p)):
        assert jax.jit(f)(points).dtype == np.float32
        assert np.asarray(jax.vmap(jax.jit(f))(points)) == pytest.approx(BETA.logpdf(p), abs=1e-4)

    def scanned(points):
        return jax.lax.scan(lambda total, point: (total + jax.checkpoint(f)(point), None), 0.0, points)[0]

    def looped(point):
        return jax.lax.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, jax.grad(f)(s[1])), (0, point))[1]

    for gradient in (jax.vmap(jax.grad(jax.jit(f))), jax.jit(jax.grad(scanned)), jax.vmap(looped)):
        assert np.asarray(gradient(points)) == pytest.approx(a / p - b / (1 - p), rel=1e-5)
    for second in (jax.hessian(f), jax.jit(jax.grad(jax.grad(f)))):
        assert float(second(points[0])) == pytest.approx(-a / p[0] ** 2 - b / (1 - p[0]) ** 2, rel=1e-5)


def test_data_far_from_the_origin(far):
    posterior, mean, variance = far
    exported = posterior.to_numpyro()

    def exact(mu, sigma):
        return stats.norm.logpdf(mu, mean, sigma / COUNT**0.5) + variance.logpdf(sigma**2) + np.log(2 * sigma)

    point = np.array([mean + 0.00503, variance.ppf(0.9) ** 0.5])
    rounded = np.float32(point)
    assert float(exported.log_prob(point)) == pytest.approx(exact(*point), abs=1e-4)
    value, gradient = jax.jit(jax.value_and_grad(exported.log_prob))(rounded)
    assert float(value) == pytest.approx(exact(*rounded.astype(float)), abs=1e-4)
    assert float(gradient[0]) == pytest.approx(COUNT * (mean - float(rounded[0])) / float(rounded[1]) ** 2, rel=1e-4)


@pytest.mark.slow
def test_nuts_follows_a_sharp_posterior(far):
    posterior, mean, variance = far
    exported = posterior.to_numpyro()
    sampler = MCMC(
        NUTS(lambda: numpyro.sample("theta", exported)), num_warmup=500, num_samples=4000, progress_bar=False
    )
    sampler.run(jax.random.key(0))
    mu, sigma = np.asarray(sampler.get_samples()["theta"], float).T
    levels = [0.1, 0.5, 0.9]
    assert stats.norm(mean, 2 / COUNT**0.5).cdf(np.quantile(mu, levels)) == pytest.approx(levels, abs=0.04)
    assert variance.cdf(np.quantile(sigma, levels) ** 2) == pytest.approx(levels, abs=0.04)


def test_an_end_that_float32_rounds_outwards_is_in_the_range():
    log_prob = jax.jit(rp.flat(rp.Model(rp.Bernoulli, p=(0, 0.3))).to_numpyro().log_prob)
    assert np.asarray(log_prob(np.array([0.3, 0.30001]))) == pytest.approx([-np.log(0.3), -inf])
    log_prob = jax.jit(rp.flat(trinomial()).to_numpyro().log_prob)
    assert np.asarray(log_prob(np.array([[0.6, 0.4], [0.6, 0.4001]]))) == pytest.approx([np.log(2), -inf], rel=1e-5)


@jax.custom_vjp
def reverse_only(x):
    return (x**2).sum()


reverse_only.defvjp(lambda x: (reverse_only(x), x), lambda x, weight: (2 * x * weight,))


def forward_only(x):
    return jax.lax.while_loop(lambda s: s[0] < len(x), lambda s: (s[0] + 1, s[1] + x[s[0]] ** 2), (0, 0.0))[1]


@pytest.mark.parametrize(("function", "size"), [(reverse_only, 2), (forward_only, 6)])
def test_a_function_with_one_mode_of_differentiation_has_a_gradient(function, size):
    widened, point = Widened(function, size), jnp.arange(size, dtype=float)
    assert np.asarray(jax.grad(widened)(point, 0 * point)) == pytest.approx(2 * np.arange(size))


def test_numpyro_initialises_an_improper_prior():
    prior, data = rp.reference(normal(), "mu").to_numpyro(), np.array([4.1, 5.3, 3.8, 6.0, 4.9])

    def model():
        numpyro.sample("x", dist.Normal(*numpyro.sample("theta", prior)), obs=data)

    for strategy in (init_to_median, init_to_sample, init_to_mean):
        assert np.isfinite(initialize_model(jax.random.key(0), model, init_strategy=strategy).param_info[1])
    guide = AutoDelta(model)
    fit = SVI(model, guide, numpyro.optim.Adam(0.05), Trace_ELBO()).run(jax.random.key(0), 3000, progress_bar=False)
    mode = [data.mean(), np.sqrt(5 * data.var() / 6)]
    assert np.asarray(guide.median(fit.params)["theta"]) == pytest.approx(mode, abs=0.02)
    with pytest.raises(rp.InputError, match=r"cannot draw.*improper"):
        prior.sample(jax.random.key(0))


@pytest.mark.slow
def test_nuts_leaves_a_pole_that_rounding_lands_it_on():
    prior = rp.jeffreys(rp.Model(lambda t: rp.Bernoulli(t - 1000), t=(1000, 1001))).to_numpyro()
    sampler = MCMC(NUTS(lambda: numpyro.sample("t", prior)), num_warmup=500, num_samples=8000, progress_bar=False)
    sampler.run(jax.random.key(0))
    quartiles = np.quantile(np.asarray(sampler.get_samples()["t"], float) - 1000, [0.25, 0.5, 0.75])
    assert stats.beta(0.5, 0.5).cdf(quartiles) == pytest.approx([0.25, 0.5, 0.75], abs=0.04)


@pytest.mark.parametrize(
    "density",
    [
        lambda: rp.posterior(rp.Model(rp.Bernoulli, p=(0, 1)), np.ones(20000)),
        lambda: rp.jeffreys(rp.Model(lambda t: rp.Bernoulli(t - 1000), t=(1000, 1001))),
        lambda: rp.posterior(rp.Model(lambda t: rp.Poisson(t**0.05), t=(0, inf)), [0]),
        lambda: rp.jeffreys(trinomial()),
    ],
)
def test_draws_are_off_the_poles_and_inside_the_support(density):
    density = density()
    exported = density.to_numpyro()
    draws = jax.jit(lambda key: exported.sample(key, (300_000,)))(jax.random.key(0))
    assert draws.dtype == np.float32
    assert np.isfinite(exported.log_prob(draws)).all()
    assert exported.support(draws).all()
    assert np.isfinite(dist.biject_to(exported.support).inv(draws)).all()
    first = np.asarray(draws, float).reshape(len(draws), -1)[:, 0]
    assert density.marginal(density.names[0]).cdf(np.median(first)) == pytest.approx(0.5, abs=0.02)
