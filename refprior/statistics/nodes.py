"""One observation of any family, on quadrature nodes that all the points share."""

import copy
from typing import Self

import numpy as np

from refprior.arrays import Array, blocks, evenly
from refprior.errors import InputError
from refprior.likelihood.frame import Frame
from refprior.likelihood.law import Law
from refprior.quadrature.panels import integrate, mixed_rule, subdivide
from refprior.statistics.statistic import Accuracy, Statistic

_ADAPTED = 32  # probes of a density of several parts on which the shared panels, already fitted to all, are checked
_STEEP = 0.5  # a change in the log density across a panel that marks the flank of a part, however light
_LOST = 1e-6  # of a row's mass, above which a part has fallen between the nodes
_LOST_PER_LEAST = 1e4  # the same at a loose accuracy, in units of the least mass that a panel is kept for


def _cells_over(low: Array, high: Array) -> Array:
    """The edges of cells that cover each panel and are up to twice as wide, in powers of 2 that panels share."""
    unit = 2 ** np.ceil(np.log2(high - low))
    return np.unique((np.floor(low / unit) + np.arange(3)[:, None]) * unit)


class Nodes(Statistic):
    """The law's atoms, then Gauss panels in z, where y = centre + scale sinh z.

    Where a kink or an end of the support moves with the parameters, the panels are split afresh at the breaks
    of each set of points.
    """

    def __init__(self, law: Law, states: Array, accuracy: Accuracy) -> None:
        self._law, self._least = law, np.exp(-accuracy.tail - 3)
        probes = evenly(states, 4096)
        self._atoms = np.flatnonzero(~(np.exp(law.log_atoms(probes)).max(0, initial=0) < self._least))
        self._y = self._log_weights = np.zeros(0)
        self.exact = law.is_all_atoms(probes)
        if self.exact:
            return
        few = evenly(states, 64)
        rows, breaks = law.breaks(few)
        distinct = np.unique(np.round(breaks / law.frame(few[:1]).scale, 3))
        self.moving = any(law.moving_ends) or len(distinct) > 2 * np.bincount(rows, minlength=1).max()
        self._known_breaks: dict[bytes, Array] = {}
        if law.has_parts:  # no frame tells where a lesser part is, so none of the probes stands for another
            edges = self._first_edges(probes)
            probes = evenly(probes, _ADAPTED)
        else:
            probes = self._representatives(probes)
            edges = self._first_edges(probes)
        edges = subdivide(edges, 2) if self.moving else self._adapt(probes, edges, 1000.0 * self._least)
        self._edges, self._narrow_order = subdivide(edges, accuracy.parts), 2 + 2 * accuracy.parts
        self._lay(self._edges, np.full(len(self._edges) - 1, 16), None if law.has_parts else probes)

    def _representatives(self, states: Array) -> Array:
        """Some of the states, with one at least for each place and width that their densities take."""
        frame = self._law.frame(states)
        octave = np.round(np.log2(frame.scale))
        distinct = np.unique(np.column_stack([octave, np.round(frame.centre / 2**octave)]), axis=0, return_index=True)[
            1
        ]
        return states[np.union1d(distinct, evenly(np.arange(len(states)), 128))]

    def _first_edges(self, states: Array) -> Array:
        """Edges round every heavy panel of every state, snapped to powers of 2 so that states share them."""
        frame, panels = self._law.integrate(states)
        centre = np.median(frame.centre)
        scale = max(np.abs(frame.centre - centre).max(), frame.scale.min())
        self._frame = Frame(*(np.array([v]) for v in (centre, scale, frame.low.min(), frame.high.max())))
        low, high = frame.y(panels.row, np.column_stack([panels.low, panels.high]))[0].T
        matters, heavy = panels.integral[:, 0] > self._least, panels.integral[:, 0] > 0.04
        if self._law.has_parts:
            heavy |= matters & (self._law.log_changes(states, frame, panels) > _STEEP)
            inner = self._z(_cells_over(low[heavy], high[heavy]))
        else:
            unit = 2 ** np.ceil(np.log2(2 * (high - low)[heavy]))
            inner = self._z(np.concatenate([np.floor(low[heavy] / unit) * unit, np.ceil(high[heavy] / unit) * unit]))
        ends = self._z(np.array([low[matters].min(), high[matters].max()]))
        ladder = np.array([2, 5, 12, 30])
        return np.unique(np.clip(np.concatenate([inner, ends, ladder, -ladder]), *ends))

    def _z(self, y: Array) -> Array:
        return np.arcsinh((y - self._frame.centre) / self._frame.scale)

    def _log_density(self, states: Array, y: Array) -> Array:
        pieces = [
            self._law.log_density(states[rows], np.broadcast_to(y, (len(states[rows]), len(y))))
            for rows in blocks(len(states), len(y), 2**19)
        ]
        return np.vstack(pieces)

    def _adapt(self, states: Array, edges: Array, tol: float) -> Array:
        def densities(rows: Array, z: Array) -> Array:
            y, log_slope = self._frame.y(rows, z)
            return np.exp(self._log_density(states, y.ravel()) + log_slope.ravel()).T.reshape(*z.shape, -1)

        panels = integrate(densities, edges[None], tol, np.ones_like, most=400 + 4 * len(edges))
        return np.append(panels.low, panels.high[-1])

    def _lay(self, edges: Array, orders: Array, probes: Array | None = None) -> None:
        z, weights = mixed_rule(edges, orders)
        y, log_slope = (array[0] for array in self._frame.y(slice(None), z[None]))
        self._y, self._log_weights = y, log_slope + np.log(weights)
        if probes is not None and not self.moving:
            kept = (self._log_density(probes, y) + self._log_weights).max(0) > np.log(self._least) - 5
            self._y, self._log_weights = y[kept], self._log_weights[kept]

    def fitted(self, states: Array) -> Self:
        if not self.moving:
            return self
        keys = [state.tobytes() for state in states]
        new = [index for index, key in enumerate(keys) if key not in self._known_breaks]
        if new:
            rows, y = self._law.breaks(states[new])
            self._known_breaks.update({keys[index]: y[rows == row] for row, index in enumerate(new)})
        breaks = self._z(np.concatenate([self._known_breaks[key] for key in keys]))
        edges = np.union1d(self._edges, np.clip(breaks, self._edges[0], self._edges[-1]))
        parent = np.diff(self._edges)[self._edges.searchsorted(edges[:-1], side="right") - 1]
        share = np.diff(edges) / parent
        fitted = copy.copy(self)
        fitted._lay(edges, np.select([share > 0.3, share > 0.05], [16, 2 * self._narrow_order], self._narrow_order))
        return fitted

    @property
    def size(self) -> float:
        return len(self._atoms) + len(self._y)

    def log_rows(self, states: Array, columns: slice = slice(None)) -> Array:
        rows = self._law.log_atoms(states)[:, self._atoms]
        if len(self._y):
            rows = np.hstack([rows, self._log_density(states, self._y) + self._log_weights])
        sums = np.exp(np.minimum(rows, 600)).sum(1)
        doubtful = ~(np.abs(sums - 1) < 1e-6)
        if doubtful.any():
            self._law.check(evenly(states[doubtful], 16))
        lost = np.abs(sums - 1) > max(_LOST, _LOST_PER_LEAST * self._least)
        if lost.any() and self._law.has_parts and not self.moving:
            raise InputError(
                f"a narrow part of the density, at {self._law.link.space.describe(states[lost][0])}, moves by too "
                "many of its own widths for one set of outcomes to follow it: narrow the ranges",
                "likelihood",
            )
        return rows[:, columns] - np.log(sums)[:, None]
