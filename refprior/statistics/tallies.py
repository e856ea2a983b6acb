"""n observations without a known statistic, as the number of times that each outcome came up."""

from functools import cached_property
from math import comb, inf
from typing import Any

import numpy as np

from refprior.arrays import Array, Value, blocks, evenly
from refprior.statistics.statistic import LOG_ZERO, Accuracy, Reading, Statistic, draw_tallies, safe_log

_MOST_TALLIES = 250_000
_MOST_WORK = 2e7  # pairs of a tally and an outcome


class Cells(Statistic):
    """One categorical observation.

    Args:
        read: gives the probabilities.
        states: those that the work can reach.
        read_logs: gives their logs, where the model knows those better.
    """

    exact = True

    def __init__(self, read: Reading, states: Array, read_logs: Reading | None = None) -> None:
        self._read_logs = read_logs or (lambda states: safe_log(read(states)))
        self._count = read(states[:1]).shape[1]

    @property
    def size(self) -> float:
        return self._count

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        return np.maximum(self._read_logs(states)[:, columns], LOG_ZERO)


class Tallies(Statistic):
    """Tallies are listed by adding one observation at a time, and those with proportional likelihoods merge.

    That finds a sufficient statistic wherever the outcomes lie on a lattice, as for a Poisson mass that the
    user wrote out. ``size`` is infinite where there are too many; they can then only be drawn.
    """

    def __init__(self, single: Statistic, n: int, states: Array, accuracy: Accuracy) -> None:
        self._listable = not single.moving
        self._single, self._n = single.fitted(evenly(states, 2000)), n
        self._probes = states[np.random.default_rng(0).permutation(len(states))[:512]]
        self._least = np.exp(-accuracy.tail - 6) / n
        self.exact = single.exact
        self._allowance = accuracy.parts**3  # a list that fits must still fit when it is checked

    @property
    def size(self) -> float:
        return inf if self._listing is None else len(self._listing[1])

    def _single_rows(self, states: Array) -> Array:
        return np.maximum(self._single.log_rows(states), LOG_ZERO)

    @cached_property
    def _listing(self) -> tuple[Any, Array] | None:
        """The tallies, a row each, and the log of the weight of each."""
        from scipy import sparse

        # Checking quadrature doubles the nodes, which only two observations can afford.
        if not self._listable or self._n > (5000 if self.exact else 2):
            return None
        logs = self._single_rows(self._probes)
        count = logs.shape[1]
        # Two random contrasts of the log likelihoods: they add over observations, and identify a ratio.
        # Rows with zeros at an end of the range follow from the rest by continuity.
        inner = logs[(logs > LOG_ZERO).all(1)]
        contrasted = inner if len(inner) > 0.9 * len(logs) > 16 else logs
        contrasts = np.random.default_rng(1).normal(size=(2, len(contrasted)))
        signs = (contrasts - contrasts.mean(1, keepdims=True)) @ contrasted
        noise = 1e-13 * self._n * np.abs(contrasted).max() * len(contrasted) ** 0.5
        anchor = contrasted.mean(0)
        tallies, keys, log_weights = sparse.csr_array((1, count)), np.zeros((2, 1)), np.zeros(1)
        work, pruned = 0, 4000
        for done in range(1, self._n + 1):
            work += len(log_weights) * count
            if work + (self._n - done) * len(log_weights) * count > _MOST_WORK * self._allowance:
                return None
            keys = (keys[:, :, None] + signs[:, None, :]).reshape(2, -1)
            order = np.argsort(keys[0])
            starts = np.flatnonzero(np.append(True, (np.abs(np.diff(keys[:, order])) > noise).any(0)))
            at_anchor = ((log_weights + tallies @ anchor)[:, None] + anchor).ravel()
            merged = np.logaddexp.reduceat(at_anchor[order], starts)
            parent, outcome = np.divmod(order[starts], count)
            added = sparse.csr_array((np.ones(len(starts)), outcome, np.arange(len(starts) + 1)), (len(starts), count))
            tallies, keys = tallies[parent] + added, keys[:, order[starts]]
            log_weights = merged - tallies @ anchor
            no_lattice = done == 2 and len(starts) > 0.99 * comb(count + 1, 2)
            most = _MOST_TALLIES * self._allowance
            if len(starts) > most or (no_lattice and comb(count + self._n - 1, count - 1) > 4 * most):
                return None
            if len(starts) > 2 * pruned or done == self._n > 2:
                kept = self._likely(tallies, log_weights, logs)
                tallies, keys, log_weights, pruned = tallies[kept], keys[:, kept], log_weights[kept], kept.sum()
        return (tallies.toarray() if count < 8 * self._n else tallies), log_weights

    def _likely(self, tallies: Any, log_weights: Array, logs: Array) -> Array:
        """Tallies that some probe makes likely, with a wide margin for the points between the probes."""
        best = [(tallies[part] @ logs.T).max(1) for part in blocks(len(log_weights), len(logs), 2**20)]
        return np.concatenate(best) + log_weights > 2 * np.log(self._least)

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        assert self._listing is not None
        tallies, log_weights = self._listing
        logs = self._single_rows(states)
        rows = logs @ tallies.T if isinstance(tallies, np.ndarray) else np.ascontiguousarray((tallies @ logs.T).T)
        rows += log_weights
        return rows[:, columns]

    def coefficients(self, states: Array) -> Array:
        return self._single_rows(states)

    def draw(self, states: Array, sources: Array, rng: np.random.Generator) -> Value:
        return draw_tallies(np.exp(self._single_rows(states)), sources, self._n, rng)
