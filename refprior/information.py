"""Mutual information, and the entropy and divergences of arrays of masses. All in nats."""

from typing import Any

import numpy as np
from scipy import special

from refprior import checks
from refprior.arrays import Array, Value, namespace
from refprior.errors import InputError

__all__ = ["entropy", "hellinger", "jeffreys_divergence", "jensen_shannon", "kl", "mutual_information"]


def floored_log(mass: Value) -> Value:
    """The logarithm, finite at 0 and with a finite gradient there, so that 0 log 0 = 0."""
    xp = namespace(mass)
    return xp.log(xp.maximum(mass, xp.finfo(mass.dtype).tiny ** 0.98))


def row_entropies(matrix: Value) -> Value:
    """The entropy of each row."""
    return -namespace(matrix).vecdot(matrix, floored_log(matrix))


def mutual_information(weights: Value, matrix: Value) -> Any:
    """I(Θ;T) = H(pW) - Σ p H(W_θ) for the prior p and the likelihood W, a row for each θ.

    Pure JAX, in the caller's precision: it works under ``jit``, ``grad`` and ``vmap``, and its value and
    gradient are finite at exact zeros. Only shapes are checked.

    >>> round(float(mutual_information([0.5, 0.5], [[1, 0], [0, 1]])), 4)
    0.6931
    """
    import jax
    import jax.numpy as jnp

    weights, matrix = jnp.asarray(weights), jnp.asarray(matrix)
    if matrix.ndim != 2 or weights.shape != matrix.shape[:1]:
        raise InputError(f"weights of shape {weights.shape} do not match the rows of a {matrix.shape} matrix")
    with jax.default_matmul_precision("highest"):
        return jax.jit(_objective)(weights, matrix)


def _objective(weights: Value, matrix: Value) -> Value:
    weights, matrix = 1.0 * weights, 1.0 * matrix
    return row_entropies(weights @ matrix) - weights @ row_entropies(matrix)


def _masses(**arrays: Any) -> list[Array]:
    checked = [checks.real_array(name, value) for name, value in arrays.items()]
    for name, mass in zip(arrays, checked, strict=True):
        if mass.shape != checked[0].shape:
            raise InputError(f"p and q must have one shape, not {checked[0].shape} and {mass.shape}", name)
        if not (mass >= 0).all():
            raise InputError(f"{name} must hold masses, but it has {mass[~(mass >= 0)][0]}", name)
        if not abs(mass.sum() - 1) <= 1e-6:
            raise InputError(f"{name} must sum to 1, not {mass.sum():.8g}", name)
    return [mass / mass.sum() for mass in checked]


def entropy(p: Any) -> float:
    """-Σ p log p."""
    return float(special.entr(*_masses(p=p)).sum())


def kl(p: Any, q: Any) -> float:
    """The Kullback-Leibler divergence Σ p log(p / q); infinite where q misses some of p."""
    p, q = _masses(p=p, q=q)
    # Adding q - p to each term leaves the sum alone and spares near neighbours the cancellation.
    return float(np.maximum(special.rel_entr(p, q) + (q - p), 0).sum())


def jeffreys_divergence(p: Any, q: Any) -> float:
    """The mean of KL(p‖q) and KL(q‖p)."""
    return (kl(p, q) + kl(q, p)) / 2


def jensen_shannon(p: Any, q: Any) -> float:
    """The Jensen-Shannon divergence: the mean KL to the midpoint (SciPy returns its root)."""
    p, q = _masses(p=p, q=q)
    return (kl(p, (p + q) / 2) + kl(q, (p + q) / 2)) / 2


def hellinger(p: Any, q: Any) -> float:
    """The Hellinger distance √(1 - Σ √(pq))."""
    p, q = _masses(p=p, q=q)
    return float(np.linalg.norm(np.sqrt(p) - np.sqrt(q)) / np.sqrt(2))
