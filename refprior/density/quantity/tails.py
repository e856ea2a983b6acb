"""A CDF with an absolute error, joined to far tails that keep their own digits."""

from functools import cached_property

import numpy as np

from refprior.arrays import Array
from refprior.density.quantity.curve import Curve
from refprior.density.quantity.far_tail import FarTail
from refprior.density.quantity.field import Field, Nodes

_OWN_DIGITS = 10  # a tail under this many times the curve's error is sampled, which is good to about 1% of itself
_SHALLOW = 1e-3  # unless it is above this


class Tail:
    """One tail of a quantity: from a curve, and from a sample of its own where the curve has too few digits.

    The sample never moves a probability by more than half the curve's error.

    Args:
        field: The quantity and its density.
        curve: Its CDF.
        error: Of that curve.
        sign: 1 for the upper tail, and -1 for the lower.
    """

    def __init__(self, field: Field, curve: Curve, error: float, sign: int) -> None:
        self._field = field
        self._curve = curve
        self._leeway = error / 2
        self._sign = sign
        self.level = min(_OWN_DIGITS * error, _SHALLOW)

    @cached_property
    def _far(self) -> FarTail:
        """The upper tail of the quantity times the sign."""
        sign, quantity = self._sign, self._field.quantity
        mirrored = Field(self._field.chart, lambda theta: sign * quantity(theta))
        mirrored.spread = self._field.spread
        u, masses, values = (column[::sign] for column in self._field.scattered)
        return FarTail(mirrored, Nodes(u, masses, sign * values))

    def _rough_mass(self, x: Array) -> Array:
        return 1 - self._curve.cdf(x) if self._sign > 0 else self._curve.cdf(x)

    def _rough_quantile(self, masses: Array) -> Array:
        return self._curve.ppf(1 - masses if self._sign > 0 else masses)

    def mass(self, x: Array) -> Array:
        """The mass above each x for the upper tail, and at or below it for the lower."""
        masses = self._rough_mass(x)
        far = (masses < self.level) & np.isfinite(x)
        if far.any() and self._far.reaches(self.level):
            sampled = self._far.sf(x[far] if self._sign > 0 else np.nextafter(-x[far], -np.inf))
            masses[far] = sampled.clip(masses[far] - self._leeway, np.minimum(masses[far] + self._leeway, self.level))
        return masses

    def quantile(self, masses: Array) -> Array:
        """The values that cut off tails of these masses, which are below ``level``."""
        if not self._far.reaches(self.level):
            return self._rough_quantile(masses)
        inner = self._sign * self._rough_quantile(np.minimum(masses + self._leeway, self.level))
        outer = self._sign * self._rough_quantile(np.maximum(masses - self._leeway, 0))
        return self._sign * self._far.isf(masses).clip(inner, np.where(masses > self._leeway, outer, np.inf))


def mass_in(x: Array, tail: Tail, other: Tail) -> Array:
    """The mass of ``tail`` at each x; from the ``other`` where that is the smaller, so that the two sum to 1."""
    masses = tail.mass(x)
    most = masses > 1 / 2
    masses[most] = 1 - other.mass(x[most])
    return masses
