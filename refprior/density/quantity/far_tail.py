"""One far tail of a function of several parameters, to its own digits.

The tail is descended in rungs. Each is an importance sample of the region beyond a value, drawn from a mixture that
is fitted to the points of the rung before that lie there.
"""

import numpy as np

from refprior.arrays import Array
from refprior.density.quantity.field import Field, Nodes
from refprior.density.quantity.focus import region_beyond

_RUNG = 10.0  # the ratio of the masses beyond two successive rungs
_DEEPEST = 1e-30  # the least mass that is followed


class FarTail:
    """The mass above any value, worked out as far down as it is asked for.

    Args:
        field: The quantity and its density.
        seeds: A sample of the whole density.
    """

    def __init__(self, field: Field, seeds: Nodes) -> None:
        self._field = field
        self._rule = seeds  # it is good above the edge
        self._edge = -np.inf
        self._values: list[Array] = []  # of the bands below the edge
        self._masses: list[Array] = []
        self._ended = False

    def _descend(self) -> None:
        """Move the edge out by a rung, or end where nothing more can be followed."""
        rule = self._rule
        mass = rule.masses.sum()
        edge = float(rule.values[rule.at_levels(mass * (1 - 1 / _RUNG))])
        if edge == rule.values[-1]:  # an atom at the top, which becomes a rung of its own
            edge = rule.values[max(int(rule.values.searchsorted(edge)) - 1, 0)]
        beyond = region_beyond(self._field, rule, edge, 1) if mass > _DEEPEST else None
        if beyond is None:
            self._ended = True
            return
        band = rule.pick(rule.values <= edge)
        self._values.append(band.values)
        self._masses.append(band.masses)
        self._rule = beyond.nodes
        self._edge = edge

    def _ladder(self) -> tuple[Array, Array]:
        """Sorted values, and the mass at or above each, followed by 0."""
        values = np.concatenate([*self._values, self._rule.values])
        masses = np.concatenate([*self._masses, self._rule.masses])
        return values, np.append(masses[::-1].cumsum()[::-1], 0)

    def sf(self, x: Array) -> Array:
        """The mass above each x."""
        while not self._ended and self._edge < x.max():
            self._descend()
        values, above = self._ladder()
        return above[values.searchsorted(x, side="right")]

    def isf(self, q: Array) -> Array:
        """The least value with no more than each q above it."""
        self.reaches(q.min())
        values, above = self._ladder()
        return values[(-above[1:]).searchsorted(-q)]

    def reaches(self, mass: float) -> bool:
        """Whether the rungs get near enough to a tail of this mass, or to the end of the range, to be of use there."""
        while not self._ended and self._rule.masses.sum() > mass:
            self._descend()
        return self._edge > -np.inf and (self._rule.masses.sum() < _RUNG * mass or np.ptp(self._rule.values) == 0)
