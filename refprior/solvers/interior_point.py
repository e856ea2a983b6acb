"""A primal-dual interior-point method with Mehrotra's predictor and corrector.

At the optimum D - price · excess + slack = level, with weights · slack = 0. Since D(s q) = D(q) - log s, the
weights need no constraint on their sum: rescaling them after a step is what moves the level. A cost is one
more pair in the same arrays: what is left of the budget, and its price.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from refprior.arrays import Array
from refprior.channel.gram import Gram, Solve
from refprior.solvers.problem import Certificate, Problem, affordable, certify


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


def _started(problem: Problem, weights: Array, spread: float) -> Array:
    """Weights well inside the boundary: the share ``spread`` goes to the rows in the order of their promise."""
    weights = affordable(weights / weights.sum(), problem.excess, 0 if spread else 0.1)
    if not spread:
        return weights
    certificate = certify(problem, weights)
    closeness = 1 / (certificate.upper_bound + certificate.gap - certificate.scores + 1e-15)
    return affordable((weights + spread * closeness / closeness.sum()) / (1 + spread), problem.excess, spread / 10)


def _direction(
    solve: Solve, residual: Array, excess: Array | None, primal: Array, dual: Array, target: Array
) -> tuple[Array, Array]:
    """The Newton step that aims each product primal · dual at ``target``."""
    aim = target / primal
    step = solve(residual + aim[: len(residual)])
    if excess is not None:
        along, left, price = solve(excess), primal[-1], dual[-1]
        step -= along * (excess @ step + target[-1] / price - left) / (excess @ along + left / price)
        step = np.append(step, -(excess @ step))
    return step, aim - dual - dual * step / primal


def iterates(problem: Problem, weights: Array, spread: float = 0.0) -> Iterator[tuple[Array, Certificate]]:
    """From positive weights, without end. ``spread`` recentres weights that are nearly optimal already."""
    excess, rows = problem.excess, len(weights)
    weights = _started(problem, weights, spread)
    certificate = certify(problem, weights)
    level = certificate.upper_bound + min(certificate.gap, 1.0) + 1e-15
    dual = level - certificate.scores
    if excess is not None:
        dual = np.append(dual, max(certificate.price, (weights @ dual) / rows / -(weights @ excess)))
    gram, gram_marginal = None, certificate.marginal
    while True:
        yield weights, certificate
        primal, residual = weights, certificate.scores - level
        if excess is not None:
            primal, residual = (
                np.append(weights, -(weights @ excess)),
                residual + (certificate.price - dual[-1]) * excess,
            )
        # The Hessian is only as stale as q has moved, whatever its conditioning: keep it while that is little.
        if gram is None or _moved(certificate.marginal, gram_marginal) > 0.1:
            gram, gram_marginal = problem.channel.gram(certificate.marginal), certificate.marginal
        direction = partial(_direction, _factor(gram, dual[:rows] / weights), residual, excess, primal, dual)
        step, dual_step = direction(np.zeros(len(primal)))
        reach, dual_reach = min(1.0, _longest(primal, step)), min(1.0, _longest(dual, dual_step))
        now = primal @ dual
        centring = ((primal + reach * step) @ (dual + dual_reach * dual_step) / now) ** 2
        target = min(float(centring), 1.0) * now / len(primal) - reach * dual_reach * step * dual_step
        # D is far from linear in a faint weight. Where such rows hold the gap up, wait for them to settle.
        step, dual_step = direction(np.full(len(primal), now / len(primal)) if certificate.gap > 300 * now else target)
        weights = weights + min(1, 0.99 * _longest(primal, step)) * step[:rows]
        dual = dual + min(1, 0.99 * _longest(dual, dual_step)) * dual_step
        level += np.log(weights.sum())
        weights = affordable(weights / weights.sum(), excess)
        certificate = certify(problem, weights)


def _moved(marginal: Array, earlier: Array) -> float:
    """The largest relative change of q, but for outcomes that together carry next to nothing."""
    return float((np.abs(marginal - earlier) / (np.minimum(marginal, earlier) + 1e-9 / len(marginal))).max())
