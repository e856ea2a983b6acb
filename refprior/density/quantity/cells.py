"""The mass below any level of the quantity, from the panels of lines."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import TINY, Array, blocks
from refprior.density.quantity.field import crossings
from refprior.density.quantity.lines import REPLICATES
from refprior.density.quantity.panels import SIMPSON, Cut, Panels

_TO_QUADRATIC = np.array([[1.0, 0, 0], [-3, 4, -1], [2, -4, 2]])  # from values at t = 0, ½ and 1 to coefficients


class Points(NamedTuple):
    """Masses at single values."""

    values: Array
    masses: Array
    replicates: Array

    def below(self, levels: Array) -> Array:
        """For each replicate, the mass at or below each of the sorted ``levels``."""
        return _tally(levels.searchsorted(self.values), self.replicates, self.masses, len(levels)).cumsum(1)


class Cells(NamedTuple):
    """Pieces of line across which the quantity rises as a quadratic in t, from 0 to 1, and the mass is a cubic."""

    low: Array
    high: Array
    bend: Array  # the value is low + (high - low) ((1 - bend) t + bend t²)
    cubic: Array  # a row each for the coefficients of t, t² and t³
    replicates: Array

    def below(self, levels: Array) -> Array:
        """For each replicate, the mass at or below each of the sorted ``levels``."""
        total = np.zeros((REPLICATES, len(levels)))
        for block in blocks(len(self.low), len(levels), 2**22):
            total += Cells(*(column[..., block] for column in self))._below(levels)
        return total

    def _below(self, levels: Array) -> Array:
        past, cell, level = crossings(levels, self.low, self.high)
        whole = _tally(past, self.replicates, self.cubic.sum(0, dtype=float), len(levels)).cumsum(1)
        low = self.low[cell]
        rise = (levels[level] - low) / (self.high[cell] - low)
        bend = self.bend[cell].astype(float)
        slope = 1 - bend
        t = 2 * rise / (slope + np.sqrt(np.abs(slope**2 + 4 * bend * rise)) + TINY)
        first, second, third = self.cubic.take(cell, axis=1)
        return whole + _tally(level, self.replicates[cell], t * (first + t * (second + t * third)), len(levels))


def _tally(level: Array, replicates: Array, masses: Array, count: int) -> Array:
    """Sum masses by replicate and by level, leaving out those past the last of ``count`` levels."""
    sums = np.bincount(level * REPLICATES + replicates, masses, (count + 1) * REPLICATES)
    return sums.reshape(count + 1, REPLICATES)[:-1].T


def pieces(cut: Cut, replicates: Array, lightest: float) -> tuple[Cells, Points]:
    """The cells and points of a batch of lines.

    Args:
        cut: Its panels.
        replicates: Of each line.
        lightest: The mass below which a panel is dropped.
    """
    smooth = cut.smooth.pick(cut.smooth.masses > lightest)
    rough = cut.rough.pick(cut.rough.masses > lightest)
    flat = (smooth.values == smooth.values[:, :1]).all(1)
    return _cells(smooth.pick(~flat), replicates), _points(smooth.pick(flat), rough, replicates)


def _points(flat: Panels, rough: Panels, replicates: Array) -> Points:
    """With equal values in a replicate merged."""
    values = np.append(flat.values[:, 0], rough.values)
    masses = np.append(flat.masses, rough.width[:, None] * rough.densities * SIMPSON)
    lines = np.append(flat.line, rough.line.repeat(len(SIMPSON)))
    held = masses > 0
    distinct, rank = np.unique(values[held], return_inverse=True)
    keys, key = np.unique(rank * REPLICATES + replicates[lines[held]], return_inverse=True)
    return Points(distinct[keys // REPLICATES], np.bincount(key, masses[held]), (keys % REPLICATES).astype(np.int8))


def _cells(panels: Panels, replicates: Array) -> Cells:
    values = np.concatenate([panels.values[:, :3], panels.values[:, 2:]])
    densities = panels.densities * panels.width[:, None] / 2
    densities = np.concatenate([densities[:, :3], densities[:, 2:]])
    owners = np.tile(replicates[panels.line], 2)

    slope, curvature = _TO_QUADRATIC[1:] @ (values - values[:, :1]).T
    turns = np.sign(slope) * np.sign(slope + 2 * curvature) < 0
    vertex = -slope[turns] / (2 * curvature[turns])
    values = _split(values, turns, vertex)
    densities = (
        _split(densities, turns, vertex) * np.concatenate([np.ones((~turns).sum()), vertex, 1 - vertex])[:, None]
    )
    owners = np.concatenate([owners[~turns], owners[turns], owners[turns]])

    falls = values[:, 2] < values[:, 0]
    values[falls] = values[falls, ::-1]
    densities[falls] = densities[falls, ::-1]
    low, middle, high = values.T
    bend = np.clip(2 - 4 * (middle - low) / (high - low + TINY), -1, 1)
    cubic = _TO_QUADRATIC @ densities.T / np.arange(1, 4)[:, None]
    # Single precision halves the memory, and its rounding averages out over the cells.
    return Cells(low.copy(), high.copy(), bend.astype(np.float32), cubic.astype(np.float32), owners.astype(np.int8))


def _split(rows: Array, chosen: Array, at: Array) -> Array:
    """Rows of three values of quadratics: those not ``chosen``, then the chosen ones before ``at``, then after."""
    constant, slope, curvature = (_TO_QUADRATIC @ rows[chosen].T)[..., None]
    t = np.column_stack([0 * at, at / 2, at, (1 + at) / 2, np.ones_like(at)])
    values = constant + t * (slope + t * curvature)
    return np.concatenate([rows[~chosen], values[:, :3], values[:, 2:]])
