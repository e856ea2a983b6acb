"""Finding the maxima of D along a line: a scan, then a polish of each peak that could matter."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.optimum.search.zoom import Risk
from refprior.probing.rulers import Ruler

_PAST_A_JUMP = 0.2  # standard errors along a ruler, which from either side of a jump reach the stretch beside it
_COLLAPSED = 1e-6  # a unit this much shorter than its neighbour's measures a jump


class Peaks(NamedTuple):
    points: Array
    values: Array
    ceiling: float  # the highest value, plus what further polishing might still have added
    curve: tuple[Array, Array]  # every point that was looked at, and its value


def units(rulers: list[Ruler], points: Array) -> Array:
    """The change of each coordinate that makes about one standard error at each point."""
    if len(rulers) == 1:
        return rulers[0].unit(points[:, 0])[:, None]
    return np.column_stack([_unit_beside_jumps(ruler, x) for ruler, x in zip(rulers, points.T, strict=True)])


def _unit_beside_jumps(ruler: Ruler, x: Array) -> Array:
    """A ruler has a jump wherever any line along its axis has one, and most points with that x are far from it."""
    unit = ruler.unit(x)
    suspect = np.flatnonzero(unit < _COLLAPSED * np.ptp(ruler.ends))
    if len(suspect):
        beside = ruler.point(ruler.position(x[suspect]) + np.array([[-_PAST_A_JUMP], [_PAST_A_JUMP]]))
        wider = ruler.unit(beside).max(0)
        unit[suspect] = np.where(unit[suspect] < _COLLAPSED * wider, wider, unit[suspect])
    return unit


def corners(rulers: list[Ruler]) -> Array:
    """The box's low ends and its high ends."""
    return np.array([ruler.ends for ruler in rulers]).T


def search_line(risk: Risk, x: Array, level: float, tol: float, ragged: bool) -> Peaks:
    """Subdivide round each local maximum until it cannot pass ``level``, or is known well enough.

    This needs no derivative, so kinks, plateaus and jumps of the link are as safe as smooth peaks. A
    ``ragged`` risk gives values that are each too high, by varying amounts.
    """
    values, most = risk(x[:, None]), 20 * len(x) + 50_000
    for _ in range(60):
        padded = np.concatenate([[-np.inf], values, [-np.inf]])
        left, right = padded[:-2], padded[2:]
        peaks = np.flatnonzero((values >= left) & (values >= right) & ((values > left) | (values > right)))
        intervals = np.concatenate([peaks - 1, peaks])
        owners = np.tile(values[peaks], 2)
        inside = (intervals >= 0) & (intervals < len(x) - 1)
        intervals, owners = intervals[inside], owners[inside]
        fresh = _unrepeated(values[intervals] + 1j * values[intervals + 1])
        intervals, owners = intervals[fresh], owners[fresh]
        ceilings = _ceilings(x, values, intervals, ragged)
        wanted = ceilings > np.maximum(level, owners + np.maximum(tol / 20, 0.02 * (owners - level)))
        rough = np.unique(intervals[wanted])
        parts = 8 if len(rough) < 64 else 4
        new = np.setdiff1d(
            x[rough, None] + (x[rough + 1] - x[rough])[:, None] * np.arange(1, parts) / parts, x[[*rough, *(rough + 1)]]
        )
        if not len(new) or len(x) > most:
            break
        places = x.searchsorted(new)
        x, values = np.insert(x, places, new), np.insert(values, places, risk(new[:, None]))
    return Peaks(
        x[peaks, None], values[peaks], float(max(values.max(), ceilings.max(initial=-np.inf))), (x[:, None], values)
    )


def _unrepeated(steps: Array) -> Array:
    """All but the further copies of a step that recurs to the last bit: a link that flickers between two floats."""
    order = np.argsort(steps, kind="stable")
    return order[np.arange(len(order)) - steps[order].searchsorted(steps[order]) < 16]


def _ceilings(x: Array, values: Array, intervals: Array, ragged: bool) -> Array:
    """The most that D may reach in each interval, from the chords on either side of it.

    The flanks of a cusp are convex, and call for twice the higher chord. On ragged values that would only chase
    their noise: the lower chord bounds a concave peak.
    """
    i, last = intervals, len(x) - 1
    width, higher = x[i + 1] - x[i], np.maximum(values[i], values[i + 1])
    rises = []
    for near, far in ((i, i - 1), (i + 1, i + 2)):
        beyond = np.clip(far, 0, last)
        with np.errstate(over="ignore"):  # beside a jump at 0, neighbours are as close as floats get
            ratio = np.minimum(width / np.where(beyond == near, width, np.abs(x[near] - x[beyond])), 1e6)
        rise = values[near] + (2 - ragged) * (values[near] - values[beyond]) * ratio - higher
        rises.append(np.where(ragged & (beyond == near), np.inf, rise))
    rise = np.minimum(*rises) if ragged else np.maximum(*rises)
    # At a plateau's edge chords say nothing, but a higher step may hide in the interval.
    repeats = (np.pad(values, 3, constant_values=np.nan)[i[:, None] + np.arange(8)] == higher[:, None]).sum(1)
    rise = np.where(repeats > 2, np.abs(values[i + 1] - values[i]), np.maximum(rise, 0))
    return higher + np.where(np.nextafter(x[i], np.inf) < x[i + 1], rise, 0)
