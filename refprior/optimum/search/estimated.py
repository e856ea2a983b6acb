"""The bound on fresh draws, with a margin for the sampling error of D.

The information is a mean of D over the prior, and its standard error can be a fortieth of that of D at one point.
The highest D that was measured could then fall short of the true one by many of the standard errors that a result
states. With the margin, a peak falls short by more than three of them in about one case in 4,000.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from refprior.arrays import TINY, Array, evenly
from refprior.channel.base import Channel
from refprior.optimum.search.bound import Found
from refprior.optimum.task import Prior, Task
from refprior.solvers.problem import Problem, affordable, best_price, certify

if TYPE_CHECKING:
    from refprior.experiment.sampled import Sampled

_OWN_ERRORS = 3.5  # of D's own standard errors: a normal error passes this once in 4,300
_STATED_ERRORS = 3  # of the information's, by which an estimated bound may be passed
_PEAKS = 12  # errors are worked out at this many of the highest peaks, and at as many of the rest
_AIM = 0.7  # of the tolerance: a peak is taken well under it, as its flanks come down less
_ENOUGH = 0.85  # of the tolerance: what the peaks must then be under, for another search to be worth its time
_MOST_NUDGES = 2 * _PEAKS


class _Contenders(NamedTuple):
    """The peaks that may be the highest."""

    channel: Channel  # a row for each point that has weight, then one for each peak
    ceilings: Array


def estimated_bound(check: Task, prior: Prior, search: Callable[[Prior], Found], tol: float) -> Found:
    """The prior, perhaps with a trace of its weight moved, and a bound that allows for the noise of the draws.

    Args:
        check: The task on draws that the prior was not fitted to.
        prior: As assessed on those draws.
        search: Finds the peaks of a prior's D on those draws.
        tol: The gap that is asked for.
    """
    if check.study.hellinger:  # it has no bound
        return search(prior)
    found, contenders = _with_margin(check, search(prior), tol)
    if found.gap <= tol:
        return found
    nudged = _nudged(check, prior, contenders, tol)
    if nudged is None:
        return found
    return min(found, _with_margin(check, search(nudged), tol)[0], key=lambda each: each.gap)


def _with_margin(check: Task, found: Found, tol: float) -> tuple[Found, _Contenders]:
    prior, peaks = found
    order = np.argsort(-peaks.values)
    rest = order[_PEAKS:]
    chosen = np.append(order[:_PEAKS], evenly(rest[peaks.values[rest] > peaks.values.max() - tol], _PEAKS))
    used = prior.weights > 0
    channel = check.experiment.channel(np.vstack([prior.points[used], peaks.points[chosen]]))
    errors = cast("Sampled", check.experiment.outcomes).standard_errors(channel, prior.weights[used])
    margins = np.maximum(_OWN_ERRORS * errors[1:] - _STATED_ERRORS * errors[0], 0)
    polish = peaks.ceiling - peaks.values.max()
    ceilings = peaks.values[chosen] + polish + margins
    highest = ceilings.max()
    if (excess := check.study.excess(np.vstack([peaks.points, prior.points]))) is not None:
        # Any price gives a bound, and a higher one takes the margins off costly peaks. No point that was left out
        # can pass the old ceiling, raised as much as the cheapest point is.
        lines = np.append(ceilings, peaks.ceiling)
        slopes = np.append(excess[chosen], excess.min())
        repriced = lines - best_price(lines, slopes) * slopes
        ceilings, highest = repriced[:-1], repriced.max()
    return Found(prior, peaks._replace(ceiling=float(highest))), _Contenders(channel, ceilings)


def _nudged(check: Task, prior: Prior, contenders: _Contenders, tol: float) -> Prior | None:
    """The prior with more weight under the peaks that are too high, if that should bring the gap within ``tol``.

    Moving ε onto a point lowers D near it by about ε e^D, and raises D elsewhere by ε at most. So a few peaks come
    down for far less than another round of draws costs. The information is biased by ε times the noise of D, which
    is well below its standard error.
    """
    channel = contenders.channel
    used = prior.weights > 0
    count = used.sum()
    weights = np.pad(prior.weights[used], (0, len(contenders.ceilings)))
    marginal = channel.mix(weights)
    offsets = contenders.ceilings - channel.divergences(marginal)[count:] - prior.certificate.information
    for _ in range(_MOST_NUDGES):
        gaps = offsets + channel.divergences(marginal)[count:]
        if gaps.max() <= _ENOUGH * tol:
            return _reweighed(check, prior, weights[:count])
        peak = channel.mix(np.eye(1, len(weights), count + gaps.argmax())[0])
        overlaps = channel.expect(peak / (marginal + TINY))[:count]
        share = (gaps.max() - _AIM * tol) / overlaps.max()
        if not share < tol:
            break
        weights[overlaps.argmax()] += share
        weights /= weights.sum()
        marginal = channel.mix(weights)
    return None


def _reweighed(check: Task, prior: Prior, positive: Array) -> Prior | None:
    """The prior with its positive weights replaced, and tilted back within the budget; None if nothing is under it."""
    weights = prior.weights.copy()
    weights[weights > 0] = positive
    excess = check.study.excess(prior.points)
    if excess is not None and weights @ excess > 0:
        own = excess[weights > 0]
        if own.min() >= 0:
            return None
        weights[weights > 0] = affordable(positive, own)
    return prior._replace(weights=weights, certificate=certify(Problem(prior.channel, excess), weights))
