"""The part of the box that is scanned, and ways to lay points along each of its axes."""

from dataclasses import dataclass

import numpy as np

from refprior.arrays import Array
from refprior.quadrature.axis import Axis

FARTHEST = 230.0  # of an axis's unbounded coordinate: about 1e100, whose square and cube are still floats
_NEAREST = -20.0  # of that coordinate: even points go no lower, and leave the rest to the geometric ones
_CROWDING = 5.0  # points over a whole axis are cosh(5) = 74 times as dense at its middle as at its ends
_HALVINGS = 100  # of the range, by which points near an end or 0


@dataclass(frozen=True)
class Extent:
    """Finite ``ends`` on each of the ``axes``."""

    axes: list[Axis]
    ends: list[tuple[float, float]]

    def spread(self, k: int, fractions: Array) -> Array:
        """Points these fractions of the way along axis k; on an infinite one, in its unbounded coordinate."""
        (low, high), axis = self.ends[k], self.axes[k]
        if axis.kind == "finite":
            x = low + (high - low) * fractions
        else:
            start, stop = np.clip(axis.coordinate(np.array([low, high])), _NEAREST, FARTHEST)
            x = axis.value(start + (stop - start) * fractions)
        return np.where(fractions == 0, low, np.where(fractions == 1, high, np.clip(x, low, high)))

    def even(self, k: int, count: int) -> Array:
        """``count`` points from end to end."""
        return self.spread(k, np.linspace(0, 1, count))

    def geometric(self, k: int, step: float) -> Array:
        """The ends and 0, and points that near each of them by the factor 2 ** ``step``."""
        low, high = self.ends[k]
        offsets = (high - low) * 2.0 ** -np.arange(1, _HALVINGS, step)
        return self.inside(k, np.concatenate([[low, high, 0], low + offsets, high - offsets, offsets, -offsets]))

    def inside(self, k: int, x: Array) -> Array:
        """The distinct values of x between the ends of axis k, in order."""
        low, high = self.ends[k]
        return np.unique(x[(x >= low) & (x <= high)])


def on_all_scales(axis: Axis, count: int) -> Array:
    """About ``count`` points over the whole of an axis, out to where floats end, with its finite ends."""
    y = FARTHEST * np.sinh(_CROWDING * np.linspace(-1, 1, count)) / np.sinh(_CROWDING)
    x = np.append(axis.value(y), [axis.low, axis.high])
    return np.unique(x[np.isfinite(x)])
