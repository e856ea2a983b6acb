"""A dense channel on a GPU, or spread by columns over several devices or hosts.

Only vectors cross to the host. Every product, Gram matrix and factor stays on the devices, in float64.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from refprior.arrays import Array, Value
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.channel.gram import DenseGram, Gram, Solve
from refprior.information import row_entropies


def has_devices(entries: int, budget: float) -> bool:
    """Whether JAX has more than one plain CPU, and room there for the matrix and its working copies.

    Args:
        entries: the size of the matrix.
        budget: the bytes that one process's share of it may take.
    """
    if 8 * entries > budget * jax.process_count():
        return False
    if jax.default_backend() == "cpu":
        return jax.device_count() > 1
    room = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", np.inf)
    return 4 * 8 * entries <= room * jax.device_count()


def _sharding(*axes: str | None) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.devices()), ("outcomes",)), PartitionSpec(*axes))


@cache
def _compiled(function: Callable[..., Any], by_columns: bool) -> Callable[..., Any]:
    return jax.jit(function, out_shardings=_sharding(None, "outcomes") if by_columns else _sharding())


def _run(function: Callable[..., Any], *arguments: Value, by_columns: bool = False) -> Value:
    with jax.enable_x64(True):
        return _compiled(function, by_columns)(*arguments)


def _normalise(matrix: Value) -> Value:
    matrix = matrix.astype(float)
    return matrix / matrix.sum(1, keepdims=True)


def _take(matrix: Value, rows: Value) -> Value:
    return matrix[rows]


def _gram(matrix: Value, marginal: Value) -> Value:
    root = matrix * jnp.maximum(marginal, 1e-280) ** -0.5
    return root @ root.T


def _factor(gram: Value, diagonal: Value, ridge: Value) -> Value:
    return jnp.linalg.cholesky(gram + jnp.diag(diagonal + ridge * jnp.diag(gram)), symmetrize_input=False)


def _substitute(lower: Value, b: Value) -> Value:
    return jax.scipy.linalg.cho_solve((lower, True), b)


@dataclass(frozen=True, eq=False)
class OnDevice(Channel):
    """Columns of zeros pad the matrix to a multiple of the number of devices."""

    matrix: jax.Array
    entropies: Array
    outcomes: int
    granule = 512  # each new shape is compiled afresh

    @classmethod
    def of(cls, matrix: Array) -> "OnDevice":
        """Each process reads only its own columns, so ``matrix`` may be a memory map larger than one host."""
        rows, outcomes = matrix.shape
        width = -(-outcomes // jax.device_count())

        def shard(index: Any) -> Array:
            piece = np.asarray(matrix[index], dtype=float)
            return piece if piece.shape[1] == width else np.pad(piece, [(0, 0), (0, width - piece.shape[1])])

        with jax.enable_x64(True):
            raw = jax.make_array_from_callback((rows, width * jax.device_count()), _sharding(None, "outcomes"), shard)
        placed = _run(_normalise, raw, by_columns=True)
        return cls(placed, np.asarray(_run(row_entropies, placed)), outcomes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.entropies), self.outcomes

    def _padded(self, values: Array) -> Array:
        return np.pad(values, [(0, self.matrix.shape[1] - self.outcomes)] + [(0, 0)] * (values.ndim - 1))

    def mix(self, weights: Array) -> Array:
        return np.asarray(_run(jnp.matmul, weights, self.matrix))[: self.outcomes]

    def expect(self, values: Array) -> Array:
        return np.asarray(_run(jnp.matmul, self.matrix, self._padded(values)))

    def restrict(self, rows: Array) -> Channel:
        return OnDevice(_run(_take, self.matrix, rows, by_columns=True), self.entropies[rows], self.outcomes)

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        return np.asarray(_run(jnp.asarray, self.matrix))[:, : self.outcomes][:, columns]

    def gram(self, marginal: Array) -> Gram:
        return _DeviceGram(_run(_gram, self.matrix, self._padded(marginal)))

    def operator(self) -> Channel:
        return Dense(self.matrix, np.ones(len(self.entropies)), self.entropies)


@dataclass(frozen=True)
class _DeviceGram:
    matrix: jax.Array

    def factor(self, diagonal: Array, ridge: float) -> Solve:
        substitute = partial(_run, _substitute, _run(_factor, self.matrix, diagonal, ridge))
        if not np.isfinite(np.asarray(substitute(diagonal))).all():
            raise np.linalg.LinAlgError
        return lambda b: np.asarray(substitute(b))

    def overlaps(self, least: float) -> tuple[Array, Array, Array]:
        return DenseGram(np.asarray(self.matrix)).overlaps(least)
