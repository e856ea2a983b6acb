"""The coordinates in which a density is tabulated."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite

import numpy as np

from refprior.arrays import Array
from refprior.model.space import Space
from refprior.quadrature.axis import Axis
from refprior.quadrature.patches import LogDensity

FARTHEST = 230.0  # in y: 1e100, whose square and cube are still floats
_EXACT_FLOATS = 2.0**20  # this many floats from an end, the distance to it keeps six digits
_ANCHOR_STEPS = np.log([1, 4, 16])  # powers of 2 keep the anchors' distances from the end exact
# From the values at the anchors to the coefficients of a + b s + c exp(-s), with s the step in y beyond the first.
_POWER_LAW = np.linalg.inv(np.column_stack([np.ones(3), -_ANCHOR_STEPS, np.exp(_ANCHOR_STEPS)]))


@dataclass(frozen=True)
class Coordinates:
    """u, with y = shift + matrix u on the unbounded ``axes``.

    Attributes:
        anchors: The least and the greatest y at which a density is evaluated. Beyond them, where floats grow too
            coarse or overflow, it is carried on as a power of the distance to the end, with a linear correction.
            None leaves it 0 beyond ``reach``.
    """

    space: Space
    axes: list[Axis]
    shift: Array
    matrix: Array
    anchors: Array | None = None

    @classmethod
    def plain(cls, space: Space, axes: list[Axis] | None = None) -> "Coordinates":
        """u = y."""
        return cls(space, axes or space.axes, np.zeros(len(space)), np.eye(len(space)))

    @cached_property
    def reach(self) -> Array:
        """The least and the greatest y that floats can tell from the ends."""
        return np.array([axis.reach(1, FARTHEST) for axis in self.axes]).T

    @cached_property
    def log_volume(self) -> float:
        """log det dy/du."""
        return float(np.linalg.slogdet(self.matrix)[1])

    def line(self, u: Array) -> Array:
        """y at rows of u."""
        return self.shift + u @ self.matrix.T

    def whitened(self, y: Array) -> Array:
        """u at rows of y."""
        return np.linalg.solve(self.matrix, (y - self.shift).T).T

    def parameters(self, u: Array) -> tuple[Array, Array]:
        """The parameters, and the log Jacobian: -inf beyond the reach."""
        y = self.line(u)
        theta, log_jacobian = self.space.from_line(np.clip(y, *self.reach), self.axes)
        beyond = ((y < self.reach[0] - 1e-9) | (y > self.reach[1] + 1e-9)).any(1)
        return theta, np.where(beyond, -np.inf, log_jacobian + self.log_volume)

    def log_jacobian(self, u: Array) -> Array:
        """log det dθ/du, beyond the reach too."""
        y = self.line(u)
        within = np.clip(y, *self.reach)
        further = sum(axis.log_slope(y[:, k]) - axis.log_slope(within[:, k]) for k, axis in enumerate(self.axes))
        return self.space.from_line(within, self.axes)[1] + further + self.log_volume

    def grain(self, u: Array) -> Array:
        """About the step along each axis of u that moves a parameter to the next float."""
        y = np.clip(self.line(u), *(self.reach if self.anchors is None else self.anchors))
        steps = [
            np.spacing(np.abs(axis.value(column))) * np.exp(-axis.log_slope(column))
            for axis, column in zip(self.axes, y.T, strict=True)
        ]
        return np.column_stack(steps) @ np.abs(np.linalg.inv(self.matrix)).T

    def anchored(self, bulk: Array) -> "Coordinates":
        """With anchors as far from each end as keeps its digits, yet well outside the rows ``bulk`` of y."""
        anchors = self.reach.copy()
        for k, axis in enumerate(self.axes):
            for side, end in enumerate((axis.low, axis.high)):
                if isfinite(end) and end != 0:
                    spacing = np.spacing(abs(end))
                    nearest = np.abs(axis.value(bulk[:, k]) - end).min()
                    floats = np.clip(min(nearest / 2**7, (axis.high - axis.low) / 2**20) / spacing, 2, _EXACT_FLOATS)
                    distance = spacing * 2 ** np.floor(np.log2(floats))
                    anchors[side, k] = axis.coordinate(end + (1 - 2 * side) * distance)
        return replace(self, anchors=anchors)

    def of_line(self, log_density: LogDensity, y: Array) -> Array:
        """The log density of y, from that of the parameters."""
        theta, log_jacobian = self.space.from_line(y, self.axes)
        with np.errstate(invalid="ignore"):
            return log_density(theta) + log_jacobian

    def _carried_on(self, log_density: LogDensity, y: Array, anchors: Array) -> Array:
        """``of_line``, with each point beyond an anchor given by a combination of three points within it."""
        count = len(y)
        owners, weights = np.arange(count), np.ones(count)
        for k in range(len(self.axes)):
            excess = y[:, k] - np.clip(y[:, k], *anchors[:, k])
            beyond = excess != 0
            steps = np.abs(excess[beyond])
            inner = np.repeat(y[beyond, None], 3, axis=1)
            inner[..., k] = np.clip(inner[..., k], *anchors[:, k]) - np.sign(excess[beyond, None]) * _ANCHOR_STEPS
            shares = np.column_stack([np.ones(len(steps)), steps, np.exp(-steps)]) @ _POWER_LAW
            y = np.vstack([y[~beyond], inner.reshape(-1, y.shape[1])])
            owners = np.append(owners[~beyond], owners[beyond].repeat(3))
            weights = np.append(weights[~beyond], weights[beyond, None] * shares)
        values = self.of_line(log_density, y)
        with np.errstate(invalid="ignore", over="ignore"):
            combined = np.bincount(owners, weights * values, count)
        combined[owners[values < -1e100]] = -np.inf
        return combined

    def pulled_back(self, log_density: LogDensity) -> LogDensity:
        """The log density of u, from that of the parameters. It is NaN where that is."""
        limits = self.reach if self.anchors is None else self.anchors

        def of_u(u: Array) -> Array:
            y = self.line(u)
            within = np.clip(y, *limits)
            beyond = np.unique(np.nonzero(y != within)[0])
            values = self.of_line(log_density, within)
            if len(beyond):
                values[beyond] = -np.inf if self.anchors is None else self._carried_on(log_density, y[beyond], limits)
            return values + self.log_volume

        return of_u

    def leading(self, k: int) -> "Coordinates":
        """The same spread, with y[k] a function of u[k] alone."""
        order = np.array([k, *np.delete(np.arange(len(self.shift)), k)])
        upper = np.linalg.qr(self.matrix[order].T).R  # the covariance itself could round to a singular one
        root = upper.T * np.sign(np.diagonal(upper))
        return replace(self, matrix=root[np.ix_(np.argsort(order), np.argsort(order))])

    def aligned(self, k: int) -> bool:
        """Whether y[k] is a function of u[k] alone."""
        return bool(self.matrix[k, k] and np.count_nonzero(self.matrix[k]) == 1)
