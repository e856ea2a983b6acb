"""Turning a matrix into a channel: the checks, and the choice of where it lives."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, blocks
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.channel.streamed import within_memory
from refprior.errors import InputError

ROW_SUM_TOLERANCE = 1e-6  # passes rows that were normalised in float32
_DEVICE_ENTRIES = 2**20  # below this a device's latency costs more than it saves


def on_devices(matrix: Array, budget: float = np.inf) -> Channel | None:
    """The matrix on JAX's devices, if it is large and there is a GPU or more than one device.

    Args:
        matrix: a stochastic matrix.
        budget: the bytes that one process's share of it may take.
    """
    # Importing JAX takes a second, and without it or a plugin there can be no device to find.
    if matrix.size < _DEVICE_ENTRIES or not ("jax" in sys.modules or find_spec("jax_plugins")):
        return None
    from refprior.channel import device

    return device.OnDevice.of(matrix) if device.has_devices(matrix.size, budget) else None


def as_matrix(matrix: Any) -> Array:
    """An array of two dimensions, uncopied if it is one already."""
    checks.require_unmasked("matrix", matrix)
    try:
        array = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    except ValueError:
        raise InputError("the matrix's rows differ in length", "matrix") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"the matrix must hold real numbers, not {array.dtype.name} values", "matrix")
    if array.ndim != 2 or not array.size:
        raise InputError(f"the matrix must have rows and columns, but its shape is {array.shape}", "matrix")
    return array


def checked_row_sums(
    matrix: Array,
    slack: Array | float = ROW_SUM_TOLERANCE,
    name: Callable[[int], str] = "row {}".format,
    first: int = 0,
) -> Array:
    """The row sums of a stochastic matrix, or an error. Messages ``name`` rows, and count columns from ``first``."""
    sums = np.empty(len(matrix))
    for rows in blocks(*matrix.shape):
        block = matrix[rows]
        sums[rows] = block.sum(1, dtype=float)
        if not (block.min() >= 0 and np.isfinite(sums[rows]).all()):
            row, column = np.argwhere(~((block >= 0) & (block < 1e300)))[0]
            value = "NaN" if np.isnan(block[row, column]) else block[row, column]
            place = f"{name(rows.start + row)}, column {column + first}"
            raise InputError(f"the matrix has {value} at {place}: entries must be probabilities", "matrix")
    off = (np.abs(sums - 1) > slack) | (sums == 0)
    if off.any():
        if np.allclose(matrix.sum(0, dtype=float), 1, rtol=0, atol=max(np.max(slack), 1e-3)):
            raise InputError(
                "the matrix's columns sum to 1 but its rows do not: transpose it, to have a row for each input",
                "matrix",
            )
        row = int(off.argmax())
        raise InputError(f"each row must sum to 1, but {name(row)} sums to {sums[row]:.9g}", "matrix")
    return sums


def matrix_channel(matrix: Array, budget: float) -> Channel:
    sums = checked_row_sums(matrix)
    if placed := on_devices(matrix, budget):
        return placed

    def build(rows: Array) -> Channel:
        chosen = matrix if len(rows) == len(matrix) else matrix[rows]
        contiguous = chosen.flags.c_contiguous or chosen.flags.f_contiguous
        return Dense.of(chosen.astype(float, copy=not contiguous), sums[rows])

    return within_memory(build, np.arange(len(matrix)), matrix.shape[1], matrix.shape[1], budget)
