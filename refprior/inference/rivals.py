"""The places, other than the truth, where the posteriors of repeated data sets have mass.

They are the modes of the mean log likelihood, and are found by the same search as those of one posterior.
"""

from functools import cached_property, partial

import numpy as np

from refprior.arrays import Array, blocks, evenly
from refprior.density.bulk import Bulk
from refprior.density.coordinates import Coordinates
from refprior.density.exploration import Exploration, first_edges
from refprior.errors import ConvergenceError
from refprior.inference.prior import JointPrior
from refprior.inference.repetitions import Repetitions
from refprior.inference.resolution import most_distances, scan_budget, separation
from refprior.likelihood.geometry import Geometry
from refprior.quadrature.table import nodes_of

_PILOTS = 16  # data sets whose log likelihoods are averaged
# A point whose mean log likelihood is d lower rivals the truth in about exp(-d / 4) of the data sets. The search keeps
# modes down to 30 nats, so halving the mean leaves out only those that matter less than once in a million.
_TEMPERING = 0.5
_LATTICE_PANELS = 250
_QUICK_WORK = 5e5  # log densities of single observations
_DRAWS_PER_MODE = 32


class Rivals:
    """One search serves a model at any number of true points."""

    def __init__(self, geometry: Geometry, log_prior: JointPrior) -> None:
        self._geometry = geometry
        self._link = geometry.link
        self._log_prior = log_prior

    @cached_property
    def _lattice(self) -> Array:
        """States along the whole range of a model's one parameter."""
        plain = Coordinates.plain(self._link.space)
        y = nodes_of(first_edges(plain.axes[0], plain.reach[:, 0], _LATTICE_PANELS))
        states, usable = self._link.try_states(plain.parameters(y[:, None])[0])
        return states[usable]

    def _mean(self, repetitions: Repetitions, pilots: Array, states: Array) -> Array:
        means = np.zeros(len(states))
        for part in blocks(len(states), repetitions.cost, 2**20):
            with np.errstate(all="ignore"):
                means[part] = sum(logs.sum(0) for _, logs in repetitions.log_likelihoods(states[part], pilots))
        return _TEMPERING * means / len(pilots)

    def _has_one_peak(self, repetitions: Repetitions, pilots: Array) -> bool:
        """A quick look along one parameter, which spares most models the search."""
        if len(self._link.space) > 1:
            return False
        means = self._mean(repetitions, pilots, evenly(self._lattice, max(int(_QUICK_WORK / repetitions.cost), 300)))
        means = means[np.isfinite(means)]
        summit = means.argmax()
        rises = np.diff(means) * np.where(np.arange(len(means) - 1) < summit, 1, -1)
        return not (rises < -1e-9 * (1 + np.abs(means[1:]))).any()

    def _search(self, repetitions: Repetitions, pilots: Array, truth: Array) -> Bulk:
        def mean(theta: Array) -> Array:
            states, usable = self._link.try_states(theta)
            values = np.full(len(theta), -np.inf)
            values[usable] = self._mean(repetitions, pilots, states[usable])
            return values

        exploration = Exploration(
            self._link.space,
            log_density=lambda theta: mean(theta) + self._log_prior(theta),
            budget=scan_budget(repetitions.cost + _PILOTS) / 5,
            scanned=mean,
            distance=partial(separation, self._geometry),
            most_distances=most_distances(self._geometry),
            hints=truth[None],
        )
        return exploration.bulk()

    def around(self, repetitions: Repetitions, truth: Array) -> list[Array]:
        """For each mode, rows of parameters that are spread as its posteriors are."""
        rng = np.random.default_rng(0)
        pilots = np.sort(rng.choice(len(repetitions.probabilities), _PILOTS, p=repetitions.probabilities))
        if self._has_one_peak(repetitions, pilots):
            return []
        bulk = self._search(repetitions, pilots, truth)
        if bulk.doubt > 1e-3:
            raise ConvergenceError("the likelihood has too many peaks to find them all: narrow the ranges")
        noise = rng.normal(size=(_DRAWS_PER_MODE, len(truth)))
        clouds = bulk.modes.means[:, None] + noise @ bulk.modes.roots.mT
        return [bulk.coordinates.parameters(bulk.coordinates.whitened(cloud))[0] for cloud in clouds]
