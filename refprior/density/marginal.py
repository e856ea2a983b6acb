"""The distribution of one quantity, with the methods of a frozen SciPy distribution."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array
from refprior.density.chart import Chart
from refprior.density.quantity.field import Field, Quantity
from refprior.density.quantity.moments import Moment, Moments
from refprior.errors import InputError


class Marginal(ABC):
    """The distribution of a parameter, or of a function of the parameters.

    Args:
        chart: The density of the parameters.
        quantity: A function of rows of parameters.
    """

    def __init__(self, chart: Chart, quantity: Quantity) -> None:
        self._field = Field(chart, quantity)

    @property
    @abstractmethod
    def error(self) -> float:
        """An estimate of the largest error of the CDF."""

    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _sf(self, x: Array) -> Array: ...

    @abstractmethod
    def _ppf(self, q: Array) -> Array: ...

    @cached_property
    def _moments(self) -> Moments:
        return Moments(self._field)

    def mean(self) -> float:
        """The mean: infinite if one tail makes it diverge, and NaN if both do.

        On the very edge of diverging it may be NaN too, with a warning.
        """
        return _told(self._moments.mean)

    def var(self) -> float:
        """The variance: infinite if it diverges. On the very edge of that it may be NaN, with a warning."""
        return _told(self._moments.variance)

    def std(self) -> float:
        """The root of ``var``."""
        return float(np.sqrt(_told(self._moments.variance)))

    @property
    def notes(self) -> list[str]:
        """What ``mean`` and ``var`` warn of."""
        return [moment.note for moment in (self._moments.mean, self._moments.variance) if moment.note]

    def pdf(self, x: Any) -> Any:
        """The density. Mass at a single value, as of a step function, is not in it."""
        return _elementwise(self._pdf_or_zero, "x", x)

    def _pdf_or_zero(self, x: Array) -> Array:
        finite = np.isfinite(x)
        densities = np.zeros(len(x))
        if finite.any():
            densities[finite] = self._pdf(x[finite])
        return densities

    def cdf(self, x: Any) -> Any:
        """The probability of a value at or below x."""
        return np.clip(_elementwise(self._cdf, "x", x), 0, 1)

    def sf(self, x: Any) -> Any:
        """The probability of a value above x."""
        return np.clip(_elementwise(self._sf, "x", x), 0, 1)

    def ppf(self, q: Any) -> Any:
        """The quantile: ``ppf(0.95)`` is the 95% upper limit. At 0 and 1 it gives the ends of the range."""
        if not ((checks.real_array("q", q) >= 0) & (np.asarray(q) <= 1)).all():
            raise InputError(f"q must be between 0 and 1, not {checks.brief(q)}", "q")
        self._warn_of_levels(np.asarray(q, float))
        return _elementwise(self._ppf, "q", q)

    def _warn_of_levels(self, q: Array) -> None:  # noqa: B027
        """Warn of any levels whose quantiles nothing vouches for."""

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: float = 0.95, side: str = "central") -> tuple[float, float]:
        """With equal tails; or, with ``side="upper"`` or ``"lower"``, one limit and the range's other end."""
        low, high = self.ppf(tail_levels(confidence, side))
        return float(low), float(high)

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return _elementwise(self._ppf, "q", np.random.default_rng(random_state).random(size))


def _told(moment: Moment) -> float:
    if moment.note:
        warnings.warn(moment.note, stacklevel=3)
    return moment.value


def _elementwise(function: Callable[[Array], Array], name: str, given: Any) -> Any:
    values = checks.real_array(name, given)
    if np.isnan(values).any():
        raise InputError(f"{name} must not be NaN", name)
    return function(values.ravel()).reshape(values.shape)[()]


def tail_levels(level: float, side: str) -> tuple[float, float]:
    """The values of the CDF at the two ends of an interval."""
    rest = 1 - checks.number("level", level, 0, 1)
    sides = {"central": (rest / 2, 1 - rest / 2), "upper": (0.0, 1 - rest), "lower": (rest, 1.0)}
    if side not in sides:
        raise InputError(f"unknown side {checks.brief(side)}: {checks.choices(side, sides)}", "side")
    return sides[side]
