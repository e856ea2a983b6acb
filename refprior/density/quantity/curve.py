"""A CDF as a monotone cubic through knots, plus a step at each atom."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from refprior.arrays import TINY, Array

_ROUNDS = 30  # of adding knots
_MOST_KNOTS = 20_000
_FEWEST_GUIDES = 12  # in a piece, for their ranks to part it fairly
_BISECTIONS = 52  # find a point between two knots to the last digit


class Atoms(NamedTuple):
    """Sorted values that hold mass of their own."""

    values: Array
    masses: Array

    def below(self, x: Array) -> Array:
        """Their mass at or below each x."""
        return np.append(0, self.masses.cumsum())[self.values.searchsorted(x, side="right")]


class Curve:
    """A distribution between the first and the last of its knots.

    Args:
        knots: Sorted values. Every atom is one of them.
        levels: The mass at or below each knot, without that of the atoms.
        atoms: The masses at single values.
    """

    def __init__(self, knots: Array, levels: Array, atoms: Atoms) -> None:
        self._knots = knots
        self._levels = np.maximum.accumulate(np.append(0, levels[1:]))
        self._atoms = atoms
        self._widths = np.diff(knots)
        self._rises = np.diff(self._levels)

    @cached_property
    def _slopes(self) -> tuple[Array, Array]:
        """At the start and the end of each piece, in units of its chord. Up to 3 keeps a cubic monotone."""
        with np.errstate(all="ignore"):
            chords = self._rises / self._widths
            share = self._widths[1:] / (self._widths[:-1] + self._widths[1:])
            parabola = share * chords[:-1] + (1 - share) * chords[1:]
            inner = np.minimum(parabola, 3 * np.minimum(chords[:-1], chords[1:]))
            start = np.append(chords[0], inner) / chords
            end = np.append(inner, chords[-1]) / chords
        return np.clip(np.nan_to_num(start, nan=1), 0, 3), np.clip(np.nan_to_num(end, nan=1), 0, 3)

    def _locate(self, x: Array) -> tuple[Array, Array]:
        """The piece that holds each x, and how far across it."""
        x = np.clip(x, self._knots[0], self._knots[-1])
        piece = np.minimum(self._knots.searchsorted(x, side="right"), len(self._widths)) - 1
        return piece, (x - self._knots[piece]) / self._widths[piece]

    def _risen(self, piece: Array, t: Array) -> Array:
        start, end = (slopes[piece] for slopes in self._slopes)
        return self._rises[piece] * t * (start + t * (3 - 2 * start - end + t * (start + end - 2)))

    def cdf(self, x: Array) -> Array:
        piece, t = self._locate(x)
        return np.where(x >= self._knots[-1], 1, self._levels[piece] + self._risen(piece, t) + self._atoms.below(x))

    def pdf(self, x: Array) -> Array:
        """The density of the part that is not in atoms."""
        piece, t = self._locate(x)
        start, end = (slopes[piece] for slopes in self._slopes)
        shape = start + t * (6 - 4 * start - 2 * end + 3 * t * (start + end - 2))
        inside = (x >= self._knots[0]) & (x <= self._knots[-1])
        return np.where(inside, np.maximum(shape, 0) * self._rises[piece] / (self._widths[piece] + TINY), 0)

    def ppf(self, q: Array) -> Array:
        at_knots = self._levels + self._atoms.below(self._knots)
        piece = np.clip(at_knots.searchsorted(q) - 1, 0, len(self._widths) - 1)
        rest = q - at_knots[piece]
        t = np.zeros(len(q))
        for step in 0.5 ** np.arange(1, _BISECTIONS + 1):
            t += step * (self._risen(piece, t + step) < rest)
        inner = self._knots[piece] + t * self._widths[piece]
        return np.where(rest >= self._rises[piece], self._knots[piece + 1], inner)


def fit_curve(
    cdf: Callable[[Array], Array], knots: Array, atoms: Atoms, guide: Array, tolerance: float
) -> tuple[Curve, float]:
    """Add knots until a curve follows a CDF. Also gives the error that is left.

    Args:
        cdf: A function of sorted values.
        knots: The first knots, from the least value to the greatest.
        atoms: The steps of the CDF.
        guide: Many sorted values of the quantity. They say where to cut a piece that spans several decades.
        tolerance: On the CDF.
    """
    knots = np.union1d(knots, atoms.values)
    levels = cdf(knots) - atoms.below(knots)
    doubtful = np.ones(len(knots) - 1, dtype=bool)
    curve = Curve(knots, levels, atoms)
    error = 0.0
    for _ in range(_ROUNDS):
        piece = np.flatnonzero(doubtful & (np.diff(levels) > tolerance))
        checks = np.setdiff1d(_thirds(knots[piece], knots[piece + 1], guide), knots)
        found = cdf(checks)
        misses = np.abs(found - curve.cdf(checks))
        error = misses.max(initial=0)
        places = knots.searchsorted(checks)
        knots = np.insert(knots, places, checks)
        levels = np.insert(levels, places, found - atoms.below(checks))
        curve = Curve(knots, levels, atoms)
        missed = np.isin(knots, checks[misses > tolerance])
        doubtful = missed[:-1] | missed[1:]
        if not doubtful.any() or len(knots) > _MOST_KNOTS:
            break
    return curve, max(error, tolerance)


def _thirds(low: Array, high: Array, guide: Array) -> Array:
    """Two points in each piece: by the guide's values in it, or evenly where they are few.

    The midpoint would not do: equal errors in the slopes at the two ends cancel there.
    """
    shares = np.array([[1 / 3], [2 / 3]])
    first = guide.searchsorted(low, side="right")
    count = guide.searchsorted(high) - first
    by_rank = guide[np.minimum(first + (shares * count).astype(int), len(guide) - 1)]
    return np.where(count >= _FEWEST_GUIDES, by_rank, low * (1 - shares) + high * shares).clip(low, high)
