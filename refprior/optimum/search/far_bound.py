"""The bound over the far part of a range on which the model changes without end, and only a cost holds the prior in.

No finite prior's own q bounds D there, as D outgrows the cost. But any q gives a bound. Take (1 - ε) q + ε h, where
h is the law of the data under a prior that is spread over the whole range. Then at every point

    D ≤ KL(row ‖ q) - log(1 - ε)    and    D ≤ KL(row ‖ h) + log(1 / ε).

The first serves inside a window, which is solved as a finite range. The second serves outside it. For h, cut the
range into the N cells of a lattice, give each the mass 1 / N, and share that among pieces at most a standard error
across. As h is at least one piece's mass times that piece's own mixture,

    KL(row ‖ h) ≤ log N + log(pieces in the cell) + KL(row ‖ the piece's mixture).

This *allowance* grows as the logarithm of the distance, so almost any rising cost outgrows it.
"""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, product
from refprior.errors import NotApplicableError
from refprior.likelihood.geometry import Geometry
from refprior.probing.cost import Cost
from refprior.probing.extent import FARTHEST, on_all_scales
from refprior.probing.features import LATTICE_SIDE
from refprior.probing.lines import End, Lines, nearing
from refprior.quadrature.axis import Axis

Window = list[tuple[float, float]]  # the ends of each axis that the prior is over

# Rows a standard error apart have a KL of about 1/2, and 1 where a support moves. This is twice the larger.
_WITHIN_A_PIECE = 2.0
_LINK_SIDE = {1: 1025, 2: 65, 3: 21, 4: 11}  # the allowance is a logarithm, so a coarse lattice will do
_SIDES = ((0, -1), (1, 1))  # the index of an end, and the direction in which it lies
_LAST_STRETCH = 0.05  # the share of the lattice over which the trend at its end is read
_LEAST_RISE = 1e-6  # a cost that rises by less than this share over that stretch has levelled off
_GROWTH = 1.3  # of the unbounded coordinate, when a valley of the cost is followed outwards


class Terms(NamedTuple):
    """What the bound outside a window must keep to."""

    price: float
    ceiling: float  # the bound inside the window
    share: float  # ε


