"""Maxima along many segments at once, with no derivative and with a ceiling for each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array

Risk = Callable[[Array], Array]

_PARTS = 8  # of a bracket, two of which make the next one
_MOST_ROUNDS = 50  # 4⁵⁰ is 1e30: only near 0 are floats closer than that
# Let a peak fall as s^α on one side, at the distance s from its tip. If the nearest sample on that side is t ≤ h
# from the tip and the next is h further, the tip is t^α above the first, and the first is (t + h)^α - t^α above the
# second. The ratio is greatest at t = h, where it is 1 / (2^α - 1): 1 at a kink, 2.4 for a square root, and under 6
# for any α ≥ 1/4.
CHORDS_TO_TIP = 6
_ON_A_PIN = 1e-3  # of a bracket: so small a shift leaves the samples even enough for their chords
_LEFT_AT_MOST = 1 / 20  # the share of the tolerance, or of a peak's distance from the level, that may stay unknown


class Tops(NamedTuple):
    """The best point that each of some searches found, its value, and the most that the true maximum may be."""

    points: Array
    values: Array
    ceilings: Array

    @classmethod
    def exact(cls, risk: Risk, points: Array) -> "Tops":
        """Searches of one point each."""
        values = risk(points) if len(points) else np.zeros(0)
        return cls(points, values, values.copy())

    @classmethod
    def joined(cls, *parts: "Tops") -> "Tops":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Array) -> "Tops":
        return Tops(*(array[rows] for array in self))

    def update(self, rows: Array, newer: "Tops") -> None:
        """Let closer searches replace the ceilings of these rows, and their points where they found higher ones."""
        higher = newer.values > self.values[rows]
        self.points[rows[higher]] = newer.points[higher]
        self.values[rows[higher]] = newer.values[higher]
        self.ceilings[rows] = np.maximum(newer.ceilings, self.values[rows])


class Aim(NamedTuple):
    """How well peaks must be known. It decides when a search stops, and is no part of any ceiling.

    Attributes:
        level: The information of the prior, which the peaks that matter are close to.
        tol: The gap that is wanted.
        share: What part of the whole allowance one search may use.
    """

    level: float
    tol: float
    share: float = 1.0

    def allowance(self, values: Array) -> Array:
        """How far above each of these values its peak may still be."""
        return self.share * _LEFT_AT_MOST * np.maximum(self.tol, np.abs(values - self.level))


def zoom(profile: Callable[[Array, Array], Tops], low: Array, high: Array, aim: Aim, pins: Array | None = None) -> Tops:
    """Sample each segment evenly, keep the two parts beside the best sample, and repeat.

    The ceiling holds where the profile has one peak in the first two parts that are kept, be it smooth, a kink,
    a cusp or the edge of a jump.

    Args:
        profile: Of the indices of segments and a place in each. It may be a search itself.
        low: Where each segment starts.
        high: Where each one ends.
        aim: When to stop.
        pins: A place in each that rounding must not move a sample off, as a peak there may have no width.
    """
    active = np.arange(len(low))
    finest = _PARTS * np.finfo(float).eps * (high - low)  # what floats allow anywhere but near 0
    tops = None
    for _ in range(_MOST_ROUNDS):
        places = np.clip(np.linspace(low, high, _PARTS + 1, axis=1), low[:, None], high[:, None])
        if pins is not None:
            is_pin = np.abs(places - pins[active, None]) < _ON_A_PIN * (high - low)[:, None]
            places = np.where(is_pin, pins[active, None], places)
        sampled = profile(np.repeat(active, _PARTS + 1), places.ravel())
        values = sampled.values.reshape(places.shape)
        rows = np.arange(len(active))
        best = values.argmax(1)
        found = sampled.take(rows * (_PARTS + 1) + best)
        allowance = aim.allowance(found.values)
        rise = _rise(values, best)
        # Once every float has been tried the maximum is known, whatever the chords say.
        exhausted = high - low <= _PARTS * np.spacing(np.minimum(np.abs(low), np.abs(high)))
        exhausted |= (places[rows, best] == 0) & (high - low <= finest[active])
        rise = np.where(exhausted, np.minimum(rise, allowance), rise)
        found = found._replace(ceilings=sampled.ceilings.reshape(places.shape).max(1) + rise)
        tops = tops or found
        tops.update(active, found)
        going = rise > allowance
        low = places[rows, np.maximum(best - 1, 0)][going]
        high = places[rows, np.minimum(best + 1, _PARTS)][going]
        active = active[going]
        if not len(active):
            break
    assert tops is not None
    return tops


def _rise(values: Array, best: Array) -> Array:
    """The most that a peak can stand above the best of even samples.

    The chord on either side of the part that holds the tip bounds it. So the largest of the four nearest chords
    can be left out, and must be: it may span a jump, which no zooming shrinks. A best sample at an end has no
    chord beyond it, and there all four count.
    """
    first = np.clip(best - 2, 0, _PARTS - 4)
    nearest = np.take_along_axis(values, first[:, None] + np.arange(5), axis=1)
    chords = np.sort(np.abs(np.diff(nearest)))
    at_an_end = (best == 0) | (best == _PARTS)
    return CHORDS_TO_TIP * np.where(at_an_end, chords[:, -1], chords[:, -2])


def moved(points: Array, axes: Array | int, places: Array) -> Array:
    """The points with one coordinate of each replaced."""
    result = points.copy()
    result[np.arange(len(points)), axes] = places
    return result
