"""Adaptive integration of a log density: split the boxes that err most, and grow outwards while mass is left."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import logsumexp

from refprior.arrays import Array, blocks
from refprior.quadrature import patches, walls
from refprior.quadrature.mosaic import GAUSS_ORDERS, Mosaic
from refprior.quadrature.panels import gauss
from refprior.quadrature.partition import Partition
from refprior.quadrature.patches import NOTHING, LogDensity, Summits

_ROUGH = 0.3  # last terms of this size show that the polynomial does not follow the log density at all
_RINGING = 10.0  # last terms of this size on any line, however low, spoil the polynomial at the top too
_NEXT_TERMS = 1 / 20  # the terms left out of a polynomial that converges, as a share of its last two
_GROWTH = 1.5  # a new slab is this many times as deep as its face is far from the origin
_WORST_FEW = 100.0  # boxes that err within this factor of the worst are split together
_MOST_ROUNDS = 600  # following a ridge takes a round for each box along it
_NARROW = 2.0  # a peak that rises this many nats above the nodes is not resolved by them
_STILL_TO_COME = 1e-6
_GLIMPSED = 0.05  # of the top: a rule that sees this much of a peak knows that it errs
_THINNEST_WALLED = 0.1  # a sliver of a thinner box would hold no float, and halving has little left to do
_HOPELESS = 0.03  # a share of the mass
_STEEP_DROP = 10.0  # nats between neighbouring nodes
_HIGHEST_CAP = 30.0
_FEW_GRAINS = 1 / 8  # a box of under 8 grains is not split
_TINY = 1e-300


@dataclass(frozen=True)
class Goal:
    """What a refinement is to reach.

    Attributes:
        tol: The share of the mass that may be misplaced.
        budget: The most values of the density that may be asked for.
        limits: The lower and upper corner beyond which the hull does not grow.
        grain: From rows of points to the least step along each axis that the density can tell from none.
        noise: The rounding noise of the log density, which no splitting removes.
        tail_power: A box's relative error counts by its share of the mass to this power. Below 1, far tails keep
            their own digits.
    """

    tol: float
    budget: float
    limits: Array
    grain: Callable[[Array], Array] = np.zeros_like
    noise: float = 0.0
    tail_power: float = 1.0


class Witnesses(NamedTuple):
    """Points whose log density is known. A box that fails to predict one has a feature between its nodes."""

    points: Array
    values: Array


class _Boxes(NamedTuple):
    """A row for each leaf."""

    numbers: Array
    tops: Array
    caps: Array
    log_masses: Array
    log_errors: Array  # (boxes, axes)
    log_blind_errors: Array
    roughness: Array  # with the rounding noise
    steepest: Array  # (boxes, axes): along which a feature that the nodes miss is likeliest to be narrow
    splittable: Array  # (boxes, axes)
    face_tops: Array  # (boxes, axes, sides)
    face_points: Array  # where those are, just inside the box next door
    face_values: Array  # at those points
    walls: Array
    failures: Array


@cache
def _gauss_summary(order: int) -> Array:
    """From values at Gauss nodes to their mean, two middle Legendre coefficients, and the last two."""
    analysis = np.linalg.inv(legendre.legvander(2 * gauss(order)[0] - 1, order - 1))
    return analysis[[0, order // 2 - 1, order // 2, -2, -1]]


def _sums(shapes: Array, caps: Array, noise: Array) -> Array:
    """For each patch: the mean and the highest density on its Gauss rule; the rule's error along each axis; and the
    polynomial's along each.

    Errors are summed over lines without their signs, so that they bound the error of any marginal too.
    """
    size = shapes.ndim - 1
    order = GAUSS_ORDERS[size]
    places, weights = gauss(order)
    density = patches.on_product(shapes, caps, [places] * size)
    density = np.exp(np.maximum(density, -690, out=density), out=density)
    across = patches.outer([weights] * (size - 1)).ravel()
    rule_errors, polynomial_errors = [], []
    for axis in range(size):
        summary = np.abs(patches.along(_gauss_summary(order), density, axis))
        means, *terms = np.moveaxis(summary, axis + 1, 0).reshape(5, len(shapes), -1)
        middle, last = terms[0] + terms[1], terms[2] + terms[3]
        # The rule is exact to twice the degree of the last terms: credit it with the decay seen so far.
        rule_errors.append((last * np.minimum(last / (middle + _TINY), 1) ** 2) @ across)
        highest = patches.along(patches.HIGHEST_TERMS, shapes, axis)
        highest = patches.resampled(highest, [None if k == axis else places for k in range(size)])
        roughness = np.abs(highest).sum(axis + 1).reshape(len(shapes), -1)
        polynomial_errors.append(
            (means * np.minimum(_NEXT_TERMS * np.maximum(roughness - noise[:, None], 0), 1)) @ across
        )
    return np.column_stack([means @ across, density.reshape(len(shapes), -1).max(1), *rule_errors, *polynomial_errors])


def _leading(sizes: Array) -> Array:
    """The axes of each box along which a size is not far below its largest."""
    return sizes >= sizes.max(1, keepdims=True) / 30


def _stairs(grain: Array, drops: Array) -> Array:
    """The roughness that each box gets from being a staircase at the grain of floats."""
    slopes = 20 * (np.minimum(drops, 10) + 0.1)  # across the box: the nodes at its ends are a twentieth apart
    return np.minimum(5 * grain * slopes, _ROUGH).sum(1)


class Refinement:
    """Builds the mosaic of a log density, from a partition in which each mode has a box of about its own size."""

    def __init__(self, function: LogDensity, partition: Partition, goal: Goal) -> None:
        self._function = function
        self._partition = partition
        self._goal = goal
        self._shapes: dict[int, Array] = {}
        self._spent = 0.0
        self._least_error = np.inf
        self._peak = NOTHING
        self._depth = -2 * np.log(goal.tol) / goal.tail_power  # in nats: a box this much lighter cannot matter
        self._boxes = self._measure(partition.leaves, NOTHING)

    def _measure(self, numbers: Array, log_mass: float) -> _Boxes:
        """Evaluate the density on new leaves. ``log_mass`` is that of the boxes so far."""
        size = self._partition.size
        low, high = self._partition.low[numbers], self._partition.high[numbers]
        values = patches.evaluate(self._function, low, high)
        self._spent += values.size
        summits = Summits.of(values)
        tops, shapes = patches.below_top(values)
        self._peak = max(self._peak, tops.max())
        self._shapes.update(zip(numbers.tolist(), shapes, strict=True))
        grain = self._goal.grain(low + (high - low) * summits.places) / (high - low)
        noise = self._goal.noise + _stairs(grain, summits.drops)
        ringing = patches.worst_roughness(shapes)
        rough = (summits.roughness > _ROUGH) | (ringing > _RINGING)
        caps = np.where(rough.any(1), 0, np.minimum(summits.gains.sum(1) + 1, _HIGHEST_CAP))
        log_scales = tops + np.log(high - low).sum(1)
        sums = np.full((len(numbers), 2 + 2 * size), 0.1)  # a guess, kept only for boxes too light to count
        counted = np.flatnonzero(log_scales + caps > log_mass - self._depth)
        for part in blocks(len(counted), GAUSS_ORDERS[size] ** size):
            own = counted[part]
            sums[own] = _sums(shapes[own], caps[own], noise[own])
        rule_errors, polynomial_errors = np.split(sums[:, 2:] * (caps > 0)[:, None], 2, axis=1)
        log_errors = np.log(rule_errors + polynomial_errors + _TINY)
        # Neither estimate sees a jump, or a peak that the nodes barely touch: such a box may be as high as its crest.
        rises = patches.crests(values, self._peak + 2 * _NARROW) - tops[:, None]
        narrow = rises.max(1) > _NARROW
        unresolved = np.where(narrow[:, None], rises > _NARROW, rough & _leading(ringing * rough))
        missed = (sums[:, 1] < _GLIMPSED) & ~narrow  # a peak at a node, but between those of the Gauss rule
        unresolved |= missed[:, None] & _leading(summits.drops)
        narrow |= missed
        log_errors = np.where(unresolved, np.maximum(log_errors, rises.max(1, keepdims=True) - size), log_errors)
        face_tops, face_places = patches.face_summits(values)
        face_points = patches.just_beyond(low[:, None, None], high[:, None, None], face_places)
        return _Boxes(
            numbers=numbers,
            tops=tops,
            caps=caps,
            log_masses=log_scales + np.log(sums[:, 0] + _TINY),
            log_errors=log_scales[:, None] + log_errors,
            log_blind_errors=log_scales + np.where(narrow, log_errors.max(1), np.log(rule_errors.sum(1) + _TINY)),
            roughness=summits.roughness.sum(1) + noise,
            steepest=_leading(summits.drops) | (summits.drops.max(1, keepdims=True) < _STEEP_DROP),
            splittable=self._partition.can_split(numbers) & (grain < _FEW_GRAINS),
            face_tops=face_tops,
            face_points=face_points,
            face_values=patches.finite(self._function(face_points.reshape(-1, size))).reshape(face_tops.shape),
            walls=walls.brackets(values, summits.places),
            failures=np.isnan(values.reshape(len(values), -1).min(1)),
        )

    def _replace(self, gone: Array, added: Array) -> None:
        """Swap the leaves in the rows ``gone`` for new ones, keeping the rows in the order of their numbers."""
        fresh = self._measure(np.sort(added), self._log_mass())
        for number in self._boxes.numbers[gone].tolist():
            del self._shapes[number]
        pairs = zip(self._boxes, fresh, strict=True)
        self._boxes = _Boxes(*(np.concatenate([np.delete(old, gone, 0), new]) for old, new in pairs))

    def _log_mass(self) -> float:
        log_masses = self._boxes.log_masses
        return float(log_masses.max() + np.log(np.exp(log_masses - log_masses.max()).sum()))

    def _shares(self, log_errors: Array, log_masses: Array) -> Array:
        """Errors as shares of the mass, with those of light boxes counted up by the goal's ``tail_power``."""
        total = self._log_mass()
        lightness = np.maximum(total - np.maximum(log_masses, log_errors), 0)
        return np.exp(np.minimum(log_errors - total + (1 - self._goal.tail_power) * lightness, 50))

    def _rows_of(self, witnesses: Witnesses) -> tuple[Array, Witnesses]:
        """The row of the box that holds each witness, for those inside the hull."""
        found = self._partition.locate(witnesses.points)
        inside = found >= 0
        return self._boxes.numbers.searchsorted(found[inside]), Witnesses(*(array[inside] for array in witnesses))

    def _unseen(self, witnesses: Witnesses) -> Array:
        """For each box, the highest value that is known in it and that its own nodes fall well short of."""
        boxes = self._boxes
        points = np.vstack([boxes.face_points.reshape(-1, self._partition.size), witnesses.points])
        values = np.append(boxes.face_values, witnesses.values)
        high = values > self._peak - 2 * self._depth
        rows, (_, values) = self._rows_of(Witnesses(points[high], values[high]))
        known = np.full(len(boxes.tops), NOTHING)
        np.maximum.at(known, rows, values)
        return np.where(known > boxes.tops + boxes.caps + 1, known - patches.narrowness(known - boxes.tops), NOTHING)

    def _mispredicted(self, witnesses: Witnesses) -> Array:
        """For each box, the log of the largest miss of the density at a witness that its roughness does not explain."""
        rows, (points, values) = self._rows_of(witnesses)
        predicted = np.maximum(self.mosaic()(points), NOTHING)
        miss = np.abs(values - predicted)
        expected = 10 * self._boxes.roughness[rows] + self._goal.tol
        log_misses = np.maximum(values, predicted) + np.log(np.minimum(miss, 1) + _TINY)
        log_misses -= patches.narrowness(values - self._boxes.tops[rows])
        worst = np.full(len(self._boxes.tops), NOTHING)
        np.maximum.at(worst, rows[miss > expected], log_misses[miss > expected])
        return worst

    def _errors(self, hidden: Array) -> Array:
        """The share that each box may misplace along each axis, given the log height of what it hides."""
        boxes = self._boxes
        log_hidden = hidden + np.log(self._partition.widths(boxes.numbers)).sum(1)
        log_errors = np.maximum(boxes.log_errors, np.where(boxes.steepest, log_hidden[:, None], NOTHING))
        return self._shares(log_errors, boxes.log_masses[:, None])

    def _log_beyond(self) -> Array:
        """For each side and axis of the hull, the log of the mass that may lie beyond it."""
        boxes, partition = self._boxes, self._partition
        widths = partition.widths(boxes.numbers)
        log_areas = np.log(widths).sum(1, keepdims=True) - np.log(widths)
        outermost = np.array([partition.low[boxes.numbers], partition.high[boxes.numbers]]) == partition.hull[:, None]
        log_flux = np.where(outermost, boxes.face_tops.transpose(2, 0, 1) + log_areas, NOTHING).max(1)
        return log_flux + np.log(np.abs(partition.hull) + 1)

    def open_axis(self) -> int | None:
        """An axis along which the hull has reached its limit with mass still to come."""
        heavy = self._log_beyond() - self._log_mass() > np.log(_STILL_TO_COME)
        axes = np.flatnonzero((heavy & (self._partition.hull == self._goal.limits)).any(0))
        return int(axes[0]) if len(axes) else None

    def _open_faces(self) -> list[tuple[int, int]]:
        """Each (axis, side) of the hull beyond which a share of the mass that matters may lie."""
        log_beyond = self._log_beyond()
        sides, axes = np.nonzero(self._shares(log_beyond, log_beyond) > self._goal.tol / 10)
        return list(zip(axes.tolist(), sides.tolist(), strict=True))

    def outside(self) -> float:
        """The share of the mass that may lie outside the hull."""
        return float(np.exp(min(logsumexp(self._log_beyond()) - self._log_mass(), 0)))

    @property
    def exhausted(self) -> bool:
        """Whether too little of the budget is left to make a difference."""
        return self._spent > 0.9 * self._goal.budget

    def _grow(self) -> bool:
        """Add a slab at each open face that is short of its limit. Returns whether there was one."""
        slabs = []
        for axis, side in self._open_faces():
            face = self._partition.hull[side, axis]
            end = np.clip(face + (2 * side - 1) * _GROWTH * max(abs(face), 2), *self._goal.limits[:, axis])
            if (end > face) if side else (end < face):
                slabs.append(self._partition.extend(axis, end))
        if slabs:
            self._replace(np.zeros(0, dtype=int), np.array(slabs))
        return bool(slabs)

    def _split_worst(self, errors: Array) -> bool:
        """Split the boxes that err most, as far as the budget goes. Returns whether any was split."""
        size = self._partition.size
        errors = np.where(self._boxes.splittable, errors, 0)
        totals = errors.sum(1)
        if totals.sum() <= self._goal.tol:
            return False
        self._least_error = min(self._least_error, totals.sum())
        # With more axes, the rest of the budget would not even halve every box once.
        if size > 2 and self._spent > self._goal.budget / 4 and self._least_error > _HOPELESS:
            self._spent = self._goal.budget
            return False
        order = np.argsort(-totals)
        still_left = totals.sum() - totals[order].cumsum() + totals[order]
        order = order[(still_left > self._goal.tol / 2) & (totals[order] > totals.max() / _WORST_FEW**2)]
        affordable = (self._goal.budget - self._spent) / len(patches.NODES) ** size
        worst_axes = errors[order] >= errors[order].max(1, keepdims=True) / (4 if size < 3 else 1.5)
        parts = np.where(worst_axes, 2, 1)
        if size == 1:  # a jump takes dozens of halvings, and a round costs more than a few boxes do
            parts = np.where(self._boxes.caps[order, None] == 0, 4, 2)
        cost = parts.prod(1).cumsum()
        # The lesser errors wait unless the budget is ample: the worst may need all of it.
        chosen = (cost <= affordable / 20) | ((totals[order] > totals.max() / _WORST_FEW) & (cost <= affordable / 3))
        chosen[0] = cost[0] <= affordable
        if not chosen.any():
            return False
        rows = order[chosen]
        self._replace(rows, self._cut(rows, parts[chosen]))
        return True

    def _cut(self, rows: Array, parts: Array) -> Array:
        """Cut these boxes at their walls, or else into equal parts. Returns the new leaves."""
        numbers, places = self._boxes.numbers[rows], self._boxes.walls[rows]
        walled = ~np.isnan(places[:, 0, 0]) & (self._partition.widths(numbers).min(1) > _THINNEST_WALLED)
        added = self._partition.divide(numbers[~walled], parts[~walled])[0]
        if not walled.any():
            return added
        return np.append(added, walls.cut_at(self._function, self._partition, numbers[walled], places[walled]))

    def run(self, witnesses: Witnesses) -> float:
        """Refine until the goal is met or the budget is spent.

        Returns:
            The share of the mass that may lie at witnesses which are still not accounted for.
        """
        for _ in range(_MOST_ROUNDS):
            if self._grow():
                continue
            unseen = self._unseen(witnesses)
            if self._split_worst(self._errors(unseen)):
                continue
            if not self._split_worst(self._errors(np.maximum(unseen, self._mispredicted(witnesses)))):
                break
        log_hidden = self._unseen(witnesses) + np.log(self._partition.widths(self._boxes.numbers)).sum(1)
        return float(np.exp(min(logsumexp(log_hidden) - self._log_mass(), 0)))

    def mosaic(self) -> Mosaic:
        boxes = self._boxes
        return Mosaic(
            partition=self._partition.copy(),
            tops=boxes.tops,
            shapes=np.array([self._shapes[number] for number in boxes.numbers.tolist()]),
            caps=boxes.caps,
            log_masses=boxes.log_masses,
            log_errors=boxes.log_errors.max(1),
            log_blind_error=float(logsumexp(boxes.log_blind_errors)),
            failures=boxes.failures,
        )
