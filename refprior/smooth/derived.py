"""The marginal of any function of the parameters."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from refprior.arrays import Array, Value, product
from refprior.compiled import Batched, trace
from refprior.errors import InputError
from refprior.model.model import arguments_of
from refprior.quadrature.panels import rule
from refprior.smooth.axis_marginal import AxisMarginal
from refprior.smooth.chart import Chart
from refprior.smooth.marginal import Marginal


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


def as_quantity(
    function: Callable[..., Any], names: list[str], what: str = "the derived quantity"
) -> Callable[[Array], Array]:
    """A user's function of named numbers, as a function of rows. It may be written with JAX or with NumPy."""
    needs = arguments_of(function, names, what, "quantity")

    def of_vector(theta: Value) -> Value:
        value = function(**{name: theta[names.index(name)] for name in needs})
        if np.shape(value) != theta.shape[1:] and np.ndim(value):
            raise InputError(f"{what} must be one number, not an array of shape {np.shape(value)}")
        return value + 0.0 * theta[0]

    try:
        trace(of_vector, len(names), "quantity")
    except InputError as error:
        if error.__cause__ is None:
            raise

        def of_rows(theta: Array) -> Array:
            with np.errstate(all="ignore"):
                try:
                    values = of_vector(theta.T)
                    if np.allclose(values[-1], of_vector(theta[-1]), equal_nan=True):
                        return values
                except (TypeError, ValueError):
                    pass
                return np.array([of_vector(row) for row in theta])

        return of_rows
    return Batched(of_vector)
