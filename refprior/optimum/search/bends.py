"""Where the link or the cost has a kink, a cusp or a jump on a segment, to the last float.

D can be rough only where they are. They are far cheaper than D, and do not depend on the prior.
"""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from refprior.arrays import TINY, Array, blocks
from refprior.likelihood.geometry import Geometry
from refprior.optimum.search.zoom import moved
from refprior.optimum.task import Task
from refprior.probing.signature import Signature

Inputs = Callable[[Array], Array]  # a row of numbers for each point, of which D is a smooth function

_ORDER = 4  # of the differences. They shrink as h⁴ where a function is smooth, as h at a kink, and not at a jump
_REACH = _ORDER // 2  # steps from the largest difference, within which its cause lies
_FEWEST_PARTS, _MOST_PARTS = 12, 64
_POINTS_A_ROUND = 4096  # about as dear as the calls that a round makes anyway
_WEAKEST_KINK = 1e-4  # the least change of slope that counts, as a share of the slope
_SURE_STEP = 1e-5  # a bend that is still there at this share of its segment is no smooth one
_LEAST_SCALE = 1e-5  # an input that varies by less than this share of its size may be varying by rounding
_ROUNDING = 16 * np.finfo(float).eps  # of a fourth difference, as a share of the values
_FINEST_STEP = 1e-30  # of a segment; only near 0 are floats closer than that
_CLEARANCE = 64  # floats between a jump and the points that stand for its sides, so that rounding cannot swap them
_FAR = 2**12  # times the clearance; over this a cusp as sharp as s^(1/8) changes nearly three times as much
_NEARBY_FLOATS = 4, 12  # that are tried on either side of a cusp's tip: across it, and along it

_signatures: WeakKeyDictionary[Geometry, Signature] = WeakKeyDictionary()  # each takes a compilation


class Bends(NamedTuple):
    """The sharpest bend of each of some segments.

    Attributes:
        points: Where it is.
        sharp: Whether it is a kink, a cusp or a jump; if not, its place means little.
        steps: The spacing of the last samples.
    """

    points: Array
    sharp: Array
    steps: Array

    def take(self, rows: Array) -> "Bends":
        return Bends(*(array[rows] for array in self))


def inputs_of(task: Task, point: Array) -> Inputs:
    """The parameters, the families' arguments and the cost. Whatever is averaged out stays at its likeliest value.

    Args:
        task: The problem.
        point: Any point of the box.
    """
    link, nuisance = task.study.link, task.experiment.nuisance
    signature = _signature(task)
    others = np.zeros(0)
    if nuisance:
        nodes, weights = nuisance.expand(point[None])
        others = nodes[0, weights[0].argmax(), len(point) :]

    def inputs(points: Array) -> Array:
        box = np.hstack([points, np.tile(others, (len(points), 1))])
        with np.errstate(invalid="ignore"):
            states = link.try_states(link.space.place(box)[0])[0]
        columns = [states, task.study.excess(points), signature(box) if signature else None]
        table = np.column_stack([column for column in columns if column is not None])
        return np.where(np.isfinite(table), table, 0)

    return inputs


def _signature(task: Task) -> Signature | None:
    """What stands for the arguments of a density of the user's own, which the states do not show.

    Where the support moves, the density at a fixed value has jumps that D does not have; the states show its ends.
    """
    geometry = task.study.geometry
    if not geometry.laws or geometry.has_moving_support or task.experiment.sampled or len(task.study.names) == 1:
        return None
    if geometry not in _signatures:
        _signatures[geometry] = Signature(geometry)
    return _signatures[geometry]


