"""Where a quantity is greatest and least: its poles, and the true ends of its range."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, product
from refprior.density.quantity.field import LARGEST, Field, directions

_START_LEVELS = np.array([0, 1e-12, 1e-8, 1e-5, 1e-3, 1e-2, 0.1])  # of each tail, where climbs start
_FIRST_STEP = 0.3  # standard deviations
_LAST_STEP = 1e-16
_TRIALS = 32  # of a climber in a round
_ROUNDS = 90
_DEPTH = 60.0  # a climb ends where the log density is this far below its typical value, 11 sigma for a normal
_NEAREST = (1e-9, 1e-4)  # the range of the least distance from a summit, in standard deviations, at which it is read
_FARTHEST = 1e-2
_SPAN = 1e4  # from the parameters' rounding to that least distance, and from there to the greatest
_RAYS = 64  # about a summit
_FEWEST_RAYS = 8  # along which the quantity must grow
_SIGNIFICANT = 1e-7  # a relative change that is not rounding
_LEAST_POWER = -1e-3  # a logarithm grows with the power 0; a cusp, which is bounded, with less
_FLAT = 1e-3  # a singular value of the normals, relative to the largest, that only curvature gives
_FAR = np.array([-115.0, -30, -8, -1.1, 0.1, 1.3, 8, 30, 115])  # unbounded coordinates at which the ends are sought
_ZERO = 1e-13  # times the spread of the values: an end this small is 0, missed by the search's rounding
_BOUNDLESS = 1e40  # times the spread of the values: only a quantity without a bound gets there


class Pole(NamedTuple):
    """A place inside the ranges at which the quantity is unbounded."""

    sign: int
    tail_power: float  # α, where the mass beyond a value x falls as |x|^-α; infinite for a logarithm
    near_value: float  # the quantity's value very near it, where that law holds
    u: Array  # a point of it
    normals: Array  # orthonormal rows, in standard coordinates, that span the directions across it


class Summits:
    """The ends of climbs up and down a quantity.

    Args:
        field: The quantity and its density.
        suspects: Rows of u at which the quantity is rough, and so may have a weak pole.
        distances: How far from each the roughness may lie, in standard deviations.
    """

    def __init__(self, field: Field, suspects: Array, distances: Array) -> None:
        self._field = field
        self._rng = np.random.default_rng(0)
        nodes = field.telling_nodes
        self._floor = -np.linalg.slogdet(field.spread)[1] - _DEPTH
        nearest = np.clip(_SPAN * field.grain, *_NEAREST)
        self._distances = np.geomspace(min(_SPAN * nearest, _FARTHEST), nearest, 3)
        lows = np.concatenate([nodes.u[nodes.at_levels(_START_LEVELS)], suspects])
        highs = np.concatenate([nodes.u[nodes.at_levels(1 - _START_LEVELS)], suspects])
        highs[0] = nodes.u[-1]  # which a level rounds off
        steps = np.append(np.full(len(_START_LEVELS), _FIRST_STEP), distances)
        self._signs = np.repeat([-1, 1], len(steps))
        self._u = np.concatenate([lows, highs])
        self.values = self._climb(np.tile(steps, 2))

    def _climb(self, steps: Array) -> Array:
        """A random search with steps of many sizes at once, which needs no gradient. Gives the values reached."""
        field, size = self._field, self._field.chart.size
        heights = self._signs * field.values(self._u)
        for _ in range(_ROUNDS):
            active = np.flatnonzero(steps > _LAST_STEP)
            if not len(active):
                break
            lengths = steps[active, None] * 2 ** self._rng.uniform(-4, 1, (len(active), _TRIALS))
            moves = lengths[..., None] * self._rng.normal(size=(*lengths.shape, size)) @ field.spread.T
            trials = (self._u[active, None] + moves).reshape(-1, size)
            log_densities = field.chart.log_density(trials)
            found = self._signs[active].repeat(_TRIALS) * field.values(trials)
            found[np.isnan(found) | ~(log_densities > -np.inf)] = -np.inf
            best = found.reshape(lengths.shape).argmax(1) + _TRIALS * np.arange(len(active))
            gains = found[best] > heights[active]
            winners, best = active[gains], best[gains]
            steps[active] /= 8
            steps[winners] = np.where(log_densities[best] > self._floor, 2 * lengths.ravel()[best], 0)
            heights[winners] = found[best]
            self._u[winners] = trials[best]
        return self._signs * heights

    def poles(self) -> list[Pole]:
        """The summits towards which the quantity grows without bound."""
        dense = self._field.chart.log_density(self._u) > self._floor
        found = (self._pole(index) for index in np.flatnonzero(dense).tolist())
        return [pole for pole in found if pole is not None]

    def _pole(self, index: int) -> Pole | None:
        """With |f| ~ d^-γ and a density ~ d^β at a distance d from a set of codimension c, α is (c + β) / γ."""
        field, sign = self._field, int(self._signs[index])
        if abs(self.values[index]) == LARGEST and self._overflows_nearby(index):
            return Pole(sign, 0, self.values[index], self._u[index], np.eye(field.chart.size))
        rays = directions(self._rng, _RAYS, field.chart.size) @ field.spread.T
        u = self._u[index] + self._distances[:, None, None] * rays
        rows = u.reshape(-1, field.chart.size)
        heights = sign * field.values(rows).reshape(u.shape[:2])
        log_densities = field.chart.log_density(rows).reshape(u.shape[:2])
        gains = np.diff(heights, axis=0)
        growing = (gains > _SIGNIFICANT * np.abs(heights[1:])).all(0) & np.isfinite(log_densities).all(0)
        if growing.sum() < _FEWEST_RAYS:
            return None
        log_ratio = np.log(self._distances[0] / self._distances[1])
        power = np.median(np.log(gains[1, growing] / gains[0, growing])) / log_ratio
        if power < _LEAST_POWER:
            return None
        thinning = np.median(log_densities[1, growing] - log_densities[2, growing]) / log_ratio
        normals = self._normals(u[0, growing])
        room = len(normals) + thinning
        tail_power = room / power if power > -_LEAST_POWER else np.inf
        return Pole(sign, tail_power, sign * np.median(heights[-1, growing]), self._u[index], normals)

    def _overflows_nearby(self, index: int) -> bool:
        """Whether the quantity is infinite all around a summit, and not just at the pole itself."""
        rays = directions(self._rng, _RAYS, self._field.chart.size) @ self._field.spread.T
        return bool((np.abs(self._field.values(self._u[index] + self._distances[-1] * rays)) == LARGEST).any())

    def _normals(self, u: Array) -> Array:
        """A basis of the space that the quantity's gradients span, at rows of u around a pole."""
        field, size = self._field, self._field.chart.size
        steps = self._distances[-1] * field.spread.T
        ahead = field.values((u[:, None] + steps).reshape(-1, size))
        behind = field.values((u[:, None] - steps).reshape(-1, size))
        slopes = np.nan_to_num(ahead - behind).reshape(-1, size)
        normals = slopes / np.abs(slopes).max(1, keepdims=True).clip(min=1 / LARGEST)
        basis = np.linalg.svd(normals)[2]
        spans = np.quantile(np.abs(normals @ basis.T), 0.75, axis=0)
        return basis[spans > _FLAT * spans[0]]


def true_ends(field: Field, summits: Summits) -> tuple[float, float]:
    """The least and the greatest value of the quantity over the ranges, which may be infinite."""
    nodes = field.telling_nodes
    values = np.concatenate([nodes.values[[0, -1]], summits.values, _far_values(field)])
    low, high = np.nanmin(values), np.nanmax(values)
    typical = nodes.values[nodes.at_levels(np.array([0.01, 0.99]))]
    scale = np.abs(typical).max() or max(-nodes.values[0], nodes.values[-1]) or 1.0
    unbounded = {pole.sign for pole in summits.poles()}

    def tidied(end: float, sign: int) -> float:
        if sign in unbounded or abs(end) / _BOUNDLESS > scale:
            return sign * np.inf
        return 0.0 if abs(end) < _ZERO * np.ptp(typical) else float(end)

    return tidied(low, -1), tidied(high, 1)


def _far_values(field: Field) -> Array:
    """The quantity at the ends of the ranges, in their corners, and on the way there."""
    coordinates = field.chart.coordinates
    axes = [np.append(axis.value(_FAR), [axis.low, axis.high]) for axis in coordinates.axes]
    with np.errstate(all="ignore"):
        return field.quantity(coordinates.space.place(product(axes))[0])
