"""A root A of the Fisher matrix, I = AᵀA, and the determinants that come from it.

Working on A keeps twice the digits that I would. Where data separate, A's rows differ by hundreds of orders of
magnitude, and the small ones still decide the determinant. Each row then has a log weight of its own, and Gaussian
elimination with complete pivoting (Peters and Wilkinson, 1970) leaves a well-conditioned factor to orthogonalise.
"""

from collections.abc import Callable, Sequence
from math import log
from typing import Any, NamedTuple

import jax
import numpy as np

from refprior.arrays import Array, Value, namespace

UNROLLED = 6  # columns; above this LAPACK, or a compiled loop, beats an unrolled one
_SAFE_MARGIN = log(1e-7)  # above it, rounding moves ½ log det I by about 1e-9 for each parameter at most
_CLEAR_OF_UNDERFLOW = -600  # the log of a length beside which what underflows is below rounding
_SAFE_INVERSE = 1e4  # ε times its square bounds the error of ``heaviest_rows_volume``
_JITTER = 2  # units in the last place: about the error of an entry that automatic differentiation gave
_NOISE = 16  # an entry that cancels to this many units in the last place of its terms has no digit left


class Root(NamedTuple):
    """A = exp(``log_weights``) × ``rows``, on NumPy or JAX arrays with any leading axes.

    Args:
        rows: (..., rows, parameters).
        log_weights: (..., rows), or None where all are 0.
    """

    rows: Value
    log_weights: Value | None = None

    @classmethod
    def stacked(cls, roots: Sequence["Root"]) -> "Root":
        """The root of the sum of their matrices."""
        if len(roots) == 1:
            return roots[0]
        xp = namespace(*(root.rows for root in roots))
        rows = xp.concatenate([root.rows for root in roots], axis=-2)
        if all(root.log_weights is None for root in roots):
            return cls(rows)
        return cls(rows, xp.concatenate([root.full_weights() for root in roots], axis=-1))

    def full_weights(self) -> Value:
        return namespace(self.rows).zeros(self.rows.shape[:-1]) if self.log_weights is None else self.log_weights

    def dense(self) -> Value:
        """A itself, in which the smallest rows underflow."""
        if self.log_weights is None:
            return self.rows
        xp = namespace(self.rows)
        return self.rows * xp.where(xp.isinf(self.rows), 1, xp.exp(self.log_weights)[..., None])

    def log_scales(self) -> Value:
        """The log length of each column, less its part along the later columns."""
        if self.log_weights is None:
            return _with_exact_zeros(self.rows)[0]
        xp = namespace(self.rows)
        size = self.rows.shape[-1]
        volumes = [eliminated(self._replace(rows=self.rows[..., k:])) for k in range(size)]
        later = [xp.where(xp.isinf(volume), 0, volume) for volume in volumes[1:]]
        return xp.stack([volume - rest for volume, rest in zip(volumes, [*later, 0], strict=True)], axis=-1)

    def log_volume(self) -> Value:
        """½ log det I."""
        return self.log_scales().sum(-1) if self.log_weights is None else eliminated(self)

    def quick_log_scales(self) -> tuple[Value, Value]:
        """The log scales of the rows as floats can hold them, and whether they are sure to be right."""
        if self.log_weights is None:
            scales, margin = _with_exact_zeros(self.rows)
            return scales, margin > _SAFE_MARGIN
        xp = namespace(self.rows)
        heaviest = self.log_weights.max(-1, keepdims=True)
        scales, margin = _orthogonalised(self.rows * xp.exp(self.log_weights - heaviest)[..., None])
        return scales + heaviest, (margin > _SAFE_MARGIN) & (scales > _CLEAR_OF_UNDERFLOW).all(-1)

    def jittered(self, seed: int) -> "Root":
        """With errors like those of rounding. How far they move a result shows how many digits it has."""
        xp = namespace(self.rows)
        steps = np.random.default_rng(seed).integers(-_JITTER, _JITTER + 1, self.rows.shape[-2:])
        return self._replace(rows=self.rows * (1 + steps * xp.finfo(self.rows.dtype).eps))


