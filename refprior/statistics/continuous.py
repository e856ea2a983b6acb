"""Continuous statistics, by the trapezoid rule in a coordinate where their density is smooth and decays."""

from functools import cached_property
from math import log, pi, sqrt
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln, loggamma

from refprior.arrays import Array, Value
from refprior.statistics.statistic import Accuracy, Line, Reading, Statistic, log_peak, stirling_error


def gamma_reach(shape: Value, tail: float) -> tuple[Value, Value]:
    """Bounds on the log of a gamma variable over its mean, outside which under exp(-tail) lies."""
    spread = np.sqrt(2 * tail / shape) + tail / shape
    return -spread, np.log1p(spread)


class _Even(Statistic):
    """Nodes ``step`` apart."""

    oversampled = True

    def _span(self, low: float, high: float, step: float) -> None:
        self._start, self._step, self._count = low, step, np.ceil((high - low) / step) + 1

    @property
    def size(self) -> float:
        return self._count

    def _nodes(self, columns: slice) -> Array:
        return self._start + self._step * np.arange(*columns.indices(int(self._count)))

    def _columns(self, low: Array, high: Array) -> tuple[Array, Array]:
        first, last = (np.clip((end - self._start) / self._step, 0, self._count - 1).astype(int) for end in (low, high))
        return first, last + 1


class NormalMean(_Even, Line):
    """A normal variable of spread 1; ``read`` gives its mean."""

    def __init__(self, read: Reading, states: Array, accuracy: Accuracy) -> None:
        means = read(states)
        self._read, self._origin, self._reach = read, means.min() / 2 + means.max() / 2, sqrt(2 * accuracy.tail)
        half = np.ptp(means) / 2
        # The closer the means, the smoother the log of any mixture of them.
        self._span(-half - self._reach, half + self._reach, accuracy.step * min(max(1.4 / (half + 1e-9), 1), 2))
        self.oversampled = half > 1.4

    def position(self, states: Array) -> Array:
        return self._read(states) - self._origin

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        z = self._nodes(columns) - self.position(states)[:, None]
        return log(self._step / sqrt(2 * pi)) - z * z / 2

    def windows(self, states: Array) -> tuple[Array, Array]:
        return self._columns(self.position(states) - self._reach, self.position(states) + self._reach)

    def coefficients(self, states: Array) -> Array:
        return np.column_stack([self.position(states), -(self.position(states) ** 2) / 2])

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        return np.column_stack([rng.normal(self.position(states)[sources]), np.ones(len(sources))])


class ScaledNormalMean(_Even):
    """A normal variable whose mean and spread both vary. Its nodes thin out where only wide rows reach."""

    def __init__(self, mean: Reading, spread: Reading, states: Array, accuracy: Accuracy) -> None:
        means, spreads, reach = mean(states), spread(states), sqrt(2 * accuracy.tail)
        self._mean, self._spread = mean, spread
        self._origin = means[spreads.argmin()]
        # The step at x grows as √(1 + (x / knee)²), and must stay within that of each row that reaches x.
        room = np.sqrt((1.1 * spreads / spreads.min()) ** 2 - 1)
        self._knee = ((np.abs(means - self._origin) + 5 * spreads) / room).max()
        ends = np.array([(means - reach * spreads).min(), (means + reach * spreads).max()]) - self._origin
        low, high = np.arcsinh(ends / self._knee)
        self._span(low, high, accuracy.step * spreads.min() / self._knee)

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        t, spread = self._nodes(columns), self._spread(states)[:, None]
        z = (self._knee * np.sinh(t) - (self._mean(states) - self._origin)[:, None]) / spread
        return np.log(self._step * self._knee * np.cosh(t) / sqrt(2 * pi)) - np.log(spread) - z * z / 2

    def coefficients(self, states: Array) -> Array:
        mean, spread = self._mean(states) - self._origin, self._spread(states)
        return np.column_stack([mean / spread**2, -0.5 / spread**2, -((mean / spread) ** 2) / 2 - np.log(spread)])

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        x = rng.normal(self._mean(states)[sources] - self._origin, self._spread(states)[sources])
        return np.column_stack([x, x * x, np.ones(len(x))])


