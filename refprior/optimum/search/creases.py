"""The curves along which a model of two parameters is rough, and the peaks of D on them.

A scan can step over such a peak: the edge of a jump, or the tip of a cusp, need not make its neighbours high.
"""

from dataclasses import dataclass

import numpy as np

from refprior.arrays import Array, evenly, product
from refprior.optimum.search.bends import Bends, Inputs, are_jumps, settled, sharpest
from refprior.optimum.search.cells import apart, box_of, cell_sides, locally_highest
from refprior.optimum.search.zoom import Aim, Risk, Tops, moved, zoom

_MOST_LINES = 200  # on each axis; the search along a crease reaches from one line to the next
_MOST_SEGMENTS = 48  # on each line; only the sharpest bend of a segment is found
_OVERLAP = 0.25  # of a segment with each neighbour, as a bend at its very end does not show
_SAME_PLACE = 1e-9  # of a range
_NUDGE = 1e-3  # the share of a cell over which a crease's slope is measured
_STEEPEST = 2.0  # in cells a cell. A steeper crease crosses the lines of the other axis, and is followed from there
_STRAIGHT = 1e-7  # the wedge that holds a straight crease, whose slope is known far better than this
_WEDGE = 1.0  # in cells a cell: how far from its tangent a crease is looked for
_OUT_OF_REACH = 0.5  # nats below the level, which D does not make up within a cell along a crease


@dataclass(frozen=True)
class Creases:
    """The places where creases cross the lines of a scan; each side of a jump is a crease.

    Attributes:
        inputs: The link and the cost.
        lines: The coordinates of the lines on each axis.
        points: The crossings.
        axes: The axis along which the line of each one runs.
        sides: -1 or 1 on the lower or the upper side of a jump, and otherwise 0.
        slopes: The crease's change on that axis for a change on the other one.
    """

    inputs: Inputs
    lines: list[Array]
    points: Array
    axes: Array
    sides: Array
    slopes: Array

    @classmethod
    def on(cls, inputs: Inputs, scanned: list[Array]) -> "Creases":
        """Those that cross the lattice with these coordinates on each axis."""
        lines = [apart(axis) for axis in scanned]
        if len(lines) > 1:
            lines = [evenly(line, _MOST_LINES) for line in lines]
        points, axes, sides = crossings(inputs, lines)
        slopes = _slopes(inputs, lines, points, axes) if len(points) and len(lines) > 1 else np.zeros(len(points))
        kept = np.isfinite(slopes)
        return cls(inputs, lines, points[kept], axes[kept], sides[kept], slopes[kept])

    def peaks(self, risk: Risk, aim: Aim, thorough: bool) -> Tops:
        """The maximum along the crease within a cell of each crossing that could matter; the others as they are.

        Unless ``thorough``, only those that are higher than their neighbours are taken to matter.
        """
        tops = Tops.exact(risk, self.points.copy())
        chosen = tops.values > aim.level - _OUT_OF_REACH
        if not thorough:
            for side in np.unique(self.sides):
                own = self.sides == side
                chosen[own] &= locally_highest(self.lines, self.points[own], tops.values[own])
        rows = np.flatnonzero(chosen)
        if not len(rows):
            return tops
        along = 1 - self.axes[rows]
        centres = self.points[rows, along]
        reach = cell_sides(self.lines, self.points[rows])[np.arange(len(rows)), along]
        box = box_of(self.lines)

        def profile(indices: Array, places: Array) -> Tops:
            return Tops.exact(risk, self._reached(rows[indices], places))

        found = zoom(
            profile, np.maximum(centres - reach, box[0, along]), np.minimum(centres + reach, box[1, along]), aim
        )
        tops.update(rows, found)
        return tops

    def _reached(self, rows: Array, places: Array) -> Array:
        """The point of the crease through each of these crossings, at a place on the other axis."""
        points, axes = self.points[rows], self.axes[rows]
        slopes = self.slopes[rows]
        # Near a sharp corner two creases are closer than a wide search can tell, so a straight one is sought first.
        bends = _followed(self.inputs, self.lines, points, axes, places, slopes, _STRAIGHT)
        if (bent := ~bends.sharp).any():
            wide = _followed(self.inputs, self.lines, points[bent], axes[bent], places[bent], slopes[bent], _WEDGE)
            for array, replacement in zip(bends, wide, strict=True):
                array[bent] = replacement
        return settled(self.inputs, bends, axes, self.sides[rows], box_of(self.lines))


