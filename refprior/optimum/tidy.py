"""An optimum that has met its tolerance, put on as few points as its bound allows."""

from refprior.optimum.atoms import can_slide, has_smooth_middle, merged, merged_where_isolated, slid
from refprior.optimum.bound import Found, search
from refprior.optimum.scan import Scan
from refprior.optimum.task import Task


def tidied(task: Task, scan: Scan, found: Found, goal: float, slid_already: bool) -> Found:
    """The same optimum on fewer points, as far as the bound survives it."""
    sliding = not slid_already and can_slide(task, found.prior)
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
