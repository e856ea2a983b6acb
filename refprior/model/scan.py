"""Laying points over the ranges, evenly in Fisher distance, however awkward the link.

The link alone is cheap, so it is probed densely and bisected; only the few points that are kept are ever
turned into rows.
"""

from dataclasses import dataclass
from math import inf

import numpy as np

from refprior import limits
from refprior.arrays import Array, Value
from refprior.errors import NotApplicableError
from refprior.model.geometry import Geometry
from refprior.quadrature.axis import Axis
from refprior.quadrature.panels import subdivide

RESOLUTION = 0.1  # the Fisher distance between neighbouring probes


@dataclass(frozen=True)
class Ruler:
    """Fisher distance along one box coordinate: the largest over the values of the others."""

    x: Array
    arc: Array  # the distance from the low end to each x; a jump counts as 1
    landmarks: Array  # ends, both sides of each jump, and turning points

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


class Scanner:
    """Measures each axis of a model. The dense probes are kept, so a further n costs only its bisection."""

    def __init__(self, geometry: Geometry, trimmed: dict[int, tuple[float, float]] | None = None) -> None:
        """``trimmed`` replaces the ranges of some axes."""
        self._geometry, self._link = geometry, geometry.link
        space = self._link.space
        self._axes = [Axis(*(trimmed or {}).get(k, (a.low, a.high))) for k, a in enumerate(space.axes)]
        self._lines = np.array(
            [[axis.value(y) for axis, y in zip(self._axes, row, strict=True)] for row in space.typical(3)]
        )
        self._lines = self._lines[: 1 if len(space) == 1 else 3]
        self._ends = [self._usable_ends(k) for k in range(len(space))]
        cost = self._link.width + 400 * len(geometry.laws) + 400 * len(geometry.joints)
        if len(space) > 1:
            self._lines = self._crossing_lines(int(np.clip(2**13 // cost, 8, 48)))
        count = int(np.clip(2**20 // (cost * len(self._lines)), 64, 65536))
        self._probes = [self._probe(k, count) for k in range(len(space))]

    def _states(self, k: int, x: Array) -> tuple[Array, Value]:
        """States as (x, lines, columns), and which x are usable on every line."""
        box = np.tile(self._lines, (len(x), 1, 1))
        box[:, :, k] = x[:, None]
        with np.errstate(invalid="ignore"):
            states, usable = self._link.try_states(self._link.space.place(box.reshape(-1, box.shape[2]))[0])
        return states.reshape(*box.shape[:2], -1), usable.reshape(box.shape[:2]).all(1)

    def _checked_states(self, k: int, x: Array) -> Array:
        states, usable = self._states(k, x)
        if not usable.all():
            self._link.states(states[~usable][0, :, : len(self._axes)])
        return states

    def _steps(self, first: Array, second: Array, n: int) -> Array:
        here, there = (states.reshape(-1, states.shape[2]) for states in (first, second))
        return self._geometry.distance(here, there, n).reshape(first.shape[:2]).max(1)

    def _usable_ends(self, k: int) -> tuple[float, float]:
        """Each end itself or, where it is infinite or degenerate, the point past which nothing changes."""
        axis, ends = self._axes[k], []
        for sign, end in ((-1, axis.low), (1, axis.high)):
            if np.isfinite(end) and self._states(k, np.array([end]))[1][0]:
                ends.append(end)
                continue
            x = axis.value(sign * np.concatenate([np.arange(0, 40, 0.25), np.arange(40, 230, 2)]))
            x = x[(x != end) & (np.diff(x, prepend=np.nan) != 0)]
            states, usable = self._states(k, x)
            good = int(np.argmin(np.append(usable, False)))
            if good < 3:
                self._checked_states(k, x)
            steps = self._steps(states[: good - 1], states[1:good], 1)
            if steps[-2:].sum() > 1e-6:
                name = self._link.space.names[k]
                raise NotApplicableError(
                    f"the information is infinite: the model keeps changing as {name} nears "
                    f"{'its end' if not self._link.space.is_box and np.isfinite(end) else format(end, 'g')}. "
                    f"End the range of {name} short of that",
                    name,
                )
            ends.append(x[np.count_nonzero(np.cumsum(steps[::-1]) > 1e-13)])
        if not ends[0] < ends[1]:
            ends = [axis.value(np.float64(y)) for y in (-1, 1)]
        return ends[0], ends[1]

    def _crossing_lines(self, count: int) -> Array:
        """Where the other coordinates sit while one is measured: at corners, along edges and inside."""
        rng = np.random.default_rng(0)
        size = len(self._axes)
        fractions = (rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T + 0.5) / count
        corners = (np.arange(2 ** min(size, 4))[:, None] >> np.arange(size) % 4) & 1
        return np.column_stack([self._spread(k, f) for k, f in enumerate(np.vstack([corners, fractions]).T)])

    def _spread(self, k: int, fractions: Array) -> Array:
        (low, high), axis = self._ends[k], self._axes[k]
        if axis.kind == "finite":
            x = low + (high - low) * fractions
        else:
            start, stop = np.clip(axis.coordinate(np.array([low, high])), -20, 230)
            x = axis.value(start + (stop - start) * fractions)
        return np.where(fractions == 0, low, np.where(fractions == 1, high, np.clip(x, low, high)))

    def _probe(self, k: int, count: int) -> tuple[Array, Array]:
        """Jittered points, and points that near each end and 0 geometrically."""
        low, high = self._ends[k]
        jitter = (np.arange(count) + np.random.default_rng(k).uniform(0.1, 0.9, count)) / count
        offsets = (high - low) * 2.0 ** -np.arange(1, 100, 0.25 if count > 4096 else 2)
        x = np.concatenate([self._spread(k, jitter), [low, high, 0], low + offsets, high - offsets, offsets, -offsets])
        x = np.unique(x[(x >= low) & (x <= high)])
        states, usable = self._states(k, x)
        # 0/0 at or right beside a special point, as in sin(t)/t, is a hole in the formula and not in the model.
        hole = ~usable & (np.abs(x[:, None] - [low, high, 0]).min(1) < 1e-9 * (high - low))
        hole[[0, -1]] = False
        if not (usable | hole).all():
            self._checked_states(k, x[~hole])
        return x[usable], states[usable]

    def ruler(self, k: int, n: int) -> Ruler:
        x, states = self._probes[k]
        landmarks = [x[[0, -1]]]
        if len(self._axes) == 1:
            landmarks.append(x[_turning_points(states[:, 0, 1:])])
        starts, lengths = [], []
        left, right, first, second = x[:-1], x[1:], states[:-1], states[1:]
        while len(left):
            steps = self._steps(first, second, n)
            jump = (steps > RESOLUTION) & (np.nextafter(left, inf) >= right)
            done = (steps <= RESOLUTION) | jump
            landmarks += [left[jump], right[jump]]
            starts.append(left[done])
            lengths.append(np.minimum(steps[done], 1))
            # A few parts at a time: the distance between far points overstates, and a jump never shrinks.
            parts = np.minimum(steps[~done] / RESOLUTION + 1, 8).astype(int)
            if sum(map(len, starts)) + parts.sum() > 20 * limits.FISHER_LENGTH / len(self._lines) ** 0.8:
                self._refuse_length(k, n)
            left, right, first, second = self._split(k, left[~done], right[~done], first[~done], second[~done], parts)
        order = np.argsort(x_all := np.concatenate(starts))
        arc = np.concatenate([[0], np.cumsum(np.concatenate(lengths)[order])])
        if arc[-1] > limits.FISHER_LENGTH:
            self._refuse_length(k, n)
        return Ruler(np.append(x_all[order], x[-1]), arc, np.unique(np.concatenate(landmarks)))

    def _split(self, k: int, left: Array, right: Array, first: Array, second: Array, parts: Array) -> tuple[Array, ...]:
        if not len(left):
            return left, right, first, second
        place = subdivide(np.arange(len(left) + 1.0), parts)[:-1]
        owner, last = place.astype(int), np.cumsum(parts) - 1
        lefts = np.minimum(left[owner] + (right - left)[owner] * (place - owner), right[owner])
        firsts = self._checked_states(k, lefts)
        rights, seconds = np.roll(lefts, -1), np.roll(firsts, -1, axis=0)
        rights[last], seconds[last] = right, second
        return tuple(a[rights > lefts] for a in (lefts, rights, firsts, seconds))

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
