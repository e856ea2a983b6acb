"""Mutual information, and the entropy and divergences of arrays of masses. All in nats."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from refprior import checks
from refprior.arrays import Array, Value, namespace
from refprior.errors import InputError

__all__ = ["entropy", "hellinger", "jeffreys_divergence", "jensen_shannon", "kl", "mutual_information"]

_SUM_TOLERANCE = 1e-5  # passes a long sum in float32, and moves the information by about as much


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
    gradient are finite at exact zeros.

    Args:
        weights: masses that sum to 1.
        matrix: a row of such masses for each weight. Of an argument that JAX is tracing, only the shape is checked.

    >>> round(float(mutual_information([0.5, 0.5], [[1, 0], [0, 1]])), 4)
    0.6931
    """
    import jax

    weights = _real_or_traced("weights", weights)
    matrix = _real_or_traced("matrix", matrix)
    if matrix.ndim != 2 or weights.shape != matrix.shape[:1] or not matrix.size:
        raise InputError(f"weights of shape {weights.shape} do not match the rows of a {matrix.shape} matrix")
    with jax.default_matmul_precision("highest"):
        information, sound = _compiled_information()(weights, matrix)
    if isinstance(sound, jax.core.Tracer) or not sound:
        for name, masses in {"weights": weights, "matrix": matrix}.items():
            if not isinstance(masses, jax.core.Tracer):
                _require_distributions(name, np.asarray(masses))
    return information


def _real_or_traced(name: str, value: Any) -> Value:
    """An array of real numbers. One that is JAX's stays where it is."""
    import jax

    checks.require_unmasked(name, value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.asarray(value)
    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value)):
        return checks.real_array(name, value)
    array = value if isinstance(value, jax.Array) else jax.numpy.asarray(value)
    if array.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name} values", name)
    return array


@cache
def _compiled_information() -> Callable[[Value, Value], tuple[Value, Value]]:
    """The information, and whether its arguments are sound: one pass on the device, where a check in NumPy is two."""
    import jax

    def information(weights: Value, matrix: Value) -> tuple[Value, Value]:
        weights, matrix = 1.0 * weights, 1.0 * matrix
        sound = _are_distributions(weights).all() & _are_distributions(matrix).all()
        return row_entropies(weights @ matrix) - weights @ row_entropies(matrix), sound

    return jax.jit(information)


def _are_distributions(masses: Value) -> Value:
    """For each row, whether it has no negative mass and sums to 1."""
    import jax.numpy as jnp

    xp = namespace(masses)
    rounding = float(jnp.finfo(masses.dtype).eps) if jnp.issubdtype(masses.dtype, jnp.floating) else 0.0
    sums = xp.where(masses < 0, xp.nan, masses).sum(-1)
    return abs(sums - 1) <= max(_SUM_TOLERANCE, 2 * rounding)


def _require_distributions(name: str, masses: Array) -> None:
    sound = np.atleast_1d(_are_distributions(masses))
    if sound.all():
        return
    index = int(sound.argmin())
    row = np.atleast_2d(masses)[index].astype(float)
    which = f"row {index} of the matrix" if masses.ndim == 2 else "the weights"
    if not (row >= 0).all():
        raise InputError(f"{which} must be probabilities, but one is {row[~(row >= 0)][0]:g}", name)
    hint = ". For a table of counts, divide each row by its sum, and pass the rows' shares as the weights"
    raise InputError(f"{which} must sum to 1, not {row.sum():.8g}{hint if masses.ndim == 2 else ''}", name)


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
