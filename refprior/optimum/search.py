"""Finding the maxima of D over the whole range: a scan, then a polish of each peak that could matter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, product
from refprior.model.scan import Ruler
from refprior.quadrature.stencil import Stencil

Risk = Callable[[Array], Array]


class Peaks(NamedTuple):
    points: Array
    values: Array
    ceiling: float  # the highest value, plus what further polishing might still have added
    curve: tuple[Array, Array]  # every point that was looked at, and its value


def units(rulers: list[Ruler], points: Array) -> Array:
    return np.column_stack([ruler.unit(x) for ruler, x in zip(rulers, points.T, strict=True)])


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
        ratio = np.minimum(width / np.where(beyond == near, width, np.abs(x[near] - x[beyond])), 1e6)
        rise = values[near] + (2 - ragged) * (values[near] - values[beyond]) * ratio - higher
        rises.append(np.where(ragged & (beyond == near), np.inf, rise))
    rise = np.minimum(*rises) if ragged else np.maximum(*rises)
    # At a plateau's edge chords say nothing, but a higher step may hide in the interval.
    repeats = (np.pad(values, 3, constant_values=np.nan)[i[:, None] + np.arange(8)] == higher[:, None]).sum(1)
    rise = np.where(repeats > 2, np.abs(values[i + 1] - values[i]), np.maximum(rise, 0))
    return higher + np.where(np.nextafter(x[i], np.inf) < x[i + 1], rise, 0)


def search_box(
    risk: Risk,
    axes: list[Array],
    rulers: list[Ruler],
    starts: Array,
    level: float,
    tol: float,
    thorough: bool,
    distinct: Callable[[Array], Array],
) -> Peaks:
    """Climb from ``starts`` and from the scan's maxima; ``distinct`` picks among those, best first.

    Along a ridge, the scan's maxima only show where the grid comes closest to it. A ``thorough`` search starts
    from every point that is a maximum along any one axis.
    """
    grid = product(axes)
    scanned = risk(grid)
    table = (scanned + 1e-14 * np.random.default_rng(0).random(len(grid))).reshape([len(axis) for axis in axes])
    crests = np.zeros(table.shape, dtype=int)
    for k, axis in enumerate(axes):
        index = np.arange(len(axis))
        crests += (table >= table.take(index - 1 + (index == 0), k)) & (table >= table.take(index + 1, k, mode="clip"))
    found = np.flatnonzero(crests >= (max(len(axes) - 1, 1) if thorough else len(axes)))
    points, values = np.vstack([starts, grid[found]]), np.append(risk(starts), scanned[found])
    order = np.argsort(-values)
    order = order[distinct(points[order])]
    points, values = _climb(risk, rulers, points[order], values[order], level, tol)
    return Peaks(points, values, float(values.max() + tol / 20), (grid, scanned))


def _climb(
    risk: Risk, rulers: list[Ruler], points: Array, values: Array, level: float, tol: float
) -> tuple[Array, Array]:
    """Newton's method in a trust region from every point at once; a better stencil point is taken too."""
    low, high = corners(rulers)
    radius, active = np.full(len(points), 0.5), np.arange(len(points))
    for _ in range(30):
        centres, unit = points[active], units(rulers, points[active])
        stencil = Stencil.around(centres, unit, np.clip(radius[active, None] / 20, 1e-4, 0.02), low, high)
        near = risk(stencil.flat).reshape(len(active), -1)
        gradient, hessian = stencil.derivatives(values[active], near)
        curvature, frame = np.linalg.eigh(hessian)
        slope = np.einsum("pij,pi->pj", frame, gradient)
        moves = slope / np.maximum(-curvature, np.abs(slope) / radius[active, None] + 1e-300)
        promised = (moves * (slope + curvature * moves / 2)).sum(1)
        trials = np.clip(centres + np.einsum("pij,pj->pi", frame, moves) * stencil.free * unit, low, high)
        tried = risk(trials)
        held = tried - values[active] > 0.2 * promised
        options, choices = (
            np.column_stack([values[active], tried, near]),
            np.hstack([centres[:, None], trials[:, None], stencil.points]),
        )
        best, rows = options.argmax(1), np.arange(len(active))
        gain = options[rows, best] - values[active]
        points[active], values[active] = choices[rows, best], options[rows, best]
        length = np.abs(moves).max(1)
        at_limit = length > 0.99 * radius[active]
        radius[active] = np.where(
            held | (best > 1) & (length == 0),
            np.minimum(radius[active] * (1 + at_limit), 2),
            np.maximum(length, radius[active] / 4) / 3,
        )
        enough = np.maximum(tol / 20, 0.05 * np.abs(values[active] - level))
        # A gain that the trust region or the stencil's size has cut short says nothing of what is left.
        expected = np.maximum(promised, gain) * np.where(best > 1, 30, np.where(at_limit, 4, 1))
        active = active[(expected > enough) & (radius[active] > 1e-5)]
        if not len(active):
            break
    return points, values
