"""Random posteriors in one to four parameters: their CDFs and moments, and those of derived quantities."""

from typing import Any

import numpy as np

import refprior as rp
from benchmarks.campaigns import closed_forms, composed
from benchmarks.campaigns.quantities import Problem, Quantity
from benchmarks.campaigns.verdict import Verdict

ALLOWANCE = 1e-10  # the error of the check's own CDFs
ROUNDINGS = 4  # a point, and so the CDF there, is only known to within this many of its last places
DERIVED_ERROR = 1e-4  # what is promised of the CDF of a derived quantity
VAGUE_ERROR = 1e-3  # where a posterior itself warns that it is rough
MOMENT_ERROR = 1e-3  # in standard deviations; or in interquartile ranges, where there is no variance
MOMENT_MARGIN = 0.4  # a moment whose order is nearer than this to the power of the tail may be NaN

KINDS = [
    *[composed.alone] * 7,
    *[composed.side_by_side] * 3,
    *[composed.ridge] * 2,
    closed_forms.many_trials,
    closed_forms.many_counts,
    closed_forms.one_heavy_datum,
    closed_forms.two_arms,
    closed_forms.normal_mean_and_scale,
    closed_forms.both_ends,
    closed_forms.simplex,
    closed_forms.regression,
    closed_forms.label_switching,
]


class Case:
    def __init__(self, seed: int) -> None:
        self.problem: Problem = KINDS[seed % len(KINDS)](np.random.default_rng(seed))
        self.label = self.problem.label


def _cdf_error(quantity: Quantity, marginal: Any) -> float:
    """The largest error of the CDF, beyond what the rounding of its argument explains."""
    rounding = ROUNDINGS * np.spacing(np.abs(quantity.points))
    found = marginal.cdf(quantity.points)
    with np.errstate(invalid="ignore"):
        under = quantity.cdf(quantity.points - rounding) - found
        over = found - quantity.cdf(quantity.points + rounding)
    return float(np.maximum(np.fmax(under, over), 0).max())


def _moment_fault(quantity: Quantity, marginal: Any) -> str:
    if quantity.moments is None:
        return ""
    mean, std = quantity.moments
    quartiles = np.interp([0.25, 0.75], quantity.cdf(quantity.points), quantity.points)
    scale = std if quantity.tail_power > 2 else np.ptp(quartiles)
    for order, name, truth in ((1, "mean", mean), (2, "std", std)):
        found = getattr(marginal, name)()
        exists = quantity.tail_power > order
        right = abs(found - truth) <= MOMENT_ERROR * scale if exists else not np.isfinite(found)
        excused = np.isnan(found) and quantity.tail_power < order + MOMENT_MARGIN
        if not (right or excused):
            return f"the {name} of {quantity.label} is {found:.8g}, not {truth if exists else np.inf:.8g}"
    return ""


def _judge_quantity(label: str, posterior: Any, quantity: Quantity) -> Verdict:
    marginal = posterior.marginal(quantity.which)
    derived = callable(quantity.which)
    # A version whose marginals state no error of their own can be judged too.
    stated = getattr(marginal, "error", max(posterior.error, DERIVED_ERROR * derived))
    error = _cdf_error(quantity, marginal)
    label = f"{label}; {quantity.label} is off by {error:.2g} and states {stated:.2g}"
    verdict = Verdict(label, error / (stated + ALLOWANCE))
    if stated > VAGUE_ERROR:
        verdict = verdict._replace(vague="the stated error is too large")
    if posterior.error > DERIVED_ERROR:
        return verdict
    if derived and error > DERIVED_ERROR:
        return verdict._replace(broken="a derived CDF is too far off")
    return verdict._replace(broken=_moment_fault(quantity, marginal))


def judge_posterior(problem: Problem, posterior: Any) -> Verdict:
    """The verdict on the worst of a problem's quantities."""
    verdicts = [_judge_quantity(problem.label, posterior, quantity) for quantity in problem.quantities]
    worst = max(verdicts, key=lambda verdict: (verdict.failed, verdict.ratio > 1, bool(verdict.vague), verdict.ratio))
    vague = max(verdict.vague for verdict in verdicts)
    return worst._replace(ratio=float(np.max([verdict.ratio for verdict in verdicts])), vague=vague)


def trial(seed: int) -> Verdict:
    problem = Case(seed).problem
    return judge_posterior(problem, rp.posterior(problem.model, problem.data, problem.prior))
