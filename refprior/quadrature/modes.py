"""Fitting a normal to each mode of a density, however narrow or far away, from the density's values alone.

The climb is a cross-entropy method (Rubinstein, 1999): draw from the present normal, weight the draws by a tempered
density, and move the normal to them.
"""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.quadrature.patches import LogDensity

DRAWS_PER_AXIS = 48  # in each step of a climb
DEPTH = 30.0  # in nats: a mode this much lighter than the heaviest is dropped
STALLED_DEPTH = 1e4  # a climb that is still creeping along a thin ridge may be this far short of its top
_INFLATION = 1.3  # draws are wider than the normal, so that they see its flanks
_MOST_STEPS = 250
_PATIENCE = 60  # steps, after which a climb that needs no tempering is near enough
_PROFILE_STEPS = 14
_STEADY_STEPS = 3
_SAME_MODE = 1.5  # in standard deviations


class Modes(NamedTuple):
    """Normal approximations, a row each."""

    means: Array
    roots: Array  # of the covariances; lower triangular
    log_masses: Array
    hits: Array  # how many climbs ended here

    @classmethod
    def at(cls, points: Array, widths: Array) -> "Modes":
        """Starts for a climb, with a width along each axis."""
        roots = np.broadcast_to(widths, points.shape)[:, :, None] * np.eye(points.shape[1])
        return cls(points, roots, np.full(len(points), -np.inf), np.ones(len(points), dtype=int))

    def take(self, rows: Array | slice) -> "Modes":
        return Modes(*(array[rows] for array in self))

    def joined(self, other: "Modes") -> "Modes":
        return Modes(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def spreads(self) -> Array:
        """The standard deviation along each axis."""
        return np.linalg.norm(self.roots, axis=2)

    def heavy(self, depth: float = DEPTH) -> "Modes":
        return self.take(self.log_masses >= self.log_masses.max() - depth)

    def distances(self, points: Array) -> Array:
        """From each mode to each point, in the mode's own standard deviations."""
        offsets = (points - self.means[:, None]).mT
        return np.linalg.norm(np.linalg.solve(self.roots, offsets), axis=1)

    def separations(self, others: "Modes") -> Array:
        """From each mode to each of the others: large if either lies outside the other, as a spike in a broad mode."""
        return np.maximum(self.distances(others.means), others.distances(self.means).T / 2)

    def merged(self) -> "Modes":
        """Heaviest first, each mode absorbing the lighter ones that lie within it."""
        modes = self.take(np.argsort(-self.log_masses))
        owners = (modes.separations(modes) < _SAME_MODE).argmax(0)
        while (owners != owners[owners]).any():
            owners = owners[owners]
        hits = np.bincount(owners, modes.hits, len(owners)).astype(int)
        return modes._replace(hits=hits).take(hits > 0)


def _tempering(logs: Array) -> Array:
    """The power, at most 1, at which the best sixth of the possible draws lie within a factor of e²."""
    count, possible = logs.shape[1], np.isfinite(logs)
    drops = np.sort(np.where(possible, logs.max(1, keepdims=True) - logs, 0), axis=1)
    rank = np.minimum((~possible).sum(1) + count // 6, count - 1)
    return 2 / np.maximum(drops[np.arange(len(logs)), rank], 2)


def _step(log_density: LogDensity, modes: Modes, free: Array, rng: np.random.Generator) -> tuple[Modes, Array, Array]:
    """The modes moved once; which of them needed no tempering; and which of those hardly changed."""
    size = modes.means.shape[1]
    noise = _INFLATION * rng.normal(size=(DRAWS_PER_AXIS * size // 2, size))
    noise = np.vstack([noise, -noise])
    points = modes.means[:, None] + noise @ modes.roots.mT * free[:, None]
    values = log_density(points.reshape(-1, size)).reshape(len(points), -1)
    logs = np.where(values < np.inf, values, -np.inf) + np.square(noise / _INFLATION).sum(1) / 2
    lost = ~np.isfinite(logs).any(1)
    logs[lost] = 0
    tops, power = logs.max(1, keepdims=True), _tempering(logs)
    log_volumes = np.log(np.diagonal(modes.roots, 0, 1, 2)).sum(1)
    log_masses = np.where(lost, -np.inf, tops[:, 0] + np.log(np.exp(logs - tops).mean(1)) + log_volumes)
    weights = np.exp(power[:, None] * (logs - tops))
    weights /= weights.sum(1, keepdims=True)
    shift = weights @ noise
    # Measured from near the old mean, the spread stretches along a slope and does not collapse on it.
    centred = noise - 0.5 * shift[:, None]
    covariance = 0.8 * (centred.mT * weights[:, None]) @ centred + 0.1 * np.eye(size)
    covariance[lost] = 0.1 * np.eye(size)
    means = modes.means + (modes.roots @ shift[..., None])[..., 0] * free
    roots = modes.roots @ np.linalg.cholesky(covariance)
    untempered = (power == 1) & ~lost
    steady = untempered & (np.abs(shift).max(1) < 0.7) & (np.abs(np.linalg.slogdet(covariance)[1]) < 0.5 * size)
    return Modes(means, roots, log_masses, modes.hits), untempered, steady


def profiled(log_density: LogDensity, starts: Modes, held: Array) -> Modes:
    """The starts, each climbed some way along all but the axis that it ``held``."""
    rng, modes = np.random.default_rng(2), starts
    free = held[:, None] != np.arange(starts.means.shape[1])
    for _ in range(_PROFILE_STEPS):
        modes = _step(log_density, modes, free, rng)[0]
    return Modes.at(modes.means, np.where(free, modes.spreads, starts.spreads))._replace(log_masses=modes.log_masses)


def climb(log_density: LogDensity, starts: Modes) -> Modes:
    """The distinct modes that these starts lead to, the heaviest first."""
    modes = Modes(*(array.copy() for array in starts))
    rng, steady_steps = np.random.default_rng(1), np.zeros(len(modes.means), dtype=int)
    for step in range(_MOST_STEPS):
        live = np.flatnonzero(steady_steps < _STEADY_STEPS)
        if not len(live):
            break
        moved, untempered, steady = _step(log_density, modes.take(live), np.ones(modes.means[live].shape), rng)
        for array, update in zip(modes, moved, strict=True):
            array[live] = update
        steady_steps[live] = np.where(steady, steady_steps[live] + 1, 0)
        if step > _PATIENCE:
            hopeless = moved.log_masses < modes.log_masses.max() - STALLED_DEPTH
            steady_steps[live[untempered | hopeless]] = _STEADY_STEPS
    return modes.merged()
