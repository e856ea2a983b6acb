"""What a solver may ask of a likelihood matrix, without learning how it is stored."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.channel.gram import DenseGram, Gram
from refprior.information import floored_log


class Channel(ABC):
    """A matrix W with a row for each parameter point and a column for each outcome."""

    entropies: Value  # of the rows
    whole = False  # whether Newton's method should take every row at once
    granule = 1  # subsets of rows come cheapest in multiples of this

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def mix(self, weights: Value) -> Value:
        """q = pW."""

    @abstractmethod
    def expect(self, values: Value) -> Value:
        """W v, for a vector or a matrix v."""

    @abstractmethod
    def restrict(self, rows: Array) -> "Channel": ...

    @abstractmethod
    def dense(self, columns: Array | slice = slice(None)) -> Array: ...

    def divergences(self, marginal: Value) -> Value:
        """D = KL(W_θ ‖ q) for each row."""
        return -self.entropies - self.expect(floored_log(marginal))

    def curvature_columns(self) -> tuple[Array, Array]:
        """Columns, and weights for them, that are enough to sum a Hessian over."""
        return np.arange(self.shape[1]), np.ones(self.shape[1])

    def gram(self, marginal: Array) -> Gram:
        columns, weights = self.curvature_columns()
        factors = np.sqrt(weights / np.maximum(marginal[columns], 1e-280))
        total: Any = 0
        for part in blocks(len(columns), self.shape[0], 2**22):
            root = flushed(self.dense(columns[part]) * factors[part])
            total = total + root @ root.T
        return DenseGram(total)

    def operator(self) -> "Channel | None":
        """The same channel as a tree of arrays that JAX can compile a loop over, if there is one."""
        return None


def flushed(array: Array) -> Array:
    """Zero the entries whose products would be subnormal, which many processors are slow at."""
    array[array < 1e-140] = 0
    return array
