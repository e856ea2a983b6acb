"""The CDF of a function of several parameters, from as many lines as its error calls for."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from refprior.arrays import Array, evenly
from refprior.density.quantity.cells import Cells, Points, pieces
from refprior.density.quantity.curve import Atoms, Curve, fit_curve
from refprior.density.quantity.field import Field
from refprior.density.quantity.lines import REPLICATES, Bundle, replicate_error
from refprior.density.quantity.panels import Resolution, cut

# Lines are doubled while the error is above a goal and the work is within the budget that goes with that goal.
# Where the last goal binds, level sets touch the lines, and the replicates overstate the error four times or more.
_GOALS = ((5e-8, 6e5), (2e-5, 3e6), (2e-4, 3.6e7))
_FIRST_LINES = 64  # of a replicate
_BIAS = 2e-5  # the error that is allowed along the lines
_FINE_BIAS = 5e-8  # the same where few lines are enough, as in two parameters if no level set touches them
_FEW_LINES_ENOUGH = 2e-4  # the noise of the first lines, below which that is so
_TOLERANCE = 150  # times that bias, for the panels: see Resolution
_WIDTH = 0.9  # of the first panels
_REFINEMENTS = 5  # of the resolution, at most
_PILOT_WORK = 2e6  # beyond which the resolution is not refined
_LEFT_OUT = 1e-4  # times the bias: the mass of a dropped panel, and that beyond the end of a line
_REPEATS = 3  # a value that this many separate sets of lines give mass to is an atom
_WATCHED = expit(np.sinh(np.linspace(-3.6, 3.6, 49)))  # the levels of the first knots
_FINE = Resolution(width=0.3, tolerance=2e-7, turns=True)  # which about meets the fine bias
_CHANCE = 2  # standard errors of a gap between two resolutions that are put down to the few lines
_COMPARED = 200  # levels at which two resolutions are compared


class _Tally:
    """The cells and points of the first ``count`` lines of each replicate."""

    def __init__(self, bundle: Bundle, resolution: Resolution, count: int, lightest: float) -> None:
        self.resolution = resolution
        self.count = 0
        self.work = 0
        self.least = np.inf
        self.greatest = -np.inf
        self.points: list[Points] = []
        self._cells: list[Cells] = []
        self._bundle = bundle
        self._lightest = lightest
        self._hidden = 0.0
        self._sums: dict[float, Array] = {}
        self.grow(count)

    def grow(self, count: int) -> None:
        """Add lines, up to ``count``."""
        levels = np.array(sorted(self._sums))
        for lines in self._bundle.lines(self.count, count):
            panels = cut(lines, self.resolution)
            cells, points = pieces(panels, lines.replicates, self._lightest)
            self._cells.append(cells)
            self.points.append(points)
            self.work += panels.work
            self._hidden += panels.hidden
            seen = np.append(panels.smooth.values[panels.smooth.masses > self._lightest], points.values)
            self.least = seen.min(initial=self.least)
            self.greatest = seen.max(initial=self.greatest)
            if len(levels):
                for level, more in zip(levels, (cells.below(levels) + points.below(levels)).T, strict=True):
                    self._sums[level] += more
        self.count = count

    def _summed(self, levels: Array) -> Array:
        batches = zip(self._cells, self.points, strict=True)
        return np.sum([cells.below(levels) + points.below(levels) for cells, points in batches], axis=0)

    def replicate_cdfs(self, levels: Array) -> Array:
        """The CDF in each replicate, at sorted levels that need not be kept up."""
        return self._summed(levels) / (self.count * self.totals.mean())

    def below(self, levels: Array) -> Array:
        """For each replicate, the mass at or below each level. The sums are kept up as lines are added."""
        new = np.setdiff1d(levels, list(self._sums))
        if len(new):
            self._sums.update(zip(new, self._summed(new).T, strict=True))
        return np.array([self._sums[level] for level in levels]).reshape(-1, REPLICATES).T / self.count

    @property
    def totals(self) -> Array:
        """The whole mass in each replicate."""
        return self.below(np.array([np.inf]))

    def cdf(self, levels: Array) -> Array:
        return self.below(levels).mean(0) / self.totals.mean()

    @property
    def noise(self) -> float:
        """The error from the finite number of lines, at the worst of all the levels asked for so far."""
        totals = self.totals
        masses = self.below(np.array(list(self._sums)))
        return replicate_error(masses - masses.mean(0) * totals / totals.mean())

    @property
    def hidden(self) -> float:
        """The mass of features that the nodes stepped over."""
        return self._hidden / (self.count * REPLICATES)

    @property
    def lost(self) -> float:
        """The mass that no line has met, as far as the total shows it."""
        return max(abs(self.totals.mean() - 1) - replicate_error(self.totals), 0)

    def atoms(self) -> Atoms:
        values, masses, _ = map(np.concatenate, zip(*self.points, strict=True))
        distinct, rank, repeats = np.unique(values, return_inverse=True, return_counts=True)
        shares = np.bincount(rank, masses) / (self.count * self.totals.sum())
        return Atoms(distinct[repeats >= _REPEATS], shares[repeats >= _REPEATS])

    def ladder(self) -> tuple[Array, Array]:
        """Sorted values at the cells and points, and roughly the CDF at each."""
        values = np.concatenate([cells.low for cells in self._cells] + [points.values for points in self.points])
        masses = np.concatenate([cells.cubic.sum(0) for cells in self._cells] + [p.masses for p in self.points])
        order = np.argsort(values)
        return np.clip(values[order], self.least, self.greatest), masses[order].cumsum() / masses.sum()


def distribution(field: Field) -> tuple[Curve, float]:
    """The CDF of a field's quantity, and its largest error apart from that of the density."""
    tally, bias = _pilot(field)
    guide, levels = tally.ladder()
    knots = _quantiles(guide, levels, _WATCHED)
    tally.below(knots)
    while _worth_doubling(tally, field.chart.error):
        tally.grow(2 * tally.count)
    ends = [tally.least, np.nextafter(tally.greatest, np.inf)]
    tolerance = max(tally.noise, bias, _FINE_BIAS) / 8
    curve, misfit = fit_curve(tally.cdf, np.union1d(knots, ends), tally.atoms(), guide, tolerance)
    return curve, float(tally.noise + bias + tally.hidden + tally.lost + misfit)


