"""The distribution of one quantity, with the methods of a frozen SciPy distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, product
from refprior.errors import InputError
from refprior.quadrature.panels import rule, subdivide
from refprior.quadrature.table import Table, nodes_of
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
        return 1 - self.cdf(x)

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


class AxisMarginal(Marginal):
    """Of a parameter that is a function of one of a chart's coordinates: the others are summed out."""

    def __init__(self, chart: Chart, k: int) -> None:
        self._axis = chart.coordinates.axes[k]
        self._shift, self._scale = chart.coordinates.shift[k], chart.coordinates.matrix[k, k]
        edges = chart.fine_edges[k]
        if len(chart.fine_edges) == 1:
            self._table = chart.table
        else:
            edges = subdivide(edges, 2 if len(chart.fine_edges) == 2 else 1)
            nodes = nodes_of(edges)
            rules = chart.rules(min(4e6 / len(nodes), 600.0 ** (len(chart.fine_edges) - 1)), skip=k)
            rules.insert(k, (nodes, np.ones(len(nodes))))
            self._table = Table([edges], np.log(np.moveaxis(chart.masses(rules), k, 0).reshape(len(nodes), -1).sum(1)))
        self._edges = subdivide(edges, int(np.clip(1000 // len(edges), 2, 16)))
        u, weights = rule(self._edges[:-1], self._edges[1:], 6)
        self._total = 1.0
        masses = self._density(u) * weights
        self._total = masses.sum()
        self._values, self._masses = self._x(u), masses / self._total
        self._below = np.append(0, self._masses.reshape(-1, 6).sum(1).cumsum())

    def _tail_powers(self) -> list[float]:
        tails, powers = 10 ** -np.arange(3, 5, 0.5), []
        for end, levels in ((self._axis.low, tails), (self._axis.high, 1 - tails)):
            with np.errstate(all="ignore"):
                slopes = np.log(10**0.5) / np.diff(np.log(np.abs(self._ppf(levels) - self.median())))
                powers.append(slopes.mean() if np.isinf(end) and np.ptp(slopes) < 0.15 * slopes.mean() else np.inf)
        return powers

    def _density(self, u: Array) -> Array:
        order, logs = np.argsort(u), np.empty(len(u))
        logs[order] = self._table.resampled([u[order]])
        return np.exp(logs) / self._total

    def _x(self, u: Array) -> Array:
        return self._axis.value(self._shift + self._scale * u)

    def _u(self, x: Array) -> Array:
        return (self._axis.coordinate(np.clip(x, self._axis.low, self._axis.high)) - self._shift) / self._scale

    def _pdf(self, x: Array) -> Array:
        exact = self._u(x)
        u = np.clip(exact, *self._edges[[0, -1]])
        density = self._density(u) * np.exp(-self._axis.log_slope(self._shift + self._scale * u)) / self._scale
        # Towards a finite end the density of u falls as a power of the distance to it, which says its limit.
        for side, (end, sign) in enumerate(((self._axis.low, -1), (self._axis.high, 1))):
            beyond = sign * (exact - u) > 0
            if beyond.any():
                near = self._edges[-side] - sign * np.array([0, 3, 6]) / self._scale
                power = -np.diff(np.log(self._density(np.clip(near, *self._edges[[0, -1]]))))[1] / 3 + 1
                with np.errstate(over="ignore"):
                    factor = np.exp(power * np.abs(exact - u) * self._scale) if abs(power) > 1e-3 else 1.0
                density = np.where(beyond, density * factor * np.isfinite(end), density)
        return np.where((x >= self._axis.low) & (x <= self._axis.high), density, 0)

    def _below_u(self, u: Array) -> Array:
        u = np.clip(u, *self._edges[[0, -1]])
        panel = np.clip(self._edges.searchsorted(u) - 1, 0, len(self._edges) - 2)
        nodes, weights = rule(self._edges[panel], u, 6)
        return self._below[panel] + (self._density(nodes) * weights).reshape(-1, 6).sum(1)

    def _cdf(self, x: Array) -> Array:
        return self._below_u(self._u(x))

    def _ppf(self, q: Array) -> Array:
        panel = np.clip(self._below.searchsorted(q) - 1, 0, len(self._edges) - 2)
        u = np.interp(q, self._below, self._edges)
        for _ in range(4):
            u = np.clip(u - (self._below_u(u) - q) / self._density(u), self._edges[panel], self._edges[panel + 1])
        return np.where(q == 0, self._axis.low, np.where(q == 1, self._axis.high, self._x(u)))


class DerivedMarginal(Marginal):
    """Of any function of the parameters.

    Lines along the coordinate that moves it most are cut into cells, across each of which it is taken to be
    straight. That gives the CDF at a few thousand knots, joined by a monotone cubic.
    """

    def __init__(self, chart: Chart, function: Callable[[Array], Array]) -> None:
        self._chart, self._function, self._size = chart, function, len(chart.fine_edges)
        self._u, self._masses = chart.grid([2e4, 1e5, 1e6, 1e6][self._size - 1])
        self._values = self._of_u(self._u)
        if np.isnan(self._values[self._masses > 1e-12]).any():
            raise InputError("the derived quantity is NaN over part of the range")
        self._values = np.where(np.isfinite(self._values), self._values, 0)
        if np.ptp(self._values) == 0:
            raise InputError(f"the derived quantity is the constant {self._values[0]:g}")

    def _of_u(self, u: Array) -> Array:
        return self._function(self._chart.coordinates.parameters(u)[0])

    @cached_property
    def _curve(self) -> Any:
        from scipy.interpolate import PchipInterpolator

        (order, ladder), u, of_u = self._ladder, self._u, self._of_u
        typical = u[order[ladder.searchsorted(np.linspace(0.02, 0.98, 64))]]
        spreads = np.sqrt(self._masses @ (u - self._masses @ u) ** 2)
        k = int(np.argmax([np.median(np.abs(of_u(typical + step) - of_u(typical))) for step in np.diag(spreads / 4)]))
        levels = 1 / (1 + np.exp(-np.sinh(np.linspace(-3.8, 3.8, [4000, 2000, 500, 300][self._size - 1]))))
        low, high, masses = _cells(self._chart, of_u, k)
        ends = np.nanmin(low[masses > 1e-18]), np.nanmax(high[masses > 1e-18])
        knots = np.union1d(self._quantiles(levels), np.clip(ends, -1e150, 1e150))
        return PchipInterpolator(knots, _cdf_at(knots, low, high, masses))

    def _pdf(self, x: Array) -> Array:
        return np.nan_to_num(self._curve(x, 1, extrapolate=False))

    def _cdf(self, x: Array) -> Array:
        return self._curve(np.clip(x, *self._curve.x[[0, -1]]))

    def _ppf(self, q: Array) -> Array:
        knots = self._curve.x
        index = np.clip(self._curve(knots).searchsorted(q) - 1, 0, len(knots) - 2)
        low, high = knots[index], knots[index + 1]
        for _ in range(40):
            middle = (low + high) / 2
            under = self._curve(middle) < q
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        return (low + high) / 2


def _cells(chart: Chart, of_u: Callable[[Array], Array], k: int) -> tuple[Array, Array, Array]:
    """The least and greatest value in each cell of the lines along axis k, and the cell's mass."""
    size = len(chart.fine_edges)
    rules = chart.rules([1, 300, 4000, 12_000][size - 1], skip=k)
    count = int(min(1.5e6 / np.prod([len(nodes) for nodes, _ in rules]), 1e5))
    own = AxisMarginal(chart, k)
    # The error of a cell goes as its mass times its width squared, which this spacing evens out.
    effort = np.append(0, np.cumsum(np.cbrt(np.diff(own._below) * np.diff(own._edges) ** 2)))
    edges = np.unique(np.interp(np.linspace(0, effort[-1], max(count, 40)), effort, own._edges))
    masses = chart.masses([*rules[:k], rule(edges[:-1], edges[1:], 2), *rules[k:]])
    masses = np.moveaxis(masses, k, -1).reshape(-1, 2).sum(1)
    axes = [nodes for nodes, _ in rules]
    axes.insert(k, edges)
    values = np.moveaxis(of_u(product(axes)).reshape([len(axis) for axis in axes]), k, -1)
    low, high = (pick(values[..., :-1], values[..., 1:]).ravel() for pick in (np.fmin, np.fmax))
    kept = (masses > 1e-20 * masses.sum()) & np.isfinite(high - low)
    return low[kept], high[kept], masses[kept] / masses[kept].sum()


def _cdf_at(knots: Array, low: Array, high: Array, masses: Array) -> Array:
    first, last = knots.searchsorted(low, side="right"), knots.searchsorted(high)
    levels = np.bincount(last, masses, len(knots) + 1)[:-1].cumsum()
    cut = np.flatnonzero(last > first)
    counts = (last - first)[cut]
    cell = np.repeat(cut, counts)
    knot = first[cell] + np.arange(len(cell)) - np.repeat(counts.cumsum() - counts, counts)
    levels += np.bincount(knot, masses[cell] * (knots[knot] - low[cell]) / (high - low)[cell], len(knots))
    return np.maximum.accumulate(levels / levels[-1])
