"""Choosing the finite window that stands for a range on which only the cost keeps the information finite."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from refprior import limits
from refprior.arrays import Array, product
from refprior.errors import NotApplicableError
from refprior.optimum.search.far_bound import FarBound, Terms, Window, ends_of
from refprior.optimum.study import Study
from refprior.solvers.driver import maximise
from refprior.solvers.newton import Newton
from refprior.solvers.problem import Problem

Answer = TypeVar("Answer")

FAR_SHARE = 0.01  # ε of the far bound, which is what it adds to the gap, as a share of the tolerance
_FIRST_TOL = 1e-9  # the strictest default, taken until an experiment says which applies
_MARGIN = 0.8  # a window is sized for this share of the expected price, so that the true price fits it too
_STEEPEST_FALL = 16  # of the price from one window to the next: in too small a window it may be 0
_MOST_WINDOWS = 30
_PILOT_SPACING = 1.0  # in standard errors
_PILOT_GAP = 1e-3  # as a share of the most information that a slack can buy at the trial price


def needs_window(study: Study) -> bool:
    """Whether there is a cost, and a parameter towards an end of whose range the model keeps changing."""
    size = len(study.names)
    if study.cost is None or size > limits.GRID_PARAMETERS:
        return False
    return any(end.is_open for ends in ends_of(study.geometry, study.axes)[:size] for end in ends)


def in_a_window(study: Study, n: int, attempt: Callable[[Study], tuple[Answer, Terms]]) -> Answer:
    """The answer within a window outside which its bound holds as well.

    Args:
        study: one that ``needs_window``.
        n: the number of observations.
        attempt: solves the study within a window. It gives its answer, and the terms of its bound.
    """
    assert study.cost is not None
    study.cost.require_affordable()
    far = FarBound(study.geometry, study.axes, study.cost, n)
    trial = _first_terms(study)
    for _ in range(_MOST_WINDOWS):
        window = far.window(trial)
        part = study.within(window)
        terms = _piloted(part, n, trial)
        if _holds(far, window, terms, trial):
            answer, terms = attempt(part)
            if _holds(far, window, terms, trial):
                return answer
        price = np.clip(_MARGIN * terms.price, trial.price / _STEEPEST_FALL, _MARGIN * trial.price)
        trial = terms._replace(price=float(price))
    raise NotApplicableError(
        "the information keeps growing with the range, so the cost does not hold the prior in. End the ranges, "
        "or use a cost that rises faster",
        "cost",
    )


def near_the_budget(study: Study) -> Study:
    """The study within a window that holds every point whose cost is within some tens of slacks of the least."""
    if study.cost is None or not needs_window(study):
        return study
    return study.within(FarBound(study.geometry, study.axes, study.cost, 1).window(_first_terms(study)))


def holding(study: Study, points: Array) -> Study:
    """The study within the least window that holds these rows of box coordinates."""
    if not needs_window(study):
        return study
    window = []
    for axis, (low, high), x in zip(study.axes, ends_of(study.geometry, study.axes), points.T, strict=False):
        window.append((x.min() if low.is_open else axis.low, x.max() if high.is_open else axis.high))
    return study.within(window)


def _first_terms(study: Study) -> Terms:
    """A price of one nat a slack, which is about the most that it is: a first window errs on the small side."""
    assert study.cost is not None
    return Terms(1 / study.cost.slack, 0.0, FAR_SHARE * (study.tol or _FIRST_TOL))


def _holds(far: FarBound, window: Window, terms: Terms, trial: Terms) -> bool:
    """Whether the window, which was sized for ``trial``, is wide enough for ``terms``."""
    if terms.price < trial.price / 2:
        return False
    (low, high), (least, most) = np.array(window).T, np.array(far.window(terms)).T
    return bool((low <= least).all() and (most <= high).all())


def _piloted(study: Study, n: int, trial: Terms) -> Terms:
    """The terms that a quick solve on a coarse grid gives."""
    assert study.cost is not None
    try:
        points = product([ruler.spaced(_PILOT_SPACING, least=9) for ruler in study.rulers(n)])
    except NotApplicableError as error:
        if error.subject not in study.names:
            raise
        raise NotApplicableError(
            f"at n={n:,} the cost rises too slowly: the part of the range of {error.subject} that it leaves in reach "
            "spans too many standard errors for a grid. End the range, lower the budget or n, or use a cost that "
            "rises faster",
            error.subject,
        ) from error
    experiment, tol = study.experiment(n, points)
    problem = Problem(experiment.channel(points), study.excess(points))
    goal = _PILOT_GAP * min(trial.price * study.cost.slack, 1)
    certificate = maximise(problem, Newton(), goal).certificate
    return Terms(certificate.price, certificate.information, FAR_SHARE * tol)
