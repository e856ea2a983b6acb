"""An optimum that has met its tolerance, put on as few points as its bound allows."""

import numpy as np

from refprior.arrays import Array
from refprior.optimum.search.atoms import can_slide, has_smooth_middle, merged, merged_where_isolated, slid
from refprior.optimum.search.bound import Found, search
from refprior.optimum.search.faint import with_faint_points
from refprior.optimum.search.lattice import Scan
from refprior.optimum.task import Prior, Task

_LEAST_SLIDE = 0.01  # standard errors: points that were merged from closer than this are in place already
_FAINT_ROUNDS = 12  # under a cost, an atom too faint to slide is placed by adding the peak of D, round by round
_MOST_SETBACKS = 3  # rounds that do not halve the gap, as when one faint atom's move unsettles the next
_NEAR_THE_GOAL = 10  # times the goal: a gap that has not come this near is given up at its first setback


def tidied(task: Task, scan: Scan, found: Found, goal: float, slid_already: bool) -> Found:
    """The same optimum on fewer points, as far as the bound survives it.

    Args:
        task: the problem.
        scan: where D is looked at.
        found: a prior whose gap is within ``goal``.
        goal: the gap to keep to.
        slid_already: whether its points have been merged and moved to their best places.
    """
    sliding = not slid_already and can_slide(task, found.prior)
    smooth = has_smooth_middle(found.prior)
    radii = [0.02] if slid_already else _radii(task.tol, smooth, sliding)
    tried = {len(found.prior.weights)}
    for radius in radii:
        if smooth:
            least = 1e-3 if radius > radii[-1] else 1e-10
            points, weights = merged_where_isolated(found.prior, scan.rulers[0], radius, least)
        else:
            points, weights = merged(task, found.prior, scan.rulers, radius)
        if len(points) in tried:
            continue
        tried.add(len(points))
        if sliding and radius > _LEAST_SLIDE:
            price = found.prior.certificate.price
            points, weights, *_ = slid(task, points, weights, scan.rulers, price, goal / 100, smooth)
        if tidy := _certified(task, scan, found.prior, points, weights, goal):
            return tidy
    return found


def _radii(tol: float, smooth: bool, sliding: bool) -> list[float]:
    """The distances, in standard errors, within which to try merging points, the boldest first."""
    if smooth and sliding:
        return [0.15, 0.02, 1e-3]
    if smooth:  # merging across a distance d loses about d⁴
        return [factor * tol**0.25 for factor in (0.5, 0.1, 1e-3)]
    return [0.6, 0.2, 0.02, 1e-5] if sliding or tol > 1e-7 else [0.02, 1e-5]


def _certified(task: Task, scan: Scan, before: Prior, points: Array, weights: Array, goal: float) -> Found | None:
    """The best prior on these points, if it is as good as the one ``before`` and its gap is within the goal."""
    points, weights = with_faint_points(task, before, points, weights)
    excess = task.study.excess(points)
    if excess is not None and excess.min() > 0:
        return None
    gap, setbacks = np.inf, 0
    for _ in range(_FAINT_ROUNDS if before.certificate.price else 1):
        prior = task.weigh(points, weights, goal / 10)
        if prior.certificate.information <= before.certificate.information - goal:
            return None
        tidy = search(task, scan, prior, thorough=True)
        if tidy.gap <= goal:
            return tidy
        setbacks += tidy.gap > gap / 2
        if setbacks > _MOST_SETBACKS * (min(gap, tidy.gap) < _NEAR_THE_GOAL * goal):
            return None
        gap = min(gap, tidy.gap)
        peaks = tidy.peaks.points[tidy.peaks.values > prior.certificate.upper_bound + goal / 2]
        points, weights = np.vstack([points, peaks]), np.pad(prior.weights, (0, len(peaks)))
    return None
