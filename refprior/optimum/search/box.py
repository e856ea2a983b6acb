"""The maxima of D over a box of several parameters: a scan, climbs from it, and a ceiling for each peak."""

from collections.abc import Callable

import numpy as np

from refprior.arrays import Array, product
from refprior.optimum.search.bends import Inputs
from refprior.optimum.search.cells import apart, locally_highest
from refprior.optimum.search.climb import checked, climbed
from refprior.optimum.search.lattice import Scan
from refprior.optimum.search.line import Peaks, corners, units
from refprior.optimum.search.nested import polished
from refprior.optimum.search.rails import Rails
from refprior.optimum.search.zoom import Aim, Risk, Tops

_TIE_BREAK = 1e-14  # noise that leaves a plateau a few maxima, and not one at every point
_SAME_PEAK = 0.01  # standard errors
_STALLS_WITHIN = 0.05  # standard errors of a crease: a little over the climb's longest stencil
_NEAR_THE_TOP = 10  # tolerances. A crease's peak that is lower cannot hide one at the top that the climbs would miss
_MOST_POLISHED = {2: None, 3: 12, 4: 6}  # peaks, the highest first. Past two parameters the ceiling is an estimate


def climb_from_scan(
    risk: Risk, scan: Scan, starts: Array, aim: Aim, thorough: bool, distinct: Callable[[Array], Array]
) -> Peaks:
    """Climb from the starts and from the scan's maxima. The ceiling is the highest value, and so no bound.

    Args:
        risk: D.
        scan: The lattice.
        starts: More points to climb from.
        aim: When to stop.
        thorough: Whether to start from the scan's ridges too, whose maxima only show where the lattice is closest.
        distinct: Picks among the starts, which it is given best first.
    """
    grid = product(scan.axes)
    scanned = risk(grid)
    found = _crests(scanned.reshape([len(axis) for axis in scan.axes]), thorough)
    points = np.vstack([starts, grid[found]])
    values = np.append(risk(starts), scanned[found])
    order = np.argsort(-values)
    order = order[distinct(points[order])]
    points, values = climbed(risk, scan.rulers, points[order], values[order], aim)
    return Peaks(points, values, float(values.max()), (grid, scanned))


def _crests(table: Array, thorough: bool) -> Array:
    """The flat indices of the points that are maxima along every axis or, if ``thorough``, along all but one."""
    table = table + _TIE_BREAK * np.random.default_rng(0).random(table.shape)
    crests = np.zeros(table.shape, dtype=int)
    for k, size in enumerate(table.shape):
        index = np.arange(size)
        before = table.take(index - 1, k, mode="clip")
        after = table.take(index + 1, k, mode="clip")
        crests += (table >= before) & (table >= after)
    return np.flatnonzero(crests >= table.ndim - thorough)


def along_rails(risk: Risk, scan: Scan, inputs: Inputs, peaks: Peaks, aim: Aim) -> Tops:
    """Where climbs have stalled at a crease, climb on along it. Three parameters have too many crossings to list."""
    points = peaks.points[_one_of_each(scan, peaks.points, peaks.values)]
    unit = units(scan.rulers, points)
    rails, points = Rails.under(inputs, points, unit, corners(scan.rulers), _STALLS_WITHIN)
    starts = Tops.exact(risk, points[rails.rough])
    rows = np.flatnonzero(locally_highest([apart(axis) for axis in scan.axes], starts.points, starts.values))
    if not len(rows):
        return starts
    points, values = climbed(risk, scan.rulers, *starts.take(rows)[:2], aim, rails.take(rails.rough).take(rows))
    starts.update(rows, Tops(points, values, values))
    return starts


def with_creases(peaks: Peaks, along: Tops) -> Peaks:
    """The climbs' peaks, and those along the creases."""
    return _peaks(Tops.joined(Tops(peaks.points, peaks.values, peaks.values), along), peaks)


def bounded(risk: Risk, scan: Scan, peaks: Peaks, along: Tops, aim: Aim) -> Peaks:
    """Give each peak a ceiling: from a quadratic where one is seen to hold, and from nested searches elsewhere.

    Args:
        risk: D.
        scan: The lattice.
        peaks: Where the climbs ended.
        along: The peaks along the creases.
        aim: When to stop.
    """
    rows = _one_of_each(scan, peaks.points, peaks.values)
    points, values = peaks.points[rows], peaks.values[rows]
    promise, misfit = checked(risk, scan.rulers, points, values)
    ceilings = values + promise + misfit
    top = max(values.max(), along.values.max(initial=-np.inf))
    too_high = ceilings > top + aim.allowance(top)
    rough = misfit > np.where(too_high, aim.allowance(top), aim.allowance(values))
    unsettled = too_high & ~rough
    ends = Tops(points, values, np.where(rough | unsettled, values, ceilings))

    # Climbs stall all along a crease. The highest of them leads to its peak.
    stalled = Tops.joined(ends.take(rough), along)
    leading = locally_highest([apart(axis) for axis in scan.axes], stalled.points, stalled.values)[: rough.sum()]
    rivals = along.take(along.values > top - _NEAR_THE_TOP * aim.tol)
    rivals = rivals.take(_one_of_each(scan, rivals.points, rivals.values))
    doubtful = Tops.joined(ends.take(unsettled), ends.take(rough).take(leading), rivals)
    highest = np.argsort(-doubtful.values)[: _MOST_POLISHED[len(scan.axes)]]
    known = Tops.joined(ends.take(~rough & ~unsettled), along)
    doubtful.update(highest, polished(risk, scan, doubtful.points[highest], known, aim))
    return _peaks(Tops.joined(known, doubtful), peaks)


def _one_of_each(scan: Scan, points: Array, values: Array) -> Array:
    """The index of the highest point at each peak."""
    order = np.argsort(-values)
    cells = np.round(scan.arcs(points[order]) / _SAME_PEAK)
    return order[np.unique(cells, axis=0, return_index=True)[1]]


def _peaks(tops: Tops, scanned: Peaks) -> Peaks:
    return Peaks(tops.points, tops.values, float(tops.ceilings.max()), scanned.curve)
