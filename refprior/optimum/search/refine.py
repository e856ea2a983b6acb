"""The self-refining grid: solve, search D over the whole range, add the points where it is too high, repeat."""

import numpy as np

from refprior.arrays import Array, product
from refprior.optimum.search.atoms import can_slide, has_smooth_middle, in_support, merged, slid
from refprior.optimum.search.bound import Found, has_cheap_distances, search, unlike
from refprior.optimum.search.faint import holds_bound, with_faint_points
from refprior.optimum.search.lattice import Scan, nearest
from refprior.optimum.search.line import corners
from refprior.optimum.search.tidy import tidied
from refprior.optimum.task import Prior, Task
from refprior.solvers.newton import Newton


def _base(task: Task, scan: Scan) -> Array:
    """The first grid, with about two points a standard error on a line; and no two rows alike."""
    if task.experiment.sampled and task.study.geometry.has_moving_support:
        return scan.points
    if len(scan.axes) > 1:
        if (len(scan.axes) > 2 or task.experiment.sampled) and has_cheap_distances(task):
            return unlike(task, scan, 0.7)
        return product([np.append(axis[:-1:2], axis[-1]) for axis in scan.axes])
    points = scan.rulers[0].spaced(0.5, least=33)[:, None]
    position = task.experiment.position(points)
    if position is None or np.ptp(position) > 0.9 * scan.rulers[0].length or task.study.budget is not None:
        return points
    bins = np.round((position - position.min()) / max(min(np.ptp(position) / 32, 0.35), 1e-300))
    return points[np.union1d(np.unique(bins, return_index=True)[1], [position.argmin(), position.argmax()])]


def _new_points(task: Task, scan: Scan, found: Found) -> Array:
    """The peaks that are too high, and points on the line from each to the nearest point in use."""
    level, (points, values, *_) = found.prior.certificate.information, found.peaks
    order = np.argsort(-values)
    order = order[values[order] > max(level + task.tol / 4, found.prior.certificate.upper_bound + task.tol / 10)]
    position = task.experiment.position(points[order])
    cells = np.round(
        (scan.arcs(points[order]) if position is None or task.study.budget is not None else position[:, None]) / 0.05
    )
    if task.experiment.moving and len(scan.axes) == 1:
        cells = points[order]
    peaks = points[order[np.unique(cells, axis=0, return_index=True)[1]]]
    used = found.prior.points[in_support(found.prior)]
    here, there = scan.arcs(peaks), scan.arcs(used)
    if len(scan.axes) == 1:
        sort = np.argsort(there[:, 0])
        closest = sort[np.round(np.interp(here[:, 0], there[sort, 0], np.arange(len(sort)))).astype(int)]
        fractions = np.array([-0.5, 0.5, 1.5, 2.5] if not task.experiment.moving else [])
    else:
        closest = nearest(here, there)
        fractions = np.array([0.5])
    close = np.abs(here - there[closest]).max(1, initial=0) < 0.6
    origin = used[closest[close]]
    between = origin + fractions[:, None, None] * (peaks[close] - origin)
    return np.vstack([peaks, np.clip(between.reshape(-1, peaks.shape[1]), *corners(scan.rulers))])


def _joined(points: Array, weights: Array, *others: Array) -> tuple[Array, Array]:
    """Distinct points, sorted, with the weights of those that had any."""
    everything = np.vstack([points, *others])
    order = np.lexsort(everything.T[::-1])
    starts = np.flatnonzero(np.append(True, np.diff(everything[order], axis=0).any(1)))
    return everything[order[starts]], np.add.reduceat(np.pad(weights, (0, len(order) - len(weights)))[order], starts)


def refine(task: Task, scan: Scan, earlier: tuple[Array, Array] | None = None) -> Found:
    """A prior whose gap over the whole range is within the tolerance, or the best that was reached.

    Merging neighbours and sliding the atoms mostly ends the work in a round or two. Where it does not gain,
    plain rounds, which always do, take over for a while.
    """
    goal, share = 0.8 * task.tol, 1e-3 if isinstance(task.study.solver, Newton) else 0.03
    extremes = scan.points[:0]
    needs_base = len(scan.axes) == 1 or task.study.geometry.has_moving_support or task.study.cost is not None
    base = _base(task, scan) if needs_base or not earlier else extremes
    if (excess := task.study.excess(scan.points)) is not None:
        extremes = scan.points[[excess.argmin(), excess.argmax()]]
    points, start = _joined(*(earlier or (base[:0], np.zeros(0))), base, extremes)
    kept = np.vstack([base, extremes]) if len(scan.axes) == 1 or excess is not None else extremes
    best, least, radius, stalled, pause, setbacks = None, np.inf, 0.6, 0, 0, 0
    confirms = len(scan.axes) > 1 and not task.experiment.sampled
    while stalled < 10:
        asked = max(goal / (100 if task.experiment.sampled and share < 0.01 else 4), min(least, 1e-3) * share)
        weighed = task.weigh(points, start if start.any() else None, asked)
        atoms = None
        if radius > 0.01 and not pause and not has_smooth_middle(weighed) and can_slide(task, weighed):
            atoms = _atoms(
                task,
                scan,
                weighed,
                radius,
                goal / 100 if len(scan.axes) == 1 else max(goal / 100, asked / 10 * (len(points) > 300)),
            )
            radius /= 1 if atoms else 2
        found, pause = search(task, scan, atoms or weighed), max(pause - 1, 0)
        if atoms and found.gap > max(least / 2, goal):
            setbacks += 1
            pause, radius = (1, radius) if setbacks % 3 else (2, radius / 2)
        if atoms and found.gap > max(0.05, 30 * least):
            atoms, radius, found = None, radius / 2, search(task, scan, weighed)
        if found.gap <= goal and confirms:
            found = search(task, scan, found.prior, thorough=True)
        task.report(found.gap)
        if task.experiment.sampled and task.study.geometry.has_moving_support:
            return found
        if found.gap <= goal:
            return tidied(task, scan, found, goal, bool(atoms))
        stalled = 0 if found.gap < 0.8 * least else stalled + (1 if weighed.certificate.gap <= asked else 4)
        if found.gap < least:
            best, least = found, found.gap
        prior = found.prior
        useful = in_support(prior, task.tol / 10) | holds_bound(prior)
        if not task.experiment.sampled:
            useful |= prior.certificate.scores > prior.certificate.information - found.gap / 10
        points, start = _joined(prior.points[useful], prior.weights[useful], kept, _new_points(task, scan, found))
    found = best or found
    return search(task, scan, found.prior, thorough=True) if confirms else found


def _atoms(task: Task, scan: Scan, prior: Prior, radius: float, goal: float) -> Prior | None:
    """The prior merged and slid, if that has cost it no information."""
    atoms = slid(task, *merged(task, prior, scan.rulers, radius), scan.rulers, prior.certificate.price, goal)
    points, weights = with_faint_points(task, prior, atoms.points, atoms.weights)
    if len(points) > len(atoms.points):
        atoms = task.assess(points, weights)
    excess = task.study.excess(atoms.points)
    if excess is not None and excess.min() > 0:
        return None
    if atoms.certificate.gap > goal or (excess is not None and atoms.weights @ excess > 0):
        atoms = task.weigh(atoms.points, atoms.weights, goal)
    return atoms if atoms.certificate.information > prior.certificate.information - max(goal / 10, 1e-13) else None
