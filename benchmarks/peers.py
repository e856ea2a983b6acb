"""Other packages' routes to the capacity of a matrix, each at its default settings. All return the weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse, special


def prepared(matrix: np.ndarray) -> np.ndarray:
    """Without entries under 1e-16, which slow the peers down and cannot matter to them."""
    return np.where(matrix < 1e-16, 0, matrix)


def with_dit(matrix: np.ndarray) -> np.ndarray:
    from dit.algorithms.channelcapacity import channel_capacity

    return channel_capacity(matrix)[1]


def with_cvxpy(solver: str, matrix: np.ndarray) -> np.ndarray:
    import cvxpy as cp

    weights = cp.Variable(len(matrix), nonneg=True)
    information = cp.sum(cp.entr(sparse.csr_array(matrix.T) @ weights)) - special.entr(matrix).sum(1) @ weights
    cp.Problem(cp.Maximize(information), [cp.sum(weights) == 1]).solve(solver=solver)
    return weights.value


def with_qics(matrix: np.ndarray) -> np.ndarray:
    """Minimise t + H · p, with (t, 1, pW) in the entropy cone."""
    import qics

    rows, columns = matrix.shape
    cone = np.zeros((rows + 2 + columns, rows + 1))
    cone[:rows, :rows], cone[rows, rows], cone[rows + 2 :, :rows] = np.eye(rows), 1, matrix.T
    model = qics.Model(
        c=np.append(special.entr(matrix).sum(1), 1)[:, None],
        A=np.append(np.ones(rows), 0)[None],
        b=np.ones((1, 1)),
        G=-cone,
        h=np.eye(len(cone), 1, -rows - 1),
        cones=[qics.cones.NonNegOrthant(rows), qics.cones.ClassEntr(columns)],
    )
    return qics.Solver(model, verbose=0).solve()["x_opt"][:rows, 0]


PEERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "dit": with_dit,
    "Clarabel": partial(with_cvxpy, "CLARABEL"),
    "SCS": partial(with_cvxpy, "SCS"),
    "QICS": with_qics,
}
