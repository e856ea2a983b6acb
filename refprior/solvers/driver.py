"""The one loop that runs any solver, and stops it on the certified gap."""

from typing import Any, NamedTuple

import numpy as np

from refprior import checks
from refprior.arrays import Array
from refprior.errors import InputError
from refprior.progress import Report, silent
from refprior.solvers.blahut_arimoto import BlahutArimoto
from refprior.solvers.gradient import Gradient
from refprior.solvers.newton import Newton
from refprior.solvers.problem import Certificate, Problem, Solver, certify

SOLVERS: dict[str, type[Solver]] = {"newton": Newton, "blahut-arimoto": BlahutArimoto, "gradient": Gradient}


class Solution(NamedTuple):
    weights: Array
    certificate: Certificate
    information: Array  # by step
    upper_bound: Array


def as_solver(solver: Any) -> Solver:
    if isinstance(solver, Solver) and not isinstance(solver, type):
        return solver
    if isinstance(solver, str) and solver in SOLVERS:
        return SOLVERS[solver]()
    if hasattr(solver, "update"):
        raise InputError("pass an optax optimiser as solver=rp.Gradient(optimiser)", "solver")
    raise InputError(f"unknown solver {checks.brief(solver)}: {checks.choices(solver, SOLVERS)}", "solver")


def maximise(
    problem: Problem, solver: Solver, tol: float, start: Array | None = None, report: Report = silent
) -> Solution:
    """The first iterate whose gap, recomputed from its weights in float64, is within ``tol``; else the best."""
    if problem.excess is not None and not problem.excess.min() < 0 < problem.excess.max():
        return _without_cost(problem, solver, tol, start, report)
    informations, bounds = [], []
    best = None
    for progress in solver.iterate(problem, start, tol):
        informations.append(progress.information)
        bounds.append(progress.upper_bound)
        gap = progress.upper_bound[-1] - progress.information[-1]
        report(gap)
        if best is None or gap < best[0]:
            best = gap, progress, len(bounds)
        if gap <= tol:
            progress = progress._replace(certificate=progress.certificate or certify(problem, progress.weights))
            if progress.certificate and progress.certificate.gap <= tol:
                best = gap, progress, len(bounds)
                break
    assert best is not None
    _, progress, count = best
    certificate = progress.certificate or certify(problem, progress.weights)
    return Solution(progress.weights, certificate, np.concatenate(informations[:count]), np.concatenate(bounds[:count]))


def _without_cost(problem: Problem, solver: Solver, tol: float, start: Array | None, report: Report) -> Solution:
    """A budget that every row meets is none; one that only the cheapest rows meet leaves just those."""
    assert problem.excess is not None
    rows = np.flatnonzero(problem.excess <= 0)
    channel = problem.channel if len(rows) == len(problem.excess) else problem.channel.restrict(rows)
    solution = maximise(Problem(channel), solver, tol, None if start is None else start[rows] + 1e-12, report)
    weights = np.zeros(len(problem.excess))
    weights[rows] = solution.weights
    return solution._replace(weights=weights, certificate=certify(problem, weights))
