"""Atoms that JAX cannot tell from 0, put at 0.

JAX flushes subnormal numbers to zero, and NumPy does not. So the search finds the jump of ``m > 0`` at the least normal
float, and that of ``m * m > 0`` at its root. The float below such a jump acts as 0 here, and as its opposite elsewhere.
"""

import numpy as np

from refprior.arrays import Array
from refprior.optimum.study import Study

_LEAST_NORMAL = np.finfo(float).tiny
_NEAR_ZERO = 1e-60  # the fifth power of a larger number is a normal float
_SAME = 1e-50  # as a difference of the model's arguments or of costs, this is lost beside any others


def without_underflow(study: Study, points: Array, weights: Array) -> tuple[Array, Array]:
    """The same prior, with 0 for each coordinate that acts as 0. Points that then coincide pool their weights.

    Args:
        study: the problem.
        points: rows of box coordinates.
        weights: one for each.
    """
    moved = points.copy()
    for k, axis in enumerate(study.space.axes):
        rows = np.flatnonzero((moved[:, k] != 0) & (np.abs(moved[:, k]) < _NEAR_ZERO))
        if not len(rows) or not axis.low <= 0 <= axis.high:
            continue
        at_zero = moved[rows]
        at_zero[:, k] = 0
        is_same = np.isclose(_effects(study, moved[rows]), _effects(study, at_zero), 0, _SAME, equal_nan=True).all(1)
        moved[rows[is_same | (np.abs(moved[rows, k]) < _LEAST_NORMAL)], k] = 0
    if np.array_equal(moved, points):
        return points, weights
    _, first, which = np.unique(moved, axis=0, return_index=True, return_inverse=True)
    return moved, np.bincount(first[which], weights, len(points))


def _effects(study: Study, points: Array) -> Array:
    """The states and the cost at each point, with whatever is averaged out at a typical value."""
    others = [axis.value(np.float64(0.1)) for axis in study.axes[points.shape[1] :]]
    box = np.hstack([points, np.tile(others, (len(points), 1))])
    with np.errstate(invalid="ignore"):
        states, usable = study.link.try_states(study.link.space.place(box)[0])
    costs = [study.cost.at(points)] if study.cost else []
    return np.column_stack([states, usable, *costs])
