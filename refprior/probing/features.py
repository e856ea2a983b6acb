"""Finding the wells, bumps, kinks and steps of a cheap function, from its values on a dense lattice."""

from collections.abc import Callable
from functools import partial

import numpy as np

from refprior.arrays import TINY, Array, blocks, product

Field = Callable[[Array], Array]  # one number at each row of box coordinates; NaN where there is none

# Points on each axis, by the number of axes. No point of a square is over 0.00148 of a side from the lattice, nor
# one of a cube over 0.0145, so a bump that is 0.003 or 0.03 across holds a lattice point.
LATTICE_SIDE = {1: 2**16 + 1, 2: 481, 3: 61, 4: 21}

_ROUNDING = 1e-11  # a fourth difference under this share of the values may be rounding error
_RINGS = (3, 6)  # cells from a feature at which the function should be smooth again; two, as one may cross a neighbour
_ISOLATION = 8  # how many times rougher than its ring a feature is; along a ridge the ratio stays near 1
_RING_READINGS = 2**23  # the most lattice values that are read to compare one lattice's peaks with their rings
_REACH = 2  # cells that a fourth difference reaches, and so the farthest that a feature is from its peak
_DESCENT_ROUNDS = 80  # enough to reach neighbouring floats
_ELITE_SHARE = 16  # one trial in this many shapes the next round
_WIDENING = 2.0  # of the best trials' spread, so that a search can travel along a valley


def wells(field: Field, axes: list[Array], most: int) -> Array:
    """The lowest distinct local minima of a function, the least first, each polished to rounding error.

    Args:
        field: the function.
        axes: the rising coordinates of the lattice on each axis.
        most: how many minima to keep.
    """
    table = _tabulated(field, axes)
    indices = _peaks(np.nan_to_num(-table, nan=-np.inf, neginf=-np.inf))[:most]
    cell = (_at(axes, indices + 1) - _at(axes, indices - 1)) / 2
    box = _at(axes, np.zeros_like(indices)), _at(axes, indices + max(table.shape))
    points = _descended(partial(_of_trials, field), _at(axes, indices), cell, box)
    order = np.argsort(field(points), kind="stable")
    points, cell = points[order], cell[order]
    alike = (np.abs(points[:, None] - points) <= np.minimum(cell[:, None], cell)).all(2)
    return points[~np.tril(alike, -1).any(1)]


def features(field: Field, axes: list[Array], most: int) -> tuple[Array, Array]:
    """The places where a function is far rougher than all round them, at any scale from the lattice's up.

    Args:
        field: the function.
        axes: the coordinates of the lattice on each axis, evenly or smoothly spaced.
        most: how many to keep, the roughest of the narrowest first.

    Returns:
        Their centres, and the sides of the lattice cell at whose scale each one stands out.
    """
    table = _tabulated(field, axes)
    table = np.where(np.isfinite(table), table, np.nan)
    centres = cells = np.zeros((0, len(axes)))
    while min(table.shape) > 2 * _RINGS[-1] and len(centres) < most:
        indices = _isolated(_roughness(table))[:most]
        cell = (_at(axes, indices + 1) - _at(axes, indices - 1)) / 2
        known = (np.abs(_at(axes, indices)[:, None] - centres) <= (_REACH + 1) * cell[:, None]).all(2).any(1)
        centres = np.vstack([centres, _centred(field, axes, indices[~known], cell[~known])])
        cells = np.vstack([cells, cell[~known]])
        table = table[(slice(None, None, 2),) * len(axes)]
        axes = [axis[::2] for axis in axes]
    return centres[:most], cells[:most]


def _tabulated(field: Field, axes: list[Array]) -> Array:
    return field(product(axes)).reshape([len(axis) for axis in axes])


def _at(axes: list[Array], indices: Array) -> Array:
    """The lattice points at rows of indices, which are held to the lattice."""
    return np.column_stack([axis.take(index, mode="clip") for axis, index in zip(axes, indices.T, strict=True)])


def _peaks(table: Array) -> Array:
    """The indices of the local maxima, the highest first. A plateau counts once for each of its low corners."""
    is_peak = table > -np.inf
    for k in range(table.ndim):
        values, flags = np.moveaxis(table, k, 0), np.moveaxis(is_peak, k, 0)
        rises = values[1:] > values[:-1]
        flags[1:] &= rises
        flags[:-1] &= ~rises
    return np.argwhere(is_peak)[np.argsort(-table[is_peak], kind="stable")]


