"""What every family of distributions provides."""

from dataclasses import dataclass, fields, replace
from math import inf
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import Array, Value
from refprior.errors import InputError


class Domain(NamedTuple):
    """The values that an argument may take. The family degenerates at an end that is not ``closed``."""

    low: float
    high: float
    closed: tuple[bool, bool]
    text: str


REAL = Domain(-inf, inf, (False, False), "finite")
POSITIVE = Domain(0, inf, (False, False), "above 0")
NONNEGATIVE = Domain(0, inf, (True, False), "at least 0")
PROBABILITY = Domain(0, 1, (True, True), "between 0 and 1")


@dataclass(frozen=True, eq=False)
class Family:
    """The distribution of one observation. Array arguments give independent components.

    A subclass declares its arguments as fields, with ``domains`` in the same order, and ``log_density``.
    All else has a numerical default.
    """

    domains: ClassVar[tuple[Domain, ...]] = ()
    discrete: ClassVar[bool] = False
    ends: ClassVar[tuple[float, float]] = (-inf, inf)
    touches_ends: ClassVar[bool] = True  # whether an observation may equal one of the ends
    event_shape: ClassVar[tuple[int, ...]] = ()

    @classmethod
    def argument_names(cls) -> list[str]:
        return [field.name for field in fields(cls)][: len(cls.domains)]

    def arguments(self) -> list[Value]:
        """The arguments, as arrays of one shape."""
        arrays = [self._argument(name) for name in self.argument_names()]
        try:
            return jnp.broadcast_arrays(*arrays)
        except ValueError:
            shapes = " and ".join(str(array.shape) for array in arrays)
            raise InputError(
                f"{type(self).__name__} has arguments of the shapes {shapes}, which do not match"
            ) from None

    def _argument(self, name: str) -> Value:
        return as_real(getattr(self, name))

    def standard(self) -> Self:
        """The same distribution with ``arguments()`` in its fields."""
        return replace(self, **dict(zip(self.argument_names(), self.arguments(), strict=True)))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the array of independent components."""
        return self.arguments()[0].shape

    def element(self, index: Value) -> "Family":
        """One component, by its flat index."""
        return type(self)(*(argument.ravel()[index] for argument in self.arguments()))

    def bounds(self) -> tuple[Value, Value]:
        """The least and greatest observation."""
        return self.ends

    def log_density(self, x: Value) -> Value:
        """The log density or mass of each component, for x within ``bounds``."""
        raise TypeError(f"{type(self).__name__} defines no log_density")

    def log_prob(self, x: Value) -> Value:
        """The log density or mass of each component, for any x."""
        low, high = self.bounds()
        possible = (x >= low) & (x <= high)
        if self.discrete:
            possible &= x == jnp.round(x)
        return jnp.where(possible, self.standard().log_density(x), -inf)

    def log_survival(self, limit: Value) -> Value:
        """log P(X ≥ limit), for a family that has a formula which is right in the far tail."""
        raise TypeError(f"{type(self).__name__} defines no log_survival")

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]] | None:
        """R with RᵀR the Fisher matrix of the arguments, on NumPy or JAX arrays.

        None where it is not known; None as an entry makes R hold only while that argument is constant.
        """
        return None

    @staticmethod
    def fault(*arguments: Array) -> tuple[Array, str] | None:
        """Where the arguments break a rule that joins them, and the rule."""
        return None

    @staticmethod
    def condense(data: Array) -> tuple[Array, Array]:
        """Few weighted observations of one component, with the likelihood of the many."""
        return np.unique(data, return_counts=True)


def as_real(value: Any) -> Value:
    """A JAX array of floats, from a number, an array or a list of them."""
    checks.require_unmasked("a distribution's argument", value)
    leaves = jax.tree.leaves(value, is_leaf=lambda item: not isinstance(item, list | tuple))
    if any(np.iscomplexobj(leaf) for leaf in leaves):
        raise InputError(
            "a distribution was given a complex number: write its real and imaginary parts as two components, "
            "as in Normal([z.real, z.imag], sigma)",
            "likelihood",
        )
    for leaf in leaves:
        if leaf is None or isinstance(leaf, str | Family) or callable(leaf):
            raise InputError(f"a distribution takes numbers for arguments, not {checks.brief(leaf)}", "likelihood")
    try:
        return jnp.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "a distribution's argument must be a number, an array, or a list of numbers or of arrays of one shape",
            "likelihood",
        ) from None
