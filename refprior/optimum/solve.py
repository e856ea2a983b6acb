"""The optimum of a model at one sample size."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refprior import checks, limits
from refprior.arrays import Array, evenly
from refprior.channel.hellinger import Hellinger
from refprior.channel.streamed import require_memory
from refprior.density.smooth import Smooth
from refprior.errors import InputError
from refprior.model.model import Model
from refprior.optimum.capacity import remedy_for, require_affordable
from refprior.optimum.grid import grid_points
from refprior.optimum.limit import limit_of
from refprior.optimum.result import Optimum, history_of
from refprior.optimum.search.atoms import APART, has_smooth_middle
from refprior.optimum.search.bound import Found, search
from refprior.optimum.search.estimated import estimated_bound
from refprior.optimum.search.faint import FAINT
from refprior.optimum.search.far_bound import Terms
from refprior.optimum.search.lattice import SCAN_SPACING, Scan
from refprior.optimum.search.line import Peaks
from refprior.optimum.search.refine import refine
from refprior.optimum.search.underflow import without_underflow
from refprior.optimum.search.window import FAR_SHARE, in_a_window, needs_window
from refprior.optimum.study import Study
from refprior.optimum.task import Prior, Task
from refprior.progress import gap_bar


def solve(
    model: Model,
    n: int = 1,
    grid: Any = None,
    solver: Any = "newton",
    tol: float | None = None,
    *,
    cost: Any = None,
    budget: float | None = None,
    interest: Any = None,
    divergence: str = "kl",
    strict: bool = True,
    seed: int = 0,
    progress: bool = False,
    memory: float | None = None,
) -> Optimum:
    """The prior that maximises the mutual information between the parameters and n observations.

    With ``grid=None`` the grid refines itself and the bound covers the whole range. docs/api.md has the rest.

    >>> solve(rp.Model(rp.Bernoulli, p=(0, 1)), n=2).weights.round(4)
    array([0.4412, 0.1176, 0.4412])
    """
    n = checks.count("n", n)
    study = Study(model, solver, tol, cost, budget, interest, divergence, seed, memory)
    result = solve_study(study, n, grid, progress)
    return result.demand(remedy_for(study.solver)) if strict else result


def likelihood_matrix(model: Model, n: int, grid: Any) -> Array:
    """p(t | θ) of a sufficient statistic t of n observations: a row for each grid point, each summing to 1.

    A count has a column for each value, from the least that any row reaches (0 for a binomial). A continuous
    statistic has one for each node of a quadrature rule.
    """
    n, study = checks.count("n", n), Study(model, tol=1e-11)
    points = grid_points(study, grid, n)[0]
    experiment = study.experiment(n, points, thin=False)[0]
    if experiment.sampled:
        raise InputError(f"at n={n} the model has too many outcomes to list; rp.solve samples them", "n")
    channel = experiment.channel(points)
    require_memory("the matrix", np.prod(channel.shape, dtype=float), study.memory, "Use a smaller grid or n")
    return channel.dense()


class _Solved(NamedTuple):
    """All that a result is made from."""

    task: Task  # that of the check
    checked: Found
    found: Found  # before the check
    scan: Scan | None
    named: dict[str, Array] | None  # the points of a given grid
    tol: float


def solve_study(study: Study, n: int, grid: Any, progress: bool, earlier: Optimum | None = None) -> Optimum:
    """The optimum of a study at one sample size, started from an ``earlier`` one if there is one."""
    if isinstance(grid, Mapping) or study.hellinger or not needs_window(study):
        return _result(*_solved(study, n, grid, progress, earlier))
    return _result(*in_a_window(study, n, lambda part: _with_far_share(_solved(part, n, grid, progress, earlier))))


def _with_far_share(solved: _Solved) -> tuple[_Solved, Terms]:
    """The answer within a window, having paid for the share of q that bounds D outside it; and that bound's terms."""
    peaks, share = solved.checked.peaks, FAR_SHARE * solved.tol
    terms = Terms(solved.found.prior.certificate.price, peaks.ceiling, share)
    if solved.scan is None:  # the bound is over the grid alone
        return solved, terms
    paid = solved.checked._replace(peaks=peaks._replace(ceiling=peaks.ceiling - np.log1p(-share)))
    return solved._replace(checked=paid), terms


