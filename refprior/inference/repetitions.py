"""The data sets that an experiment could give at a true point: all of them, or a sample."""

from collections.abc import Iterator
from math import prod

import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.errors import InputError
from refprior.experiment.sampled import Draws
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.law import Law
from refprior.quadrature.panels import rule, subdivide
from refprior.statistics.reduction import reduce
from refprior.statistics.statistic import LOG_ZERO, Accuracy, Statistic

_MOST_LISTED = 300_000
_PILOT_DRAWS = 1024  # a multivariate law evaluates its draws in batches of this many
_FINE = Accuracy(tail=32, step=0.01, thin=False)


class Strata(Statistic):
    """One observation at the true point, as its atoms and the middles of strata that narrow towards the tails.

    A row is the likelihood of those values, scaled so that the truth's row holds their probabilities.
    """

    def __init__(self, law: Law, truth: Array) -> None:
        if len(truth) > 1:
            raise InputError("for this family, give the parameters with a known prior a true value too", "at")
        self._law = law
        atoms = np.exp(law.log_atoms(truth)[0])
        self._atoms, self._y, masses = np.flatnonzero(atoms > 1e-15), np.zeros(0), np.zeros(0)
        self.exact = law.is_all_atoms(truth)
        if not self.exact:
            frame, panels = law.integrate(truth)
            edges = subdivide(np.append(np.sort(panels.low), panels.high.max()), 200)
            z, weights = rule(edges[:-1], edges[1:], 3)
            y, log_slope = frame.y(slice(None), z[None])
            below = np.append(
                0, (np.exp(law.log_density(truth, y) + log_slope)[0] * weights).reshape(-1, 3).sum(1).cumsum()
            )
            cuts = below[-1] / (1 + np.exp(-1.5 * np.sinh(np.linspace(-3.1, 3.1, 1025))))
            self._y = frame.y(slice(None), np.interp((cuts[:-1] + cuts[1:]) / 2, below, edges)[None])[0][0]
            masses = np.diff(cuts)
        self._offsets: Value = 0
        self._offsets = np.log(np.append(atoms[self._atoms], masses)) - self.log_rows(truth)[0]

    @property
    def size(self) -> float:
        return len(self._atoms) + len(self._y)

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        rows = [self._law.log_atoms(states)[:, self._atoms]]
        if len(self._y):
            rows.append(self._law.log_density(states, np.broadcast_to(self._y, (len(states), len(self._y)))))
        return np.nan_to_num(np.hstack(rows) + self._offsets, nan=LOG_ZERO, neginf=LOG_ZERO)[:, columns]


class Repetitions:
    """``truths`` are states with the probabilities ``shares``; ``nearby`` states show what can vary."""

    probabilities: Array

    def __init__(
        self, geometry: Geometry, n: int, truths: Array, shares: Array, nearby: Array, draws: int, seed: int
    ) -> None:
        self._statistics = reduce(geometry, n, np.vstack([truths, nearby]), _FINE, lambda law: Strata(law, truths))
        self.cost = geometry.link.width + sum(s.coefficients(truths[:1]).size for s in self._statistics)  # of a state
        self.cost += n * _PILOT_DRAWS * len(geometry.joints)
        self.exact = not geometry.joints and all(s.exact for s in self._statistics)
        self.exact = self.exact and prod(s.size for s in self._statistics) * len(truths) <= 100 * _MOST_LISTED
        if self.exact:
            self._list(truths, shares)
            self.exact = len(self.probabilities) <= _MOST_LISTED
        if not self.exact:
            joints, rng = list(geometry.joints.values()), np.random.default_rng(seed)
            self.probabilities = np.full(draws, 1 / draws)
            sources = np.sort(rng.choice(len(truths), draws, p=shares))
            self._draws = Draws(self._statistics, joints, n, truths, sources, rng)

    def _list(self, truths: Array, shares: Array) -> None:
        masses, self._outcomes = shares[:, None], np.zeros((1, 0), dtype=int)
        for statistic in self._statistics:
            joint = (masses[:, :, None] * np.exp(statistic.log_rows(truths))[:, None]).reshape(len(truths), -1)
            kept = np.flatnonzero(joint.sum(0) > 1e-15)
            earlier, own = np.divmod(kept, int(statistic.size))
            masses, self._outcomes = joint[:, kept], np.column_stack([self._outcomes[earlier], own])
        self.probabilities = masses.sum(0) / masses.sum()

    def log_likelihoods(self, states: Array, rows: Array) -> Iterator[tuple[slice, Array]]:
        """Blocks of (data sets, states), for the data sets with these indices."""
        if not self.exact:
            yield from self._draws.subset(rows).log_likelihoods(states, 2**19)
            return
        tables = []
        for statistic, own in zip(self._statistics, self._outcomes[rows].T, strict=True):
            table = statistic.log_rows(states, slice(own.min(), own.max() + 1))
            tables.append((np.ascontiguousarray(table.T), own - own.min()))
        for part in blocks(len(rows), len(states), 2**19):
            nothing = np.zeros((part.stop - part.start, len(states)))
            yield part, sum((table[own[part]] for table, own in tables), nothing)