def _held(x: Value) -> Value:
    """For a factor that cancels out of the result, and so needs no derivative."""
    return x if namespace(x) is np else jax.lax.stop_gradient(x)


def _normalised(rows: Value) -> tuple[Value, Value]:
    """With 1 for the largest entry of each column, and the logs of what the columns were divided by."""
    xp = namespace(rows)
    peaks = _held(xp.abs(rows).max(-2, initial=0))
    peaks = xp.where(peaks > 0, peaks, 1)
    return rows / peaks[..., None, :], xp.log(peaks)


def _orthogonalised(rows: Value) -> tuple[Value, Value]:
    """The log scales of a root without weights, and its *margin*: the log of its volume with columns of length 1.

    The least singular value of that matrix is at least exp(margin - ½), so a margin near 0 rules out lost digits.
    """
    xp = namespace(rows)
    infinite = xp.isinf(rows).any((-2, -1))[..., None]
    rows, log_peaks = _normalised(rows)
    if rows.shape[-1] > UNROLLED:
        triangle = xp.linalg.qr(rows[..., ::-1], mode="r")
        logs = xp.log(xp.abs(xp.diagonal(triangle, 0, -2, -1)))[..., ::-1]
    else:
        logs = xp.log(_gram_schmidt(rows)) / 2
    margin = logs.sum(-1) - xp.log((rows * rows).sum(-2)).sum(-1) / 2
    return xp.where(infinite, xp.inf, logs + log_peaks), margin


def _with_exact_zeros(rows: Value) -> tuple[Value, Value]:
    """``_orthogonalised``, which leaves rounding in place of a length of 0, with that mended for repeated columns.

    A root with weights needs no such care, as a small margin sends it to elimination.
    """
    scales, margin = _orthogonalised(rows)
    if rows.shape[-1] > UNROLLED:
        return scales, margin
    xp = namespace(rows)
    repeats = _repeats_later(_normalised(rows)[0]) & (scales < xp.inf)
    return xp.where(repeats, -xp.inf, scales), xp.where(repeats.any(-1), -xp.inf, margin)


def _repeats_later(rows: Value) -> Value:
    """For each column, whether a later one equals it up to sign, as two equal decay rates make it."""
    first, second = rows[..., :, None], rows[..., None, :]
    equal = (first == second).all(-3) | (first == -second).all(-3)
    return (equal & ~np.tri(rows.shape[-1], dtype=bool)).any(-1)


def _gram_schmidt(rows: Value) -> Value:
    """The squared length of each column, less its part along the later columns."""
    xp = namespace(rows)
    columns = [rows[..., k] for k in range(rows.shape[-1])]
    squares = []
    while columns:
        last = columns.pop()
        square = (last * last).sum(-1, keepdims=True)
        divisor = xp.where(square > 0, square, 1)
        columns = [column - last * ((column * last).sum(-1, keepdims=True) / divisor) for column in columns]
        squares.append(square)
    return xp.concatenate(squares[::-1], axis=-1)


def heaviest_rows_volume(root: Root) -> tuple[Array, Array]:
    """The log volumes of a stack of roots with weights, at LAPACK's speed; and whether each is sure to be right.

    With B the heaviest rows, as many as there are columns, A = [1; C] B and det I = det(B)² det(1 + CᵀC). The
    weights can only shrink C, so this holds wherever B without its weights is well conditioned.
    """
    size = root.rows.shape[-1]
    order = np.argsort(-root.full_weights(), axis=1)
    points = np.arange(len(order))[:, None]
    weights = root.full_weights()[points, order]
    rows, log_peaks = _normalised(root.rows[points, order])
    log_determinants = np.linalg.slogdet(rows[:, :size]).logabsdet
    sure = np.isfinite(log_determinants)
    inverse = np.linalg.inv(np.where(sure[:, None, None], rows[:, :size], np.eye(size)))
    others = rows[:, size:] @ inverse
    lightest = weights[:, size - 1 : size]
    others *= np.exp(weights[:, size:] - lightest)[:, :, None]
    others *= np.exp(lightest - weights[:, :size])[:, None]
    sure &= np.maximum(np.linalg.norm(inverse, axis=(1, 2)), np.linalg.norm(others, axis=(1, 2))) < _SAFE_INVERSE
    rest = np.linalg.slogdet(np.eye(size) + others.mT @ others).logabsdet / 2
    return weights[:, :size].sum(1) + log_peaks.sum(1) + log_determinants + rest, sure


