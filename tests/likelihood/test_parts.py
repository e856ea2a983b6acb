import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import logsumexp
from jax.scipy.stats import cauchy, gamma, norm
from scipy import integrate, stats

import refprior as rp
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link


def mixture(weights, means, spreads):
    weights, spreads = np.array(weights), np.array(spreads)
    return lambda m: rp.Density(lambda x: logsumexp(norm.logpdf(x, jnp.array(means(m)), spreads), b=weights))


def nested_information():
    def integrand(x):
        parts = np.array([0.7, 0.3]) * stats.norm.pdf(x, 0, [1, 1e-3])
        return 2 * (parts @ [x, x * 1e6]) ** 2 / parts.sum()

    return integrate.quad(integrand, 0, 12, points=[0.002, 0.005, 0.02], epsrel=1e-11)[0]


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("likelihood", "truth"),
    [
        (mixture([0.99, 0.01], lambda m: [m, m + 1000], [1, 1e-3]), 0.99 + 1e4),
        (mixture([0.7, 0.3], lambda m: [m, m], [1, 1e-3]), nested_information()),
        slow(mixture([0.5, 0.3, 0.2], lambda m: [m - 1e4, 2 * m, 3e5], [1, 0.1, 0.01]), 0.5 + 120),
        slow(lambda m: rp.Density(lambda x: jnp.log(0.999 * norm.pdf(x) + 0.001 * norm.pdf(x, m - 70, 0.01))), 10),
        slow(lambda m: rp.Density(lambda x: jnp.log(cauchy.pdf(x, 0, 1e-3) / 2 + cauchy.pdf(x, m + 1e5) / 2)), 0.25),
        slow(
            lambda m: rp.Density(
                lambda x: jnp.logaddexp(-x, gamma.logpdf(x, 1e6, scale=jnp.exp(m))) - np.log(2), (0, np.inf)
            ),
            5e5,
        ),
    ],
)
def test_information_and_distance_see_every_part(likelihood, truth):
    model = rp.Model(likelihood, m=(-1, 1))
    assert rp.fisher_information(model, m=0.3).item() == pytest.approx(truth, rel=1e-6)
    geometry = Geometry(Link.of(model))
    first, near, far = (geometry.link.states(np.array([[m]])) for m in (0.3, 0.3 + 1e-6, 0.8))
    assert geometry.distance(first, near, 4).item() == pytest.approx(2e-6 * np.sqrt(truth), rel=0.02)
    assert geometry.distance(first, far, 4).item() > min(np.sqrt(truth) / 2, 3)


@pytest.mark.slow
def test_the_channel_sees_a_far_narrow_part():
    """Which part an observation lies in is all that it tells: a coin."""

    def likelihood(w):
        return rp.Density(
            lambda x: jnp.logaddexp(jnp.log1p(-w) + norm.logpdf(x), jnp.log(w) + norm.logpdf(x, 900, 1e-3))
        )

    found, truth = (rp.solve(rp.Model(f, w=(0.001, 0.02)), tol=1e-7) for f in (likelihood, lambda w: rp.Bernoulli(w)))
    assert found.information == pytest.approx(truth.information, abs=2e-7)


def test_a_density_that_underflows_as_written_keeps_its_tails():
    def likelihood(m):
        return rp.Density(lambda x: jnp.log(jnp.exp(-((x - m) ** 2) / 2) / jnp.sqrt(2 * jnp.pi)))

    marginal = rp.posterior(rp.Model(likelihood, m=(-np.inf, np.inf)), [0] * 9 + [44], prior="flat").marginal("m")
    assert (marginal.mean(), marginal.std()) == pytest.approx((4.4, 0.1**0.5), abs=1e-7)


@pytest.mark.parametrize(
    ("log_pdf", "truth"),
    [
        (lambda x: jnp.log(np.array([0.5, 0.5]) @ norm.pdf(x, np.array([0, 1]))), stats.norm.logpdf(899) - np.log(2)),
        (lambda x: jnp.log(jnp.where(x > 0, x * jnp.exp(-x), 0)), np.log(900) - 900),
        (lambda x: jnp.log(2 * norm.pdf(x) * norm.cdf(-x)), stats.skewnorm.logpdf(900, -1)),
        (lambda x: jnp.log(1 / (jnp.pi * jnp.cosh(x))), np.log(2 / np.pi) - 900),
        (lambda x: -x - 2 * jnp.log(1 + jnp.exp(-x)), -900),
    ],
)
def test_other_spellings_keep_theirs(log_pdf, truth):
    with jax.enable_x64(True):
        assert float(jax.jit(rp.Density(log_pdf).log_prob)(900.0)) == pytest.approx(truth, rel=1e-12)
