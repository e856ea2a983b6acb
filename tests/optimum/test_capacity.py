import numpy as np
import pytest
from numpy import log
from scipy import stats

import refprior as rp
from tests.helpers import SOLVERS, information_and_gap

KNOWN = [
    ([[0.75, 0.25], [0.25, 0.75]], log(2) - stats.entropy([1, 3]), [0.5, 0.5]),
    ([[1, 0], [0.5, 0.5]], log(5 / 4), [0.6, 0.4]),
    ([[1, 0], [0.5, 0.5], [0, 1]], log(2), [0.5, 0, 0.5]),
    ([[1, 0, 0], [1 / 3] * 3, [0, 0, 1]], log(55 / 27), np.array([26, 3, 26]) / 55),
    ([[1, 0], [1 - 1e-4, 1e-4]], 3.678911e-5, [0.632, 0.368]),
    ([[1, 5e-324], [0, 1]], log(2), [0.5, 0.5]),
    ([[1, 0, 0], [0.5, 0.5, 0]], log(5 / 4), [0.6, 0.4]),
    ([[0.3, 0.7]], 0, [1]),
    ([[0.3, 0.7]] * 3, 0, None),
]


@pytest.mark.parametrize(("matrix", "capacity", "weights"), KNOWN)
def test_known_matrices(matrix, capacity, weights):
    best = rp.capacity(matrix)
    assert best.information == pytest.approx(capacity, abs=1e-9)
    assert weights is None or best.weights == pytest.approx(weights, abs=5e-4)
    for solver in SOLVERS[1:]:
        other = rp.capacity(matrix, solver)
        assert other.information - 1e-11 <= capacity <= other.upper_bound + 1e-11


def random_matrix(rng):
    rows, columns = np.exp(rng.uniform(0.7, [6.5, 5])).astype(int)
    matrix = rng.gamma(rng.choice([0.03, 0.3, 1, 30]), size=(rows, columns)) * (rng.random((rows, columns)) > 0.3)
    matrix[np.arange(rows), rng.integers(columns, size=rows)] += 1e-3
    return matrix / matrix.sum(1, keepdims=True)


@pytest.mark.parametrize("seed", range(40))
def test_random_matrices(seed):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng)
    best = rp.capacity(matrix)
    assert (best.information, best.gap) == pytest.approx(information_and_gap(best.weights, matrix), abs=1e-13)
    assert best.gap <= 1e-9
    assert best.weights.sum() == pytest.approx(1, abs=1e-14)
    assert best.weights.min() >= 0
    assert best.weights.max() <= 1 - 1 / np.e + 1e-3
    for changed in (rng.permutation(rng.permutation(matrix), axis=1), np.vstack([matrix, matrix[:2]])):
        assert rp.capacity(changed).information == pytest.approx(best.information, abs=1e-9)


def test_single_precision_rows_are_renormalised_and_the_input_is_untouched():
    matrix = random_matrix(np.random.default_rng(1)).astype(np.float32)
    before, best = matrix.copy(), rp.capacity(matrix)
    exact = matrix / matrix.sum(1, keepdims=True, dtype=float)
    assert (best.information, best.gap) == pytest.approx(information_and_gap(best.weights, exact), abs=1e-13)
    assert (matrix == before).all()


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.6], [0.5, 0.5]], "row 0 sums to 1.1"),
        ([[1, 0.5], [0, 0.5]], "transpose"),
        ([[np.nan, 1], [0, 1]], "NaN at row 0, column 0"),
        ([[1, 0], [1.5, -0.5]], "-0.5 at row 1"),
        ([[1, 0], [1]], "differ in length"),
        ([0.5, 0.5], "rows and columns"),
        ([["a"]], "real numbers"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(ValueError, match=message):
        rp.capacity(matrix)
