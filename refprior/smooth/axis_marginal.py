"""The marginal of a parameter that has one of a chart's coordinates to itself."""

import numpy as np

from refprior.arrays import Array
from refprior.quadrature.panels import rule, subdivide
from refprior.quadrature.table import Table, nodes_of
from refprior.smooth.chart import Chart
from refprior.smooth.marginal import Marginal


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
