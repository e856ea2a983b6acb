"""Outcomes that are too many to list, as data sets drawn from a mixture that covers the range.

Each data set is weighted by its likelihood over the mixture's. Every row must sum to 1, and the weights are
tilted until the rows of the cover do. Those rows then act as control variates (Owen and Zhou, 2000): between
them they span nearly all of the integrand, and most of the noise goes.
"""

import copy
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from refprior.arrays import Array, blocks
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.experiment.controls import Controls, halves
from refprior.experiment.influence import Influence
from refprior.experiment.outcomes import Outcomes
from refprior.information import floored_log
from refprior.likelihood.joint import JointLaw
from refprior.statistics.statistic import LOG_ZERO, Statistic

_LOG_RANGE = 300  # weights are kept within this many nats of 1, as arithmetic is slow where products underflow
_LEAST_TILT = 0.05  # the tilt is linear, and a weight must stay positive
# Outcomes that should have come up six times in all are missed by one sample in 400, and each may be off the fit by
# log 2. Three standard errors cover that if they count this many such data sets.
_UNSEEN = 1.5
_SURPRISE = 8  # nats by which a point may favour such an outcome over a prior that was fitted without it
_BLENDS = 512  # pairs of data sets that are blended, to stand for those between them that were not drawn


class Draws:
    """Data sets from the given states, as what their likelihood depends on."""

    def __init__(
        self,
        statistics: list[Statistic],
        joints: list[JointLaw],
        n: int,
        states: Array,
        sources: Array,
        rng: np.random.Generator,
    ) -> None:
        self._statistics, self.size = statistics, len(sources)
        features = [statistic.draw(states, sources, rng) for statistic in statistics] or [np.zeros((self.size, 0))]
        thin = any(map(sparse.issparse, features))
        self._features = sparse.hstack([sparse.csr_array(f) for f in features], "csr") if thin else np.hstack(features)
        self._raw = [(joint, [joint.draw(states[sources], rng) for _ in range(n)]) for joint in joints]
        self.may_be_counts = bool(joints) or any(statistic.exact for statistic in statistics)

    def subset(self, rows: Array) -> "Draws":
        chosen = copy.copy(self)
        chosen.size, chosen._features = len(rows), self._features[rows]
        chosen._raw = [(joint, [x[rows] for x in observations]) for joint, observations in self._raw]
        return chosen

    def log_likelihoods(self, states: Array, entries: int = 2**17) -> Iterator[tuple[slice, Array]]:
        """Blocks of (data sets, states), each data set's up to a constant of its own."""
        pieces = [statistic.coefficients(states) for statistic in self._statistics]
        coefficients = np.ascontiguousarray(np.hstack([np.zeros((len(states), 0)), *pieces]).T)
        for part in blocks(self.size, len(states), max(entries, 4096 * len(states) * bool(self._raw))):
            logs = self._features[part] @ coefficients
            for joint, observations in self._raw:
                logs += sum(np.maximum(joint.log_prob(states, x[part]).T, LOG_ZERO) for x in observations)
            yield part, logs


