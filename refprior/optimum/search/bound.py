"""The upper bound that a prior gives over the whole range, by the search that suits the experiment."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, evenly
from refprior.optimum.search.atoms import in_support
from refprior.optimum.search.bends import inputs_of
from refprior.optimum.search.box import along_rails, bounded, climb_from_scan, with_creases
from refprior.optimum.search.lattice import Scan
from refprior.optimum.search.line import Peaks, corners, search_line
from refprior.optimum.search.zoom import Aim, Risk
from refprior.optimum.task import Prior, Task

_MOST_STARTS = 5000  # of the climbs, the highest first


class Found(NamedTuple):
    prior: Prior
    peaks: Peaks

    @property
    def gap(self) -> float:
        return self.peaks.ceiling - self.prior.certificate.information


def has_cheap_distances(task: Task) -> bool:
    return not (task.experiment.nuisance or task.study.geometry.laws or task.study.geometry.joints)


def _distinct(task: Task, points: Array, radius: float, most: int) -> Array:
    """Indices of points whose rows are at least ``radius`` apart, favouring the first."""
    geometry = task.study.geometry
    if not has_cheap_distances(task):
        return np.arange(len(points))[:most]
    return geometry.cover(geometry.link.at(points), task.experiment.n, radius, most)


def unlike(task: Task, scan: Scan, radius: float) -> Array:
    """Points that stand for the whole scan, those on its faces first. In a sloppy model they are far fewer."""
    if radius not in scan.covers:
        points = scan.points
        points = points[np.argsort(-(points[:, None] == corners(scan.rulers)).sum((1, 2)), kind="stable")]
        scan.covers[radius] = points[_distinct(task, points, radius, 2000)]
    return scan.covers[radius]


def _best_starts(points: Array) -> Array:
    return np.arange(len(points))[:_MOST_STARTS]


def search(task: Task, scan: Scan, prior: Prior, price: float | None = None, thorough: bool = False) -> Found:
    """The bound over the whole range that this prior's q gives.

    Args:
        task: The problem.
        scan: Where D is first looked at.
        prior: The prior.
        price: Of the cost, if not that of the prior's certificate.
        thorough: For several parameters, only a thorough search gives a bound. The other is a guide to new points.
    """
    risk = task.risk(prior, prior.certificate.price if price is None else price)
    aim = Aim(prior.certificate.information, task.tol)
    # D has a feature for each point in use, however close together they are: the searches look at them too.
    used = prior.points[in_support(prior)]
    if task.experiment.sampled and task.study.geometry.has_moving_support:
        return Found(prior, _on_the_scan(risk, scan))
    if len(scan.axes) == 1:
        return Found(prior, _on_a_line(task, scan, risk, used, aim))
    if task.experiment.sampled:
        return Found(prior, _on_draws(task, scan, risk, used, aim, thorough))
    return Found(prior, _in_a_box(task, scan, risk, used, aim, thorough))


def _on_the_scan(risk: Risk, scan: Scan) -> Peaks:
    """Only the points that were drawn from have rows. A grid of spacing h loses about h² / 16 on each axis."""
    values = risk(scan.points)
    steps = [np.diff(ruler.position(x)).max() for ruler, x in zip(scan.rulers, scan.axes, strict=True)]
    return Peaks(scan.points, values, values.max() + np.square(steps).sum() / 10, (scan.points, values))


def _on_a_line(task: Task, scan: Scan, risk: Risk, used: Array, aim: Aim) -> Peaks:
    ruler, ragged = scan.rulers[0], task.study.geometry.has_moving_support
    pairs, middles = scan.between(used)
    crowded = np.diff(scan.arcs(used)[pairs, 0])[:, 0] < 1.8 * scan.spacing
    extra = [used[pairs[crowded]], middles[crowded]] if task.experiment.banded else [used, middles]
    # On ragged values the search takes a peak to be concave, which a cusp is not: its tip has to be given.
    landmarks = np.append(ruler.landmarks, scan.creases(task).points) if ragged else ruler.landmarks
    x = np.unique(np.concatenate([scan.axes[0], landmarks, *(points.ravel() for points in extra)]))
    distinct = np.append(np.diff(x) > 1e-7 * ruler.unit(x[:-1]), True) | np.isin(x, landmarks)
    return search_line(risk, x[distinct], aim.level, aim.tol, ragged)


def _on_draws(task: Task, scan: Scan, risk: Risk, used: Array, aim: Aim, thorough: bool) -> Peaks:
    """Each value of D is dear, so only unlike points are climbed from."""
    starts = used
    if len(scan.axes) > 2 and has_cheap_distances(task):
        starts = np.vstack([used, unlike(task, scan, 0.35)])
        scan = replace(scan, axes=[evenly(axis, 3) for axis in scan.axes])
    distinct = partial(_distinct, task, radius=0.5, most=160)
    return _estimated(climb_from_scan(risk, scan, starts, aim, thorough, distinct), aim)


def _in_a_box(task: Task, scan: Scan, risk: Risk, used: Array, aim: Aim, thorough: bool) -> Peaks:
    starts = np.vstack([used, scan.between(used)[1]]) if thorough else used
    peaks = climb_from_scan(risk, scan, starts, aim, thorough, _best_starts)
    if len(scan.axes) == 2:
        along = scan.creases(task).peaks(risk, aim, thorough)
    else:
        along = along_rails(risk, scan, inputs_of(task, used[0]), peaks, aim)
    if thorough and not task.study.geometry.has_moving_support:
        return bounded(risk, scan, peaks, along, aim)
    return _estimated(with_creases(peaks, along), aim)


def _estimated(peaks: Peaks, aim: Aim) -> Peaks:
    """Add to the ceiling what a climb to the level may still expect to gain when it stops."""
    return peaks._replace(ceiling=peaks.ceiling + float(aim.allowance(np.array(aim.level))))
