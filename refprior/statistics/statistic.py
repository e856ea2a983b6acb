"""What each independent part of the data provides, and how finely it is discretised."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import log
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from refprior.arrays import Array, Value

Reading = Callable[[Array], Array]  # one number from each state
LOG_ZERO = -1e4  # stands in for log 0 where it may be multiplied by a count of 0


class Accuracy(NamedTuple):
    tail: float  # rows are cut where about exp(-tail) is left
    step: float  # of a trapezoid rule, in standard deviations
    thin: bool = True  # whether large counts may be summed as an integral
    parts: int = 1  # into which each Gauss panel is cut

    @classmethod
    def reaching(cls, tol: float) -> "Accuracy":
        digits = -log(min(max(tol, 1e-13), 1e-4))
        return cls(digits + 10, 4.6 / (digits + 0.5))

    def doubled(self) -> "Accuracy":
        return self._replace(step=self.step / 2, parts=2 * self.parts)


class Statistic(ABC):
    """A sufficient summary of n observations of one component, on finitely many outcomes."""

    exact = False  # whether the outcomes are the true ones, and not quadrature nodes
    oversampled = False  # whether every other outcome makes a quadrature rule too
    moving = False  # whether the outcomes must be fitted to each set of points

    @property
    @abstractmethod
    def size(self) -> float:
        """The number of outcomes, found without listing them where they are many."""

    @abstractmethod
    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array: ...

    def fitted(self, states: Array) -> Self:
        return self

    def coefficients(self, states: Array) -> Array:
        """With ``draw``: the log likelihood of a draw is its features times these, plus a constant."""
        return np.maximum(self.log_rows(states), LOG_ZERO)

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        """The features of one draw from each of ``states[sources]``; the sources are sorted."""
        return draw_tallies(np.exp(self.log_rows(states)), sources, 1, rng)


class Line(Statistic):
    """A statistic whose rows are bumps that move along the outcomes with one number."""

    @abstractmethod
    def position(self, states: Array) -> Array:
        """That number, in standard errors."""

    @abstractmethod
    def windows(self, states: Array) -> tuple[Array, Array]:
        """The first column of each row that matters, and the one after the last."""


def draw_tallies(masses: Array, sources: Array, n: int, rng: np.random.Generator) -> Value:
    """How often each column comes up in n draws from the row of each source: sparse where n is small."""
    from scipy import sparse

    masses = masses / masses.sum(1, keepdims=True)
    if 8 * n > masses.shape[1]:
        return rng.multinomial(n, masses[sources]).astype(float)
    ladder = (np.minimum(masses.cumsum(1), 1) + np.arange(len(masses))[:, None]).ravel()
    picks = ladder.searchsorted(sources[:, None] + rng.random((len(sources), n)) * (1 - 1e-12), side="right")
    columns = (picks % masses.shape[1]).ravel()
    return sparse.csr_array(
        (np.ones(len(columns)), columns, np.arange(len(sources) + 1) * n), (len(sources), masses.shape[1])
    )


def stirling_error(x: Array) -> Array:
    """log Γ(x) - (x - ½) log x + x - ½ log 2π, for |x| ≥ 15 away from the negative axis."""
    s = 1 / x**2
    return (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x


def log_peak(x: Array) -> Array:
    """The log Poisson mass of x at the mean x, without the cancellation of its three large terms."""
    small, large = np.minimum(x, 15), np.maximum(x, 15)
    direct = small * np.log(np.maximum(small, 1e-300)) - small - gammaln(small + 1)
    return np.where(x < 15, direct, -np.log(2 * np.pi * large) / 2 - stirling_error(large))


def deviance(x: Array, mean: Array) -> Array:
    """x log(x / mean) + mean - x: with ``log_peak``, the saddle-point form of a Poisson mass (Loader, 2000)."""
    excess = x - mean
    with np.errstate(divide="ignore", over="ignore"):
        ratio = excess / np.where(mean > 0, mean, 5e-324)
    result = np.log1p(np.maximum(ratio, -1 + 2.0**-53, out=ratio), out=ratio)
    result *= x
    result -= excess
    return result


def safe_log(x: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(x), LOG_ZERO)
