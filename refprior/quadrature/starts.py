"""Places to climb from, in any number of axes."""

from itertools import permutations

import numpy as np

from refprior.arrays import Array, product
from refprior.quadrature.axis import Axis
from refprior.quadrature.modes import DEPTH, Modes
from refprior.quadrature.patches import NOTHING, LogDensity, finite

_SCALES = (1.0, 1.0, 3.0, 10.0, 40.0)  # of the coordinates: logits and logarithms, so these span all magnitudes
_MAGNITUDES = 6.0  # in the asinh or the log: up to a few hundred
_OUTSIDE = 3.0  # in standard deviations of a mode
_MOST_CORNERS = 12
_NEIGHBOURHOOD = 3.0  # in the coordinates: a scan of the whole ranges tells apart modes that are farther
_MOST_NEIGHBOURS = 8
_SHORTLIST = 600


def scattered(log_density: LogDensity, reach: Array, count: int, most: int) -> Modes:
    """Of ``count`` random points at every scale within ``reach``, the ``most`` best that beat their neighbours."""
    rng, size = np.random.default_rng(0), reach.shape[1]
    points = rng.logistic(size=(count, size))  # even over a finite range
    points[::2] *= 0.55 * rng.choice(_SCALES, points[::2].shape)
    points = np.clip(points, *reach)
    values = log_density(points)
    order = np.argsort(-finite(values))[:_SHORTLIST]
    best = points[order[np.isfinite(values[order])]]
    if len(best) < 2:
        return Modes.at(best, np.ones(size))
    distances = np.linalg.norm(best[:, None] - best, axis=2)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : 4 * size + 3]
    peaks = np.flatnonzero(nearest.min(1) == np.arange(len(best)))[:most]
    widths = distances[peaks, nearest[peaks, -1]]
    return Modes.at(best[peaks], widths[:, None] + 1e-6)


def across_each_axis(main: Array, bounded: list[bool], count: int) -> tuple[Modes, Array]:
    """For each axis, ``count`` starts that are spread along it, with the other axes at the main mode but wide.

    Args:
        main: The main mode.
        bounded: Which axes are the logits of finite ranges. The starts are even over those, and span the usual
            magnitudes on the others.
        count: The starts on each axis.

    Returns:
        The starts, and the axis of each.
    """
    fractions = (np.arange(count) + 0.5) / count
    places = np.log(fractions / (1 - fractions))
    held = np.repeat(np.arange(len(main)), count)
    points, widths = np.tile(main, (len(held), 1)), np.ones((len(held), len(main)))
    for axis, is_bounded in enumerate(bounded):
        along = places if is_bounded else _MAGNITUDES * (2 * fractions - 1)
        points[held == axis, axis] = along
        widths[held == axis, axis] = np.gradient(along) / 4
    return Modes.at(points, widths), held


def mirror_images(log_density: LogDensity, modes: Modes) -> Modes:
    """The main mode with its axes swapped and reflected, wherever the density is about as high.

    That is where a model whose labels or signs can be switched has its other modes.
    """
    size = modes.means.shape[1]
    orders = np.array(list(permutations(range(size))))
    signs = product([np.array([1.0, -1.0])] * size)
    points = (signs[:, None] * modes.means[0][orders]).reshape(-1, size)
    roots = (signs[:, None, :, None] * modes.roots[0][orders]).reshape(-1, size, size)
    upper = np.linalg.qr(roots.mT).R
    roots = upper.mT * np.sign(np.diagonal(upper, 0, 1, 2))[:, None]
    values = finite(log_density(points))
    fresh = np.flatnonzero((values > values[0] - DEPTH) & (modes.heavy().distances(points).min(0) > _OUTSIDE))
    images = Modes.at(points, np.ones(size))._replace(roots=roots).take(fresh)
    return images.merged() if len(fresh) else images


def fourth_corners(log_density: LogDensity, modes: Modes, axes: list[Axis]) -> Modes:
    """The highest of the points a + b - c, for three modes at a time, that lie outside every mode.

    Two separate ambiguities, such as the signs of two effects, put four modes on a parallelogram in the parameters.
    """
    heavy = modes.heavy()
    first, second, third = product([np.arange(min(len(heavy.means), _MOST_CORNERS))] * 3).T
    columns = []
    for axis, y in zip(axes, heavy.means.T, strict=True):
        values = axis.value(y)
        columns.append(np.clip(axis.coordinate(values[first] + values[second] - values[third]), -1e3, 1e3))
    points = np.column_stack(columns)
    corners = heavy.take(first)._replace(means=points, log_masses=finite(log_density(points)))
    outside = (first < second) & (heavy.distances(points).min(0) > _OUTSIDE) & (corners.log_masses > NOTHING)
    corners = corners.take(np.flatnonzero(outside))
    return corners.take(np.argsort(-corners.log_masses)[:_MOST_CORNERS])


def neighbours(log_density: LogDensity, mode: Modes, count: float) -> Modes:
    """The highest other peaks on a lattice of about ``count`` points that spreads from one mode at every scale.

    A mode's basin is about as wide as it is far from the next, so this shows one that is too near for a scan of the
    whole ranges to tell apart. The lattice follows the mode's own ridge, which would else show as a row of peaks.
    """
    (mean,), (root,) = mode.means, mode.roots
    size = len(mean)
    each = int(count ** (1 / size)) | 1
    reaches = np.arcsinh(np.maximum(_NEIGHBOURHOOD / np.linalg.norm(root, axis=0), 1))
    offsets = [np.sinh(np.linspace(-reach, reach, each)) for reach in reaches]
    lattice = product(offsets)
    values = finite(log_density(mean + lattice @ root.T)).reshape([each] * size)
    is_peak = np.ones(values.shape, dtype=bool)
    for axis in range(size):
        rises = np.diff(values, axis=axis, prepend=-np.inf, append=-np.inf)
        is_peak &= (np.delete(rises, -1, axis) > 0) & (np.delete(rises, 0, axis) <= 0)
    peaks = np.flatnonzero(is_peak.ravel() & (np.abs(lattice).max(1) > _OUTSIDE))
    peaks = peaks[np.argsort(-values.ravel()[peaks])[:_MOST_NEIGHBOURS]]
    spacings = product([np.gradient(along) for along in offsets])[peaks]
    points = mean + lattice[peaks] @ root.T
    return Modes.at(points, np.ones(size))._replace(roots=root * spacings[:, None] / 2)
