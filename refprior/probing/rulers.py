"""Laying points over the ranges, evenly in Fisher distance, however awkward the link or the cost.

Those two are cheap, so they are probed densely and bisected; only the few points that are kept are ever
turned into rows.
"""

from dataclasses import dataclass
from math import inf, prod
from typing import NamedTuple

import numpy as np

from refprior import limits
from refprior.arrays import Array, blocks
from refprior.errors import NotApplicableError
from refprior.likelihood.geometry import Geometry
from refprior.probing.cost import Cost
from refprior.probing.extent import Extent
from refprior.probing.landmarks import landmarks_of
from refprior.probing.lines import Lines, nearing
from refprior.quadrature.axis import Axis
from refprior.quadrature.panels import subdivide

RESOLUTION = 0.1  # the Fisher distance between neighbouring probes
_MOST_PARTS = 8  # into which a stretch is cut at once: far points seem too far apart, and a jump never shrinks
_BLOCK = 2**18  # numbers in the states of the stretches that are cut together, which bounds the memory
_LAW_WORK = 400  # a distance by quadrature is about as dear as this many arguments


@dataclass(frozen=True)
class Ruler:
    """Fisher distance along one box coordinate: the largest over the values of the others.

    With a cost, a stretch counts as the change of the cost's level wherever that is more.
    """

    x: Array
    arc: Array  # the distance from the low end to each x; a jump counts as 1
    landmarks: Array  # ends, both sides of each jump, turning points, bumps, and the cost's wells and kinks

    @property
    def length(self) -> float:
        return float(self.arc[-1])

    @property
    def ends(self) -> tuple[float, float]:
        return self.x[0], self.x[-1]

    def position(self, x: Array) -> Array:
        return np.interp(x, self.x, self.arc)

    def point(self, arc: Array) -> Array:
        return np.interp(arc, self.arc, self.x)

    def even(self, count: int) -> Array:
        """``count`` points from end to end."""
        if self.length == 0:
            return np.linspace(*self.ends, count)
        points = self.point(np.linspace(0, self.length, count))
        points[[-1, 0]] = self.ends[::-1]
        return points

    def spaced(self, spacing: float, least: int = 2) -> Array:
        """Points at most ``spacing`` apart, with the landmarks. The count is odd, to hold a centre of symmetry."""
        return np.union1d(self.even(max(int(self.length / spacing) + 2, least) | 1), self.landmarks)

    def unit(self, x: Array) -> Array:
        """The change of x that makes about one unit of distance, and at most an eighth of the range."""
        arc, step = self.position(x), min(0.05, self.length / 8)
        slope = (self.point(arc + step) - self.point(arc - step)) / (2 * step) if step else inf + 0 * x
        return np.clip(slope, 1e-12 * np.abs(x) + 1e-300, (self.x[-1] - self.x[0]) / 8)


class _Stretches(NamedTuple):
    """Intervals of one axis, with the states at their two ends as (intervals, lines, columns)."""

    left: Array
    right: Array
    first: Array
    second: Array

    def only(self, which: Array | slice) -> "_Stretches":
        return _Stretches(*(array[which] for array in self))

    def in_blocks(self) -> list["_Stretches"]:
        return [self.only(rows) for rows in blocks(len(self.left), prod(self.first.shape[1:]), _BLOCK)]


