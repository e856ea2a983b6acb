"""Where a table differs from the density that it stands for, by asking the density itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from refprior.arrays import Array, blocks
from refprior.exports.log_table import LogTable
from refprior.quadrature.table import DEGREE, nodes_of

LogFunction = Callable[[Array], Array]  # of rows of the table's coordinates; NaN where it cannot be worked out

# Where a density is this many nats from its usual level, an error in its logarithm starts to count for less.
_USUAL_LEVELS = 15.0
_USUAL_SPREAD = 4.0  # of the unbounded coordinates: 95% of the probes are within a factor of 3000 of unit scale
# A panel in which the density is 0 at all but an end node falls by some 1500 nats a panel's width from that node.
# The mass that it adds is in a sliver of about this share of the panel, which needs a probe of its own.
_SLIVER = 1.5e-3
_LARGEST_LOG = 200.0  # keeps the sums of a table that is wildly wrong within floats


class Misfit(NamedTuple):
    """Probes at which a table was compared with its density."""

    points: Array
    gaps: Array  # the size of the difference in the logarithm
    shares: Array  # of the error

    @property
    def error(self) -> float:
        return float(self.shares.sum())


class Judge(Protocol):
    """Draws new probes at each call: a table that has been mended at some probes would pass those too easily."""

    def __call__(self, table: LogTable, rng: np.random.Generator) -> Misfit: ...


def _thinned(masses: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The indices of about ``count`` of the masses, and weights under which sums over them are unbiased.

    The chances go as the square root of the mass, so that a light mode gets probes too.
    """
    roots = np.sqrt(masses)
    chances = np.minimum(count * roots / max(roots.sum(), np.finfo(float).tiny), 1)
    chosen = np.flatnonzero(rng.random(len(masses)) < chances)
    return chosen, masses[chosen] / chances[chosen]


def _read(table: LogTable, points: Array) -> Array:
    cell_nodes = (DEGREE + 1) ** points.shape[1]
    return np.concatenate([np.zeros(0), *(table(points[part]) for part in blocks(len(points), cell_nodes))])


def _shortfall(logs: Array, wanted: Array) -> tuple[Array, Array]:
    """How far one density is from another in nats, and the part of the other that it lacks. Both are 0 if unknown."""
    with np.errstate(invalid="ignore"):
        differences = np.nan_to_num(logs - wanted)
    return np.abs(differences), -np.expm1(np.minimum(differences, 0))


def _cells(table: LogTable, k: int) -> tuple[Array, Array]:
    """Along one axis, the points halfway between nodes, where a polynomial errs most, and the length of each.

    One more point at each end stands for the whole tail: exp(-x/s) has the integral s, which is e s times its
    value at s.
    """
    edges = table.table.edges[k]
    slivers = _SLIVER * np.diff(edges)
    nodes = np.sort(np.concatenate([nodes_of(edges), edges[:-1] + slivers, edges[1:] - slivers]))
    below, above = -1 / table.slopes[:, k]
    points = np.concatenate([[nodes[0] - below], (nodes[:-1] + nodes[1:]) / 2, [nodes[-1] + above]])
    return points, np.concatenate([[np.e * below], np.diff(nodes), [np.e * above]])


@dataclass(frozen=True)
class MassJudge:
    """The total variation distance from a proper density, which is the most that any probability errs by.

    That is half of the mass that the table lacks, plus half of the mass that it adds. Each is sought where it can
    be: the first under the density's own mass, which the table had no part in finding, and the second under the
    table's.

    Args:
        function: the normalised log density.
        points: where its mass is.
        masses: what each of those points stands for.
        count: about how many probes to take of each kind.
        log_volume: of a unit cube of the table's coordinates, in the measure that the function is a density of.
    """

    function: LogFunction
    points: Array
    masses: Array
    count: int
    log_volume: float

    def __call__(self, table: LogTable, rng: np.random.Generator) -> Misfit:
        return Misfit(*map(np.concatenate, zip(self._lacking(table, rng), self._added(table, rng), strict=True)))

    def _lacking(self, table: LogTable, rng: np.random.Generator) -> Misfit:
        chosen, weights = _thinned(self.masses, self.count, rng)
        points = self.points[chosen]
        gaps, lacking = _shortfall(_read(table, points), self.function(points))
        return Misfit(points, gaps, weights * lacking / 2)

    def _added(self, table: LogTable, rng: np.random.Generator) -> Misfit:
        axes, lengths = zip(*(_cells(table, k) for k in range(self.points.shape[1])), strict=True)
        logs = table.on_product(list(axes))
        masses = np.exp(np.minimum(logs + self.log_volume, _LARGEST_LOG)) * reduce(np.multiply.outer, lengths)
        chosen, weights = _thinned(masses.ravel(), self.count, rng)
        places = np.unravel_index(chosen, logs.shape)
        points = np.column_stack([axis[place] for axis, place in zip(axes, places, strict=True)])
        gaps, added = _shortfall(self.function(points), logs[places])
        return Misfit(points, gaps, weights * added / 2)


@dataclass(frozen=True)
class LevelJudge:
    """The mean relative error over usual values, for an improper density, whose mass is wherever data will put it.

    Args:
        function: the log density, of the axes' own unbounded coordinates.
        count: how many probes to take.
    """

    function: LogFunction
    count: int

    def __call__(self, table: LogTable, rng: np.random.Generator) -> Misfit:
        points = rng.normal(0, _USUAL_SPREAD, (self.count, len(table.table.edges)))
        logs = _read(table, points)
        wanted = self.function(points)
        finite = wanted[np.isfinite(wanted)]
        usual = np.median(finite if len(finite) else logs)
        distances = np.abs(np.fmax(logs, wanted) - usual)
        weights = np.exp(-np.maximum(distances - _USUAL_LEVELS, 0))
        gaps = _shortfall(logs, wanted)[0]
        return Misfit(points, gaps, -np.expm1(-gaps) * weights / self.count)