class FarBound:
    """The windows outside which D - price · excess is known to stay under a ceiling.

    Args:
        geometry: the model.
        axes: the range of each axis of its box.
        cost: over the leading axes.
        n: the number of observations.
    """

    def __init__(self, geometry: Geometry, axes: list[Axis], cost: Cost, n: int) -> None:
        self._geometry, self._cost = geometry, cost
        self._axes = axes[: len(cost.space)]
        ends = ends_of(geometry, axes)
        self._ends = ends[: len(self._axes)]
        self._coarse = [self._coarse_axis(k, axis, ends[k]) for k, axis in enumerate(axes)]
        self._allowances = _allowances(geometry, self._coarse, len(self._axes), n)
        self._fine = [self._fine_axis(k) for k in range(len(self._axes))]
        points, shape = product(self._fine), [len(axis) for axis in self._fine]
        self._excess_table = self._excess(points).reshape(shape)
        self._allowance_table = self._allowance(points).reshape(shape)

    def _coarse_axis(self, k: int, axis: Axis, ends: tuple[End, End]) -> Array:
        count = _LINK_SIDE[len(self._axes)] if k < len(self._axes) else 3
        low, high = sorted(end.x for end in ends)
        return np.unique(np.clip(on_all_scales(axis, count), low, high))

    def _fine_axis(self, k: int) -> Array:
        """Points on all scales, about the middle of the range and about the cheapest point."""
        axis, side, wells = self._axes[k], LATTICE_SIDE[len(self._axes)], self._cost.wells[:, k]
        offsets = np.geomspace(1e-6, 1e3, side // 4) * max(abs(wells[0]), 1)
        x = np.concatenate([on_all_scales(axis, side), wells, wells[0] - offsets, wells[0] + offsets])
        low, high = self._ends[k]
        return np.unique(np.clip(x, low.x if low.is_open else axis.low, high.x if high.is_open else axis.high))

    def _excess(self, points: Array) -> Array:
        """A cost that overflows counts as infinite."""
        return np.nan_to_num(self._cost.at(points) - self._cost.budget, nan=np.inf, posinf=np.inf)

    def _allowance(self, points: Array) -> Array:
        pairs = zip(self._coarse[: len(self._axes)], points.T, strict=True)
        cells = [np.minimum(axis.searchsorted(x), len(axis) - 1) for axis, x in pairs]
        return self._allowances[tuple(cells)]

    def window(self, terms: Terms) -> Window:
        """The least box outside which the terms are met; it cuts only the ends at which the model keeps changing."""
        unbounded = _overshoot(self._allowance_table, self._excess_table, terms) > 0
        unbounded |= self._excess_table == self._excess_table.min()
        window = np.array([(axis.low, axis.high) for axis in self._axes], dtype=float)
        for k, side, sign in self._open_ends():
            held = np.flatnonzero(np.moveaxis(unbounded, k, 0).reshape(len(self._fine[k]), -1).any(1))
            self._require_rise(k, side, terms)
            window[k, side] = self._fine[k].take(held[-side] + sign, mode="clip")
            self._require_short_of_the_end(k, side, window[k, side])
        while len(window) > 1 and (leaks := [end for end in self._open_ends() if self._leaks(window, *end[:2], terms)]):
            for k, side, sign in leaks:
                window[k, side] = self._further(k, window[k, side], sign)
                self._require_short_of_the_end(k, side, window[k, side])
        return [(low, high) for low, high in window.tolist()]

    def _open_ends(self) -> list[tuple[int, int, int]]:
        return [(k, side, sign) for k, ends in enumerate(self._ends) for side, sign in _SIDES if ends[side].is_open]

    def _leaks(self, window: Array, k: int, side: int, terms: Terms) -> bool:
        """Whether a valley of the cost, too narrow for the lattice, leaves the window through this face."""
        face = [np.unique(np.clip(axis, *ends)) for axis, ends in zip(self._fine, window, strict=True)]
        face[k] = window[k, side : side + 1]
        lowest = self._cost.wells_on(face)
        return bool((_overshoot(self._allowance(lowest), self._excess(lowest), terms) > 0).any())

    def _further(self, k: int, x: float, sign: int) -> float:
        y = float(self._axes[k].coordinate(np.float64(x)))
        further = np.clip(y + sign * (_GROWTH - 1) * max(abs(y), 1), -FARTHEST, FARTHEST)
        return float(np.clip(self._axes[k].value(further), self._fine[k][0], self._fine[k][-1]))

    def _require_rise(self, k: int, side: int, terms: Terms) -> None:
        """Past the last float the bound rests on the trend: the cost must still be gaining on the allowance."""
        count = len(self._fine[k])
        stretch = max(int(_LAST_STRETCH * count), 1)
        places = [count - 1 - stretch, count - 1] if side else [stretch, 0]
        excess = np.moveaxis(self._excess_table, k, 0)[places].reshape(2, -1)
        allowance = np.moveaxis(self._allowance_table, k, 0)[places].reshape(2, -1)
        before, last = excess.min(1)
        overshoot_before, last_overshoot = _overshoot(allowance, excess, terms).max(1)
        is_rising = last > before + _LEAST_RISE * abs(before) and last_overshoot < overshoot_before
        if not (is_rising or last == np.inf):
            self._refuse(k, side)

    def _require_short_of_the_end(self, k: int, side: int, x: float) -> None:
        if x == self._fine[k][-side]:
            self._refuse(k, side)

    def _refuse(self, k: int, side: int) -> None:
        name, axis = self._cost.space.names[k], self._axes[k]
        where = nearing(self._geometry, k, (axis.low, axis.high)[side])
        raise NotApplicableError(
            f"the information is infinite, or beyond reach: the model keeps changing as {where}, and the cost does "
            f"not rise fast enough there to hold the prior in. End the range of {name} short of that, or use a "
            "cost that rises faster",
            name,
        )


def ends_of(geometry: Geometry, axes: list[Axis]) -> list[tuple[End, End]]:
    """How far the model changes towards the two ends of each axis."""
    lines = Lines.typical(geometry, axes)
    return [(lines.end(k, axis, -1), lines.end(k, axis, 1)) for k, axis in enumerate(axes)]


def _overshoot(allowance: Array, excess: Array, terms: Terms) -> Array:
    """By how much the far bound on D - price · excess passes the ceiling."""
    with np.errstate(over="ignore"):
        return allowance - np.log(terms.share) - terms.price * excess - terms.ceiling


def _allowances(geometry: Geometry, axes: list[Array], leading: int, n: int) -> Array:
    """The most that KL(row ‖ h) can be near each lattice point of the ``leading`` axes, whatever the others are."""
    shape, link = [len(axis) for axis in axes], geometry.link
    with np.errstate(invalid="ignore", over="ignore"):
        states = link.try_states(link.space.place(product(axes))[0])[0].reshape(*shape, -1)
        total = np.full(shape, np.log(np.prod(shape[:leading])) + _WITHIN_A_PIECE)
        for k in range(leading):
            along = np.moveaxis(states, k, 0)
            steps = geometry.distance(along[:-1].reshape(-1, link.width), along[1:].reshape(-1, link.width), n)
            steps = np.pad(steps.reshape(along[1:].shape[:-1]), [(1, 1)] + [(0, 0)] * (len(axes) - 1))
            # Sides of 1 / leading standard errors keep a piece's diagonal within one.
            total += np.moveaxis(np.log1p(leading * np.maximum(steps[:-1], steps[1:])), 0, k)
    return total.reshape(*shape[:leading], -1).max(-1)