class Scanner:
    """Measures each axis of a model. The dense probes are kept, so a further n costs only its bisection.

    Args:
        geometry: the model.
        trimmed: ranges that replace those of some axes, by index.
        cost: a cost over the leading axes, which the rulers then resolve as well.
    """

    def __init__(
        self, geometry: Geometry, trimmed: dict[int, tuple[float, float]] | None = None, cost: Cost | None = None
    ) -> None:
        self._link, self._cost = geometry.link, cost
        self._axes = [Axis(*(trimmed or {}).get(k, (a.low, a.high))) for k, a in enumerate(self._link.space.axes)]
        size = len(self._axes)
        self._lines = Lines.typical(geometry, self._axes)
        self._extent = Extent(self._axes, [self._usable_ends(k) for k in range(size)])
        low, high = np.array(self._extent.ends).T
        self._landmarks = landmarks_of(geometry, self._extent, cost, np.clip(self._lines.through, low, high))
        work = self._link.width + _LAW_WORK * (len(geometry.laws) + len(geometry.joints))
        if size > 1:
            crossing = self._crossing_lines(int(np.clip(2**13 // work, 8, 48)))
            self._lines = Lines(geometry, np.vstack([crossing, self._landmarks.through]))
        count = int(np.clip(2**20 // (work * len(self._lines.through)), 64, 65536))
        self._probes = [self._probe(k, count) for k in range(size)]

    def _usable_ends(self, k: int) -> tuple[float, float]:
        """The ends of axis k between which lies every distribution, each at its least cost."""
        axis = self._axes[k]
        low, high = self._last_change(k, -1, axis.low), self._last_change(k, 1, axis.high)
        return (low, high) if low < high else (axis.value(np.float64(-1)), axis.value(np.float64(1)))

    def _last_change(self, k: int, sign: int, end: float) -> float:
        x, is_open = self._lines.end(k, self._axes[k], sign)
        if is_open:
            name = self._link.space.names[k]
            raise NotApplicableError(
                f"the information is infinite: the model keeps changing as {nearing(self._lines.geometry, k, end)}. "
                f"End the range of {name} short of that",
                name,
            )
        if self._cost is None or k >= len(self._cost.space):
            return x
        if np.isinf(end):
            x = self._cost.cheapest_beyond(k, x, sign, self._lines.through)
        return self._cost.last_in_reach(k, x)

    def _crossing_lines(self, count: int) -> Array:
        """Where the other coordinates sit while one is measured: at corners, along edges and inside."""
        rng = np.random.default_rng(0)
        size = len(self._axes)
        fractions = (rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T + 0.5) / count
        corners = (np.arange(2 ** min(size, 4))[:, None] >> np.arange(size) % 4) & 1
        return np.column_stack([self._extent.spread(k, f) for k, f in enumerate(np.vstack([corners, fractions]).T)])

    def _probe(self, k: int, count: int) -> tuple[Array, Array]:
        """Jittered points, the landmarks, and points that near each end and 0 geometrically."""
        low, high = self._extent.ends[k]
        jitter = (np.arange(count) + np.random.default_rng(k).uniform(0.1, 0.9, count)) / count
        geometric = self._extent.geometric(k, 0.25 if count > 4096 else 2)
        x = np.unique(np.concatenate([self._extent.spread(k, jitter), geometric, self._landmarks.coordinates[k]]))
        states, usable = self._lines.states(k, x)
        # 0/0 at or right beside a special point, as in sin(t)/t, is a hole in the formula and not in the model.
        hole = ~usable & (np.abs(x[:, None] - [low, high, 0]).min(1) < 1e-9 * (high - low))
        hole[[0, -1]] = False
        if not (usable | hole).all():
            self._lines.checked_states(k, x[~hole])
        return x[usable], states[usable]

    def _steps(self, first: Array, second: Array, n: int) -> Array:
        """The Fisher distance between states or, where that is more, the change of the cost's level."""
        steps = self._lines.steps(first, second, n)
        if self._cost is None:
            return steps
        here, there = (self._cost.level(states.reshape(-1, states.shape[2])) for states in (first, second))
        return np.maximum(steps, np.abs(there - here).reshape(first.shape[:2]).max(1))

    def ruler(self, k: int, n: int) -> Ruler:
        """Axis k measured for n observations, by cutting the stretches between probes until each is short."""
        x, states = self._probes[k]
        landmarks = [x[[0, -1]], np.intersect1d(self._landmarks.coordinates[k], x)]
        if len(self._axes) == 1:
            landmarks.append(x[_turning_points(states[:, 0, 1:])])
        starts, lengths, count = [], [], len(x)
        waiting = _Stretches(x[:-1], x[1:], states[:-1], states[1:]).in_blocks()
        while waiting:
            stretches = waiting.pop()
            steps = self._steps(stretches.first, stretches.second, n)
            jump = (steps > RESOLUTION) & (np.nextafter(stretches.left, inf) >= stretches.right)
            done = (steps <= RESOLUTION) | jump
            landmarks += [stretches.left[jump], stretches.right[jump]]
            starts.append(stretches.left[done])
            lengths.append(np.minimum(steps[done], 1))
            parts = np.minimum(steps[~done] / RESOLUTION + 1, _MOST_PARTS).astype(int)
            count += (parts - 1).sum()
            if count > 20 * limits.FISHER_LENGTH / len(self._lines.through) ** 0.8:
                self._refuse_length(k, n)
            if len(parts):
                waiting += self._split(k, stretches.only(~done), parts).in_blocks()
        order = np.argsort(x_all := np.concatenate(starts))
        arc = np.concatenate([[0], np.cumsum(np.concatenate(lengths)[order])])
        if arc[-1] > limits.FISHER_LENGTH:
            self._refuse_length(k, n)
        return Ruler(np.append(x_all[order], x[-1]), arc, np.unique(np.concatenate(landmarks)))

    def _split(self, k: int, stretches: _Stretches, parts: Array) -> _Stretches:
        left, right = stretches.left, stretches.right
        place = subdivide(np.arange(len(left) + 1.0), parts)[:-1]
        owner, last = place.astype(int), np.cumsum(parts) - 1
        lefts = np.minimum(left[owner] + (right - left)[owner] * (place - owner), right[owner])
        firsts = self._lines.checked_states(k, lefts)
        rights, seconds = np.roll(lefts, -1), np.roll(firsts, -1, axis=0)
        rights[last], seconds[last] = right, stretches.second
        return _Stretches(lefts, rights, firsts, seconds).only(rights > lefts)

    def _refuse_length(self, k: int, n: int) -> None:
        name = self._link.space.names[k]
        raise NotApplicableError(
            f"at n={n:,} the range of {name} spans too many standard errors for a grid (the limit is "
            f"{limits.FISHER_LENGTH:,} for one parameter), or the model has a pole inside it. "
            "Narrow the range or lower n",
            name,
        )

    def rulers(self, n: int) -> list[Ruler]:
        return [self.ruler(k, n) for k in range(len(self._axes))]


def _turning_points(columns: Array) -> Array:
    """The probes at which an argument turns round, with their neighbours, which bracket the turn."""
    found = [np.zeros(0, dtype=int)]
    for column in columns.T[:64]:
        if not np.isfinite(column[0]) or column.min() == column.max():
            continue
        change = np.diff(column)
        moves = np.flatnonzero(np.abs(change) > 1e-13 * np.abs(column[1:]))
        turns = moves[:-1][np.diff(change[moves] > 0)]
        found += [turns, turns + 1, turns + 2]
    return np.concatenate(found)
