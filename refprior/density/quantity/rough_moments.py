"""The mean and the variance of a user's function, which may have steps, kinks and poles."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refprior.arrays import TINY, Array
from refprior.density.quantity.field import Field
from refprior.density.quantity.focus import region_beyond
from refprior.density.quantity.lines import REPLICATES, Bundle, replicate_error
from refprior.density.quantity.mixture import Mixture, nested_about
from refprior.density.quantity.moments import ACCURACY, POWER_ERROR, UNKNOWN, Estimate, Moments
from refprior.density.quantity.panels import Resolution, cut
from refprior.density.quantity.survey import Survey

_BOOLE = np.array([7, 32, 12, 32, 7]) / 90
_RESOLUTION = Resolution(width=0.8, tolerance=3e-4, by_size=True)
_FIRST_LINES = 16  # of each replicate
_GOAL = 4 * ACCURACY  # the replicates overstate the error by that much or more
_BUDGET = 8e6  # values of the quantity
_RARE = 0.01  # tails of this mass get lines of their own if they carry most of a moment
_MOST_PARTS = 6  # for such a tail: one that needs more, as a ring does, is long enough for the other lines to meet
_NARROWINGS = 3  # of the first panels, fourfold each time, while features lie unseen between their nodes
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
            value, error = self._past_poles(order)
            return Estimate(value, max(error, self._far_share(order)))
        if self._heavy(order):
            return self._by_tilting(order)
        if not self._survey.rough and not self._field.nodes.flat:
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

    def _along(self, bundle: Bundle, order: int) -> Bundle:
        """The same lines, with z^order as their quantity."""
        return bundle.of(Field(self._field.chart, lambda theta: self._integrand(theta, order)))

    def _past_poles(self, order: int) -> Estimate:
        """From lines, with more of them near each pole. A probe that lands by a pole shows no unseen feature."""
        bundle = self._survey.bundle
        for pole in self._survey.poles:
            if len(pole.normals) > 1:  # lines cross a wall, but would pass by a point
                bundle = bundle.with_shells(nested_about(self._field, pole.u, pole.normals))
        for sums in _doublings(self._along(bundle, order), _RESOLUTION):
            if sums.by_ratio.error < _GOAL:
                break
        return sums.by_ratio

    def _by_lines(self, order: int) -> Estimate:
        """From lines, with more of them in light tails, and panels narrow enough for every feature."""
        bundle = self._survey.bundle
        rare = self._rare_parts(order)
        for parts in rare:
            bundle = bundle.with_focus(parts)
        bundle = self._along(bundle, order)
        for narrowing in range(_NARROWINGS + 1):
            resolution = replace(_RESOLUTION, width=_RESOLUTION.width / 4**narrowing)
            for sums in _doublings(bundle, resolution):
                value, noise = sums.outright if rare else sums.by_ratio
                if noise < max(sums.hidden, _GOAL):
                    break
            if sums.hidden < max(noise, _GOAL):
                break
        if value == 0 == noise and not self._field.telling_nodes.flat:  # no line has met the rest of the quantity
            return UNKNOWN
        return Estimate(value, noise + sums.hidden)

    def _rare_parts(self, order: int) -> list[Mixture]:
        """Parts that cover each tail, if the tails are light and yet carry most of E|z|^order."""
        nodes = self._field.scattered
        low, high = nodes.values[nodes.at_levels(np.array([_RARE, 1 - _RARE]))]
        sizes = nodes.masses * np.abs(self._powers(nodes.values, order))
        if sizes[(nodes.values < low) | (nodes.values > high)].sum() <= sizes.sum() / 2:
            return []
        found = (region_beyond(self._field, nodes, edge, sign) for edge, sign in ((low, -1), (high, 1)))
        return [region.parts for region in found if region is not None and len(region.parts.weights) <= _MOST_PARTS]


class _Sums(NamedTuple):
    """The mean of a quantity from some lines.

    Attributes:
        by_ratio: Divided by the mass that the lines meet, which cancels noise.
        outright: Not so divided. The mass of a part that other parts' nodes step over would be counted twice.
        hidden: The relative error from features that lie unseen between nodes, which the replicates all share.
    """

    by_ratio: Estimate
    outright: Estimate
    hidden: float


def _doublings(bundle: Bundle, resolution: Resolution) -> Iterator[_Sums]:
    """From twice as many lines each time, while the budget lasts."""
    sums = np.zeros((4, REPLICATES))
    work = 0
    start, stop = 0, _FIRST_LINES
    while 2 * work <= _BUDGET:
        more, effort = _line_sums(bundle, resolution, start, stop)
        sums += more
        work += effort
        masses, totals, sizes, hidden = sums
        size = sizes.mean() or 1.0
        ratio = totals.sum() / masses.sum()
        by_ratio = Estimate(ratio, replicate_error(totals - ratio * masses) / size)
        outright = Estimate(totals.mean() / stop, replicate_error(totals) / size)
        yield _Sums(by_ratio, outright, hidden.mean() / size)
        start, stop = stop, 2 * stop


def _line_sums(bundle: Bundle, resolution: Resolution, start: int, stop: int) -> tuple[Array, int]:
    """For each replicate, the integrals of 1, the quantity, its size and its unseen size; and the work they took."""
    sums = np.zeros((4, REPLICATES))
    work = 0
    for lines in bundle.lines(start, stop):
        found = cut(lines, resolution)
        sums[3] += found.hidden_size / REPLICATES
        work += found.work
        for panels in (found.smooth, found.rough):
            masses = panels.width[:, None] * panels.densities * _BOOLE
            terms = masses * np.nan_to_num(panels.values)
            for row, integrand in zip(sums[:3], (masses, terms, np.abs(terms)), strict=True):
                row += np.bincount(lines.replicates[panels.line], integrand.sum(1), REPLICATES)
    return sums, work
