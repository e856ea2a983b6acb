"""The base of the families that are known by a function, and not by their arguments."""

from dataclasses import dataclass
from math import inf, prod

import jax.numpy as jnp
import numpy as np

from refprior.arrays import Value
from refprior.families.family import Family, as_real


class Wrapper(Family):
    """A family without arguments to index: a component is picked after evaluating them all."""

    def arguments(self) -> list[Value]:
        return []

    def element(self, index: Value) -> Family:
        return _Element(self, index)


@dataclass(frozen=True, eq=False)
class _Element(Wrapper):
    whole: Family
    index: Value

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.whole.discrete

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return ()

    def bounds(self) -> tuple[Value, Value]:
        low, high = (pick(end, self.whole.batch_shape, self.index) for end in self.whole.bounds())
        return low, high

    def log_density(self, x: Value) -> Value:
        return pick(self.whole.log_density(x), self.whole.batch_shape, self.index)


def pick(values: Value, shape: tuple[int, ...], index: Value) -> Value:
    """The entry at a flat ``index`` of ``values``, once they are broadcast to ``shape``."""
    if jnp.ndim(values) == 0:
        return values
    return jnp.broadcast_to(as_real(values), shape).ravel()[index]


def log_density_within(family: Family, x: Value) -> Value:
    """``log_prob``, but for a count that is not whole it gives the formula's smooth value, which sums rely on."""
    low, high = family.bounds()
    return jnp.where((x >= low) & (x <= high), family.standard().log_density(x), -inf)


def broadcast_element(family: Family, shape: tuple[int, ...], index: Value) -> Family:
    """The component at a flat ``index``, once the family is broadcast to ``shape``."""
    own = family.batch_shape
    indices = np.broadcast_to(np.arange(prod(own)).reshape(own), shape)
    return family.element(jnp.asarray(indices.ravel())[index])


def log_continuous(family: Family, x: Value) -> Value:
    """The log density, without the point masses that a family may have beside it."""
    return getattr(family, "log_continuous", family.log_density)(x)
