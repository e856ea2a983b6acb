"""Observed data: their checks, and their log likelihood at many points."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import Array, Value
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.likelihood.link import Group, Link
from refprior.quadrature.table import DEGREE, basis, nodes_of

_MANY = 4000  # distinct values of one component, above which they are binned
_SURVIVAL_NODES = 1500
_UNDERFLOW = (-746.0, -650.0)  # log densities that exp is about to round to 0


class DataError(InputError):
    """An observation that the model cannot produce. ``row`` counts from 0."""

    def __init__(self, row: int, value: Any, reason: str) -> None:
        self.row, self.reason = row, f"{checks.brief(np.asarray(value).tolist())}, {reason}"
        super().__init__(f"row {row} of the data (observation {row + 1}) has {self.reason}", "data")


def checked_data(link: Link, data: Any) -> list[Array]:
    """An array of shape (n, *one observation's shape) for each of the model's distributions."""
    groups = link.groups
    if len(groups) > 1 and not (isinstance(data, tuple) and len(data) == len(groups)):
        raise InputError(
            f"the model is a tuple of {len(groups)} distributions: data must be a tuple of as many arrays", "data"
        )
    whole = len(groups) > 1 or (isinstance(data, tuple) and len(data) == 1 and np.ndim(data[0]) > len(groups[0].shape))
    parts = [checks.real_array("data", part) for part in (data if whole else [data])]
    for group, part in zip(groups, parts, strict=True):
        shape = group.shape + group.event_shape
        if part.shape[1:] != shape or part.ndim == 0 or len(part) == 0:
            hint = ": for one observation, wrap it in a list" if part.shape == shape else ""
            wanted = ", ".join(["n", *map(str, shape)]) + "," * (not shape)
            raise InputError(
                f"data must have the shape ({wanted}), a row for each observation, not {part.shape}{hint}", "data"
            )
        if len(part) != len(parts[0]):
            raise InputError(f"the parts of the data must be equally long, not {len(parts[0])} and {len(part)}", "data")
        _check_values(link, group, part.reshape(len(part), -1))
    return parts


def _check_values(link: Link, group: Group, rows: Array) -> None:
    faults = [(~np.isfinite(rows), "which is not a finite number")]
    if group.discrete:
        faults.append((rows != np.round(rows), "but the model gives whole numbers"))
    for ends, sign, word in zip(group.bounds(link.typical), (1, -1), ("below", "above"), strict=True):
        if not group.event_shape and (ends == ends[0]).all():
            faults.append((sign * rows < sign * ends[0], f"which is {word} every value that the model can produce"))
    if not group.base.touches_ends:
        faults.append((np.isin(rows, group.base.ends), f"where a {group.base.__name__} density is 0 or infinite"))
    for bad, reason in faults:
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise DataError(int(row), rows[row, column], reason)


def _binned(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sorted values replaced by polynomial interpolation nodes, exact to the 8th degree in each of 200 bins."""
    if len(values) <= _MANY:
        return values, weights
    ranks = np.unique(
        np.clip(len(values) / (1 + np.exp(-2.5 * np.sinh(np.linspace(-2.5, 2.5, 200)))), 100, len(values) - 100).astype(
            int
        )
    )
    edges, inner = values[ranks], slice(ranks[0], ranks[-1])
    nodes, shares = basis(edges, values[inner])
    sums = np.bincount(nodes.ravel(), (shares * weights[inner, None]).ravel(), DEGREE * (len(edges) - 1) + 1)
    return np.append(np.delete(values, inner), nodes_of(edges)), np.append(np.delete(weights, inner), sums)


def _is_smooth(group: Group) -> bool:
    """Whether the log density may be interpolated between observations."""
    return not (group.discrete or group.event_shape or group.kind is not group.base)


def _survival_cost(group: Group) -> int:
    """The values of a density that a censored group's survival function takes, where that is an integral."""
    by_quadrature = group.kind is not group.base and "log_survival" not in vars(group.base)
    return _SURVIVAL_NODES * group.size * by_quadrature


class Likelihood:
    """Each component's data are condensed to few weighted values first; ``binned`` condenses them further."""

    def __init__(self, link: Link, parts: list[Array], binned: bool = False) -> None:
        self._link, self._parts = link, parts
        self._condensed = [self._condense(group, part, binned) for group, part in zip(link.groups, parts, strict=True)]
        self.cost = sum(values.size for values, _ in self._condensed) + sum(map(_survival_cost, link.groups))
        self.can_bin = any(
            len(values) > _MANY and _is_smooth(group)
            for group, (values, _) in zip(link.groups, self._condensed, strict=True)
        )
        self._batched = Batched(self._evaluate, self.cost / 4)

    @staticmethod
    def _condense(group: Group, part: Array, binned: bool) -> tuple[Array, Array]:
        if group.event_shape or len(part) < 3:
            return part, np.ones((len(part), *group.shape))
        columns = [group.kind.condense(column) for column in part.reshape(len(part), -1).T]
        if binned and _is_smooth(group):
            columns = [_binned(*column) for column in columns]
        count = max(len(values) for values, _ in columns)
        values = np.column_stack([np.resize(v, count) for v, _ in columns])
        weights = np.column_stack([np.pad(w, (0, count - len(w))) for _, w in columns]).astype(float)
        return values.reshape(count, *group.shape), weights.reshape(count, *group.shape)

    def _evaluate(self, theta: Value) -> Value:
        """The log likelihood of the data that are possible; how far off the others are; and the least value that a
        formula of the user's gives within its support.
        """
        total = misfit = least = jnp.zeros(())
        for group, family, (values, weights) in zip(
            self._link.groups, self._link.distributions(theta), self._condensed, strict=True
        ):
            logs = jax.vmap(family.log_prob)(jnp.asarray(values))
            possible = logs != -jnp.inf
            total += (weights * jnp.where(possible, logs, 0)).sum()
            low, high = family.bounds()
            outside = 0 if group.event_shape else jnp.arcsinh(jnp.maximum(jnp.maximum(low - values, values - high), 0))
            misfit += jnp.where(possible, 0, 1 + outside).sum()
            if not family.arguments():  # the user's own formula
                least = jnp.minimum(least, jnp.where(outside > 0, 0, logs).min())
        return jnp.stack([total, misfit, least])

    def traced(self, theta: Value) -> Value:
        total, misfit, _ = self._evaluate(theta)
        return jnp.where(misfit > 0, -jnp.inf, total)

    def __call__(self, theta: Array) -> Array:
        """NaN where the model's formula fails."""
        total, misfit, _ = self._batched(theta).T
        return np.where(misfit > 0, -np.inf, total)

    def guide(self, theta: Array) -> Array:
        """The same where it is finite; elsewhere very low, and sloping towards where the data are possible."""
        total, misfit, _ = self._batched(theta).T
        return np.where(misfit > 0, -1e250 * (1 + np.minimum(misfit, 1e9)), np.maximum(total, -1e249))

    def require_no_underflow(self, theta: Array) -> None:
        """Refuse a density that, among these points, sinks to the least float and then drops to 0."""
        least = self._batched(theta)[:, 2]
        sinking = (least > _UNDERFLOW[0]) & (least < _UNDERFLOW[1])
        if np.isneginf(least).any() and sinking.any():
            raise InputError(
                f"the density of an observation underflows to 0 near {self._link.space.describe(theta[sinking][0])}, "
                "which would cut the posterior off. Write the log density itself, not the log of an exponential; "
                "for a mixture, use jnp.logaddexp",
                "likelihood",
            )

    def refuse(self, theta: Array) -> InputError:
        """The error for data that are impossible at every point tried, of which these are some."""
        for group, part in zip(self._link.groups, self._parts, strict=True):
            rows = part[:100_000]

            def possible(point: Value) -> Value:
                logs = jax.vmap(self._link.distributions(point)[group.index].log_prob)(jnp.asarray(rows))  # noqa: B023
                return (logs > -jnp.inf).reshape(len(rows), -1).all(1)  # noqa: B023

            if not (seen := Batched(possible, rows.size)(theta).any(0)).all():
                return DataError(int(seen.argmin()), rows[seen.argmin()], "which no value in the ranges can produce")
        return InputError("no one value in the ranges can produce all of the data together", "data")
