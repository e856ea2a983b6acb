"""A model observed n times: the choice between listing and sampling its outcomes, and its rows at any point."""

import copy
from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from refprior import limits
from refprior.arrays import Array, blocks
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.channel.matrix import on_devices
from refprior.channel.streamed import require_memory, within_memory
from refprior.errors import InputError
from refprior.experiment.nuisance import Nuisance
from refprior.experiment.outcomes import Listed, Outcomes
from refprior.likelihood.geometry import Geometry
from refprior.statistics.reduction import reduce
from refprior.statistics.span import Span
from refprior.statistics.statistic import Accuracy, Statistic

_MOST_JOINT_OUTCOMES = 2_500_000


class Sampling(NamedTuple):
    """How to draw data sets, should that be needed."""

    seed: int
    cover: Callable[[], Array]  # states such that every point is near one
    effort: float = 1  # a multiple of the usual number of data sets
    stream: int = 0
    focus: tuple[Array, Array] | None = None  # states and weights that half of the draws come from


class Experiment:
    """``extent`` holds states that span all that the work can reach; points are in box coordinates."""

    def __init__(
        self,
        geometry: Geometry,
        n: int,
        extent: Array,
        accuracy: Accuracy,
        sampling: Sampling | None,
        memory: float,
        nuisance: Nuisance | None = None,
    ) -> None:
        self.geometry, self.n, self.memory = geometry, n, memory
        self._extent, self._accuracy, self._sampling, self.nuisance = extent, accuracy, sampling, nuisance
        self._statistics = reduce(geometry, n, extent, accuracy)
        self.sampled = bool(geometry.joints) or not _listable(self._statistics)
        self.moving = not self.sampled and any(statistic.moving for statistic in self._statistics)
        self.exact = not (self.sampled or nuisance) and all(statistic.exact for statistic in self._statistics)
        self.outcomes: Outcomes = self._draw() if self.sampled else Listed(self._statistics, extent)

    def _draw(self) -> Outcomes:
        from refprior.experiment.sampled import Draws, Sampled

        if self._sampling is None:
            raise InputError("the model has too many outcomes to list: use fewer components or a smaller n")
        cover = self._sampling.cover()
        rng = np.random.default_rng([self._sampling.seed, self._sampling.stream])
        size, shares = int(self._sampling.effort * max(20_000, 30 * len(cover))), np.full(len(cover), 1 / len(cover))
        if self._sampling.focus:
            states, weights = self._sampling.focus
            cover, shares = np.vstack([cover, states]), np.append(shares, weights / weights.sum()) / 2
        statistics = [statistic.fitted(self._extent) for statistic in self._statistics]
        sources = np.repeat(np.arange(len(cover)), rng.multinomial(size, shares))
        draws = Draws(statistics, list(self.geometry.joints.values()), self.n, cover, sources, rng)
        return Sampled(draws, cover, shares)

    def finer(self, support: Array, weights: Array) -> "Experiment":
        """An independent check: half the quadrature step, or three times as many fresh draws, which favour
        this prior.
        """
        if not self.sampled:
            finer = copy.copy(self)
            finer._accuracy, finer.nuisance = self._accuracy.doubled(), self.nuisance and self.nuisance.finer()
            finer._statistics = reduce(self.geometry, self.n, self._extent, finer._accuracy)
            finer.outcomes = Listed(finer._statistics, self._extent)
            return finer
        assert self._sampling is not None
        fresh = copy.copy(self)
        heaviest = np.argsort(-weights)[:300]
        focus = None if self.nuisance else (self.geometry.link.at(support[heaviest]), weights[heaviest] ** 0.5)
        fresh._sampling = self._sampling._replace(
            effort=3 * self._sampling.effort, stream=self._sampling.stream + 1, focus=focus
        )
        fresh.outcomes = fresh._draw()
        return fresh

    @property
    def banded(self) -> bool:
        return isinstance(self.outcomes, Listed) and self.outcomes.banded and not self.nuisance

    def position(self, points: Array) -> Array | None:
        """Where the rows are bumps along a line: each point's place on it, in standard errors."""
        line = self.outcomes.line if isinstance(self.outcomes, Listed) and not self.nuisance else None
        return line.position(self.geometry.link.at(points)) if line else None

    def _fitted(self, points: Array) -> Outcomes:
        if not self.moving:
            return self.outcomes
        inner = self.nuisance.expand(points)[0] if self.nuisance else points
        states = self.geometry.link.at(inner.reshape(-1, inner.shape[-1]))
        statistics = [statistic.fitted(states) for statistic in self._statistics]
        if isinstance(span := statistics[0], Span):  # its table is shared by the rows, and so cannot stream
            require_memory("the table of both ends", 8 * prod(map(len, span.cuts)), self.memory, "Lower n or raise tol")
        return Listed(statistics, states)

    def _build(self, outcomes: Outcomes, points: Array) -> Channel:
        link = self.geometry.link
        if not self.nuisance:
            return outcomes.channel(link.at(points))
        nodes, weights = self.nuisance.expand(points)
        states = link.at(nodes.reshape(-1, nodes.shape[2])).reshape(*weights.shape, -1)
        rows = np.zeros((len(points), outcomes.size))
        for row, own, shares in zip(rows, states, weights, strict=True):
            for part in blocks(len(own), outcomes.stored, 2**22):
                row += outcomes.channel(own[part]).mix(shares[part])
        return Dense.of(rows)

    def channel(self, points: Array) -> Channel:
        outcomes = self._fitted(points)
        stored = outcomes.size if self.nuisance else outcomes.stored
        channel = within_memory(
            lambda rows: self._build(outcomes, points[rows]), np.arange(len(points)), outcomes.size, stored, self.memory
        )
        return (isinstance(channel, Dense) and on_devices(channel.matrix)) or channel

    def risk(self, support: Array, weights: Array, marginal: Array | None = None) -> Callable[[Array], Array]:
        """D as a function of points, for the prior on ``support`` (whose q may be at hand already)."""

        # Between its points a prior may leave outcomes impossible, and D infinite. Any q gives a bound: add a
        # trace of each outcome's highest likelihood, which is at least any mixture's, and pay for its mass.
        trace = np.exp(-self._accuracy.tail)

        def refitting(points: Array) -> Array:
            values = np.empty(len(points))
            for part in blocks(len(points), 1, len(points) if self.banded else max(128, len(support))):
                channel = self.channel(np.vstack([support, points[part]]))
                padded = np.pad(weights, (0, len(points[part])), constant_values=trace / len(points[part]))
                values[part] = channel.divergences(channel.mix(padded))[len(support) :] + 1e3 * trace
            return values

        if self.moving:
            return refitting
        q = self.channel(support).mix(weights) if marginal is None else marginal

        def fixed(points: Array) -> Array:
            if not self.nuisance:
                return self.outcomes.divergences(self.geometry.link.at(points), q)
            parts = blocks(len(points), self.outcomes.size, 2**22)
            return np.concatenate([np.zeros(0), *(self._build(self.outcomes, points[p]).divergences(q) for p in parts)])

        return fixed


def _listable(statistics: list[Statistic]) -> bool:
    if len(statistics) == 1:
        if np.isfinite(size := statistics[0].size) and size > limits.OUTCOMES:
            raise InputError(
                f"the statistic needs {size:.3g} outcomes, above the limit of {limits.OUTCOMES:,}: "
                "narrow the range or lower n"
            )
        return bool(np.isfinite(size))
    total = 1.0
    for statistic in statistics:  # one at a time: to size a list of tallies is to make it
        total *= statistic.size
        if total > _MOST_JOINT_OUTCOMES:
            return False
    return not any(s.moving and not s.exact for s in statistics) or prod(s.size for s in statistics) < 1e4
