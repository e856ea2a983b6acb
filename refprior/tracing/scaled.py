"""Numbers too small for a float, as mantissa × exp(exponent).

A logarithm alone would lose a number's sign, and its derivative where it is exactly 0, as a guessing rate may be.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import log
from operator import add

import jax
import jax.numpy as jnp

from refprior.arrays import Value
from refprior.tracing.sigmoids import SIGMOIDS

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


def logistic_tails(z: Value) -> tuple[Scaled, Scaled]:
    """expit(z) and 1 - expit(z)."""
    return sigmoid_tails("logit", z)


def normal_tails(z: Value) -> tuple[Scaled, Scaled]:
    """Φ(z) and 1 - Φ(z)."""
    return sigmoid_tails("probit", z)


def sigmoid_tails(sigmoid: str, z: Value) -> tuple[Scaled, Scaled]:
    """F(z) and 1 - F(z), for the sigmoid of this name."""
    lower, upper = SIGMOIDS[sigmoid].logs(jnp.asarray(z, dtype=float))
    return Scaled.of_log(lower), Scaled.of_log(upper)
