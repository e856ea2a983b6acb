"""Points that lie on creases, and moves that keep them there.

Along a crease D is smooth again, so Newton's method works once one coordinate is made to follow the others.
"""

from dataclasses import dataclass, replace

import numpy as np

from refprior.arrays import Array
from refprior.optimum.search.bends import Bends, Inputs, settled, sharpest, sides_of
from refprior.optimum.search.zoom import moved
from refprior.quadrature.stencil import Stencil

_NUDGE = 1e-3  # standard errors, by which a point is moved to see whether its crease goes on
# The most that the following coordinate moves for a move of the others. On some axis a crease needs no more than 1.
_STEEPEST = 1.5
_LEAST_WINDOW = 1e-6  # standard errors
_NO_AXIS = -1


@dataclass(frozen=True)
class Rails:
    """For each of some points, the crease that it is on, if any.

    Attributes:
        inputs: The link and the cost.
        box: The low ends and the high ends.
        unit: The length of a standard error on each axis, at each point.
        rough: Whether the point is at a crease or a tip.
        axes: The coordinate that follows the others; -1 off a crease, and at a tip.
        sides: -1 or 1 on the lower or the upper side of a jump, and otherwise 0.
    """

    inputs: Inputs
    box: Array
    unit: Array
    rough: Array
    axes: Array
    sides: Array

    @classmethod
    def none(cls, inputs: Inputs, unit: Array, box: Array) -> "Rails":
        """Those of points that move freely."""
        count = len(unit)
        return cls(inputs, box, unit, np.zeros(count, dtype=bool), np.full(count, _NO_AXIS), np.zeros(count, dtype=int))

    @classmethod
    def under(cls, inputs: Inputs, points: Array, unit: Array, box: Array, reach: float) -> tuple["Rails", Array]:
        """The rails within ``reach`` standard errors of the points, and the points put on them."""
        rails = cls.none(inputs, unit, box)
        placed = points.copy()
        for axis in range(points.shape[1]):
            inside = (points[:, axis] > box[0, axis]) & (points[:, axis] < box[1, axis])
            rows = np.flatnonzero(inside & (rails.axes == _NO_AXIS))
            if len(rows):
                rails._lay(placed, rows, axis, reach)
        return rails, placed

    def _lay(self, points: Array, rows: Array, axis: int, reach: float) -> None:
        """Make this axis the follower, and move the point, wherever it crosses a crease that is not too steep."""
        bends = self._bends(points[rows], np.full(len(rows), axis), reach * self.unit[rows, axis])
        rows, bends = rows[bends.sharp], bends.take(bends.sharp)
        if not len(rows):
            return
        self.rough[rows] = True
        axes = np.full(len(rows), axis)
        goes_on = np.ones(len(rows), dtype=bool)
        for other in np.delete(np.arange(points.shape[1]), axis).tolist():
            here, nudge = points[rows, other], _NUDGE * self.unit[rows, other]
            nudged = moved(bends.points, other, np.where(here + nudge > self.box[1, other], here - nudge, here + nudge))
            goes_on &= self._bends(nudged, axes, _STEEPEST * _NUDGE * self.unit[rows, axis]).sharp
        sides = sides_of(self.inputs, bends, axes, self.box, points[rows])
        self.axes[rows[goes_on]] = axis
        self.sides[rows[goes_on]] = sides[goes_on]
        points[rows[goes_on]] = settled(self.inputs, bends, axes, sides, self.box)[goes_on]

    def _bends(self, points: Array, axes: Array, half: Array) -> Bends:
        centres = points[np.arange(len(points)), axes]
        low = np.maximum(centres - half, self.box[0, axes])
        high = np.minimum(centres + half, self.box[1, axes])
        return sharpest(self.inputs, points, axes, low, high)

    def take(self, rows: Array) -> "Rails":
        return replace(self, unit=self.unit[rows], rough=self.rough[rows], axes=self.axes[rows], sides=self.sides[rows])

    def kept_on(self, origins: Array, targets: Array) -> Array:
        """The targets of moves from points on these rails, each put back on its rail if that reaches so far."""
        rows = np.flatnonzero(self.axes != _NO_AXIS)
        if not len(rows):
            return targets
        axes, unit = self.axes[rows], self.unit[rows]
        starts = moved(targets[rows], axes, origins[rows, axes])
        distance = np.abs((starts - origins[rows]) / unit).sum(1)
        # Twice the slope that was seen, as a crease may curve.
        half = (2 * _STEEPEST * distance + _LEAST_WINDOW) * unit[np.arange(len(rows)), axes]
        bends = self._bends(starts, axes, half)
        result = targets.copy()
        result[rows] = settled(self.inputs, bends, axes, self.sides[rows], self.box)
        result[rows[distance == 0]] = origins[rows[distance == 0]]
        return result

    def bent(self, stencil: Stencil, centres: Array) -> Stencil:
        """The stencil laid along the rails, with no derivative across them."""
        railed = self.axes != _NO_AXIS
        if not railed.any():
            return stencil
        owners = np.repeat(np.arange(len(centres)), stencil.points.shape[1])
        points = self.take(owners).kept_on(centres[owners], stencil.flat)
        free = stencil.free.copy()
        free[railed, self.axes[railed]] = False
        return Stencil(points.reshape(stencil.points.shape), stencil.steps, free)
