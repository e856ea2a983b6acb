"""What can be learnt of a density along lines through one point: all that many parameters allow."""

import numpy as np
from scipy.special import logsumexp

from refprior.arrays import Array
from refprior.density.coordinates import Coordinates
from refprior.model.space import Space
from refprior.quadrature.patches import LogDensity

_STEP = 0.5
_HIGH = 5.0  # nats below the peak
_FALLING = 0.005  # nats for each unit of y: a slower fall is left to a slowly varying factor, or to rounding


class Rays:
    """The log density of each unbounded coordinate, with the others held at a typical point."""

    def __init__(self, space: Space, log_density: LogDensity) -> None:
        self._space, self._log_density = space, log_density
        self._centre = space.typical(1, spread=0.3)[0]
        steps = np.union1d(np.arange(-8, 9, 2), np.arange(-120, 121, 8)).astype(float)
        self._steps = [steps[(steps >= low) & (steps <= high)] for low, high in Coordinates.plain(space).reach.T]
        self._values = self._along(self._steps)

    def _along(self, steps: list[Array]) -> list[Array]:
        axis = np.repeat(np.arange(len(steps)), list(map(len, steps)))
        points = np.tile(self._centre, (len(axis), 1))
        points[np.arange(len(points)), axis] = np.concatenate(steps)
        return np.split(self._at(points), np.flatnonzero(np.diff(axis)) + 1)

    def _at(self, y: Array) -> Array:
        theta, log_jacobian = self._space.from_line(y)
        with np.errstate(invalid="ignore"):
            return self._log_density(theta) + log_jacobian

    def runs_off(self) -> int | None:
        """An axis along which the density is still high, and not falling, at the last point where it is known."""
        for k, (steps, values) in enumerate(zip(self._steps, self._values, strict=True)):
            known = np.flatnonzero(values < np.inf)
            for last, before in (known[:2], known[:-3:-1]) if len(known) > 1 else ():
                high = values[last] >= values[known].max() - _HIGH
                if high and values[last] > values[before] - _FALLING * abs(steps[last] - steps[before]):
                    return k
        return None

    def log_mass(self) -> float | None:
        """By importance sampling from the product of the rays, which is exact where the density factorises.

        None if that does not give the mass to 1%.
        """
        fine = []
        for steps, values in zip(self._steps, self._values, strict=True):
            heavy = np.flatnonzero(values >= values[values < np.inf].max(initial=-np.inf) - 20)
            low, high = steps[np.clip([heavy.min(initial=len(steps)) - 1, heavy.max(initial=0) + 1], 0, len(steps) - 1)]
            fine.append(np.arange(min(low, high), high + _STEP, _STEP))
        rng, draws, log_proposal = np.random.default_rng(0), [], np.zeros(2048)
        for steps, values in zip(fine, self._along(fine), strict=True):
            if not (usable := np.isfinite(values)).any():
                return None
            logs = values[usable] - logsumexp(values[usable])
            picks = rng.choice(len(logs), len(log_proposal), p=np.exp(logs))
            draws.append(steps[usable][picks])
            log_proposal += logs[picks] - np.log(_STEP)
        for count in (128, 2048):  # the first few show most of the hopeless cases
            logs = np.nan_to_num(self._at(np.column_stack(draws)[:count]), nan=-np.inf, neginf=-np.inf)
            logs -= log_proposal[:count]
            weights = np.exp(logs - logs.max())
            if not weights.std() < 0.01 * weights.mean() * np.sqrt(2048):
                return None
        return float(logs.max() + np.log(weights.mean()))
