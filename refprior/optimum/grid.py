"""Grids that the user asks for."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from refprior import checks, limits
from refprior.arrays import Array, product
from refprior.errors import InputError
from refprior.model.space import Dependent
from refprior.optimum.study import Study


def grid_points(study: Study, grid: Any, n: int) -> tuple[Array, dict[str, Array]]:
    """The grid in box coordinates, and by name. The first parameter varies slowest."""
    names, space = study.names, study.space
    if not isinstance(grid, Mapping):
        if np.ndim(grid):
            raise InputError(f"grid must be a number of points, or a dict such as {{{names[0]!r}: array}}", "grid")
        count = checks.count("grid", grid, 2, limits.GRID_POINTS)
        _check_size(count ** len(names))
        rulers = dict(zip(space.names, study.rulers(n), strict=True))
        points = product([rulers[name].even(count) for name in names])[:, [names.index(name) for name in space.names]]
        return points, study.named(points)
    for name in grid:
        if name not in names:
            raise InputError(
                f"grid has {checks.brief(name)}, which the prior is not over: {checks.choices(name, names)}", "grid"
            )
    axes = [_axis(study, name, grid) for name in names]
    _check_size(prod(map(len, axes)))
    theta = product(axes)
    points = space.locate(theta[:, [names.index(name) for name in space.names]])[0]
    inside = space.contains(points).all(1)
    if not inside.any():
        raise InputError("no point of the grid lies within the parameters' ranges", "grid")
    low, high = np.array([(axis.low, axis.high) for axis in space.axes]).T
    return np.clip(points[inside], low, high), dict(zip(names, theta[inside].T.copy(), strict=True))


def _check_size(size: int) -> None:
    if size > limits.GRID_POINTS:
        raise InputError(f"the grid has {size:,} points, above the limit of {limits.GRID_POINTS:,}", "grid")


def _axis(study: Study, name: str, grid: Mapping[str, Any]) -> Array:
    if name not in grid:
        raise InputError(f"grid has no points for {name}", "grid")
    values, ends = checks.real_array("grid", grid[name]), study.space.ranges[name]
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError(f"the grid of {name} must be a flat array of finite numbers", "grid")
    if not isinstance(ends, Dependent):
        slack = 1e-14 * np.abs(values)
        outside = values[(values + slack < ends[0]) | (values - slack > ends[1])]
        if len(outside):
            raise InputError(
                f"the grid of {name} has {outside[0]:g}, outside its range ({ends[0]:g}, {ends[1]:g})", "grid"
            )
    return values
