"""From weights on a grid to clean atoms: dropping idle points, merging neighbours, and sliding what is left."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.base import DenseGram, flushed
from refprior.model.scan import Ruler
from refprior.optimum.search import corners, units
from refprior.optimum.task import Prior, Task
from refprior.quadrature.stencil import Stencil
from refprior.solvers.problem import affordable


def in_support(prior: Prior) -> Array:
    """Of a weight and its point's shortfall in D, one tends to 0 at the optimum. Keep those where it is the latter."""
    shortfall = prior.certificate.upper_bound - prior.certificate.scores
    share = prior.weights * np.exp(prior.certificate.information)
    return (share > np.maximum(shortfall, 1e-10)) | (prior.weights == prior.weights.max())


def merged(task: Task, prior: Prior, rulers: list[Ruler], radius: float) -> tuple[Array, Array]:
    """Each heavy point absorbs the lighter ones within ``radius`` standard errors, and moves to their mean."""
    kept = in_support(prior)
    points, weights = prior.points[kept], prior.weights[kept]
    problem = task.problem(points)
    # Rows at the distance d have the correlation exp(-d²/4).
    first, second, _ = problem.channel.gram(problem.channel.mix(weights)).overlaps(np.exp(-(radius**2) / 4))
    rank = np.argsort(np.argsort(-weights))
    heavy, light = np.where(rank[first] < rank[second], (first, second), (second, first))
    head = np.arange(len(points))
    for pair in np.argsort(rank[heavy], kind="stable"):
        if head[heavy[pair]] == heavy[pair] and head[light[pair]] == light[pair]:
            head[light[pair]] = heavy[pair]
    totals = np.bincount(head, weights, len(points))
    low, high = corners(rulers)
    # A like row from another branch of the link must not pull the mean; nor may any row pull it off an edge.
    offsets = points - points[head]
    arcs = np.column_stack([ruler.position(x) for ruler, x in zip(rulers, points.T, strict=True)])
    offsets[(np.abs(arcs - arcs[head]) > 2 * radius).any(1)] = 0
    offsets[(points[head] == low) | (points[head] == high)] = 0
    shifts = np.column_stack([np.bincount(head, weights * column, len(points)) for column in offsets.T])
    heads = np.flatnonzero(totals)
    return np.clip(points[heads] + shifts[heads] / totals[heads, None], low, high), totals[heads] / totals.sum()


class _Model(NamedTuple):
    """The information to second order in the weights w and the moments w δ of small moves δ."""

    gradient: Array
    curvature: Array
    cost: Array | None  # the gradient of the mean excess
    free: Array
    unit: Array
    violation: float  # about the most by which D passes the information, near the atoms


def _expand(task: Task, prior: Prior, rulers: list[Ruler], price: float) -> _Model:
    points, weights = prior.points, prior.weights
    count, size = points.shape
    unit, marginal = units(rulers, points), prior.certificate.marginal
    stencil = Stencil.around(points, unit, 1e-3, *corners(rulers))
    around = task.problem(stencil.flat)
    scores, near = prior.channel.divergences(marginal), around.channel.divergences(marginal)
    cost = None
    if around.excess is not None and price:
        excess = np.asarray(task.study.excess(points))
        scores, near = scores - price * excess, near - price * around.excess
        cost = np.append(excess, stencil.derivatives(excess, around.excess)[0])
    slope, hessian = stencil.derivatives(scores, near)
    bends, frame = np.linalg.eigh(hessian)
    along = np.einsum("pij,pi->pj", frame, slope)
    bends = np.maximum(np.abs(bends), np.abs(along) / 0.5) + 1e-10  # concave, and no move above half a unit
    columns, shares = prior.channel.curvature_columns()
    index = np.arange(len(near)).reshape(count, -1)[:, : 2 * size]
    slopes = around.channel.restrict(index[:, 0::2].ravel()).dense(columns)
    slopes -= around.channel.restrict(index[:, 1::2].ravel()).dense(columns)
    slopes *= (stencil.free / (2 * stencil.steps)).reshape(-1, 1)
    slopes[np.abs(slopes) < 1e-100] = 0
    root = np.vstack([flushed(prior.channel.dense(columns)), slopes]) * np.sqrt(shares / np.maximum(marginal[columns], 1e-100))
    curvature = root @ root.T
    own = count + np.arange(count * size).reshape(count, size)
    curvature[own[:, :, None], own[:, None]] += (frame * bends[:, None]) @ frame.mT / weights[:, None, None]
    level = scores - weights @ scores
    violation = (np.abs(level) + (along**2 / bends).sum(1) / 2).max()
    return _Model(np.append(level, slope), curvature, cost, np.append(np.ones(count, bool), stencil.free), unit, violation)


def _newton_step(model: _Model, weights: Array, spent: float) -> tuple[Array, float]:
    """The step, with every atom whose weight it would make negative removed; and the change of price."""
    count = len(weights)
    step, free, rise = np.zeros(len(model.gradient)), model.free.copy(), 0.0
    for _ in range(12):
        step[free] = 0
        solve = DenseGram(model.curvature[np.ix_(free, free)]).factor(np.zeros(free.sum()), 1e-13)
        step[free] = solve((model.gradient - model.curvature @ step)[free])
        if model.cost is not None:
            along = solve(model.cost[free])
            rise = (spent + model.cost @ step) / (model.cost[free] @ along + 1e-300)
            step[free] -= rise * along
        left = 1 + step[:count] / weights
        dying = free[:count] & (left <= min(0, left.min() / 2))
        if not dying.any():
            break
        gone = np.append(dying, np.repeat(dying, model.unit.shape[1]))
        free &= ~gone
        step[gone] = 0
        step[:count][dying] = -weights[dying]
    return step, rise


def slid(task: Task, points: Array, weights: Array, rulers: list[Ruler], price: float, goal: float) -> Prior:
    """Newton's method on places and weights together, until D is level and flat at the atoms to ``goal``."""
    prior, (low, high) = task.assess(points, weights), corners(rulers)

    def spent(prior: Prior) -> float:
        return float(prior.weights @ task.study.excess(prior.points)) if price else 0.0  # type: ignore[operator]

    for _ in range(40 if points.size < 100 else 8):
        model = _expand(task, prior, rulers, price)
        if model.violation < goal and abs(price * spent(prior)) < goal:
            break
        try:
            step, rise = _newton_step(model, prior.weights, spent(prior))
        except np.linalg.LinAlgError:
            break
        price = price and max(price + rise, price / 10)
        count, merit = len(prior.weights), prior.certificate.information - price * spent(prior)
        for fraction in (1, 0.4, 0.1, 0.02):
            weights = prior.weights + fraction * step[:count]
            alive = weights > 1e-12
            moves = fraction * step[count:].reshape(count, -1) / np.maximum(weights, prior.weights / 2)[:, None]
            points = np.clip(prior.points + np.clip(moves, -0.5, 0.5) * model.unit, low, high)
            trial = task.assess(points[alive], weights[alive] / weights[alive].sum())
            if trial.certificate.information - price * spent(trial) > merit - 1e-14:
                prior = trial
                break
        else:
            break
    excess = task.study.excess(prior.points)
    if excess is not None and excess.min() < 0 < prior.weights @ excess:
        prior = task.assess(prior.points, affordable(prior.weights, excess))
    return prior._replace(certificate=prior.certificate._replace(price=price))