def eliminated(root: Root) -> Value:
    """The log volume of any root."""
    xp = namespace(root.rows)
    weights = root.full_weights()
    infinite = xp.isinf(root.rows)
    rows, log_peaks = _normalised(xp.where(infinite, 1, root.rows))
    start = (rows, _held(xp.abs(rows)))
    factor, log_pivots, pivot_weights = _repeated(
        lambda state: _pivot(state[0], state[1], weights), start, rows.shape[-1]
    )
    volume = _orthogonalised(xp.moveaxis(factor, 0, -1))[0].sum(-1)
    volume += (log_pivots + pivot_weights).sum(0) + log_peaks.sum(-1)
    return xp.where(infinite.any((-2, -1)), xp.inf, volume)


def _repeated(step: Callable[[Any], tuple[Any, Any]], state: Any, count: int) -> Any:
    """The results of ``count`` steps, each stacked along a new first axis."""
    xp = namespace(*state)
    if xp is not np and count > UNROLLED // 2:
        return jax.lax.scan(lambda state, _: step(state), state, length=count)[1]
    results = []
    for _ in range(count):
        state, result = step(state)
        results.append(result)
    return [xp.stack(parts) for parts in zip(*results, strict=True)]


def _pivot(rows: Value, sizes: Value, weights: Value) -> tuple[tuple[Value, Value], tuple[Value, Value, Value]]:
    """One step of elimination, on the entry that is largest once weighted.

    Args:
        rows: what is left to eliminate.
        sizes: for each entry, the size of the terms that it is the sum of.
        weights: the log weight of each row.

    Returns:
        The next ``rows`` and ``sizes``; then the factor's column, the log of the pivot and its row's log weight.
    """
    xp = namespace(rows)
    precision = xp.finfo(rows.dtype)
    noise = xp.abs(rows) <= _NOISE * precision.eps * sizes
    candidates = _held(xp.where(noise, 0, xp.abs(rows)))
    in_row = _largest(_held(weights) + xp.log(candidates.max(-1)))
    in_column = _largest(xp.where(in_row[..., None], candidates, 0).sum(-2))
    weight = xp.where(in_row, weights, 0).sum(-1, keepdims=True)
    # A heavy row that repeats earlier pivots' rows, as equal doses do, cancels exactly in truth. What rounding
    # leaves of it would drown the light rows.
    heavy = weights - weight > -log(precision.eps) / 4
    rows = xp.where(noise & heavy[..., None], 0, rows)
    column = xp.where(in_column[..., None, :], rows, 0).sum(-1)
    pivot = xp.where(in_row & candidates.any(-1), column, 0).sum(-1, keepdims=True)
    ratios = column / xp.where(pivot == 0, 1, pivot)
    update = ratios[..., None] * xp.where(in_row[..., None], rows, 0).sum(-2, keepdims=True)
    done = in_row[..., None] | in_column[..., None, :]
    state = xp.where(done, 0, rows - update), sizes + _held(xp.abs(update))
    factor = ratios * xp.exp(xp.where(heavy & (ratios == 0), 0, weights - weight))
    return state, (factor, xp.log(xp.abs(pivot[..., 0])), weight[..., 0])


def _largest(values: Value) -> Value:
    """True at one largest entry along the last axis."""
    xp = namespace(values)
    return xp.arange(values.shape[-1]) == values.argmax(-1)[..., None]


def is_plainly_singular(rows: Array) -> Array:
    """Whether the volume is exactly 0, with no cancellation to doubt: by entries that are 0, or by equal columns."""
    filled = rows != 0
    too_few = filled.any(-1).sum(-1) < rows.shape[-1]
    return too_few | ~filled.any(-2).all(-1) | _repeats_later(rows).any(-1)
