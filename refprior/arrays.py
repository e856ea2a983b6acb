"""Types and helpers for code that runs on NumPy and JAX arrays alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Value = Any  # a number, a NumPy array, a JAX array or a tracer

TINY = 1e-300  # stands in for 0 under a logarithm


def namespace(*values: Value) -> Any:
    """Return ``jax.numpy`` if any of the values belongs to JAX, else ``numpy``."""
    for value in values:
        if not isinstance(value, np.ndarray | np.generic | float | int):
            import jax.numpy as jnp

            return jnp
    return np


def blocks(count: int, width: float, entries: int = 2**17) -> Iterator[slice]:
    """Cut ``count`` rows of ``width`` numbers into slices of about ``entries`` numbers."""
    step = max(1, int(entries // max(width, 1)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def product(axes: list[Array]) -> Array:
    """Every combination of the axes' values, a row each, the last axis varying fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def evenly(values: Array, most: int) -> Array:
    """At most ``most`` of the rows, evenly spread, the first and last among them."""
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).round().astype(int)]
