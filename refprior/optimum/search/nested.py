"""Polishing peaks at which D is not smooth, by a search along one axis inside a search along another.

No fixed set of directions can follow an oblique crease uphill, as a step in any of them falls off it. The maximum
across the crease is a function along it, though, and each of the two is a search on a line.
"""

from itertools import combinations

import numpy as np

from refprior.arrays import Array
from refprior.optimum.search.cells import apart, box_of, cell_sides, locally_highest
from refprior.optimum.search.lattice import Scan
from refprior.optimum.search.line import units
from refprior.optimum.search.zoom import CHORDS_TO_TIP, Aim, Risk, Tops, moved, zoom

_FIRST_REACH = 0.02  # standard errors: as far as the climb's stencil, and so as far as a crease can have stopped it
_GROWTH = 6  # of a window at each move, up to a cell of the scan, past which it may hold two peaks
_MOST_MOVES = 40
_RIM = 0.75  # a best point this far towards its window's side may be on a slope that leads out of the window
_MOST_SWEEPS = 4  # over the pairs of axes, for three parameters or more


def polished(risk: Risk, scan: Scan, points: Array, known: Tops, aim: Aim) -> Tops:
    """The local maximum that each point leads to.

    For two parameters its ceiling is that of `zoom`. For more, each plane of two axes is searched in turn, and the
    ceiling is an estimate, which adds what the last turn of them all gained.

    Args:
        risk: D.
        scan: The lattice.
        points: The starts.
        known: Points whose peaks are accounted for. A search that passes close below one of them ends there.
        aim: When to stop.
    """
    tops = Tops.exact(risk, points.copy())
    planes = list(combinations(range(len(scan.axes)), 2))
    active = np.arange(len(points))
    for _ in range(_MOST_SWEEPS):
        if not len(active):
            break
        before = tops.values[active]
        for plane in planes:
            tops.update(active, _followed(risk, scan, tops.take(active), known, plane, aim))
        if len(planes) == 1:
            break
        gain = tops.values[active] - before
        tops.ceilings[active] += gain
        active = active[gain > aim.allowance(before)]
    return tops


def _followed(risk: Risk, scan: Scan, tops: Tops, known: Tops, plane: tuple[int, int], aim: Aim) -> Tops:
    """Search a window round each point, and a wider one round the best point for as long as that is at the rim."""
    lines = [apart(axis) for axis in scan.axes]
    box_low, box_high = box_of(lines)
    active = np.arange(len(tops.points))
    half = _FIRST_REACH * units(scan.rulers, tops.points)
    for _ in range(_MOST_MOVES):
        start = tops.take(active)
        low = np.maximum(start.points - half, box_low)
        high = np.minimum(start.points + half, box_high)
        found = _in_windows(risk, start.points, low, high, plane, aim)
        tops.update(active, found)
        gain = found.values - start.values
        at_rim = (np.abs(found.points - start.points) > _RIM * half).any(1)
        going = at_rim & (gain > _FIRST_REACH * aim.allowance(found.values))
        if going.any():
            everyone = Tops.joined(tops, known)
            going &= locally_highest(lines, everyone.points, everyone.values)[active]
        active = active[going]
        if not len(active):
            return tops
        half = np.minimum(_GROWTH * half[going], cell_sides(lines, tops.points[active]))
    tops.ceilings[active] += CHORDS_TO_TIP * gain[going]  # the last move is a chord on the way to the top
    return tops


def _in_windows(risk: Risk, centres: Array, low: Array, high: Array, plane: tuple[int, int], aim: Aim) -> Tops:
    """The maximum in each window, over the two axes of the plane."""
    inner, outer = plane
    inner_aim = aim._replace(share=1 / CHORDS_TO_TIP)  # or its errors would pass for the chords of the outer search

    def across(windows: Array, outer_places: Array) -> Tops:
        lines = moved(centres[windows], outer, outer_places)

        def on_lines(rows: Array, places: Array) -> Tops:
            return Tops.exact(risk, moved(lines[rows], inner, places))

        return zoom(on_lines, low[windows, inner], high[windows, inner], inner_aim, centres[windows, inner])

    return zoom(across, low[:, outer], high[:, outer], aim, centres[:, outer])
