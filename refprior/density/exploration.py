"""The search for all of a density's mass: a scan in one or two parameters, and many starts above that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from refprior.arrays import Array, evenly, product
from refprior.density.bulk import Bulk, straightened, thinness
from refprior.density.coordinates import Coordinates
from refprior.errors import InputError
from refprior.model.space import Space
from refprior.quadrature.axis import Axis
from refprior.quadrature.modes import DEPTH, DRAWS_PER_AXIS, Modes, climb, profiled
from refprior.quadrature.patches import NODES, LogDensity
from refprior.quadrature.starts import across_each_axis, fourth_corners, mirror_images, neighbours, scattered
from refprior.quadrature.survey import Survey, survey

Distance = Callable[[Array, Array], Array]  # in standard errors, between pairs of rows of parameters

_FIRST_SHARE = 1 / 8  # of a scan's budget, spread blindly over the ranges
_MOST_FIRST_BOXES = 1000  # along one axis
_STEPS_OF_A_CLIMB = 25  # about
_SATURATED = 0.5  # in standard errors: a longer distance understates the length of the path
_ORDINARY = 8.0  # in y, from the highest point: far beyond, a numerical law runs out of digits and is slow
_RUGGED = 8  # with this many lesser modes, the starts have probably missed some
_SEVERAL = 3  # modes along an axis: one more than a symmetry explains
_MOST_RESTARTS = 6
_FIRST_STRATA = 8  # starts along each axis
_MOST_ORIGINS = 6  # modes that are scanned through in one round
_LATTICE = 1200  # points around a mode, which triple with each parameter
_SETTINGS = 5  # of a phase, so that one is within 36°
_MOST_STARTS = 100
_OUTSIDE = 4.0  # in standard deviations of a mode
_THIN_RIDGE = 0.01
_UNSURE = 0.5  # the doubt of a search that has not kept up


@dataclass(frozen=True)
class Exploration:
    """A search of one density.

    Attributes:
        space: The ranges.
        log_density: Of rows of parameters.
        budget: About the most values of ``scanned`` that may be asked for.
        scanned: A cheaper function with the same peaks, such as the likelihood alone; by default the density.
        distance: What sets the density's resolution, where that is known.
        most_distances: How many of those can be afforded at a time.
        hints: Rows of parameters near which there may be mass.
        axes: The unbounded axes to search in; by default the space's own.
    """

    space: Space
    log_density: LogDensity
    budget: float
    scanned: LogDensity | None = None
    distance: Distance | None = None
    most_distances: int = 10**9
    hints: Array | None = None
    axes: list[Axis] | None = None

    @cached_property
    def _plain(self) -> Coordinates:
        return Coordinates.plain(self.space, self.axes)

    @cached_property
    def _density(self) -> LogDensity:
        return self._plain.pulled_back(self.log_density)

    def _theta(self, y: Array) -> Array:
        return self._plain.parameters(y)[0]

    def _scanned(self, y: Array) -> Array:
        return self._density(y) if self.scanned is None else self.scanned(self._theta(y))

    def _speeds(self, y: Array, steps: Array) -> Array:
        """At rows of y, the highest first. Where distances are dear, a row takes the speeds of the nearest measured."""
        if len(y) <= self.most_distances:
            return self._measured_speeds(y, steps)
        half = self.most_distances // 2
        ordinary = np.flatnonzero((np.abs(y - y[0]) < _ORDINARY).all(1))
        chosen = np.union1d(ordinary[:half:2], evenly(ordinary, half))
        nearest = np.linalg.norm(y[:, None] - y[chosen], axis=2).argmin(1)
        return self._measured_speeds(y[chosen], steps[chosen])[nearest]

    def _measured_speeds(self, y: Array, steps: Array) -> Array:
        """Standard errors per unit of each axis, from steps that are shortened until the distance is a fair measure."""
        assert self.distance is not None
        speeds = np.zeros(steps.shape)
        rows, axes = np.nonzero(steps)
        steps = steps[rows, axes]
        for _ in range(4):
            moves = steps[:, None] * np.eye(y.shape[1])[axes]
            distances = self.distance(self._theta(y[rows]), self._theta(y[rows] + moves))
            speeds[rows, axes] = distances / steps
            again = (distances > _SATURATED) & (distances < 1e3)  # a far larger one has not saturated
            rows, axes, steps = rows[again], axes[again], steps[again] / 30
            if not len(rows):
                break
        return speeds

    def _scan(self, through: Array, axes: list[int], budget: float) -> Survey:
        """Over these axes, with any others held at the point ``through``."""

        def whole(points: Array, rest: Array = through) -> Array:
            y = np.tile(rest, (len(points), 1))
            y[:, axes] = points
            return y

        def speeds(points: Array, steps: Array) -> Array:
            return self._speeds(whole(points), whole(steps, 0 * through))[:, axes]

        count = int(min((_FIRST_SHARE * budget) ** (1 / len(axes)) / len(NODES), _MOST_FIRST_BOXES))
        edges = [first_edges(self._plain.axes[k], self._plain.reach[:, k], count) for k in axes]
        found = survey(lambda points: self._scanned(whole(points)), edges, speeds if self.distance else None, budget)
        return Survey(whole(found.peaks), whole(found.spacings, 0 * through), whole(found.points), found.doubt)

    @property
    def _most_climbs(self) -> int:
        budget = self.budget if self.scanned is None else 0
        return int(np.clip(budget / (4 * _STEPS_OF_A_CLIMB * DRAWS_PER_AXIS * len(self.space)), 4, 32))

    def _first_starts(self) -> Modes:
        size, reach = len(self.space), self._plain.reach
        count = 500 * size if size < 3 or self.scanned else int(max(self.budget / 20, 500 * size))
        starts = scattered(self._density, reach, count, 2 if size < 3 else self._most_climbs // 2)
        if not len(starts.means):
            starts = scattered(self._density, reach, 20_000 * size, self._most_climbs)
        if self.hints is not None:
            y = np.clip(self.space.line_of(self.space.locate(self.hints)[0]), *reach)
            starts = starts.joined(Modes.at(y, np.full(size, 1e-3)))
        return starts

    def _climbed(self, starts: Modes) -> Modes:
        modes = climb(self._density, starts) if len(starts.means) else starts
        if not np.isfinite(modes.log_masses).any():
            raise InputError(
                "the density is 0 at every point that was tried: narrow the ranges to where the model changes"
            )
        return modes

    def _relatives(self, modes: Modes, fresh: Modes) -> Modes:
        """Starts that the known modes point to: mirror images, fourth corners, and the fresh ones' neighbours."""
        starts = mirror_images(self._density, modes).joined(fourth_corners(self._density, modes, self._plain.axes))
        count = min(self.budget / 4, _LATTICE * 3 ** len(self.space))
        for row in range(min(len(fresh.means), _MOST_ORIGINS)):
            starts = starts.joined(neighbours(self._scanned, fresh.take(slice(row, row + 1)), count))
        return starts

    def _by_scan(self) -> Bulk:
        size = len(self.space)
        found = self._scan(np.zeros(size), list(range(size)), self.budget)
        heights = self._scanned(found.peaks)
        # Peaks past the limit on climbs are not lost: each is a witness that the chart must account for.
        chosen = (heights > heights.max(initial=-np.inf) - DEPTH) | (np.arange(len(heights)) < 4)
        chosen = np.flatnonzero(chosen)[: 2 * self._most_climbs]
        modes = self._climbed(Modes.at(found.peaks[chosen], found.spacings[chosen]).joined(self._first_starts()))
        witnesses = found.points
        for axis in self._rugged_axes(modes) if size > 1 else []:
            line, peaks = self._line(modes.means[0], axis, modes, self.budget / 2)
            modes = self._with(modes, peaks.take(slice(2 * self._most_climbs)))[0]
            witnesses = np.vstack([witnesses, line.points])
        fresh = modes.heavy()
        for _ in range(_MOST_RESTARTS):
            modes, fresh = self._with(modes, self._relatives(modes, fresh))
            if not len(fresh.means):
                break
        return Bulk.around(self._plain, self.log_density, modes, witnesses, found.doubt)

    def _rugged_axes(self, modes: Modes) -> list[int]:
        """Those along which several modes lie apart. More may show on a line, whose scan is finer than a plane's."""
        heavy = modes.heavy()
        order = heavy.means.argsort(0)
        means, spreads = (np.take_along_axis(values, order, 0) for values in (heavy.means, heavy.spreads))
        apart = np.diff(means, axis=0) > _OUTSIDE * np.minimum(spreads[1:], spreads[:-1])
        return np.flatnonzero(apart.sum(0) >= _SEVERAL - 1).tolist()

    def _line(self, through: Array, axis: int, modes: Modes, budget: float) -> tuple[Survey, Modes]:
        """A scan along one axis through a point, and its peaks as starts, as wide as the main mode across it."""
        found = self._scan(np.clip(through, *self._plain.reach), [axis], budget)
        return found, Modes.at(found.peaks, np.where(found.spacings > 0, found.spacings, modes.spreads[0]))

    def _along(self, through: Array, axis: int, modes: Modes) -> tuple[Modes, int]:
        """The highest peaks along one axis through a point, and how many peaks there are."""
        found, peaks = self._line(through, axis, modes, self.budget / (2 * len(through)))
        heights = self._scanned(found.peaks)
        order = np.argsort(-heights)
        count = np.clip((heights > heights.max(initial=-np.inf) - DEPTH).sum(), 3, _MOST_STARTS)
        return peaks.take(order[:count]), len(order)

    def _other_settings(self, modes: Modes, axis: int) -> Array:
        """The lesser modes; and the main one with the other axes reflected, or one of them moved across its range."""
        size, main = len(self.space), modes.means[0]
        signs = product([np.array([1.0] if k == axis else [1.0, -1.0]) for k in range(size)])
        bounded = np.array([other.kind == "finite" for other in self._plain.axes])
        moved, held = across_each_axis(main, bounded.tolist(), _SETTINGS)
        return np.vstack([modes.means[1:_SETTINGS], signs[1:] * main, moved.means[bounded[held] & (held != axis)]])

    def _restarts(self, modes: Modes, fresh: Modes) -> tuple[Modes, bool]:
        """New starts: the modes' relatives, and the peaks along each axis through the main and the ``fresh`` modes.

        Along an axis with many peaks, such as a frequency, which is highest depends on the other parameters, such as
        a phase. That axis is scanned at other settings of them too.

        Returns:
            The starts, and whether there is such an axis.
        """
        starts = self._relatives(modes, fresh.joined(modes.take(slice(1))))
        rugged = False
        for axis in range(len(self.space)):
            peaks, count = self._along(modes.means[0], axis, modes)
            if count >= _RUGGED:
                rugged = True
                for through in self._other_settings(modes, axis):
                    peaks = peaks.joined(self._along(through, axis, modes)[0].take(slice(2)))
            for through in fresh.means[:_MOST_ORIGINS]:
                peaks = peaks.joined(self._along(through, axis, modes)[0].take(slice(_MOST_ORIGINS)))
            if len(peaks.means) > 1:
                starts = starts.joined(profiled(self._scanned, peaks, np.full(len(peaks.means), axis)))
        return starts, rugged

    def _profile_starts(self, modes: Modes, count: int) -> Modes:
        """From the profile of the density along each axis, which shows modes that lie on no line through the main."""
        bounded = [axis.kind == "finite" for axis in self._plain.axes]
        profile = profiled(self._scanned, *across_each_axis(modes.means[0], bounded, count))
        profile = profile.take(np.flatnonzero(modes.heavy().distances(profile.means).min(0) > _OUTSIDE))
        return profile.take(np.argsort(-self._scanned(profile.means))[: 3 * count // 2])

    def _with(self, modes: Modes, starts: Modes) -> tuple[Modes, Modes]:
        """The modes with those that these starts lead to; and the new ones among them that hold mass."""
        if not len(starts.means):
            return modes, starts
        joined = modes.joined(climb(self._density, starts)).merged()
        heavy = joined.heavy()
        return joined, heavy.take(modes.heavy().separations(heavy).min(0) > _OUTSIDE)

    def _by_starts(self) -> Bulk:
        modes = self._climbed(self._first_starts())
        if thinness(modes.roots[0]) > _THIN_RIDGE:
            return self._with_further_modes(modes)
        # The plain axes curve so thin a ridge, on which each climb would stall at a place of its own.
        modes = self._with(modes, mirror_images(self._density, modes))[0]
        centred, modes = straightened(self._plain, self.log_density, modes)
        return replace(self, axes=centred.axes)._with_further_modes(modes)

    def _with_further_modes(self, modes: Modes) -> Bulk:
        """Climb from ever more starts, for as long as they lead to new modes."""
        count, fresh = _FIRST_STRATA, modes.heavy().take(slice(1, None))
        for _ in range(_MOST_RESTARTS):
            starts, rugged = self._restarts(modes, fresh)
            modes, fresh = self._with(modes, starts.joined(self._profile_starts(modes, count)))
            if not len(fresh.means):
                break
            count = min(3 * count, _MOST_STARTS)
        doubt = _UNSURE if len(fresh.means) else _doubt(modes, rugged)
        return Bulk.around(self._plain, self.log_density, modes, modes.means[:0], doubt)

    def bulk(self) -> Bulk:
        """Where the mass is."""
        return self._by_scan() if len(self.space) < 3 else self._by_starts()


def _doubt(modes: Modes, rugged: bool) -> float:
    """Among many lesser modes, a higher one than any found is likely unless the heaviest stand clear of them all.

    Where no axis is ``rugged``, it is enough that several climbs reached the main one.
    """
    heavy = len(modes.heavy().means)
    lesser = modes.log_masses[heavy:][np.isfinite(modes.log_masses[heavy:])]
    if len(lesser) < _RUGGED or (modes.hits[0] > 2 and not rugged):
        return 0.0
    lead = modes.log_masses[heavy - 1] - lesser[0]
    return 0.0 if lead > min(lesser[0] - np.median(lesser), DEPTH) else _UNSURE


def first_edges(axis: Axis, reach: Array, count: int) -> Array:
    """About ``count`` panels in y: even in the parameter on a finite range, and widening towards the reach."""
    widening = max(count // 3 if axis.kind == "finite" else count, 8)
    first, last = np.arcsinh(reach / 2)
    edges = 2 * np.sinh(np.linspace(first, last, widening + 1))
    if axis.kind == "finite":
        fractions = np.linspace(0, 1, max(count - widening, 4) + 1)[1:-1]
        even = np.log(fractions / (1 - fractions))
        edges = np.union1d(edges[(edges < even[0]) | (edges > even[-1])], even)
    return np.unique(np.clip(edges, *reach))
