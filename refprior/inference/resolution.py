"""How finely a likelihood is scanned for its peaks."""

import numpy as np

from refprior.arrays import Array
from refprior.likelihood.geometry import Geometry

WORK = 5e7  # log densities of single observations that a scan may take: a few tenths of a second
_FEWEST_POINTS = 15_000
_MOST_POINTS = 600_000
_INTEGRALS = 16


def scan_budget(cost: float) -> float:
    """The points that a scan may take, where each costs this many log densities of single observations."""
    return float(np.clip(WORK / cost, _FEWEST_POINTS, _MOST_POINTS))


def most_distances(geometry: Geometry) -> int:
    """How many distances a scan may ask for at a time. Without a closed form, each is an integral."""
    integrals = len(geometry.laws) + len(geometry.joints)
    return max(_INTEGRALS // integrals, 4) if integrals else _MOST_POINTS


def separation(geometry: Geometry, first: Array, second: Array) -> Array:
    """The distance between rows of parameters, in standard errors of one observation; 0 where the model degenerates."""
    states, usable = geometry.link.try_states(np.vstack([first, second]))
    usable = usable[: len(first)] & usable[len(first) :]
    distances = np.zeros(len(first))
    if usable.any():
        with np.errstate(all="ignore"):
            here, there = states.reshape(2, len(first), -1)[:, usable]
            distances[usable] = geometry.distance(here, there, 1)
    return distances
