"""A primal-dual interior-point method with Mehrotra's predictor and corrector.

At the optimum D - price · excess + slack = level, with weights · slack = 0. Since D(s q) = D(q) - log s, the
weights need no constraint on their sum: rescaling them after a step is what moves the level. A cost is one
more pair in the same arrays: what is left of the budget, and its price.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.base import Gram, Solve
from refprior.solvers.problem import Problem, affordable


class Iterate(NamedTuple):
    weights: Array
    marginal: Array
    information: float
    upper_bound: float
    price: float


def _factor(gram: Gram, diagonal: Array) -> Solve:
    for ridge in (1e-14, 1e-12, 1e-10, 1e-7):
        try:
            return gram.factor(diagonal, ridge)
        except np.linalg.LinAlgError:
            continue
    return gram.factor(diagonal, 1.0)


def _longest(values: Array, change: Array) -> float:
    """The longest step that keeps the values positive."""
    return 1 / max(-float((change / values).min()), 1e-3)


def iterates(problem: Problem, weights: Array, price: float = 0.0, spread: float = 0.0) -> Iterator[Iterate]:
    """From positive weights, without end. ``spread`` is the share of mass that may move to recentre them."""
    channel, excess, rows = problem.channel, problem.excess, len(weights)
    scaled_cost = 0.0 if excess is None else excess
    weights = affordable(weights / weights.sum(), excess)
    if spread:
        scores = channel.divergences(channel.mix(weights)) - price * scaled_cost
        top = scores.max()
        closeness = 1 / (2 * top - weights @ scores - scores + 1e-15)
        weights = affordable((weights + spread * closeness / closeness.sum()) / (1 + spread), excess)
    dual: Array | None = None
    gram, gram_marginal, level = None, weights, 0.0
    while True:
        marginal = channel.mix(weights)
        divergences = channel.divergences(marginal)
        information = float(weights @ divergences)
        primal = weights if excess is None else np.append(weights, -(weights @ excess))
        scores = divergences - price * scaled_cost
        top = float(scores.max())
        yield Iterate(weights, marginal, information, top, price)
        if dual is None:
            level = top + min(top - information, 1.0) + 1e-15
            dual = level - scores
            if excess is not None:
                dual = np.append(dual, price or (weights @ dual) / rows / primal[-1])
                scores = divergences - dual[-1] * excess
        # The Hessian is only as stale as q has moved, whatever its conditioning: keep it while that is little.
        if gram is None or _moved(marginal, gram_marginal) > 0.1:
            gram, gram_marginal = channel.gram(marginal), marginal
        solve = _factor(gram, dual[:rows] / weights)
        along = None if excess is None else solve(excess)

        def direction(target: Array) -> tuple[Array, Array]:
            """The Newton step that aims each product primal · dual at ``target``."""
            aim = target / primal  # noqa: B023
            step = solve(scores - level + aim[:rows])  # noqa: B023
            if excess is not None:
                left, old = primal[-1], dual[-1]  # noqa: B023
                rise = (excess @ step + target[-1] / old - left) / (excess @ along + left / old)  # noqa: B023
                step = step - rise * along  # noqa: B023
                step = np.append(step, -(excess @ step))
            return step, aim - dual - dual * step / primal  # noqa: B023

        step, dual_step = direction(np.zeros(len(primal)))
        reach, dual_reach = min(1, _longest(primal, step)), min(1, _longest(dual, dual_step))
        now = primal @ dual
        centring = ((primal + reach * step) @ (dual + dual_reach * dual_step) / now) ** 2
        step, dual_step = direction(min(centring, 1) * now / len(primal) - reach * dual_reach * step * dual_step)
        reach = min(1, 0.99 * _longest(primal, step))
        dual_reach = min(1, 0.99 * _longest(dual, dual_step))
        weights = weights + reach * step[:rows]
        total = weights.sum()
        weights, level = weights / total, level + np.log(total)
        dual = dual + dual_reach * dual_step
        if excess is not None:
            price, weights = float(dual[-1]), affordable(weights, excess)


def _moved(marginal: Array, earlier: Array) -> float:
    """The largest relative change of q, but for outcomes that together carry next to nothing."""
    return float((np.abs(marginal - earlier) / (np.minimum(marginal, earlier) + 1e-9 / len(marginal))).max())
