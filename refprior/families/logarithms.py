"""A user's log density, with the logarithm of a sum or product of exponentials taken without underflow.

``log(0.7 * exp(a) + 0.3 * exp(b))`` is -inf in floats some 38 standard deviations out, which would read as the end of
the support. Beside each value that comes from an exponential is kept its form mantissa × exp(exponent).
"""

from collections.abc import Callable
from functools import cache, partial
from math import sqrt
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from refprior.arrays import Value
from refprior.families.family import as_real
from refprior.tracing.graph import apply, walk
from refprior.tracing.scaled import Scaled, logistic_tails, normal_tails, rearranged


class _Number(NamedTuple):
    value: Value
    scaled: Callable[[], Scaled] | None = None  # worked out only if a logarithm needs it

    def as_scaled(self) -> Scaled:
        return self.scaled() if self.scaled else Scaled(self.value)


def _negated(x: Scaled) -> Scaled:
    return Scaled(-x.mantissa, x.exponent)


def _power(x: Scaled, y: float) -> Scaled:
    return Scaled(x.mantissa**y, x.full_exponent * y)


# Operations whose result may be too small or too large for a float.
_SOURCES: dict[str, Callable[[Value], Scaled]] = {
    "exp": Scaled.of_log,
    "cosh": lambda x: (Scaled.of_log(x) + Scaled.of_log(-x)) * Scaled(0.5),
    "erfc": lambda x: normal_tails(sqrt(2) * x)[1] * Scaled(2.0),
    "logistic": lambda x: logistic_tails(x)[0],
}
# Operations that carry such a result on, from their parameters and their operands.
_ARITHMETIC: dict[str, Callable[..., Scaled]] = {
    "add": lambda _, a, b: a + b,
    "sub": lambda _, a, b: a + _negated(b),
    "mul": lambda _, a, b: a * b,
    "div": lambda _, a, b: a / b,
    "neg": lambda _, a: _negated(a),
    "sqrt": lambda _, a: _power(a, 0.5),
    "square": lambda _, a: a * a,
    "integer_pow": lambda params, a: _power(a, params["y"]),
    "reduce_sum": lambda params, a: a.sum(tuple(params["axes"])),
}
_MOVES = {"broadcast_in_dim", "concatenate", "convert_element_type", "reshape", "slice", "squeeze", "transpose"}


def with_exact_logarithms(function: Callable[[Value], Value], x: Value) -> Value:
    """``function(x)``, with no logarithm spoilt by the underflow or overflow of an exponential."""
    x = as_real(x)
    program = jax.make_jaxpr(lambda given: as_real(function(given)))(x)
    return walk(program, [_Number(x)], _Number, _step)[0].value


def _step(equation: JaxprEqn, operands: list[_Number]) -> list[_Number]:
    name = equation.primitive.name
    is_scaled = any(operand.scaled for operand in operands)
    if name == "log" and is_scaled:
        number = operands[0].as_scaled()
        return [_Number(jnp.log(number.mantissa) + number.full_exponent)]
    results = apply(equation, [operand.value for operand in operands])
    carries = is_scaled and (name in _ARITHMETIC or name in _MOVES or name in ("select_n", "dot_general"))
    if not (carries or name in _SOURCES) or not jnp.issubdtype(jnp.result_type(results[0]), jnp.floating):
        return [_Number(result) for result in results]
    return [_Number(results[0], cache(lambda: _scaled(equation, operands).broadcast(jnp.shape(results[0]))))]


def _scaled(equation: JaxprEqn, operands: list[_Number]) -> Scaled:
    name = equation.primitive.name
    if name in _SOURCES:
        return _SOURCES[name](operands[0].value)
    numbers = [operand.as_scaled() for operand in operands]
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](equation.params, *numbers)
    if name == "select_n":
        return rearranged(partial(jax.lax.select_n, operands[0].value), numbers[1:])
    if name == "dot_general":
        tops = [jax.lax.stop_gradient(jnp.max(number.full_exponent)) for number in numbers]
        shifted = [number.at_exponent(top).mantissa for number, top in zip(numbers, tops, strict=True)]
        return Scaled(_apply_one(equation, *shifted), sum(tops))
    return rearranged(partial(_apply_one, equation), numbers)


def _apply_one(equation: JaxprEqn, *operands: Any) -> Value:
    return apply(equation, operands)[0]
