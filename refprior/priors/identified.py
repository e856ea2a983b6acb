"""Telling a model that is not identifiable from one whose Fisher matrix has only lost its digits."""

from collections.abc import Callable

import numpy as np

from refprior.arrays import Array
from refprior.errors import NotApplicableError
from refprior.fisher.information import Fisher, nearly_singular
from refprior.model.space import Space

# Singular values of a root with columns of length 1. Below these they are rounding: of the root's entries, or,
# for a Fisher matrix that was integrated numerically, of their squares.
_NOISE_OF_ROOT = 1e-13
_NOISE_OF_MATRIX = 3e-7
# The singular values of a sloppy model sink into the noise step by step, each some 10 to 100 times below the last.
# Those of a model that is not identifiable drop into it from at least this many times above.
_GAP = 1e4
_NAMED = 1e-6  # the least share of a direction that a message mentions


def spectrum(rows: Array) -> tuple[Array, Array]:
    """The singular values of roots once their columns have length 1, and the direction of the least one."""
    missing = max(rows.shape[2] - rows.shape[1], 0)
    rows = np.pad(rows, [(0, 0), (0, missing), (0, 0)])
    peaks = np.abs(rows).max(1) + 1e-300
    norms = peaks * np.maximum(np.linalg.norm(rows / peaks[:, None], axis=1), 1)
    _, values, vectors = np.linalg.svd(rows / norms[:, None], full_matrices=False)
    return values, vectors[:, -1] / norms


def _is_sloppy(values: Array, noise: float) -> bool:
    """Whether singular values, a row for each point, reach the noise without a gap wherever the most lie above it."""
    ranks = (values > noise).sum(1)
    rank = ranks.max()
    return bool(rank > 1 and values[ranks == rank, rank - 1].max() < _GAP * noise)


def require_identified(fisher: Fisher, space: Space, extra: Callable[[], Array | None] = lambda: None) -> None:
    """Refuse a model that leaves its family's domain, or whose Fisher matrix is singular at every point tried.

    Args:
        fisher: of the model.
        space: the unknown parameters.
        extra: finds the points to try, in place of typical ones, if the first few fail.
    """
    if len(fisher.link.space) == len(space):
        reach = np.array([axis.reach(3, 30) for axis in space.axes]).T
        fisher.link.try_states(space.from_line(np.clip(space.typical(512, 1) ** 3 * 40, *reach))[0])
    if fisher.is_clearly_regular(space.from_line(space.typical(6))[0]):
        return
    noise = _NOISE_OF_ROOT if fisher.traceable else _NOISE_OF_MATRIX
    for count, spread in ((6, 1.5), (max(2000 // fisher.cost, 6), 6)):
        theta = space.from_line(space.typical(count, spread))[0]
        theta = theta if count == 6 or (given := extra()) is None else given
        rows = fisher.root(theta).rows  # weights change no rank
        finite = np.isfinite(rows).all((1, 2))
        values, directions = spectrum(rows[finite])
        if (values[:, -1] > noise).any():
            return
    if not finite.any():
        raise NotApplicableError("the Fisher information is infinite or undefined at every point tried", "likelihood")
    best = values[:, max(len(space) - 2, 0)].argmax()
    where = space.describe(theta[finite][best])
    direction = directions[best] / directions[best, np.abs(directions[best]).argmax()]
    steps = dict(zip(space.names, direction, strict=True))
    moved = {name: step for name, step in steps.items() if abs(step) > _NAMED}
    # A column that is not 0 can only be matched by a far larger one, as an intercept's is by a covariate's offset.
    offset = len(moved) == 1 and rows[finite][best].any(0).all()
    if rows.shape[1] >= len(space) and (offset or _is_sloppy(values, noise)):
        raise nearly_singular("its determinant, as at every other point tried", where)
    moves = ", ".join(f"{name} by {step:+.3g}" for name, step in moved.items())
    raise NotApplicableError(
        f"the model is not identifiable: its Fisher matrix is singular. At {where} the data "
        f"say nothing of the direction that changes {moves}. Fix a parameter, or combine them",
        "likelihood",
    )
