"""The marginal of a parameter that has one of a chart's coordinates to itself."""

from functools import cached_property
from math import isfinite

import numpy as np

from refprior.arrays import Array
from refprior.density.chart import Chart
from refprior.density.marginal import Marginal
from refprior.quadrature.cumulative import Cumulative

_OWN_DIGITS = 1e3  # a tail under this many times the chart's error is read from the chart of the deep tails
_SHALLOW = 1e-6  # unless it is above this, where more work would not help
_LEVEL = 1e-2  # a density that nears its end as a smaller power of the distance tends to a constant


class AxisMarginal(Marginal):
    """The other coordinates are summed out. The chart must be ``leading`` in the k-th parameter."""

    def __init__(self, chart: Chart, k: int, extra_error: float = 0.0) -> None:
        super().__init__(chart, lambda theta: theta[:, k])
        self._whole, self._k = chart, k
        self._axis = chart.coordinates.axes[k]
        self._shift = chart.coordinates.shift[k]
        self._scale = chart.coordinates.matrix[k, k]
        self._line = Cumulative.along(chart.mosaic, k)
        self._error = min(chart.error + self._line.error + extra_error, 1.0)
        self._far = min(_OWN_DIGITS * chart.error, _SHALLOW)

    @property
    def error(self) -> float:
        return self._error

    @cached_property
    def _deep(self) -> Cumulative:
        deep = self._whole.deep
        return self._line if deep is self._whole else Cumulative.along(deep.mosaic, self._k)

    def _x(self, u: Array) -> Array:
        return self._axis.value(self._shift + self._scale * u)

    def _u(self, x: Array) -> Array:
        return (self._axis.coordinate(np.clip(x, self._axis.low, self._axis.high)) - self._shift) / self._scale

    def _tail(self, x: Array, upper: bool) -> Array:
        u = self._u(x)
        masses = self._line.tail(u, upper)
        far = (masses < self._far) & np.isfinite(u)
        if far.any() and far.mean() > 0.25:  # beside many ordinary values, as on a grid, absolute accuracy will do
            masses[far] = self._deep.tail(u[far], upper)
        return masses

    def _cdf(self, x: Array) -> Array:
        return self._tail(x, upper=False)

    def _sf(self, x: Array) -> Array:
        return self._tail(x, upper=True)

    def _ppf(self, q: Array) -> Array:
        inner = (q > 0) & (q < 1)
        far = inner & (np.minimum(q, 1 - q) < self._far / _OWN_DIGITS)
        u = self._line.quantile(np.where(inner, q, 0.5))
        if far.any():
            u[far] = self._deep.quantile(q[far])
        return np.where(inner, self._x(u), np.where(q == 0, self._axis.low, self._axis.high))

    def _log_pdf(self, u: Array) -> Array:
        return self._line.log_density(u) - self._axis.log_slope(self._shift + self._scale * u) - np.log(self._scale)

    def _pdf(self, x: Array) -> Array:
        u = self._u(x)
        logs = self._log_pdf(np.clip(u, *self._line.ends))
        logs[(u < self._line.ends[0]) | (u > self._line.ends[1])] = -np.inf
        for upper, end in enumerate((self._axis.low, self._axis.high)):
            if isfinite(end):
                logs = self._towards_end(u, logs, upper)
        with np.errstate(over="ignore"):
            return np.where((x >= self._axis.low) & (x <= self._axis.high), np.exp(logs), 0)

    def _towards_end(self, u: Array, logs: Array, upper: int) -> Array:
        """Close to a finite end, a density that does not vanish goes on as the power of the distance that it shows."""
        outward, tail = 2 * upper - 1, max(self._far, 1e-12)
        last = self._line.quantile(np.array([1 - tail if upper else tail]))
        steps = outward * (u - last) * self._scale
        if not (steps > 0).any():
            return logs
        probes = np.clip(last - outward * np.arange(3) / self._scale, *self._line.ends)
        here, before, earlier = self._log_pdf(probes)
        power = here - before
        if not (power > -_LEVEL and abs(power - (before - earlier)) < _LEVEL):
            return logs
        return np.where(steps > 0, here + (power * steps if power > _LEVEL else 0), logs)