class GammaSum(_Even):
    """The logarithm of a gamma variable, from its shape and the log of its mean."""

    def __init__(self, shape: Reading, log_mean: Reading, states: Array, accuracy: Accuracy) -> None:
        self._shape, self._read, self._tail = shape, log_mean, accuracy.tail
        self._origin = np.median(log_mean(states))
        low, high = self._reach(states)
        self._span(low.min(), high.max(), accuracy.step / sqrt(shape(states).max() + 2))

    def _log_mean(self, states: Array) -> Array:
        return self._read(states) - self._origin

    def _reach(self, states: Array) -> tuple[Array, Array]:
        below, above = gamma_reach(self._shape(states), self._tail)
        return self._log_mean(states) + below, self._log_mean(states) + above

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        shape = self._shape(states)[:, None]
        w = np.minimum(self._nodes(columns) - self._log_mean(states)[:, None], 600)
        return np.log(shape * self._step) + log_peak(shape) - shape * (np.expm1(w) - w)

    def coefficients(self, states: Array) -> Array:
        shape = self._shape(states)
        log_rate = np.log(shape) - self._log_mean(states)
        return np.column_stack([shape, -np.exp(log_rate), shape * log_rate - gammaln(shape)])

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        shape = self._shape(states)[sources]
        # In logarithms, as a small shape underflows: a gamma variable is U^(1/a) times one of shape a + 1.
        y = np.log(rng.gamma(shape + 1) / shape) - rng.exponential(1 / shape) + self._log_mean(states)[sources]
        return np.column_stack([y, np.exp(y), np.ones(len(y))])


class GammaScale(GammaSum, Line):
    """The same, where the shape is constant."""

    def position(self, states: Array) -> Array:
        return self._log_mean(states) * np.sqrt(self._shape(states))

    def windows(self, states: Array) -> tuple[Array, Array]:
        return self._columns(*self._reach(states))


class GammaRatio(_Even):
    """The log of y = n log(arithmetic mean / geometric mean) of n gamma variables, whatever their rate.

    Its density is exp(-shape y) h(y) / F(shape), where F(a) = Γ(a)ⁿ n^(na) / Γ(na) is the Laplace transform
    of h. Talbot's contour, through the saddle point, inverts it to rounding error.
    """

    def __init__(self, n: float, shape: Reading, states: Array, accuracy: Accuracy) -> None:
        self._n, self._shape = n, shape
        below, above = gamma_reach((n - 1) / 2, accuracy.tail)
        means = np.log(self._mean(shape(states)))
        self._span(means.min() + below, means.max() + above, accuracy.step / sqrt(n + 1))

    def _mean(self, shape: Array) -> Array:
        n = self._n
        return np.where(shape > 1e5, (n - 1) / 2 / shape, n * (digamma(n * shape) - digamma(shape) - log(n)))

    def _log_transform(self, z: Array) -> Array:
        def error(x: Array) -> Array:
            far = (np.abs(x) > 15) & ((x.real > 0) | (np.abs(x.imag) > 6))
            return np.where(far, stirling_error(x), loggamma(x) - (x - 0.5) * np.log(x) + x - log(2 * pi) / 2)

        n = self._n
        return log(n) / 2 - (n - 1) / 2 * np.log(z / (2 * pi)) + n * error(z) - error(n * z)

    @cached_property
    def _log_carrier(self) -> Array:
        """log of h(y) dy at each node."""
        y = np.exp(self._nodes(slice(None)))
        shapes = np.geomspace(self._n / y.min(), 0.2 / y.max(), 4000)
        radius = np.maximum(np.exp(np.interp(np.log(y), np.log(self._mean(shapes)), np.log(shapes))), 5 / y)
        angle = (np.arange(128) + 0.5) / 128 * min(pi, 25 / sqrt(self._n))
        cot = 1 / np.tan(angle)
        z = radius[:, None] * angle * (cot + 1j)
        exponent = z * y[:, None] + self._log_transform(z)
        peak = exponent[:, 0].real
        terms = np.exp(exponent - peak[:, None]) * (1 + 1j * (angle + (angle * cot - 1) * cot))
        return peak + np.log(terms.real.sum(1) * radius * 2 * angle[0] / pi * y * self._step)

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        shape = self._shape(states)[:, None]
        return self._log_carrier[columns] - shape * np.exp(self._nodes(columns)) - self._log_transform(shape)


class Extreme(Line):
    """The farthest of n uniform variables from their fixed end; ``read`` gives n log(width).

    Between neighbouring widths the likelihood ratios are constant, so those cells are sufficient and exact.
    """

    exact = moving = True

    def __init__(self, read: Reading, states: Array, accuracy: Accuracy) -> None:
        self._read, self._accuracy = read, accuracy
        self._edges = np.unique(read(states))
        self._log_shares = np.log(-np.expm1(-np.diff(self._edges, prepend=-np.inf)))

    def fitted(self, states: Array) -> Self:
        return type(self)(self._read, states, self._accuracy)

    @property
    def size(self) -> float:
        return len(self._edges)

    def position(self, states: Array) -> Array:
        return self._read(states)

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        below = self._edges[columns] - self._read(states)[:, None]
        return np.where(below <= 0, below + self._log_shares[columns], -np.inf)

    def windows(self, states: Array) -> tuple[Array, Array]:
        position = self._read(states)
        return self._edges.searchsorted(position - self._accuracy.tail), self._edges.searchsorted(position) + 1