def _solved(study: Study, n: int, grid: Any, progress: bool, earlier: Optimum | None) -> _Solved:
    """Solve, then check on finer quadrature or fresh draws; where the check fails, solve again on those."""
    scan, named = None, None
    if grid is None:
        if len(study.names) > limits.GRID_PARAMETERS:
            raise InputError(
                f"a self-refining grid takes up to {limits.GRID_PARAMETERS} parameters: pass a grid", "grid"
            )
        scan = Scan.over(study.rulers(n))
        points = scan.points
    else:
        points, named = grid_points(study, grid, n)
    _require_affordable(study, points, on_grid=scan is None)
    experiment, tol = study.experiment(n, points)
    start = _carried_over(study, earlier, n, scan)
    with gap_bar(f"n={n:,}", tol, progress) as report:
        task = Task(study, experiment, tol / 2.5 if experiment.sampled else tol, report)
        for _ in range(6 if experiment.sampled else 3):
            found = refine(task, scan, start) if scan else _on_grid(task, points, start)
            checked, check = _checked(task, found, scan, tol)
            if checked.gap <= tol or found.gap > tol or not _can_grow(check, found):
                break
            task, start = check, (found.prior.points, found.prior.weights)
    return _Solved(check, checked, found, scan, named, tol)


def _require_affordable(study: Study, points: Array, on_grid: bool) -> None:
    excess = study.excess(points)
    if study.budget is None or excess is None:
        return
    if on_grid and excess.min() > 0:
        raise InputError(
            f"no prior can meet the budget {study.budget:g} on this grid: the least cost at its points is "
            f"{excess.min() + study.budget:.6g}",
            "budget",
        )
    require_affordable(excess, study.budget)


def _carried_over(study: Study, earlier: Optimum | None, n: int, scan: Scan | None) -> tuple[Array, Array] | None:
    """The optimum at the size before, as a start: its atoms if n is close, else its CDF on the new scan."""
    if earlier is None or earlier.n is None:
        return None
    points = study.space.locate(np.column_stack([earlier.points[name] for name in study.space.names]))[0]
    if scan is None:
        return points, 0.9 * earlier.weights + 0.1 / len(points)
    points = np.clip(points, *np.array([ruler.ends for ruler in scan.rulers]).T)
    return (
        (points, earlier.weights) if 0.7 < n / earlier.n < 1.5 else scan.spread(points, earlier.weights, earlier.n / n)
    )


def _on_grid(task: Task, points: Array, start: tuple[Array, Array] | None) -> Found:
    goal = task.tol * (1 if task.experiment.exact else 0.8)
    prior = task.weigh(points, start and start[1], goal, task.report)
    return _over_grid(prior)


def _over_grid(prior: Prior) -> Found:
    scores = prior.certificate.scores
    return Found(prior, Peaks(prior.points, scores, prior.certificate.upper_bound, (prior.points, scores)))


def _checked(task: Task, found: Found, scan: Scan | None, tol: float) -> tuple[Found, Task]:
    if task.experiment.exact:
        return found, task
    check = replace(task, experiment=task.experiment.finer(found.prior.points, found.prior.weights))
    prior, price = check.assess(found.prior.points, found.prior.weights), found.prior.certificate.price
    if task.experiment.sampled:
        peaks_of = partial(search, check, scan, price=price) if scan else _over_grid
        return estimated_bound(check, prior, peaks_of, tol), check
    # Count in the gap the most that halving the step changes, wherever D is near its ceiling.
    high = np.flatnonzero(found.peaks.values > found.peaks.ceiling - 1e3 * task.tol)
    high = high if scan is None else np.union1d(evenly(high, 4000), found.peaks.values.argmax())
    change = np.abs(check.risk(prior, price)(found.peaks.points[high]) - found.peaks.values[high]).max(initial=0)
    change = max(change, abs(prior.certificate.information - found.prior.certificate.information))
    return Found(prior, found.peaks._replace(ceiling=found.peaks.ceiling + change)), check


