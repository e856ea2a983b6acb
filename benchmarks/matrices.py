"""The matrices that every solver is timed on."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(1, keepdims=True)


def binomial(n: int, rows: int) -> np.ndarray:
    p = np.sin(np.linspace(0, np.pi / 2, rows)) ** 2
    return _normalised(stats.binom.pmf(np.arange(n + 1), n, p[:, None]))


def gaussian(amplitude: float, rows: int, step: float = 0.25) -> np.ndarray:
    x = np.arange(-amplitude - 9, amplitude + 9 + step / 2, step)
    return _normalised(stats.norm.pdf(x - np.linspace(-amplitude, amplitude, rows)[:, None]))


def poisson(rate: float, rows: int) -> np.ndarray:
    counts = np.arange(int(rate + 9 * rate**0.5 + 10))
    return _normalised(stats.poisson.pmf(counts, np.linspace(0, rate, rows)[:, None]))


def dirichlet(concentration: float, rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.full(columns, concentration), rows)


def two_exponentials(steps: int = 60, sigma: float = 0.05) -> np.ndarray:
    """A normal about ((a + b) / 2, (a³ + b³) / 2) for 1 ≥ a ≥ b ≥ 0, with outcomes every σ / 2."""
    a, b = (np.linspace(0, 1, steps)[index] for index in np.tril_indices(steps))
    x = np.arange(-8 * sigma, 1 + 8 * sigma, sigma / 2)
    first, second = (stats.norm.pdf(x, mean[:, None], sigma) for mean in ((a + b) / 2, (a**3 + b**3) / 2))
    matrix = _normalised((first[:, :, None] * second[:, None, :]).reshape(len(a), -1))
    return _normalised(matrix[:, matrix.max(0) > 1e-13])


def trinomial(n: int, steps: int) -> np.ndarray:
    i, j = np.tril_indices(n + 1)
    a, b = np.tril_indices(steps + 1)
    probs = np.column_stack([steps - a, a - b, b]) / steps
    return _normalised(np.array([stats.multinomial.pmf(np.column_stack([n - i, i - j, j]), n, p) for p in probs]))


def shuffled(matrix: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.permutation(rng.permutation(matrix), axis=1)


def sparse_rows(size: int, entries: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    matrix = np.zeros((size, size))
    np.put_along_axis(matrix, rng.integers(size, size=(size, entries)), rng.random((size, entries)), axis=1)
    return _normalised(matrix)


MAIN: dict[str, Callable[[], np.ndarray]] = {
    "binomial n=10": partial(binomial, 10, 1001),
    "binomial n=100": partial(binomial, 100, 1001),
    "binomial n=1000": partial(binomial, 1000, 2001),
    "Gaussian ±10": partial(gaussian, 10, 1001),
    "Dirichlet(0.1)": partial(dirichlet, 0.1, 500, 500),
    "two exponentials": two_exponentials,
}
OTHERS: dict[str, Callable[[], np.ndarray]] = {
    "Poisson to 200": partial(poisson, 200, 1500),
    "binomial n=300, shuffled": lambda: shuffled(binomial(300, 800)),
    "trinomial n=15": partial(trinomial, 15, 50),
    "Dirichlet(1), tall": partial(dirichlet, 1, 5000, 40),
    "Dirichlet(0.5), wide": partial(dirichlet, 0.5, 100, 3000),
    "sparse rows": partial(sparse_rows, 800, 6),
    "Dirichlet(1), tiny": partial(dirichlet, 1, 8, 8),
}
