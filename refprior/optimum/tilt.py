"""A smooth prior tilted by exp(-λ cost) until it meets a budget: what the optimum under that budget tends to."""

from dataclasses import replace

import numpy as np

from refprior.arrays import Array, Value, evenly
from refprior.density.bulk import Bulk
from refprior.density.smooth import Smooth
from refprior.errors import NotApplicableError
from refprior.probing.cost import Cost
from refprior.probing.rulers import Ruler

_MOST_ROUNDS = 30
_LONGEST_STEP = 8.0  # the factor by which λ may change on one rule, whose nodes suit only the λ that it was made for
_SETTLED = 1e-9  # a relative change of λ, or the density's own error if that is more
_HIGHEST_PRICE = 1e3  # times the first. Then exp(-λ cost) underflows: the affordable points have no volume
_MOST_FAILURES = 3  # tilts of a proper prior are proper, so one that is not found so is too rough to integrate
_BISECTIONS = 50
_MOST_MARKS = 400  # on a line, besides the landmarks
_MOST_EDGES = 12  # on each axis of a plane, for even points and for landmarks
_FARTHEST_EDGE = 12.0  # in the unbounded coordinate; the table grows past it by itself


def tilted(prior: Smooth, cost: Cost, rulers: list[Ruler]) -> Smooth:
    """The prior itself if it meets the budget; else the prior times exp(-λ cost), with λ such that it just does.

    Args:
        prior: proper or not. Its leading parameters are those of the cost.
        cost: with its budget.
        rulers: one for each parameter of the cost, which show a table where the cost has its features.

    Raises:
        NotApplicableError: if no λ gives a proper prior whose mean cost is the budget.
    """
    price = 1 / cost.slack
    if prior.proper:
        costs, masses = _rule(prior, cost)
        if _mean(costs, masses, rise=0) <= cost.budget + _SETTLED * abs(cost.budget):
            return prior
        price = 1 / min(cost.slack, np.nan_to_num(np.ptp(costs), nan=np.inf) or np.inf)
    if cost.budget - cost.least < cost.slack:
        raise NotApplicableError("only the cheapest points meet the budget, so no density does", "budget")
    failures = 0
    highest = _HIGHEST_PRICE * price
    for _ in range(_MOST_ROUNDS):
        if price > highest:
            break
        candidate = _at_price(prior, cost, rulers, price)
        if not candidate.proper:
            failures += prior.proper
            if failures == _MOST_FAILURES:
                break
            price *= 2
            continue
        better = _price_on_rule(*_rule(candidate, cost), price, cost.budget)
        if abs(better - price) <= max(_SETTLED, candidate.error) * price:
            return candidate
        price = better
    raise NotApplicableError(f"no tilt of the {prior.label} prior meets the budget", "budget")


def _rule(prior: Smooth, cost: Cost) -> tuple[Array, Array]:
    """The cost at the nodes of a quadrature rule for the prior, and their masses."""
    points = prior.points
    return cost.of_parameters(np.column_stack([points[name] for name in cost.space.names])), prior.weights


def _mean(costs: Array, masses: Array, rise: float) -> float:
    """The mean cost once λ has risen by this much."""
    if not np.isfinite(costs).all():
        return np.inf
    exponents = -rise * costs
    masses = masses * np.exp(exponents - exponents.max())
    return float(masses @ costs / masses.sum())


def _price_on_rule(costs: Array, masses: Array, price: float, budget: float) -> float:
    """The λ at which the mean cost, which falls as λ rises, is the budget; on a rule that was made for ``price``."""
    low, high = price / _LONGEST_STEP, price * _LONGEST_STEP
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _mean(costs, masses, middle - price) > budget:
            low = middle
        else:
            high = middle
    return high


def _at_price(prior: Smooth, cost: Cost, rulers: list[Ruler], price: float) -> Smooth:
    plain = prior.formula

    def rows(theta: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return plain.rows(theta) - price * (cost.of_parameters(theta) - cost.budget)

    def traced(theta: Value) -> Value:
        assert plain.traced is not None
        return plain.traced(theta) - price * (cost.traced(theta) - cost.budget)

    formula = replace(plain, rows=rows, traced=traced if plain.traced else None, marks=lambda: None, bulk=None)
    if len(prior.space) == 1:
        (ruler,) = rulers
        marks = np.union1d(evenly(ruler.spaced(1, least=9), _MOST_MARKS), ruler.landmarks)
        formula = replace(formula, marks=lambda: marks)
    elif len(prior.space) == len(rulers) == 2:
        edges = [np.append(ruler.even(_MOST_EDGES), evenly(ruler.landmarks, _MOST_EDGES)) for ruler in rulers]
        formula = replace(formula, bulk=Bulk.marked(prior.space, edges))
    return Smooth(f"tilted {prior.label}", formula, prior.names)
