"""A quantity and a density, both as functions of a chart's coordinates."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.density.chart import Chart
from refprior.errors import InputError
from refprior.quadrature.mosaic import midpoints

Quantity = Callable[[Array], Array]  # of rows of parameters

LARGEST = 1e300  # an infinite value is held as this, so that differences stay numbers
NEGLIGIBLE = 1e-12  # the quantity may be NaN on this much mass, as where inf - inf arises far out
_NODES = {1: 1000, 2: 10_000, 3: 30_000, 4: 100_000}  # of the first rule, by the number of parameters
_CELLS = {1: 10_000, 2: 50_000, 3: 200_000, 4: 500_000}  # in which random points are placed
_SCATTERED = (50_000, 2_000_000)  # points: at first, and before a quantity is taken for a constant


class Nodes(NamedTuple):
    """A quadrature rule, in the order of the quantity's values."""

    u: Array
    masses: Array
    values: Array

    def pick(self, chosen: Array) -> "Nodes":
        return Nodes(*(column[chosen] for column in self))

    @property
    def flat(self) -> bool:
        """Whether the quantity is the same at all of them."""
        return bool(self.values[0] == self.values[-1])

    @property
    def centre(self) -> Array:
        """The mean of u."""
        return self.masses @ self.u / self.masses.sum()

    @property
    def spread(self) -> Array:
        """A square root of the covariance of u."""
        offsets = (self.u - self.centre) * np.sqrt(self.masses / self.masses.sum())[:, None]
        return np.asarray(np.linalg.qr(offsets, mode="r")).T

    def at_levels(self, levels: Array | float) -> Array:
        """The index of the node at each level of the CDF."""
        return np.minimum(self.masses.cumsum().searchsorted(levels), len(self.masses) - 1)


class Field:
    """A quantity over a chart.

    Args:
        chart: The density.
        quantity: A function of rows of parameters.
    """

    def __init__(self, chart: Chart, quantity: Quantity) -> None:
        self.chart = chart
        self.quantity = quantity

    def values(self, u: Array) -> Array:
        """The quantity at rows of u."""
        return np.clip(self.quantity(self.chart.coordinates.parameters(u)[0]), -LARGEST, LARGEST)

    def rule(self, fineness: float) -> Nodes:
        """A rule with ``fineness`` times as many nodes as the first."""
        return self._sorted(*self.chart.grid(fineness * _NODES[self.chart.size]))

    def _sorted(self, u: Array, masses: Array) -> Nodes:
        values = self.values(u)
        undefined = np.isnan(values)
        refuse_undefined(masses[undefined].sum())
        order = np.argsort(values)[: len(values) - undefined.sum()]
        return Nodes(u[order], masses[order], values[order])

    @cached_property
    def nodes(self) -> Nodes:
        """The first rule."""
        return self.rule(1)

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array]:
        """The centres, masses and widths of many small cells."""
        return self.chart.mosaic.nodes(_CELLS[self.chart.size], midpoints)

    def _in_cells(self, chances: Array, count: int) -> tuple[Array, Array]:
        """Random rows of u, from cells with these chances; and the density of each draw."""
        centres, _, widths = self._cells
        rng = np.random.default_rng(0)
        cells = chances.cumsum().searchsorted((np.arange(count) + 1 / 2) / count * chances.sum())
        u = centres[cells] + widths[cells] * (rng.random((count, self.chart.size)) - 1 / 2)
        return u, chances[cells] / chances.sum() / widths[cells].prod(1)

    @cached_property
    def sampled(self) -> Nodes:
        """An importance sample, light modes included. It shows the density's shape, where a grid would show rows."""
        masses = self._cells[1]
        u, proposed = self._in_cells(masses + np.sqrt(masses) / np.sqrt(masses).sum(), _NODES[self.chart.size])
        weights = np.exp(self.chart.log_density(u)) / proposed
        return self._sorted(u[weights > 0], weights[weights > 0] / weights.sum())

    @cached_property
    def scattered(self) -> Nodes:
        """Random points of equal mass, which meet small and thin regions as a grid does not. Not fit for sums.

        There are many more if the quantity is the same at all of the first.
        """
        for count in _SCATTERED:
            nodes = self._sorted(self._in_cells(self._cells[1], count)[0], np.full(count, 1 / count))
            if not nodes.flat:
                break
        return nodes

    @property
    def telling_nodes(self) -> Nodes:
        """The first rule, or scattered points if the quantity is the same at all its nodes."""
        return self.scattered if self.nodes.flat else self.nodes

    @cached_property
    def centre(self) -> Array:
        """The mean of u."""
        return self.nodes.centre

    @cached_property
    def spread(self) -> Array:
        """A square root of the covariance of u."""
        return self.nodes.spread

    @cached_property
    def grain(self) -> float:
        """The distance between neighbouring floats in the bulk, in standard deviations, for the worst parameter."""
        theta = self.chart.coordinates.parameters(self.centre + np.vstack([self.spread.T, -self.spread.T]))[0]
        spacings = np.spacing(np.abs(theta).max(0))
        return float((2 * spacings / (np.ptp(theta, axis=0) + spacings)).max())


def refuse_undefined(mass: float) -> None:
    """Raise an error if the quantity is NaN on more than a negligible ``mass``."""
    if mass > NEGLIGIBLE:
        raise InputError("the derived quantity is NaN over part of the range")


def directions(rng: np.random.Generator, count: int, size: int) -> Array:
    """``count`` random unit vectors of length ``size``."""
    vectors = rng.normal(size=(count, size))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def crossings(levels: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Where sorted ``levels`` cut the intervals [low, high).

    Returns:
        For each interval, the first level at or above its top. Then the interval and the level of each cut.
    """
    first = levels.searchsorted(low)
    past = levels.searchsorted(high)
    cut = np.flatnonzero(past > first)
    counts = past[cut] - first[cut]
    starts = counts.cumsum() - counts
    level = np.arange(counts.sum()) + np.repeat(first[cut] - starts, counts)
    return past, np.repeat(cut, counts), level