def sharpest(inputs: Inputs, points: Array, axes: Array, low: Array, high: Array) -> Bends:
    """Zoom in on the largest fourth difference, until it fades as a smooth function's does or floats run out.

    Args:
        inputs: The functions.
        points: A point on the line of each segment; there is at least one.
        axes: The axis that each segment runs along.
        low: Where on that axis each one starts.
        high: Where each one ends.
    """
    sizes = np.abs(inputs(points[:: len(points) // _POINTS_A_ROUND + 1])).max(0)
    parts = blocks(len(points), _FEWEST_PARTS * len(sizes), 2**20)
    found = [_zoomed(inputs, sizes, points[part], axes[part], low[part], high[part]) for part in parts]
    return Bends(*(np.concatenate(arrays) for arrays in zip(*found, strict=True)))


def _zoomed(inputs: Inputs, sizes: Array, points: Array, axes: Array, low: Array, high: Array) -> Bends:
    width = high - low + TINY
    middle, steps, sharp = low.copy(), width.copy(), np.zeros(len(points), dtype=bool)
    active = np.arange(len(points))
    weights = None
    while len(active):
        parts = int(np.clip(_POINTS_A_ROUND // len(active), _FEWEST_PARTS, _MOST_PARTS))
        places = np.clip(np.linspace(low, high, parts + 1, axis=1), low[:, None], high[:, None])
        values = _sampled(inputs, points[active], axes[active], places)
        if weights is None:
            weights = 1 / (np.ptp(values, axis=1) + _LEAST_SCALE * sizes + TINY)
        differences = (np.abs(np.diff(values, _ORDER, axis=1)) @ weights[active, :, None])[:, :, 0]
        rows = np.arange(len(active))
        centre = differences.argmax(1) + _REACH
        bend = differences.max(1)
        step = (high - low) / parts
        middle[active] = places[rows, centre]
        steps[active] = step
        share = step / width[active]
        visible = bend > np.maximum(_WEAKEST_KINK * share, _ROUNDING * np.vecdot(np.abs(values[:, 0]), weights[active]))
        sharp[active] |= visible & (share < _SURE_STEP)
        going = visible & (step > np.spacing(np.abs(middle[active]))) & (share > _FINEST_STEP)
        low = places[rows, centre - _REACH][going]
        high = places[rows, centre + _REACH][going]
        active = active[going]
    return Bends(moved(points, axes, middle), sharp, steps)


def _sampled(inputs: Inputs, points: Array, axes: Array, places: Array) -> Array:
    """The inputs as (lines, places, inputs)."""
    count = places.shape[1]
    samples = moved(np.repeat(points, count, axis=0), np.repeat(axes, count), places.ravel())
    return inputs(samples).reshape(*places.shape, -1)


def _clearance(bends: Bends, axes: Array, box: Array) -> Array:
    """The distance from each bend that rounding cannot bridge."""
    size = np.maximum(np.abs(bends.points[np.arange(len(axes)), axes]), np.minimum(np.ptp(box, axis=0), 1)[axes])
    return _CLEARANCE * np.spacing(size)


def _across(inputs: Inputs, bends: Bends, axes: Array, box: Array, multiples: list[int]) -> Array:
    """The inputs at some multiples of the clearance from each bend."""
    centres = bends.points[np.arange(len(axes)), axes]
    places = centres[:, None] + _clearance(bends, axes, box)[:, None] * multiples
    return _sampled(inputs, bends.points, axes, np.clip(places, box[0, axes, None], box[1, axes, None]))


def are_jumps(inputs: Inputs, bends: Bends, axes: Array, box: Array) -> Array:
    """Whether some input changes about as much right across each bend as it does across a far wider span."""
    values = _across(inputs, bends, axes, box, [-_FAR, -1, 1, _FAR])
    near = np.abs(values[:, 2] - values[:, 1])
    far = np.abs(np.diff(values, axis=1)).sum(1)
    return ((near > far / 2) & (near > _FAR * _ROUNDING * np.abs(values).max((0, 1)))).any(1)


def sides_of(inputs: Inputs, bends: Bends, axes: Array, box: Array, points: Array) -> Array:
    """For a point beside each bend, -1 or 1 if it is on the lower or the upper side of a jump, and otherwise 0."""
    beside = _across(inputs, bends, axes, box, [-1, 1])
    places, centres = (array[np.arange(len(axes)), axes] for array in (points, bends.points))
    by_value = np.abs(beside - inputs(points)[:, None]).sum(2).argmin(1)
    is_upper = np.where(np.abs(places - centres) > _clearance(bends, axes, box), places > centres, by_value)
    return np.where(are_jumps(inputs, bends, axes, box), 2 * is_upper - 1, 0)


def settled(inputs: Inputs, bends: Bends, axes: Array, sides: Array, box: Array) -> Array:
    """The point that stands for each bend: just clear of a jump, and at the very tip of anything else.

    Args:
        inputs: The functions.
        bends: What `sharpest` found.
        axes: The axis on which it found each.
        sides: -1 or 1 for the lower or the upper side of a jump, and otherwise 0.
        box: The low ends and the high ends.
    """
    centres = bends.points[np.arange(len(axes)), axes]
    points = np.clip(moved(bends.points, axes, centres + sides * _clearance(bends, axes, box)), *box)
    cusps = np.flatnonzero((sides == 0) & (bends.steps <= np.spacing(np.abs(centres))))
    for part in blocks(len(cusps), 1, 256):
        rows = cusps[part]
        points[rows] = _tips(inputs, bends.take(rows), axes[rows], box)
    return points


def _tips(inputs: Inputs, bends: Bends, axes: Array, box: Array) -> Array:
    """Of the floats round each cusp, the one at which the inputs are farthest from what they are on its flanks.

    A cube root climbs by 1e-5 within one float, and few floats are right on an oblique line.
    """
    across, along = (np.arange(-count, count + 1) for count in _NEARBY_FLOATS)
    along = along[np.argsort(np.abs(along), kind="stable")]
    is_across = np.eye(box.shape[1], dtype=bool)[axes]
    is_inside = (bends.points > box[0]) & (bends.points < box[1])
    offsets = np.where(is_across[:, None], np.tile(across, len(along))[:, None], np.repeat(along, len(across))[:, None])
    trials = np.clip(bends.points[:, None] + offsets * (is_inside * np.spacing(bends.points))[:, None], *box)
    values = inputs(trials.reshape(-1, box.shape[1])).reshape(*trials.shape[:2], -1)
    flanks = _across(inputs, bends, axes, box, [-1, 1]).mean(1, keepdims=True)
    heights = np.abs(values - flanks) @ (1 / (np.abs(flanks).max((0, 1)) + TINY))
    return trials[np.arange(len(trials)), heights.argmax(1)]
