"""Where a density keeps its mass, and coordinates and first boxes that suit it."""

from dataclasses import dataclass, replace

import numpy as np

from refprior.arrays import Array
from refprior.density.coordinates import Coordinates
from refprior.model.space import Space
from refprior.quadrature.axis import Axis
from refprior.quadrature.modes import STALLED_DEPTH, Modes, climb
from refprior.quadrature.partition import Partition
from refprior.quadrature.patches import LogDensity

_CORE = 7.0  # in standard deviations: half the width of the first box around a mode
_WIDEST = 4.0  # in y: a wider mode is a pair of long tails, which growth finds
_STRAIGHT = 3.0  # the asinh of a line is straight across this many widths of the main mode
_NARROW_RIDGE = 0.15  # the thinness below which the bend of that asinh would curve a ridge
_WORTH_SHEARING = 0.4  # the thinness below which a ridge is turned along the axes
_SECOND_CHANCES = 16  # lesser modes that may only have stalled on a ridge
_RUNAWAY = 1e90  # a climb that gets this far has found no top: the density is improper
_PLAIN_EDGES = (-12, -4, 4, 12)
_MOST_RECENTRINGS = 8


@dataclass(frozen=True)
class Bulk:
    """The outcome of a search for a density's mass. Its points are in the y of ``coordinates``.

    Attributes:
        coordinates: In which the main mode is about a standard normal.
        modes: Every mode that holds mass, the heaviest first.
        witnesses: Further points at which the search saw mass.
        doubt: The share of the mass that may lie where the search could not look closely enough.
        edges: For each axis, places between which the density holds no surprise.
    """

    coordinates: Coordinates
    modes: Modes
    witnesses: Array
    doubt: float = 0.0
    edges: list[Array] | None = None

    @classmethod
    def marked(cls, space: Space, marks: list[Array]) -> "Bulk":
        """Of a density that is smooth between these box coordinates of each axis."""
        origin = np.zeros((1, len(space)))
        coordinates = Coordinates.plain(space).anchored(origin)
        edges = []
        for axis, values, reach in zip(space.axes, marks, coordinates.reach.T, strict=True):
            y = np.append(axis.coordinate(values), _PLAIN_EDGES)
            edges.append(np.unique(np.clip(y[np.isfinite(y)], *reach)))
        return cls(coordinates, Modes.at(origin, np.ones(1)), origin[:0], edges=edges)

    @classmethod
    def around(
        cls, plain: Coordinates, log_density: LogDensity, modes: Modes, witnesses: Array, doubt: float
    ) -> "Bulk":
        """From modes and witnesses in the y of ``plain``."""
        centred, modes = straightened(plain, log_density, modes)
        witnesses = _moved(witnesses, plain.axes, centred.axes)
        coordinates = replace(centred, shift=np.clip(modes.means[0], *centred.reach), matrix=_frame(modes))
        return cls(coordinates.anchored(modes.means), modes, witnesses, doubt)

    @property
    def peaks(self) -> Array:
        """The parameters at each mode."""
        return self.coordinates.parameters(self.coordinates.whitened(self.modes.means))[0]

    def leading(self, k: int) -> "Bulk":
        """In coordinates of which the k-th parameter has one to itself."""
        return replace(self, coordinates=self.coordinates.leading(k))

    def partition(self) -> Partition:
        """First boxes in u: one of its own size around each mode, within a hull that holds every witness."""
        coordinates = self.coordinates
        if self.edges is not None:
            return Partition.of(self.edges)
        centres = coordinates.whitened(self.modes.means)
        spreads = np.linalg.norm(np.linalg.solve(coordinates.matrix, _tamed(self.modes)), axis=2)
        spreads = np.maximum(spreads, 2.0**-40 * np.abs(centres))
        lows, highs = centres - _CORE * spreads, centres + _CORE * spreads
        partition = Partition(lows[0], highs[0])
        held = np.vstack([lows, highs, coordinates.whitened(self.witnesses)])
        for axis in range(partition.size):
            for side, farthest in enumerate((held[:, axis].min(), held[:, axis].max())):
                while (2 * side - 1) * (farthest - partition.hull[side, axis]) > 0:
                    partition.extend(axis, (2 * side - 1) * max(2.5 * abs(partition.hull[side, axis]), 1))
        for low, high in zip(lows[1:], highs[1:], strict=True):
            partition.carve(low, high)
        return partition


