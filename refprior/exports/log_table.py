"""A log density on all of space, from a table over a box."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from refprior.arrays import Array, Value
from refprior.quadrature.table import DEGREE, Table, basis, interpolate

# How far above its cell's highest node a polynomial may rise. One that follows the density stays well under this.
# One that spans a fall of 1e20 in a far tail swings by as much, and would put all of the mass there.
HEADROOM = 1.0


@dataclass(frozen=True)
class LogTable:
    """Piecewise polynomials, each held under a ceiling, which go on straight beyond the box.

    Args:
        table: of finite values.
        slopes: the change in a unit of distance outwards, for each axis (column) below the box and above it (rows).
            A face has one slope, as slopes that vary along it would multiply in the corners.
    """

    table: Table
    slopes: Array

    @cached_property
    def _ceilings(self) -> Array:
        highest = self.table.values
        for k in range(highest.ndim):
            windows = np.lib.stride_tricks.sliding_window_view(highest, DEGREE + 1, axis=k)
            highest = windows[(slice(None),) * k + (slice(None, None, DEGREE),)].max(-1)
        return highest + HEADROOM

    def _split(self, k: int, u: Value, xp: Value) -> tuple[Value, Value, Value]:
        """Along one axis: the nearest point of the box, its panel, and the change on the way out from there."""
        edges = self.table.edges[k]
        below = u < edges[0]
        nearest = xp.where(below, edges[0], xp.where(u > edges[-1], edges[-1], u))
        panel = xp.clip(xp.searchsorted(xp.asarray(edges), nearest) - 1, 0, len(edges) - 2)
        return nearest, panel, xp.where(below, -self.slopes[0, k], self.slopes[1, k]) * (u - nearest)

    def __call__(self, u: Value, xp: Value = np) -> Value:
        """At points along the last axis of u, in the array library ``xp``."""
        parts = [self._split(k, u[..., k], xp) for k in range(len(self.table.edges))]
        nearest, panels, changes = zip(*parts, strict=True)
        values = interpolate(self.table.edges, self.table.values, xp.stack(nearest, axis=-1), xp)
        return xp.minimum(values, xp.asarray(self._ceilings)[panels]) + sum(changes)

    def on_product(self, axes: list[Array]) -> Array:
        """The same at every combination of the axes' points, which is far quicker than point by point."""
        nearest, panels, changes = zip(*(self._split(k, u, np) for k, u in enumerate(axes)), strict=True)
        values = self.table.values
        for edges, u in zip(self.table.edges, nearest, strict=True):
            nodes, weights = basis(edges, u)
            values = np.stack(
                [np.tensordot(w, values[n[0] : n[-1] + 1], 1) for n, w in zip(nodes, weights, strict=True)], -1
            )
        return np.minimum(values, self._ceilings[np.ix_(*panels)]) + reduce(np.add.outer, changes)
