"""The least and the greatest of n uniform variables whose support moves at both ends.

Cut the least at every point's low end and the greatest at every high end. On each cell a row is 0, or its
width to the power -n times a volume that all rows share. Every product is then a running sum over the cells.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from refprior.arrays import Array
from refprior.channel.base import Channel
from refprior.channel.gram import DenseGram, Gram
from refprior.errors import InputError
from refprior.information import floored_log
from refprior.statistics.statistic import Reading, Statistic


class Span(Statistic):
    exact = moving = True

    def __init__(self, low: Reading, high: Reading, n: int, states: Array) -> None:
        self._low, self._high, self._n, self._states = low, high, n, states
        logs = np.log(high(states) - low(states))
        self._unit = np.exp((logs.min() + logs.max()) / 2)
        if n * np.ptp(logs) > 500:
            raise InputError(f"at n={n} the uniform's widths span too many orders of magnitude: narrow the range")

    def fitted(self, states: Array) -> Self:
        return type(self)(self._low, self._high, self._n, states)

    @property
    def size(self) -> float:
        return min(len(self._states), 3000) ** 2

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        return floored_log(self.channel(states).dense(columns))

    @cached_property
    def cuts(self) -> tuple[Array, Array]:
        """Minus the low ends, and the high ends: both in the order of a growing support."""
        return np.unique(-self._low(self._states)), np.unique(self._high(self._states))

    def channel(self, states: Array) -> Channel:
        lows, highs = self.cuts
        widest = (self._high(self._states) - self._low(self._states)).max()
        widths = lows[:, None] + highs
        corners = (np.clip(widths, 0, widest) / self._unit) ** self._n
        volumes = np.maximum(np.diff(np.diff(corners, axis=0, prepend=0), axis=1, prepend=0), 0) * (widths <= widest)
        i, j = lows.searchsorted(-self._low(states)), highs.searchsorted(self._high(states))
        channel = SpanChannel(volumes, i, j, 1 / corners[i, j], np.zeros(0))
        entropies = np.log(corners[i, j]) - channel.expect(floored_log(volumes).ravel())
        return SpanChannel(volumes, i, j, channel.heights, entropies)


@dataclass(frozen=True, eq=False)
class SpanChannel(Channel):
    volumes: Array
    i: Array  # a row covers the cells up to (i, j)
    j: Array
    heights: Array
    entropies: Array
    whole = True

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.i), self.volumes.size

    def _sums(self, values: Array) -> Array:
        return (self.volumes * values.reshape(self.volumes.shape)).cumsum(0).cumsum(1)

    def mix(self, weights: Array) -> Array:
        corners = np.zeros(self.volumes.shape)
        np.add.at(corners, (self.i, self.j), weights * self.heights)
        return (corners[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1] * self.volumes).ravel()

    def expect(self, values: Array) -> Array:
        if values.ndim == 2:
            return np.column_stack([self.expect(column) for column in values.T])
        return self._sums(values)[self.i, self.j] * self.heights

    def restrict(self, rows: Array) -> Channel:
        return SpanChannel(self.volumes, self.i[rows], self.j[rows], self.heights[rows], self.entropies[rows])

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        i, j = np.divmod(np.arange(self.volumes.size)[columns], self.volumes.shape[1])
        return ((i <= self.i[:, None]) & (j <= self.j[:, None])) * self.heights[:, None] * self.volumes[i, j]

    def gram(self, marginal: Array) -> Gram:
        sums = self._sums(self.volumes.ravel() / np.maximum(marginal, 1e-300))
        shared = sums[np.minimum.outer(self.i, self.i), np.minimum.outer(self.j, self.j)]
        return DenseGram(shared * self.heights * self.heights[:, None])
