"""A log density as polynomials on the boxes of a partition, and the sums that they give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from refprior.arrays import Array, blocks, product
from refprior.quadrature import patches
from refprior.quadrature.panels import gauss
from refprior.quadrature.partition import Partition

Rule = Callable[[int], tuple[Array, Array]]  # from an order to nodes and weights on [0, 1]

GAUSS_ORDERS = {1: 24, 2: 20, 3: 16, 4: 12}  # by the number of axes: the rule that each box is refined to suit
_HIGHEST_ORDER = 100
_DIGITS_OF_A_RULE = 30.0  # in nats: a box this much lighter than the heaviest needs no more than the least rule
_NEGLIGIBLE = -46.0  # the log share of the mass below which a box is left out of a rule: 1e-20


def midpoints(order: int) -> tuple[Array, Array]:
    """The middles and the widths of equal cells."""
    return (np.arange(order) + 0.5) / order, np.full(order, 1 / order)


@dataclass(frozen=True)
class Mosaic:
    """Every array has a row for each of the partition's leaves, in order."""

    partition: Partition
    tops: Array
    shapes: Array  # the patches, less their tops
    caps: Array  # the most that a polynomial may rise above its top; 0 where the patch is too rough for one
    log_masses: Array
    log_errors: Array  # of each box's mass, by the size of the polynomials' last terms
    log_blind_error: float  # the part that no random point would show: that of the Gauss rules and of narrow peaks
    failures: Array  # whether the density could not be worked out at some node

    @cached_property
    def low(self) -> Array:
        return self.partition.low[self.partition.leaves]

    @cached_property
    def widths(self) -> Array:
        return self.partition.widths(self.partition.leaves)

    @property
    def size(self) -> int:
        return self.partition.size

    @cached_property
    def log_mass(self) -> float:
        return float(logsumexp(self.log_masses))

    def heavy(self, least: float = _NEGLIGIBLE) -> Array:
        """The boxes whose log share of the mass is above ``least``."""
        return np.flatnonzero(self.log_masses - self.log_mass > least)

    def __call__(self, points: Array) -> Array:
        """The log density at rows of coordinates: -inf outside the hull."""
        found = self.partition.locate(points)
        inside = np.flatnonzero(found >= 0)
        boxes = self.partition.leaves.searchsorted(found[inside])
        values = np.full(len(points), -np.inf)
        for part in blocks(len(inside), self.shapes[0].size, 2**19):
            own = boxes[part]
            fractions = (points[inside[part]] - self.low[own]) / self.widths[own]
            values[inside[part]] = self.tops[own] + patches.at_fractions(self.shapes[own], self.caps[own], fractions)
        return values

    def heights(self, boxes: Array, fractions: list[Array]) -> Iterator[tuple[Array, Array]]:
        """Blocks of these boxes, each with its log density less its top on a product of fractions."""
        for part in blocks(len(boxes), int(np.prod([len(places) for places in fractions])), 2**18):
            own = boxes[part]
            yield own, patches.on_product(self.shapes[own], self.caps[own], fractions)

    def _orders(self, boxes: Array, most: float) -> Array:
        """An order for each box, falling with its mass, such that the rules have about ``most`` nodes in all."""
        lightness = (self.log_masses.max() - self.log_masses[boxes]) / _DIGITS_OF_A_RULE
        need = np.maximum(1 - lightness, 0.3)
        scale = (most / (need**self.size).sum()) ** (1 / self.size)
        return np.clip(np.round(scale * need), 2, _HIGHEST_ORDER).astype(int)

    def nodes(self, most: float, rule: Rule = gauss) -> tuple[Array, Array, Array]:
        """A product rule in each box, with about ``most`` nodes in all.

        Returns:
            The nodes; their masses, which sum to each box's share; and for each node its box's widths over the order.
        """
        boxes = self.heavy()
        orders = self._orders(boxes, most)
        found = []
        for order in np.unique(orders):
            places, weights = rule(int(order))
            fractions = product([places] * self.size)
            for own, heights in self.heights(boxes[orders == order], [places] * self.size):
                heights = heights.reshape(len(own), -1)
                masses = np.exp(heights - heights.max(1, keepdims=True)) * patches.outer([weights] * self.size).ravel()
                masses *= (np.exp(self.log_masses[own] - self.log_mass) / masses.sum(1))[:, None]
                box, node = np.nonzero(masses > np.exp(_NEGLIGIBLE))
                widths = self.widths[own[box]]
                found.append((self.low[own[box]] + widths * fractions[node], masses[box, node], widths / order))
        points, masses, steps = map(np.concatenate, zip(*found, strict=True))
        return points, masses / masses.sum(), steps
