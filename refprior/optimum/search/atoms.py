"""From weights on a grid to clean atoms: dropping idle points, merging neighbours, and sliding what is left."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.gram import DenseGram
from refprior.optimum.search.bends import inputs_of
from refprior.optimum.search.faint import holds_bound
from refprior.optimum.search.line import corners, units
from refprior.optimum.search.rails import Rails
from refprior.optimum.task import Prior, Task
from refprior.probing.rulers import Ruler
from refprior.quadrature.stencil import Stencil
from refprior.solvers.problem import affordable

APART = 0.7  # standard errors: points that stand for a density are closer than this
_RESOLVABLE_LENGTH = 60  # past this many standard errors, inner atoms are not determined
_STEP = 1e-3  # standard errors, of the stencil
_VERTEX_CURVATURE = 100  # a smooth D has about 1; a kink shows as its change of slope over the step


def in_support(prior: Prior, least: float = 1e-10) -> Array:
    """Of a weight and its point's shortfall in D, one tends to 0 at the optimum. Keep those where it is the latter."""
    shortfall = prior.certificate.upper_bound - prior.certificate.scores
    share = prior.weights * np.exp(prior.certificate.information)
    return ((share > shortfall) | holds_bound(prior)) & (share > least) | (prior.weights == prior.weights.max())


def can_slide(task: Task, prior: Prior) -> bool:
    experiment = task.experiment
    if experiment.geometry.has_moving_support or experiment.sampled or experiment.banded or task.study.hellinger:
        return False
    unknowns = in_support(prior).sum() * (prior.points.shape[1] + 1) / 2
    columns = len(prior.channel.curvature_columns()[0])
    return bool(unknowns**2 * (columns + unknowns) < 1e11 and 8 * 20 * unknowns * columns < task.study.memory)


def has_smooth_middle(prior: Prior) -> bool:
    """On a line the capacity is about log(length / 4)."""
    return prior.points.shape[1] == 1 and prior.certificate.information > np.log(_RESOLVABLE_LENGTH / 4)


def merged_where_isolated(prior: Prior, ruler: Ruler, spread: float, least: float) -> tuple[Array, Array]:
    """On a line: merge each tight run of points that stands apart, and leave those that stand for a density."""
    kept = np.flatnonzero(in_support(prior, least))
    kept = kept[np.argsort(prior.points[kept, 0])]
    x, weights = prior.points[kept, 0], prior.weights[kept]
    arcs = ruler.position(x)
    run = np.cumsum(np.diff(arcs, prepend=-np.inf) > APART) - 1
    totals = np.bincount(run, weights)
    variances = np.bincount(run, weights * (arcs - (np.bincount(run, weights * arcs) / totals)[run]) ** 2) / totals
    tight, means = variances < spread**2, np.bincount(run, weights * x) / totals
    for end in ruler.ends:
        means[run[(x == end) & (weights > totals[run] / 2)]] = end
    loose = ~tight[run]
    return np.append(means[tight], x[loose])[:, None], np.append(totals[tight], weights[loose]) / totals.sum()


def _on_rails(task: Task, points: Array, rulers: list[Ruler]) -> tuple[Rails, Array]:
    """The creases that the points' stencils would straddle, and the points put on them. A line has none to follow."""
    inputs, unit, box = inputs_of(task, points[0]), units(rulers, points), corners(rulers)
    if len(rulers) == 1 or task.experiment.sampled:
        return Rails.none(inputs, unit, box), points
    return Rails.under(inputs, points, unit, box, _STEP)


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
    shifts[heads[_on_rails(task, points[heads], rulers)[0].rough]] = 0  # nor off a crease
    return np.clip(points[heads] + shifts[heads] / totals[heads, None], low, high), totals[heads] / totals.sum()


class _Model(NamedTuple):
    """The information to second order in the weights w and the moments w δ of small moves δ."""

    gradient: Array
    curvature: Array
    cost: Array | None  # the gradient of the mean excess
    free: Array
    unit: Array
    violation: float  # about the most by which D passes the information, near the atoms


