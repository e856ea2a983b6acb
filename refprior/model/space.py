"""Parameter ranges, and the box that they are mapped from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import Array, Value, namespace
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.quadrature.axis import Axis


class Dependent(NamedTuple):
    """A range whose ends are a function of a dict of the parameters in ``needs``."""

    ends: Callable[[Mapping[str, Value]], tuple[Value, Value]]
    needs: tuple[str, ...]


Range = tuple[float, float] | Dependent


def fixed_range(name: str, ends: Any) -> tuple[float, float]:
    """Check a range that is given by two numbers."""
    pair = checks.real_array(name, ends)
    if pair.shape != (2,) or np.isnan(pair).any():
        raise InputError(f"the range of {name} must be two numbers (low, high), not {checks.brief(ends)}", name)
    low, high = pair.tolist()
    if low > high:
        raise InputError(f"the range of {name} is reversed: {low:g} is above {high:g}", name)
    if low == high:
        raise InputError(f"the range of {name} is the one point {low:g}: give a known value as a number", name)
    return low, high


@dataclass(frozen=True)
class Space:
    """Named ranges, each after those that it depends on.

    A point has *box* coordinates, which range over a rectangle. For a fixed range that is the parameter
    itself. For a dependent one it is the fraction of the way across, or the offset from its one finite end.
    """

    ranges: dict[str, Range]

    @property
    def names(self) -> list[str]:
        return list(self.ranges)

    @property
    def is_box(self) -> bool:
        return not any(isinstance(ends, Dependent) for ends in self.ranges.values())

    def __len__(self) -> int:
        return len(self.ranges)

    def subspace(self, names: Sequence[str]) -> "Space":
        return Space({name: self.ranges[name] for name in names})

    def describe(self, theta: Array) -> str:
        return ", ".join(f"{name}={value:.6g}" for name, value in zip(self.ranges, theta, strict=False))

    @cached_property
    def axes(self) -> list[Axis]:
        """The range of each box coordinate."""
        axes: list[Axis] = []
        values: dict[str, Value] = {}
        for name, ends in self.ranges.items():
            with jax.enable_x64(True), jax.ensure_compile_time_eval():
                low, high = map(float, ends.ends(values) if isinstance(ends, Dependent) else ends)
            if not low < high:
                where = self.describe(np.array(list(values.values())))
                raise InputError(f"the range of {name} is ({low:g}, {high:g}), and so empty, at {where}", name)
            values[name] = np.float64(Axis(low, high).value(np.float64(0.1)))
            if isinstance(ends, Dependent):
                low, high = (-inf if low == -inf else 0), (inf if high == inf else 0 if low == -inf else 1)
            axes.append(Axis(low, high))
        return axes

    def _frame(self, index: int, values: Mapping[str, Value]) -> tuple[Value, Value]:
        """The parameter's values at the box coordinates 0 and 1."""
        ends = self.ranges[self.names[index]]
        if not isinstance(ends, Dependent):
            return 0.0, 1.0
        low, high = ends.ends(values)
        frames = {"finite": (low, high), "above": (low, low + 1), "below": (high, high + 1), "line": (0.0, 1.0)}
        return frames[self.axes[index].kind]

    def unfold(self, box: Value) -> tuple[Value, Value]:
        """The parameters at one point of the box, and dθ/dx of each. Traceable."""
        values: dict[str, Value] = {}
        widths = []
        for index, name in enumerate(self.ranges):
            start, stop = self._frame(index, values)
            values[name] = jnp.where(box[index] == 1, stop, start + (stop - start) * box[index])
            widths.append(stop - start)
        return jnp.stack(list(values.values())), jnp.stack([jnp.asarray(w, dtype=box.dtype) for w in widths])

    def fold(self, theta: Value) -> tuple[Value, Value]:
        """The inverse of ``unfold``, with the same widths. Traceable."""
        values = dict(zip(self.ranges, theta, strict=True))
        frames = [self._frame(index, values) for index in range(len(self))]
        start, stop = (jnp.stack([jnp.asarray(f[k], dtype=theta.dtype) for f in frames]) for k in (0, 1))
        width = stop - start
        return (theta - start) / jnp.where(width == 0, 1e-30, width), width

    @cached_property
    def _batched(self) -> tuple[Batched, Batched]:
        return Batched(lambda x: jnp.stack(self.unfold(x))), Batched(lambda t: jnp.stack(self.fold(t)))

    def place(self, box: Array) -> tuple[Array, Array]:
        """The parameters at rows of box coordinates, and the log Jacobian of that map."""
        if self.is_box:
            return box, np.zeros(len(box))
        theta, widths = self._batched[0](box).transpose(1, 0, 2)
        reversed_ = ~(widths >= -1e-12) & np.isfinite(box).all(1, keepdims=True)
        if reversed_.any():
            row, column = np.argwhere(reversed_)[0]
            name, where = self.names[column], self.describe(theta[row, :column])
            raise InputError(f"the range of {name} is reversed or undefined at {where}", name)
        with np.errstate(divide="ignore"):
            return theta, np.log(np.maximum(widths, 0)).sum(1)

    def locate(self, theta: Array) -> tuple[Array, Array]:
        """The inverse of ``place``, with the same log Jacobian."""
        if self.is_box:
            return theta, np.zeros(len(theta))
        box, widths = self._batched[1](theta).transpose(1, 0, 2)
        with np.errstate(divide="ignore"):
            return box, np.log(np.maximum(widths, 0)).sum(1)

    def contains(self, box: Array) -> Array:
        """Which box coordinates lie in their range, give or take the rounding of a dependent one."""
        slack = np.array([1e-12 * isinstance(ends, Dependent) for ends in self.ranges.values()])
        low, high = np.array([(axis.low, axis.high) for axis in self.axes]).T
        return (box >= low - slack) & (box <= high + slack)

    def from_line(self, y: Array, axes: list[Axis] | None = None) -> tuple[Array, Array]:
        """The parameters at rows of the axes' unbounded coordinates, and the log Jacobian."""
        pairs = list(zip(axes or self.axes, y.T, strict=True))
        theta, log_jacobian = self.place(np.column_stack([axis.value(column) for axis, column in pairs]))
        return theta, log_jacobian + sum(axis.log_slope(column) for axis, column in pairs)

    def line_of(self, box: Value, axes: list[Axis] | None = None) -> Value:
        """The unbounded coordinates of box coordinates, along the last axis. Traceable."""
        return namespace(box).stack([axis.coordinate(box[..., k]) for k, axis in enumerate(axes or self.axes)], axis=-1)

    def typical(self, count: int, spread: float = 1.5) -> Array:
        """Unbounded coordinates of a few inner points, at no special value."""
        return np.random.default_rng(0).uniform(-spread, spread, (count, len(self)))
