from math import inf

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.special import gammaln
from scipy import integrate, stats
from scipy.special import logsumexp

import refprior as rp


def test_the_posterior_of_censored_waiting_times():
    model = rp.Model(lambda r: rp.Censored(rp.Exponential(r), above=2), r=(0.1, 5))
    with pytest.warns(UserWarning, match="cut off"):
        marginal = rp.posterior(model, [0.5, 1.2, 2, 2]).marginal("r")
    assert marginal.ppf([0.025, 0.5, 0.975]) == pytest.approx([0.118193, 0.372890, 1.069145], abs=1e-6)


def laplace(m):
    return rp.Density(lambda x: -jnp.abs(x - m) - np.log(2))


def two_peaks(m):
    return rp.Density(lambda x: jnp.logaddexp(-((x - m) ** 2) / 2, -((x - 900) ** 2) / 2) - np.log(8 * np.pi) / 2)


def poisson_tail(rate, limit):
    return logsumexp(stats.poisson.logpmf(np.arange(limit, limit + 110_000), rate))


def gamma_tail(shape, limit):
    return float(mp.log(mp.gammainc(shape, limit, mp.inf, regularized=True)))


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("family", "values", "limits", "truth"),
    [
        (lambda a: rp.Gamma(a, 1), [0.01, 3, 1e4], [1e-9, 2, 2000, 1e4], gamma_tail),
        slow(rp.Poisson, [0.5, 600, 1e5], [1, 40, 700, 100_500], poisson_tail),
        (laplace, [-1e4, 0.3, 1e3], [-5, 2], lambda m, c: m - c - np.log(2) if c > m else stats.laplace.logsf(c, m)),
        slow(lambda m: rp.StudentT(0.5, m, 1), [-1e9, 0.1, 1e3], [-3, 2], lambda m, c: stats.t.logsf(c, 0.5, m)),
        slow(lambda b: rp.Beta(0.1, b), [0.05, 2, 90], [1e-5, 0.9], lambda b, c: stats.beta.logsf(c, 0.1, b)),
        slow(lambda p: rp.Binomial(30, p), [1e-6, 0.6], [0, 3, 30], lambda p, c: stats.binom.logsf(c - 1, 30, p)),
        slow(lambda p: rp.NegativeBinomial(1, p), [1e-6, 0.5], [5, 1e4], lambda p, c: c * np.log1p(-p)),
        slow(lambda m: dist.Logistic(m, 1e-3), [0.1, 50], [-1, 3], lambda m, c: -np.logaddexp(0, (c - m) / 1e-3)),
        slow(two_peaks, [0.1, 40], [40, 500], lambda m, c: np.log(0.5 + stats.norm.sf(c, m) / 2)),
        slow(lambda r: rp.Mass(lambda k: k * jnp.log(r) - r - gammaln(k + 1)), [2, 900], [60, 1000], poisson_tail),
    ],
)
def test_a_censored_value_has_the_tails_mass_and_its_gradient(family, values, limits, truth):
    limits = np.array(limits, dtype=float)
    with jax.enable_x64(True):
        function = jax.jit(lambda t: rp.Censored(family(t), above=limits).log_prob(limits))
        gradient = jax.jit(jax.grad(lambda t: function(t).sum()))
        for value in map(float, values):
            assert np.array(function(value)) == pytest.approx([truth(value, c) for c in limits], rel=1e-8, abs=1e-9)
            step = 1e-6 * value
            slope = sum(truth(value + step, c) - truth(value - step, c) for c in limits) / (2 * step)
            assert float(gradient(value)) == pytest.approx(slope, rel=1e-4, abs=1e-7)


@pytest.mark.slow
def test_each_count_may_have_a_limit_of_its_own():
    model = rp.Model(lambda r: rp.Censored(rp.Poisson(r), above=np.array([3, 5, inf])), r=(0, 40))
    marginal = rp.posterior(model, [[3, 2, 7], [1, 5, 4], [3, 5, 2]], prior="flat").marginal("r")

    def density(r):
        return stats.poisson.pmf([2, 7, 1, 4, 2], r).prod() * stats.poisson.sf([2, 2, 4, 4], r).prod()

    below, above = (integrate.quad(density, *ends, epsabs=0)[0] for ends in ((0, 4), (4, 40)))
    assert marginal.cdf(4) == pytest.approx(below / (below + above), abs=1e-8)


def test_the_familys_own_end_may_pass_the_limit():
    model = rp.Model(lambda t: rp.Censored(rp.Uniform(0, t), above=2), t=(0.5, inf))
    marginal = rp.posterior(model, [0.5, 1.2, 0.1, 2], prior="flat").marginal("t")
    assert marginal.cdf(4) == pytest.approx(0.5, abs=1e-7)  # t⁻³ (1 - 2 / t): 2 / t is Beta(2, 2)


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        (lambda t: rp.Censored(rp.Poisson(t), above=2.5), "whole number"),
        (lambda t: rp.Censored(rp.Exponential(1), above=t), "must not depend on the parameters"),
        (lambda t: rp.Censored(rp.Exponential(t * np.ones(2)), above=np.ones(3)), "do not match"),
    ],
)
def test_a_bad_limit_is_refused(likelihood, message):
    with pytest.raises(rp.InputError, match=message):
        rp.jeffreys(rp.Model(likelihood, t=(1, 2)))
