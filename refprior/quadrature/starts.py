"""Places to climb from, in any number of axes."""

from itertools import permutations

import numpy as np

from refprior.arrays import Array, product
from refprior.quadrature.modes import DEPTH, Modes
from refprior.quadrature.patches import LogDensity, finite

_SCALES = (1.0, 1.0, 3.0, 10.0, 40.0)  # of the coordinates: logits and logarithms, so these span all magnitudes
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


def mirror_images(log_density: LogDensity, modes: Modes) -> Modes:
    """The main mode with its axes swapped and reflected, wherever the density is about as high.

    That is where a model whose labels or signs can be switched has its other modes.
    """
    size = modes.means.shape[1]
    orders = np.array(list(permutations(range(size))))
    signs = product([np.array([1.0, -1.0])] * size)
    points = (signs[:, None] * modes.means[0][orders]).reshape(-1, size)
    widths = np.tile(np.diagonal(modes.roots[0])[orders], (len(signs), 1))
    values = finite(log_density(points))
    fresh = (values > values[0] - DEPTH) & (modes.distances(points).min(0) > 6)
    return Modes.at(points[fresh], widths[fresh]).merged() if fresh.any() else modes.take(slice(0))
