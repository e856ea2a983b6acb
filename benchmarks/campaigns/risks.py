"""The true D = KL(data given θ ‖ data under a prior), by a sum over a statistic or by a simulation.

Points are rows, with a column for each parameter. A risk gives a row of values for each independent repeat.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.stats import qmc

Risk = Callable[[np.ndarray], np.ndarray]

REPEATS = 16  # independent scramblings of a Sobol sequence, whose spread gives the simulation's own error
WORK = 6e7  # evaluations of a log density, about a second's worth
BLOCK = 2**20


class Summed(NamedTuple):
    """``log_rows`` gives, up to a constant for each point, the log mass of each value of a sufficient statistic."""

    log_rows: Callable[[np.ndarray], np.ndarray]
    scan_size = 1500

    def risk(self, atoms: np.ndarray, weights: np.ndarray) -> Risk:
        marginal = weights @ special.softmax(self.log_rows(atoms), axis=1)
        log_marginal = np.log(marginal + np.finfo(float).tiny)

        def block(points: np.ndarray) -> np.ndarray:
            rows = special.softmax(self.log_rows(points), axis=1)
            return -special.entr(rows).sum(1) - rows @ log_marginal

        def risk(points: np.ndarray) -> np.ndarray:
            blocks = np.array_split(points, min(1 + len(points) * len(marginal) // BLOCK, len(points)))
            return np.concatenate([block(part) for part in blocks])[None]

        return risk


class Simulated(NamedTuple):
    """Data sets from scrambled Sobol points.

    Attributes:
        size: How many numbers a data set holds.
        data: Of uniform numbers and one point, a data set for each row of the former.
        log_density: Of data sets and one point, for each number.
    """

    size: int
    data: Callable[..., np.ndarray]
    log_density: Callable[..., np.ndarray]
    scan_size = 49

    def risk(self, atoms: np.ndarray, weights: np.ndarray) -> Risk:
        rng = np.random.default_rng(0)

        def log_likelihood(x: np.ndarray, point: Any) -> np.ndarray:
            with np.errstate(all="ignore"):
                return self.log_density(x, *point).sum(0)

        def at(point: np.ndarray, power: int) -> np.ndarray:
            uniform = np.vstack([qmc.Sobol(self.size, seed=rng).random_base2(power) for _ in range(REPEATS)])
            x = np.ascontiguousarray(self.data(uniform + 2.0**-31, *point).T)
            logs = np.array([log_likelihood(x, atom) for atom in atoms])
            peak = logs.max(0)
            log_marginal = peak + np.log(weights @ np.exp(logs - peak))
            return (log_likelihood(x, point) - log_marginal).reshape(REPEATS, -1).mean(1)

        def risk(points: np.ndarray) -> np.ndarray:
            draws = WORK / (len(points) * (len(atoms) + 10) * self.size * REPEATS)
            return np.column_stack([at(point, int(np.clip(np.log2(draws), 4, 13))) for point in points])

        return risk


class Design(NamedTuple):
    """A model, a sample size, and the way to their truth."""

    label: str
    family: Callable[..., Any]
    ranges: dict[str, tuple[float, float]]
    n: int
    truth: Summed | Simulated
    known_priors: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    grid_sizes: tuple[int, ...] = ()  # of each parameter, where the design calls for a given grid
