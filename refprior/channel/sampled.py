"""Outcomes that are too many to list, as data sets drawn from a mixture that covers the range.

Each data set is weighted by its likelihood over the mixture's. Every row must sum to 1, and the weights are
tilted until the rows of the cover do. Those rows then act as control variates (Owen and Zhou, 2000): between
them they span nearly all of the integrand, and most of the noise goes.
"""

import copy
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from refprior.arrays import Array, Value, blocks
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.channel.gram import DenseGram
from refprior.channel.outcomes import Outcomes
from refprior.channel.statistic import LOG_ZERO, Statistic
from refprior.information import floored_log
from refprior.model.joint import JointLaw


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
    def __init__(self, draws: Draws, cover: Array, shares: Array) -> None:
        """The draws came from the states of ``cover`` with the probabilities ``shares``."""
        self._draws, self._cover = draws, cover
        self.size = self.stored = draws.size
        self._log_weights = np.empty(self.size)
        gram: Value = 0
        sums: Value = 0
        for part, logs in draws.log_likelihoods(cover, 2**20):
            peak = logs.max(1, keepdims=True)
            ratios = np.exp(np.maximum(logs - peak, -300))
            mixture = ratios @ shares[:, None] * self.size
            self._log_weights[part] = -(peak + np.log(mixture))[:, 0]
            ratios /= mixture
            gram, sums = gram + ratios.T @ ratios, sums + ratios.sum(0)
        self._regress = DenseGram(gram).factor(np.full(len(cover), 1e-9 / self.size), 1e-9)
        tilt = self._regress(1 - sums)
        self._tilts = np.concatenate([np.maximum(1 + rows @ tilt, 0.05) for _, _, rows in self._rows(cover)])
        self._log_weights += np.log(self._tilts)

    def _rows(self, states: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Blocks of (data sets, states): the logs of the rows before normalising, and those rows."""
        for part, logs in self._draws.log_likelihoods(states):
            logs += self._log_weights[part, None]
            np.clip(logs, -300, 300, out=logs)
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
        """Of the information: the spread of each data set's term, less what the control variates explain."""
        marginal = channel.mix(weights)
        divergences, terms = channel.divergences(marginal), np.empty(self.size)
        for part in blocks(self.size, len(weights), 2**20):
            rows = channel.dense(part)
            excess = floored_log(rows) - floored_log(marginal[part]) - divergences[:, None]
            terms[part] = weights @ (rows * excess)
        terms /= self._tilts
        moments: Value = sum(terms[part] / self._tilts[part] @ rows for part, _, rows in self._rows(self._cover))
        slope = self._regress(moments)
        fitted = np.concatenate([rows @ slope for _, _, rows in self._rows(self._cover)]) / self._tilts
        return float(np.linalg.norm((terms - fitted) * self._tilts))
