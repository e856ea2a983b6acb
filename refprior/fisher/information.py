"""Fisher information, by automatic differentiation of the link or of the user's own density.

It is held as a ``Root``. No method but ``verify`` objects to rounding, so that an integral may pass through far
points where the matrix has no digits and the density no mass.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.fisher.closed_root import closed_roots
from refprior.fisher.digits import lost_digits
from refprior.fisher.root import UNROLLED, Root, eliminated, heaviest_rows_volume, is_plainly_singular
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.law import Law

DEAR = 10_000  # the cost of a point from which a density is only ever read from a table
TOLERANCE = 1e-5  # in a log density. A covariate whose offset is 1e9 times its spread costs 1e-7
_TRACED_TOLERANCE = 1e-2  # compiled code cannot raise, and a sampler is better served by this error than by NaN
_SAFE_CHANGE = 1e-9  # a relative error in the rows, from a probability's lost digits, that needs no second look


class Fisher:
    """Of one observation. NaN marks a point where the model's density cannot be integrated."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.link = geometry, geometry.link
        self.size = len(self.link.space)
        self.traceable = not (geometry.laws or geometry.joints)
        self.cost = 1 if self.traceable else 100 * max(len(geometry.laws), 1)  # of a point, roughly
        self._weighted = any(group.has_tails for group in geometry.closed)
        self.may_lose_digits = any(group.may_lose_digits for group in geometry.closed)

    def _traced_roots(self, theta: Value) -> tuple[Root, Root]:
        return closed_roots(self.link, self.geometry.closed, theta)

    def _batched(self, function: Any) -> Batched:
        return Batched(function, self.link.width * self.size / 4)

    @cached_property
    def _closed_roots(self) -> Batched:
        def packed(theta: Value) -> Value:
            likely, possible = self._traced_roots(theta)
            parts = [likely.rows.T]  # as the Jacobian lies in memory: XLA is slow to transpose it
            if self.may_lose_digits:
                parts.append(possible.rows.T)
            if self._weighted:
                parts.append(likely.log_weights)
            return jnp.vstack(parts)

        return self._batched(packed)

    def _root_pair(self, theta: Array) -> tuple[Root, Root]:
        """The root at each point; and as it could be instead, if probabilities have lost digits."""
        numerical = [] if self.traceable else [Root(self._numerical_roots(theta))]
        if not self.geometry.closed:
            return numerical[0], numerical[0]
        packed = self._closed_roots(theta).mT
        likely = Root(packed[..., : self.size], packed[..., -1] if self._weighted else None)
        possible = likely._replace(rows=packed[..., self.size : 2 * self.size]) if self.may_lose_digits else likely
        return Root.stacked([*numerical, likely]), Root.stacked([*numerical, possible])

    def root(self, theta: Array) -> Root:
        """With its rows' weights apart, unless some rows were integrated numerically."""
        return self._root_pair(theta)[0] if self.traceable else Root(self.roots(theta))

    def roots(self, theta: Array) -> Array:
        """(points, rows, parameters)."""
        return self._root_pair(theta)[0].dense()

    def _numerical_roots(self, theta: Array) -> Array:
        states, usable = self.link.try_states(theta)
        matrices = np.full((len(theta), self.size, self.size), np.nan)
        good = np.flatnonzero(usable)
        for part in blocks(len(good), 400 * self.size**2, 2**22):
            chosen = states[good[part]]
            matrices[good[part]] = sum(_law_fisher(law, chosen) for law in self.geometry.laws) + sum(
                joint.fisher(theta[good[part]]) for joint in self.geometry.joints.values()
            )
        return matrix_roots(matrices)

    @cached_property
    def _quick_log_scales(self) -> Batched:
        """The log scales; then 1 where rounding surely has not moved them."""

        def packed(theta: Value) -> Value:
            likely, possible = self._traced_roots(theta)
            scales, sure = likely.quick_log_scales()
            if self.may_lose_digits:
                sure &= jnp.allclose(possible.rows, likely.rows, rtol=_SAFE_CHANGE, atol=0)
            return jnp.append(scales, sure)

        return self._batched(packed)

    def is_clearly_regular(self, theta: Array) -> bool:
        """Whether the matrix is far from singular at one of these points. It costs no compilation of its own."""
        if not self.traceable or self.size > UNROLLED:
            return False
        quick = self._quick_log_scales(theta)
        return bool((np.isfinite(quick).all(1) & (quick[:, -1] == 1)).any())

    def _in_blocks(self, indices: Array) -> Iterator[Array]:
        return (indices[part] for part in blocks(len(indices), self.link.width * self.size, 2**20))

    def traced_log_scales(self, theta: Value) -> Value:
        return self._traced_roots(theta)[0].log_scales()

    @np.errstate(all="ignore")
    def log_scales(self, theta: Array) -> Array:
        """½ log of each parameter's information when the later ones are unknown. They sum to ½ log det I."""
        if not self.traceable:
            return self.root(theta).log_scales()
        quick = self._quick_log_scales(theta)
        scales = quick[:, :-1]
        for chosen in self._in_blocks(np.flatnonzero(quick[:, -1] == 0)) if self._weighted else ():
            scales[chosen] = self.root(theta[chosen]).log_scales()
        return scales

    @np.errstate(all="ignore")
    def log_volume(self, theta: Array) -> Array:
        """½ log det I."""
        if not self.traceable:
            return self.root(theta).log_volume()
        volumes, sure = self._quick_log_volume(theta)
        for chosen in self._in_blocks(np.flatnonzero(~sure)) if self._weighted else ():
            volumes[chosen] = eliminated(self.root(theta[chosen]))
        return volumes

    @np.errstate(all="ignore")
    def _quick_log_volume(self, theta: Array) -> tuple[Array, Array]:
        """½ log det I without elimination, and where it is sure to be right."""
        if self.size <= UNROLLED or not self._weighted or self.may_lose_digits:
            quick = self._quick_log_scales(theta)
            return quick[:, :-1].sum(1), quick[:, -1] == 1
        volumes = np.empty(len(theta))
        sure = np.empty(len(theta), dtype=bool)
        for chosen in self._in_blocks(np.arange(len(theta))):
            root = self.root(theta[chosen])
            volumes[chosen], sure[chosen] = heaviest_rows_volume(root)
            left = ~sure[chosen]
            scales, sure[chosen[left]] = Root(root.rows[left], root.full_weights()[left]).quick_log_scales()
            volumes[chosen[left]] = scales.sum(1)
        return volumes, sure

    def traced_log_volume(self, theta: Value) -> Value:
        """½ log det I at one point, or NaN where rounding has lost it."""
        likely, possible = self._traced_roots(theta)
        volume = likely.log_volume()
        if not self._can_go_wrong:
            return volume
        other = jax.lax.stop_gradient(possible).jittered(0).log_volume()
        return jnp.where(jnp.isfinite(volume) & (jnp.abs(other - volume) > _TRACED_TOLERANCE), jnp.nan, volume)

    @property
    def _can_go_wrong(self) -> bool:
        return self.size > 1 or self.may_lose_digits

    def verify(self, theta: Array, masses: Array | None = None) -> None:
        """Refuse points at which rounding has spoilt the determinant.

        Args:
            theta: a row for each point.
            masses: the probability that each point stands for, if only the mean error matters.
        """
        if not self._can_go_wrong or self.cost >= DEAR or not len(theta):
            return
        doubtful = np.flatnonzero(~self._quick_log_volume(theta)[1]) if self.traceable else np.arange(len(theta))
        errors = np.zeros((2, len(theta)))
        for chosen in self._in_blocks(doubtful):
            errors[:, chosen] = self._errors(theta[chosen])
        shares = errors if masses is None else errors.clip(max=1) * masses
        of_digits, of_determinant = shares.max(1) if masses is None else shares.sum(1)
        if of_determinant > TOLERANCE:
            raise nearly_singular("the determinant", self.link.space.describe(theta[shares[1].argmax()]))
        if of_digits > TOLERANCE:
            raise lost_digits("the Fisher information", self.link.space.describe(theta[shares[0].argmax()]))

    def verify_entries(self, theta: Array) -> None:
        """Refuse a point, given as one row, at which a probability's lost digits spoil the matrix itself."""
        if self.may_lose_digits and self.cost < DEAR:
            likely, possible = (np.square(root.dense()).sum(1) for root in self._root_pair(theta))
            if not np.allclose(possible, likely, rtol=TOLERANCE, atol=0):
                raise lost_digits("the Fisher information", self.link.space.describe(theta[0]))

    def _errors(self, theta: Array) -> Array:
        """How far ½ log det I may be off at each point: by a probability's lost digits, and by cancellation."""
        likely, possible = self._root_pair(theta)
        with np.errstate(all="ignore"):
            volume = self.log_volume(theta) if self.traceable else likely.log_volume()
            of_digits = np.abs(possible.log_volume() - likely.log_volume())
            if self.traceable:
                others = np.array([eliminated(likely.jittered(seed)) for seed in range(2)])
                cancelled = np.where(np.isneginf(others), np.inf, np.abs(others - volume)).max(0)
            else:
                cancelled = _squaring_error(likely.dense())
        nil = np.flatnonzero(np.isneginf(volume))
        cancelled[nil[is_plainly_singular(likely.rows[nil])]] = 0
        return np.nan_to_num([of_digits, cancelled], nan=0, posinf=np.inf)


def nearly_singular(what: str, where: str) -> InputError:
    """The error for ``what``, of a Fisher matrix that has too few digits at the point ``where``."""
    return InputError(
        f"the Fisher matrix is so nearly singular at {where} that rounding has spoilt {what}: some combination of "
        "the parameters hardly changes the data. Use fewer parameters, or subtract its mean from a covariate that "
        "lies far from 0",
        "likelihood",
    )


def _squaring_error(roots: Array) -> Array:
    """The error in ½ log det I where I itself was rounded: ε / σ², for the least singular value σ of its root."""
    finite = np.isfinite(roots).all((1, 2)) & np.all(roots.any(1), axis=1)
    columns = roots[finite] / np.abs(roots[finite]).max(1, keepdims=True)
    errors = np.zeros(len(roots))
    errors[finite] = np.finfo(float).eps / np.linalg.svd(columns, compute_uv=False)[:, -1] ** 2
    return errors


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