def _tamed(modes: Modes) -> Array:
    """The modes' roots, none wider than _WIDEST along any axis."""
    return modes.roots * np.minimum(_WIDEST / modes.spreads, 1)[:, :, None]


def thinness(roots: Array) -> Array:
    """The width of each normal's narrowest direction, with its axes scaled to a spread of 1."""
    return np.linalg.svd(roots / np.linalg.norm(roots, axis=-1, keepdims=True), compute_uv=False)[..., -1]


def _frame(modes: Modes) -> Array:
    """The main mode's root, if that leaves the thinnest mode less thin; else its spreads alone."""
    root, upright = modes.roots[0], thinness(modes.roots).min()
    sheared = thinness(np.linalg.solve(root, modes.roots)).min()
    if upright < min(_WORTH_SHEARING, sheared / 2) and (modes.spreads[0].max() < _WIDEST / 2 or upright < 0.01):
        return root
    return np.diag(np.minimum(modes.spreads[0], _WIDEST))


def _moved(y: Array, old: list[Axis], new: list[Axis]) -> Array:
    """Rows of y on other axes."""
    columns = [
        column if before == after else after.coordinate(before.value(column))
        for column, before, after in zip(y.T, old, new, strict=True)
    ]
    return np.column_stack(columns)


def _recentred(plain: Coordinates, modes: Modes) -> tuple[Coordinates, Modes]:
    """On each whole line, put the straight part of the asinh over the main mode."""
    width = float(thinness(modes.roots[0]))
    # Seven widths out, the asinh is off straight by 14 / stretch² widths, which must be well inside the ridge.
    stretch = _STRAIGHT if width > _NARROW_RIDGE else max(1000, 30 / max(width, 1e-16) ** 0.5)
    flanks = [np.clip(modes.means + sign * modes.spreads, *plain.reach) for sign in (-1, 0, 1)]
    axes = list(plain.axes)
    for k, axis in enumerate(axes):
        if axis.kind == "line":
            low, centre, high = (float(axis.value(flank[0, k])) for flank in flanks)
            spread = 2 * min(high - centre, centre - low)
            axes[k] = replace(axis, centre=centre, scale=max(stretch * spread, 1e-13 * abs(centre), 1e-100))
    lows, means, highs = (_moved(flank, plain.axes, axes) for flank in flanks)
    factors = np.maximum((highs - lows) / 2, 1e-15 * np.abs(means) + 1e-100) / modes.spreads
    return Coordinates.plain(plain.space, axes), modes._replace(means=means, roots=modes.roots * factors[:, :, None])


def straightened(plain: Coordinates, log_density: LogDensity, modes: Modes) -> tuple[Coordinates, Modes]:
    """Recentre and climb in turn: a ridge that the old axes curved can only then be followed to its top."""
    first = plain, modes.heavy()
    if all(axis.kind != "line" for axis in plain.axes):
        return first
    if thinness(modes.roots[0]) > _NARROW_RIDGE:
        modes = modes.heavy()
    modes = modes.heavy(STALLED_DEPTH).take(slice(len(first[1].means) + _SECOND_CHANCES))
    for _ in range(_MOST_RECENTRINGS):
        if np.abs(plain.parameters(modes.means[:1])[0]).max() > _RUNAWAY:
            return first
        plain, before = _recentred(plain, modes)
        modes = climb(plain.pulled_back(log_density), before).heavy()
        same_shape = np.abs(np.log(thinness(modes.roots[0]) / thinness(before.roots[0]))) < 1
        same_size = np.abs(np.log(modes.spreads[0] / before.spreads[0])).max() < 1.5
        if same_shape and same_size and (modes.distances(before.means[:1])[:, 0] < 5).any():
            break
    return plain, modes