def _roughness(table: Array) -> Array:
    """The least fourth difference along any axis, which a smooth trend hardly adds to; at least its rounding."""
    least = np.full(table.shape, np.inf)
    for k in range(table.ndim):
        margins = [(_REACH * (j == k),) * 2 for j in range(table.ndim)]
        least = np.minimum(least, np.pad(np.abs(np.diff(table, 2 * _REACH, axis=k)), margins, mode="edge"))
    sizes = np.nan_to_num(np.abs(table))
    noise = _ROUNDING * (sizes + np.median(sizes.ravel()[:: max(table.size // 1000, 1)]))
    return np.where(np.isnan(least), -np.inf, np.maximum(least, noise))


def _isolated(roughness: Array) -> Array:
    """The indices of the peaks of roughness that stand far above a ring round them."""
    size = roughness.ndim
    offsets = product([np.arange(-_RINGS[-1], _RINGS[-1] + 1)] * size)
    rings = [offsets[np.abs(offsets).max(1) == radius] for radius in _RINGS]
    indices = _peaks(roughness)[: _RING_READINGS // len(rings[-1])]
    if not len(indices):
        return indices
    padded = np.pad(roughness, _RINGS[-1], constant_values=-np.inf)
    strides = np.array(padded.strides) // padded.itemsize
    places = (indices + _RINGS[-1]) @ strides
    around = np.full(len(indices), np.inf)
    for ring in rings:
        for part in blocks(len(places), len(ring)):
            around[part] = np.minimum(around[part], padded.take(places[part, None] + ring @ strides).max(1))
    return indices[padded.take(places) > _ISOLATION * around]


def _centred(field: Field, axes: list[Array], indices: Array, cell: Array) -> Array:
    """Near each lattice point, where the function is farthest from the quadratic trend round that point."""
    starts = _at(axes, indices)
    if not len(starts):
        return starts
    everyone, size = np.arange(len(starts)), len(axes)
    offsets = product([np.array([-_RINGS[1], -_RINGS[0], 0, *_RINGS])] * size)
    around = _at(axes, (indices[:, None] + offsets).reshape(-1, size)).reshape(len(starts), -1, size)
    heights = _of_trials(field, everyone, around)
    outside = np.isfinite(heights) & (around != starts[:, None]).any(2)

    def terms(rows: Array, points: Array) -> Array:
        return _quadratic_terms((points - starts[rows, None]) / (cell[rows, None] + TINY))

    trends = np.linalg.pinv(terms(everyone, around) * outside[..., None]) @ np.where(outside, heights, 0)[..., None]
    signs = np.sign(field(starts) - trends[:, 0, 0])

    def depth(rows: Array, trials: Array) -> Array:
        return -signs[rows, None] * (_of_trials(field, rows, trials) - (terms(rows, trials) @ trends[rows])[..., 0])

    box = _at(axes, indices - _REACH), _at(axes, indices + _REACH)
    return _descended(depth, starts, cell, box)


def _quadratic_terms(x: Array) -> Array:
    """1, the coordinates along the last axis, and their products in pairs."""
    linear = np.concatenate([np.ones((*x.shape[:-1], 1)), x], axis=-1)
    first, second = np.triu_indices(linear.shape[-1])
    return linear[..., first] * linear[..., second]


def _of_trials(field: Field, _rows: Array, trials: Array) -> Array:
    return field(trials.reshape(-1, trials.shape[2])).reshape(trials.shape[:2])


def _descended(
    objective: Callable[[Array, Array], Array], starts: Array, cell: Array, box: tuple[Array, Array]
) -> Array:
    """A local minimum from each start, by the cross-entropy method (Rubinstein and Kroese, 2004).

    Each round's trials take the shape of the best of the round before. That needs no derivative, and follows
    a kinked valley in any direction.

    Args:
        objective: of the indices of some starts, and of trial points as (starts, trials, axes).
        starts: a row for each search.
        cell: how far the first trials spread on each axis.
        box: the least and the greatest coordinates that each search may reach.
    """
    rng, size = np.random.default_rng(0), starts.shape[1]
    count = 64 if size == 1 else 256
    points, shapes = starts.copy(), cell[:, :, None] * np.eye(size)
    active = np.arange(len(points))
    for _ in range(_DESCENT_ROUNDS):
        if not len(active):
            break
        noise = rng.standard_normal((count, size))
        noise[0] = 0  # the best point so far stays among the trials, and wins ties
        trials = np.clip(points[active, None] + noise @ shapes[active], box[0][active, None], box[1][active, None])
        values = np.nan_to_num(objective(active, trials), nan=np.inf)
        order = np.argsort(values, axis=1, kind="stable")[:, : count // _ELITE_SHARE]
        elite = np.take_along_axis(trials, order[:, :, None], axis=1)
        moves = elite - points[active, None]
        shapes[active] = _WIDENING * np.asarray(np.linalg.qr(moves, mode="r")) / np.sqrt(order.shape[1])
        points[active] = elite[:, 0]
        best = np.take_along_axis(values, order, axis=1)
        active = active[best[:, -1] > best[:, 0]]
    return points
