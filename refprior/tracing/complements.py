"""The operations whose result e comes with an accurate 1 - e. Each makes a polynomial of one atom."""

from collections.abc import Callable
from functools import cache
from math import prod

import jax.numpy as jnp

from refprior.arrays import Value
from refprior.tracing import graph
from refprior.tracing.polynomial import Atom, Polynomial
from refprior.tracing.scaled import Scaled, log_one_minus, one_minus_exp, sigmoid_tails, where


def _link(value: Callable[[], Scaled], complement: Callable[[], Scaled], *operands: Polynomial) -> Polynomial:
    return Polynomial.of(Atom(value, complement, depth=1 + max(operand.depth for operand in operands)))


def collapsed(formula: Polynomial) -> Polynomial:
    """The same number as one atom."""
    if not formula.links:
        return Polynomial.of(Atom(formula.evaluate, exact=formula.exact, depth=1 + formula.depth))
    return _link(formula.evaluate, formula.complement().evaluate, formula)


def sigmoid(name: str, argument: Value) -> Polynomial:
    tails = cache(lambda: sigmoid_tails(name, argument))
    return Polynomial.of(Atom(lambda: tails()[0], lambda: tails()[1], (name, argument)))


def exponential(value: Value, formula: Polynomial) -> Polynomial:
    """exp(x), where x has this value and this formula. Only a lone link, as in exp(-exp(z)), adds to the value."""
    is_link = len(formula.terms) == 1 and formula.links
    argument = cache(formula.evaluate if is_link else lambda: Scaled(value))
    return _link(lambda: Scaled.of_log(argument().value()), lambda: one_minus_exp(argument()), formula)


def quotient(top: Polynomial, bottom: Polynomial) -> Polynomial:
    divisor = cache(bottom.evaluate)
    return _link(lambda: top.evaluate() / divisor(), lambda: (bottom - top).evaluate() / divisor(), top, bottom)


def share(terms: Polynomial, shape: tuple[int, ...], axes: tuple[int, ...]) -> Polynomial:
    """Each of an array of terms over their sum along some axes, as in a softmax."""

    def total(numbers: Scaled) -> Scaled:
        return numbers.sum(axes).map(lambda part: jnp.expand_dims(part, axes))

    @cache
    def value() -> Scaled:
        numbers = terms.evaluate().broadcast(shape)
        return numbers / total(numbers)

    def complement() -> Scaled:
        plain = value().value()
        leads = (plain > 0.5) & ((plain > 0.5).sum(axes, keepdims=True) == 1)
        others = total(where(leads, Scaled(0.0), value()).broadcast(shape))
        return where(leads, others, Scaled(1 - plain))

    return _link(value, complement, terms)


def extreme(first: Polynomial, second: Polynomial, largest: bool) -> Polynomial:
    """The larger or the smaller of two."""
    lead = first - second if largest else second - first
    first_wins = cache(lambda: ~jnp.less(lead.evaluate().mantissa, 0))
    return _link(
        lambda: where(first_wins(), first.evaluate(), second.evaluate()),
        lambda: where(first_wins(), first.complement().evaluate(), second.complement().evaluate()),
        first,
        second,
    )


def power(base: Polynomial, exponent: Value) -> Polynomial:
    @cache
    def value() -> Scaled:
        number = base.evaluate()
        mantissa = graph.power(number.mantissa, exponent)
        return Scaled.rounded(mantissa, None if number.exponent is None else number.exponent * exponent)

    def complement() -> Scaled:
        gap = base.complement().evaluate()
        near_one = one_minus_exp(log_one_minus(gap) * Scaled(exponent))
        return where(jnp.abs(gap.value()) < 0.5, near_one, Scaled(1 - value().value()))

    return _link(value, complement, base)


def product(factors: Polynomial, shape: tuple[int, ...], axes: tuple[int, ...]) -> Polynomial:
    """Over some axes of an array of this shape."""

    @cache
    def value() -> Scaled:
        numbers = factors.evaluate().broadcast(shape)
        exponent = None if numbers.exponent is None else numbers.exponent.sum(axes)
        return Scaled.rounded(numbers.mantissa.prod(axes), exponent)

    def complement() -> Scaled:
        gaps = factors.complement().evaluate().broadcast(shape)
        near_one = one_minus_exp(log_one_minus(gaps).sum(axes))
        return where((jnp.abs(gaps.value()) < 0.5).all(axes), near_one, Scaled(1 - value().value()))

    return _link(value, complement, factors)


def mean(terms: Polynomial, shape: tuple[int, ...], axes: tuple[int, ...]) -> Polynomial:
    """Over some axes of an array of this shape."""
    share = 1 / max(prod(shape[axis] for axis in axes), 1)

    def mean_of(formula: Polynomial) -> Scaled:
        return formula.evaluate().broadcast(shape).sum(axes) * Scaled.rounded(share)

    return _link(lambda: mean_of(terms), lambda: mean_of(terms.complement()), terms)
