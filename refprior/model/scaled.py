"""Numbers too small for a float, as mantissa × exp(exponent), and the tails of the usual links in that form.

A logarithm alone would lose a number's sign, and its derivative where it is exactly 0, as a guessing rate may be.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import log, pi, prod, sqrt
from operator import add

import jax
import jax.numpy as jnp
from jax.scipy.special import erfc

from refprior.arrays import Value

_LOG_ROOT_TWO_PI = log(2 * pi) / 2
# Φ(-t) = φ(t)/t × Σ (-1)^k (2k - 1)!! / t^2k. By the size of a float in bytes: where the series takes over, which is
# before erfc underflows, and where the first term left out, 135135 / t^14, is below the rounding error.
_SERIES_FROM = {4: 10.0, 8: 30.0}
_SERIES = [(-1) ** k * prod(range(1, 2 * k, 2)) for k in range(7)]
_FIRST_ORDER = 1e-8  # below this, two terms of a Taylor series are exact in float64


@dataclass(frozen=True, eq=False)
class Scaled:
    """An array of numbers mantissa × exp(exponent).

    Args:
        mantissa: of either sign.
        exponent: finite; None stands for 0.
        noise: the mantissa's rounding error over the machine epsilon; None if it has no error that could grow.
    """

    mantissa: Value
    exponent: Value | None = None
    noise: Value | None = None

    @classmethod
    def of_log(cls, logarithm: Value) -> "Scaled":
        nil = logarithm == -jnp.inf
        return cls(jnp.where(nil, 0, jnp.ones_like(logarithm)), jnp.where(nil, 0, logarithm))

    @classmethod
    def rounded(cls, value: Value, exponent: Value | None = None) -> "Scaled":
        """The result of a computation that is right to its last digit, and no further."""
        return cls(value, exponent, jnp.abs(value))

    def value(self) -> Value:
        """The nearest float, short of overflow."""
        return self.mantissa if self.exponent is None else self.mantissa * _capped_exp(self.exponent)

    def log(self) -> Value:
        """-inf, with the gradient 0, unless the number is above 0."""
        nil = self.mantissa <= 0
        logarithm = jnp.log(jnp.where(nil, 1, self.mantissa))
        return jnp.where(nil, -jnp.inf, logarithm if self.exponent is None else logarithm + self.exponent)

    def __mul__(self, other: "Scaled") -> "Scaled":
        noises = [a.noise * jnp.abs(b.mantissa) for a, b in ((self, other), (other, self)) if a.noise is not None]
        return Scaled(self.mantissa * other.mantissa, _sum([self.exponent, other.exponent]), _sum(noises))

    def __truediv__(self, other: "Scaled") -> "Scaled":
        exponent = None if other.exponent is None else -other.exponent
        noise = None if other.noise is None else other.noise / other.mantissa / other.mantissa
        return self * Scaled(1 / other.mantissa, exponent, noise)

    def __add__(self, other: "Scaled") -> "Scaled":
        if self.exponent is None and other.exponent is None:
            return Scaled(self.mantissa + other.mantissa, None, _sum([self.noise, other.noise]))
        exponent = _settled(jnp.maximum(self._height(), other._height()))
        both = self.at_exponent(exponent) + other.at_exponent(exponent)
        return Scaled(both.mantissa, exponent, both.noise)

    def sum(self, axes: tuple[int, ...]) -> "Scaled":
        """Over these axes, which all three arrays must have in full."""
        if self.exponent is None:
            return self.map(lambda part: part.sum(axes))
        exponent = _settled(self._height().max(axes, keepdims=True))
        total = self.at_exponent(exponent).sum(axes)
        return Scaled(total.mantissa, exponent.squeeze(axes), total.noise)

    def at_exponent(self, exponent: Value) -> "Scaled":
        """The number over exp(exponent), with no exponent of its own."""
        return Scaled(self.mantissa, None, self.noise) * Scaled(_capped_exp(self.full_exponent - exponent))

    @property
    def full_exponent(self) -> Value:
        return 0.0 if self.exponent is None else self.exponent

    def _height(self) -> Value:
        return jnp.where(self.mantissa == 0, -jnp.inf, self.full_exponent)

    def map(self, move: Callable[[Value], Value]) -> "Scaled":
        """With the entries picked or rearranged by ``move``."""
        return rearranged(move, [self])

    def broadcast(self, shape: tuple[int, ...]) -> "Scaled":
        return self.map(lambda part: jnp.broadcast_to(jnp.asarray(part, dtype=float), shape))


def rearranged(move: Callable[..., Value], numbers: Sequence[Scaled]) -> Scaled:
    """The result of an operation that only picks or rearranges entries of its operands."""

    def moved(parts: list[Value | None]) -> Value | None:
        if all(part is None for part in parts):
            return None
        pairs = zip(parts, numbers, strict=True)
        return move(*(jnp.zeros_like(number.mantissa) if part is None else part for part, number in pairs))

    return Scaled(
        moved([number.mantissa for number in numbers]),
        moved([number.exponent for number in numbers]),
        moved([number.noise for number in numbers]),
    )


def where(condition: Value, chosen: Scaled, otherwise: Scaled) -> Scaled:
    return rearranged(lambda first, second: jnp.where(condition, first, second), [chosen, otherwise])


def _sum(terms: Sequence[Value | None]) -> Value | None:
    present = [term for term in terms if term is not None]
    return reduce(add, present) if present else None


def _settled(height: Value) -> Value:
    """A common exponent for a sum. Any would give the same sum, so it needs no derivative."""
    return jax.lax.stop_gradient(jnp.where(height == -jnp.inf, 0, height))


def _log_largest(x: Value) -> float:
    """The log of a float that leaves some room for further factors."""
    return 0.9 * log(jnp.finfo(jnp.result_type(x, float)).max)


def _capped_exp(x: Value) -> Value:
    """Finite, so that a mantissa of 0 stays 0."""
    return jnp.exp(jnp.minimum(x, _log_largest(x)))


def one_minus_exp(x: Scaled) -> Scaled:
    value = x.value()
    direct = Scaled(-jnp.expm1(jnp.minimum(value, _log_largest(value))))
    if x.exponent is None:
        return direct
    small = jnp.abs(value) < _FIRST_ORDER
    return where(small, x * Scaled(-1 - jnp.where(small, value, 0) / 2), direct)


def log_one_minus(x: Scaled) -> Scaled:
    """log(1 - x), for x below ½ in size."""
    value = jnp.clip(x.value(), -0.5, 0.5)
    return where(jnp.abs(value) < _FIRST_ORDER, x * Scaled(-1 - value / 2), Scaled(jnp.log1p(-value)))


def _two_tails(z: Value, log_tail: Callable[[Value], Value]) -> tuple[Scaled, Scaled]:
    """F(z) and 1 - F(z) for a law that is symmetric about 0, from t ↦ log F(-t) for t ≥ 0."""
    below = z < 0
    small = Scaled.of_log(log_tail(jnp.where(below, -z, z)))
    large = Scaled(1 - small.mantissa * jnp.exp(small.exponent))
    return where(below, small, large), where(below, large, small)


def logistic_tails(z: Value) -> tuple[Scaled, Scaled]:
    """expit(z) and 1 - expit(z)."""
    return _two_tails(z, lambda t: -t - jnp.log1p(jnp.exp(-t)))


def normal_tails(z: Value) -> tuple[Scaled, Scaled]:
    """Φ(z) and 1 - Φ(z)."""
    return _two_tails(z, _log_normal_tail)


def _log_normal_tail(t: Value) -> Value:
    """log Φ(-t). JAX's ``log_ndtr`` is off by 4e-9 near 20, and its derivative loses digits like t²."""
    start = _SERIES_FROM[jnp.result_type(t).itemsize]
    near = t < start
    far = jnp.where(near, start, t)
    series = reduce(lambda total, coefficient: total / far / far + coefficient, reversed(_SERIES))
    asymptotic = -far * far / 2 - _LOG_ROOT_TWO_PI + jnp.log(series / far)
    return jnp.where(near, _log_near_tail(jnp.where(near, t, start)), asymptotic)


@jax.custom_jvp
def _log_near_tail(t: Value) -> Value:
    return jnp.log(erfc(t / sqrt(2)) / 2)


@_log_near_tail.defjvp
def _log_near_tail_slope(primals: tuple[Value], tangents: tuple[Value]) -> tuple[Value, Value]:
    """The hazard as one exponential: the second derivative of a quotient by erfc would overflow."""
    (t,) = primals
    value = _log_near_tail(t)
    return value, -tangents[0] * jnp.exp(-t * t / 2 - _LOG_ROOT_TWO_PI - value)
