"""The joint outcomes of a model's statistics, listed in full."""

from abc import ABC, abstractmethod
from math import prod

import numpy as np

from refprior.arrays import Array, blocks
from refprior.channel.banded import Banded, runs
from refprior.channel.base import Channel
from refprior.channel.dense import Dense, Product, normalised_rows
from refprior.information import floored_log
from refprior.statistics.span import Span
from refprior.statistics.statistic import Line, Statistic


class Outcomes(ABC):
    """A finite set of columns, on which any point's row can be made."""

    size: int
    stored: int  # the numbers kept for a row

    @abstractmethod
    def channel(self, states: Array) -> Channel: ...

    @abstractmethod
    def divergences(self, states: Array, marginal: Array) -> Array:
        """KL(row ‖ marginal) at each state, without keeping the rows."""

    def standard_error(self, channel: Channel, weights: Array) -> float:
        """Of the information of a prior on the rows of one of these channels."""
        return 0.0


class Listed(Outcomes):
    """One statistic gives a dense or a banded channel; several give a product of two halves."""

    def __init__(self, statistics: list[Statistic], states: Array) -> None:
        self._halves: tuple[list[Statistic], list[Statistic]] = ([], [])
        for statistic in sorted(statistics, key=lambda s: -s.size):
            min(self._halves, key=_size).append(statistic)
        self.size = _size(statistics)
        self.stored = sum(map(_size, self._halves)) if len(statistics) > 1 else self.size
        self.line = statistics[0] if len(statistics) == 1 and isinstance(statistics[0], Line) else None
        self._span = statistics[0] if statistics and isinstance(statistics[0], Span) else None
        if self._span:
            self.stored = 8 * int(self.size**0.5)
        self._band: Line | None = None
        if self.line and self.size > 700:
            start, stop = self.line.windows(states)
            if (stop - start).mean() < self.size / 4:
                self._band, self.stored = self.line, int(3 * (stop - start).mean())

    @property
    def banded(self) -> bool:
        return self._band is not None

    def channel(self, states: Array) -> Channel:
        if self._span:
            return self._span.channel(states)
        if line := self._band:
            layout = runs(np.argsort(line.position(states)), *line.windows(states))
            return Banded.build(
                layout,
                lambda rows, columns: normalised_rows(line.log_rows(states[rows], columns)),
                (len(states), self.size),
            )
        left, entropies = _rows(self._halves[0], states)
        if not self._halves[1]:
            return Dense(left, np.ones(len(states)), entropies)
        right, more = _rows(self._halves[1], states)
        return Product(left, right, entropies + more, (_coarse(self._halves[0]), _coarse(self._halves[1])))

    def divergences(self, states: Array, marginal: Array) -> Array:
        order = np.argsort(self._band.position(states)) if self._band else np.arange(len(states))
        result, log_marginal = np.empty(len(states)), floored_log(marginal)
        for rows in blocks(len(states), self.stored, 2**20 if self._halves[1] or self._band else 2**18):
            channel = self.channel(states[order[rows]])
            result[order[rows]] = -channel.entropies - channel.expect(log_marginal)
        return result


def _size(statistics: list[Statistic]) -> int:
    return int(prod(statistic.size for statistic in statistics))


def _rows(statistics: list[Statistic], states: Array) -> tuple[Array, Array]:
    """The rows of independent statistics taken together, and their entropies, which add."""
    rows, entropies = np.ones((len(states), 1)), np.zeros(len(states))
    for statistic in statistics:
        own = np.empty((len(states), int(statistic.size)))
        for part in blocks(*own.shape, 2**18 if statistic.size > 2**12 else 2**16):
            own[part], entropy = normalised_rows(statistic.log_rows(states[part]))
            entropies[part] += entropy
        rows = own if rows.shape[1] == 1 else (rows[:, :, None] * own[:, None, :]).reshape(len(states), -1)
    return rows, entropies


def _coarse(statistics: list[Statistic]) -> Array:
    weights = np.ones(1)
    for statistic in statistics:
        own = np.resize([2.0, 0.0] if statistic.oversampled else [1.0], int(statistic.size))
        weights = np.outer(weights, own).ravel()
    return weights
