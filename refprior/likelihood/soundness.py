"""Telling a density whose mass lies beyond the reach of floats from one that is wrong."""

import numpy as np

from refprior.arrays import Array
from refprior.quadrature.axis import Axis

_LAST_DIGITS = 2  # of the distance to an end, at the last point where a density is trusted
_REACH = 690.0  # the log of the least and the greatest distance that a float holds
_HIDDEN = 1e-8  # a density in log distance, at that last point, above which mass may lie beyond it
_CLOSE = 100  # spacings of floats, from a moving end
_LINE_REACH = 1e100  # of a law on the whole line
_STEP = 1e3  # the factor in distance between the two points
_FALL = 1e-3  # of the log density between them, below which the mass beyond may be infinite


def last_points(axis: Axis, low: float, high: float) -> tuple[Array, Array]:
    """The last y at which floats hold a density, and a y a little way in, for each end; and |dy / d log distance|.

    Args:
        axis: that of y, whose ends are the support's fixed ones.
        low: the least y of this density.
        high: the greatest.
    """
    ends = np.array([low, high])
    inward = np.array([1, -1])
    factors = np.array([[1.0], [_STEP]])
    gaps = _CLOSE * np.spacing(np.abs(ends)) * factors
    if axis.kind == "line":
        is_moving = np.abs(ends) < _LINE_REACH
        far, rates = ends / factors, np.abs(ends) / factors
    else:
        is_moving = np.abs(ends) < _REACH
        far, rates = axis.reach(_LAST_DIGITS, _REACH) + inward * np.log(factors), np.ones((2, 2))
    return np.where(is_moving, ends + inward * gaps, far), np.where(is_moving, gaps, rates)


def hidden_end(logs: Array) -> str | None:
    """The end, if any, with a finite mass beyond its last point, from the log density of log distance at the points."""
    last, inner = logs
    hides = (last > np.log(_HIDDEN)) & (last < inner - _FALL)
    return ("lower", "upper")[hides.argmax()] if hides.any() else None
