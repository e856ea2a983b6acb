"""Gauss rules on panels, and adaptive integration of many functions at once."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from refprior.arrays import Array

NODES = 17  # of an adaptive panel


@cache
def gauss(order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


@cache
def lobatto(order: int) -> tuple[Array, Array, Array]:
    """Gauss-Lobatto nodes and weights on [0, 1], and the matrix from values to Legendre coefficients."""
    inner = legendre.Legendre.basis(order - 1).deriv().roots().real
    nodes = np.concatenate([[-1], (inner - inner[::-1]) / 2, [1]])
    analysis = np.linalg.inv(legendre.legvander(nodes, order - 1))
    return (nodes + 1) / 2, analysis[0], analysis


def rule(low: Array, high: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights of a Gauss rule on each panel from ``low`` to ``high``, in one flat array."""
    nodes, weights = gauss(order)
    width = (high - low)[:, None]
    return (low[:, None] + width * nodes).ravel(), (width * weights).ravel()


def mixed_rule(edges: Array, orders: Array) -> tuple[Array, Array]:
    """The same with an order for each panel, the nodes rising."""
    nodes, weights = (np.concatenate(arrays) for arrays in zip(*(gauss(int(order)) for order in orders), strict=True))
    width = np.diff(edges).repeat(orders)
    return edges[:-1].repeat(orders) + width * nodes, width * weights


def subdivide(edges: Array, parts: int | Array) -> Array:
    """Cut each panel into equal parts."""
    parts = np.broadcast_to(parts, len(edges) - 1)
    panel = np.repeat(np.arange(len(parts)), parts)
    rank = np.arange(len(panel)) - np.repeat(np.cumsum(parts) - parts, parts)
    return np.append(edges[panel] + np.diff(edges)[panel] * (rank / parts[panel]), edges[-1])


class Panels(NamedTuple):
    """The panels that adaptive integration settled on, sorted by row and then by position."""

    row: Array
    low: Array
    high: Array
    depth: Array  # how often the first panel was halved
    integral: Array  # (panels, values)

    def totals(self, rows: int) -> Array:
        """The integrals, (rows, values)."""
        return _by_row(self.row, self.integral, rows)


def _by_row(row: Array, values: Array, rows: int) -> Array:
    totals = np.zeros((rows, values.shape[1]))
    np.add.at(totals, row, values)
    return totals


def integrate(
    function: Callable[[Array, Array], Array],
    edges: Array,
    tol: float,
    scale: Callable[[Array], Array] = np.abs,
    most: int = 400,
) -> Panels:
    """Integrate ``function(rows, x)`` over each row of ``edges``, halving the panels that need it.

    The function maps x of shape (panels, NODES) to (panels, NODES, values). A panel is done when its error
    is below ``tol`` times ``scale`` of its row's integrals. A row stops at ``most`` panels, which only
    rounding noise reaches.
    """
    nodes, weights, analysis = lobatto(NODES)
    nodes = np.clip(nodes, 1e-14, 1 - 1e-14)  # the ends see a jump that hides behind the last inner node
    summary = np.vstack([weights, analysis[[7, 8, -2, -1]]])
    row = np.repeat(np.arange(len(edges)), edges.shape[1] - 1)
    low, high = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    row, low, high = (a[high > low] for a in (row, low, high))
    counts = np.bincount(row, minlength=len(edges))
    done: list[tuple[Array, ...]] = []
    settled: Array | float = 0.0
    for depth in range(48):
        width = high - low
        moments = summary @ function(row, low[:, None] + width[:, None] * nodes) * width[:, None, None]
        integral = moments[:, 0]
        middle, tail = np.abs(moments[:, 1:3]).sum(1), np.abs(moments[:, 3:]).sum(1)
        # The rule is exact to twice the last coefficient's degree: credit it with the decay seen so far.
        error = tail * np.minimum(1, 10 * tail / (middle + 1e-300))
        allowed = tol * scale(settled + _by_row(row, integral, len(edges)))
        split = (error > allowed[row]).any(1) & (counts[row] < most) & (depth < 47)
        done.append(tuple(a[~split] for a in (row, low, high, np.full(len(row), depth), integral)))
        if not split.any():
            break
        settled = settled + _by_row(row[~split], integral[~split], len(edges))
        row, low, high = row[split], low[split], high[split]
        counts += np.bincount(row, minlength=len(edges))
        half = (low + high) / 2
        row, low, high = np.tile(row, 2), np.concatenate([low, half]), np.concatenate([half, high])
    columns = [np.concatenate(column) for column in zip(*done, strict=True)]
    order = np.lexsort((columns[1], columns[0]))
    return Panels(*(column[order] for column in columns))