def _can_grow(check: Task, found: Found) -> bool:
    """Whether one more round of draws would fit."""
    entries = check.experiment.outcomes.size * max(3 * len(found.prior.weights), 64)
    return not check.experiment.sampled or 8 * entries <= check.study.memory


def _resolved(task: Task, scan: Scan, prior: Prior, price: float) -> Array:
    """A point is a true atom where it stands apart, or D dips measurably on the way to its neighbours."""
    points, arcs = prior.points, scan.arcs(prior.points)
    if len(points) == 1:
        return np.ones(1, dtype=bool)
    pairs, middles = scan.between(points)
    risk = task.risk(prior, price)
    heights = risk(points)
    level = heights[pairs].min(1) - risk(middles) < 2 * task.tol
    crowded = np.abs(np.diff(arcs[pairs], axis=1)).max((1, 2)) < (np.inf if has_smooth_middle(prior) else APART)
    touching = heights > prior.certificate.information - 100 * task.tol
    if price:  # the optimum may be a density, which points far apart can stand for: only a dip shows an atom
        crowded |= touching[pairs].all(1)
    resolved = touching & ~np.isin(np.arange(len(points)), pairs[level & crowded])
    if price:  # far points that only hold the bound are no atoms of the optimum
        resolved &= prior.weights > FAINT * prior.weights.max()
    if len(scan.axes) == 1 and task.study.geometry.has_moving_support:  # a density, with atoms at its ends
        resolved |= np.isin(points[:, 0], scan.rulers[0].ends) & (prior.weights > 3 / len(points))
    return resolved


def _limit_of(model: Model, interest: list[str], cost: Any, budget: float | None) -> Smooth | None:
    """Made afresh, so that a result does not keep its study's arrays alive."""
    return limit_of(Study(model, cost=cost, budget=budget, interest=interest))


def _result(
    task: Task, checked: Found, found: Found, scan: Scan | None, named: dict[str, Array] | None, tol: float
) -> Optimum:
    study, experiment, prior = task.study, task.experiment, checked.prior
    information, weights, resolved, risk = prior.certificate.information, prior.weights, None, None
    if scan:
        points, weights = without_underflow(study, prior.points, weights)
        named = study.named(points)
        order = np.lexsort(list(named.values())[::-1])
        order = order[weights[order] > 0]
        named, weights = {name: values[order] for name, values in named.items()}, weights[order]
        resolved = _resolved(task, scan, prior, found.prior.certificate.price)[order]
    assert named is not None
    if len(study.names) == 1 and not study.hellinger:
        where, values = found.peaks.curve
        order = np.argsort(where[:, 0], kind="stable")
        risk = {**study.named(where[order]), "weight": values[order]}
    searched = scan is not None and len(scan.axes) <= 2 and scan.spacing <= 1.5 * SCAN_SPACING
    upper_bound = max(checked.peaks.ceiling, information)
    informations, bounds = (np.concatenate(arrays) for arrays in zip(*(s[2:] for s in task.history), strict=True))
    history = history_of(informations, bounds - informations)
    history[-1] = information, upper_bound - information
    result = Optimum(
        points=named,
        weights=weights,
        information=information,
        upper_bound=upper_bound,
        bound="estimated" if experiment.sampled or (scan and not searched) else "searched" if scan else "grid",
        converged=bool(upper_bound - information <= tol),
        tol=tol,
        history=history,
        n=experiment.n,
        resolved=resolved,
        risk=risk,
        limit=partial(_limit_of, study.model, study.names, study.cost and study.cost.function, study.budget),
    )
    channel = experiment.channel(prior.points) if study.hellinger else prior.channel
    if experiment.sampled:
        result = replace(result, standard_error=experiment.outcomes.standard_error(channel, prior.weights))
    if study.hellinger:
        history.information = np.nan  # the solver never works it out
        true_information = float(prior.weights @ channel.divergences(channel.mix(prior.weights)))
        result = replace(
            result,
            information=true_information,
            objective=Hellinger.distance(information),
            upper_bound=None,
            bound=None,
        )
    return result
