"""The self-refining grid: solve, search D over the whole range, add the points where it is too high, repeat."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, blocks, product
from refprior.model.scan import Ruler
from refprior.optimum.atoms import in_support, merged, slid
from refprior.optimum.search import Peaks, corners, search_box, search_line
from refprior.optimum.task import Prior, Task
from refprior.solvers.newton import Newton

SCAN_SPACING = 0.4  # for several parameters, where the budget of points allows
_RESOLVABLE_LENGTH = 60  # past this many standard errors, inner atoms are not determined


class Found(NamedTuple):
    prior: Prior
    peaks: Peaks

    @property
    def gap(self) -> float:
        return self.peaks.ceiling - self.prior.certificate.information


@dataclass(frozen=True)
class Scan:
    """The points at which D is first looked at."""

    rulers: list[Ruler]
    axes: list[Array]
    spacing: float

    @classmethod
    def over(cls, rulers: list[Ruler], most: int = 250_000) -> "Scan":
        if len(rulers) == 1:
            spacing = 0.125 if rulers[0].length < 500 else 0.25
            return cls(rulers, [rulers[0].spaced(spacing, least=65)], spacing)
        spacing, least = SCAN_SPACING, {2: 17, 3: 9}.get(len(rulers), 7)
        most = max(most if len(rulers) == 2 else min(most, 20_000), least ** len(rulers))
        while prod(max(int(ruler.length / spacing) + 2, least) | 1 for ruler in rulers) > most:
            spacing *= 1.1
        return cls(rulers, [ruler.spaced(spacing, least) for ruler in rulers], spacing)

    @property
    def points(self) -> Array:
        return product(self.axes)

    def for_sampling(self) -> "Scan":
        """Fewer points: a sampled row is dear, and its tolerance loose."""
        return Scan.over(self.rulers, 4000) if len(self.axes) > 1 else self

    def spread(self, points: Array, weights: Array, ratio: float) -> tuple[Array, Array] | None:
        """A prior from ``ratio`` times the sample size, blurred over what it could not resolve."""
        if len(self.axes) > 1:
            return None
        grid = self.rulers[0].spaced(0.5, least=33)
        arcs, order = self.rulers[0].position(grid), np.argsort(points[:, 0])
        known, reach = self.rulers[0].position(points[order, 0]), 3 / np.sqrt(ratio)
        below, above = (np.interp(arcs + shift, known, weights[order].cumsum(), left=0) for shift in (-reach, reach))
        masses = above - below + 0.1 * (above - below).mean()
        return grid[:, None], masses / masses.sum()

    def arcs(self, points: Array) -> Array:
        return np.column_stack([ruler.position(x) for ruler, x in zip(self.rulers, points.T, strict=True)])


def search(task: Task, scan: Scan, prior: Prior, price: float | None = None, thorough: bool = False) -> Found:
    """The bound over the whole range that this prior's q gives."""
    level = prior.certificate.information
    risk = task.risk(prior, prior.certificate.price if price is None else price)
    if len(scan.axes) > 1:
        most = 150 if task.experiment.sampled else 5000
        starts = prior.points[in_support(prior)]
        return Found(prior, search_box(risk, scan.axes, scan.rulers, starts, level, task.tol, most, thorough))
    return Found(prior, search_line(risk, scan.axes[0], level, task.tol))


def _base(task: Task, scan: Scan) -> Array:
    """The first grid, with about two points a standard error on a line; and no two rows alike."""
    if len(scan.axes) > 1:
        points = Scan.over(scan.rulers, 4000).points if scan.spacing > SCAN_SPACING else product([np.append(a[:-1:2], a[-1]) for a in scan.axes])
        return points
    points = scan.rulers[0].spaced(0.5, least=33)[:, None]
    position = task.experiment.position(points)
    if position is None or np.ptp(position) > 0.9 * scan.rulers[0].length or task.study.budget is not None:
        return points
    bins = np.round((position - position.min()) / max(min(np.ptp(position) / 32, 0.35), 1e-300))
    return points[np.union1d(np.unique(bins, return_index=True)[1], [position.argmin(), position.argmax()])]


def _new_points(task: Task, scan: Scan, found: Found) -> Array:
    """The peaks that are too high, and points on the line from each to the nearest point in use."""
    level, (points, values, *_) = found.prior.certificate.information, found.peaks
    order = np.argsort(-values)
    order = order[values[order] > level + max(task.tol / 4, 1e-5 * found.gap)]
    position = task.experiment.position(points[order])
    cells = scan.arcs(points[order]) / 0.05 if position is None or task.study.budget is not None else position[:, None] / 0.05
    peaks = points[order[np.unique(np.round(cells), axis=0, return_index=True)[1]]]
    used = found.prior.points[in_support(found.prior)]
    here, there = scan.arcs(peaks), scan.arcs(used)
    if len(scan.axes) == 1:
        sort = np.argsort(there[:, 0])
        closest = sort[np.round(np.interp(here[:, 0], there[sort, 0], np.arange(len(sort)))).astype(int)]
        fractions = np.array([-0.5, 0.5, 1.5, 2.5] if not task.experiment.moving else [])
    else:
        parts = blocks(len(here), there.size)
        closest = np.concatenate([np.zeros(0, int), *(np.square(here[p, None] - there).sum(2).argmin(1) for p in parts)])
        fractions = np.array([0.5])
    close = np.abs(here - there[closest]).max(1, initial=0) < 0.6
    origin = used[closest[close]]
    between = origin + fractions[:, None, None] * (peaks[close] - origin)
    return np.vstack([peaks, np.clip(between.reshape(-1, peaks.shape[1]), *corners(scan.rulers))])


