"""Handing a smooth density to the exports, which know plain arrays and functions only."""

from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import limits
from refprior.arrays import Array, Value
from refprior.errors import NotApplicableError
from refprior.exports.spec import Tabulated
from refprior.model.affine import bounds_by_parameter, planes
from refprior.model.space import Dependent
from refprior.quadrature.axis import Axis
from refprior.smooth.chart import Coordinates
from refprior.smooth.density import Smooth
from refprior.smooth.profile import log_table

_POOL = 2**17  # draws for NumPyro's ``sample`` to pick from: far more than a prior predictive check takes


def _coordinates(density: Smooth) -> Coordinates | None:
    """Whitened ones, where the mass is too narrow or too far out for the plain ones."""
    if not density.proper:
        return None
    own = density.chart.coordinates
    u, masses = density.chart.grid(2e4)
    y = own.line(u)
    mean, covariance = masses @ y, np.atleast_2d(np.cov(y.T, aweights=masses, bias=True))
    plain = density.space.line_of(density.space.locate(own.parameters(u)[0])[0])
    spread = np.linalg.eigvalsh(np.atleast_2d(np.cov(plain.T, aweights=masses, bias=True)))[0]
    if spread > 0.3 and np.abs(masses @ plain).max() < 5:
        return None
    return Coordinates(density.space, own.axes, mean, np.linalg.cholesky(covariance))


def tabulate(density: Smooth) -> Tabulated:
    space = density.space
    if len(space) > limits.GRID_PARAMETERS:
        raise NotApplicableError(f"a table takes up to {limits.GRID_PARAMETERS} parameters")
    whitened = _coordinates(density)
    coordinates = whitened or Coordinates.plain(space)
    offset = np.linalg.slogdet(coordinates.matrix)[1] + (density.log_normaliser or 0.0)
    function = coordinates.pulled_back(density.formula.rows)
    most = max([3000, 40_000, 120_000, 300_000][len(space) - 1] * density.formula.effort, 25 ** len(space))
    axes = [Axis(-np.inf, np.inf)] * len(space) if whitened else space.axes
    table = log_table(lambda u: function(u) - offset, axes, 1e-8 if len(space) < 3 else 1e-6, int(most))
    rows = None if space.is_box else planes(space)
    found = [None] * len(space) if rows is None else bounds_by_parameter(rows)
    bounds = {name: b for name, b in zip(space.names, found, strict=True) if isinstance(space.ranges[name], Dependent)}
    return Tabulated(space.names, coordinates.axes, coordinates.shift, np.linalg.inv(coordinates.matrix), table, bounds)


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
    def pool() -> Array:
        return np.column_stack(list(density.sample(_POOL).values()))

    region = Region(
        axes,
        constrain,
        release=lambda x: space.line_of(box_of(x), axes),
        contains=lambda x: space.contains(box_of(x)).all(),
    )
    # A density that cannot be exported says so here, and not from inside a sampler.
    _ = density.log_normaliser, density.formula.traced or density.tabulated
    return smooth_distribution(log_density, region, pool)
