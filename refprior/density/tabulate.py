"""Handing a smooth density to the exports, which know plain arrays and functions only."""

from functools import cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import limits
from refprior.arrays import Array, Value, product
from refprior.density.checked_table import checked_table
from refprior.density.smooth import Smooth
from refprior.errors import NotApplicableError
from refprior.exports.rounding import rounded_inside
from refprior.exports.spec import Tabulated
from refprior.model.affine import bounds_by_parameter, planes
from refprior.model.space import Dependent, Space

_POOL = 2**17  # draws for NumPyro's ``sample`` to pick from: far more than a prior predictive check takes


def _bounds(space: Space) -> dict[str, tuple[Array, Array] | None]:
    """The planes that bound each dependent range; None where the edges are curved."""
    rows = None if space.is_box else planes(space)
    found = [None] * len(space) if rows is None else bounds_by_parameter(rows)
    return {name: b for name, b in zip(space.names, found, strict=True) if isinstance(space.ranges[name], Dependent)}


def tabulate(density: Smooth) -> Tabulated:
    """The density in plain arrays, or an error that says why no table can follow it."""
    space = density.space
    if len(space) > limits.GRID_PARAMETERS:
        raise NotApplicableError(f"a table takes up to {limits.GRID_PARAMETERS} parameters")
    coordinates, table = checked_table(density)
    whitening = np.linalg.inv(coordinates.matrix)
    return Tabulated(space.names, coordinates.axes, coordinates.shift, whitening, table, _bounds(space))


def _well_inside(density: Smooth, theta: Array, rounding: float) -> Array:
    """Which rows are at no pole and no end, even if a dependent end is worked out with this relative error."""
    space = density.space
    lows, highs = np.array([(axis.low, axis.high) for axis in space.axes]).T
    errors = np.zeros((1, len(space))) if space.is_box else product([np.array([-rounding, rounding])] * len(space))
    inside = np.ones(len(theta), dtype=bool)
    for error in errors:
        box = space.locate(theta * (1 + error))[0]
        inside &= ((box > lows) & (box < highs)).all(1)
    if density.formula.traced and inside.any():
        inside[inside] = np.isfinite(density.unnormalised(theta[inside]))
    return inside


def numpyro_of(density: Smooth) -> Any:
    """The density as a NumPyro distribution."""
    from refprior.exports.numpyro import Region, smooth_distribution

    space = density.space
    inward = [density.names.index(name) for name in space.names]
    outward = np.argsort(inward)
    # Axes that are centred on the mass start a sampler there, and spend float32's digits there.
    has_chart = len(space) <= limits.GRID_PARAMETERS and density.proper
    axes = density.chart.coordinates.axes if has_chart else space.axes

    def constrain(y: Value) -> tuple[Value, Value]:
        theta, widths = space.unfold(jnp.stack([axis.value(y[k]) for k, axis in enumerate(axes)]))
        return theta[outward], jnp.log(widths).sum() + sum(axis.log_slope(y[k]) for k, axis in enumerate(axes))

    def box_of(x: Value) -> Value:
        return space.fold(x[np.array(inward)])[0]

    def log_density(x: Value) -> Value:
        return density.log_traced([x[..., k] for k in inward])

    @cache
    def pool(dtype: Any) -> Array:
        draws = density.sample(_POOL)
        theta = np.column_stack([draws[name] for name in space.names])
        return rounded_inside(theta, dtype, partial(_well_inside, density))[:, outward]

    region = Region(
        axes,
        constrain,
        release=lambda x: space.line_of(box_of(x), axes),
        contains=lambda x: space.contains(box_of(x)).all(),
    )
    # A density that cannot be exported says so here, and not from inside a sampler.
    _ = density.log_normaliser, density.formula.traced or density.tabulated
    return smooth_distribution(log_density, region, pool)
