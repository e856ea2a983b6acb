"""Finding where a density keeps its mass, for many densities at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array

LogDensity = Callable[[Array, Array], Array]  # (rows, y of shape (rows, k)) to log densities; never NaN
_STEPS = np.linspace(0, 1, 17)
_HALF = np.array([0.55, 1.3, 2.1, 3, 4.2, 6.5, 11, 20, 45, 100])
_EDGES = np.concatenate([-_HALF[::-1] - 0.013, _HALF])  # lopsided, so that no edge hides a kink at the mode
_BULK = 4.5  # in z, which is 45 widths
_BULK_NODES = 51


class Frame(NamedTuple):
    """For each density, y = centre + scale sinh z puts its bulk near z = 0 and shortens its tails."""

    centre: Array
    scale: Array
    low: Array
    high: Array

    def y(self, rows: Array | slice, z: Array) -> tuple[Array, Array]:
        """y, and log dy/dz."""
        scale = self.scale[rows, None]
        y = np.clip(self.centre[rows, None] + scale * np.sinh(z), self.low[rows, None], self.high[rows, None])
        return y, np.log(scale * np.cosh(z))

    def edges(self, z: Array = _EDGES) -> Array:
        """Panel edges in z, cut off at the ends of the support."""
        return np.clip(z, self.z(self.low[:, None]), self.z(self.high[:, None]))

    def z(self, y: Array) -> Array:
        """The inverse of ``y``, with a row for each density."""
        return np.arcsinh((y - self.centre[:, None]) / self.scale[:, None])

    def rows(self, chosen: Array) -> "Frame":
        return Frame(*(column[chosen] for column in self))

    def bulk_rule(self) -> tuple[Array, Array]:
        """The y and the log weights of a midpoint rule, which gives a density of one part to a few percent."""
        start, stop = self.edges(np.array([-_BULK, _BULK])).T[:, :, None]
        y, log_slope = self.y(slice(None), start + (stop - start) * (np.arange(_BULK_NODES) + 0.5) / _BULK_NODES)
        with np.errstate(divide="ignore"):
            return y, log_slope + np.log((stop - start) / _BULK_NODES)


def find_frame(log_density: LogDensity, low: Array, high: Array, hints: Array) -> Frame:
    """Zoom in on each density's mode between ``low`` and ``high``, trying ``hints`` too, then size it."""
    rows = np.arange(len(low))
    start, stop = np.arcsinh(low)[:, None], np.arcsinh(high)[:, None]
    centre, width = np.zeros(len(low)), np.ones(len(low))
    for count in (34, 2040):  # the second pass is for those that are 0 at every point of the first
        ladder = np.sinh(start[rows] + (stop - start)[rows] * (np.arange(count) + 0.43) / count)
        y = np.sort(np.hstack([ladder, np.clip(hints[rows], low[rows, None], high[rows, None])]), axis=1)
        values = log_density(rows, y)
        seen = np.isfinite(values).any(1)
        _zoom(log_density, rows[seen], y[seen], values[seen], low, high, centre, width)
        rows = rows[~seen]
        if not len(rows):
            break
    centre[rows] = np.clip(0, low[rows], high[rows])
    rows = np.arange(len(low))
    while len(rows):
        offsets = width[rows, None] * 2.0 ** np.arange(-3, 13)
        y = centre[rows, None] + np.hstack([0 * offsets[:, :1], offsets, -offsets])
        inside = np.clip(y, low[rows, None], high[rows, None])
        values = np.where(y == inside, log_density(rows, inside), -np.inf)
        reach = np.cumprod((values[:, 1:] > values[:, :1] - 1).reshape(-1, 2, 16), axis=2).sum(2).max(1)
        width[rows] = offsets[np.arange(len(rows)), np.minimum(reach, 15)]
        rows = rows[reach == 16]
    return Frame(centre, width, low, high)


def _zoom(
    log_density: LogDensity, rows: Array, y: Array, values: Array, low: Array, high: Array, centre: Array, width: Array
) -> None:
    left, right = low[rows], high[rows]
    for _ in range(40):
        at = np.arange(len(rows))
        best = values.argmax(1)
        centre[rows] = mode = y[at, best]
        left = np.where(y < mode[:, None], y, left[:, None]).max(1)
        right = np.where(y > mode[:, None], y, right[:, None]).min(1)
        sides = np.where((y == left[:, None]) | (y == right[:, None]), values, -np.inf)
        # A side where the density is 0 may be any distance away, and says nothing of the width.
        reach = np.where(np.isfinite(sides), np.abs(y - mode[:, None]), 0).max(1)
        width[rows] = np.maximum(np.where(reach > 0, reach, (right - left) / 2), 4 * np.spacing(np.abs(mode)) + 1e-300)
        # One side may be a wall, but a level neighbour alone may as well lie across a peak.
        lowest = np.where(np.isfinite(sides), sides, np.inf).min(1)
        rough = ~(np.abs(values[at, best] - lowest) < 0.3) & (right - left > 64 * np.spacing(np.abs(mode)))
        rough |= _ == 0
        rows, left, right, mode = rows[rough], left[rough], right[rough], mode[rough]
        if not len(rows):
            return
        y = np.hstack([left[:, None] + (mode - left)[:, None] * _STEPS[:-1:2], mode[:, None]])
        y = np.hstack([y, mode[:, None] + (right - mode)[:, None] * _STEPS[2::2]])
        values = log_density(rows, y)


def trim(log_density: LogDensity, frame: Frame, far: float) -> Frame:
    """Move each end in to where the density jumps to 0: a support that is written into the formula.

    A jump beyond ``far``, or from a very low density, is only the formula's overflow or underflow.
    """
    rows = np.arange(len(frame.centre))
    peak = log_density(rows, frame.centre[:, None])[:, 0]
    ends = []
    for sign, end in ((-1, frame.low), (1, frame.high)):
        y = frame.y(rows, sign * np.linspace(0, 8, 17)[None] ** 2 * np.ones((len(rows), 1)))[0]
        wall = np.ones(len(rows), dtype=bool)
        for _ in range(14):
            values = log_density(rows, y)
            last = 16 - np.isfinite(values)[:, ::-1].argmax(1)
            wall &= last < 16
            inner, outer = y[rows, last], y[rows, np.minimum(last + 1, 16)]
            y = inner[:, None] + (outer - inner)[:, None] * _STEPS
            y[:, -1] = outer
            if not wall.any():
                break
        ends.append(np.where(wall & (values[rows, last] > peak - 200) & (np.abs(inner) < far), inner, end))
    return frame._replace(low=ends[0], high=ends[1])
