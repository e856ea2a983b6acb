"""Places where a density drops to 0 right across an axis, as it does at the largest observation of a uniform.

Halving towards such a wall would take dozens of boxes. Bisecting one line through it takes a few hundred values.
"""

import numpy as np

from refprior.arrays import Array
from refprior.quadrature import patches
from refprior.quadrature.partition import Partition
from refprior.quadrature.patches import NODES, NOTHING, LogDensity

_SECTIONS = 16  # of a bracket in each round
_ROUNDS = 10  # which leave 1e-13 of the box
_MARGIN = 1e-12  # of the box, on either side: the nodes on the new faces must not round across the wall


def brackets(values: Array, summits: Array) -> Array:
    """Two places either side of an upright wall in each patch, the possible one first; NaN where there is none.

    Args:
        values: The patches.
        summits: The place of each patch's highest node, through which the two places are in line.

    Returns:
        An array of (boxes, 2, axes).
    """
    size = values.ndim - 1
    possible = patches.finite(values) > NOTHING
    found = np.full((len(values), 2, size), np.nan)
    partly = np.flatnonzero(np.ptp(possible.reshape(len(values), -1).view(np.int8), axis=1))
    possible = possible[partly]
    patterns = [np.asarray(possible.any(tuple(1 + k for k in range(size) if k != axis))) for axis in range(size)]
    # The possible nodes are a product of a set for each axis if there are as many as that product has.
    upright = possible.sum(tuple(range(1, size + 1))) == np.prod([pattern.sum(1) for pattern in patterns], axis=0)
    for axis, pattern in enumerate(patterns):
        steps = np.diff(pattern)
        rows = np.flatnonzero(upright & steps.any(1))
        before = steps[rows].argmax(1)
        ends_there = pattern[rows, before]
        found[partly[rows]] = summits[partly[rows], None]
        found[partly[rows], :, axis] = NODES[np.column_stack([before + ~ends_there, before + ends_there])]
    return found


def cut_at(function: LogDensity, partition: Partition, boxes: Array, places: Array) -> Array:
    """Cut each leaf into the part before its wall, a sliver that holds the wall, and the part beyond.

    Args:
        function: The log density.
        partition: Whose leaves these are.
        boxes: The leaves.
        places: Their ``brackets``.

    Returns:
        The new leaves.
    """
    low, widths, rows = partition.low[boxes], partition.widths(boxes), np.arange(len(boxes))
    inner, outer = places[:, 0], places[:, 1]
    axes = np.abs(outer - inner).argmax(1)
    for _ in range(_ROUNDS):
        ladder = np.linspace(inner, outer, _SECTIONS + 1, axis=1)
        values = function((low[:, None] + widths[:, None] * ladder[:, 1:-1]).reshape(-1, partition.size))
        passed = np.cumprod(patches.finite(values).reshape(len(boxes), -1) > NOTHING, axis=1).sum(1)
        inner, outer = ladder[rows, passed], ladder[rows, passed + 1]
    first = np.clip(np.minimum(inner, outer) - _MARGIN, _MARGIN, 1 - 2 * _MARGIN)
    last = np.clip(np.maximum(inner, outer) + _MARGIN, 2 * _MARGIN, 1 - _MARGIN)
    before, rest = partition.split(boxes, axes, (low + widths * first)[rows, axes])
    return np.concatenate([before, *partition.split(rest, axes, (low + widths * last)[rows, axes])])
