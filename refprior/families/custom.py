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
from refprior.families.family import Family, as_real
from refprior.families.foreign import Joint
from refprior.families.from_numpyro import family_of
from refprior.families.logarithms import with_exact_logarithms
from refprior.families.survival import SURVIVAL_COST, has_closed_survival, log_survival
from refprior.families.wrapper import Wrapper, broadcast_element, log_continuous, pick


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
        return with_exact_logarithms(self.log_pdf, x)


@dataclass(frozen=True, eq=False)
class Mass(_UserFunction):
    """A distribution on the integers of ``support``, ends included, from its log mass.

    The integers are passed as floats.
    """

    log_pmf: Callable[[Value], Value]
    support: tuple[Value, Value] = (0, inf)
    discrete = True

    def log_density(self, x: Value) -> Value:
        return with_exact_logarithms(self.log_pmf, x)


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
        return prod(self.batch_shape) * (1 if has_closed_survival(self.family) else SURVIVAL_COST)

    def arguments(self) -> list[Value]:
        return [jnp.broadcast_to(argument, self.batch_shape) for argument in self.family.arguments()]

    def standard(self) -> "Censored":
        return self

    def element(self, index: Value) -> Family:
        shape = self.batch_shape
        return Censored(broadcast_element(self.family, shape, index), pick(as_real(self.above), shape, index))

    def bounds(self) -> tuple[Value, Value]:
        low, high = self.family.bounds()
        return jnp.minimum(low, as_real(self.above)), jnp.minimum(high, as_real(self.above))

    def log_continuous(self, x: Value) -> Value:
        """The log density below the limit."""
        return log_continuous(self.family.standard(), x)

    def log_density(self, x: Value) -> Value:
        limit = as_real(self.above)
        return jnp.where(x < limit, self.family.standard().log_density(x), log_survival(self.family, limit))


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
    return value if isinstance(value, Family) else family_of(value)
