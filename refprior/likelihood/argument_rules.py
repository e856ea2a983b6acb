"""Holding NumPyro distributions to their ``arg_constraints``, which NumPyro cannot check while it is traced.

An argument on the edge of its constraint, or past it by a rounding error, breaks no rule: a range may end there.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.families.custom import Censored, is_distribution
from refprior.families.family import Family, as_real
from refprior.families.foreign import FromNumPyro
from refprior.model.space import Space

_ROUNDING = 1e-14  # by which 1 - a - b may miss a closed end
_TYPED = 1e-6  # by which numbers that were typed, or held in float32, may miss a sum of 1 or a symmetry


class ArgumentRules:
    """The check of a model's NumPyro distributions.

    Args:
        distributions: the model's families at one vector of parameters.
        space: those parameters.
        width: about how many numbers the families hold.
    """

    def __init__(self, distributions: Callable[[Value], list[Family]], space: Space, width: int) -> None:
        self._distributions = distributions
        self._space = space
        self._statements: list[str] = []
        self._broken = Batched(self._evaluate, width)

    def _evaluate(self, theta: Value) -> Value:
        families = [family.family if isinstance(family, Censored) else family for family in self._distributions(theta)]
        rules = [rule for family in families if isinstance(family, FromNumPyro) for rule in _rules(family.distribution)]
        self._statements = [statement for statement, _ in rules]
        return jnp.array([jnp.any(broken) for _, broken in rules], dtype=bool)

    def check(self, theta: Array) -> None:
        """Raise an error that names the first of these rows of parameters at which an argument is invalid."""
        broken = self._broken(theta)
        if not broken.any():
            return
        row, rule = np.argwhere(broken)[0]
        where = f" at {self._space.describe(theta[row])}" if len(self._space) else ""
        raise InputError(
            f"{self._statements[rule]}, which fails{where}: check the ranges and the likelihood", "likelihood"
        )


def _rules(distribution: Any) -> Iterator[tuple[str, Value]]:
    """Each rule of a distribution and of those inside it, in words, with where it is broken."""
    given = vars(distribution)  # without the arguments that are only worked out on demand
    for name, constraint in distribution.arg_constraints.items():
        if given.get(name) is not None:
            for demand, broken in _demands(constraint, as_real(given[name])):
                yield f"{type(distribution).__name__}'s {name} must {demand}", broken
    for attribute in given.values():
        for inner in attribute if isinstance(attribute, list) else [attribute]:
            if is_distribution(inner):
                yield from _rules(inner)


def _demands(constraint: Any, value: Value) -> Iterator[tuple[str, Value]]:
    """What a constraint asks, and where ``value`` is clearly against it."""
    from numpyro.distributions import constraints

    while hasattr(constraint, "base_constraint"):
        constraint = constraint.base_constraint
    if hasattr(constraint, "lower_bound"):
        yield f"not be below {constraint.lower_bound}", value < constraint.lower_bound - _ROUNDING
        if constraint.is_discrete:
            yield "be a whole number", value % 1 > 0
    if hasattr(constraint, "upper_bound"):
        yield f"not be above {constraint.upper_bound}", value > constraint.upper_bound + _ROUNDING
    if constraint is constraints.simplex:
        yield "not be below 0", value < -_ROUNDING
        yield "sum to 1", jnp.abs(value.sum(-1) - 1) > _TYPED
    if constraint in (constraints.ordered_vector, constraints.positive_ordered_vector):
        yield "rise", jnp.diff(value) < -_ROUNDING
    if constraint is constraints.positive_definite_circulant_vector:
        yield "be positive definite", jnp.fft.rfft(value).real < -_TYPED * value[..., :1]
    if constraint in (constraints.lower_cholesky, constraints.corr_cholesky):
        yield "be lower triangular", jnp.abs(jnp.triu(value, 1)) > 0
        yield "have a positive diagonal", _diagonal(value) < -_ROUNDING
    if constraint is constraints.corr_cholesky:
        yield "have rows of length 1", jnp.abs(jnp.square(value).sum(-1) - 1) > _TYPED
    if constraint is constraints.corr_matrix:
        yield "have 1 on its diagonal", jnp.abs(_diagonal(value) - 1) > _TYPED
    if constraint in (constraints.positive_definite, constraints.positive_semidefinite, constraints.corr_matrix):
        yield from _covariance_demands(value)


def _covariance_demands(matrix: Value) -> Iterator[tuple[str, Value]]:
    spreads = jnp.sqrt(jnp.abs(_diagonal(matrix)))
    correlation = matrix / spreads[..., None] / spreads[..., None, :]
    yield "be symmetric", jnp.abs(correlation - correlation.mT) > _TYPED
    factor = jnp.linalg.cholesky(correlation + _TYPED * jnp.eye(matrix.shape[-1]))
    yield "be positive definite", jnp.isnan(factor).any((-2, -1)) & jnp.isfinite(correlation).all((-2, -1))


def _diagonal(matrix: Value) -> Value:
    return jnp.diagonal(matrix, axis1=-2, axis2=-1)
