"""The model along lines that are parallel to an axis of the box, and where along them it stops changing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array, Value
from refprior.likelihood.geometry import Geometry
from refprior.probing.extent import FARTHEST
from refprior.quadrature.axis import Axis

_OUTWARDS = np.concatenate([np.arange(0, 40, 0.25), np.arange(40, FARTHEST, 2)])  # in the unbounded coordinate
_STILL_CHANGING = 1e-6  # a Fisher distance, over the last two steps that floats allow
_NO_CHANGE = 1e-13  # a Fisher distance that is lost in rounding


class End(NamedTuple):
    """How far a scan must go towards one end of a range."""

    x: float
    is_open: bool  # whether the model keeps changing, so that x is only the last point at which it can be worked out


@dataclass(frozen=True)
class Lines:
    """``through`` has a point of the box for each line. Along axis k, a line keeps the point's other coordinates."""

    geometry: Geometry
    through: Array

    @classmethod
    def typical(cls, geometry: Geometry, axes: list[Axis]) -> "Lines":
        """A few lines through the middle of these ranges; for one parameter, the one line that there is."""
        y = geometry.link.space.typical(1 if len(axes) == 1 else 3)
        return cls(geometry, np.column_stack([axis.value(column) for axis, column in zip(axes, y.T, strict=True)]))

    def states(self, k: int, x: Array) -> tuple[Array, Value]:
        """States as (x, lines, columns), and which x are usable on every line."""
        link, box = self.geometry.link, along(self.through, k, x)
        with np.errstate(invalid="ignore"):
            states, usable = link.try_states(link.space.place(box.reshape(-1, box.shape[2]))[0])
        return states.reshape(*box.shape[:2], -1), usable.reshape(box.shape[:2]).all(1)

    def checked_states(self, k: int, x: Array) -> Array:
        """The states, or an error that names a point at which the model degenerates."""
        states, usable = self.states(k, x)
        if not usable.all():
            self.geometry.link.states(states[~usable][0, :, : self.through.shape[1]])
        return states

    def steps(self, first: Array, second: Array, n: int) -> Array:
        """The Fisher distance between two sets of states after n observations: the largest over the lines."""
        here, there = (states.reshape(-1, states.shape[2]) for states in (first, second))
        return self.geometry.distance(here, there, n).reshape(first.shape[:2]).max(1)

    def end(self, k: int, axis: Axis, sign: int) -> End:
        """The low (-1) or high (1) end itself or, where it is infinite or degenerate, where the changes stop."""
        end = axis.low if sign < 0 else axis.high
        if np.isfinite(end) and self.states(k, np.array([end]))[1][0]:
            return End(end, is_open=False)
        x = axis.value(sign * _OUTWARDS)
        x = x[(x != end) & (np.diff(x, prepend=np.nan) != 0)]
        states, usable = self.states(k, x)
        good = int(np.argmin(np.append(usable, False)))
        if good < 3:
            self.checked_states(k, x)
        steps = self.steps(states[: good - 1], states[1:good], 1)
        if steps[-2:].sum() > _STILL_CHANGING:
            return End(x[good - 1], is_open=True)
        return End(x[np.count_nonzero(np.cumsum(steps[::-1]) > _NO_CHANGE)], is_open=False)


def along(through: Array, k: int, x: Array) -> Array:
    """Box coordinates as (x, lines, axes): each point of ``through`` with each x as its coordinate k."""
    box = np.tile(through, (len(x), 1, 1))
    box[:, :, k] = x[:, None]
    return box


def nearing(geometry: Geometry, k: int, end: float) -> str:
    """Words for parameter k going to one end of its range, such as "mu nears inf"."""
    space = geometry.link.space
    is_number = space.is_box or np.isinf(end)
    return f"{space.names[k]} nears {format(end, 'g') if is_number else 'its end'}"
