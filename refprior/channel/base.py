"""What a solver may ask of a likelihood matrix, without learning how it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.linalg import blas

from refprior.arrays import Array, Value, blocks
from refprior.information import floored_log

Solve = Callable[[Array], Array]


class Gram(Protocol):
    """W diag(1/q) Wᵀ: minus the Hessian of the information."""

    def factor(self, diagonal: Array, ridge: float) -> Solve:
        """Solve with ``diagonal`` added and the own diagonal raised by the fraction ``ridge``.

        Raises ``numpy.linalg.LinAlgError`` where rounding has cost the sum its definiteness.
        """

    def overlaps(self, least: float) -> tuple[Array, Array, Array]:
        """The pairs i < j of rows whose correlation is above ``least``, and that correlation."""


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


@dataclass(frozen=True)
class DenseGram:
    matrix: Array

    def factor(self, diagonal: Array, ridge: float) -> Solve:
        own = self.matrix.reshape(-1)[:: len(diagonal) + 1]
        saved = own.copy()
        own += diagonal + ridge * saved
        try:
            # NumPy and SciPy each bring a pool of BLAS threads, and alternating between the two is several
            # times slower than either. So NumPy factors, and SciPy does only the unthreaded substitutions.
            upper = np.linalg.cholesky(self.matrix.T).T
        finally:
            own[:] = saved
        return lambda b: blas.dtrsv(upper, blas.dtrsv(upper, b, trans=1), overwrite_x=1)

    def overlaps(self, least: float) -> tuple[Array, Array, Array]:
        norms = np.sqrt(np.diag(self.matrix))
        correlation = np.triu(self.matrix / norms / norms[:, None], 1)
        first, second = np.nonzero(correlation > least)
        return first, second, correlation[first, second]
