"""A log density on the Lobatto nodes of boxes, and what those values say of each box.

A *patch* is the values of one box. Arrays of them have the shape (boxes, 9, ..., 9), with NaN where the density could
not be worked out. Places within a box are fractions of the way across it.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, blocks, product
from refprior.quadrature.panels import lobatto
from refprior.quadrature.table import BASIS, DEGREE

LogDensity = Callable[[Array], Array]  # of rows of coordinates; -inf where it is 0, and NaN where it fails

NODES, _WEIGHTS, _ANALYSIS = lobatto(DEGREE + 1)
HIGHEST_TERMS = _ANALYSIS[-2:]  # from values to the last two Legendre coefficients: one odd, one even
NOTHING = -1e300  # stands for the log of 0 where differences are taken
_FLOOR = 1e6  # a patch is cut off this far below its top: deeper values would cost the top its digits
_STEEP = 20.0  # a parabola that falls less than this across a box peaks within a nat of a node
_HUGE = 1e100  # its square is still a float
_BLOCK = 2**18  # points in one call of the density


def evaluate(function: LogDensity, low: Array, high: Array) -> Array:
    """The patches of the boxes with these corners."""
    size = low.shape[1]
    fractions = product([NODES] * size)
    patches = np.empty((len(low), len(fractions)))
    for part in blocks(len(low), len(fractions), _BLOCK):
        points = low[part, None] + (high - low)[part, None] * fractions
        patches[part] = function(points.reshape(-1, size)).reshape(-1, len(fractions))
    patches[patches == np.inf] = np.nan  # a pole: the nodes beside it tell its mass
    return patches.reshape(-1, *[len(NODES)] * size)


def per_box(values: Array, patches: Array) -> Array:
    """One value for each box, shaped to broadcast against its patch."""
    return values.reshape(-1, *[1] * (patches.ndim - 1))


def finite(patches: Array) -> Array:
    """With NOTHING where the density is 0, fails, or has a pole."""
    return np.where(patches < np.inf, np.maximum(patches, NOTHING), NOTHING)


def below_top(patches: Array) -> tuple[Array, Array]:
    """Each patch's highest value, and the patch less that value, floored."""
    values = finite(patches)
    tops = values.reshape(len(values), -1).max(1)
    return tops, np.maximum(values - per_box(tops, values), -_FLOOR)


def interpolation(fractions: Array) -> Array:
    """The weights of the nodes that give the polynomial's value at each fraction, along a new last axis."""
    powers = np.vander(2 * np.ravel(fractions) - 1, DEGREE + 1, increasing=True)
    return (powers @ BASIS).reshape(*np.shape(fractions), -1)


def along(matrix: Array, patches: Array, axis: int) -> Array:
    """Apply a matrix to every line of the patches along an axis of the box."""
    shape = patches.shape
    if axis + 2 == patches.ndim:
        return (patches.reshape(-1, shape[-1]) @ matrix.T).reshape(*shape[:-1], -1)
    lines = patches.reshape(-1, shape[axis + 1], int(np.prod(shape[axis + 2 :])))
    return (matrix @ lines).reshape(*shape[: axis + 1], -1, *shape[axis + 2 :])


def resampled(patches: Array, fractions: list[Array | None]) -> Array:
    """The polynomials on a product of fractions. An axis with None is left as it is."""
    for axis in reversed(range(len(fractions))):
        if (places := fractions[axis]) is not None:
            patches = along(interpolation(places), patches, axis)
    return patches


def _nearest(fractions: Array) -> Array:
    """The node whose share of the Lobatto rule holds each fraction."""
    return np.minimum(_WEIGHTS.cumsum().searchsorted(fractions), DEGREE)


def on_product(patches: Array, caps: Array, fractions: list[Array]) -> Array:
    """The tabled values on a product of fractions.

    Args:
        patches: With a top of 0.
        caps: The most that each polynomial may reach. A patch with a cap of 0 is too rough for a polynomial, which
            would ring, and takes the value of its nearest node.
        fractions: For each axis.
    """
    values = resampled(patches, list(fractions))
    np.minimum(values, per_box(caps, values), out=values)
    rough = np.flatnonzero(caps == 0)
    values[rough] = patches[np.ix_(rough, *map(_nearest, fractions))]
    return values


def at_fractions(patches: Array, caps: Array, fractions: Array) -> Array:
    """The same at one place in each patch."""
    values = patches
    for weights in interpolation(fractions.T):
        values = np.einsum("bi,bi...->b...", weights, values)
    nearest = patches[(np.arange(len(patches)), *_nearest(fractions.T))]
    return np.where(caps == 0, nearest, np.minimum(values, caps))


def outer(vectors: list[Array]) -> Array:
    return reduce(np.multiply.outer, vectors, np.ones(()))


class Summits(NamedTuple):
    """The highest node of each patch, and the shape of the log density along the lines through it."""

    tops: Array
    places: Array  # (boxes, axes)
    gains: Array  # (boxes, axes): how far the parabola through the node and its neighbours rises above it
    drops: Array  # (boxes, axes): the larger fall to a neighbour
    roughness: Array  # (boxes, axes): the size of the line's highest polynomial terms
    turns: Array  # (boxes, axes): how often the line changes between rising and falling

    @classmethod
    def of(cls, patches: Array) -> "Summits":
        values = finite(patches)
        boxes = np.arange(len(values))
        flat = values.reshape(len(values), -1)
        index = np.array(np.unravel_index(flat.argmax(1), values.shape[1:]))
        tops = flat.max(1)
        shapes = []
        for axis, summit in enumerate(index):
            line = np.moveaxis(values, axis + 1, -1)[(boxes, *np.delete(index, axis, 0))]
            shapes.append(_line_shape(line - tops[:, None], summit))
        return cls(tops, NODES[index.T], *np.transpose(shapes, (1, 2, 0)))


