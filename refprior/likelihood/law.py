"""One component's distribution, known only through its log density: the numerical route for any family."""

from collections.abc import Callable
from functools import cached_property, partial
from math import inf

import numpy as np
from scipy.special import log_ndtr

from refprior.arrays import Array, Value
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.families.custom import Censored
from refprior.families.foreign import FromNumPyro, Hurdle
from refprior.likelihood.frame import Frame, find_frame, trim
from refprior.likelihood.kernels import kernels_of
from refprior.likelihood.link import Group, Link
from refprior.likelihood.parts import peaks_of
from refprior.likelihood.sharpness import bulk_rule_misjudges
from refprior.likelihood.soundness import hidden_end, last_points
from refprior.likelihood.whole_mass import WholeMass
from refprior.quadrature.axis import Axis
from refprior.quadrature.panels import NODES, Panels

_LISTED = 100_000  # a support of up to this many integers is summed whole
_HANDOVER = 512  # counts farther than this from an end are integrated
_BULK_ERROR = 0.1  # of the mass: a Cauchy's tails, or a kink, cost the bulk rule less
_BUMP = 0.05  # a change in the log density, across a panel, far above what a kink leaves in one so small
_JUMP_DEPTH = 30  # only a jump has a panel halved so often


class Law:
    """A component as *atoms* at fixed values plus a density in the coordinate y of ``axis``.

    A censored value is an atom. So are small counts; large ones are handed over to the density through a
    smooth window, which sums them to rounding error wherever the mass varies slowly from count to count.
    """

    def __init__(self, link: Link, group: Group, element: int) -> None:
        self.link, self.group, self.element = link, group, element
        self._kernels = kernels_of(link, group)
        self._is_formula = len(group.columns) == 2  # no named family has several parts
        self._found_parts = False
        low, high = (float(end[0, element]) for end in group.bounds(link.typical))
        moving = [np.ptp(np.nan_to_num(end[:, element])) > 0 for end in group.bounds(link.typical)]
        self.atoms = self._point_masses(high, moving[1])
        low, high = -inf if moving[0] else low, inf if moving[1] else high
        self.axis = Axis(low, high)
        self.has_density = not group.discrete or high - low > _LISTED
        self._atom_weights = np.zeros(len(self.atoms))
        if group.discrete:
            ends = [end for end in (low, high) if np.isfinite(end)] or [0.0]
            reach = _HANDOVER if self.has_density else high - low
            counts = np.unique(np.concatenate([np.round(end) + np.arange(-reach, reach + 1) for end in ends]))
            self.atoms = counts[(counts >= low) & (counts <= high)]
            self._atom_weights = self._window(self.atoms, -1) if self.has_density else 0 * self.atoms

    def _point_masses(self, high: float, high_moves: bool) -> Array:
        """The values at which a family that has a density also has a mass."""
        zero = np.zeros(int(self.group.base is Hurdle))
        if self.group.kind is not Censored:
            return zero
        limits = np.array([high])
        if high_moves:
            limits = self._kernels.limits(self.link.typical[:, : len(self.link.space)])[:, self.element]
        if (limits != limits[0]).any():
            raise InputError("the limit of a Censored family must not depend on the parameters", "likelihood")
        return np.union1d(zero[zero < limits[0]], limits[limits < inf])

    def _window(self, x: Array, side: int) -> Array:
        """The log share of a count that goes to the density (side 1) or to its atom (side -1)."""
        ends = [end for end in (self.axis.low, self.axis.high) if np.isfinite(end)] or [0.0]
        distance = np.minimum.reduce([np.abs(x - end) for end in ends])
        return log_ndtr(side * (np.log(distance + 1e-3) - np.log(_HANDOVER) + 0.85) / 0.1)

    def _call(self, kernel: Batched, states: Array, x: Array, y: Array) -> Array:
        rows, count = x.shape
        panels = -(-count // NODES)
        x, y = (np.pad(a, [(0, 0), (0, -count % NODES)], mode="edge").reshape(-1, NODES) for a in (x, y))
        theta = np.repeat(states[:, : len(self.link.space)], panels, axis=0)
        values = kernel(theta, np.full(len(x), self.element), x, y)
        return values.reshape(rows, panels * NODES, *values.shape[2:])[:, :count]

    def _x(self, y: Array) -> Array:
        if self.axis.kind == "line":
            return y
        return np.minimum(self.axis.value(y), np.nextafter(self.axis.high, -inf))

    def _supported(self, states: Array, x: Array, values: Array) -> Array:
        if not any(self.group.varies[-2:]):
            return values
        low, high = (end[:, self.element, None] for end in self.group.bounds(states))
        return np.where((x >= low) & (x <= high), values, -inf)

    def log_density(self, states: Array, y: Array, nan: float = -inf) -> Array:
        """The log density of y, for y of shape (states, k)."""
        x = self._x(y)
        values = self._supported(states, x, self._call(self._kernels.density.log, states, x, y))
        values = np.where(values < inf, values, nan if nan == nan else np.where(values == inf, -inf, nan))
        if self.axis.kind != "line":
            values = values + self.axis.log_slope(y)
        return values + self._window(x, 1) if self.group.discrete else values

    def log_atoms(self, states: Array) -> Array:
        x = np.broadcast_to(self.atoms, (len(states), len(self.atoms)))
        if not len(self.atoms):
            return x
        return self._supported(states, x, self._call(self._kernels.atoms.log, states, x, x)) + self._atom_weights

    def score(self, states: Array, y: Array | None) -> Array:
        """The gradient of the log density in the parameters, at y or else at the atoms."""
        x = np.broadcast_to(self.atoms, (len(states), len(self.atoms))) if y is None else self._x(y)
        if y is None:
            return self._call(self._kernels.atoms.score, states, x, x)
        return self._call(self._kernels.density.score, states, x, y)

    def value(self, y: Array) -> Array:
        """The observation at y."""
        return np.round(self._x(y)) if self.group.discrete else self._x(y)

    def coordinate(self, x: Array) -> Array:
        """The y of an observation, within the reach of floats."""
        if self.axis.kind == "line":
            return np.clip(x, -1e100, 1e100)
        return np.clip(np.nan_to_num(self.axis.coordinate(x)), -700, 700)

    def _declared_frame(self, states: Array) -> Frame:
        low, high = (self.coordinate(end[:, self.element]) for end in self.group.bounds(states))
        hints = self.coordinate(states[:, : min(len(self.link.space), 4)])
        return find_frame(partial(self._of_rows, states), low, high, hints)

    def _of_rows(self, states: Array, rows: Array, y: Array) -> Array:
        return self.log_density(states[rows], y)

    def _trimmed(self, states: Array, frame: Frame) -> Frame:
        return trim(partial(self._of_rows, states), frame, 1e40 if self.axis.kind == "line" else 92)

    @cached_property
    def _hides_support(self) -> bool:
        frame = self._declared_frame(self.link.typical)
        return not np.array_equal(self._trimmed(self.link.typical, frame), frame)

    def frame(self, states: Array) -> Frame:
        frame = self._declared_frame(states)
        return self._trimmed(states, frame) if self._hides_support else frame

    @cached_property
    def moving_ends(self) -> list[bool]:
        """Whether each end of the support, declared or not, moves with the parameters."""
        declared = [np.ptp(np.nan_to_num(end[:, self.element])) > 0 for end in self.group.bounds(self.link.typical)]
        if not self.has_density or self.group.discrete or not self._hides_support:
            return declared
        frame = self.frame(self.link.typical)
        return [bool(np.ptp(end) > 1e-9 * frame.scale.min()) for end in (frame.low, frame.high)]

    def integrate(
        self,
        states: Array,
        moments: Callable[[Array, Array, Array], Array] | None = None,
        scale: Callable[[Array], Array] = np.ones_like,
        most: int = 400,
    ) -> tuple[Frame, Panels]:
        """Adaptive panels in each state's own z, for the density or for ``moments(states, y, density)``.

        The first moment must be the density itself. Where mass is missing, the panels start again at the places
        that the formula points to, and failing that all start finer. A state may carry further columns.
        """
        frame = self.frame(states)
        wanted = 1 - np.nansum(np.exp(self.log_atoms(states)), axis=1)

        def integrand(rows: Array, z: Array) -> Array:
            y, log_slope = frame.y(rows, z)
            density = np.exp(np.minimum(self.log_density(states[rows], y) + log_slope, 600))
            return density[..., None] if moments is None else moments(states[rows], y, density)

        def places(rows: Array) -> Array:
            return peaks_of(partial(self._clues, states[rows]), frame.low[rows], frame.high[rows])

        panels, found = WholeMass(integrand, frame, wanted, scale, most).panels(places if self._is_formula else None)
        self._found_parts |= found
        return frame, panels

    def _clues(self, states: Array, rows: Array, y: Array) -> Array:
        return self._call(self._kernels.clues, states[rows], self._x(y), y)

    @staticmethod
    def misses_mass(seen: Array) -> Array:
        """Whether a frame's ``bulk_rule``, having seen this much mass, is too rough for a density."""
        return np.abs(seen - 1) > _BULK_ERROR

    @property
    def has_parts(self) -> bool:
        """Whether the density is known to have a part that the nodes round its mode do not resolve."""
        return self._is_formula and self.has_density and (self._found_parts or self._has_sharp_part)

    @cached_property
    def _has_sharp_part(self) -> bool:
        """Whether, at some typical state, the bulk rule misjudges how fast the density changes."""
        if any(self.moving_ends) or not len(self.link.space):
            return False
        misjudged = bulk_rule_misjudges(self.log_density, self.integrate, self.link.typical, len(self.link.space))
        return misjudged or self._found_parts

    def is_all_atoms(self, states: Array) -> bool:
        """Whether the density holds nothing. The atoms' sum alone cannot tell, as a formula may be off by 1e-7."""
        sums = np.exp(self.log_atoms(states)).sum(1)
        if not self.has_density or sums.min() < 1 - 1e-6:
            return not self.has_density
        lowest = states[np.argsort(sums)[:32]]
        return bool(sums.min() > 1 - 1e-12 or self.integrate(lowest)[1].totals(len(lowest)).max() < 1e-12)

    def check(self, states: Array) -> None:
        """Refuse a state at which the distribution is NaN, or does not sum to 1."""
        atoms = self.log_atoms(states)
        total = np.exp(np.minimum(atoms, 600)).sum(1)
        undefined: Value = np.isnan(atoms).any(1)
        if self.has_density:
            frame, panels = self.integrate(states)
            total += panels.totals(len(states))[:, 0]
            start, stop = frame.edges(np.array([-3.0, 3.0])).T[:, :, None]
            y = frame.y(slice(None), start + (stop - start) * np.linspace(0.01, 0.99, 34))[0]
            declared = self._declared_frame(states)
            y = np.hstack([y, declared.y(slice(None), np.linspace(-3, 3, 17) + 0 * start)[0]])
            inner = (
                (self._x(y) > np.nextafter(self.axis.low, inf))
                & (y > declared.low[:, None])
                & (y < declared.high[:, None])
            )
            undefined |= (np.isnan(self.log_density(states, y, np.nan)) & inner).any(1) & (not self.group.discrete)
        bad = np.flatnonzero(undefined | ~(np.abs(total - 1) <= 1e-6))
        if len(bad):
            noun, verb = ("mass", "sums") if self.group.discrete else ("density", "integrates")
            fault = "is NaN within its support" if undefined[bad[0]] else f"{verb} to {total[bad[0]]:.7g}, not 1,"
            where = self.link.space.describe(states[bad[0]]) or "its known values"
            if not undefined[bad[0]] and (end := self._end_that_hides_mass(states[bad[:1]])):
                raise InputError(
                    f"at {where} the density has mass so near the {end} end of its support that floats cannot "
                    "tell it from that end: narrow the ranges, or model a logarithm or logit of the data",
                    "likelihood",
                )
            cause = "check its formula and its support"
            if issubclass(self.group.base, FromNumPyro):
                cause = "an argument is invalid there, or NumPyro's log_prob is only approximate"
            raise InputError(f"the {noun} {fault} at {where}: {cause}", "likelihood")

    def _end_that_hides_mass(self, state: Array) -> str | None:
        """The end towards which the density still holds mass where floats give out, and yet falls."""
        if self.group.discrete:
            return None
        frame = self._declared_frame(state)
        y, rates = last_points(self.axis, frame.low[0], frame.high[0])
        return hidden_end(self.log_density(state, y.reshape(1, -1)).reshape(y.shape) + np.log(rates))

    def log_changes(self, states: Array, frame: Frame, panels: Panels) -> Array:
        """How much the log density changes across each panel."""
        y = frame.y(panels.row, np.linspace(panels.low, panels.high, 3, axis=1))[0]
        return np.ptp(np.maximum(self.log_density(states[panels.row], y), -1e300), axis=1)

    def breaks(self, states: Array, depth: int = 9) -> tuple[Array, Array]:
        """The rows and the y of each kink, jump or moving end: what a quadrature rule must split at."""
        if self.group.discrete:
            return np.zeros(0, dtype=int), np.zeros(0)
        frame, panels = self.integrate(states)
        padded = np.pad(panels.depth, 1)
        deepest = (panels.depth >= depth) & (panels.depth > padded[:-2]) & (panels.depth >= padded[2:])
        if self.has_parts:
            deepest &= (panels.depth >= _JUMP_DEPTH) | (self.log_changes(states, frame, panels) < _BUMP)
        rows = panels.row[deepest]
        # Halves come in pairs, and the break is in one of the two.
        z = np.where(panels.depth == padded[2:], panels.high, (panels.low + panels.high) / 2)[deepest]
        y = frame.y(rows, z[:, None])[0][:, 0]
        margin = 1e-9 * frame.scale[rows]
        inner = (y > frame.low[rows] + margin) & (y < frame.high[rows] - margin) & (np.abs(z) < 8)
        found = [(rows[inner], y[inner])]
        for moves, end in zip(self.moving_ends, (frame.low, frame.high), strict=True):
            if moves:
                found.append((np.arange(len(states)), end))
        return np.concatenate([r for r, _ in found]), np.concatenate([y for _, y in found])


def laws_of(link: Link, group: Group) -> list[Law]:
    """A checked law for each component of a group."""
    laws = [Law(link, group, element) for element in range(group.size)]
    if len(group.columns) == 2 or group.kind is Censored:
        for law in laws:
            law.check(link.typical)
    return laws
