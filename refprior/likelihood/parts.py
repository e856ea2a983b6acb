"""Where a density may keep a part that is too far and narrow for any grid to meet, read from its own formula.

Such a part is invisible in the sum, but not in its own term: the ``x - c`` in it changes sign there, and what is
exponentiated peaks there, and both show from any distance. These values inside the formula are its *clues*.
"""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from refprior.arrays import Array, Value
from refprior.tracing.graph import apply, walk

_PEAKING = {"exp", "max", "reduce_max"}  # an operand of these may be the log density of a part
_CROSSING = {"add", "sub"}  # a result of these may be the distance from a part
_COMPARING = {"lt", "le", "gt", "ge"}
_JOINING = {"log", "log1p", "select_n", "max"}  # a log density with none of these has a single part
_MOST_CLUES = 256  # each is evaluated in the search for every other
_LADDER = (np.arange(204) + 0.43) / 204  # across the support, in asinh y; off centre, as formulas are special at 0
_PEAKS = 2  # of each clue: x² - c² has two roots
_BRACKET = np.linspace(0, 1, 17)
_ZOOMS = 17  # each narrows a bracket eightfold, from a rung of the ladder to the spacing of floats


class _Traced(NamedTuple):
    value: Value
    varies: bool = False  # with x


def clues(log_density: Callable[[Value], Value], x: Value, shape: tuple[int, ...], element: Value) -> Value:
    """A vector of functions of the number x, each of which may peak at a part of the density.

    Args:
        log_density: of one component.
        x: where to evaluate them.
        shape: of the array of components that the formula works out on the way.
        element: the flat index of this component.
    """
    found: list[Value] = []
    operations: set[str] = set()

    def step(equation: JaxprEqn, operands: list[_Traced]) -> list[_Traced]:
        name = equation.primitive.name
        if name == "custom_jvp_call":
            return walk(equation.params["call_jaxpr"], operands, _Traced, step)
        results = apply(equation, [operand.value for operand in operands])
        varies = any(operand.varies for operand in operands)
        if varies:
            operations.add(name)
            found.extend(_clues_of(name, operands, results[0]))
        return [_Traced(result, varies) for result in results]

    walk(jax.make_jaxpr(log_density)(x), [_Traced(x, True)], _Traced, step)
    own = [_own_entries(clue, shape, element) for clue in found if not operations.isdisjoint(_JOINING)]
    return jnp.concatenate([jnp.zeros(0), *own])[:_MOST_CLUES]


def _clues_of(name: str, operands: list[_Traced], result: Value) -> list[Value]:
    if name in _PEAKING:
        return [operand.value for operand in operands if operand.varies]
    if name in _CROSSING:
        return [-jnp.abs(result)]
    if name in _COMPARING:
        return [-jnp.abs(operands[0].value - operands[1].value)]
    return []


def _own_entries(clue: Value, shape: tuple[int, ...], element: Value) -> Value:
    if clue.shape[: len(shape)] == shape:
        return clue.reshape(prod(shape), -1)[element]
    if clue.shape[-len(shape) :] == shape:
        return clue.reshape(-1, prod(shape))[:, element]
    return clue.ravel()


def peaks_of(clues_at: Callable[[Array, Array], Array], low: Array, high: Array) -> Array:
    """Where each density's clues peak, as (densities, places). A row with fewer places is filled with its ``low``.

    Args:
        clues_at: maps indices of densities, and y of shape (indices, k), to an array (indices, k, clues).
        low: the least y of each density.
        high: the greatest.
    """
    start, stop = np.arcsinh(low)[:, None], np.arcsinh(high)[:, None]
    ladder = np.sinh(start + (stop - start) * _LADDER)
    values = np.nan_to_num(clues_at(np.arange(len(low)), ladder), nan=-np.inf, neginf=-np.inf)
    middle = values[:, 1:-1]
    heights = np.where((middle > values[:, :-2]) & (middle >= values[:, 2:]), middle, -np.inf)
    highest = np.argsort(-heights, axis=1)[:, :_PEAKS]
    rows, rank, clue = np.nonzero(np.take_along_axis(heights, highest, axis=1) > -np.inf)
    rung = highest[rows, rank, clue]
    left, right = ladder[rows, rung], ladder[rows, rung + 2]
    searches = np.arange(len(rows))
    for _ in range(_ZOOMS if len(rows) else 0):
        y = left[:, None] + (right - left)[:, None] * _BRACKET
        best = np.nan_to_num(clues_at(rows, y)[searches, :, clue], nan=-np.inf).argmax(1)
        left = y[searches, np.maximum(best - 1, 0)]
        right = y[searches, np.minimum(best + 1, len(_BRACKET) - 1)]
    places = np.repeat(low[:, None], np.bincount(rows, minlength=1).max(), axis=1)
    places[rows, searches - rows.searchsorted(rows)] = (left + right) / 2
    return places
