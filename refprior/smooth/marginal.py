"""The distribution of one quantity, with the methods of a frozen SciPy distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array
from refprior.errors import InputError
from refprior.smooth.chart import Chart


class Moments:
    """From values and their masses."""

    _values: Array
    _masses: Array

    def _moment(self, terms: Array, order: int) -> float:
        return float(self._masses @ terms)

    def mean(self) -> float:
        return self._moment(self._values, 1)

    def var(self) -> float:
        mean = self.mean()
        return self._moment((self._values - mean) ** 2, 2) if np.isfinite(mean) else np.inf

    def std(self) -> float:
        return float(np.sqrt(self.var()))


class Marginal(Moments, ABC):
    def __init__(self, chart: Chart, quantity: Callable[[Array], Array]) -> None:
        self._chart = chart
        self._quantity = quantity

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        u, masses = self._chart.grid(1e5)
        return self._quantity(self._chart.coordinates.parameters(u)[0]), masses

    @cached_property
    def _values(self) -> Array:  # type: ignore[override]
        return self._nodes[0]

    @cached_property
    def _masses(self) -> Array:  # type: ignore[override]
        return self._nodes[1]

    def _sf(self, x: Array) -> Array:
        return 1 - self._cdf(x)

    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _ppf(self, q: Array) -> Array: ...

    @cached_property
    def _ladder(self) -> tuple[Array, Array]:
        """The nodes in the order of their values, and the mass below each."""
        order = np.argsort(self._values)
        return order, self._masses[order].cumsum() - self._masses[order] / 2

    def _quantiles(self, q: Array) -> Array:
        """Rough ones, from the nodes alone."""
        return np.interp(q, self._ladder[1], self._values[self._ladder[0]])

    def _tail_powers(self) -> list[float]:
        """For the low and the high tail, α if it goes on for ever as x^-α; else infinity."""
        return [np.inf, np.inf]

    def _moment(self, terms: Array, order: int) -> float:
        """Infinite, or NaN, where the far tails carry it: the sum would only measure where they were cut."""
        sizes = self._masses * np.abs(terms)
        low, high = self._quantiles(np.array([1e-8, 1 - 1e-8]))
        tails = [terms[far] @ self._masses[far] for far in (self._values < low, self._values > high)]
        signs = {np.sign(tail) for tail in tails if abs(tail) > 0.02 * sizes.sum()}
        signs |= {sign**order for sign, power in zip((-1, 1), self._tail_powers(), strict=True) if power < 1.1 * order}
        return float(np.nan if len(signs) > 1 else signs.pop() * np.inf) if signs else super()._moment(terms, order)

    @staticmethod
    def _elementwise(function: Callable[[Array], Array], name: str, given: Any) -> Any:
        values = checks.real_array(name, given)
        if np.isnan(values).any():
            raise InputError(f"{name} must not be NaN", name)
        return function(values.ravel()).reshape(values.shape)[()]

    def pdf(self, x: Any) -> Any:
        return self._elementwise(self._pdf, "x", x)

    def cdf(self, x: Any) -> Any:
        return self._elementwise(lambda flat: np.clip(self._cdf(flat), 0, 1), "x", x)

    def sf(self, x: Any) -> Any:
        return self._elementwise(lambda flat: np.clip(self._sf(flat), 0, 1), "x", x)

    def ppf(self, q: Any) -> Any:
        """The quantile: ``ppf(0.95)`` is the 95% upper limit."""
        if not ((checks.real_array("q", q) >= 0) & (np.asarray(q) <= 1)).all():
            raise InputError(f"q must be between 0 and 1, not {checks.brief(q)}", "q")
        return self._elementwise(self._ppf, "q", q)

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: float = 0.95, side: str = "central") -> tuple[float, float]:
        """With equal tails; or, with ``side="upper"`` or ``"lower"``, one limit and the range's other end."""
        low, high = self.ppf(tail_levels(confidence, side))
        return float(low), float(high)

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return self.ppf(np.random.default_rng(random_state).random(size))


def tail_levels(level: float, side: str) -> tuple[float, float]:
    """The values of the CDF at the two ends of an interval."""
    rest = 1 - checks.number("level", level, 0, 1)
    sides = {"central": (rest / 2, 1 - rest / 2), "upper": (0.0, 1 - rest), "lower": (rest, 1.0)}
    if side not in sides:
        raise InputError(f"unknown side {checks.brief(side)}: {checks.choices(side, sides)}", "side")
    return sides[side]
