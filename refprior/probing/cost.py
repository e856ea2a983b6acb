"""The user's cost, compiled, with where it is least and the scale on which it matters."""

from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import TINY, Array, Value, product
from refprior.compiled import Batched, trace
from refprior.errors import InputError
from refprior.model.model import Model, arguments_of
from refprior.model.space import Space
from refprior.probing.extent import on_all_scales
from refprior.probing.features import LATTICE_SIDE, wells
from refprior.probing.lines import along
from refprior.probing.named_points import constants_of, pinholes

_ROUNDING = 1e-13  # costs that differ by this share of their size count as equal
_LEAST_SLACK = 1e-9  # of the costs' size: a smaller unit would measure their rounding
_MOST_SLACKS = 1e12  # a point that costs more than this many slacks can hold no weight that counts
_BARRED_SLACKS = 1e15  # points that cost more hold 1e-15 of any prior at most, which adds some 4e-14 nats
_TYPICAL_POINTS = 16  # at which the size of the cost is read
MOST_WELLS = {1: 2000, 2: 12, 3: 6, 4: 3}  # by the number of axes: each well adds a line to every axis of the scan


class Cost:
    """A function of the parameters of ``space`` whose prior mean is at most ``budget``."""

    def __init__(self, function: Any, budget: float, model: Model, space: Space) -> None:
        if not callable(function):
            raise InputError(f"cost must be a function of the parameters, not {checks.brief(function)}", "cost")
        self.function, self.budget, self.space = function, budget, space
        self._known = model.known
        self._needs = arguments_of(function, [*space.names, *model.known], "the cost", "cost")
        self._program = trace(self.traced, len(space), "cost")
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

    @property
    def _lattice(self) -> list[Array]:
        side, axes = LATTICE_SIDE[len(self.space)], self.space.axes
        return [np.linspace(a.low, a.high, side) if a.kind == "finite" else on_all_scales(a, side) for a in axes]

    @cached_property
    def wells(self) -> Array:
        """The lowest local minima over the whole ranges, in box coordinates, the least first."""
        side, axes = LATTICE_SIDE[len(self.space)], self.space.axes
        found = self.wells_on(self._lattice)
        if not len(found):
            raise InputError("the cost must be finite, but is not at any point that was tried", "cost")
        # A well may be narrow beside the range and yet wide beside its distance from an end.
        near_ends = self.wells_on([on_all_scales(axis, side // 2) for axis in axes])[:1]
        least = self.at(found[:1])
        found = np.vstack([near_ends[self.at(near_ends) < least - _ROUNDING * np.abs(least)], found])
        named = pinholes(self._finite_at, axes, constants_of(self._program), found[0])[: MOST_WELLS[len(axes)]]
        found = np.vstack([found, named])
        return found[np.argsort(self.at(found), kind="stable")] if len(named) else found

    @cached_property
    def least(self) -> float:
        return float(self.at(self.wells[:1])[0])

    def require_affordable(self) -> None:
        """Refuse a budget that is below the least cost by more than rounding."""
        if self.least > self.budget + max(_ROUNDING * abs(self.budget), self._residue):
            raise InputError(
                f"no prior can meet the budget {self.budget:g}: the least cost is {self.least:.6g}", "budget"
            )

    @cached_property
    def slack(self) -> float:
        """The budget less the least cost, which is the unit of cost.

        The capacity is concave in the budget, so the price of a slack is at most the capacity: a few nats.
        """
        return max(self.budget - self.least, _LEAST_SLACK * self._size, TINY)

    @cached_property
    def _size(self) -> float:
        """That of the budget; or else of the first typical cost that is not 0; or else 1."""
        box = self.space.locate(self.space.from_line(self.space.typical(_TYPICAL_POINTS))[0])[0]
        sizes = np.abs(np.concatenate([[self.budget], self._finite_at(box), [1]]))
        return float(sizes[sizes > 0][0])

    @cached_property
    def _residue(self) -> float:
        """The most by which a well passes the budget only because no float is at its bottom, as none is at √2."""
        if len(self.space) not in LATTICE_SIDE:
            return 0.0
        costs = self.at(self.wells)
        low, high = np.array([(axis.low, axis.high) for axis in self.space.axes]).T
        steps = np.vstack([np.eye(len(self.space)), -np.eye(len(self.space))])
        beside = [self._finite_at(np.clip(self.wells + step * np.spacing(self.wells), low, high)) for step in steps]
        rounding = np.fmin(np.fmax.reduce(beside) - costs, _ROUNDING * self._size)
        excess = costs - self.budget
        return float(excess[excess <= rounding].max(initial=0))

    def settled(self, box: Array) -> Array:
        """The cost at rows of box coordinates, or the budget where only rounding at a well puts it above that."""
        costs = self.at(box)
        if not np.isfinite(costs).all():
            row = np.flatnonzero(~np.isfinite(costs))[:1]
            where = self.space.describe(self.space.place(box[row, : len(self.space)])[0][0])
            raise InputError(
                f"the cost must be finite, but is {costs[row[0]]} at {where}. It may be infinite only towards an end "
                "of a range, at points that no grid of yours holds. Elsewhere, use a large number",
                "cost",
            )
        excess = costs - self.budget
        if ((excess > 0) & (excess <= _ROUNDING * self._size)).any():
            return np.where((excess > 0) & (excess <= self._residue), self.budget, costs)
        return costs

    def last_in_reach(self, k: int, end: float) -> float:
        """``end`` itself or, if the cost is infinite there, the nearest point of axis k that a prior could use.

        Args:
            k: the axis.
            end: a finite end of its range.
        """

        def least_at(x: float, lines: Array) -> float:
            return float(np.fmin.reduce(self.at(along(lines, k, np.array([x]))[0])))

        if least_at(end, self.wells[:1]) < np.inf:
            return end
        face = product([axis[:1] if j == k else axis for j, axis in enumerate(self._lattice)])
        lines = face if len(self.space) == 1 else np.vstack([face, self.wells])
        if least_at(end, lines) < np.inf:
            return end
        limit = self.least + _BARRED_SLACKS * self.slack
        points = np.vstack([product(self._lattice), self.wells])
        in_reach = points[self.at(points) <= limit, k]
        barred, usable = end, float(in_reach[np.abs(in_reach - end).argmin()])
        while (middle := _between(barred, usable, end)) not in (barred, usable):
            if least_at(middle, lines) > limit:
                barred = middle
            else:  # a NaN too, which is refused later if it is at more than the end itself
                usable = middle
        return usable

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


def _between(near: float, far: float, end: float) -> float:
    """A point that halves a stretch: on the scale of log distance from ``end``, while that is the longer way."""
    short, long = max(abs(near - end), TINY, float(np.spacing(abs(end)))), abs(far - end)
    if long > 4 * short:
        return end + float(np.sign(far - end) * np.sqrt(short) * np.sqrt(long))
    return (near + far) / 2 if long > TINY * 4 else far
