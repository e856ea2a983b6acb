"""Points that a formula singles out by name, as ``m != 1.3`` does. They have no width, so no lattice finds them."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from refprior.arrays import Array, Value, evenly, product
from refprior.probing.features import Field
from refprior.quadrature.axis import Axis
from refprior.tracing.graph import walk

_MOST_POINTS = 2**16  # that are tried: as many as one lattice has
_LONGEST_LIST = 16  # of named values, as in jnp.isin
_BESIDE = 1e-12  # of a coordinate's size: clear of its rounding, and too near for a smooth function to change
_LEAST_DIP = 1e-6  # of the function's size, which is far more than it changes over that distance


def constants_of(program: ClosedJaxpr) -> Array:
    """The numbers that are written in a traced function, with either sign, and 0; long arrays are left out."""
    found = [np.zeros(1)]

    def constant(value: Value) -> None:
        if np.size(value) <= _LONGEST_LIST and _is_real(value):
            found.append(np.asarray(value, dtype=float).ravel())

    def step(equation: JaxprEqn, _operands: list[Any]) -> list[None]:
        return [None] * len(equation.outvars)

    walk(program, [None] * len(program.jaxpr.invars), constant, step)
    numbers = np.concatenate(found)
    numbers = numbers[np.isfinite(numbers)]
    return np.union1d(numbers, -numbers) + 0.0  # which turns -0 into 0


def _is_real(value: Value) -> bool:
    kind = jnp.result_type(value)
    return bool(jnp.issubdtype(kind, jnp.integer) or jnp.issubdtype(kind, jnp.floating))


def pinholes(field: Field, axes: list[Axis], constants: Array, through: Array) -> Array:
    """The points at which a function is lower than right beside them, on both sides along some axis; the least first.

    Args:
        field: the function.
        axes: the range of each coordinate.
        constants: the values to try for each coordinate.
        through: a point whose coordinates are tried as well.
    """
    side = int(_MOST_POINTS ** (1 / len(axes)))
    inside = [constants[(axis.low < constants) & (constants < axis.high)] for axis in axes]
    points = product([np.append(evenly(values, side), x) for values, x in zip(inside, through, strict=True)])
    values = field(points)
    is_hole = np.zeros(len(points), dtype=bool)
    for k, axis in enumerate(axes):
        rows = np.flatnonzero(np.isin(points[:, k], inside[k]))
        if not len(rows):
            continue
        step = np.zeros_like(points[rows])
        step[:, k] = _BESIDE * np.where(points[rows, k] == 0, min(-axis.low, axis.high, 1), np.abs(points[rows, k]))
        beside = np.minimum(field(points[rows] - step), field(points[rows] + step))
        is_hole[rows] |= beside - values[rows] > _LEAST_DIP * np.maximum(np.abs(beside), np.abs(values[-1]))
    return points[is_hole][np.argsort(values[is_hole], kind="stable")]
