"""Functions on a box as products of piecewise polynomials, refined where they need it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from refprior.arrays import Array, Value, blocks, namespace, product
from refprior.quadrature.panels import lobatto

DEGREE = 8
_NODES, _WEIGHTS, _ANALYSIS = lobatto(DEGREE + 1)
BASIS = np.linalg.inv(np.vander(2 * _NODES - 1, increasing=True))
"""The powers of t in [-1, 1], times this, weight a panel's values."""


def nodes_of(edges: Array) -> Array:
    return np.append(edges[:-1, None] + np.diff(edges)[:, None] * _NODES[:-1], edges[-1])


def weights_of(edges: Array) -> Array:
    """The quadrature weights of ``nodes_of(edges)``."""
    weights = np.append(np.diff(edges)[:, None] * _WEIGHTS[:-1], 0)
    weights[DEGREE::DEGREE] += np.diff(edges) * _WEIGHTS[-1]
    return weights


def basis(edges: Value, u: Value, xp: Value = None) -> tuple[Value, Value]:
    """For each u, the nodes of its panel and their weights. Beyond the edges the polynomial goes on straight."""
    xp = xp or namespace(u)
    last, edges = len(edges) - 2, xp.asarray(edges)
    panel = xp.clip(xp.searchsorted(edges, u) - 1, 0, last)
    t = 2 * (u - edges[panel]) / (edges[panel + 1] - edges[panel]) - 1
    inside = xp.where(t < -1, -1, xp.where(t > 1, 1, t))
    powers, lower = [xp.ones_like(t)], xp.ones_like(t)
    beyond = t - inside
    for k in range(1, DEGREE + 1):
        powers.append(lower * (inside + k * beyond))
        lower = lower * inside
    if xp is np:
        weights = np.tensordot(powers, BASIS, (0, 0))
    else:  # on a GPU a matrix product would round to 10 bits in single precision
        weights = (xp.stack(powers, axis=-1)[..., None] * BASIS).sum(-2)
    return panel[..., None] * DEGREE + np.arange(DEGREE + 1), weights


def interpolate(edges: list[Array], values: Value, u: Value, xp: Value = None) -> Value:
    """A table's value at points along the last axis of u, for a table of single numbers or of vectors."""
    xp = xp or namespace(u)
    count, flat = len(edges), xp.asarray(values.reshape(prod(values.shape[: len(edges)]), -1))
    index, weight = basis(edges[0], u[..., 0], xp)
    for k in range(1, count):
        nodes, weights = basis(edges[k], u[..., k], xp)
        shape = (*(u.shape[i] for i in range(u.ndim - 1)), (DEGREE + 1) ** (k + 1))
        index = (index[..., None] * values.shape[k] + nodes[..., None, :]).reshape(shape)
        weight = (weight[..., None] * weights[..., None, :]).reshape(shape)
    if xp is np and values.ndim == count:
        return np.vecdot(flat[:, 0][index], weight)
    result = (flat[index] * weight[..., None]).sum(-2)
    return result if values.ndim > count else result[..., 0]


def _panels(values: Array, axis: int) -> Array:
    """(panels, nodes of a panel, all else)."""
    lines = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
    return np.lib.stride_tricks.sliding_window_view(lines, DEGREE + 1, axis=0)[::DEGREE].transpose(0, 2, 1)


