"""A probability as a polynomial in the results of links, evaluated without cancellation.

With e a link's result, A + B e equals A (1 - e) + (A + B) e. The link gives 1 - e in full, and A + B is added
symbolically, so 1 - (c + (1 - c) e) comes out as (1 - c)(1 - e). For a polynomial of the first degree in each link
that is never negative, every term of that form is positive.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import count
from operator import add, mul

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Value
from refprior.tracing.scaled import Scaled, where

_SERIALS = count()
# Weights such as 0.1, 0.2 and 0.7 are meant to sum to 1, and miss it by this much of their size at most.
_CANCELLED = 2 * np.finfo(float).eps


@dataclass(eq=False)
class Atom:
    """A factor that is not taken apart. Its numbers are worked out only if they are needed.

    Args:
        find_value: gives the factor.
        find_complement: gives 1 minus the factor, where that is known better than by subtraction: a *link*.
        sigmoid: the name of the sigmoid whose result it is, if any, and that sigmoid's argument.
        exact: whether it is a parameter or a constant, which has no rounding error.
        depth: the length of the longest chain of atoms that it is worked out from.
    """

    find_value: Callable[[], Scaled]
    find_complement: Callable[[], Scaled] | None = None
    sigmoid: tuple[str, Value] | None = None
    exact: bool = False
    depth: int = 0
    serial: int = field(default_factory=lambda: next(_SERIALS))

    @cached_property
    def value(self) -> Scaled:
        return self.find_value()

    @cached_property
    def complement(self) -> Scaled:
        assert self.find_complement is not None
        return self.find_complement()


Monomial = tuple[Atom, ...]


@dataclass(frozen=True, eq=False)
class Polynomial:
    """``terms`` holds the coefficient of each product of atoms; none is 0."""

    terms: dict[Monomial, float]

    @classmethod
    def of(cls, item: Atom | float) -> "Polynomial":
        if isinstance(item, Atom):
            return cls({(item,): 1.0})
        return cls({(): item} if item else {})

    @cached_property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    @cached_property
    def links(self) -> list[Atom]:
        return [atom for atom in self.atoms if atom.find_complement is not None]

    @property
    def exact(self) -> bool:
        return all(atom.exact for atom in self.atoms)

    @property
    def sigmoid(self) -> tuple[str, Value] | None:
        """That of its atom, if it is no more than one atom."""
        return self.atoms[0].sigmoid if self.terms == {tuple(self.atoms[:1]): 1.0} and self.atoms else None

    @property
    def depth(self) -> int:
        return max((atom.depth for atom in self.atoms), default=0)

    @property
    def splits(self) -> int:
        """How many times in a row ``evaluate`` may split it in two or three."""
        return sum(max(monomial.count(link) for monomial in self.terms) for link in self.links)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            terms[monomial] = terms.get(monomial, 0.0) + coefficient
            if abs(terms[monomial]) <= _CANCELLED * abs(coefficient):
                del terms[monomial]
        return Polynomial(terms)

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other.times(-1.0)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        products = (
            Polynomial({tuple(sorted(left + right, key=lambda atom: atom.serial)): a * b})
            for left, a in self.terms.items()
            for right, b in other.terms.items()
        )
        return reduce(add, products, Polynomial({}))

    def times(self, factor: float) -> "Polynomial":
        return self * Polynomial.of(factor)

    def complement(self) -> "Polynomial":
        return Polynomial.of(1.0) - self

    def evaluate(self) -> Scaled:
        if not self.links:
            return self._plain_sum()
        link = self.links[0]
        rest, factor = self._split(link)
        if not rest.terms:
            return factor._weighted(link.value)
        at_one = rest + factor
        if not at_one.terms:
            return rest._weighted(link.complement)
        if len({coefficient > 0 for coefficient in self.terms.values()}) == 1:
            return rest.evaluate() + factor._weighted(link.value)
        at_zero = rest.evaluate()
        between = at_zero * link.complement + at_one._weighted(link.value)
        if link.sigmoid:  # it lies between 0 and 1
            return between
        inside = (link.value.mantissa >= 0) & (link.complement.mantissa >= 0)
        return where(inside, between, at_zero + factor._weighted(link.value))

    def _weighted(self, weight: Scaled) -> Scaled:
        return weight if self.terms == {(): 1.0} else self.evaluate() * weight

    def _split(self, link: Atom) -> tuple["Polynomial", "Polynomial"]:
        """A and B with A + B × link equal to this polynomial, and A free of the link."""
        rest, factor = {}, {}
        for monomial, coefficient in self.terms.items():
            if link in monomial:
                place = monomial.index(link)
                factor[monomial[:place] + monomial[place + 1 :]] = coefficient
            else:
                rest[monomial] = coefficient
        return Polynomial(rest), Polynomial(factor)

    def _plain_sum(self) -> Scaled:
        terms = [
            reduce(mul, (atom.value for atom in monomial), Scaled(coefficient))
            for monomial, coefficient in self.terms.items()
        ]
        total = reduce(add, terms) if terms else Scaled(0.0)
        if len(terms) <= 2 or total.exponent is not None:
            return total
        # Arrays of weights that sum to 1 cannot cancel symbolically.
        size = sum(jnp.abs(term.mantissa) for term in terms)
        residue = jnp.abs(total.mantissa) <= jnp.finfo(jnp.result_type(size)).eps * size / 2
        mantissa = total.mantissa - jax.lax.stop_gradient(jnp.where(residue, total.mantissa, 0))
        return Scaled(mantissa, None, total.noise)
