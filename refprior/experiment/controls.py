"""Control variates: rows of sampled weights whose true sums are known to be 1 (Owen and Zhou, 2000)."""

import numpy as np

from refprior.arrays import Array
from refprior.channel.gram import DenseGram

_RIDGE = 1e-9  # neighbouring rows are collinear to rounding, so their Gram matrix is raised by this share


def halves(part: slice) -> tuple[slice, slice]:
    """Within a block of data sets, those whose index in the whole sample is even, and those whose index is odd."""
    return slice(part.start % 2, None, 2), slice(1 - part.start % 2, None, 2)


class Controls:
    """The Gram matrix of ``count`` rows, kept apart for each half of ``size`` data sets."""

    def __init__(self, count: int, size: int) -> None:
        self._grams = np.zeros((2, count, count))
        self._ridge = np.full(count, _RIDGE / size)

    def add(self, part: slice, rows: Array) -> None:
        """Take in a block of (data sets, rows)."""
        for gram, half in zip(self._grams, halves(part), strict=True):
            own = rows[half]
            gram += own.T @ own

    def _solve(self, gram: Array, moments: Array) -> Array:
        solve = DenseGram(gram).factor(self._ridge, _RIDGE)
        return np.array([solve(moment) for moment in moments])

    def slopes(self, moments: Array) -> Array:
        """The least-squares fit of each integrand, from its products with the rows, of shape (integrands, rows)."""
        return self._solve(self._grams.sum(0), moments)

    def unexplained(self, moments: Array, squares: Array) -> Array:
        """For each integrand, the sum of squares that is left where each half is fitted by the other's slopes.

        A fit judged on its own data sets would pass through each rare one, and leave nothing of it.

        Args:
            moments: The products of the integrands with the rows, of shape (halves, integrands, rows).
            squares: The sum of squares of each integrand.
        """
        left = squares.copy()
        for half, other in ((0, 1), (1, 0)):
            slopes = self._solve(self._grams[other], moments[other])
            left += np.vecdot(slopes, slopes @ self._grams[half] - 2 * moments[half])
        return np.maximum(left, 0)
