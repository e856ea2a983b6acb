"""Regions bounded by planes, such as a simplex, restated for another order of the parameters."""

from collections.abc import Mapping
from functools import reduce
from math import inf

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value
from refprior.errors import NotApplicableError
from refprior.model.space import Dependent, Range, Space
from refprior.precision import float64


def planes(space: Space) -> Array | None:
    """Rows (a, c) such that the region is where every a · θ + c ≥ 0; None if a range is not of that kind.

    An end may be the largest or the least of several planes.
    """
    size = len(space)
    theta = space.from_line(space.typical(256, 4))[0]

    def margins(point: Value) -> Value:
        values = dict(zip(space.names, point, strict=True))
        ends = [ends.ends(values) if isinstance(ends, Dependent) else ends for ends in space.ranges.values()]
        return jnp.stack([margin for k, (low, high) in enumerate(ends) for margin in (point[k] - low, high - point[k])])

    with float64():
        values, slopes = map(np.asarray, jax.jit(jax.vmap(lambda t: (margins(t), jax.jacfwd(margins)(t))))(theta))
    rows = np.concatenate([slopes, (values - np.vecdot(slopes, theta[:, None]))[..., None]], axis=2)[
        np.isfinite(values)
    ]
    rows = rows[np.unique(np.round(rows, 9) + 0.0, axis=0, return_index=True)[1]]
    rows = np.where(np.abs(rows - np.round(rows, 10)) < 1e-13, np.round(rows, 10), rows)
    holds = (theta @ rows[:, :size].T + rows[:, size] > -1e-9).all()
    return rows if holds and len(rows) <= 6 * size else None


def bounds_by_parameter(rows: Array) -> list[tuple[Array, Array]]:
    """Fourier–Motzkin elimination: for each parameter, its lower and upper planes (a, c) in the earlier ones."""
    result = []
    for k in reversed(range(rows.shape[1] - 1)):
        slope, rest = rows[:, k], np.delete(rows, k, axis=1)
        lower, upper = (-rest[side] / slope[side, None] for side in (slope > 1e-12, slope < -1e-12))
        result.append((lower, upper))
        rows = np.unique(np.vstack([rest[np.abs(slope) <= 1e-12], (upper[:, None] - lower).reshape(-1, k + 1)]), axis=0)
    return result[::-1]


def reordered(space: Space, names: list[str]) -> Space:
    """The same region, with each range depending on earlier ``names`` only."""
    if all(set(getattr(space.ranges[name], "needs", ())) <= set(names[:k]) for k, name in enumerate(names)):
        return space.subspace(names)
    rows = planes(space)
    if rows is None:
        raise NotApplicableError(
            f"for the order {', '.join(names)}, write each range in terms of the parameters before it: "
            "only ranges with straight edges can be restated automatically",
            "order",
        )
    bounds = bounds_by_parameter(rows[:, [*map(space.names.index, names), -1]])
    return Space({name: _range(names[:k], *bounds[k]) for k, name in enumerate(names)})


def _range(earlier: list[str], lower: Array, upper: Array) -> Range:
    if not (lower[:, :-1].any() or upper[:, :-1].any()):
        return float(lower[:, -1].max(initial=-inf)) + 0.0, float(upper[:, -1].min(initial=inf)) + 0.0

    def ends(values: Mapping[str, Value]) -> tuple[Value, Value]:
        low, high = (
            [
                plane[-1] + sum(a * values[name] for a, name in zip(plane, earlier, strict=False))
                for plane in side.tolist()
            ]
            for side in (lower, upper)
        )
        return reduce(jnp.maximum, low) if low else -inf, reduce(jnp.minimum, high) if high else inf

    return Dependent(ends, tuple(earlier))
