"""The capacity of a matrix, and the arguments that it shares with ``solve``."""

from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array
from refprior.channel.matrix import as_matrix, matrix_channel
from refprior.channel.streamed import memory_budget
from refprior.errors import InputError
from refprior.optimum.result import Optimum, history_of
from refprior.progress import gap_bar
from refprior.solvers.driver import as_solver, maximise
from refprior.solvers.newton import Newton
from refprior.solvers.problem import Problem


def checked_budget(cost: Any, budget: Any) -> float | None:
    if (cost is None) != (budget is None):
        given, missing = ("budget", "cost") if cost is None else ("cost", "budget")
        raise InputError(f"a {given} needs a {missing}: the prior mean of cost is kept at most budget", given)
    return None if budget is None else checks.number("budget", budget)


def excess_of(costs: Array, budget: float) -> Array:
    """Cost minus budget. A cost that equals the budget but for rounding meets it."""
    if not np.isfinite(costs).all():
        raise InputError(f"the cost must be finite everywhere, not {costs[~np.isfinite(costs)][0]}", "cost")
    return np.where(np.abs(costs - budget) <= 4e-16 * abs(budget), 0, costs - budget)


def require_affordable(excess: Array, budget: float) -> None:
    if excess.min() > 0:
        raise InputError(
            f"no prior can meet the budget {budget:g}: the least cost is {excess.min() + budget:.6g}", "budget"
        )


def remedy_for(solver: Any) -> str:
    return "Raise tol" if isinstance(solver, Newton) else "Raise tol or the solver's max_steps, use solver='newton'"


def capacity(
    matrix: Any,
    solver: Any = "newton",
    tol: float | None = None,
    *,
    cost: Any = None,
    budget: float | None = None,
    strict: bool = True,
    progress: bool = False,
    memory: float | None = None,
) -> Optimum:
    """The input distribution that maximises the mutual information of a matrix with a row for each input.

    ``cost`` has an entry for each row, and its mean is kept at most ``budget``. A matrix of more than
    ``memory`` bytes, such as a memory map, is read in blocks.

    >>> round(capacity([[1, 0], [0.5, 0.5]]).information, 6)
    0.223144
    """
    solver, matrix, budget = as_solver(solver), as_matrix(matrix), checked_budget(cost, budget)
    tol = (1e-9 if isinstance(solver, Newton) else 1e-6) if tol is None else checks.number("tol", tol, 0)
    excess = None
    if budget is not None:
        if callable(cost) or (costs := checks.real_array("cost", cost)).shape != matrix.shape[:1]:
            raise InputError(f"cost must be an array with an entry for each of the {len(matrix)} rows", "cost")
        require_affordable(excess := excess_of(costs, budget), budget)
    problem = Problem(matrix_channel(matrix, memory_budget(memory)), excess)
    with gap_bar("capacity", tol, progress) as report:
        weights, certificate, informations, bounds = maximise(problem, solver, tol, report=report)
    result = Optimum(
        points={"row": np.arange(len(matrix), dtype=float)},
        weights=weights,
        information=certificate.information,
        upper_bound=certificate.upper_bound,
        bound="grid",
        converged=certificate.gap <= tol,
        tol=tol,
        history=history_of(informations, bounds - informations),
    )
    return result.demand(remedy_for(solver)) if strict else result
