"""Newton's method on a working set of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from refprior import checks
from refprior.arrays import Array, blocks
from refprior.solvers.blahut_arimoto import BlahutArimoto
from refprior.solvers.interior_point import iterates
from refprior.solvers.problem import Certificate, Point, Problem, Progress, affordable, certify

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
        steps = (
            iterates(problem, np.ones(rows)) if start is None else iterates(problem, start + 1e-14 / rows, spread=0.01)
        )
        for weights, certificate in _until_stalled(islice(steps, self.max_steps)):
            yield Progress.single(weights, certificate)

    def _working_sets(self, problem: Problem, start: Array | None, tol: float) -> Iterator[Progress]:
        channel, excess = problem.channel, problem.excess
        rows, outcomes = channel.shape
        even = affordable(np.full(rows, 1 / rows), excess)
        certificate = certify(problem, even)
        yield Progress.single(even, certificate)
        directions = _directions(problem)
        active, spread = _distinct_rows(directions, certificate.scores, outcomes), 0.0
        weights = active / max(active.sum(), 1)
        if not active.any():
            weights, certificate = _warmed_up(problem, even, certificate)
            promising = (weights * rows > 0.05) | (certificate.scores > certificate.information - certificate.gap / 4)
            active[np.argsort(-certificate.scores)[: max(min(promising.sum(), 2 * outcomes), 2)]] = True
            spread = 0.1
        dropped = np.zeros(rows, dtype=int)
        bound, taken, goal = certificate.upper_bound, 1, max((1e-6 if spread else 1e-3) * certificate.gap, tol / 2)
        while taken < self.max_steps:
            if excess is not None:
                active[[excess.argmin(), excess.argmax()]] = True
            missing = -active.sum() % channel.granule
            active[np.argsort(np.where(active, np.inf, -certificate.scores))[:missing]] = True
            chosen = np.flatnonzero(active)
            inner = problem if active.all() else problem.restrict(chosen)
            steps = []
            path = iterates(inner, weights[chosen] + 1e-14 / rows, spread)
            for step in _until_stalled(islice(path, self.max_steps - taken)):
                steps.append(step)
                if step[1].gap <= (tol / 2 if active.all() else goal):
                    break
            taken += len(steps)
            solved, last = min(steps, key=lambda step: step[1].gap)
            # A trace of weight on every row keeps q positive wherever a row is, and so the bound finite.
            trace = min(tol, 1e-9) * 1e-4
            weights = trace * even
            weights[chosen] += (1 - trace) * solved
            certificate = certify(problem, weights)
            informations = np.array([step[1].information for step in steps[:-1]] + [certificate.information])
            yield Progress(
                weights, informations, np.append(np.full(len(steps) - 1, bound), certificate.upper_bound), certificate
            )
            bound = min(bound, certificate.upper_bound)
            scores = certificate.scores + (0 if excess is None else (certificate.price - last.price) * excess)
            violators = np.flatnonzero(~active & (scores > scores[chosen].max()))
            if not len(violators) and (goal <= tol / 2 or last.gap > goal):
                return
            shortfall = certificate.information - scores
            idle = (
                active
                & (weights * len(chosen) < 10 * shortfall)
                & (shortfall > 0.1 * min(certificate.gap, 0.1))
                & (dropped < 2)
            )
            dropped += idle
            active &= ~idle
            active[_spread_out(directions, violators, np.flatnonzero(active), scores)] = True
            goal = max(min(goal, certificate.gap * (0.01 if len(violators) > 0.3 * len(chosen) else 1e-4)), tol / 2)
            spread = min(0.1, 10 * certificate.gap**0.5)


def _until_stalled(steps: Iterator[tuple[Array, Certificate]]) -> Iterator[tuple[Array, Certificate]]:
    """Stop once rounding error keeps the gap from falling."""
    least, since = np.inf, 0
    for step in steps:
        if not np.isfinite(gap := step[1].gap):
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


def _warmed_up(problem: Problem, weights: Array, certificate: Certificate) -> tuple[Array, Certificate]:
    """Among unrelated rows a few accelerated Blahut–Arimoto steps, each two products, show which matter."""
    rule, logits = BlahutArimoto(), np.log(weights)
    state = rule.init(logits)
    for _ in range(16):
        point = Point(
            weights, certificate.information, certificate.upper_bound, certificate.scores - certificate.information
        )
        state, logits = rule.step(state, logits, point)
        weights = np.exp(np.maximum(logits - logits.max(), -50))
        weights = affordable(weights / weights.sum(), problem.excess)
        certificate = certify(problem, weights)
    return weights, certificate


def _distinct_rows(directions: Array, scores: Array, outcomes: int) -> Array:
    """A row of high score for each direction; none at all if hardly any rows are alike."""
    rows = len(scores)
    sample = np.random.default_rng(0).permutation(rows)[: min(6 * outcomes, 1000)]
    sample = sample[np.argsort(-scores[sample])]
    alike = np.triu(directions[sample] @ directions[sample].T > 0.97, 1)
    active = np.zeros(rows, dtype=bool)
    if alike.any(0).mean() < 0.2 or outcomes < 3:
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
    owners = np.concatenate(
        [(directions[violators[part]] @ reference).argmax(1) for part in blocks(len(violators), len(active))]
    )
    order = np.lexsort((-scores[violators], owners))
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    each = int(np.clip(max(len(active), 48) // len(starts), 1, 8))
    return violators[order[(starts[:, None] + sizes[:, None] * np.arange(each) // each).ravel()]]
