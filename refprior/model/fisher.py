"""Fisher information, by automatic differentiation of the link or of the user's own density.

It is held as a root A, with I = AᵀA. Determinants then come from orthogonalising A's columns, and keep their
digits where I is nearly singular.
"""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value, blocks, namespace
from refprior.compiled import Batched
from refprior.model.geometry import Geometry
from refprior.model.law import Law


class Fisher:
    """Of one observation. NaN marks a point where the model's density cannot be integrated."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.link = geometry, geometry.link
        self.size = len(self.link.space)
        self.traceable = not (geometry.laws or geometry.joints)
        self.cost = 1 if self.traceable else 100 * max(len(geometry.laws), 1)  # of a point, roughly

    def traced_root(self, theta: Value) -> Value:
        """The rows that the closed-form families give: their own root times the link's Jacobian."""

        def arguments(point: Value) -> tuple[Value, Value]:
            families = self.link.distributions(point)
            values = [[a.ravel() for a in families[group.index].arguments()] for group in self.geometry.closed]
            return values, values

        rows = [jnp.zeros((0, self.size))]
        for group, slopes, values in zip(
            self.geometry.closed, *jax.jacfwd(arguments, has_aux=True)(theta), strict=True
        ):
            values = [
                jnp.maximum(v, 0) if d.low == 0 else v
                for v, d in zip(values, group.kind.domains * len(values), strict=False)
            ]
            for row in group.kind.fisher_root(*values) or []:
                terms = [
                    _times(entry[:, None], slope)
                    for entry, slope, varies in zip(row, slopes, group.varies, strict=False)
                    if varies and not isinstance(entry, float)
                ]
                rows += [sum(terms[1:], terms[0])] if terms else []
        return jnp.concatenate(rows)

    @cached_property
    def _closed_roots(self) -> Batched:
        return Batched(self.traced_root, self.link.width * self.size / 4)

    def roots(self, theta: Array) -> Array:
        """(points, rows, parameters)."""
        if self.traceable:
            return self._closed_roots(theta)
        states, usable = self.link.try_states(theta)
        matrices = np.full((len(theta), self.size, self.size), np.nan)
        good = np.flatnonzero(usable)
        for part in blocks(len(good), 400 * self.size**2, 2**22):
            chosen = states[good[part]]
            matrices[good[part]] = sum(_law_fisher(law, chosen) for law in self.geometry.laws) + sum(
                joint.fisher(theta[good[part]]) for joint in self.geometry.joints.values()
            )
        return np.concatenate(
            [matrix_roots(matrices), *([self._closed_roots(theta)] if self.geometry.closed else [])], axis=1
        )

    def traced_log_scales(self, theta: Value) -> Value:
        return log_scales(self.traced_root(theta))

    @cached_property
    def _closed_log_scales(self) -> Batched:
        return Batched(self.traced_log_scales, self.link.width * self.size / 4)

    def log_scales(self, theta: Array) -> Array:
        """½ log of each parameter's information when the later ones are unknown. They sum to ½ log det I."""
        if self.traceable:
            return self._closed_log_scales(theta)
        with np.errstate(all="ignore"):
            return log_scales(self.roots(theta))


def _times(entry: Value, slope: Value) -> Value:
    """A component that has stopped moving tells nothing, even where its family's information is infinite."""
    return jnp.where(slope == 0, jnp.where(jnp.isinf(entry), 0, entry), entry) * slope


def log_scales(root: Value) -> Value:
    """The log length of each column of the root, less its part along the later columns."""
    xp, size = namespace(root), root.shape[-1]
    infinite = xp.isinf(root).any((-2, -1))[..., None]
    peaks = xp.abs(root).max(-2)
    root = root / xp.where(peaks > 0, peaks, 1)[..., None, :]
    if size > 6:  # LAPACK beats the unrolled loop
        lengths = xp.abs(xp.diagonal(xp.linalg.qr(root[..., ::-1], mode="r"), 0, -2, -1))[..., ::-1]
    else:
        columns, found = [root[..., k] for k in range(size)], []
        while columns:
            last = columns.pop()
            square = (last * last).sum(-1, keepdims=True)
            columns = [c - last * (c * last).sum(-1, keepdims=True) / xp.where(square > 0, square, 1) for c in columns]
            found.append(xp.sqrt(square))
        lengths = xp.concatenate(found[::-1], axis=-1)
    return xp.where(infinite, xp.inf, xp.log(lengths) + xp.log(peaks))


def matrix_roots(matrices: Array) -> Array:
    failed: Value = ~np.isfinite(matrices).all((1, 2))
    safe = np.where(failed[:, None, None], 0, matrices)
    norms = np.sqrt(np.abs(np.diagonal(safe, 0, 1, 2)))[:, None] + 1e-150
    values, vectors = np.linalg.eigh(safe / norms / norms.mT)
    return np.where(failed[:, None, None], np.nan, np.sqrt(np.maximum(values, 0))[..., None] * vectors.mT * norms)


def _law_fisher(law: Law, states: Array) -> Array:
    """The mean squared score. Minus the Hessian would miss what a moving kink contributes."""
    size = len(law.link.space)
    i, j = np.triu_indices(size)

    def moments(states: Array, y: Array | None, density: Array) -> Array:
        score = np.where(density[..., None] > 1e-200, law.score(states, y), 0)
        weighted = np.where(np.isfinite(score), score, 0) * np.sqrt(density)[..., None]
        return np.concatenate([density[..., None], weighted[..., i] * weighted[..., j]], axis=-1)

    def scale(totals: Array) -> Array:
        norms = np.sqrt(np.abs(totals[:, 1:][:, i == j]))
        return 1e3 * np.column_stack([np.ones(len(totals)), norms[:, i] * norms[:, j]])

    totals = np.zeros((len(states), len(i) + 1))
    with np.errstate(over="ignore", invalid="ignore"):
        if len(law.atoms):
            totals += moments(states, None, np.exp(law.log_atoms(states))).sum(1)
        rest = np.flatnonzero(~(totals[:, 0] > 1 - 1e-13) if law.group.discrete else np.ones(len(states), bool))
        if law.has_density and len(rest):
            totals[rest] += law.integrate(states[rest], moments, scale, most=120)[1].totals(len(rest))
    matrices = np.empty((len(states), size, size))
    matrices[:, i, j] = matrices[:, j, i] = totals[:, 1:]
    matrices[~(np.abs(totals[:, 0] - 1) < 1e-6)] = np.nan
    return matrices
