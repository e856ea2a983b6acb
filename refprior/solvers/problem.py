"""The problem that a solver is given, what it reports, and the certificate that judges it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from refprior.arrays import Array, Value
from refprior.channel.base import Channel


@dataclass(frozen=True)
class Problem:
    """Maximise I(p) over priors on the channel's rows, with p · excess ≤ 0 if there is a cost."""

    channel: Channel
    excess: Array | None = None  # each row's cost minus the budget

    def restrict(self, rows: Array) -> "Problem":
        return Problem(self.channel.restrict(rows), None if self.excess is None else self.excess[rows])


class Certificate(NamedTuple):
    """For any q and any price ≥ 0, no feasible prior has more information than max (D - price · excess)."""

    information: float
    upper_bound: float
    price: float
    marginal: Array
    scores: Array  # D - price · excess, for each row

    @property
    def gap(self) -> float:
        return self.upper_bound - self.information


def certify(problem: Problem, weights: Array) -> Certificate:
    """The information of exactly these weights, and the lowest bound that their q gives."""
    marginal = problem.channel.mix(weights)
    scores = problem.channel.divergences(marginal)
    information, price = max(float(weights @ scores), 0.0), 0.0
    if problem.excess is not None:
        price = best_price(scores, problem.excess)
        scores = scores - price * problem.excess
    return Certificate(information, max(float(scores.max()), information), price, marginal, scores)


def best_price(scores: Array, excess: Array) -> float:
    """Minimise the upper envelope of the lines score - price · excess, by crossing a falling and a rising one."""
    dear, cheap = int(scores.argmax()), int(excess.argmin())
    price = 0.0
    for _ in range(100):
        if excess[dear] <= 0 or excess[cheap] > 0:
            break
        price = float((scores[dear] - scores[cheap]) / (excess[dear] - excess[cheap]))
        top = int((scores - price * excess).argmax())
        if top in (dear, cheap):
            break
        dear, cheap = (top, cheap) if excess[top] > 0 else (dear, top)
    return price


def affordable(weights: Array, excess: Array | None, margin: float = 0.0) -> Array:
    """The weights, tilted towards the cheap rows until over the fraction ``margin`` of what can be saved is."""
    if excess is None:
        return weights
    relative, most = excess - excess.min(), margin * excess.min()
    tilt, result = max((weights @ excess - most) / relative.max(), 1e-15) / relative.max(), weights
    while result @ excess >= most:
        result = (weights + 1e-200) / (1 + tilt * relative)
        result, tilt = result / result.sum(), 2 * tilt
    return result


class Point(NamedTuple):
    """What a first-order solver sees of its iterate."""

    weights: Value
    information: Value
    upper_bound: Value
    direction: Value  # the natural gradient, along the budget's boundary where that binds


class Progress(NamedTuple):
    """The weights after some steps, with the information and an upper bound at each of those steps."""

    weights: Array
    information: Array
    upper_bound: Array
    certificate: Certificate | None = None  # of these weights, if the solver has had to work it out

    @classmethod
    def single(cls, weights: Array, certificate: Certificate) -> "Progress":
        return cls(weights, np.array([certificate.information]), np.array([certificate.upper_bound]), certificate)


@runtime_checkable
class Solver(Protocol):
    """Immutable settings. ``iterate`` reports until it can do no more; the driver decides when to stop."""

    def iterate(self, problem: Problem, start: Array | None, tol: float) -> Iterator[Progress]: ...
