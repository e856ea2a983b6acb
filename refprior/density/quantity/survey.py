"""What a user's function may do that a parameter cannot: be rough, have poles, or outgrow any tail."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, evenly
from refprior.density.quantity.field import LARGEST, Field, directions
from refprior.density.quantity.lines import Bundle
from refprior.density.quantity.panels import Resolution, cut
from refprior.density.quantity.summits import Pole, Summits

_SCAN = Resolution(width=0.6, tolerance=1e-5)
_SCAN_LINES = 16  # of each replicate
_NARROW = _SCAN.width / 50  # a panel that is rough at this width holds a singularity, not just a steep rise
_LEFT_OUT = 1e-15  # the mass beyond the ends of the lines
_SUSPECTS = 8  # rough places from which a pole is sought
_RAYS = 128
# Along the unbounded coordinates: closely at first, as exp(x) overflows where asinh(x) is about 7.
_RADII = np.append(np.arange(0.25, 12, 0.25), np.arange(12.0, 120, 4))


class Rays(NamedTuple):
    """The quantity and the log density at the last three points of rays where both can be worked out."""

    values: Array
    log_densities: Array
    radii: Array


class Survey:
    """Each part is worked out when it is first asked for."""

    def __init__(self, field: Field) -> None:
        self._field = field

    @cached_property
    def bundle(self) -> Bundle:
        """Lines that go as far as the chart does."""
        return Bundle(self._field, _LEFT_OUT)

    @cached_property
    def _rough_places(self) -> tuple[Array, Array]:
        """Rows of u at steps, kinks and poles, and how closely each is known."""
        places, widths = [], []
        for lines in self.bundle.lines(0, _SCAN_LINES):
            rough = cut(lines, _SCAN).rough
            rough = rough.pick(rough.width < _NARROW)
            places.append(lines.points(rough.line, (rough.start + rough.width / 2)[:, None]))
            widths.append(rough.width)
        return np.concatenate(places), np.concatenate(widths)

    @property
    def rough(self) -> bool:
        """Whether a few lines meet a step, a kink or a pole."""
        return len(self._rough_places[0]) > 0

    @cached_property
    def summits(self) -> Summits:
        places, widths = self._rough_places
        # Where a place is known most closely, a pole there stands out most from the rest of the quantity.
        closest = np.argsort(widths)[: max(len(widths) // 4, _SUSPECTS)]
        chosen = evenly(closest[np.argsort(self._field.values(places[closest]))], _SUSPECTS)
        return Summits(self._field, places[chosen], widths[chosen])

    @cached_property
    def poles(self) -> list[Pole]:
        """The strongest pole of each sign, and of several that are equally strong the one with the highest values."""
        poles = sorted(self.summits.poles(), key=lambda pole: (round(pole.tail_power, 2), -pole.sign * pole.near_value))
        return list({pole.sign: pole for pole in reversed(poles)}.values())

    @cached_property
    def rays(self) -> Rays:
        """Far beyond the chart, where a quantity such as exp(x) can outgrow a tail that seemed light."""
        field, size = self._field, self._field.chart.size
        line = field.chart.coordinates.line
        to_line = line(np.eye(size)) - line(np.zeros((1, size)))
        headings = np.unique(directions(np.random.default_rng(0), _RAYS, size), axis=0) @ np.linalg.inv(to_line)
        u = (field.centre + _RADII[:, None] * headings[:, None]).reshape(-1, size)
        values = field.values(u).reshape(len(headings), -1)
        log_densities = field.chart.log_density(u).reshape(values.shape)
        known = np.isfinite(log_densities) & (np.abs(values) < LARGEST)
        counts = known.cumprod(1).sum(1)
        ray = np.flatnonzero(counts >= 3)[:, None]
        last = counts[ray] - np.array([3, 2, 1])
        return Rays(values[ray, last], log_densities[ray, last], _RADII[last])