def _quantiles(values: Array, levels: Array, wanted: Array) -> Array:
    return np.unique(values[np.minimum(levels.searchsorted(wanted), len(values) - 1)])


def _worth_doubling(tally: _Tally, density_error: float) -> bool:
    error = tally.noise + tally.lost
    if error < density_error / 4:
        return False
    return any(error > goal and 2 * tally.work < budget for goal, budget in _GOALS)


def _pilot(field: Field) -> tuple[_Tally, float]:
    """The first lines, at a resolution that halving the panels does not improve on; and the error that it leaves."""
    allowed = _FINE_BIAS if field.chart.size < 3 else _BIAS
    bundle = Bundle(field, _LEFT_OUT * allowed)

    def tally_at(resolution: Resolution) -> _Tally:
        return _Tally(bundle, resolution, _FIRST_LINES, _LEFT_OUT * allowed)

    coarse = tally_at(Resolution(_WIDTH, _TOLERANCE * _BIAS))
    coarse.below(_quantiles(*coarse.ladder(), _WATCHED))
    if allowed == _FINE_BIAS and coarse.noise < _FEW_LINES_ENOUGH:
        coarse = tally_at(_FINE)
    else:
        allowed = _BIAS
    fine = tally_at(coarse.resolution.finer())
    bias = _bias(coarse, fine)
    for _ in range(_REFINEMENTS):
        if bias + coarse.hidden < allowed or fine.work > _PILOT_WORK:
            break
        if coarse.resolution.turns or coarse.hidden > allowed:
            coarse = fine
            fine = tally_at(coarse.resolution.finer())
        else:
            coarse = tally_at(replace(coarse.resolution, turns=True))
        bias = _bias(coarse, fine)
    return coarse, max(bias, allowed)


def _bias(coarse: _Tally, fine: _Tally) -> float:
    """The largest gap between two CDFs that more lines would not average out.

    It is sought at even levels, and where the quantity is rough or turns.
    """
    special = np.sort(np.concatenate([points.values for points in fine.points]))
    levels = np.union1d(_quantiles(*fine.ladder(), np.linspace(0, 1, _COMPARED)), evenly(special, _COMPARED))
    gaps = coarse.replicate_cdfs(levels) - fine.replicate_cdfs(levels)
    chance = _CHANCE * gaps.std(0, ddof=1) / np.sqrt(REPLICATES)
    return float((np.abs(gaps.mean(0)) - chance).max())
