"""A density tabulated wherever it has mass, which is all that sums, marginals and draws need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from refprior.arrays import Array
from refprior.density import audit
from refprior.density.bulk import Bulk
from refprior.density.coordinates import Coordinates
from refprior.quadrature import patches
from refprior.quadrature.mosaic import Mosaic, midpoints
from refprior.quadrature.partition import Partition
from refprior.quadrature.patches import LogDensity
from refprior.quadrature.refinement import Goal, Refinement, Witnesses

# By the number of parameters.
_TOLERANCES = {1: 1e-11, 2: 1e-8, 3: 1e-6, 4: 2e-5}  # of the boxes' own estimates, which are gloomy
_BUDGETS = {1: 400_000, 2: 1_200_000, 3: 3_000_000, 4: 5_000_000}  # in values of the density
_CELLS = {1: 1e5, 2: 2e5, 3: 1e6, 4: 1e6}  # that draws are proposed from
_LEAST_BOXES = 60  # that even the dearest density gets

_DEEP_TAILS = 0.2  # the tail power under which a tail of 1e-20 keeps four digits or so
_ENDLESS = 1e4  # in y: a tail that has not died away by here falls as a power under 0.003, and counts as level
_ROUNDING = 1e-13  # of sums over the boxes
_AUDITS = 3


@dataclass(frozen=True)
class Chart:
    """The density of the coordinates u, as polynomials on boxes.

    Attributes:
        rows: The unnormalised log density of the parameters.
        bulk: Where the search found its mass.
        effort: The share of the usual budget that it may take: below 1 where each value is dear.
        own_error: How far ``rows`` itself may be off.
        mosaic: The table.
        error: An estimate of the most by which any probability is off.
        open_end: An axis along which the mass does not die away, if there is one. The integral then diverges.
        beyond: The share of the mass that lies beyond the anchors of the coordinates.
    """

    rows: LogDensity
    bulk: Bulk
    effort: float
    own_error: float
    mosaic: Mosaic
    error: float
    open_end: int | None
    beyond: float

    @classmethod
    def of(
        cls,
        rows: LogDensity,
        bulk: Bulk,
        effort: float = 1,
        own_error: float = 0.0,
        partition: Partition | None = None,
        tail_power: float | None = None,
    ) -> "Chart":
        """Tabulate a density, and check the table against it at fresh points.

        Args:
            rows: The unnormalised log density of the parameters.
            bulk: Where its mass is.
            effort: The share of the usual budget to spend.
            own_error: How far ``rows`` itself may be off.
            partition: The first boxes; by default those of ``bulk``.
            tail_power: As in ``Goal``. By default far tails keep their digits on a line only, where that is cheap.
        """
        coordinates, size = bulk.coordinates, len(bulk.coordinates.shift)
        function = coordinates.pulled_back(rows)
        farthest = _ENDLESS * np.abs(np.linalg.inv(coordinates.matrix)).sum(1)
        goal = Goal(
            tol=_TOLERANCES[size] * (1 if effort == 1 or size > 1 else 100),
            budget=max(effort * _BUDGETS[size], _LEAST_BOXES * len(patches.NODES) ** size),
            limits=np.array([-farthest, farthest]),
            grain=coordinates.grain,
            noise=audit.noise(function, coordinates.whitened(bulk.modes.means[:1])[0]),
            tail_power=tail_power or (_DEEP_TAILS if size == effort == 1 else 1),
        )
        refinement = Refinement(function, partition or bulk.partition(), goal)
        points = coordinates.whitened(np.vstack([bulk.modes.means, bulk.witnesses]))
        witnesses = Witnesses(points, patches.finite(function(points)))
        for attempt in range(_AUDITS):
            hidden = refinement.run(witnesses)
            mosaic = refinement.mosaic()
            misplaced, fresh = audit.misplaced(function, mosaic, int(max(2000 * effort, 300)), attempt)
            if misplaced < 10 * max(goal.tol, goal.noise) or refinement.exhausted:
                break
            witnesses = Witnesses(*map(np.concatenate, zip(witnesses, fresh, strict=True)))
        ends = audit.ends(rows, coordinates, mosaic)
        open_axis = refinement.open_axis()
        open_end = ends.open_end if open_axis is None else _moving_most(coordinates, open_axis)
        blind = np.exp(min(mosaic.log_blind_error - mosaic.log_mass, 0))
        error = misplaced + blind + hidden + refinement.outside() + ends.lost + bulk.doubt + _ROUNDING
        return cls(rows, bulk, effort, own_error, mosaic, min(float(error + own_error), 1.0), open_end, ends.beyond)

    @property
    def coordinates(self) -> Coordinates:
        return self.bulk.coordinates

    @property
    def size(self) -> int:
        return self.mosaic.size

    @property
    def log_mass(self) -> float:
        """The log integral of ``rows``."""
        return self.mosaic.log_mass

    def log_density(self, u: Array) -> Array:
        """The normalised log density at any rows of u; from the table where the density itself is dear."""
        if self.effort < 1 and self.size < 3:
            return self.mosaic(u) - self.log_mass
        values = self.coordinates.pulled_back(self.rows)(u)
        return np.where(values < np.inf, values - self.log_mass, -np.inf)

    def tilted(self, log_factor: LogDensity) -> "Chart":
        """The chart of this density times a smooth factor, whose log is given at rows of parameters."""

        def rows(theta: Array) -> Array:
            return self.rows(theta) + log_factor(theta)

        return Chart.of(rows, self.bulk, self.effort, self.own_error, self.mosaic.partition.copy())

    @cached_property
    def deep(self) -> "Chart":
        """The same density, with its far tails right to their own digits."""
        if self.size == self.effort == 1:
            return self
        return Chart.of(self.rows, self.bulk, self.effort, self.own_error, self.mosaic.partition.copy(), _DEEP_TAILS)

    def leading(self, k: int) -> "Chart":
        """The same density, in coordinates of which the k-th parameter has one to itself."""
        if self.coordinates.aligned(k):
            return self
        # What this chart has found by growth and by its audits, the other must find too.
        u, masses = self.grid(10.0**self.size)
        found = self.coordinates.line(u[np.random.default_rng(0).choice(len(u), 100, p=masses)])
        bulk = replace(self.bulk, witnesses=np.vstack([self.bulk.witnesses, found]))
        return Chart.of(self.rows, bulk.leading(k), self.effort, self.own_error)

    def grid(self, most: float) -> tuple[Array, Array]:
        """A quadrature rule of about ``most`` nodes: rows of u, and masses that sum to 1."""
        return self.mosaic.nodes(most)[:2]

    def typical(self, count: int) -> Array:
        """Rows of parameters, drawn from a coarse rule: fit for probing where the mass is, not for sums."""
        u, masses = self.grid(30 * count)
        return self.coordinates.parameters(u[np.random.default_rng(0).choice(len(u), count, p=masses)])[0]

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array, Array]:
        """Small cells: their centres and widths, the running sum of their masses, and the log density on each."""
        centres, masses, widths = self.mosaic.nodes(_CELLS[self.size], midpoints)
        return centres, widths, masses.cumsum(), np.log(masses) - np.log(widths).sum(1)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draws from small cells, corrected by a few independent Metropolis steps on the density itself."""
        centres, widths, ladder, log_proposal = self._cells
        u, excess = np.zeros((count, self.size)), np.full(count, -np.inf)
        for _ in range(2 * self.size):
            cells = ladder.searchsorted(rng.random(count) * ladder[-1])
            trial = centres[cells] + widths[cells] * (rng.random((count, self.size)) - 0.5)
            gain = self.log_density(trial) - log_proposal[cells]
            taken = gain + rng.exponential(size=count) >= excess
            u[taken], excess[taken] = trial[taken], gain[taken]
        return self.coordinates.parameters(u)[0]


def _moving_most(coordinates: Coordinates, axis: int) -> int:
    """The parameter that an axis of u moves most."""
    return int(np.abs(coordinates.matrix[:, axis]).argmax())
