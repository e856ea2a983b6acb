"""Smooth priors and posteriors as the plain arrays that figures take."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from refprior.arrays import Array, product
from refprior.density.smooth import Smooth
from refprior.plots import panels
from refprior.plots.page import Curve, Section, page


def curve_of(density: Smooth, name: str, tail: float = 0.0) -> Curve:
    """One parameter's marginal, to its finite ends or else to the quantiles at ``tail``."""
    marginal = density.marginal(name)
    ends = marginal.ppf([tail, 1 - tail])
    ends = np.where(np.isfinite(ends), ends, marginal.ppf([2e-3, 1 - 2e-3]))
    x = np.union1d(np.linspace(ends[0], ends[1], 150), np.clip(marginal.ppf(np.linspace(0.002, 0.998, 300)), *ends))
    return Curve(density.label, x, marginal.pdf(x), marginal.cdf(x))


def field_of(prior: Smooth, names: list[str]) -> tuple[str, Array, Array, Array]:
    """A two-parameter density on a mesh that follows the ranges."""
    axes = []
    for axis, name in zip(prior.space.axes, prior.space.names, strict=True):
        ends = np.array([axis.low, axis.high])
        ends = ends if np.isfinite(ends).all() else np.clip(prior.marginal(name).ppf([0.005, 0.995]), *ends)
        axes.append(np.interp(np.linspace(1e-3, 1 - 1e-3, 90), [0, 1], ends))
    theta = prior.space.place(product(axes))[0]
    density = np.exp(prior.unnormalised(theta) - prior.chart.log_mass).reshape(90, 90)
    x, y = (theta[:, prior.space.names.index(name)].reshape(90, 90) for name in names)
    return prior.label, x, y, density


def _slice(density: Smooth, like: Smooth, k: int) -> Curve:
    """Along one axis through the middle of the ranges, scaled to 1 there: all that an improper prior has."""
    y = np.zeros((201, len(like.space)))
    y[:, k] = np.linspace(-3, 3, 201)
    theta = like.space.from_line(y + 1e-3)[0]
    logs = density.unnormalised(theta, like.space.names)
    return Curve(density.label, theta[:, k], np.exp(logs - logs[100]), np.linspace(0, 1, 201))


def densities_figure(densities: list[Smooth]) -> Figure:
    first = densities[0]
    relative = not all(density.proper for density in densities)
    drawn = []
    for name in first.names:
        k = first.space.names.index(name)
        curves = [_slice(density, first, k) if relative else curve_of(density, name, 1e-3) for density in densities]
        drawn.append(partial(panels.densities, name=name, curves=curves, relative=relative))
    return page([Section(f"{first.noun.capitalize()} density" + (" (improper)" if relative else ""), list(drawn))])
