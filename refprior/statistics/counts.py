"""The sums of counts: binomial, Poisson and negative binomial."""

from abc import abstractmethod
from functools import cached_property
from math import inf, log, sqrt

import numpy as np
from scipy.special import expit, log_ndtr

from refprior.arrays import Array, Value
from refprior.statistics.continuous import gamma_reach
from refprior.statistics.statistic import LOG_ZERO, Accuracy, Line, Reading, deviance, log_peak, safe_log

# A count's weight passes from the integers to a trapezoid rule through a Gaussian window in its logarithm.
_CENTRE, _WIDTH = log(50), 0.15
_FIRST, _LAST = 14, 180
_SLOPE = 1 / (3 * _WIDTH)  # extra nodes for each unit of the logarithm, to resolve that window
_LEAST_LOG = -600  # of a probability that a count can still be divided by


class Count(Line):
    """A count from 0 to ``top``. Where its spread is wide, a few nodes a standard deviation stand in for it.

    The nodes are even in arc(y) + _SLOPE y, where y is the count's logit or logarithm.
    """

    top = inf

    def __init__(self, read: Reading, states: Array, accuracy: Accuracy) -> None:
        self.read, self._accuracy = read, accuracy
        low, high = self.reach(read(states))
        self._low, self._high = max(np.floor(low.min()), 0.0), min(np.ceil(high.max()), self.top)
        if not accuracy.thin and self.top <= 1e6:
            self._low, self._high = 0.0, self.top
        listed = self._high - self._low + 1
        self.exact = listed < 600 or not accuracy.thin
        if not self.exact:
            ends = np.array([max(self._low, _FIRST), min(self._high, self.top - _FIRST)])
            self._y = np.log(ends) - (np.log(self.top - ends) if self.top < inf else 0)
            self._steps = np.ceil(np.diff(self._stretch(self._y)[0]).item() / accuracy.step) + 1
            self.exact = listed < 1.5 * (self._steps + 2 * _LAST)

    @abstractmethod
    def reach(self, value: Array) -> tuple[Array, Array]:
        """Counts between which all but the tails lie."""

    @abstractmethod
    def arc(self, y: Array) -> tuple[Array, Array]:
        """The position, in standard deviations, of the count at y; and its derivative."""

    @abstractmethod
    def log_peaks(self, count: Array, rest: Array) -> Array:
        """The log mass of each count at the parameter that suits it best."""

    @abstractmethod
    def shortfall(self, value: Array, count: Array, rest: Array) -> Array:
        """How far below that the log mass is at the parameter ``value``."""

    def _stretch(self, y: Array) -> tuple[Array, Array]:
        arc, slope = self.arc(y)
        return arc + _SLOPE * y, slope + _SLOPE

    @property
    def size(self) -> float:
        if self.exact:
            return self._high - self._low + 1
        return self._steps + len(self._integers())

    def _integers(self) -> Array:
        if self.exact:
            return np.arange(self._low, self._high + 1)
        near = np.arange(_LAST + 1.0)
        counts = np.union1d(near, self.top - near)
        return counts[(counts >= self._low) & (counts <= self._high)]

    @cached_property
    def nodes(self) -> tuple[Array, Array, Array]:
        """The counts in order, ``top`` minus each, and the logs of their weights times their peaks."""
        count = self._integers()
        rest, log_weights = self.top - count, np.zeros(len(count))
        if not self.exact:
            table = np.linspace(self._y[0], self._y[1], 2000)
            z = self._stretch(self._y[:1])[0] + self._accuracy.step * np.arange(self._steps)
            y = np.interp(z, self._stretch(table)[0], table)
            for _ in range(4):
                reached, slope = self._stretch(y)
                y -= (reached - z) / slope
            real, others = (self.top * expit(y), self.top * expit(-y)) if self.top < inf else (np.exp(y), inf + y)
            spacing = self._accuracy.step / slope * real * (others / self.top if self.top < inf else 1)
            count, rest = np.concatenate([count, real]), np.concatenate([rest, others])
            share = (np.log(np.minimum(count, rest) + 1e-300) - _CENTRE) / _WIDTH
            whole = len(log_weights)
            log_weights = np.concatenate([log_ndtr(-share[:whole]), log_ndtr(share[whole:]) + np.log(spacing)])
        order = np.argsort(count)
        return count[order], rest[order], (log_weights + self.log_peaks(count, rest))[order]

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        count, rest, base = (array[columns] for array in self.nodes)
        return base - self.shortfall(self.read(states)[:, None], count, rest)

    def windows(self, states: Array) -> tuple[Array, Array]:
        low, high = self.reach(self.read(states))
        return self.nodes[0].searchsorted(low), self.nodes[0].searchsorted(high, side="right")

    def _bernstein(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        spread = np.sqrt(2 * self._accuracy.tail * variance) + self._accuracy.tail / 2
        return mean - spread, mean + spread


class Trials(Count):
    """A count that fixes how many trials succeeded and how many failed.

    Args:
        read: gives the probability p of a success.
        states: those that the work can reach.
        accuracy: how finely the outcomes are listed.
        read_logs: gives log p and log(1 - p) as two columns, where the model knows them better than p shows.
    """

    def __init__(self, read: Reading, states: Array, accuracy: Accuracy, read_logs: Reading | None = None) -> None:
        self._read_logs = read_logs
        super().__init__(read, states, accuracy)

    @abstractmethod
    def tallies(self, count: Array, rest: Array) -> tuple[Array, Array, Value]:
        """The successes, the failures and the trials that each count stands for."""

    def shortfall(self, value: Array, count: Array, rest: Array) -> Array:
        successes, failures, trials = self.tallies(count, rest)
        return deviance(successes, trials * value) + deviance(failures, trials * (1 - value))

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        # Rows that are thinned serve sums of masses, to which a mass below ε adds nothing.
        if self._read_logs is None or self._accuracy.thin:
            return super().log_rows(states, columns)
        count, rest, rows = (array[columns] for array in self.nodes)
        *tallies, trials = self.tallies(count, rest)
        for tally, logs in zip(tallies, self._log_cells(states).T[:, :, None], strict=True):
            held = np.maximum(logs, _LEAST_LOG)
            rows = rows - deviance(tally, trials * np.exp(held)) + tally * (logs - held)
        return rows

    def _log_cells(self, states: Array) -> Array:
        if self._read_logs is not None:
            return np.maximum(self._read_logs(states), LOG_ZERO)
        p = self.read(states)
        return safe_log(np.column_stack([p, 1 - p]))

    def coefficients(self, states: Array) -> Array:
        return self._log_cells(states)


class BinomialSum(Trials):
    """Successes in ``trials``."""

    def __init__(
        self, trials: float, read: Reading, states: Array, accuracy: Accuracy, read_logs: Reading | None = None
    ) -> None:
        self.top = trials
        super().__init__(read, states, accuracy, read_logs)

    def position(self, states: Array) -> Array:
        p = self.read(states)
        return 2 * sqrt(self.top) * np.arctan2(np.sqrt(p), np.sqrt(1 - p))

    def reach(self, value: Array) -> tuple[Array, Array]:
        return self._bernstein(self.top * value, self.top * value * (1 - value))

    def arc(self, y: Array) -> tuple[Array, Array]:
        return 2 * sqrt(self.top) * np.arctan(np.exp(y / 2)), sqrt(self.top) / (2 * np.cosh(y / 2))

    def log_peaks(self, count: Array, rest: Array) -> Array:
        return log_peak(count) + log_peak(rest) - log_peak(np.array(self.top))

    def tallies(self, count: Array, rest: Array) -> tuple[Array, Array, Value]:
        return count, rest, self.top

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        count = rng.binomial(int(self.top), self.read(states)[sources])
        return np.column_stack([count, self.top - count])


class PoissonSum(Count):
    """``read`` gives the mean of the sum."""

    def position(self, states: Array) -> Array:
        return 2 * np.sqrt(self.read(states))

    def reach(self, value: Array) -> tuple[Array, Array]:
        return self._bernstein(value, value)

    def arc(self, y: Array) -> tuple[Array, Array]:
        return 2 * np.exp(y / 2), np.exp(y / 2)

    def log_peaks(self, count: Array, rest: Array) -> Array:
        return log_peak(count)

    def shortfall(self, value: Array, count: Array, rest: Array) -> Array:
        return deviance(count, value)

    def coefficients(self, states: Array) -> Array:
        return np.column_stack([safe_log(self.read(states)), -self.read(states)])

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        return np.column_stack([rng.poisson(self.read(states)[sources]), np.ones(len(sources))])


class FailureSum(Trials):
    """Failures before ``successes``."""

    def __init__(
        self, successes: float, read: Reading, states: Array, accuracy: Accuracy, read_logs: Reading | None = None
    ) -> None:
        self._successes = successes
        super().__init__(read, states, accuracy, read_logs)

    def position(self, states: Array) -> Array:
        return 2 * sqrt(self._successes) * np.arcsinh(np.sqrt(1 / self.read(states) - 1))

    def reach(self, value: Array) -> tuple[Array, Array]:
        """A Poisson count whose mean is gamma distributed."""
        below, above = np.exp(gamma_reach(self._successes, self._accuracy.tail))
        mean = self._successes * (1 - value) / value
        return self._bernstein(mean * below, mean * below)[0], self._bernstein(mean * above, mean * above)[1]

    def arc(self, y: Array) -> tuple[Array, Array]:
        ratio = np.exp(y) / self._successes
        return 2 * sqrt(self._successes) * np.arcsinh(np.sqrt(ratio)), np.sqrt(np.exp(y) / (1 + ratio))

    def log_peaks(self, count: Array, rest: Array) -> Array:
        trials = count + self._successes
        peaks = log_peak(count) + log_peak(np.array(self._successes)) - log_peak(trials)
        return peaks + np.log(self._successes / trials)

    def tallies(self, count: Array, rest: Array) -> tuple[Array, Array, Value]:
        return np.array(self._successes), count, count + self._successes

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        count = rng.negative_binomial(self._successes, self.read(states)[sources])
        return np.column_stack([np.full(len(sources), self._successes), count])