def crossings(inputs: Inputs, lines: list[Array]) -> tuple[Array, Array, Array]:
    """The points at which the lines of a lattice meet a crease, with the axis of each line and the side of a jump."""
    box = box_of(lines)
    points, axes, low, high = map(np.concatenate, zip(*(_segments(lines, k) for k in range(len(lines))), strict=True))
    bends = sharpest(inputs, points, axes, low, high)
    places = bends.points[np.arange(len(axes)), axes]
    # One at an end of the range is no crease, and one in an overlap is found twice.
    inside = np.minimum(places - box[0, axes], box[1, axes] - places) > _SAME_PLACE * (high - low)
    rows = np.flatnonzero(bends.sharp & inside)
    rounded = np.round((bends.points[rows] - box[0]) / np.ptp(box, axis=0) / _SAME_PLACE)
    rows = rows[np.unique(np.column_stack([axes[rows], rounded]), axis=0, return_index=True)[1]]
    if not len(rows):
        return points[rows], rows, rows
    jumps = are_jumps(inputs, bends.take(rows), axes[rows], box)
    sides = np.append(-jumps.astype(int), np.ones(jumps.sum(), dtype=int))
    rows = np.append(rows, rows[jumps])
    return settled(inputs, bends.take(rows), axes[rows], sides, box), axes[rows], sides


def _segments(lines: list[Array], axis: int) -> tuple[Array, Array, Array, Array]:
    """Overlapping pieces of all the lines along one axis: a point of each, the axis, and where it starts and ends."""
    cuts = evenly(lines[axis], _MOST_SEGMENTS + 1) if len(lines) > 1 else lines[axis]
    points = product([cuts[:-1] if k == axis else line for k, line in enumerate(lines)])
    starts = points[:, axis]
    lengths = np.diff(cuts)[cuts.searchsorted(starts)]
    low = np.maximum(starts - _OVERLAP * lengths, cuts[0])
    high = np.minimum(starts + (1 + _OVERLAP) * lengths, cuts[-1])
    return points, np.full(len(points), axis), low, high


def _followed(
    inputs: Inputs, lines: list[Array], points: Array, axes: Array, places: Array, slopes: Array, wedge: float
) -> Bends:
    """The sharpest bend within a wedge about the line through each point, at a place on the other axis."""
    rows, box, cells = np.arange(len(points)), box_of(lines), cell_sides(lines, points)
    shift = places - points[rows, 1 - axes]
    expected = np.clip(points[rows, axes] + slopes * shift, box[0, axes], box[1, axes])
    half = wedge * np.maximum(np.abs(shift) / cells[rows, 1 - axes], _NUDGE) * cells[rows, axes]
    low = np.maximum(expected - half, box[0, axes])
    high = np.minimum(expected + half, box[1, axes])
    return sharpest(inputs, moved(points, 1 - axes, places), axes, low, high)


def _slopes(inputs: Inputs, lines: list[Array], points: Array, axes: Array) -> Array:
    """Of the crease at each crossing; NaN where it is too steep, or does not go on."""
    rows = np.arange(len(points))
    here = points[rows, 1 - axes]
    nudge = _NUDGE * cell_sides(lines, points)[rows, 1 - axes]
    nudge = np.where(here + nudge > box_of(lines)[1, 1 - axes], -nudge, nudge)
    bends = _followed(inputs, lines, points, axes, here + nudge, np.zeros(len(points)), _STEEPEST)
    return np.where(bends.sharp, (bends.points[rows, axes] - points[rows, axes]) / nudge, np.nan)
