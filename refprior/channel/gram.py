"""Gram matrices W diag(1/q) Wᵀ, which are minus the Hessian of the information, and their factors."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
from scipy.linalg import blas, lapack
from threadpoolctl import ThreadpoolController

from refprior.arrays import Array

Solve = Callable[[Array], Array]


class Gram(Protocol):
    def factor(self, diagonal: Array, ridge: float) -> Solve:
        """Solve with ``diagonal`` added and the own diagonal raised by the fraction ``ridge``.

        The result holds until the next call. Raises ``LinAlgError`` where rounding has cost the sum its definiteness.
        """

    def overlaps(self, least: float) -> tuple[Array, Array, Array]:
        """The pairs i ≠ j of rows whose correlation is above ``least``, each once, and that correlation."""


@cache
def _scipy_blas() -> ThreadpoolController:
    pools = ThreadpoolController()
    paths = [pool.filepath for pool in pools.lib_controllers]
    return pools.select(filepath=[p for p in paths if "scipy.libs" in p or "scipy/.dylibs" in p])


def _one_thread(size: int) -> AbstractContextManager[Any]:
    """NumPy's and SciPy's wheels each bring a pool of BLAS threads. The idle pool spins, so that alternating
    between the two is several times slower than either: NumPy gets the threads, and SciPy runs on one.
    """
    return _scipy_blas().limit(limits=1) if size > 60 else nullcontext()


def _checked(factor: Array, info: int) -> Array:
    if info:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return factor


@dataclass(frozen=True)
class DenseGram:
    matrix: Array

    @cached_property
    def _workspace(self) -> Array:
        return np.empty_like(self.matrix)

    def factor(self, diagonal: Array, ridge: float) -> Solve:
        size, raised = len(diagonal), self._workspace
        raised[:] = self.matrix
        own = raised.reshape(-1)[:: size + 1]
        own += diagonal + ridge * own
        if size > 2000:
            lower, root = 0, np.linalg.cholesky(raised.T).T
        else:
            with _one_thread(size):
                lower, root = 1, _checked(*lapack.dpotrf(raised.T, lower=1, clean=0, overwrite_a=1))
        return lambda b: blas.dtrsv(root, blas.dtrsv(root, b, lower=lower, trans=1 - lower), lower=lower, trans=lower)

    def overlaps(self, least: float) -> tuple[Array, Array, Array]:
        norms = np.sqrt(np.diag(self.matrix))
        correlation = np.triu(self.matrix / norms / norms[:, None], 1)
        first, second = np.nonzero(correlation > least)
        return first, second, correlation[first, second]


@dataclass(frozen=True)
class BandGram:
    """The correlations of each sorted row with itself and those after it, in strips of differing width.

    Rows crowd near the ends of a range, where the band is several times wider than in its long middle. So the
    middle is factored as a narrow band of its own, and joined to the two ends through their corners.
    """

    strips: list[Array]
    norms: Array
    order: Array

    @cached_property
    def _segments(self) -> list[Array]:
        """The band in up to three pieces, each longer than any is wide."""
        widths = np.array([strip.shape[1] for strip in self.strips])
        rows = np.cumsum([0] + [len(strip) for strip in self.strips])
        wide = np.flatnonzero(widths > 1.5 * np.median(widths))
        middle = len(widths) // 2
        first = max(wide[wide < middle].max(initial=0) + 1, rows.searchsorted(widths.max()))
        last = min(wide[wide >= middle].min(initial=len(widths)), rows.searchsorted(rows[-1] - widths.max()) - 1)
        cuts = (
            [0, first, last, len(widths)]
            if first < last and rows[last] - rows[first] > 4 * widths.max()
            else [0, len(widths)]
        )
        segments = []
        for start, stop in itertools.pairwise(cuts):
            # The fill from the piece before reaches as far as that piece's last rows do.
            reach = max([0] + [rows[k + 1] + widths[k] - 1 - rows[start] for k in range(start)])
            band = np.zeros((rows[stop] - rows[start], max(widths[start:stop].max(), reach)))
            for k in range(start, stop):
                band[rows[k] - rows[start] : rows[k + 1] - rows[start], : widths[k]] = self.strips[k]
            segments.append(band)
        return segments

    def factor(self, diagonal: Array, ridge: float) -> Solve:
        cuts = np.cumsum([len(band) for band in self._segments])[:-1]
        roots: list[Array] = []
        links: list[Array] = []  # the corner of the factor that joins each piece to the next
        with _one_thread(len(diagonal)):
            for band, extra in zip(self._segments, np.split(diagonal[self.order] / self.norms**2, cuts), strict=True):
                raised, width = band.copy(), band.shape[1]
                raised[:, 0] += extra + ridge
                if links:
                    i, j = np.triu_indices(min(links[-1].shape[1], width))
                    raised[i, j - i] -= (links[-1].T @ links[-1])[i, j]
                roots.append(_checked(*lapack.dpbtrf(raised.T, lower=1, overwrite_ab=1)))
                if len(roots) < len(self._segments):
                    i, j = np.tril_indices(width, -1)
                    corner = np.zeros((width, width))
                    corner[i, j] = band[len(band) - width + i, width - i + j]
                    links.append(lapack.dtbtrs(roots[-1][:, -width:], corner, uplo="L")[0])

        def solve(b: Array) -> Array:
            parts = np.split(b[self.order] / self.norms, cuts)
            for k, root in enumerate(roots):
                if k:
                    parts[k][: len(links[k - 1])] -= parts[k - 1][-len(links[k - 1]) :] @ links[k - 1]
                parts[k] = blas.dtbsv(len(root) - 1, root, parts[k], lower=1)
            for k, root in reversed(list(enumerate(roots))):
                if k < len(links):
                    parts[k][-len(links[k]) :] -= links[k] @ parts[k + 1][: len(links[k])]
                parts[k] = blas.dtbsv(len(root) - 1, root, parts[k], lower=1, trans=1)
            x = np.empty(len(b))
            x[self.order] = np.concatenate(parts) / self.norms
            return x

        return solve

    def overlaps(self, least: float) -> tuple[Array, Array, Array]:
        found, start = [], 0
        for band in self._segments:
            row, offset = np.nonzero(band[:, 1:] > least)
            found.append((self.order[start + row], self.order[start + row + offset + 1], band[row, offset + 1]))
            start += len(band)
        first, second, correlation = map(np.concatenate, zip(*found, strict=True))
        return first, second, correlation
