"""The self-refining grid: solve, search D over the whole range, add the points where it is too high, repeat."""

from functools import partial
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, evenly, product
from refprior.optimum.atoms import in_support, merged, merged_where_isolated, slid
from refprior.optimum.scan import Scan, nearest
from refprior.optimum.search import Peaks, corners, search_box, search_line
from refprior.optimum.task import Prior, Task
from refprior.solvers.newton import Newton

_RESOLVABLE_LENGTH = 60  # past this many standard errors, inner atoms are not determined


class Found(NamedTuple):
    prior: Prior
    peaks: Peaks

    @property
    def gap(self) -> float:
        return self.peaks.ceiling - self.prior.certificate.information


def _has_cheap_distances(task: Task) -> bool:
    return not (task.experiment.nuisance or task.study.geometry.laws or task.study.geometry.joints)


def _distinct(task: Task, points: Array, radius: float, most: int) -> Array:
    """Indices of points whose rows are at least ``radius`` apart, favouring the first."""
    geometry = task.study.geometry
    if not _has_cheap_distances(task):
        return np.arange(len(points))[:most]
    return geometry.cover(geometry.link.at(points), task.experiment.n, radius, most)


def _unlike(task: Task, scan: Scan, radius: float) -> Array:
    """Points that stand for the whole scan, those on its faces first. In a sloppy model they are far fewer."""
    if radius not in scan.covers:
        points = scan.points
        points = points[np.argsort(-(points[:, None] == corners(scan.rulers)).sum((1, 2)), kind="stable")]
        scan.covers[radius] = points[_distinct(task, points, radius, 2000)]
    return scan.covers[radius]


def _first_5000(points: Array) -> Array:
    return np.arange(len(points))[:5000]


def search(task: Task, scan: Scan, prior: Prior, price: float | None = None, thorough: bool = False) -> Found:
    """The bound over the whole range that this prior's q gives."""
    level = prior.certificate.information
    risk = task.risk(prior, prior.certificate.price if price is None else price)
    if task.experiment.sampled and task.study.geometry.has_moving_support:
        # Only the points that were drawn from have rows. A grid of spacing h loses about h² / 16 on each axis.
        values, steps = (
            risk(scan.points),
            [np.diff(r.position(x)).max() for r, x in zip(scan.rulers, scan.axes, strict=True)],
        )
        return Found(
            prior, Peaks(scan.points, values, values.max() + np.square(steps).sum() / 10, (scan.points, values))
        )
    # D has a feature for each point in use, however close together they are: look at and between them too.
    used = prior.points[in_support(prior)]
    pairs, middles = scan.between(used)
    if len(scan.axes) > 1:
        axes, starts = scan.axes, np.vstack([used, middles]) if thorough and not task.experiment.sampled else used
        if not task.experiment.sampled:
            return Found(prior, search_box(risk, axes, scan.rulers, starts, level, task.tol, thorough, _first_5000))
        if len(axes) > 2 and _has_cheap_distances(task):
            axes, starts = [evenly(axis, 3) for axis in axes], np.vstack([used, _unlike(task, scan, 0.35)])
        distinct = partial(_distinct, task, radius=0.5, most=160)
        return Found(prior, search_box(risk, axes, scan.rulers, starts, level, task.tol, thorough, distinct))
    crowded = np.diff(scan.arcs(used)[pairs, 0])[:, 0] < 1.8 * scan.spacing
    extra = [used[pairs[crowded]], middles[crowded]] if task.experiment.banded else [used, middles]
    x = np.unique(np.concatenate([scan.axes[0], *(points.ravel() for points in extra)]))
    distinct = np.append(np.diff(x) > 1e-7 * scan.rulers[0].unit(x[:-1]), True) | np.isin(x, scan.rulers[0].landmarks)
    return Found(prior, search_line(risk, x[distinct], level, task.tol, task.study.geometry.has_moving_support))


def _base(task: Task, scan: Scan) -> Array:
    """The first grid, with about two points a standard error on a line; and no two rows alike."""
    if task.experiment.sampled and task.study.geometry.has_moving_support:
        return scan.points
    if len(scan.axes) > 1:
        if (len(scan.axes) > 2 or task.experiment.sampled) and _has_cheap_distances(task):
            return _unlike(task, scan, 0.7)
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


def _can_slide(task: Task, prior: Prior) -> bool:
    experiment = task.experiment
    if experiment.geometry.has_moving_support or experiment.sampled or experiment.banded or task.study.hellinger:
        return False
    unknowns = in_support(prior).sum() * (prior.points.shape[1] + 1) / 2
    columns = len(prior.channel.curvature_columns()[0])
    return bool(unknowns**2 * (columns + unknowns) < 1e11 and 8 * 20 * unknowns * columns < task.study.memory)


