"""A smooth density inside the user's own JAX code."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Value
from refprior.compiled import is_traced
from refprior.model.space import Dependent, Space
from refprior.precision import float64
from refprior.widened import Widened


class Traced:
    """The normalised log density of a ``Smooth``, worked out in float64 whatever the caller's precision.

    After n observations the log likelihood and the normaliser are each of order n, and their difference of order 1.
    """

    def __init__(self, density: Any) -> None:
        self._space = density.space
        with float64():
            self._log_normaliser = density.log_normaliser or 0.0
            self._formula = density.formula.traced
            self._table = None if self._formula else density.tabulated
        self._by_precision: dict[Any, Widened] = {}

    def __call__(self, columns: Sequence[Value]) -> Value:
        """At a vector of parameters in the space's order, or at an array for each of them, which broadcast."""
        pairs = [_split(column) for column in columns]
        points = jnp.stack(jnp.broadcast_arrays(*(rounded for rounded, _ in pairs)), axis=-1)
        remainders = jnp.stack([jnp.broadcast_to(rest, points.shape[:-1]) for _, rest in pairs], axis=-1)
        if points.dtype not in self._by_precision:
            log_density = partial(self._log_density, rounding=float(jnp.finfo(points.dtype).eps))
            self._by_precision[points.dtype] = Widened(log_density, len(self._space))
        return self._by_precision[points.dtype](points, remainders)

    def _log_density(self, theta: Value, rounding: float) -> Value:
        """A point that only rounding has put outside the ranges counts as just inside them."""
        inside = self._space.contains(self._space.fold(theta)[0]).all()
        step, rounded_out = _step_inside(self._space, jax.lax.stop_gradient(theta), rounding)
        value = self._within_ranges(theta + jnp.where(~inside & rounded_out, step, 0))
        return jnp.where(inside | rounded_out, value, -jnp.inf)

    def _within_ranges(self, theta: Value) -> Value:
        if self._table is None:
            return self._formula(theta) - self._log_normaliser
        box, widths = self._space.fold(theta)
        return self._table.log_density(box, jnp) - jnp.log(widths).sum()


def _split(column: Value) -> tuple[Value, Value]:
    """Numbers in the caller's precision, and what that takes from any that are given as Python's or NumPy's."""
    dtype = jax.dtypes.canonicalize_dtype(float)
    if is_traced(column) or isinstance(column, jax.Array):
        return column.astype(dtype), np.zeros((), dtype)
    exact = np.asarray(column, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = exact.astype(dtype)
        return rounded, np.where(np.isfinite(rounded), exact - rounded, 0).astype(dtype)


def _step_inside(space: Space, theta: Value, rounding: float) -> tuple[Value, Value]:
    """The step that takes a point into the ranges, and whether a relative error of ``rounding`` accounts for it.

    It ends half that error inside. On the edge itself, a pole would give the point far more than its share of mass.
    """
    lows = np.array([axis.low for axis in space.axes])
    highs = np.array([axis.high for axis in space.axes])
    # The end of a dependent range carries the rounding of the parameters that set it.
    dependent = np.array([isinstance(ends, Dependent) for ends in space.ranges.values()])
    errors = rounding * jnp.where(dependent, jnp.abs(theta).sum(), jnp.abs(theta))
    box, widths = space.fold(theta)
    margins = jnp.minimum(errors / jnp.abs(widths), highs - lows) / 2
    step = space.unfold(jnp.clip(box, lows + margins, highs - margins))[0] - theta
    return step, (jnp.abs(step) <= 3 / 2 * errors).all()