@dataclass(frozen=True)
class Table:
    """``values`` has an axis for the nodes of each set of ``edges``, and may have one more."""

    edges: list[Array]
    values: Array

    def __call__(self, u: Value) -> Value:
        if not isinstance(u, np.ndarray) or u.ndim != 2:
            return interpolate(self.edges, self.values, u)
        parts = blocks(max(len(u), 1), (DEGREE + 1) ** len(self.edges), 2**16)
        return np.concatenate([interpolate(self.edges, self.values, u[part]) for part in parts])

    def along_lines(self, outer: Array, rows: Array, last: Array) -> Array:
        """For a table of vectors: at the leading coordinates ``outer[rows]``, and each row's ``last`` ones."""
        used, rows = np.unique(rows, return_inverse=True)
        leading, shape = self.values.shape[:-2], self.values.shape[-2:]
        plane = Table(self.edges[:-1], self.values.reshape(*leading, -1))
        lines = np.concatenate([plane(outer[used[part]]) for part in blocks(len(used), 81 * prod(shape), 2**21)])
        nodes, weights = basis(self.edges[-1], last)
        return (weights[..., None, :] @ lines.reshape(-1, *shape)[rows[:, None, None], nodes])[..., 0, :]

    def panels(self, axis: int) -> tuple[Array, Array]:
        """The values by panel along an axis, and for each line through each panel a measure of its error."""
        panels = _panels(self.values, axis)
        return panels, np.abs(_ANALYSIS[-2:] @ panels).sum(1)

    def resampled(self, axes: list[Array]) -> Array:
        """The values on a product of sorted points. Across a jump, the polynomial is kept from overshooting."""
        values = self.values
        for k, (edges, u) in enumerate(zip(self.edges, axes, strict=True)):
            panels, roughness = Table(self.edges, values).panels(k)
            nodes, weights = basis(edges, u)
            cuts = np.searchsorted(nodes[:, 0] // DEGREE, np.arange(len(panels) + 1))
            lines = np.empty((len(u), panels.shape[2]))
            for index in np.flatnonzero(np.diff(cuts)):
                rows = lines[cuts[index] : cuts[index + 1]]
                np.matmul(weights[cuts[index] : cuts[index + 1]], panels[index], out=rows)
                if (rough := roughness[index] > 0.5).any():
                    np.minimum(rows, np.where(rough, panels[index].max(0), np.inf), out=rows)
            values = np.moveaxis(lines.reshape(len(u), *np.delete(values.shape, k)), 0, k)
        return values

    def with_edges(self, function: Callable[[Array], Array], axis: int, edges: Array) -> "Table":
        """The table on other edges along one axis; ``function`` is called at the new nodes only."""
        old, new = nodes_of(self.edges[axis]), nodes_of(edges)
        place = np.minimum(old.searchsorted(new), len(old) - 1)
        missing = old[place] != new
        values = self.values.take(place, axis)
        axes = [new[missing] if k == axis else nodes_of(e) for k, e in enumerate(self.edges)]
        values[(slice(None),) * axis + (missing,)] = on_product(function, axes)
        return Table([edges if k == axis else e for k, e in enumerate(self.edges)], values)


def on_product(function: Callable[[Array], Array], axes: list[Array]) -> Array:
    values = function(product(axes))
    return values.reshape(*map(len, axes), *values.shape[1:])


Errors = Callable[[Table], Iterator[Array]]  # for each axis, the error of each panel


def refined(
    function: Callable[[Array], Array], table: Table, errors: Errors, tol: float, most: int
) -> tuple[Table, float]:
    """Halve the worst panels until none errs by ``tol``, within ``most`` nodes. Also gives the error left."""
    for _ in range(200):
        found = list(errors(table))
        pending = [
            np.where(np.diff(e) > 1e-12 * (1 + np.abs(e[1:])), error, 0)
            for e, error in zip(table.edges, found, strict=True)
        ]
        worst, counts = max(error.max() for error in pending), np.array([len(e) - 1 for e in table.edges])
        for threshold in (max(tol, worst / 300), max(tol, worst / 10), max(tol, worst * 0.99)):
            split = [error > threshold for error in pending]
            if np.prod(DEGREE * (counts + [s.sum() for s in split]) + 1.0) <= most:
                break
        else:
            break
        if worst <= tol:
            break
        for axis, (edges, chosen) in enumerate(zip(table.edges, split, strict=True)):
            if chosen.any():
                table = table.with_edges(function, axis, np.union1d(edges, (edges[:-1] + edges[1:])[chosen] / 2))
    return table, float(sum(error.sum() for error in found))
