"""The upper bound that a prior gives over the whole range, by the search that suits the experiment."""

from functools import partial
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, evenly
from refprior.optimum.atoms import in_support
from refprior.optimum.scan import Scan
from refprior.optimum.search import Peaks, corners, search_box, search_line
from refprior.optimum.task import Prior, Task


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
        if len(axes) > 2 and has_cheap_distances(task):
            axes, starts = [evenly(axis, 3) for axis in axes], np.vstack([used, unlike(task, scan, 0.35)])
        distinct = partial(_distinct, task, radius=0.5, most=160)
        return Found(prior, search_box(risk, axes, scan.rulers, starts, level, task.tol, thorough, distinct))
    crowded = np.diff(scan.arcs(used)[pairs, 0])[:, 0] < 1.8 * scan.spacing
    extra = [used[pairs[crowded]], middles[crowded]] if task.experiment.banded else [used, middles]
    x = np.unique(np.concatenate([scan.axes[0], *(points.ravel() for points in extra)]))
    distinct = np.append(np.diff(x) > 1e-7 * scan.rulers[0].unit(x[:-1]), True) | np.isin(x, scan.rulers[0].landmarks)
    return Found(prior, search_line(risk, x[distinct], level, task.tol, task.study.geometry.has_moving_support))
