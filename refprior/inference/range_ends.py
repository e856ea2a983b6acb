"""Whether an end of a range, and not the data, cuts a posterior off."""

from math import isfinite

import numpy as np

from refprior.arrays import Array
from refprior.density.chart import Chart
from refprior.errors import InputError
from refprior.inference.likelihood import Likelihood
from refprior.likelihood.link import Link

_NODES = 3e4
# With 0.2% of the mass within this share of the interquartile range of the end, the density there is at least a tenth
# of that between the quartiles.
_PILED_UP = 0.04
_CALLED_FOR = 4.5  # nats of log likelihood: three standard errors
_STEPS_BEYOND = 2.0 ** np.arange(-2, 20, 2)  # in widths of the posterior


class RangeEnds:
    """An end where the model itself stops does not count. Nor does an end at 0, which is usually meant, unless the
    data call for a value over three standard errors beyond it.
    """

    def __init__(self, chart: Chart, link: Link, likelihood: Likelihood) -> None:
        self._chart = chart
        self._link = link
        self._likelihood = likelihood
        self._space = link.space

    def cutting(self) -> list[tuple[str, str]]:
        """Each (parameter, "lower" or "upper") that cuts the posterior off."""
        u, masses = self._chart.grid(_NODES)
        box = self._space.locate(self._chart.coordinates.parameters(u)[0])[0]
        found = []
        for k, (name, axis) in enumerate(zip(self._space.names, self._space.axes, strict=True)):
            for word, end, outward in (("lower", axis.low, -1), ("upper", axis.high, 1)):
                if not isfinite(end):
                    continue
                distances = np.abs(box[:, k] - end)
                order = np.argsort(distances)
                quantiles = order[masses[order].cumsum().searchsorted([0.002, 0.25, 0.75])]
                near, first, third = distances[quantiles]
                if near < _PILED_UP * (third - first) and self._goes_on(box[quantiles[1]], k, end, outward * third):
                    found.append((name, word))
        return found

    def _goes_on(self, typical: Array, k: int, end: float, step: float) -> bool:
        """Whether the model is valid just beyond an end, and gives new distributions there."""
        slight = max(1e-3, 4 * np.spacing(abs(end)) / abs(step))
        probes = np.tile(typical, (3 + len(_STEPS_BEYOND), 1))
        probes[:, k] = end + step * np.append([0, -slight, slight], _STEPS_BEYOND)
        logs = self._while_valid(probes)
        if not np.isfinite(logs[2]):
            return False
        if abs(end) < 1e-12 * abs(step) or not self._space.is_box:
            inside = self._likelihood(self._chart.coordinates.parameters(self._chart.grid(200)[0])[0])
            return bool(logs.max() > np.nanmax(inside) + _CALLED_FOR)
        is_an_angle = abs(end / np.pi - round(end / np.pi)) < 1e-9  # which comes round to where it has been
        return not is_an_angle

    def _while_valid(self, probes: Array) -> Array:
        """The log likelihood at these box coordinates, and -inf from the first at which the model is invalid."""
        logs = np.full(len(probes), -np.inf)
        for row, probe in enumerate(probes):
            try:
                theta = self._space.place(probe[None])[0]
                self._link.states(theta)
            except InputError:
                break
            logs[row] = np.fmax(self._likelihood(theta)[0], -np.inf)
        return logs
