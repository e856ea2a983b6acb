"""The mean and the variance of a smooth quantity, however heavy its tails.

With z the quantity, centred and scaled, they come from E[z] and E[z²]. Where the tails are light, a quadrature rule
gives those. Elsewhere the density is tilted by a positive factor and charted afresh, out to where the tilted mass
ends. The factors are 1 + z² and exp(±asinh z) = √(1 + z²) ± z, one for each tail.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.density.chart import Chart
from refprior.density.quantity.field import LARGEST, Field, Nodes, Quantity

ACCURACY = 1e-5  # that is aimed at, relative to E|z|^order
_NOTED = 1e-3  # a relative error that the user is told of
_USELESS = 0.1  # a relative error at which no number is given
_FAR_TAIL = 1e-9  # the mass of a tail that a chart holds only in part
_LIGHT = 3e-6  # the share of a moment that such a tail may carry, for the chart to serve
_FINENESSES = (4, 16)  # of the rules that check the first
_CLIPPED = 0.01  # of each tail, in finding a scale for the quantity
_LARGEST_Z = 1e150  # whose square is still a number
POWER_ERROR = 1e-3  # of a measured tail power: one within this of the order counts as equal to it, and diverges
_RELIEF = 0.2  # a tilt this much below a tail's power leaves a tail that dies away within the reach of floats
_FAR_LEVELS = np.array([1e-5, 1e-7, 1e-9])  # of a tail, between which its power is read
_WELL_UNDER = 0.3  # more than such a reading errs by
_HIGH_MOMENT = 4
_TAIL_NODES = 3000


class Estimate(NamedTuple):
    """A value, and its relative error. A value that cannot be told is NaN with an infinite error."""

    value: float
    error: float = 0.0


UNKNOWN = Estimate(np.nan, np.inf)


class Moment(NamedTuple):
    """A value, and what the user should know of it."""

    value: float
    note: str | None


class Moments:
    """The moments of a field's quantity, which has no steps, kinks or poles."""

    def __init__(self, field: Field) -> None:
        self._field = field
        self._rules = {1: field.nodes}
        nodes = field.telling_nodes
        low, self._centre, high = nodes.values[nodes.at_levels(np.array([_CLIPPED, 0.5, 1 - _CLIPPED]))]
        clipped = np.clip(nodes.values, low, high) if high > low else nodes.values
        self._scale = nodes.masses @ np.abs(clipped - self._centre) or 1.0

    @cached_property
    def _first(self) -> Estimate:
        return self._expectation(1)

    @cached_property
    def mean(self) -> Moment:
        return self._reported("mean", self._centre + self._scale * self._first.value, self._first.error)

    @cached_property
    def variance(self) -> Moment:
        if self._first.error < _USELESS and not np.isfinite(self._first.value):
            return Moment(np.inf, None)
        second = self._expectation(2)
        if np.isinf(second.value):
            return Moment(np.inf, None)
        variance = self._scale**2 * (second.value - self._first.value**2)
        return self._reported("variance", variance, max(self._first.error, second.error))

    def _reported(self, name: str, value: float, error: float) -> Moment:
        """With a note where the error of the sum, or that of the density, is large."""
        error = max(error, self._field.chart.error)
        if not error < _USELESS:
            return Moment(
                np.nan, f"the {name} is on the edge of diverging or cannot be worked out, and is given as NaN"
            )
        note = f"the {name} is only good to a relative error of about {error:.0e}"
        return Moment(float(value), note if error > _NOTED else None)

    def _standard(self, values: Array) -> Array:
        """z."""
        with np.errstate(over="ignore"):
            return (values - self._centre) / self._scale

    def _powers(self, values: Array, order: int) -> Array:
        return np.clip(self._standard(values), -_LARGEST_Z, _LARGEST_Z) ** order

    def _expectation(self, order: int) -> Estimate:
        """E[z^order], for an order of 1 or 2."""
        return self._by_tilting(order) if self._heavy(order) else self._by_rules(order)

    def _heavy(self, order: int) -> bool:
        """Whether the far tails, which the chart may have cut off, carry part of the moment."""
        return self._far_share(order) > _LIGHT

    def _far_share(self, order: int) -> float:
        """The share of E|z|^order that the far tails carry."""
        nodes = self._field.nodes
        sizes = nodes.masses * np.abs(self._powers(nodes.values, order))
        low, high = nodes.at_levels(np.array([_FAR_TAIL, nodes.masses.sum() - _FAR_TAIL]))
        far = (nodes.values < nodes.values[low]) | (nodes.values > nodes.values[high])
        return float(sizes[far].sum() / (sizes.sum() or 1.0))

    def _rule(self, fineness: int) -> Nodes:
        if fineness not in self._rules:
            self._rules[fineness] = self._field.rule(fineness)
        return self._rules[fineness]

    def _by_rules(self, order: int) -> Estimate:
        """From finer and finer rules, until two agree."""
        nodes = self._rule(1)
        estimate = Estimate(float(nodes.masses @ self._powers(nodes.values, order)))
        for fineness in _FINENESSES:
            nodes = self._rule(fineness)
            powers = self._powers(nodes.values, order)
            value = float(nodes.masses @ powers)
            estimate = Estimate(value, abs(value - estimate.value) / (nodes.masses @ np.abs(powers) or 1.0))
            if estimate.error < max(ACCURACY, self._field.chart.error):
                break
        return estimate

    def _by_tilting(self, order: int) -> Estimate:
        if order == 2:
            value, error = self._tilted(lambda z: np.log(np.hypot(1, z)), 2)
            return Estimate(value - 1, error)
        upper = self._tilted(np.arcsinh, 1)
        lower = self._tilted(lambda z: -np.arcsinh(z), 1)
        return Estimate((upper.value - lower.value) / 2, max(upper.error, lower.error))

    def _tilted(self, log_size: Callable[[Array], Array], order: int) -> Estimate:
        """E[size^order], for a positive size that grows as |z|, and whose logarithm is given as a function of z."""
        field = self._field

        def logs(theta: Array) -> Array:
            return log_size(np.clip(self._standard(field.quantity(theta)), -LARGEST, LARGEST))

        chart = field.chart.tilted(lambda theta: order * logs(theta))
        if chart.error > _NOTED and self._plainly_diverges(log_size, order):
            return Estimate(np.inf)
        if chart.open_end is not None:
            return Estimate(np.inf) if _tail_power(field.chart, logs, order) < order + POWER_ERROR else UNKNOWN
        tilted, masses = _on_grid(chart, logs)
        overflowing = masses[tilted >= np.log(LARGEST)].sum()
        with np.errstate(over="ignore"):
            return Estimate(float(np.exp(chart.log_mass - field.chart.log_mass)), chart.error + overflowing)

    def _plainly_diverges(self, log_size: Callable[[Array], Array], order: int) -> bool:
        """Whether the density's own far quantiles fall as a power that is well under the order.

        This serves where a tail runs down a neck too thin for floats, so that no tilted chart can follow it.
        """
        nodes = self._rule(_FINENESSES[-1])
        logs = np.maximum(log_size(np.clip(self._standard(nodes.values), -LARGEST, LARGEST)), 0)
        ranks = np.argsort(-logs)
        quantiles = logs[ranks[nodes.masses[ranks].cumsum().searchsorted(_FAR_LEVELS)]]
        with np.errstate(divide="ignore"):
            powers = -np.diff(np.log(_FAR_LEVELS)) / np.diff(quantiles)
        return bool((np.abs(powers) < order - _WELL_UNDER).all())


def _on_grid(chart: Chart, logs: Quantity) -> tuple[Array, Array]:
    """The positive part of ``logs`` at the nodes of a rule, and their masses."""
    u, masses = chart.grid(_TAIL_NODES * 3**chart.size)
    return np.fmax(logs(chart.coordinates.parameters(u)[0]), 0), masses


def _tail_power(chart: Chart, logs: Quantity, order: int) -> float:
    """α, where the mass beyond a size s falls as s^-α and α is about ``order``; or 0 if α is well below that.

    Under a tilt by s^k, L = log s has an exponential tail of rate α - k. High moments of L see that tail alone, and
    E[L^(n + 1)] / E[L^n] = (n + 1) / (α - k).
    """
    tilt = order - _RELIEF
    tilted = chart.tilted(lambda theta: tilt * logs(theta))
    if tilted.open_end is not None:
        return 0.0
    sizes, masses = _on_grid(tilted, logs)
    terms = masses * sizes**_HIGH_MOMENT
    return tilt + (_HIGH_MOMENT + 1) * terms.sum() / (terms @ sizes)
