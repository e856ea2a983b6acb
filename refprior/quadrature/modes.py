"""Finding where an unnormalised density has its mass, however narrow, from its values alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, blocks

LogDensity = Callable[[Array], Array]


class Modes(NamedTuple):
    """Normal approximations, the heaviest first."""

    means: Array
    roots: Array  # lower triangular
    log_masses: Array


def starting_points(log_density: LogDensity, reach: Array) -> Modes | None:
    """The best of some thousand points at every scale that beat their neighbours; None if all are impossible."""
    rng, size = np.random.default_rng(0), reach.shape[1]
    for count in (500 * size, 20_000 * size):
        spreads = rng.choice([1.0, 1.0, 3.0, 10.0, 40.0], (count, size))
        points = np.clip(rng.normal(0, spreads), *reach)
        values = log_density(points)
        if np.isfinite(values).any():
            break
    else:
        return None
    order = np.argsort(-values)[: min(np.isfinite(values).sum(), 600)]
    best = points[order]
    distances = np.vstack(
        [np.linalg.norm(best[part, None] - points, axis=2) for part in blocks(len(best), points.size)]
    )
    near = np.argpartition(distances, 4 * size + 2, axis=1)[:, : 4 * size + 3]
    peaks = np.flatnonzero(values[order] >= values[near].max(1))[:8]
    widths = np.take_along_axis(distances, near, 1)[peaks].max(1) + 1e-6
    return Modes(best[peaks], widths[:, None, None] * np.eye(size), values[order][peaks])


def climb(log_density: LogDensity, modes: Modes) -> Modes:
    """Fit a normal to each mode by importance sampling, tempered so that a tenth of the draws stay in play."""
    means, roots, log_masses = (array.copy() for array in modes)
    rng, size = np.random.default_rng(1), means.shape[1]
    count, settled = 48 * size, np.zeros(len(means), dtype=int)
    for step in range(250):
        live = np.flatnonzero(settled < 3)
        if not len(live):
            break
        noise = rng.normal(size=(count // 2, size)) * 1.3
        noise = np.vstack([noise, -noise])
        points = means[live, None] + noise @ roots[live].mT
        logs = log_density(points.reshape(-1, size)).reshape(len(live), count) + np.square(noise / 1.3).sum(1) / 2
        lost = ~np.isfinite(logs).any(1)
        logs[lost] = 0
        top = logs.max(1, keepdims=True)
        # The power at which the best sixth of the draws lie within a factor of e² or so.
        drops = np.sort(np.where(np.isfinite(logs), top - logs, 0), axis=1)
        impossible = (~np.isfinite(logs)).sum(1)
        drop = drops[np.arange(len(live)), np.minimum(impossible + count // 6, count - 1)]
        power = np.minimum(2.0 / (drop + 1e-300), 1)
        weights = np.exp(power[:, None] * (logs - top))
        log_masses[live] = top[:, 0] + np.log(np.exp(logs - top).mean(1)) + np.linalg.slogdet(roots[live])[1]
        weights /= weights.sum(1, keepdims=True)
        shift = weights @ noise
        # Measured from near the old mean, the spread stretches along a slope and does not collapse on it.
        centred = noise - 0.5 * shift[:, None]
        spread = 0.8 * (centred.mT * weights[:, None]) @ centred + 0.1 * np.eye(size)
        spread[lost] = 0.1 * np.eye(size)
        means[live] += (roots[live] @ shift[..., None])[..., 0]
        roots[live] = roots[live] @ np.linalg.cholesky(spread)
        steady = (
            (power == 1) & ~lost & (np.abs(shift).max(1) < 0.7) & (np.abs(np.linalg.slogdet(spread)[1]) < 0.5 * size)
        )
        settled[live] = np.where(steady, settled[live] + 1, 0) + 3 * ((step > 60) & (power == 1))
    order = np.argsort(-log_masses)
    order = order[log_masses[order] >= log_masses.max() - 25]
    return Modes(means[order], roots[order], log_masses[order])
