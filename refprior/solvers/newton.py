"""Newton's method on a working set of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from refprior import checks
from refprior.arrays import Array, blocks
from refprior.solvers.interior_point import Iterate, iterates
from refprior.solvers.problem import Problem, Progress, affordable, certify

_SMALL = 160  # up to this many rows, choosing among them costs more than it saves


@dataclass(frozen=True)
class Newton:
    """A primal-dual interior-point method: tens of steps to a gap of 1e-9, whatever the matrix.

    Few rows carry weight at the optimum, so it solves on a subset, adds the rows that the certificate shows
    to be missing, and goes on from there.
    """

    max_steps: int = 1000

    def __post_init__(self) -> None:
        checks.count("max_steps", self.max_steps)

    def iterate(self, problem: Problem, start: Array | None, tol: float) -> Iterator[Progress]:
        rows = problem.channel.shape[0]
        if rows > _SMALL and not problem.channel.whole and (start is None or rows > 4 * problem.channel.shape[1]):
            yield from self._working_sets(problem, start, tol)
            return
        steps = iterates(problem, np.ones(rows)) if start is None else iterates(problem, start + 1e-14 / rows, spread=0.01)
        for step in _until_stalled(islice(steps, self.max_steps)):
            yield Progress(step.weights, np.array([step.information]), np.array([step.upper_bound]))

    def _working_sets(self, problem: Problem, start: Array | None, tol: float) -> Iterator[Progress]:
        channel, excess = problem.channel, problem.excess
        rows, outcomes = channel.shape
        even = affordable(np.full(rows, 1 / rows), excess)
        certificate = certify(problem, even)
        yield Progress(even, np.array([certificate.information]), np.array([certificate.upper_bound]), certificate)
        directions = _directions(problem)
        active = _first_set(directions, certificate.scores, outcomes)
        weights = np.zeros(rows)
        weights[active] = 1 / active.sum()
        dropped = np.zeros(rows, dtype=int)
        bound, taken, spread, goal = certificate.upper_bound, 1, 0.0, max(1e-3 * certificate.gap, tol / 2)
        while taken < self.max_steps:
            if excess is not None:
                active[[excess.argmin(), excess.argmax()]] = True
            missing = -active.sum() % channel.granule
            active[np.argsort(np.where(active, np.inf, -certificate.scores))[:missing]] = True
            chosen = np.flatnonzero(active)
            inner = problem if active.all() else problem.restrict(chosen)
            steps: list[Iterate] = []
            path = iterates(inner, weights[chosen] + 1e-14 / rows, certificate.price if spread else 0, spread)
            for step in _until_stalled(islice(path, self.max_steps - taken)):
                steps.append(step)
                if step.upper_bound - step.information <= (tol / 2 if active.all() else goal):
                    break
            taken += len(steps)
            last = min(steps, key=lambda step: step.upper_bound - step.information)
            # A trace of weight on every row keeps q positive wherever a row is, and so the bound finite.
            trace = min(tol, 1e-9) * 1e-4
            weights = trace * even
            weights[chosen] += (1 - trace) * last.weights
            certificate = certify(problem, weights)
            informations = np.array([step.information for step in steps[:-1]] + [certificate.information])
            yield Progress(weights, informations, np.append(np.full(len(steps) - 1, bound), certificate.upper_bound), certificate)
            bound = min(bound, certificate.upper_bound)
            scores = certificate.scores
            violators = np.flatnonzero(~active & (scores > scores[chosen].max()))
            if not len(violators) and (goal <= tol / 2 or last.upper_bound - last.information > goal):
                return
            shortfall = certificate.information - scores
            idle = active & (weights * len(chosen) < 10 * shortfall) & (shortfall > 0.1 * min(certificate.gap, 0.1)) & (dropped < 2)
            dropped += idle
            active &= ~idle
            active[_spread_out(directions, violators, np.flatnonzero(active), scores)] = True
            goal = max(min(goal, certificate.gap * (0.01 if len(violators) > 0.3 * len(chosen) else 1e-4)), tol / 2)
            spread = min(0.1, 10 * certificate.gap**0.5)


def _until_stalled(steps: Iterator[Iterate]) -> Iterator[Iterate]:
    """Stop once rounding error keeps the gap from falling."""
    least, since = np.inf, 0
    for step in steps:
        gap = step.upper_bound - step.information
        if not np.isfinite(gap):
            return
        yield step
        least, since = (gap, 0) if gap < 0.9 * least else (least, since + 1)
        if gap <= 0 or since > (5 if least < 1e-11 else 25):
            return


@lru_cache(maxsize=4)
def _projection(outcomes: int) -> Array:
    return np.random.default_rng(0).standard_normal((outcomes, 16))


def _directions(problem: Problem) -> Array:
    """A unit vector for each row, by random projection: rows that are alike point alike."""
    sketch = problem.channel.expect(_projection(problem.channel.shape[1]))
    return (sketch / np.sqrt(np.vecdot(sketch, sketch) + 1e-300)[:, None]).astype(np.float32)


def _first_set(directions: Array, scores: Array, outcomes: int) -> Array:
    """Rows that point in different directions, and of those the ones with the highest scores."""
    rows = len(scores)
    sample = np.random.default_rng(0).permutation(rows)[: min(6 * outcomes, 1000)]
    sample = sample[np.argsort(-scores[sample])]
    alike = np.triu(directions[sample] @ directions[sample].T > 0.97, 1)
    active = np.zeros(rows, dtype=bool)
    if alike.any(0).mean() < 0.2:  # unrelated rows: the scores alone say which matter
        active[np.argsort(-scores)[: max(min(int(1.5 * outcomes), 4000), outcomes // 2, 64)]] = True
        return active
    covered = np.zeros(len(sample), dtype=bool)
    while not covered[first := covered.argmin()]:
        active[sample[first]] = covered[first] = True
        covered |= alike[first]
    active[scores.argmax()] = True
    return active


def _spread_out(directions: Array, violators: Array, active: Array, scores: Array) -> Array:
    """All the violators if they are few. Else they crowd round a few peaks: take some near each active row."""
    if len(violators) <= max(len(active), 48):
        return violators
    reference = np.ascontiguousarray(directions[active].T)
    owners = np.concatenate([(directions[violators[part]] @ reference).argmax(1) for part in blocks(len(violators), len(active))])
    order = np.lexsort((-scores[violators], owners))
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    each = int(np.clip(max(len(active), 48) // len(starts), 1, 8))
    return violators[order[(starts[:, None] + sizes[:, None] * np.arange(each) // each).ravel()]]
