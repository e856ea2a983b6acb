"""The families that stand for NumPyro distributions which equal none of ours."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import jax.numpy as jnp

from refprior.arrays import Value
from refprior.families.beta_masses import LOG_MASSES
from refprior.families.family import Family
from refprior.families.survival import log_survival
from refprior.families.wrapper import Wrapper, broadcast_element, log_density_within, pick


@dataclass(frozen=True, eq=False)
class FromNumPyro(Wrapper):
    """``distribution`` is the user's own, whose arguments are checked."""

    distribution: Any


@dataclass(frozen=True, eq=False)
class Foreign(FromNumPyro):
    """Independent single numbers.

    Args:
        log_function: the log density or mass of each component.
        support: the true least and greatest value, which NumPyro's own ``support`` may not be.
        shape: of the array of components.
        counts: whether the values are whole numbers.
    """

    log_function: Callable[[Value], Value]
    support: tuple[Value, Value]
    shape: tuple[int, ...]
    counts: bool = False

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.counts

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.shape

    def bounds(self) -> tuple[Value, Value]:
        return self.support

    def log_density(self, x: Value) -> Value:
        return self.log_function(jnp.broadcast_to(x, jnp.broadcast_shapes(jnp.shape(x), self.shape)))


@dataclass(frozen=True, eq=False)
class Hurdle(FromNumPyro):
    """Exactly 0 with the probability exp(``log_zero``), and else, with exp(``log_rest``), a continuous ``family``."""

    family: Family
    log_zero: Value
    log_rest: Value
    shape: tuple[int, ...]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.shape

    def element(self, index: Value) -> Family:
        return replace(
            self,
            family=broadcast_element(self.family, self.shape, index),
            log_zero=pick(self.log_zero, self.shape, index),
            log_rest=pick(self.log_rest, self.shape, index),
            shape=(),
        )

    def bounds(self) -> tuple[Value, Value]:
        low, high = self.family.bounds()
        return jnp.minimum(low, 0), jnp.maximum(high, 0)

    def log_continuous(self, x: Value) -> Value:
        """The log density of the values other than 0."""
        return self.log_rest + log_density_within(self.family, x)

    def log_density(self, x: Value) -> Value:
        return jnp.where(x == 0, self.log_zero, self.log_continuous(jnp.where(x == 0, 1, x)))

    def log_survival(self, limit: Value) -> Value:
        rest = self.log_rest + log_survival(self.family, limit)
        return jnp.where(limit <= 0, jnp.logaddexp(self.log_zero, rest), rest)


@dataclass(frozen=True, eq=False)
class Joint(FromNumPyro):
    """A distribution of vectors or matrices, which can only be sampled."""

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.distribution.support.is_discrete

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.distribution.batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.distribution.event_shape

    def log_density(self, x: Value) -> Value:
        return unchecked_log_prob(self.distribution, x)

    def log_prob(self, x: Value) -> Value:
        return jnp.where(_can_produce(self.distribution, x), self.log_density(x), -inf)


def unchecked_log_prob(distribution: Any, x: Value) -> Value:
    """NumPyro's formula alone. Its own test of the support would refuse a closed end, and the counts between counts."""
    import numpyro

    method = type(distribution).log_prob
    if method.__module__.startswith("numpyro.") and method.__qualname__ in LOG_MASSES:
        return LOG_MASSES[method.__qualname__](distribution, jnp.asarray(x, dtype=float))
    unchecked = copy.copy(distribution)
    unchecked._validate_args = False  # its own ``validate_args=True`` would override the setting for all
    with numpyro.validation_enabled(False):
        return unchecked.log_prob(x)


def is_a(distribution: Any, *names: str) -> bool:
    """Whether it is of one of these NumPyro classes, and has NumPyro's ``log_prob`` and not a subclass's own."""
    ancestors = [kind.__name__ for kind in type(distribution).__mro__ if kind.__module__.startswith("numpyro.")]
    return type(distribution).log_prob.__module__.startswith("numpyro.") and not set(names).isdisjoint(ancestors)


def is_plain_transform(distribution: Any) -> bool:
    """Whether its ``support`` is only its last transform's codomain, which knows nothing of the base's support."""
    from numpyro.distributions import TransformedDistribution

    inherits_support = type(distribution).support is TransformedDistribution.support
    return is_a(distribution, "TransformedDistribution") and inherits_support


def has_transform(distribution: Any) -> bool:
    """Whether it is a transform of the user's making, or copies of one."""
    if is_a(distribution, "Independent", "ExpandedDistribution"):
        return has_transform(distribution.base_dist)
    return is_plain_transform(distribution)


def _can_produce(distribution: Any, x: Value) -> Value:
    """Whether each of the batch's events lies in the true support."""
    inside = distribution.support(x)
    if is_plain_transform(distribution):
        for transform in reversed(distribution.transforms):
            x = transform.inv(x)
    elif not is_a(distribution, "Independent", "ExpandedDistribution"):
        return inside
    base_inside = _can_produce(distribution.base_dist, x)
    return inside & base_inside.all(tuple(range(jnp.ndim(inside), jnp.ndim(base_inside))))
