"""Whether a density changes fastest in some part that a small rule round its mode does not resolve."""

from collections.abc import Callable

import numpy as np

from refprior.arrays import Array
from refprior.likelihood.frame import Frame
from refprior.quadrature.panels import Panels

_NUDGE = 1e-9  # of the way to another typical state: a step well within any part, and well above rounding
_JUMP = 1e-2  # a change in the log density over that step which is no slope
_STILL = 1e-6  # a squared rate of change that rounding alone could give
_ROUGHLY = 1e11  # times the 1e-13 to which mass is integrated: that rate needs two digits
_MISJUDGED = 0.5  # of a squared distance: a kink, at which the score jumps, costs the bulk rule less


def bulk_rule_misjudges(
    log_density: Callable[[Array, Array], Array],
    integrate: Callable[..., tuple[Frame, Panels]],
    states: Array,
    size: int,
) -> bool:
    """Whether ``Frame.bulk_rule`` and adaptive panels disagree on the mean squared score at any of the states.

    Args:
        log_density: a law's own.
        integrate: likewise.
        states: each is moved a little towards another, which gives the score along that line.
        size: how many of their first columns are parameters.
    """
    width = states.shape[1]
    nudged = states.copy()
    nudged[:, :size] += _NUDGE * (np.roll(states[:, :size], 1, axis=0) - states[:, :size])
    pairs = np.hstack([states, nudged])

    def moments(rows: Array, y: Array, density: Array) -> Array:
        with np.errstate(invalid="ignore"):
            change = log_density(rows[:, width:], y) - log_density(rows, y)
        rate = np.where(np.abs(change) < _JUMP, change, 0) / _NUDGE
        return np.stack([density, density * rate**2], axis=-1)

    def scale(totals: Array) -> Array:
        return np.column_stack([np.ones(len(totals)), _ROUGHLY * (totals[:, 1] + _STILL)])

    frame, panels = integrate(pairs, moments, scale)
    exact = panels.totals(len(pairs))[:, 1]
    y, log_weights = frame.bulk_rule()
    rough = moments(pairs, y, np.exp(log_density(pairs, y) + log_weights))[..., 1].sum(1)
    return bool((np.abs(rough - exact) > _MISJUDGED * (exact + _STILL)).any())