def _vertex_gain(lines: Array, trio: Array, bracket: Array) -> Array:
    """How far above the highest of three nodes their parabola rises, between the fractions ``bracket``."""
    first, middle, last = NODES[trio].T
    heights = np.take_along_axis(lines, trio, 1)
    heights = np.maximum(heights - heights.max(1, keepdims=True), -_HUGE).T
    slope = (heights[1] - heights[0]) / (middle - first)
    bend = ((heights[2] - heights[1]) / (last - middle) - slope) / (last - first)
    bend = np.minimum(bend, -1 / _HUGE)
    vertex = np.clip((first + middle) / 2 - slope / (2 * bend), *bracket)
    gains = heights[0] + (vertex - first) * (slope + bend * (vertex - middle))
    return np.where(heights.min(0) > -_HUGE, np.maximum(gains, 0), 0)  # no parabola passes through a 0 of the density


def _gains(lines: Array, summits: Array) -> Array:
    """About the most by which each line rises above its highest node.

    Two parabolas through nearby nodes give that, and their difference its error. Where they disagree widely the line
    is no parabola, but falls off a cliff as exp(-exp(x)) does, and has no peak to hide.
    """
    trio = np.clip(summits, 1, DEGREE - 1)[:, None] + np.arange(-1, 2)
    bracket = NODES[trio[:, [0, 2]]].T
    wider = trio + np.where(summits[:, None] <= DEGREE // 2, [0, 0, 1], [-1, 0, 0])
    gains = _vertex_gain(lines, trio, bracket)
    doubt = np.abs(gains - _vertex_gain(lines, wider, bracket))
    return np.where(doubt < gains / 2, gains + 2 * doubt, 0)


def _line_shape(lines: Array, summits: Array) -> tuple[Array, ...]:
    """The gain, drop, roughness and turns of lines whose highest value, 0, is at the node ``summits``."""
    beside = np.abs(np.arange(len(NODES)) - summits[:, None]) == 1
    drops = -np.where(beside, lines, 0).min(1)
    roughness = np.abs(np.maximum(lines, -_HUGE) @ HIGHEST_TERMS.T).sum(1)
    return _gains(lines, summits), drops, roughness, np.diff(np.diff(lines) > 0).sum(1)


def worst_roughness(patches: Array) -> Array:
    """For each box and axis, the size of the highest polynomial terms on the roughest line."""
    terms = [np.abs(along(HIGHEST_TERMS, patches, axis)).sum(axis + 1) for axis in range(patches.ndim - 1)]
    return np.column_stack([sizes.reshape(len(patches), -1).max(1) for sizes in terms])


def narrowness(depths: Array) -> Array:
    """Minus the log of the share of a box that a peak fills, if the nodes beside it lie this far below it.

    That is exact for a normal peak. A depth of a 0 of the density says nothing of the width.
    """
    return np.where(depths < -NOTHING / 2, np.log1p(np.maximum(depths, 0)) / 2, 0)


def crests(patches: Array, highest: float) -> Array:
    """For each box and axis, about the most that the log of the mean density may be along any line of nodes.

    A ridge that is thinner than the nodes are apart must still cross some of these lines. None is taken to rise
    above ``highest``.
    """
    values, found = finite(patches), []
    for axis in range(1, values.ndim):
        lines = np.moveaxis(values, axis, -1).reshape(-1, len(NODES))
        summits = lines.argmax(1)
        heights = lines[np.arange(len(lines)), summits]
        steep = np.flatnonzero(heights - lines.min(1) > _STEEP)
        gains = _gains(lines[steep], summits[steep])
        heights[steep] = np.minimum(heights[steep] + gains, highest) - narrowness(gains)
        found.append(heights.reshape(len(values), -1).max(1))
    return np.column_stack(found)


@cache
def _face_places(size: int) -> Array:
    """The fractions of the nodes on each face: (axes, 2 sides, nodes, axes)."""
    sides = [[NODES[[side]] if k == axis else NODES for k in range(size)] for axis in range(size) for side in (0, -1)]
    return np.array([product(side) for side in sides]).reshape(size, 2, -1, size)


def face_summits(patches: Array) -> tuple[Array, Array]:
    """The highest value on each face, as (boxes, axes, 2 sides), and its place, with one more axis."""
    size = patches.ndim - 1
    faces = [finite(patches.take(side, axis + 1)) for axis in range(size) for side in (0, -1)]
    values = np.stack(faces, 1).reshape(len(patches), size, 2, -1)
    places = _face_places(size)[np.arange(size)[:, None], np.arange(2), values.argmax(3)]
    return values.max(3), places


def just_beyond(low: Array, high: Array, places: Array) -> Array:
    """The points at these places of boxes, with any that lie on a face moved just across it."""
    step = np.where(places == 0, -1.0, np.where(places == 1, 1.0, 0.0))
    points = np.where(places == 1, high, low + (high - low) * places)
    return points + step * np.maximum(1e-9 * (high - low), 2 * np.spacing(np.abs(points)))
