"""The far points of a prior under a cost, which add no information that counts and yet hold its bound.

Weights fall as exp(-price · cost). However light, far points alone make the far outcomes possible, and without
them D would outgrow the cost there.
"""

import numpy as np

from refprior.arrays import Array
from refprior.optimum.task import Prior, Task

FAINT = 1e-6  # of the largest weight: a lighter point adds too little information for its place to be known


def holds_bound(prior: Prior) -> Array:
    """Which points supply more of q, among the outcomes of their own row, than their D falls short of the bound.

    That share is about weight · exp(D). At the optimum either it or the shortfall is 0.
    """
    certificate = prior.certificate
    if not certificate.price:
        return np.zeros(len(prior.weights), dtype=bool)
    with np.errstate(divide="ignore"):
        log_shares = np.log(prior.weights) + prior.channel.divergences(certificate.marginal)
    return np.exp(np.minimum(log_shares, 0)) > certificate.upper_bound - certificate.scores + FAINT


def with_faint_points(task: Task, before: Prior, points: Array, weights: Array) -> tuple[Array, Array]:
    """Points and weights that were made from the prior ``before``, with those of its faint points that they need."""
    if not before.certificate.price:
        return points, weights
    is_faint = before.weights < FAINT * before.weights.max()
    faint, faint_weights = before.points[is_faint], before.weights[is_faint]
    risk = task.risk(task.assess(points, weights), before.certificate.price)
    needed = risk(faint) > risk(points).max()
    weights = np.append(weights, faint_weights[needed])
    return np.vstack([points, faint[needed]]), weights / weights.sum()
