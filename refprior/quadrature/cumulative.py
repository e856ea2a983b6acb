"""The distribution of one axis of a mosaic: its density, both of its tails, and their inverses."""

from functools import cached_property

import numpy as np

from refprior.arrays import Array, blocks
from refprior.quadrature import patches
from refprior.quadrature.mosaic import GAUSS_ORDERS, Mosaic
from refprior.quadrature.panels import gauss
from refprior.quadrature.patches import NODES, NOTHING

_PIECES = 4  # of a box along the axis: a marginal bends more than the log density does
_ORDER = 12  # of the Gauss rule on a piece, which is then finer than the rule that the box was refined for
_LIGHTEST = -600.0  # the log share of the mass below which a box would underflow
_ROUGH = 0.3  # a polynomial with last terms of this size is not allowed above its nodes
_NEWTON_STEPS = 30


class _Pieces:
    """Polynomials for a log density, on intervals that may overlap."""

    def __init__(self, low: Array, high: Array, values: Array) -> None:
        self.low, self.high = low, high
        self._widths = np.maximum(high - low, 1e-300)  # a piece of the narrowest box may hold no float
        self.tops, shapes = patches.below_top(values)
        self.roughness = np.abs(shapes @ patches.HIGHEST_TERMS.T).sum(1)
        self._caps = np.where(self.roughness > _ROUGH, 0, np.inf)
        self._powers = (shapes @ patches.BASIS.T).T

    def at(self, pieces: Array, u: Array) -> Array:
        """The values at u, which has a row of places for each of ``pieces``."""
        t = 2 * (u - self.low[pieces, None]) / self._widths[pieces, None] - 1
        values = np.zeros(u.shape)
        for coefficients in self._powers[::-1]:
            values *= t
            values += coefficients[pieces, None]
        return np.minimum(values, self._caps[pieces, None]) + self.tops[pieces, None]

    def masses(self, pieces: Array, low: Array, high: Array) -> Array:
        """The integral of the density from ``low`` to ``high``, within each of ``pieces``."""
        places, weights = gauss(_ORDER)
        return np.exp(self.at(pieces, low[:, None] + (high - low)[:, None] * places)) @ weights * (high - low)

    @cached_property
    def error(self) -> float:
        """The mass that the polynomials may misplace, if the terms left out are a tenth of the last two."""
        return float(self.masses(np.arange(len(self.low)), self.low, self.high) @ np.minimum(self.roughness / 10, 1))


def _summed_across(mosaic: Mosaic, axis: int) -> _Pieces:
    """The boxes' marginals, those over one interval added together."""
    places, weights = gauss(GAUSS_ORDERS[mosaic.size])
    along = ((np.arange(_PIECES)[:, None] + NODES) / _PIECES).ravel()
    across = patches.outer([weights] * (mosaic.size - 1)).ravel()
    boxes = mosaic.heavy(_LIGHTEST)
    intervals = np.column_stack([mosaic.low[:, axis], mosaic.partition.high[mosaic.partition.leaves, axis]])
    distinct, which = np.unique(intervals[boxes], axis=0, return_inverse=True)
    log_scales = mosaic.tops + np.log(np.delete(mosaic.widths, axis, 1)).sum(1) - mosaic.log_mass
    sums = np.zeros((len(distinct), len(along)))
    for own, heights in mosaic.heights(boxes, [along if k == axis else places for k in range(mosaic.size)]):
        lines = np.moveaxis(np.exp(np.maximum(heights, -690, out=heights), out=heights), axis + 1, 1)
        marginals = lines.reshape(len(own), len(along), -1) @ across * np.exp(log_scales[own, None])
        np.add.at(sums, which[boxes.searchsorted(own)], marginals)
    edges = distinct[:, :1] + np.diff(distinct) * np.arange(_PIECES + 1) / _PIECES
    edges[:, -1] = distinct[:, 1]
    return _Pieces(edges[:, :-1].ravel(), edges[:, 1:].ravel(), np.log(sums + 1e-305).reshape(-1, len(NODES)))


