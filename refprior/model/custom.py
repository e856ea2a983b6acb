"""Families that wrap something of the user's: a function, another family, or a NumPyro distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import Array, Value
from refprior.compiled import is_traced
from refprior.errors import InputError
from refprior.model import families
from refprior.model.family import Family, as_real
from refprior.model.survival import SURVIVAL_COST, log_survival
from refprior.model.wrapper import Wrapper, pick


class _UserFunction(Wrapper):
    support: tuple[Value, Value]

    def __post_init__(self) -> None:
        if not isinstance(self.support, tuple | list) or len(self.support) != 2:
            raise InputError(f"support must be a pair (low, high), not {checks.brief(self.support)}")

    @property
    def batch_shape(self) -> tuple[int, ...]:
        shape = jax.eval_shape(lambda x: as_real(self.log_density(x)), as_real(0.5)).shape
        return jnp.broadcast_shapes(shape, *(jnp.shape(end) for end in self.support))

    def bounds(self) -> tuple[Value, Value]:
        return self.support


@dataclass(frozen=True, eq=False)
class Density(_UserFunction):
    """A continuous distribution from its log density, written elementwise with ``jax.numpy``.

    It must integrate to 1 over ``support``, whose ends may depend on the parameters.
    """

    log_pdf: Callable[[Value], Value]
    support: tuple[Value, Value] = (-inf, inf)

    def log_density(self, x: Value) -> Value:
        return self.log_pdf(x)


@dataclass(frozen=True, eq=False)
class Mass(_UserFunction):
    """A distribution on the integers of ``support``, ends included, from its log mass.

    The integers are passed as floats.
    """

    log_pmf: Callable[[Value], Value]
    support: tuple[Value, Value] = (0, inf)
    discrete = True

    def log_density(self, x: Value) -> Value:
        return self.log_pmf(x)


# Their own ``log_survival`` is right in the far tails.
_CLOSED_SURVIVAL = (families.Normal, families.Exponential, families.Weibull, families.Cauchy, families.Uniform)


@dataclass(frozen=True, eq=False)
class Censored(Family):
    """``family``, with every value from ``above`` on recorded as ``above``.

    Args:
        family: the distribution before censoring, of single numbers.
        above: the known limit, or an array with one for each component. ``inf`` leaves a component uncensored.
    """

    family: Any
    above: Value

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", as_family(self.family))
        if isinstance(self.family, Censored | Joint):
            raise InputError("Censored takes an uncensored family of single numbers")
        if not is_traced(*jax.tree.leaves(self.above)):
            self._check_limit(checks.real_array("above", self.above))

    def _check_limit(self, limit: Array) -> None:
        if np.isnan(limit).any():
            raise InputError("the limit of a Censored family is NaN: write inf where there is none", "above")
        if self.discrete and (limit != np.round(limit)).any():
            raise InputError("the limit of a Censored count must be a whole number", "above")

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.family.discrete

    @property
    def batch_shape(self) -> tuple[int, ...]:
        shapes = self.family.batch_shape, as_real(self.above).shape
        try:
            return jnp.broadcast_shapes(*shapes)
        except ValueError:
            raise InputError(
                f"Censored has a family of the shape {shapes[0]} and limits of the shape {shapes[1]}, "
                "which do not match"
            ) from None

    @property
    def cost(self) -> int:
        """About how many values of a density go into the mass of all the censored values."""
        return prod(self.batch_shape) * (1 if isinstance(self.family, _CLOSED_SURVIVAL) else SURVIVAL_COST)

    def arguments(self) -> list[Value]:
        return [jnp.broadcast_to(argument, self.batch_shape) for argument in self.family.arguments()]

    def standard(self) -> "Censored":
        return self

    def element(self, index: Value) -> Family:
        inner_shape = self.family.batch_shape
        inner = np.broadcast_to(np.arange(prod(inner_shape)).reshape(inner_shape), self.batch_shape)
        limit = pick(as_real(self.above), self.batch_shape, index)
        return Censored(self.family.element(jnp.asarray(inner.ravel())[index]), limit)

    def bounds(self) -> tuple[Value, Value]:
        low, high = self.family.bounds()
        return jnp.minimum(low, as_real(self.above)), jnp.minimum(high, as_real(self.above))

    def log_density(self, x: Value) -> Value:
        seen = x < as_real(self.above)
        return jnp.where(seen, self.family.standard().log_density(x), self._log_censored())

    def _log_censored(self) -> Value:
        """log P(X ≥ above). A limit outside the support is swapped for one inside, to keep the gradient finite."""
        family, limit = self.family.standard(), as_real(self.above)
        low, high = (as_real(end) for end in family.bounds())
        always = limit <= low
        never = (limit > high) | (limit == inf) if self.discrete else limit >= high
        start = jnp.where(jnp.isfinite(low), low, jnp.minimum(high, 0) - 2)
        stop = jnp.minimum(high, start + 2)
        inside = jnp.where(always | never, stop if self.discrete else (start + stop) / 2, limit)
        closed = isinstance(family, _CLOSED_SURVIVAL)
        logs = family.log_survival(inside) if closed else log_survival(family, inside)
        return jnp.where(always, 0, jnp.where(never, -inf, logs))


@dataclass(frozen=True, eq=False)
class Foreign(Wrapper):
    """A NumPyro distribution of single numbers."""

    distribution: Any

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.distribution.support.is_discrete

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.distribution.batch_shape

    def bounds(self) -> tuple[Value, Value]:
        support = self.distribution.support
        if type(support).__name__ == "_Boolean":
            return 0, 1
        return getattr(support, "lower_bound", -inf), getattr(support, "upper_bound", inf)

    def log_density(self, x: Value) -> Value:
        import numpyro

        high = self.bounds()[1]
        is_index = self.discrete and isinstance(high, int) and high < 10_000  # some look it up in an array
        with numpyro.validation_enabled(False):
            return self.distribution.log_prob(jnp.asarray(x, dtype=int if is_index else float))


@dataclass(frozen=True, eq=False)
class Joint(Foreign):
    """A NumPyro distribution of vectors or matrices, which can only be sampled."""

    @property
    def event_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.distribution.event_shape

    def bounds(self) -> tuple[Value, Value]:
        return -inf, inf

    def log_prob(self, x: Value) -> Value:
        return jnp.where(self.distribution.support(x), self.log_density(x), -inf)


# NumPyro classes that are one of ours, whose exact statistics then apply.
_EQUIVALENTS: dict[str, tuple[type[Family], tuple[str, ...]]] = {
    "BernoulliLogits": (families.Bernoulli, ("probs",)),
    "BernoulliProbs": (families.Bernoulli, ("probs",)),
    "Beta": (families.Beta, ("concentration1", "concentration0")),
    "BinomialLogits": (families.Binomial, ("total_count", "probs")),
    "BinomialProbs": (families.Binomial, ("total_count", "probs")),
    "CategoricalLogits": (families.Categorical, ("probs",)),
    "CategoricalProbs": (families.Categorical, ("probs",)),
    "Exponential": (families.Exponential, ("rate",)),
    "Gamma": (families.Gamma, ("concentration", "rate")),
    "LogNormal": (families.LogNormal, ("loc", "scale")),
    "Normal": (families.Normal, ("loc", "scale")),
    "Poisson": (families.Poisson, ("rate",)),
    "Uniform": (families.Uniform, ("low", "high")),
}


def is_distribution(value: Any) -> bool:
    return isinstance(value, Family) or any(
        base.__module__.startswith("numpyro.") and base.__name__ == "Distribution" for base in type(value).__mro__
    )


def as_family(value: Any) -> Family:
    """One of our families, from that or from a NumPyro distribution."""
    if not is_distribution(value):
        raise InputError(
            "a model must return a distribution, such as Poisson(rate), or a tuple of them, "
            f"not {type(value).__name__}",
            "likelihood",
        )
    if isinstance(value, Family):
        return value
    name = type(value).__name__ if type(value).__module__.startswith("numpyro.") else ""
    if name == "Independent":
        return as_family(value.base_dist)
    if name == "ExpandedDistribution" and not isinstance(base := as_family(value.base_dist), Foreign):
        arguments = [jnp.broadcast_to(argument, value.batch_shape) for argument in base.arguments()]
        return (
            families.Categorical(jnp.stack(arguments, -1))
            if type(base) is families.Categorical
            else type(base)(*arguments)
        )
    if name in _EQUIVALENTS:
        kind, attributes = _EQUIVALENTS[name]
        return kind(*(getattr(value, attribute) for attribute in attributes))
    return Joint(value) if value.event_shape else Foreign(value)
