"""The user's cost, compiled, with where it is least and the scale on which it matters."""

from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import TINY, Array, Value
from refprior.compiled import Batched, trace
from refprior.errors import InputError
from refprior.model.extent import on_all_scales
from refprior.model.features import LATTICE_SIDE, wells
from refprior.model.lines import along
from refprior.model.model import Model, arguments_of
from refprior.model.space import Space

_ROUNDING = 1e-13  # costs that differ by this share of their size count as equal
_LEAST_SLACK = 1e-9  # of the costs' size: a smaller unit would measure their rounding
_MOST_SLACKS = 1e12  # a point that costs more than this many slacks can hold no weight that counts
MOST_WELLS = {1: 2000, 2: 12, 3: 6, 4: 3}  # by the number of axes: each well adds a line to every axis of the scan


class Cost:
    """A function of the parameters of ``space`` whose prior mean is at most ``budget``."""

    def __init__(self, function: Any, budget: float, model: Model, space: Space) -> None:
        if not callable(function):
            raise InputError(f"cost must be a function of the parameters, not {checks.brief(function)}", "cost")
        self.function, self.budget, self.space = function, budget, space
        self._known = model.known
        self._needs = arguments_of(function, [*space.names, *model.known], "the cost", "cost")
        trace(self.traced, len(space), "cost")
        self._batched = Batched(self.traced)

    def traced(self, theta: Value) -> Value:
        """The cost at one vector that starts with its parameters. Traceable."""
        values = {**self._known, **{name: theta[k] for k, name in enumerate(self.space.names)}}
        result = jnp.asarray(self.function(**{name: values[name] for name in self._needs}), dtype=float)
        if result.shape:
            raise InputError(f"the cost must be one number, not an array of shape {result.shape}", "cost")
        return result

    def of_parameters(self, theta: Array) -> Array:
        """The cost at rows that start with its parameters, such as states."""
        return self._batched(theta[:, : len(self.space)])

    def at(self, box: Array) -> Array:
        """The cost at rows of box coordinates."""
        with np.errstate(invalid="ignore"):
            return self.of_parameters(self.space.place(box[:, : len(self.space)])[0])

    def _finite_at(self, box: Array) -> Array:
        values = self.at(box)
        return np.where(np.isfinite(values), values, np.nan)

    def wells_on(self, axes: list[Array]) -> Array:
        """The lowest local minima that a lattice shows, in box coordinates, the least first."""
        return wells(self._finite_at, axes, MOST_WELLS[len(axes)])

    @cached_property
    def wells(self) -> Array:
        """The lowest local minima over the whole ranges, in box coordinates, the least first."""
        side, axes = LATTICE_SIDE[len(self.space)], self.space.axes
        even = [np.linspace(a.low, a.high, side) if a.kind == "finite" else on_all_scales(a, side) for a in axes]
        found = self.wells_on(even)
        if not len(found):
            raise InputError("the cost must be finite, but is not at any point that was tried", "cost")
        # A well may be narrow beside the range and yet wide beside its distance from an end.
        near_ends = self.wells_on([on_all_scales(axis, side // 2) for axis in axes])[:1]
        least = self.at(found[:1])
        return np.vstack([near_ends[self.at(near_ends) < least - _ROUNDING * np.abs(least)], found])

    @cached_property
    def least(self) -> float:
        return float(self.at(self.wells[:1])[0])

    def require_affordable(self) -> None:
        """Refuse a budget that is below the least cost by more than rounding."""
        if self.least > self.budget + _ROUNDING * abs(self.budget):
            raise InputError(
                f"no prior can meet the budget {self.budget:g}: the least cost is {self.least:.6g}", "budget"
            )

    @cached_property
    def slack(self) -> float:
        """The budget less the least cost, which is the unit of cost.

        The capacity is concave in the budget, so the price of a slack is at most the capacity: a few nats.
        """
        typical = self._finite_at(self.space.locate(self.space.from_line(self.space.typical(1))[0])[0])
        size = abs(self.budget) or float(np.nan_to_num(np.abs(typical[0]), nan=1))
        return max(self.budget - self.least, _LEAST_SLACK * size, TINY)

    def level(self, theta: Array) -> Array:
        """log(1 + slacks above the least), which a scan resolves as it does Fisher distance.

        The logarithm serves every price: the lower that is, the dearer the points that matter.
        """
        with np.errstate(over="ignore"):
            slacks = (self.of_parameters(theta) - self.least) / self.slack
        return np.log1p(np.clip(np.nan_to_num(slacks, nan=np.inf), 0, _MOST_SLACKS))

    def cheapest_beyond(self, k: int, end: float, sign: int, through: Array) -> float:
        """How far past ``end`` axis k must go for the cost to be as low as it gets there.

        Args:
            k: the axis.
            end: the point past which the model no longer changes.
            sign: -1 to look below it, and 1 to look above.
            through: points of the box, whose lines along the axis are looked at as well as those of the wells.
        """
        size = len(self.space)
        lines = self.wells[:1] if size == 1 else np.vstack([self.wells, through[:, :size]])
        x = np.concatenate([[end], self.wells[:, k], on_all_scales(self.space.axes[k], LATTICE_SIDE[1] // 16)])
        x = sign * np.unique(sign * x[sign * x >= sign * end])
        values = self._finite_at(along(lines, k, x).reshape(-1, size)).reshape(len(x), -1)
        values = np.nan_to_num(values, nan=np.inf, posinf=np.inf)
        low_enough = values.min(0) + _ROUNDING * (self.slack + abs(self.budget))
        return float(x[(values <= low_enough).argmax(0).max()])
