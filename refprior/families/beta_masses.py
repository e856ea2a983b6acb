"""The masses of the NumPyro distributions that are built on the beta function.

NumPyro's own use ``jax.scipy.special.betaln``, which errs by up to 1e-6 once an argument passes 8.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.scipy.special import gammaln, xlog1py

from refprior.arrays import Value

_STIRLING_FROM = 15.0  # past this, the first term that the series leaves out is under 3e-16


def log_beta(a: Value, b: Value) -> Value:
    """log B(a, b), which keeps its digits where one argument is far larger than the other."""
    small = jnp.where(a < b, a, b)  # minimum and maximum have wrong second derivatives where a equals b
    large = jnp.where(a < b, b, a)
    x = jnp.where(large < _STIRLING_FROM, _STIRLING_FROM, large)
    leading = -(x + small - 0.5) * jnp.log1p(small / x) - small * (jnp.log(x) - 1)
    by_series = leading + _stirling_remainder(x) - _stirling_remainder(x + small)
    return gammaln(small) + jnp.where(large < _STIRLING_FROM, gammaln(large) - gammaln(large + small), by_series)


def _stirling_remainder(x: Value) -> Value:
    """log Γ(x) - (x - 1/2) log x + x - log √(2π)."""
    s = (1 / x) ** 2
    return (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x


def _log_arrangements(successes: Value, failures: Value) -> Value:
    """log of Γ(successes + failures) / (Γ(successes) failures!), the coefficient of a negative binomial."""
    return -log_beta(successes, failures + 1) - jnp.log(successes + failures)


def _beta_binomial(distribution: Any, x: Value) -> Value:
    a, b = distribution.concentration1, distribution.concentration0
    failures = distribution.total_count - x
    return _log_arrangements(failures + 1, x) + log_beta(a + x, b + failures) - log_beta(a, b)


def _beta_negative_binomial(distribution: Any, x: Value) -> Value:
    a, b = distribution.concentration1, distribution.concentration0
    return _log_arrangements(distribution.n, x) + log_beta(a + x, b + distribution.n) - log_beta(a, b)


def _gamma_poisson(distribution: Any, x: Value) -> Value:
    shape, rate = distribution.concentration, distribution.rate
    return _log_arrangements(shape, x) - xlog1py(shape, 1 / rate) - xlog1py(x, rate)


# By the qualified name of the NumPyro method that each replaces, which subclasses inherit.
LOG_MASSES: dict[str, Callable[[Any, Value], Value]] = {
    "BetaBinomial.log_prob": _beta_binomial,
    "BetaNegativeBinomial.log_prob": _beta_negative_binomial,
    "GammaPoisson.log_prob": _gamma_poisson,
}
