"""Draws in a narrower precision, kept off the poles and ends that rounding would land them on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from refprior.arrays import Array

# How many floats away a draw may move, at each try. One is enough except in a corner of dependent ranges.
_REACHES = np.repeat([1, 2, 4, 8, 16, 32], 24)


def rounded_inside(draws: Array, dtype: Any, holds: Callable[[Array, float], Array]) -> Array:
    """Rows of ``draws`` in ``dtype``, each moved to a float nearby where the nearest will not do.

    Args:
        draws: In float64.
        dtype: The caller's precision.
        holds: Which rows will do, given the relative rounding error of that precision.
    """
    precision = np.finfo(dtype)
    rng = np.random.default_rng(0)

    def nearest(rows: Array) -> Array:
        normal = np.where(np.abs(rows) < precision.tiny, 0, rows)  # JAX reads a smaller float as 0
        return normal.clip(precision.min, precision.max).astype(dtype).astype(float)

    rounded = nearest(draws)
    astray = np.flatnonzero(~holds(rounded, float(precision.eps)))
    for reach in _REACHES:
        if not len(astray):
            break
        rows = rounded[astray]
        spacings = np.maximum(np.abs(rows) * precision.eps / 2, precision.tiny)
        with np.errstate(over="ignore"):
            trials = nearest(rows + spacings * rng.integers(-reach, reach + 1, rows.shape))
        held = holds(trials, float(precision.eps))
        rounded[astray[held]] = trials[held]
        astray = astray[~held]
    return rounded.astype(dtype)
