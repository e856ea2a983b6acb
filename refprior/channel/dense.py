"""Channels that are stored whole: a plain matrix, or the row-wise product of two."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.channel.base import Channel, flushed
from refprior.channel.gram import DenseGram, Gram
from refprior.information import row_entropies

_LEAST_LOG = -300.0  # entries below this become 0: arithmetic is slow where products underflow


def normalised_rows(log_rows: Array) -> tuple[Array, Array]:
    """Rows that sum to 1, from their logarithms (which are overwritten), and their entropies."""
    rows = np.exp(np.maximum(log_rows, _LEAST_LOG, out=log_rows))
    rows -= np.exp(_LEAST_LOG)
    sums = rows.sum(1)
    rows *= 1 / sums[:, None]
    return rows, np.log(sums) - np.vecdot(rows, log_rows)


@dataclass(frozen=True, eq=False)
class Dense(Channel):
    """``matrix`` with each row multiplied by ``scale``, so that a user's array is never copied."""

    matrix: Value
    scale: Value
    entropies: Value

    @classmethod
    def of(cls, matrix: Array, sums: Array | None = None) -> "Dense":
        sums = matrix.sum(1) if sums is None else sums
        raw = np.concatenate([row_entropies(matrix[rows]) for rows in blocks(len(matrix), matrix.shape[1], 2**15)])
        return cls(matrix, 1 / sums, raw / sums + np.log(sums))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def mix(self, weights: Value) -> Value:
        return (weights * self.scale) @ self.matrix

    def expect(self, values: Value) -> Value:
        return ((self.matrix @ values).T * self.scale).T

    def restrict(self, rows: Array) -> Channel:
        return Dense(flushed(self.matrix[rows]), self.scale[rows], self.entropies[rows])

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        whole = not isinstance(columns, slice) and len(columns) == self.shape[1]
        return (self.matrix if whole else self.matrix[:, columns]) * self.scale[:, None]

    def gram(self, marginal: Array) -> Gram:
        factors = np.maximum(marginal, 1e-280) ** -0.5
        total: Any = None
        for part in blocks(self.shape[1], self.shape[0], 2**24):
            root = self.matrix[:, part] * factors[part]
            root *= self.scale[:, None]
            piece = flushed(root) @ root.T
            total = piece if total is None else np.add(total, piece, out=total)
        return DenseGram(total)

    def operator(self) -> Channel:
        return self


@dataclass(frozen=True, eq=False)
class Product(Channel):
    """Two independent observations: each row is the outer product of a row of ``left`` and one of ``right``.

    ``coarse`` holds, for each side, column weights that skip every other node of a quadrature rule.
    """

    left: Value
    right: Value
    entropies: Value
    coarse: tuple[Value, Value]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.left.shape[1] * self.right.shape[1]

    def mix(self, weights: Value) -> Value:
        return ((self.left.T * weights) @ self.right).ravel()

    def expect(self, values: Value) -> Value:
        if values.ndim == 2:
            return np.column_stack([self.expect(column) for column in np.ascontiguousarray(values.T)])
        return ((self.left @ values.reshape(self.left.shape[1], -1)) * self.right).sum(1)

    def restrict(self, rows: Array) -> Channel:
        return Product(self.left[rows], self.right[rows], self.entropies[rows], self.coarse)

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        indices = np.arange(self.shape[1])[columns] if isinstance(columns, slice) else columns
        first, second = np.divmod(indices, self.right.shape[1])
        return self.left.take(first, axis=1) * self.right.take(second, axis=1)

    def curvature_columns(self) -> tuple[Array, Array]:
        weights = np.outer(*self.coarse).ravel()
        reach = self.mix(np.ones(len(self.left))) * weights
        columns = np.flatnonzero(reach > 1e-6 * len(self.left) / len(reach))
        return columns, weights[columns]

    def operator(self) -> Channel:
        return self
