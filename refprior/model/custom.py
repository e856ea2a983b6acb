"""Families that wrap something of the user's: a function, another family, or a NumPyro distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import jax
import jax.numpy as jnp

from refprior import checks
from refprior.arrays import Value
from refprior.errors import InputError
from refprior.model import families
from refprior.model.family import Family, as_real


class _Wrapper(Family):
    """A family without arguments to index: a component is picked after evaluating them all."""

    def arguments(self) -> list[Value]:
        return []

    def element(self, index: Value) -> Family:
        return _Element(self, index)


@dataclass(frozen=True, eq=False)
class _Element(_Wrapper):
    whole: Family
    index: Value

    def _pick(self, values: Value) -> Value:
        return jnp.broadcast_to(values, self.whole.batch_shape).ravel()[self.index]

    def log_density(self, x: Value) -> Value:
        return self._pick(self.whole.log_density(x))


class _UserFunction(_Wrapper):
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


@dataclass(frozen=True, eq=False)
class Censored(Family):
    """``family``, with every value from ``above`` on recorded as ``above``."""

    family: Any
    above: Value

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", as_family(self.family))
        if isinstance(self.family, Censored | Joint):
            raise InputError("Censored takes an uncensored family of single numbers")

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.family.discrete

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return jnp.broadcast_shapes(self.family.batch_shape, as_real(self.above).shape)

    def arguments(self) -> list[Value]:
        return [jnp.broadcast_to(argument, self.batch_shape) for argument in self.family.arguments()]

    def element(self, index: Value) -> Family:
        return _Element(self, index)

    def bounds(self) -> tuple[Value, Value]:
        low, high = self.family.bounds()
        return jnp.minimum(low, as_real(self.above)), jnp.minimum(high, as_real(self.above))

    def log_density(self, x: Value) -> Value:
        family = self.family.standard()
        seen = x < as_real(self.above)
        return jnp.where(seen, family.log_density(x), family.log_survival(self.above))


@dataclass(frozen=True, eq=False)
class Foreign(_Wrapper):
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
