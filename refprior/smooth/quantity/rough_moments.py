"""The mean and the variance of a user's function, which may have steps, kinks and poles."""

import numpy as np

from refprior.arrays import TINY, Array
from refprior.smooth.quantity.field import Field
from refprior.smooth.quantity.lines import REPLICATES, Bundle, replicate_error
from refprior.smooth.quantity.mixture import nested_about
from refprior.smooth.quantity.moments import ACCURACY, POWER_ERROR, UNKNOWN, Estimate, Moments
from refprior.smooth.quantity.panels import Resolution, cut
from refprior.smooth.quantity.survey import Survey

_BOOLE = np.array([7, 32, 12, 32, 7]) / 90
_RESOLUTION = Resolution(width=0.8, tolerance=3e-4, by_size=True)
_FIRST_LINES = 16  # of each replicate
_GOAL = 4 * ACCURACY  # the replicates overstate the error by that much or more
_BUDGET = 8e6  # values of the quantity
_EDGE = 0.05  # a tail power that passes the order by less leaves nearly all the moment to extrapolation
_OUTGROWN = 5.0  # nats above the density's own height, at which a rising integrand is not a stray value
_STEADY = 0.9  # the least ratio of two successive slopes, for a rise that will not turn over


class RoughMoments(Moments):
    """The moments of any quantity.

    Args:
        field: The quantity and its density.
        survey: Of that field.
    """

    def __init__(self, field: Field, survey: Survey) -> None:
        super().__init__(field)
        self._survey = survey

    def _expectation(self, order: int) -> Estimate:
        poles = self._survey.poles
        signs = {pole.sign for pole in poles if pole.tail_power < order + POWER_ERROR}
        signs |= self._outgrowing(order)
        if signs:
            return Estimate(sum(sign**order * np.inf for sign in signs))
        if any(pole.tail_power < order + _EDGE for pole in poles):
            return UNKNOWN
        if poles:
            # No tilt is smooth at a pole, so what lies beyond the ends of the lines can only be held as an error.
            value, error = self._by_lines(order)
            return Estimate(value, max(error, self._far_share(order)))
        if self._heavy(order):
            return self._by_tilting(order)
        if not self._survey.rough:
            estimate = self._by_rules(order)
            if estimate.error < max(ACCURACY, self._field.chart.error):
                return estimate
        return self._by_lines(order)

    def _outgrowing(self, order: int) -> set[int]:
        """The signs with which |z|^order times the density rises without end along some ray."""
        values, log_densities, radii = self._survey.rays
        logs = log_densities + order * (np.log(np.abs(values - self._centre) + TINY) - np.log(self._scale))
        before, last = (np.diff(logs) / np.diff(radii)).T
        height = -np.linalg.slogdet(self._field.spread)[1]
        endless = (logs[:, -1] > height + _OUTGROWN) & (before > 0) & (last > _STEADY * before)
        return set(np.sign(values[endless, -1] - self._centre).astype(int).tolist())

    def _integrand(self, theta: Array, order: int) -> Array:
        """z^order, but very near a pole its mean there, which for a tail power α is α / (α - order) times the least."""
        values = self._field.quantity(theta)
        powers = self._powers(values, order)
        for pole in self._survey.poles:
            mean = self._powers(np.array(pole.near_value), order) / (1 - order / pole.tail_power)
            powers = np.where(pole.sign * values > pole.sign * pole.near_value, mean, powers)
        return powers

    def _by_lines(self, order: int) -> Estimate:
        """From twice as many lines at a time, until the replicates agree."""
        bundle = self._survey.bundle
        for pole in self._survey.poles:
            if len(pole.normals) > 1:  # lines cross a wall, but would pass by a point
                bundle = bundle.with_shells(nested_about(self._field, pole.u, pole.normals))
        bundle = bundle.of(Field(self._field.chart, lambda theta: self._integrand(theta, order)))
        sums = np.zeros((3, REPLICATES))
        work = 0
        start, stop = 0, _FIRST_LINES
        while True:
            more, effort = _line_sums(bundle, start, stop)
            sums += more
            work += effort
            masses, totals, sizes = sums
            value = totals.sum() / masses.sum()
            error = replicate_error(totals - value * masses) / (sizes.mean() or 1.0)
            if error < _GOAL or 2 * work > _BUDGET:
                return Estimate(value, error)
            start, stop = stop, 2 * stop


def _line_sums(bundle: Bundle, start: int, stop: int) -> tuple[Array, int]:
    """For each replicate, the integrals of 1, the quantity and its size along some lines; and the work it took."""
    sums = np.zeros((3, REPLICATES))
    work = 0
    for lines in bundle.lines(start, stop):
        found = cut(lines, _RESOLUTION)
        work += found.work
        for panels in (found.smooth, found.rough):
            masses = panels.width[:, None] * panels.densities * _BOOLE
            terms = masses * np.nan_to_num(panels.values)
            for row, integrand in zip(sums, (masses, terms, np.abs(terms)), strict=True):
                row += np.bincount(lines.replicates[panels.line], integrand.sum(1), REPLICATES)
    return sums, work
