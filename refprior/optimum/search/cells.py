"""Lengths and neighbours in cells of a lattice, which is given by its rising coordinates on each axis."""

import numpy as np

from refprior.arrays import Array

_SAME_LINE = 1e-9  # of the next gap: lines this close are the two sides of a jump
_ONE_CELL = 1.001  # so that points on neighbouring lines count, whatever the rounding


def apart(axis: Array) -> Array:
    """The coordinates, less those that all but repeat the one before."""
    gaps = np.diff(axis)
    fresh = gaps[:-1] > _SAME_LINE * gaps[1:]
    return np.concatenate([axis[:1], axis[1:-1][fresh], axis[-1:]])


def box_of(lines: list[Array]) -> Array:
    """The low ends and the high ends."""
    return np.array([line[[0, -1]] for line in lines]).T


def cell_sides(lines: list[Array], points: Array) -> Array:
    """On each axis, the widest gap between lines at or beside each point."""
    sides = []
    for line, x in zip(lines, points.T, strict=True):
        nearby = line.searchsorted(x)[:, None] + [-2, -1, 0]
        sides.append(np.diff(line).take(nearby, mode="clip").max(1))
    return np.column_stack(sides)


def locally_highest(lines: list[Array], points: Array, values: Array) -> Array:
    """Whether each point is the highest of those within a cell of it; of equals, the first."""
    if len(points) < 2:
        return np.ones(len(points), dtype=bool)
    from scipy.spatial import KDTree  # slow to import, and a smooth model never needs it

    places = [np.interp(x, line, np.arange(len(line))) for x, line in zip(points.T, lines, strict=True)]
    first, second = KDTree(np.column_stack(places)).query_pairs(_ONE_CELL, p=np.inf, output_type="ndarray").T
    highest = np.ones(len(points), dtype=bool)
    highest[np.where(values[first] >= values[second], second, first)] = False
    return highest
