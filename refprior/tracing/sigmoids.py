"""The logistic and the normal distribution function, in logarithms that are exact in both tails."""

from collections.abc import Callable
from functools import reduce
from math import log, pi, prod, sqrt
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import erfc, expit

from refprior.arrays import Value

_LOG_ROOT_TWO_PI = log(2 * pi) / 2
# Φ(-t) = φ(t)/t × Σ (-1)^k (2k - 1)!! / t^2k. By the size of a float in bytes: where the series takes over, which is
# before erfc underflows, and where the first term left out, 135135 / t^14, is below the rounding error.
_SERIES_FROM = {4: 10.0, 8: 30.0}
_SERIES = [(-1) ** k * prod(range(1, 2 * k, 2)) for k in range(7)]


class Sigmoid(NamedTuple):
    """A distribution function F whose density f is symmetric about 0.

    Args:
        value: z ↦ F(z).
        log_tails: t ↦ log F(-t) and log F(t), for t ≥ 0.
        log_hazard: from t and those two, log f(t) - log F(-t).
    """

    value: Callable[[Value], Value]
    log_tails: Callable[[Value], tuple[Value, Value]]
    log_hazard: Callable[[Value, Value, Value], Value]

    def logs(self, z: Value) -> tuple[Value, Value]:
        """log F(z) and log(1 - F(z))."""
        small, large = self.log_tails(_size(z))
        return jax.lax.select(z < 0, small, large), jax.lax.select(z < 0, large, small)

    def log_root_information(self, z: Value) -> Value:
        """½ log of what one trial tells of z, which is f² / (F (1 - F))."""
        t = jnp.minimum(_size(z), jnp.finfo(z.dtype).max ** 0.25)  # so that sums of t² stay finite
        small, large = self.log_tails(t)
        return self.log_hazard(t, small, large) + (small - large) / 2


def _size(z: Value) -> Value:
    """|z|, with the slope at 0 of the side that 0 is counted to."""
    return jax.lax.select(z < 0, -z, z)


def _logistic_tails(t: Value) -> tuple[Value, Value]:
    large = -jnp.log1p(jnp.exp(-t))
    return large - t, large


def _normal_tails(t: Value) -> tuple[Value, Value]:
    """JAX's ``log_ndtr`` is off by 4e-9 near 20, and its derivative loses digits like t²."""
    start = _SERIES_FROM[t.dtype.itemsize]
    near = t < start
    far = jnp.where(near, start, t)
    inverse_square = 1 / far / far
    series = reduce(lambda total, coefficient: total * inverse_square + coefficient, reversed(_SERIES))
    small = jnp.where(near, _log_near_tail(jnp.where(near, t, start)), _log_normal(far) + jnp.log(series / far))
    return small, jnp.log1p(-jnp.exp(small))


def _log_normal(t: Value) -> Value:
    return -t * t / 2 - _LOG_ROOT_TWO_PI


@jax.custom_jvp
def _log_near_tail(t: Value) -> Value:
    return jnp.log(erfc(t / sqrt(2)) / 2)


# The hazard as one exponential: the second derivative of a quotient by erfc would overflow.
_log_near_tail.defjvps(lambda step, value, t: -step * jnp.exp(_log_normal(t) - value))

# By the name of the argument that they take to a probability.
SIGMOIDS = {
    "logit": Sigmoid(expit, _logistic_tails, lambda t, small, large: large),
    "probit": Sigmoid(lambda z: erfc(-z / sqrt(2)) / 2, _normal_tails, lambda t, small, large: _log_normal(t) - small),
}