def _joined(points: Array, weights: Array, *others: Array) -> tuple[Array, Array]:
    """Distinct points, sorted, with the weights of those that had any."""
    everything = np.vstack([points, *others])
    order = np.lexsort(everything.T[::-1])
    starts = np.flatnonzero(np.append(True, np.diff(everything[order], axis=0).any(1)))
    return everything[order[starts]], np.add.reduceat(np.pad(weights, (0, len(order) - len(weights)))[order], starts)


def _can_slide(task: Task, scan: Scan, prior: Prior) -> bool:
    experiment = task.experiment
    if experiment.moving or experiment.sampled or experiment.banded or task.study.hellinger:
        return False
    unknowns = in_support(prior).sum() * (len(scan.axes) + 1) / 2
    if len(scan.axes) == 1:
        return bool(prior.certificate.information < np.log(_RESOLVABLE_LENGTH / 4))
    columns = len(prior.channel.curvature_columns()[0])
    return bool(unknowns**2 * (columns + unknowns) < 1e11 and 8 * 20 * unknowns * columns < task.study.memory)


def refine(task: Task, scan: Scan, earlier: tuple[Array, Array] | None = None) -> Found:
    """A prior whose gap over the whole range is within the tolerance, or the best that was reached."""
    goal, sharp = 0.8 * task.tol, isinstance(task.study.solver, Newton)
    base = _base(task, scan)
    if (excess := task.study.excess(scan.points)) is not None:
        base = np.vstack([base, scan.points[excess.argmin()], scan.points[excess.argmax()]])
    points, start = _joined(*earlier, base) if earlier else (_joined(base, np.zeros(0))[0], None)
    kept = base if len(scan.axes) == 1 else base[len(base) - 2 * (excess is not None) :]
    best, gap, radius, stalled = None, 1e-3, 0.6, 0
    while stalled < 8:
        weighed = prior = task.weigh(points, start, max(goal / 4, gap * (1e-3 if sharp else 0.03)))
        tidy = False
        if radius > 0.01 and _can_slide(task, scan, prior):
            atoms = slid(task, *merged(task, prior, scan.rulers, radius), scan.rulers, prior.certificate.price, max(goal / 100, gap * 1e-3 * (len(points) > 300)))
            tidy = atoms.certificate.information > prior.certificate.information - 1e-13 and _within_budget(task, atoms)
            prior, radius = (atoms, radius) if tidy else (prior, radius / 2)
        found = search(task, scan, prior)
        if found.gap <= goal and len(scan.axes) > 1:
            found = search(task, scan, prior, thorough=True)
        gap = found.gap
        task.report(gap)
        stalled = 0 if best is None or gap < 0.8 * best.gap else stalled + 1
        best = found if best is None or gap < best.gap else best
        if gap <= goal:
            return _tidied(task, scan, found, goal, tidy)
        if gap < 2 * weighed.certificate.gap and weighed.certificate.gap > max(goal / 4, best.gap * 0.03) and stalled > 1:
            break
        useful = in_support(prior) | (prior.certificate.scores > prior.certificate.information - gap / 10)
        points, start = _joined(prior.points[useful], prior.weights[useful], kept, _new_points(task, scan, found))
    assert best is not None
    return best


def _within_budget(task: Task, prior: Prior) -> bool:
    excess = task.study.excess(prior.points)
    return excess is None or prior.weights @ excess <= 0


def _tidied(task: Task, scan: Scan, found: Found, goal: float, slid_already: bool) -> Found:
    """The same optimum on fewer points, as far as the bound survives it."""
    count = len(found.prior.weights)
    for radius in (0.02,) if slid_already else (0.6, 0.15, 0.02, 0.002, 1e-5):
        if radius > 300 * np.sqrt(task.tol) + 0.15:
            continue
        points, weights = merged(task, found.prior, scan.rulers, radius)
        excess = task.study.excess(points)
        if len(points) == count:
            if slid_already or radius < 0.1:
                break
            continue
        count = len(points)
        if excess is not None and excess.min() > 0:
            continue
        prior = task.weigh(points, weights, goal / 4)
        if prior.certificate.information > found.prior.certificate.information - goal:
            tidy = search(task, scan, prior, thorough=True)
            if tidy.gap <= goal:
                return tidy
    return found