class Sampled(Outcomes):
    """Data sets that were drawn from the states of ``cover``, with the probabilities ``shares``."""

    def __init__(self, draws: Draws, cover: Array, shares: Array) -> None:
        self._draws = draws
        self._cover = cover
        self._shares = shares
        self.size = self.stored = draws.size
        self._controls = Controls(len(cover), self.size)
        self._log_weights = np.empty(self.size)
        self._tilts = np.empty(self.size)
        sums = self._tilt(self._weigh())
        # No tilt can make up for outcomes that were never drawn.
        self._missing_mass = shares @ np.abs(sums - 1)

    def _weigh(self) -> Array:
        """Weight each data set by the mixture's likelihood, and return the sums of the cover's rows."""
        sums = np.zeros(len(self._cover))
        for part, logs in self._draws.log_likelihoods(self._cover, 2**20):
            peak = logs.max(1)
            logs -= peak[:, None]
            rows = np.exp(np.maximum(logs, -_LOG_RANGE, out=logs), out=logs)
            mixture = rows @ self._shares * self.size
            rows /= mixture[:, None]
            self._log_weights[part] = -peak - np.log(mixture)
            self._controls.add(part, rows)
            sums += rows.sum(0)
        return sums

    def _tilt(self, sums: Array) -> Array:
        """Tilt the weights to take the cover's ``sums`` to 1, and return what they come to."""
        slopes = self._controls.slopes(1 - sums[None])[0]
        tilted = np.zeros(len(sums))
        for part, _, rows in self._rows(self._cover):
            self._tilts[part] = np.maximum(1 + rows @ slopes, _LEAST_TILT)
            tilted += self._tilts[part] @ rows
        self._log_weights += np.log(self._tilts)
        return tilted

    def _rows(self, states: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Blocks of (data sets, states): the logs of the rows before normalising, and those rows."""
        for part, logs in self._draws.log_likelihoods(states):
            logs += self._log_weights[part, None]
            np.clip(logs, -_LOG_RANGE, _LOG_RANGE, out=logs)
            yield part, logs, np.exp(logs)

    def channel(self, states: Array) -> Channel:
        matrix, sums, raw = np.empty((self.size, len(states))), np.zeros(len(states)), np.zeros(len(states))
        for part, logs, rows in self._rows(states):
            matrix[part] = rows
            sums += rows.sum(0)
            raw += np.einsum("ij,ij->j", rows, logs)
        return Dense(matrix.T, 1 / sums, np.log(sums) - raw / sums)

    def divergences(self, states: Array, marginal: Array) -> Array:
        result, log_marginal = np.empty(len(states)), floored_log(marginal)
        for chosen in blocks(len(states), 1, 256):
            moments, raw = 0.0, 0.0
            for part, logs, rows in self._rows(states[chosen]):
                moments += np.stack([np.ones(len(rows)), log_marginal[part]]) @ rows
                raw += np.einsum("ij,ij->j", rows, logs)
            sums, expected = np.asarray(moments)
            result[chosen] = (raw - expected) / sums - np.log(sums)
        return result

    def standard_error(self, channel: Channel, weights: Array) -> float:
        return float(self.standard_errors(channel, weights)[0])

    def standard_errors(self, channel: Channel, weights: Array) -> Array:
        """Of the information, and then of D at each row of ``channel`` after those that ``weights`` covers.

        Each has three parts: the spread of the data sets' terms, less what the control variates explain; what a
        few data sets that were not drawn would add; and the mass that the rows are known to lack.
        """
        influence = Influence(channel, weights)
        squares = np.zeros(len(influence.shares))
        moments = np.zeros((2, len(squares), len(self._cover)))
        for part, _, rows in self._rows(self._cover):
            terms = influence(channel.dense(part)) / self._tilts[part]
            squares += np.vecdot(terms, terms)
            for moment, half in zip(moments, halves(part), strict=True):
                moment += (terms[:, half] / self._tilts[part][half]) @ rows[half]
        variances = self._controls.unexplained(moments, squares)
        blend = self._worst_blend(channel, influence, self._controls.slopes(moments.sum(0)))
        unseen = np.minimum(blend, influence.shares)  # no real data set's term is far above a nat
        if self._draws.may_be_counts:  # a rare count need not be like any that was drawn
            nats = np.append(1, np.full(len(unseen) - 1, _SURPRISE))
            unseen = np.maximum(unseen, nats * influence.shares[0])
        return np.sqrt(variances + (_UNSEEN * unseen) ** 2 + self._missing_mass**2)

    def _worst_blend(self, channel: Channel, influence: Influence, slopes: Array) -> Array:
        """The most by which the control variates miss a term, at blends of two data sets' log likelihoods.

        Between points that are far apart, the data sets that leave any doubt are too rare to be drawn. A blend of
        one from each side is such a data set.
        """
        rng = np.random.default_rng(0)
        chosen = rng.integers(self.size, size=2 * _BLENDS)
        fractions = rng.random(_BLENDS)

        def blended(logs: Array) -> Array:
            return fractions * logs[:, :_BLENDS] + (1 - fractions) * logs[:, _BLENDS:]

        logs = np.vstack([logs for _, logs in self._draws.subset(chosen).log_likelihoods(self._cover)])
        cover = np.exp(blended(np.maximum(logs.T + self._log_weights[chosen], -_LOG_RANGE)))
        rows = np.exp(blended(floored_log(channel.dense(chosen))))
        mixture = self._shares @ cover * self.size
        return np.abs((influence(rows) - slopes @ cover) / mixture).max(1)
