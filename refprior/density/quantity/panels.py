"""Panels along lines, halved until the quantity and the density are polynomials across each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander

from refprior.arrays import TINY, Array
from refprior.density.quantity.lines import Lines

NODES = np.linspace(0, 1, 5)  # of a panel, which is two cells of three nodes
SIMPSON = np.array([1, 4, 2, 4, 1]) / 12
_FOURTH_DIFFERENCE = np.array([1.0, -4, 6, -4, 1])
_TO_QUARTIC = np.linalg.inv(polyvander(NODES, 4))
_ROUGH = 0.05  # a misfit, as a share of the range of values, that marks a step, a kink or a pole
_ROUGH_SHARE = 1 / 8  # of the tolerance: the mass of a rough panel that may be left at its nodes
_PROBE_GAIN = 20  # makes a probe's misfit comparable with a fourth difference
_PROBE_GAP = 1e-3  # between the two probes, in panels: a staircase looks straight at the nodes, but is flat there
_SURPRISE = 0.6  # a misfit of the probe that only a feature between the nodes explains
_ROUNDING = 32 * np.finfo(float).eps
_DEEPEST = 46  # halvings, after which the nodes of a panel are neighbouring floats
_MOST_PANELS = 600_000  # that a batch goes through; only noise or a crowd of steps needs more
_GRAINS = 16  # a fourth difference magnifies the rounding of the parameters this much


@dataclass(frozen=True)
class Resolution:
    """How finely lines are cut.

    Args:
        width: Of the first panels, in standard deviations.
        tolerance: On a panel's mass times its relative fourth difference, where a line holds a mass of 1.
            Simpson's rule then errs by about a 500th of this.
        turns: Whether to close in on turning points. That matters where many lines turn at one value, since an
            error of ε in that value misplaces a mass of √ε.
        by_size: Whether the mass counts 1 + |value| times, as it does in a mean.
    """

    width: float
    tolerance: float
    turns: bool = False
    by_size: bool = False

    def finer(self) -> "Resolution":
        """With panels half as wide."""
        return replace(self, width=self.width / 2, tolerance=self.tolerance / 16, turns=True)


class Panels(NamedTuple):
    """For each panel its line, where it starts, its width, and a row of values and densities at its nodes."""

    line: Array
    start: Array
    width: Array
    values: Array
    densities: Array

    def pick(self, chosen: Array) -> "Panels":
        return Panels(*(column[chosen] for column in self))

    @property
    def masses(self) -> Array:
        return self.width * (self.densities @ SIMPSON)


class Cut(NamedTuple):
    """The panels of a batch of lines."""

    smooth: Panels
    rough: Panels  # these are light, and count as masses at their nodes, which has no bias
    hidden: float  # an estimate of the mass in features that lie unseen between nodes
    hidden_size: float  # the same, with each mass times the height of its feature

    @property
    def work(self) -> int:
        """About how often the quantity was worked out."""
        return 8 * (len(self.smooth.line) + len(self.rough.line))


def cut(lines: Lines, resolution: Resolution) -> Cut:
    """Cut a batch of lines into panels."""
    panels = _first_panels(lines, resolution.width)
    smooth_ones, rough_ones = [], []
    hidden = 0.0
    hidden_size = 0.0
    spent = 0
    for depth in range(_DEEPEST + 1):
        misfit, surprising, sizes = _misfit(lines, panels)
        hidden += panels.masses[surprising].sum()
        hidden_size += sizes.sum()
        rough = ~(misfit < _ROUGH)
        if resolution.turns:
            rough |= _turning(panels.values)
        coarse = _errors(panels, misfit, rough, resolution) > resolution.tolerance
        spent += len(coarse)
        coarse &= depth < _DEEPEST and spent + 2 * coarse.sum() < _MOST_PANELS
        smooth_ones.append(panels.pick(~coarse & ~rough))
        rough_ones.append(panels.pick(~coarse & rough))
        if not coarse.any():
            break
        panels = _halved(lines, panels.pick(coarse))
    return Cut(_joined(smooth_ones), _joined(rough_ones), hidden, hidden_size)


def _joined(several: list[Panels]) -> Panels:
    return Panels(*map(np.concatenate, zip(*several, strict=True)))


def _first_panels(lines: Lines, width: float) -> Panels:
    """Even panels, with a random offset on each line so that their errors average out."""
    low, high = lines.part.span
    count = int(np.ceil((high - low) / width)) + 1
    offsets = low - width * lines.rng.random((len(lines), 1))
    x = offsets + width * np.arange(4 * count + 1) / 4
    values, densities = lines.values_and_densities(np.arange(len(lines)), x)
    nodes = 4 * np.arange(count)[:, None] + np.arange(5)
    line = np.arange(len(lines)).repeat(count)
    by_panel = (column[:, nodes].reshape(-1, 5) for column in (values, densities))
    panels = Panels(line, x[:, :-1:4].ravel(), np.full(len(line), width), *by_panel)
    return panels.pick(panels.masses > 0)


def _halved(lines: Lines, panels: Panels) -> Panels:
    x = panels.start[:, None] + panels.width[:, None] * (NODES[:-1] + 1 / 8)
    values, densities = lines.values_and_densities(panels.line, x)
    half = panels.width / 2
    return Panels(
        np.tile(panels.line, 2),
        np.concatenate([panels.start, panels.start + half]),
        np.tile(half, 2),
        _interleaved(panels.values, values),
        _interleaved(panels.densities, densities),
    )


def _interleaved(old: Array, new: Array) -> Array:
    both = np.empty((len(old), 9))
    both[:, ::2] = old
    both[:, 1::2] = new
    return np.concatenate([both[:, :5], both[:, 4:]])


def _misfit(lines: Lines, panels: Panels) -> tuple[Array, Array, Array]:
    """How far the quantity is from a polynomial, as a share of its range.

    Also gives the panels where only a probe shows that, and for each an estimate of the integral that is missed.
    """
    rises = panels.values - panels.values[:, [2]]
    extent = np.abs(rises[:, 0]) + np.abs(rises[:, 4])
    grain = np.minimum(_GRAINS * lines.field.grain / panels.width, 1)
    rounding = _ROUNDING * np.abs(panels.values[:, 2]) + grain * extent
    extent += rounding + TINY

    def relative(deviations: Array, chosen: Array | slice) -> Array:
        return np.clip(np.abs(deviations) - rounding[chosen], 0, extent[chosen]) / extent[chosen]

    misfit = relative(rises @ _FOURTH_DIFFERENCE, slice(None))
    plain = np.flatnonzero(misfit < _ROUGH)
    probes = (1 - _PROBE_GAP) * lines.rng.random((len(plain), 1)) + [0, _PROBE_GAP]
    places = panels.start[plain, None] + panels.width[plain, None] * probes
    found = lines.values(panels.line[plain], places)
    expected = np.polynomial.polynomial.polyval(probes.T, _TO_QUARTIC @ rises[plain].T, tensor=False)
    first, second = (found - panels.values[plain, 2:3]).T - expected
    off = relative(first, plain)
    askew = relative(second - first, plain) / _PROBE_GAP
    surprising = off > _SURPRISE
    misfit[plain] = np.maximum.reduce([misfit[plain], _PROBE_GAIN * off, askew])
    missed = plain[surprising]
    sizes = np.abs(first[surprising]) * panels.width[missed]
    if len(missed):
        sizes *= lines.values_and_densities(panels.line[missed], places[surprising, :1])[1][:, 0]
    return misfit, missed, sizes


def _turning(values: Array) -> Array:
    """Whether the slope comes near 0 across a panel that is not flat: two steps in a row differ threefold."""
    steps = np.diff(values)
    return (2 * np.abs(np.diff(steps)) > np.abs(steps[:, :-1] + steps[:, 1:])).any(1)


def _errors(panels: Panels, misfit: Array, rough: Array, resolution: Resolution) -> Array:
    """What is held against the tolerance."""
    densities = panels.densities
    if resolution.by_size:
        densities = densities * (1 + np.abs(np.nan_to_num(panels.values)))
    masses = panels.width * (densities @ SIMPSON)
    of_density = panels.width * np.abs(panels.densities @ _FOURTH_DIFFERENCE) * masses / (panels.masses + TINY)
    return of_density + masses * np.where(rough, 1 / _ROUGH_SHARE, misfit)