def _side_by_side(pieces: _Pieces) -> _Pieces:
    """The sum of overlapping pieces, on the panels between all their ends."""
    edges = np.union1d(pieces.low, pieces.high)
    # Ends that differ by rounding alone are one.
    edges = edges[np.append(True, np.diff(edges) > 8 * np.spacing(np.abs(edges[1:])))]
    middles = (edges[:-1] + edges[1:]) / 2
    first, last = middles.searchsorted(pieces.low), middles.searchsorted(pieces.high)
    owners = np.repeat(np.arange(len(first)), last - first)
    panels = np.arange(len(owners)) + np.repeat(last - (last - first).cumsum(), last - first)
    nodes = edges[:-1, None] + np.diff(edges)[:, None] * NODES
    sums = np.zeros(nodes.shape)
    for part in blocks(len(owners), len(NODES)):
        np.add.at(sums, panels[part], np.exp(pieces.at(owners[part], nodes[panels[part]])))
    with np.errstate(divide="ignore"):
        return _Pieces(edges[:-1], edges[1:], np.maximum(np.log(sums), NOTHING))


class Cumulative:
    """A density on adjoining panels. Each tail is summed from its own end, and so keeps its digits.

    Attributes:
        error: The mass that summing the other axes out may have misplaced.
    """

    def __init__(self, panels: _Pieces, error: float) -> None:
        self._panels = panels
        masses = panels.masses(np.arange(len(panels.low)), panels.low, panels.high)
        self._total = masses.sum()
        self._below = np.append(0, masses.cumsum()) / self._total
        self._above = np.append(masses[::-1].cumsum()[::-1], 0) / self._total
        self.error = error + abs(self._total - 1)

    @classmethod
    def along(cls, mosaic: Mosaic, axis: int) -> "Cumulative":
        pieces = _summed_across(mosaic, axis)
        return cls(_side_by_side(pieces), pieces.error)

    @property
    def ends(self) -> tuple[float, float]:
        return self._panels.low[0], self._panels.high[-1]

    def _panel(self, u: Array) -> Array:
        return np.minimum(self._panels.high.searchsorted(u), len(self._panels.high) - 1)

    def log_density(self, u: Array) -> Array:
        """At places between the ``ends``."""
        return self._panels.at(self._panel(u), u[:, None])[:, 0] - np.log(self._total)

    def _tail_in(self, panel: Array, u: Array, upper: bool) -> Array:
        if upper:
            return self._above[panel + 1] + self._panels.masses(panel, u, self._panels.high[panel]) / self._total
        return self._below[panel] + self._panels.masses(panel, self._panels.low[panel], u) / self._total

    def tail(self, u: Array, upper: bool) -> Array:
        """The mass below each u, or above it."""
        u = np.clip(u, *self.ends)
        parts = [self._tail_in(self._panel(u[part]), u[part], upper) for part in blocks(len(u), _ORDER)]
        return np.concatenate([np.zeros(0), *parts])

    def _inverse(self, masses: Array, upper: bool) -> Array:
        """Newton's method, kept within a shrinking bracket."""
        sign = -1 if upper else 1
        ladder = sign * (self._above if upper else self._below)
        panel = np.clip(ladder.searchsorted(sign * masses) - 1, 0, len(ladder) - 2)
        low, high = self._panels.low[panel], self._panels.high[panel]
        fractions = (sign * masses - ladder[panel]) / (np.diff(ladder)[panel] + 1e-305)
        u = low + (high - low) * np.clip(fractions, 0, 1)
        live = np.arange(len(u))
        for _ in range(_NEWTON_STEPS):
            excess = sign * (self._tail_in(panel[live], u[live], upper) - masses[live])
            high[live] = np.where(excess > 0, u[live], high[live])
            low[live] = np.where(excess > 0, low[live], u[live])
            density = np.exp(self._panels.at(panel[live], u[live, None])[:, 0]) / self._total
            newton = u[live] - excess / (density + 1e-305)
            bracketed = (newton >= low[live]) & (newton <= high[live])
            u[live] = np.where(bracketed, newton, (low + high)[live] / 2)
            live = live[(np.abs(excess) > 1e-8 * masses[live]) | ~bracketed]  # the step just taken squares that
            if not len(live):
                break
        return u

    def quantile(self, q: Array) -> Array:
        """The u with the mass q below it."""
        u = np.empty(len(q))
        for part in blocks(len(q), _ORDER):
            upper = q[part] > 0.5
            u[part][upper] = self._inverse(1 - q[part][upper], upper=True)
            u[part][~upper] = self._inverse(q[part][~upper], upper=False)
        return u
