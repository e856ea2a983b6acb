"""Importance sampling that closes in on a region with little of the mass."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from refprior.arrays import Array
from refprior.density.quantity.field import Field, Nodes
from refprior.density.quantity.mixture import DEGREES, Mixture, cover_nodes

_DRAWS = 2**15
_FEWEST = 20  # effective points, for a mixture to be fitted to them
_ENOUGH = 400  # effective points, for their sum to be trusted
_SEEDS = 8  # of the points, around which more are sought where they are too few
_SCALES = 4.0 ** -np.arange(10)  # of that search, in standard deviations
_TRIES = 4  # samples, for the shape of a region to settle
_FITTED = 1000  # points


class Region(NamedTuple):
    """Parts that cover a region, and a quadrature rule for it."""

    parts: Mixture
    nodes: Nodes


def region_beyond(field: Field, nodes: Nodes, edge: float, sign: int) -> Region | None:
    """Where the quantity is beyond an edge; None if no node is there, or if its shape cannot be followed.

    Args:
        field: The quantity and its density.
        nodes: A sample with some points there. A grid would meet a thin region along one row, which hides its shape.
        edge: A value of the quantity.
        sign: 1 for the values above it, and -1 for those below.
    """
    nodes = nodes.pick(sign * nodes.values > sign * edge)
    for _ in range(_TRIES):
        if not len(nodes.masses):
            break
        fitted = _effective(nodes) > _FEWEST
        parts = cover_nodes(field.chart, nodes, _FITTED) if fitted else _around(field, nodes)
        nodes = _draw(field, parts)
        nodes = nodes.pick(sign * nodes.values > sign * edge)
        if fitted and _effective(nodes) > _ENOUGH:
            return Region(parts, nodes)
    return None


def _effective(nodes: Nodes) -> float:
    """How many points of equal mass the nodes are worth."""
    return float(1 / np.square(nodes.masses / nodes.masses.sum()).sum()) if len(nodes.masses) else 0.0


def _around(field: Field, nodes: Nodes) -> Mixture:
    """Parts of all sizes around some of the nodes."""
    chances = np.sqrt(nodes.masses)
    picks = np.random.default_rng(0).choice(len(chances), _SEEDS, p=chances / chances.sum())
    seeds = nodes.u[np.unique(picks)]
    roots = np.tile(_SCALES[:, None, None] * field.spread, (len(seeds), 1, 1))
    return Mixture(np.full(len(roots), 1 / len(roots)), seeds.repeat(len(_SCALES), axis=0), roots)


def _draw(field: Field, mixture: Mixture) -> Nodes:
    """A quadrature rule from quasi-random draws, with the mixture's parts as Student's t."""
    shares = np.sqrt(mixture.weights)  # so that a light part, which may matter further out, is still drawn from
    proposal = mixture._replace(weights=shares / shares.sum())
    levels, standard = _standard_draws(field.chart.size)
    part = np.minimum(proposal.weights.cumsum().searchsorted(levels), len(shares) - 1)
    u = proposal.centres[part] + np.einsum("nij,nj->ni", proposal.roots[part], standard)
    masses = np.exp(field.chart.log_density(u) - proposal.log_student(u)) / _DRAWS
    values = field.values(u)
    kept = np.flatnonzero((masses > 0) & ~np.isnan(values))
    order = kept[np.argsort(values[kept])]
    return Nodes(u[order], masses[order], values[order])


@cache
def _standard_draws(size: int) -> tuple[Array, Array]:
    """Even levels that pick a part, and rows of Student's t, from a golden-ratio Kronecker sequence."""
    dimensions = size + 1
    ratio = np.abs(np.roots([1, *[0] * (dimensions - 1), -1, -1])).max()  # the real root of x^(d + 1) = x + 1
    index = np.arange(1, _DRAWS + 1)
    cube = (0.5 + index[:, None] * ratio ** -np.arange(1.0, dimensions + 1)) % 1
    chi_squared = 2 * gammaincinv(DEGREES / 2, cube[:, :1])
    return (index - 0.5) / _DRAWS, ndtri(cube[:, 1:]) * np.sqrt(DEGREES / chi_squared)
