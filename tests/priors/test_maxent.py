from math import inf

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import digamma

import refprior as rp


def beta_moments(a, b):
    return [(lambda x: jnp.log(x), digamma(a) - digamma(a + b)), (lambda x: jnp.log1p(-x), digamma(b) - digamma(a + b))]


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("ends", "constraints", "truth"),
    [
        ((0, 1), beta_moments(0.1, 0.2), stats.beta(0.1, 0.2)),
        slow((0, 1), beta_moments(3, 0.02), stats.beta(3, 0.02)),
        ((0, inf), [(lambda x: x, 1), (lambda x: jnp.log(x), digamma(0.01) - np.log(0.01))], stats.gamma(0.01, 0, 100)),
        ((1, inf), [(lambda x: jnp.log(x), 40)], stats.pareto(1 / 40)),
        ((0, inf), [(lambda x: x, 1e20)], stats.expon(0, 1e20)),
        ((0, 1), [(lambda x: x, 1e-20)], stats.expon(0, 1e-20)),
        ((5, inf), [(lambda x: x, 5 + 2.0**-20)], stats.expon(5, 2.0**-20)),
        ((-inf, inf), [(lambda x: x, 1e4), (lambda x: x * x, 1e8 + 1)], stats.norm(1e4)),
        slow((-inf, inf), [(lambda x: (x - 1e9) ** 2, 1)], stats.norm(1e9)),
        slow(
            (0, inf), [(lambda x: jnp.log(x), 50), (lambda x: jnp.log(x) ** 2, 2504)], stats.lognorm(2, 0, np.exp(50))
        ),
    ],
)
def test_mass_very_near_an_end_or_far_out(ends, constraints, truth):
    x = truth.ppf([0.1, 0.2, 0.3])
    marginal = rp.maxent({"x": ends}, constraints).marginal("x")
    assert marginal.cdf(x) == pytest.approx(truth.cdf(x), abs=1e-6)


def test_impossible_means_are_still_refused():
    with pytest.raises(rp.InputError, match="impossible"):
        rp.maxent({"x": (0, 1)}, [(lambda x: jnp.log(x), -0.5), (lambda x: jnp.log1p(-x), -0.5)])