def _expand(task: Task, prior: Prior, rulers: list[Ruler], rails: Rails, price: float, isolated: bool) -> _Model:
    points, weights = prior.points, prior.weights
    count, size = points.shape
    unit = units(rulers, points)
    stencil = rails.bent(Stencil.around(points, unit, _STEP, *corners(rulers)), points)
    if isolated:
        arcs = rulers[0].position(points[:, 0])
        gaps = np.abs(arcs - arcs[:, None]) + np.diag(np.full(count, np.inf))
        stencil.free[gaps.min(1) < APART] = False
    around = task.problem(np.vstack([points, stencil.flat]))
    marginal = around.channel.mix(np.pad(weights, (0, len(stencil.flat))))
    scores, near = np.split(around.channel.divergences(marginal), [count])
    priced = around.excess if price else None
    if priced is not None:
        excess, excess_near = np.split(priced, [count])
        scores, near = scores - price * excess, near - price * excess_near
    if rails.rough.any():  # an atom at a tip, or where creases meet, stays there
        curvatures = np.abs(stencil.derivatives(scores, near)[1].diagonal(axis1=1, axis2=2))
        stencil.free[rails.rough[:, None] & (curvatures > _VERTEX_CURVATURE)] = False
    cost = np.append(excess, stencil.derivatives(excess, excess_near)[0]) if priced is not None else None
    slope, hessian = stencil.derivatives(scores, near)
    bends, frame = np.linalg.eigh(hessian)
    along = np.einsum("pij,pi->pj", frame, slope)
    bends = np.maximum(np.abs(bends), np.abs(along) / 0.5) + 1e-10  # concave, and no move above half a unit
    index = count + np.arange(len(near)).reshape(count, -1)[:, : 2 * size]
    columns, shares = around.channel.curvature_columns()
    root, behind = (
        around.channel.restrict(rows).dense(columns)
        for rows in (np.append(np.arange(count), index[:, 0::2]), index[:, 1::2].ravel())
    )
    root[count:] -= behind
    root[count:] *= (stencil.free / (2 * stencil.steps)).reshape(-1, 1)
    root *= np.sqrt(shares / np.maximum(marginal[columns], 1e-100))
    curvature = root @ root.T
    own = count + np.arange(count * size).reshape(count, size)
    curvature[own[:, :, None], own[:, None]] += (frame * bends[:, None]) @ frame.mT / weights[:, None, None]
    level = scores - weights @ scores
    violation = (np.abs(level) + (along**2 / bends).sum(1) / 2).max()
    return _Model(
        np.append(level, slope), curvature, cost, np.append(np.ones(count, bool), stencil.free), unit, violation
    )


def _newton_step(model: _Model, weights: Array, spent: float, damping: float) -> tuple[Array, float]:
    """The step, with every atom whose weight it would make negative removed; and the change of price."""
    count = len(weights)
    step, free, rise = np.zeros(len(model.gradient)), model.free.copy(), 0.0
    brake = np.append(np.zeros(count), np.repeat(damping / weights, model.unit.shape[1]))
    for _ in range(12):
        step[free] = 0
        solve = DenseGram(model.curvature[np.ix_(free, free)]).factor(brake[free], 1e-13)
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


def slid(
    task: Task, points: Array, weights: Array, rulers: list[Ruler], price: float, goal: float, isolated: bool = False
) -> Prior:
    """Newton's method on places and weights together, until D is level and flat at the atoms to ``goal``.

    With ``isolated``, on a line, only the points that stand apart move.
    """
    rails, points = _on_rails(task, points, rulers)
    prior, (low, high) = task.assess(points, weights), corners(rulers)

    def spent(prior: Prior) -> float:
        return float(prior.weights @ task.study.excess(prior.points)) if price else 0.0  # type: ignore[operator]

    damping = 0.0
    cheap = points.size < 100 and not (isolated or task.experiment.moving or task.experiment.nuisance)
    for _ in range(40 if cheap else 6):
        model = _expand(task, prior, rulers, rails, price, isolated)
        if model.violation < goal and abs(price * spent(prior)) < goal:
            break
        count = len(prior.weights)
        for _ in range(8):
            try:
                step, rise = _newton_step(model, prior.weights, spent(prior), damping)
            except np.linalg.LinAlgError:
                step, rise = np.zeros(len(model.gradient)), 0.0
            weights, new_price = prior.weights + step[:count], price and max(price + rise, price / 10)
            alive = weights > 1e-12
            moves = step[count:].reshape(count, -1) / np.maximum(weights, prior.weights / 2)[:, None]
            points = np.clip(prior.points + np.clip(moves, -0.5, 0.5) * model.unit, low, high)
            points = rails.kept_on(prior.points, points)
            trial = task.assess(points[alive], weights[alive] / weights[alive].sum())
            gain = (
                trial.certificate.information
                - prior.certificate.information
                - new_price * (spent(trial) - spent(prior))
            )
            # Long moves along flat directions disturb the steep ones, which the gap is far more sensitive to.
            if gain > 0.25 * (model.gradient @ step) - 1e-14:
                prior, price, damping = trial, new_price, damping / 5
                rails = rails.take(alive)
                break
            damping = max(8 * damping, 0.03 * model.violation**0.5, 1e-7)
        else:
            break
    excess = task.study.excess(prior.points)
    if excess is not None and excess.min() < 0 < prior.weights @ excess:
        prior = task.assess(prior.points, affordable(prior.weights, excess))
    return prior._replace(certificate=prior.certificate._replace(price=price))
