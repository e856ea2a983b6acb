"""The squared Fisher distance between two states of a law that is known only by its density."""

import numpy as np

from refprior.arrays import Array
from refprior.likelihood.law import Law

_LOOSE = 1e9  # times the 1e-13 to which mass is integrated: a distance needs four digits
_ROUNDING = 1e-28  # a squared distance that the rounding of two log densities gives
_MOST_PANELS = 120
_APART = 200.0  # a log ratio beyond which two densities share nothing


def squared_distance(law: Law, first: Array, second: Array) -> tuple[Array, Array]:
    """For pairs of states: the squared distance over their common support, and the mass that only one support holds.

    The first is 4 ∫ (√p - √q)², which tends to the squared Fisher distance.
    """
    p, q = (np.nan_to_num(np.exp(law.log_atoms(states) / 2)) for states in (first, second))
    lost = np.zeros(len(first))
    if any(law.moving_ends) and law.group.discrete:
        lost += np.where((p == 0) | (q == 0), p**2 + q**2, 0).sum(1)
    squared = 4 * np.square(p - q).sum(1)
    if not law.has_density or (law.group.discrete and np.square(p).sum(1).min() > 1 - 1e-9):
        return squared, lost
    if any(law.moving_ends):
        lost += _swept_mass(law, first, second)
    if law.has_parts:
        return squared + _over_parts(law, first, second), lost
    of_density, seen = _over_bulk(law, first, second)
    missed = np.flatnonzero(law.misses_mass(seen + np.square(p).sum(1)))
    if len(missed):
        of_density[missed] = _over_parts(law, first[missed], second[missed])
    return squared + of_density, lost


def _over_bulk(law: Law, first: Array, second: Array) -> tuple[Array, Array]:
    """By one small rule round the first density's mode. Also the mass that this rule sees."""
    y, log_weights = law.frame(first).bulk_rule()
    p, q = (np.exp(np.minimum(law.log_density(states, y) + log_weights, 600) / 2) for states in (first, second))
    if any(law.moving_ends):
        q = np.where(q == 0, p, q)
    return 4 * np.square(p - q).sum(1), np.square(p).sum(1)


def _over_parts(law: Law, first: Array, second: Array) -> Array:
    """By adaptive rules that find every part of each density.

    ∫ (√p - √q)² = ∫ p w + ∫ q w, where w = 1 - sech(½ log q/p) lies in [0, 1], so each density is integrated on its
    own nodes. A light part adds no more than its weight to that, however many of its widths it moves, which would hide
    its resolution. So the result is at least Δθᵀ I Δθ, with the Fisher matrix I of the end where that is smaller.
    """
    width, size = first.shape[1], len(law.link.space)

    def moments(pairs: Array, y: Array, density: Array) -> Array:
        here, there = pairs[:, :width], pairs[:, width:]
        ratio = law.log_density(there, y) - law.log_density(here, y)
        unshared = ~np.isfinite(ratio) & any(law.moving_ends)
        ratio = np.clip(np.nan_to_num(np.where(unshared, 0, ratio)), -_APART, _APART)
        apart = 8 * np.sinh(ratio / 4) ** 2 / np.cosh(ratio / 2)
        linear = density * np.einsum("pnk,pk->pn", law.score(here, y), (there - here)[:, :size]) ** 2
        return np.stack([density, density * apart, np.where(np.isfinite(linear), linear, 0)], axis=-1)

    def scale(totals: Array) -> Array:
        return np.column_stack([np.ones(len(totals)), _LOOSE * (totals[:, 1:] + _ROUNDING)])

    both_ways = np.block([[first, second], [second, first]])
    with np.errstate(invalid="ignore", over="ignore"):
        totals = law.integrate(both_ways, moments, scale, _MOST_PANELS)[1].totals(len(both_ways))
    _, hellinger, linear = totals.T.reshape(3, 2, -1)
    return np.maximum(hellinger.sum(0), linear.min(0))


def _swept_mass(law: Law, first: Array, second: Array) -> Array:
    """About the mass that the moving ends pass over."""
    frame, other = law.frame(first), law.frame(second)
    apart = (frame.high <= other.low) | (other.high <= frame.low)
    swept = np.zeros(len(first))
    for moves, here, there in zip(law.moving_ends, frame[2:], other[2:], strict=True):
        middle = (here / 2 + there / 2)[:, None]
        height = np.exp(np.maximum(law.log_density(first, middle), law.log_density(second, middle)))[:, 0]
        swept += moves * np.maximum(np.abs(here - there) * height, apart)
    return swept