def has_smooth_middle(prior: Prior) -> bool:
    """On a line the capacity is about log(length / 4)."""
    return prior.points.shape[1] == 1 and prior.certificate.information > np.log(_RESOLVABLE_LENGTH / 4)


def refine(task: Task, scan: Scan, earlier: tuple[Array, Array] | None = None) -> Found:
    """A prior whose gap over the whole range is within the tolerance, or the best that was reached.

    Merging neighbours and sliding the atoms mostly ends the work in a round or two. Where it does not gain,
    plain rounds, which always do, take over for a while.
    """
    goal, share = 0.8 * task.tol, 1e-3 if isinstance(task.study.solver, Newton) else 0.03
    extremes = scan.points[:0]
    base = (
        extremes if earlier and len(scan.axes) > 1 and not task.study.geometry.has_moving_support else _base(task, scan)
    )
    if (excess := task.study.excess(scan.points)) is not None:
        extremes = scan.points[[excess.argmin(), excess.argmax()]]
    points, start = _joined(*(earlier or (base[:0], np.zeros(0))), base, extremes)
    kept = np.vstack([base, extremes]) if len(scan.axes) == 1 else extremes
    best, least, radius, stalled, pause, setbacks = None, np.inf, 0.6, 0, 0, 0
    while stalled < 10:
        asked = max(goal / (100 if task.experiment.sampled and share < 0.01 else 4), min(least, 1e-3) * share)
        weighed = task.weigh(points, start if start.any() else None, asked)
        atoms = None
        if radius > 0.01 and not pause and not has_smooth_middle(weighed) and _can_slide(task, weighed):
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
        if found.gap <= goal and len(scan.axes) > 1 and not task.experiment.sampled:
            found = search(task, scan, found.prior, thorough=True)
        task.report(found.gap)
        if task.experiment.sampled and task.study.geometry.has_moving_support:
            return found
        if found.gap <= goal:
            return _tidied(task, scan, found, goal, bool(atoms))
        stalled = 0 if found.gap < 0.8 * least else stalled + (1 if weighed.certificate.gap <= asked else 4)
        if found.gap < least:
            best, least = found, found.gap
        prior = found.prior
        useful = in_support(prior, task.tol / 10)
        if not task.experiment.sampled:
            useful |= prior.certificate.scores > prior.certificate.information - found.gap / 10
        points, start = _joined(prior.points[useful], prior.weights[useful], kept, _new_points(task, scan, found))
    return best or found


def _atoms(task: Task, scan: Scan, prior: Prior, radius: float, goal: float) -> Prior | None:
    """The prior merged and slid, if that has cost it no information."""
    atoms = slid(task, *merged(task, prior, scan.rulers, radius), scan.rulers, prior.certificate.price, goal)
    excess = task.study.excess(atoms.points)
    if excess is not None and excess.min() > 0:
        return None
    if atoms.certificate.gap > goal or (excess is not None and atoms.weights @ excess > 0):
        atoms = task.weigh(atoms.points, atoms.weights, goal)
    return atoms if atoms.certificate.information > prior.certificate.information - max(goal / 10, 1e-13) else None


def _tidied(task: Task, scan: Scan, found: Found, goal: float, slid_already: bool) -> Found:
    """The same optimum on fewer points, as far as the bound survives it."""
    sliding = not slid_already and _can_slide(task, found.prior)
    smooth = has_smooth_middle(found.prior)
    if slid_already:
        radii = [0.02]
    elif smooth:
        radii = [0.15, 0.02, 1e-3] if sliding else [factor * task.tol**0.25 for factor in (0.5, 0.1, 1e-3)]
    else:
        radii = [0.6, 0.2, 0.02, 1e-5] if sliding or task.tol > 1e-7 else [0.02, 1e-5]
    count = len(found.prior.weights)
    for radius in radii:
        if smooth:
            points, weights = merged_where_isolated(
                found.prior, scan.rulers[0], radius, 1e-3 if radius > radii[-1] else 1e-10
            )
        else:
            points, weights = merged(task, found.prior, scan.rulers, radius)
        if len(points) in (count, len(found.prior.weights)):
            continue
        count = len(points)
        if sliding and radius > 0.01:
            price = found.prior.certificate.price
            points, weights, *_ = slid(task, points, weights, scan.rulers, price, goal / 100, smooth)
        if (excess := task.study.excess(points)) is not None and excess.min() > 0:
            continue
        prior = task.weigh(points, weights, goal / 10)
        if prior.certificate.information > found.prior.certificate.information - goal:
            tidy = search(task, scan, prior, thorough=True)
            if tidy.gap <= goal:
                return tidy
    return found
